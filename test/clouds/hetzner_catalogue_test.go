package clouds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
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

// onHetznerCatalogue is onHetzner with every x86 type in the network's zone for the pool web.
func onHetznerCatalogue(t *testing.T, name string, test func(*testing.T, *project)) {
	onHetzner(t, name, func(t *testing.T, p *project) {
		p.config.Pools[0].ServerType, p.config.Pools[0].Location = "*", "eu-central"
		test(t, p)
	})
}

// order returns a request for more servers in the pool web.
func (p *project) order(id string, count int, offerings ...string) cloudprovider.LaunchRequest {
	from := p.group("web").TargetSize
	return cloudprovider.LaunchRequest{Group: "web", ID: id, From: from, To: from + count, Launches: []cloudprovider.Launch{{Count: count, Offerings: offerings}}}
}

func (p *project) send(request cloudprovider.LaunchRequest) error {
	return p.provider.(*hetzner.Provider).Launch(p.t.Context(), request)
}

func (p *project) mustSend(request cloudprovider.LaunchRequest) {
	p.t.Helper()
	if err := p.send(request); err != nil {
		p.t.Fatalf("request %s: %v", request.ID, err)
	}
}

func (p *project) offered() (ids []string) {
	for _, offering := range p.group("web").Catalogue.Offerings {
		ids = append(ids, offering.ID)
	}
	return ids
}

// expectLaunched wants the instances' offerings, and then each shortage's kind and scope.
func (p *project) expectLaunched(want string) {
	p.t.Helper()
	group := p.group("web")
	var offerings []string
	for _, instance := range group.Instances {
		offerings = append(offerings, instance.Offering)
	}
	got := strings.Join(slices.Sorted(slices.Values(offerings)), " ")
	for _, shortage := range group.Shortages {
		kind, _, _ := strings.Cut(shortage.Err.Error(), ":")
		got += fmt.Sprintf("; %s %s", kind, shortage.Offerings)
	}
	if got != want || group.TargetSize != len(offerings) {
		p.t.Errorf("got %q with a target of %d, want %q", got, group.TargetSize, want)
	}
}

func TestHetznerCatalogueConforms(t *testing.T) {
	t.Parallel()
	p := newProject(t, 100*time.Millisecond)
	p.config.Pools[0].ServerType = "*"
	p.cloud.Add("web-5f3a9c", "web")
	providertest.Run(t, p.start(), providertest.Options{Group: "web"})
}

func TestHetznerCatalogueOffersWhatCanBeOrdered(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, types, locations, image, network, want, warning string }{
		{name: "in the network's zone", types: "*", locations: "*", network: "cluster", want: "ccx23/fsn1 cpx22/fsn1 cpx32/fsn1 cpx32/nbg1"},
		{name: "anywhere without a network", types: "cpx32", locations: "*", want: "cpx32/ash cpx32/fsn1 cpx32/nbg1"},
		{name: "in a network zone", types: "cpx32", locations: "eu-central", want: "cpx32/fsn1 cpx32/nbg1"},
		{name: "Arm only by name, and each once", types: "c*,cax*,cpx32", locations: "fsn1", want: "cax21/fsn1 ccx23/fsn1 cpx22/fsn1 cpx32/fsn1"},
		{name: "with a disk for the image", types: "cpx*", locations: "fsn1", image: "os=large", want: "cpx32/fsn1"},
		{name: "with an image", types: "cpx32,cax*", locations: "fsn1", image: "os=talos", want: "cpx32/fsn1", warning: `no arm64 image "os=talos"`},
		{name: "despite a misspelt type", types: "cpx32,cxp22", locations: "fsn1", want: "cpx32/fsn1", warning: `no server type "cxp22"`},
		{name: "despite a far location", types: "cpx32", locations: "fsn1,ash", network: "cluster", want: "cpx32/fsn1", warning: "network zone of ash"},
	} {
		onHetzner(t, test.name, func(t *testing.T, p *project) {
			web := &p.config.Pools[0]
			web.ServerType, web.Location, p.config.Network = test.types, test.locations, test.network
			web.AMD64Image, web.ARM64Image = cmp.Or(test.image, web.AMD64Image), cmp.Or(test.image, web.ARM64Image)
			findings, shortages := check(t, p.start()), p.group("web").Shortages
			if got := strings.Join(p.offered(), " "); got != test.want || len(shortages) != min(len(test.warning), 1) || !strings.Contains(findings, test.warning) {
				t.Fatalf("got %q with %v, want %q; the check says:\n%s", got, shortages, test.want, findings)
			}
			for _, shortage := range shortages {
				expectError(t, shortage.Err, cloudprovider.ErrMisconfigured, test.warning)
			}
			for i, id := range p.offered() {
				p.mustSend(p.order(fmt.Sprint("request-", i), 1, id))
				if got := p.group("web").Instances[i].Offering; got != id {
					t.Errorf("%s became %s", id, got)
				}
			}
		})
	}
}

func TestHetznerCatalogueIsKept(t *testing.T) {
	t.Parallel()
	onHetznerCatalogue(t, "with a price and a template, and adopts a pool's servers", func(t *testing.T, p *project) {
		p.config.Pools[0].Labels = map[string]string{"tier": "web"}
		p.cloud.Add("web-5f3a9c", "web")
		p.start()
		p.expectLaunched("cpx32/fsn1")
		group := p.group("web")
		last := group.Catalogue.Offerings[3]
		const want = "cpx32/nbg1 0.017 web map[csi.hetzner.cloud/location:nbg1 kubernetes.io/arch:amd64 node.kubernetes.io/instance-type:cpx32 " +
			"topology.kubernetes.io/region:nbg1 topology.kubernetes.io/zone:nbg1-dc3] map[cpu:4 ephemeral-storage:128G memory:7477Mi]\n"
		if got := fmt.Sprintln(last.ID, *last.HourlyPrice, group.Template.Labels["tier"], last.Template.Labels, last.Template.Allocatable); got != want {
			t.Error(got)
		}
	})
	onHetznerCatalogue(t, "until a deprecated type is retired, with one version until then", func(t *testing.T, p *project) {
		p.cloud.Add("web-5f3a9c", "web")
		p.cloud.Deprecate("cpx32", time.Now().Add(time.Hour))
		p.start()
		first := p.group("web").Catalogue.Version
		time.Sleep(59 * time.Minute)
		if p.group("web").Catalogue.Version != first || len(p.offered()) != 4 {
			t.Errorf("before the date: %s", p.offered())
		}
		time.Sleep(7 * time.Minute)
		if p.group("web").Catalogue.Version == first || len(p.offered()) != 2 {
			t.Errorf("after the date: %s", p.offered())
		}
		p.expectLaunched("cpx32/fsn1")
	})
	onHetznerCatalogue(t, "and says what Hetzner lists as sold out", func(_ *testing.T, p *project) {
		p.cloud.SetStock("cpx32", fakehetzner.SoldOut)
		p.start()
		p.expectLaunched("; out of capacity [cpx32/fsn1 cpx32/nbg1]")
		p.cloud.SetStock("cpx32", fakehetzner.InStock)
		time.Sleep(6 * time.Minute)
		p.expectLaunched("")
	})
	onHetznerCatalogue(t, "when a list of types is cut short", func(t *testing.T, p *project) {
		p.start()
		p.group("web")
		p.cloud.Inject(&fakehetzner.Fault{Request: "GET /server_types", Rewrite: func(body []byte) []byte {
			return []byte(strings.Replace(strings.Replace(string(body), "cpx22", "gone", 1), `"total_entries":4`, `"total_entries":5`, 1))
		}})
		time.Sleep(6 * time.Minute)
		if !slices.Contains(p.offered(), "cpx22/fsn1") {
			t.Errorf("got %s", p.offered())
		}
	})
}

func TestHetznerCatalogueShortages(t *testing.T) {
	t.Parallel()
	onHetznerCatalogue(t, "cost one request each, and lead to the next choice", func(t *testing.T, p *project) {
		p.cloud.SetStock("cpx32", fakehetzner.Refused)
		p.cloud.Inject(&fakehetzner.Fault{Request: "POST /servers", Before: func() { time.Sleep(time.Second) }})
		p.start()
		p.mustSend(p.order("a", 3, "cpx32/fsn1", "dropped/fsn1", "cpx32/nbg1", "ccx23/fsn1", "cpx22/fsn1"))
		p.expectLaunched("ccx23/fsn1 ccx23/fsn1 ccx23/fsn1; out of capacity [cpx32/fsn1]; out of capacity [cpx32/nbg1]")
		if sent := p.cloud.Requests("POST"); sent != 5 {
			t.Errorf("%d requests, want 5", sent)
		}
	})
	onHetznerCatalogue(t, "refuse a whole order, which can be sent again once they end", func(t *testing.T, p *project) {
		p.cloud.SetStock("cpx22", fakehetzner.Refused)
		p.start()
		request := p.order("a", 3, "cpx22/fsn1")
		expectError(t, p.send(request), cloudprovider.ErrOutOfCapacity, "create a cpx22 in fsn1")
		p.expectLaunched("; out of capacity [cpx22/fsn1]")
		p.cloud.SetStock("cpx22", fakehetzner.InStock)
		time.Sleep(time.Until(p.group("web").Shortages[0].Retry))
		p.mustSend(request)
		p.expectLaunched("cpx22/fsn1 cpx22/fsn1 cpx22/fsn1")
	})
	onHetznerCatalogue(t, "of cores leave smaller and dedicated types", func(_ *testing.T, p *project) {
		p.cloud.SetLimits(fakehetzner.Limits{SharedCores: 6})
		p.start()
		p.mustSend(p.order("a", 2, "cpx32/fsn1", "cpx32/nbg1", "ccx23/fsn1"))
		p.mustSend(p.order("b", 1, "cpx22/fsn1"))
		p.expectLaunched("ccx23/fsn1 cpx22/fsn1 cpx32/fsn1; quota exceeded [cpx32/fsn1 cpx32/nbg1]")
	})
	onHetznerCatalogue(t, "of servers leave part of an order, until a deletion makes room", func(t *testing.T, p *project) {
		p.cloud.SetLimits(fakehetzner.Limits{Servers: 2})
		p.start()
		request := p.order("a", 5, "cpx22/fsn1", "ccx23/fsn1")
		for range 2 {
			expectError(t, p.send(request), cloudprovider.ErrPartial, "3 of 5 servers were refused")
			p.expectLaunched("cpx22/fsn1 cpx22/fsn1; quota exceeded [ccx23/fsn1 cpx22/fsn1 cpx32/fsn1 cpx32/nbg1]")
		}
		p.await("target 2: running, running")
		p.delete(p.group("web").Instances[0].ID)
		p.mustSend(p.order("b", 1, "ccx23/fsn1"))
	})
	onHetznerCatalogue(t, "that Hetzner tells of after accepting show as failed instances", func(_ *testing.T, p *project) {
		p.cloud.SetStock("cpx22", fakehetzner.FailsLater)
		p.start()
		p.mustSend(p.order("a", 2, "cpx22/fsn1", "ccx23/fsn1"))
		p.await("target 2: out of capacity, out of capacity")
		p.expectLaunched("cpx22/fsn1 cpx22/fsn1; out of capacity [cpx22/fsn1]")
		for _, instance := range p.group("web").Instances {
			p.delete(instance.ID)
		}
		p.await("target 0: ")
	})
	onHetznerCatalogue(t, "that come after the call has returned show as failed instances", func(_ *testing.T, p *project) {
		p.cloud.SetStock("cpx22", fakehetzner.Refused)
		p.cloud.Inject(&fakehetzner.Fault{Request: "POST /servers", Before: func() { time.Sleep(8 * time.Second) }})
		p.start()
		p.mustSend(p.order("a", 2, "cpx22/fsn1"))
		p.expect("target 2: ")
		p.await("target 2: out of capacity, out of capacity")
		p.expectLaunched("cpx22/fsn1 cpx22/fsn1; out of capacity [cpx22/fsn1]")
	})
	onHetznerCatalogue(t, "of a type that was retired since the look-up spare the others", func(t *testing.T, p *project) {
		p.start()
		request := p.order("a", 1, "cpx22/fsn1")
		p.cloud.Deprecate("cpx22", time.Now())
		expectError(t, p.send(request), cloudprovider.ErrOutOfCapacity, "unsupported location for server type")
		p.mustSend(p.order("b", 1, "cpx22/fsn1", "ccx23/fsn1"))
		p.expectLaunched("ccx23/fsn1; out of capacity [cpx22/fsn1]")
	})
	onHetznerCatalogue(t, "of a wrong setting cover the pool", func(t *testing.T, p *project) {
		p.cloud.Inject(&fakehetzner.Fault{Request: "POST /servers", Code: "invalid_input", Status: http.StatusUnprocessableEntity})
		p.start()
		expectError(t, p.send(p.order("a", 3, p.offered()...)), cloudprovider.ErrMisconfigured, "invalid_input")
		p.expectLaunched("; misconfigured [ccx23/fsn1 cpx22/fsn1 cpx32/fsn1 cpx32/nbg1]")
	})
	onHetznerCatalogue(t, "name a token that may not write, after one request", func(t *testing.T, p *project) {
		p.config.Token = fakehetzner.ReadOnlyToken
		p.start()
		expectError(t, p.send(p.order("a", 3, p.offered()...)), cloudprovider.ErrMisconfigured, "token_readonly")
		if p.expect("target 0: "); p.cloud.Requests("POST") != 1 {
			t.Errorf("%d requests", p.cloud.Requests("POST"))
		}
	})
}

func TestHetznerCatalogueMakesEachServerOnce(t *testing.T) {
	t.Parallel()
	expectThree := func(p *project) {
		p.t.Helper()
		p.await("target 3: running, running, running")
		time.Sleep(10 * time.Minute)
		if p.expectLaunched("cpx22/fsn1 cpx22/fsn1 cpx22/fsn1"); len(p.cloud.Creates()) != 3 {
			p.t.Errorf("%d servers were made", len(p.cloud.Creates()))
		}
	}
	for name, fault := range map[string]fakehetzner.Fault{
		"lost replies": {LoseReply: true}, "throttling": {Code: "rate_limit_exceeded", Status: http.StatusTooManyRequests},
	} {
		onHetznerCatalogue(t, "through "+name+", with no room for a fourth", func(_ *testing.T, p *project) {
			fault.Request, fault.Times = "POST /servers", 5
			p.cloud.Inject(&fault)
			p.cloud.SetLimits(fakehetzner.Limits{Servers: 3})
			p.start()
			request := p.order("a", 3, "cpx22/fsn1", "ccx23/fsn1")
			p.mustSend(request)
			p.mustSend(request)
			expectThree(p)
		})
	}
	// Each request takes a second: the first server is made after one, and the others after two.
	for _, after := range []int{500, 1500, 2500} {
		onHetznerCatalogue(t, fmt.Sprintf("through a restart after %d ms", after), func(t *testing.T, p *project) {
			p.config.Pools[0].Subnet = netip.MustParsePrefix("10.0.1.0/24")
			p.cloud.Inject(&fakehetzner.Fault{Request: "POST /servers", Before: func() { time.Sleep(time.Second) }})
			first := p.start()
			request := p.order("a", 3, "cpx22/fsn1")
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(after)*time.Millisecond)
			defer cancel()
			_ = first.Launch(ctx, request)
			<-ctx.Done()
			go first.Close()
			synctest.Wait()
			p.start()
			p.mustSend(request)
			expectThree(p)
		})
	}
	onHetznerCatalogue(t, "when a deletion and a restart have brought the target back", func(_ *testing.T, p *project) {
		old := p.cloud.Add("web-5f3a9c", "web")
		first := p.start()
		request := p.order("a", 1, "cpx22/fsn1")
		p.mustSend(request)
		p.delete(hcloudID(old))
		p.await("target 1: running")
		_ = first.Close()
		p.start()
		p.mustSend(request)
		p.expectLaunched("cpx22/fsn1")
	})
}

func TestHetznerRequestsStayWellWithinTheLimitInACatalogue(t *testing.T) {
	t.Parallel()
	onHetznerCatalogue(t, "with 75 offerings refused, no back-off, and always a server booting", func(t *testing.T, p *project) {
		for i := range 25 {
			name := fmt.Sprint("cx", i)
			p.cloud.Sell(schema.ServerType{Name: name, Cores: 2, Memory: 4, Disk: 40}, map[string]string{"fsn1": "0.01", "nbg1": "0.01", "hel1": "0.01"})
			p.cloud.SetStock(name, fakehetzner.Refused)
		}
		p.config.Pools[1].ServerType, p.config.Pools[1].Location = "*", "*"
		p.start()
		refused := slices.DeleteFunc(p.offered(), func(id string) bool { return !strings.HasPrefix(id, "cx") })
		other := cloudprovider.LaunchRequest{Group: "arm", ID: "other", To: 20, Launches: []cloudprovider.Launch{{Count: 20, Offerings: refused}}}
		for turn := range 120 {
			p.mustSend(p.order(fmt.Sprint("request-", turn), 1, append(refused, "cpx22/fsn1")...))
			if err := p.send(other); !errors.Is(err, cloudprovider.ErrOutOfCapacity) {
				t.Fatal(err)
			}
			time.Sleep(30 * time.Second)
		}
		reads, writes := p.cloud.Requests("GET"), p.cloud.Requests("POST")
		if t.Logf("%d reads and %d writes in an hour", reads, writes); reads > 1300 || writes > 120+12*75 || len(p.cloud.Creates()) != 120 {
			t.Errorf("%d reads and %d writes made %d servers", reads, writes, len(p.cloud.Creates()))
		}
	})
}
