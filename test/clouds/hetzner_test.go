package clouds

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/hetzner"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/providertest"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/fakehetzner"
)

const cloudInit = "#cloud-config\njoin-token: dummy-join-secret\n"

// project is a provider in front of a fake Hetzner, with no socket between them.
type project struct {
	subject
	cloud  *fakehetzner.Cloud
	config hetzner.Config
}

func newProject(t *testing.T, boot time.Duration) *project {
	cloud := fakehetzner.New(boot)
	pool := hetzner.Pool{MaxSize: 500, Location: "fsn1", AMD64Image: "ubuntu-24.04", ARM64Image: "ubuntu-24.04", CloudInit: cloudInit}
	web, arm := pool, pool
	web.Name, web.ServerType, arm.Name, arm.ServerType = "web", "cpx32", "arm", "cax21"
	return &project{subject: subject{t: t}, cloud: cloud, config: hetzner.Config{
		Token: fakehetzner.Token, Endpoint: "http://127.0.0.1:1", Transport: cloud, Network: "cluster", Pools: []hetzner.Pool{web, arm},
		Log: slog.New(slog.NewTextHandler(noSecrets{t, []string{fakehetzner.Token, "dummy-join-secret", "dummy-root-password"}}, nil)),
	}}
}

// start begins a run of the provider, which knows nothing of earlier ones.
func (p *project) start() *hetzner.Provider {
	provider, err := hetzner.New(p.config)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = provider.Close() })
	p.provider = provider
	return provider
}

// onHetzner runs a test on a clock of its own, with servers that take half a minute to start.
func onHetzner(t *testing.T, name string, test func(*testing.T, *project)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newProject(t, 30*time.Second)) })
	})
}

func hcloudID(server int64) string { return fmt.Sprint("hcloud://", server) }

func inNetwork(id int64) func(*schema.Server) {
	return func(s *schema.Server) { s.PrivateNet = []schema.ServerPrivateNet{{Network: id}} }
}

func TestHetznerConforms(t *testing.T) {
	t.Parallel()
	p := newProject(t, 100*time.Millisecond)
	p.cloud.Add("web-5f3a9c", "web")
	providertest.Run(t, p.start(), providertest.Options{Group: "web"})
}

func TestHetznerPools(t *testing.T) {
	t.Parallel()
	onHetzner(t, "adopt Cluster Autoscaler's servers and no others", func(t *testing.T, p *project) {
		adopted := p.cloud.Add("web-5f3a9c", "web", inNetwork(21))
		off := p.cloud.Add("web-77", "web", func(s *schema.Server) { s.Status = "off" })
		p.cloud.Add("web-88", "web", func(s *schema.Server) { s.Status = "deleting" })
		strangers := []int64{p.cloud.Add("database", ""), p.cloud.Add("old-1", "old"), p.cloud.Add("web-99", "web", inNetwork(22))}
		p.config.Pools[0].MinSize = 2
		p.start()
		p.expect("target 2: running, unknown, deleting")
		for _, id := range append(strangers, adopted) {
			expectError(t, p.provider.Delete(t.Context(), "web", hcloudID(id)), cloudprovider.ErrRefused, "")
		}
		p.delete(hcloudID(off))
		if deletions := p.cloud.Requests("DELETE"); deletions != 1 {
			t.Errorf("%d deletions, want that of the server that is off", deletions)
		}
	})
	onHetzner(t, "have a template and a price from zero", func(t *testing.T, p *project) {
		p.config.Pools[1].Labels = map[string]string{"tier": "batch"}
		p.config.Pools[1].Taints = []cloudprovider.Taint{{Key: "arm", Effect: "NoSchedule"}}
		p.start()
		got := p.group("arm")
		want := &cloudprovider.NodeTemplate{
			Labels: map[string]string{
				"kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64", "node.kubernetes.io/instance-type": "cax21", "topology.kubernetes.io/region": "fsn1",
				"csi.hetzner.cloud/location": "fsn1", "instance.hetzner.cloud/provided-by": "cloud", "hcloud/node-group": "arm", "tier": "batch",
				"topology.kubernetes.io/zone": "fsn1-dc14",
			},
			Taints: p.config.Pools[1].Taints, Allocatable: map[string]string{"cpu": "4", "memory": "7477Mi", "ephemeral-storage": "64G"},
		}
		if !reflect.DeepEqual(got.Template, want) || *got.HourlyPrice != 0.0104 {
			t.Errorf("got %+v at %v", got.Template, *got.HourlyPrice)
		}
	})
	onHetzner(t, "can still shrink once their type is retired", func(t *testing.T, p *project) {
		server := p.cloud.Add("web-1", "web")
		p.cloud.Deprecate("cpx32", time.Now().Add(-time.Hour))
		const want = `"cpx32" can no longer be ordered in fsn1`
		if findings := check(t, p.start()); !strings.Contains(findings, want) {
			t.Errorf("the check says:\n%s", findings)
		}
		expectError(t, p.group("web").Shortages[0].Err, cloudprovider.ErrMisconfigured, want)
		p.delete(hcloudID(server))
		p.await("target 0: ")
	})
	onHetzner(t, "make servers as their settings say", func(t *testing.T, p *project) {
		web := &p.config.Pools[0]
		web.MaxSize, web.AMD64Image, web.PlacementGroup = 10, "os=talos", "spread"
		web.Firewalls, web.ServerLabels = []string{"nodes", "ingress", "nodes"}, map[string]string{"team": "shop", "hcloud/node-group": "other"}
		p.config.SSHKey, p.config.NoPublicIPv4 = "admin", true
		p.start()
		p.resize(1)
		p.await("target 1: running")
		got := p.cloud.Creates()[0]
		want := schema.ServerCreateRequest{
			Name: got.Name, ServerType: schema.IDOrName{ID: 1}, Image: schema.IDOrName{ID: 14}, Location: "fsn1", UserData: cloudInit, StartAfterCreate: new(true),
			SSHKeys: []int64{41}, Networks: []int64{21}, Firewalls: []schema.ServerCreateFirewalls{{Firewall: 31}, {Firewall: 32}}, PlacementGroup: 51,
			Labels: &map[string]string{"team": "shop", "hcloud/node-group": "web"}, PublicNet: &schema.ServerCreatePublicNet{EnableIPv6: true},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
	})
	onHetzner(t, "attach a server to its subnet before it boots, also across a restart", func(t *testing.T, p *project) {
		p.config.Pools[0].Subnet = netip.MustParsePrefix("10.0.1.0/24")
		p.cloud.Add("web-5f3a9c", "web", func(s *schema.Server) { s.Status, s.Created = "off", time.Now() })
		first := p.start()
		p.resize(3)
		synctest.Wait()
		_ = first.Close()
		p.start()
		p.await("target 3: creating, running, running")
		for _, server := range p.cloud.Servers()[1:] {
			if len(server.PrivateNet) != 1 || server.PrivateNet[0].IP != "10.0.1.1" {
				t.Errorf("%s is attached as %v", server.Name, server.PrivateNet)
			}
		}
	})
	onHetzner(t, "keep a server whose label was taken off since the last list, or that is protected", func(t *testing.T, p *project) {
		released, protected := p.cloud.Add("web-1", "web"), p.cloud.Add("web-2", "web", func(s *schema.Server) { s.Protection.Delete = true })
		p.start()
		p.expect("target 2: running, running")
		p.cloud.Edit(released, func(s *schema.Server) { s.Labels = nil })
		expectError(t, p.provider.Delete(t.Context(), "web", hcloudID(released)), cloudprovider.ErrRefused, "not in pool")
		expectError(t, p.provider.Delete(t.Context(), "web", hcloudID(protected)), cloudprovider.ErrRefused, "protected")
		p.await("target 1: running")
	})
}

func TestHetznerLaunches(t *testing.T) {
	t.Parallel()
	for name, stock := range map[string]fakehetzner.Stock{"at once": fakehetzner.Refused, "after accepting": fakehetzner.FailsLater} {
		onHetzner(t, "show a stock-out that Hetzner tells of "+name, func(t *testing.T, p *project) {
			p.cloud.SetStock("cpx32", stock)
			p.start()
			p.resize(20)
			p.await("target 20: " + strings.Repeat("out of capacity, ", 19) + "out of capacity")
			if sent := p.cloud.Requests("POST"); stock == fakehetzner.Refused && sent > 5 {
				t.Errorf("%d requests were spent on a refusal", sent)
			}
			for _, instance := range p.group("web").Instances {
				p.delete(instance.ID)
				p.delete(instance.ID)
			}
			p.await("target 0: ")
		})
	}
	for name, fault := range map[string]fakehetzner.Fault{
		"lost replies": {LoseReply: true}, "throttling": {Code: "rate_limit_exceeded", Status: http.StatusTooManyRequests},
		"empty replies": {Rewrite: func([]byte) []byte { return []byte("{}") }},
		"an outage":     {Code: "server_error", Status: http.StatusInternalServerError},
	} {
		onHetzner(t, "make each server once through "+name, func(t *testing.T, p *project) {
			fault.Request, fault.Times = "POST /servers", 7
			p.cloud.Inject(&fault)
			p.start()
			p.resize(3)
			p.await("target 3: running, running, running")
			time.Sleep(10 * time.Minute)
			if made := len(p.cloud.Creates()); made != 3 {
				t.Errorf("%d servers were made", made)
			}
		})
	}
	onHetzner(t, "make a server once when a request lands after a restart", func(t *testing.T, p *project) {
		p.cloud.Inject(&fakehetzner.Fault{Request: "POST /servers", Times: 2, Before: func() { time.Sleep(5 * time.Second) }})
		first := p.start()
		p.resize(2)
		synctest.Wait()
		go first.Close()
		p.start()
		p.expect("target 0: ")
		p.resize(2)
		p.await("target 2: running, running")
		if made, sent := len(p.cloud.Creates()), p.cloud.Requests("POST"); made != 2 || sent != 4 {
			t.Errorf("%d requests made %d servers, want 4 and 2", sent, made)
		}
	})
	onHetzner(t, "follow a server that a list shows before the reply has come", func(_ *testing.T, p *project) {
		p.cloud.SetStock("cpx32", fakehetzner.FailsLater)
		p.config.Transport = slowReplies{p.cloud, 4 * time.Second}
		p.start()
		p.resize(1)
		p.await("target 1: out of capacity")
	})
	onHetzner(t, "pass over a stranger's name, and use no name again", func(t *testing.T, p *project) {
		p.start()
		p.resize(1)
		p.await("target 1: running")
		first := p.cloud.Servers()[0]
		p.cloud.Add(strings.TrimSuffix(first.Name, first.Name[len(first.Name)-1:])+nextDigit(first.Name), "")
		p.delete(hcloudID(first.ID))
		p.resize(1)
		p.await("target 1: running")
		if creates := p.cloud.Creates(); len(creates) != 2 || creates[1].Name == first.Name || p.cloud.Requests("POST") != 3 {
			t.Errorf("%d requests made %+v", p.cloud.Requests("POST"), creates)
		}
	})
	onHetzner(t, "are cancelled only before they are sent", func(t *testing.T, p *project) {
		p.cloud.Inject(&fakehetzner.Fault{Request: "POST /servers", Before: func() { time.Sleep(time.Second) }})
		p.start()
		p.resize(9)
		synctest.Wait()
		expectError(t, p.provider.Resize(t.Context(), "web", 9, 4), cloudprovider.ErrRefused, "already asked")
		p.resize(5)
		p.await("target 5: running, running, running, running, running")
	})
}

// slowReplies holds back the answer to each write.
type slowReplies struct {
	http.RoundTripper
	delay time.Duration
}

func (s slowReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		defer time.Sleep(s.delay)
	}
	return s.RoundTripper.RoundTrip(request)
}

func nextDigit(name string) string {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyz"
	return string(digits[strings.IndexByte(digits, name[len(name)-1])+1])
}

func TestHetznerRequestsStayWellWithinTheLimit(t *testing.T) {
	t.Parallel()
	for _, servers := range []int{0, 200} {
		onHetzner(t, fmt.Sprintf("with %d servers and always one booting", servers), func(t *testing.T, p *project) {
			for i := range servers {
				p.cloud.Add(fmt.Sprint("arm-", i), "arm")
			}
			p.start()
			for second := range 3600 {
				if _, err := p.provider.NodeGroups(t.Context()); err != nil {
					t.Fatal(err)
				}
				if second%30 == 0 {
					p.resize(second/30 + 1)
				}
				time.Sleep(time.Second)
			}
			reads := p.cloud.Requests("GET")
			if t.Logf("%d reads in an hour", reads); reads > 1300 || len(p.cloud.Creates()) != 120 {
				t.Errorf("%d reads in an hour, and %d servers", reads, len(p.cloud.Creates()))
			}
		})
	}
	onHetzner(t, "at rest, and fewer when others have spent them", func(t *testing.T, p *project) {
		p.start()
		p.group("web")
		time.Sleep(time.Hour)
		rest := p.cloud.Requests("GET")
		for range 60 {
			p.cloud.Spend(3600)
			time.Sleep(time.Minute)
		}
		scarce := p.cloud.Requests("GET") - rest
		if t.Logf("%d and %d reads in an hour", rest, scarce); rest > 300 || scarce > 100 {
			t.Errorf("%d reads in an hour at rest, and %d in want", rest, scarce)
		}
	})
}

func TestHetznerListsAreWholeOrAnError(t *testing.T) {
	t.Parallel()
	const secondPage = "GET /servers?label_selector=hcloud%2Fnode-group&page=2"
	fill := func(p *project) (first int64) {
		for i := range 120 {
			p.cloud.Add(fmt.Sprint("web-", i), "web")
		}
		p.start()
		p.group("web")
		return p.cloud.Servers()[0].ID
	}
	for name, fault := range map[string]fakehetzner.Fault{
		"fails":        {Code: "service_error", Status: http.StatusServiceUnavailable},
		"is cut off":   {Rewrite: func(body []byte) []byte { return body[:len(body)/2] }},
		"has no count": {Rewrite: func([]byte) []byte { return []byte(`{"servers": []}`) }},
		"is short": {Rewrite: func(body []byte) []byte {
			var reply struct {
				schema.ServerListResponse
				schema.MetaResponse
			}
			_ = json.Unmarshal(body, &reply)
			reply.Servers = reply.Servers[1:]
			body, _ = json.Marshal(reply)
			return body
		}},
	} {
		onHetzner(t, "when a page "+name, func(t *testing.T, p *project) {
			first := fill(p)
			fault.Request = secondPage
			p.cloud.Inject(&fault)
			time.Sleep(time.Minute)
			expectError(t, p.group("web").Err, nil, "list servers")
			expectError(t, p.provider.Delete(t.Context(), "web", hcloudID(first)), cloudprovider.ErrConflict, "nothing was written")
			p.cloud.Inject()
			time.Sleep(time.Minute)
			if group := p.group("web"); group.TargetSize != 120 {
				t.Errorf("afterwards: %s", summary(group))
			}
		})
	}
	onHetzner(t, "when the API leaves the total out, as it may", func(t *testing.T, p *project) {
		p.cloud.Inject(&fakehetzner.Fault{Request: "GET", Rewrite: func(body []byte) []byte {
			return regexp.MustCompile(`"total_entries":\d+`).ReplaceAll(body, []byte(`"total_entries":null`))
		}})
		fill(p)
		if group := p.group("web"); group.TargetSize != 120 {
			t.Error(summary(group))
		}
	})
	onHetzner(t, "when a deletion shifts the pages", func(t *testing.T, p *project) {
		first := fill(p)
		p.cloud.Inject(&fakehetzner.Fault{Request: secondPage, Times: 1, Before: func() { p.cloud.Remove(first) }})
		for range 60 {
			time.Sleep(time.Second)
			if !slices.ContainsFunc(p.group("web").Instances, func(i cloudprovider.Instance) bool { return i.ID == hcloudID(first+50) }) {
				t.Fatal("the server that moved to the first page is missing")
			}
		}
	})
}

func TestHetznerMistakesAreOneLineOnThePool(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*hetzner.Config, *hetzner.Pool){
		"unable to authenticate (unauthorized); check HCLOUD_TOKEN": func(c *hetzner.Config, _ *hetzner.Pool) { c.Token = "dummy-wrong" },
		`no server type "cx9"`:                           func(_ *hetzner.Config, p *hetzner.Pool) { p.ServerType = "cx9" },
		`no location "fns1", only fsn1, nbg1, hel1, ash`: func(_ *hetzner.Config, p *hetzner.Pool) { p.Location = "fns1" },
		`not sold in "hel1", only in fsn1, nbg1, ash`:    func(_ *hetzner.Config, p *hetzner.Pool) { p.Location = "hel1" },
		"in us-east, the network zone of ash":            func(_ *hetzner.Config, p *hetzner.Pool) { p.Location = "ash" },
		"needs a disk of 160 GB":                         func(_ *hetzner.Config, p *hetzner.Pool) { p.ServerType, p.AMD64Image = "cpx22", "os=large" },
		`no server type "m5*"`:                           func(_ *hetzner.Config, p *hetzner.Pool) { p.ServerType = "m5*" },
		`no location "eu-west"`:                          func(_ *hetzner.Config, p *hetzner.Pool) { p.Location = "eu-west" },
		`no amd64 image "debian-3"`:                      func(_ *hetzner.Config, p *hetzner.Pool) { p.ServerType, p.AMD64Image = "*", "debian-3" },
		`no amd64 image "ubuntu-9"`:                      func(_ *hetzner.Config, p *hetzner.Pool) { p.AMD64Image = "ubuntu-9" },
		"names no image for amd64":                       func(_ *hetzner.Config, p *hetzner.Pool) { p.AMD64Image = "" },
		`no firewall "node"`:                             func(_ *hetzner.Config, p *hetzner.Pool) { p.Firewalls = []string{"node"} },
		`no network "99"`:                                func(c *hetzner.Config, _ *hetzner.Pool) { c.Network = "99" },
		`no SSH key "root"`:                              func(c *hetzner.Config, _ *hetzner.Pool) { c.SSHKey = "root" },
		"no subnet 10.0.7.0/24":                          func(_ *hetzner.Config, p *hetzner.Pool) { p.Subnet = netip.MustParsePrefix("10.0.7.0/24") },
	} {
		onHetzner(t, want, func(t *testing.T, p *project) {
			server := p.cloud.Add("web-1", "web")
			spoil(&p.config, &p.config.Pools[0])
			findings := check(t, p.start())
			expectError(t, p.group("web").Err, cloudprovider.ErrMisconfigured, want)
			expectError(t, p.provider.Resize(t.Context(), "web", 1, 2), cloudprovider.ErrMisconfigured, want)
			expectError(t, p.provider.Delete(t.Context(), "web", hcloudID(server)), cloudprovider.ErrMisconfigured, want)
			if !strings.Contains(findings, want) || p.cloud.Requests("DELETE") > 0 {
				t.Errorf("%d deletions, and the check says:\n%s", p.cloud.Requests("DELETE"), findings)
			}
		})
	}
}

func TestHetznerCheckChangesNothing(t *testing.T) {
	t.Parallel()
	for token, want := range map[string]string{fakehetzner.Token: "can write: <nil>", fakehetzner.ReadOnlyToken: "can write: misconfigured"} {
		p := newProject(t, time.Second)
		p.config.Token = token
		p.cloud.Add("web-1", "web")
		findings := check(t, p.start())
		if !strings.Contains(findings, want) || !strings.Contains(findings, "pool web has 1 servers, and can order cpx32 in fsn1: <nil>") || len(p.cloud.Servers()) != 1 {
			t.Errorf("there are %d servers, and the check says:\n%s", len(p.cloud.Servers()), findings)
		}
	}
}
