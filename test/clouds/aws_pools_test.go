package clouds

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/providertest"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/fakeaws"
)

const (
	createFleet        = "ec2:CreateFleet"
	describeInstances  = "ec2:DescribeInstances"
	terminateInstances = "ec2:TerminateInstances"

	largeInA  = "m5.large/eu-west-1a/on-demand"
	largeInB  = "m5.large/eu-west-1b/on-demand"
	xlargeInA = "m5.xlarge/eu-west-1a/on-demand"
	spotInA   = "m5.large/eu-west-1a/spot"
)

// newPool makes a pool called web, with two subnets in zone a and one in b, that may buy in every way.
func newPool(t *testing.T, template ...string) *account {
	a := newAccount(t)
	a.cloud.AddTemplate("nodes", template...)
	a.config.OnlyPools = true
	a.config.Pools = []aws.Pool{{
		Name: "web", LaunchTemplate: "nodes", Version: "$Latest", Subnets: a.cloud.AddSubnets("aab"), CapacityTypes: []string{"on-demand", "spot", "reserved"},
	}}
	a.start()
	return a
}

func inPool(t *testing.T, name string, test func(*testing.T, *account)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, newPool(t))
	})
}

// priced returns a pool once it no longer waits for its prices.
func (a *account) priced(id string) (pool cloudprovider.NodeGroup) {
	a.t.Helper()
	await.Equal(a.t, "the hold", nil, func() *cloudprovider.Hold { pool = a.group(id); return pool.Hold })
	if pool.Err != nil {
		a.t.Fatal(pool.Err)
	}
	return pool
}

func some(count int, offerings ...string) cloudprovider.Launch {
	return cloudprovider.Launch{Count: count, Offerings: offerings}
}

// request has an ID as long as any.
func (a *account) request(launches ...cloudprovider.Launch) cloudprovider.LaunchRequest {
	a.t.Helper()
	from := a.priced("web").TargetSize
	request := cloudprovider.LaunchRequest{Group: "web", ID: strings.ToLower(rand.Text()) + "-012345678", From: from, To: from, Launches: launches}
	for _, launch := range launches {
		request.To += launch.Count
	}
	return request
}

// send wants an error of that kind, or with nil none.
func (a *account) send(request cloudprovider.LaunchRequest, kind error) {
	a.t.Helper()
	err := a.provider.(cloudprovider.Launcher).Launch(a.t.Context(), request)
	if !errors.Is(err, kind) || errors.Is(err, cloudprovider.ErrPartial) != errors.Is(kind, cloudprovider.ErrPartial) {
		a.t.Fatalf("the launch ended with %v, want %v", err, kind)
	}
}

func (a *account) launch(launches ...cloudprovider.Launch) {
	a.t.Helper()
	a.send(a.request(launches...), nil)
}

// has wants the pool to be just these offerings, and EC2 to have as many instances.
func (a *account) has(want ...string) {
	a.t.Helper()
	var got []string
	pool := a.group("web")
	for _, instance := range pool.Instances {
		got = append(got, instance.Offering)
	}
	slices.Sort(got)
	slices.Sort(want)
	if machines := a.cloud.Machines(); !slices.Equal(got, want) || pool.TargetSize != len(want) || len(machines) != len(want) {
		a.t.Fatalf("the pool is %s with %q, and EC2 has %d instances; want %q", summary(pool), got, len(machines), want)
	}
}

// shortages gives each one's kind and scope.
func (a *account) shortages() string {
	var all []string
	for _, shortage := range a.group("web").Shortages {
		kind, _, _ := strings.Cut(shortage.Err.Error(), ":")
		all = append(all, fmt.Sprint(kind, " ", append(shortage.Offerings, slices.Collect(maps.Values(shortage.Labels))...)))
	}
	return strings.Join(all, "; ")
}

func (a *account) expectShortages(want string) {
	a.t.Helper()
	if got := a.shortages(); got != want {
		a.t.Errorf("the shortages are %q, want %q", got, want)
	}
}

func TestAWSPoolConforms(t *testing.T) {
	t.Parallel()
	a := newPool(t)
	a.cloud.Add(fakeaws.Group{Name: "other", Type: "m5.large", Size: 1})
	a.config.OnlyPools = false
	a.start()
	a.launch(some(1, largeInA))
	a.cloud.SetBoot(time.Second)
	a.await("target 1: running")
	providertest.Run(t, a.provider, providertest.Options{Group: "web"})
}

func TestAWSCatalogue(t *testing.T) {
	t.Parallel()
	a := newPool(t)
	a.cloud.AddTemplate("arm", "ImageId="+fakeaws.ArmImage, "BlockDeviceMapping.1.DeviceName=/dev/xvda", "BlockDeviceMapping.1.Ebs.VolumeSize=101")
	a.cloud.Reserve("m5.large", "b", 2)
	for _, text := range []string{
		`{name: plain, launchTemplate: nodes, subnetTags: {cluster: shop}}`,
		`{name: arm, launchTemplate: arm, version: 1, subnetTags: {cluster: ""}, labels: {tier: batch}, taints: [{key: arm, effect: NoSchedule}], resources: {pods: 20}}`,
		`{name: odd, launchTemplate: nodes, subnetTags: {cluster: shop}, include: [accelerated, burstable, metal, previous-generation],
		  selector: "karpenter.k8s.aws/instance-family notin (m5a, c5), karpenter.k8s.aws/instance-memory > 4000"}`,
	} {
		pool, err := aws.ParsePool(text)
		if err != nil {
			t.Fatal(err)
		}
		a.config.Pools = append(a.config.Pools, pool)
	}
	a.start()
	offered := map[string]map[string]string{}
	for id, want := range map[string]string{
		"web":   "17 of [c5.xlarge m5.large m5.xlarge m5a.xlarge]",
		"plain": "9 of [c5.xlarge m5.large m5.xlarge m5a.xlarge]",
		"arm":   "2 of [m6g.large]",
		"odd":   "11 of [g4dn.xlarge m5.large m5.metal m5.xlarge t3.large]",
	} {
		pool, kinds := a.priced(id), map[string]bool{}
		for _, o := range pool.Catalogue.Offerings {
			kinds[o.Template.Labels["node.kubernetes.io/instance-type"]] = true
			all := facts(cloudprovider.NodeGroup{Template: o.Template, HourlyPrice: o.HourlyPrice})
			maps.Copy(all, pool.Template.Labels)
			all["taints"] = fmt.Sprint(pool.Template.Taints)
			offered[id+" "+o.ID] = all
		}
		if got := fmt.Sprint(len(pool.Catalogue.Offerings), " of ", slices.Sorted(maps.Keys(kinds))); got != want {
			t.Errorf("%s offers %s, want %s", id, got, want)
		}
	}
	const prefix = "karpenter.k8s.aws/instance-"
	for id, want := range map[string]map[string]string{
		"web " + largeInA: {
			"price": "0.1000", "cpu": "1930m", "memory": "6903Mi", "pods": "29", "ephemeral-storage": "45056Mi",
			"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "topology.kubernetes.io/zone": "eu-west-1a", "topology.k8s.aws/zone-id": "euw1-az3",
			"karpenter.sh/capacity-type": "on-demand", "karpenter.sh/nodepool": "web", prefix + "category": "m", prefix + "family": "m5", prefix + "generation": "5",
			prefix + "size": "large", prefix + "cpu": "2", prefix + "memory": "8192", prefix + "hypervisor": "nitro", prefix + "gpu-name": "",
		},
		"web " + spotInA:                       {"price": "0.0500", "karpenter.sh/capacity-type": "spot"},
		"web m5.large/eu-west-1b/spot":         {"price": "0.0250"},
		"web m5.large/eu-west-1b/reserved":     {"price": "0.0000", "karpenter.sh/capacity-type": "reserved"},
		"arm m6g.large/eu-west-1a/on-demand":   {"kubernetes.io/arch": "arm64", "ephemeral-storage": "90112Mi", "pods": "20", "tier": "batch", "taints": "[{arm  NoSchedule}]"},
		"odd g4dn.xlarge/eu-west-1a/on-demand": {"nvidia.com/gpu": "1", prefix + "gpu-name": "t4", prefix + "gpu-manufacturer": "nvidia", prefix + "local-nvme": "125"},
	} {
		for key, value := range want {
			if offered[id][key] != value {
				t.Errorf("%s: %s is %q, want %q", id, key, offered[id][key], value)
			}
		}
	}
	before := a.group("web").Catalogue
	a.cloud.Advance(10 * time.Minute)
	if a.launch(some(1, largeInA)); a.group("web").Catalogue != before {
		t.Error("the catalogue was made again, though nothing in it changed")
	}
}

func TestAWSPoolsWaitForPricesAndDoWithoutThem(t *testing.T) {
	t.Parallel()
	a, answer := newPool(t), make(chan struct{})
	a.cloud.Inject(&fakeaws.Fault{Action: "pricing:GetProducts", Before: func() { <-answer }, Code: "AccessDeniedException"})
	if hold := a.group("web").Hold; hold == nil || !strings.Contains(hold.Message, "prices") {
		t.Errorf("the hold is %+v", hold)
	}
	close(answer)
	if !slices.ContainsFunc(a.priced("web").Catalogue.Offerings, func(o cloudprovider.Offering) bool { return o.ID == largeInA && o.HourlyPrice == nil }) {
		t.Error("nothing is offered at an unknown price")
	}
}

func TestAWSFleetErrorsAreShortages(t *testing.T) {
	t.Parallel()
	inPool(t, "of the offerings that are out, while the next best are bought", func(_ *testing.T, a *account) {
		a.cloud.SetStock(spotInA, 1, fakeaws.NoCapacity)
		a.cloud.SetStock(largeInA, 1, fakeaws.NoCapacity)
		a.launch(some(3, spotInA, largeInA, "withdrawn", largeInB))
		a.has(spotInA, largeInA, largeInB)
		a.expectShortages("out of capacity [" + largeInA + "]; out of capacity [" + spotInA + "]")
		a.cloud.Advance(4 * time.Minute)
		a.expectShortages("")
	})
	inPool(t, "and what came is kept", func(_ *testing.T, a *account) {
		a.cloud.SetStock(largeInA, 1, fakeaws.NoCapacity)
		request := a.request(some(2, largeInA), some(1, largeInB))
		a.send(request, cloudprovider.ErrPartial)
		a.send(a.request(some(1, largeInA)), cloudprovider.ErrOutOfCapacity)
		a.cloud.SetStock(largeInA, 9, "")
		a.send(request, cloudprovider.ErrPartial)
		a.has(largeInA, largeInB)
	})
	inPool(t, "of all that is as large, under one quota", func(_ *testing.T, a *account) {
		a.config.Pools[0].Selector, a.config.Pools[0].Include = "topology.kubernetes.io/zone=eu-west-1a", []string{"accelerated"}
		a.start()
		a.cloud.SetStock(xlargeInA, 0, "VcpuLimitExceeded")
		a.send(a.request(some(1, xlargeInA)), cloudprovider.ErrQuota)
		a.expectShortages("quota exceeded [c5.xlarge/eu-west-1a/on-demand " + xlargeInA + " m5a.xlarge/eu-west-1a/on-demand]")
	})
	inPool(t, "of all spot, without its role", func(_ *testing.T, a *account) {
		a.cloud.SetStock(spotInA, 0, "AuthFailure.ServiceLinkedRoleCreationNotPermitted")
		a.launch(some(1, spotInA, largeInA))
		a.expectShortages("misconfigured [spot]")
		a.send(a.request(some(1, spotInA)), cloudprovider.ErrOutOfCapacity)
	})
	inPool(t, "of a capacity type, without a permission", func(_ *testing.T, a *account) {
		a.cloud.Inject(&fakeaws.Fault{Action: "iam:PassRole", Code: "UnauthorizedOperation"})
		a.send(a.request(some(1, largeInA)), cloudprovider.ErrMisconfigured)
		a.expectShortages("misconfigured [on-demand]")
	})
	inPool(t, "of a zone, once all its subnets are full", func(t *testing.T, a *account) {
		subnets := a.config.Pools[0].Subnets
		a.cloud.SetFree(subnets[0], 100)
		request := a.request(some(1, largeInA))
		a.cloud.SetFree(subnets[1], 0)
		a.send(request, cloudprovider.ErrOutOfCapacity)
		a.expectShortages("")
		if a.launch(some(1, largeInA)); a.cloud.Machines()[0].Subnet != subnets[0] {
			t.Errorf("launched %+v", a.cloud.Machines())
		}
		a.cloud.SetFree(subnets[0], 5)
		a.cloud.Advance(time.Minute)
		await.Equal(t, "the shortages", "out of capacity [eu-west-1a]", a.shortages)
	})
	inPool(t, "of the pool, if its instances die at launch", func(_ *testing.T, a *account) {
		a.launch(some(2, largeInA))
		a.cloud.Terminate(a.cloud.Machines()[0].ID, "Server.SpotInstanceTermination")
		a.later()
		a.expectShortages("")
		a.cloud.Terminate(a.cloud.Machines()[0].ID, "Client.InternalError")
		a.start()
		a.expectShortages("misconfigured []")
		a.has()
	})
	inPool(t, "but throttling is no reason to pay more", func(_ *testing.T, a *account) {
		request := a.request(some(1, spotInA, largeInA))
		a.cloud.Inject(&fakeaws.Fault{Action: createFleet, Times: 1, Code: "RequestLimitExceeded"})
		a.send(request, cloudprovider.ErrThrottled)
		a.expectShortages("")
		a.send(request, nil)
		a.has(spotInA)
	})
}

func TestAWSReservations(t *testing.T) {
	t.Parallel()
	const reserved = "m5.large/eu-west-1a/reserved"
	a := newPool(t)
	a.cloud.Reserve("m5.large", "a", 3)
	a.launch(some(1, largeInA))
	a.launch(some(3, reserved, largeInB))
	a.has(largeInA, reserved, reserved, largeInB)
	a.start()
	offerings := a.priced("web").Catalogue.Offerings
	if at := slices.IndexFunc(offerings, func(o cloudprovider.Offering) bool { return o.ID == reserved }); at < 0 || *offerings[at].Reserved != 2 {
		t.Errorf("the two places that the pool has are not offered, in %+v", offerings)
	}
}

func TestAWSPoolsLeakNothingAndBuyNothingTwice(t *testing.T) {
	t.Parallel()
	inPool(t, "when lists lack new instances", func(t *testing.T, a *account) {
		catchUp := a.cloud.HideNew()
		request := a.request(some(2, largeInA))
		a.send(request, nil)
		a.send(request, nil)
		a.cloud.Advance(time.Minute)
		a.has(largeInA, largeInA)
		victim := a.instance(0)
		expectError(t, a.provider.Delete(t.Context(), "web", victim), cloudprovider.ErrConflict, "InvalidInstanceID.NotFound")
		catchUp()
		a.delete(victim)
		a.has(largeInA)
	})
	inPool(t, "when a reply is lost", func(_ *testing.T, a *account) {
		a.cloud.HideNew()
		a.cloud.Inject(&fakeaws.Fault{Action: createFleet, Times: 1, LoseReply: true})
		a.launch(some(2, spotInA, largeInA))
		a.has(spotInA, spotInA)
	})
	inPool(t, "when the repeat after a lost reply is throttled", func(_ *testing.T, a *account) {
		a.cloud.Inject(&fakeaws.Fault{Action: createFleet, Times: 1, LoseReply: true}, &fakeaws.Fault{Action: createFleet, Code: "RequestLimitExceeded"})
		a.send(a.request(some(1, spotInA, largeInA)), cloudprovider.ErrOutcomeUnknown)
		a.has(spotInA)
	})
	for _, lists := range []string{"lag", "are up to date"} {
		inPool(t, "when a restart comes between two fleets, and lists "+lists, func(_ *testing.T, a *account) {
			if lists == "lag" {
				a.cloud.HideNew()
			}
			a.cloud.SetStock(spotInA, 1, fakeaws.NoCapacity)
			request := a.request(some(3, spotInA, largeInA))
			a.cloud.Inject(&fakeaws.Fault{Action: createFleet, Skip: 1, Code: "InternalFailure"})
			a.send(request, cloudprovider.ErrOutcomeUnknown)
			a.cloud.Inject()
			a.start()
			a.send(request, nil)
			a.has(spotInA, largeInA, largeInA)
		})
	}
	inPool(t, "when a fleet that was refused outright is granted at the repeat", func(_ *testing.T, a *account) {
		a.cloud.HideNew()
		request := a.request(some(2, spotInA, largeInA))
		a.cloud.Inject(&fakeaws.Fault{Action: createFleet, Times: 1, Code: "MaxFleetCountExceeded"})
		a.send(request, cloudprovider.ErrQuota)
		a.start()
		a.send(request, nil)
		a.has(spotInA, spotInA)
	})
	inPool(t, "when the launch template changes before the repeat", func(_ *testing.T, a *account) {
		catchUp := a.cloud.HideNew()
		request := a.request(some(2, spotInA, largeInA))
		a.send(request, nil)
		a.cloud.Call("ec2:CreateLaunchTemplateVersion", "LaunchTemplateName=nodes", "LaunchTemplateData.ImageId="+fakeaws.NewImage)
		a.start()
		a.send(request, cloudprovider.ErrOutcomeUnknown)
		catchUp()
		a.send(request, nil)
		a.has(spotInA, spotInA)
	})
	inPool(t, "when a request comes again after its instance has gone", func(_ *testing.T, a *account) {
		request := a.request(some(1, largeInA))
		a.send(request, nil)
		a.delete(a.instance(0))
		a.start()
		a.send(request, nil)
		a.has()
	})
	inPool(t, "when a pool is renamed", func(t *testing.T, a *account) {
		a.launch(some(1, largeInA))
		a.config.Pools[0].Name = "wbe"
		a.start()
		if old := a.group("web"); summary(old) != "target 1: running" || old.Hold == nil || !strings.Contains(old.Hold.Message, "no such pool") {
			t.Errorf("the old pool is %s, with the hold %+v", summary(old), old.Hold)
		}
		expectError(t, a.provider.Delete(t.Context(), "web", a.instance(0)), cloudprovider.ErrNotFound, "")
	})
}

func TestAWSPoolsDeleteOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	a := newPool(t)
	a.launch(some(1, largeInA))
	own := a.instance(0)
	a.cloud.Add(fakeaws.Group{Name: "group", Type: "m5.large", Size: 1})
	a.cloud.Call("ec2:CreateTags", "ResourceId.1="+a.cloud.Group("group").Instances()[0],
		"Tag.1.Key=plimsoll.dev/cluster", "Tag.1.Value=shop", "Tag.2.Key=plimsoll.dev/pool", "Tag.2.Value=web")
	for _, tags := range [][2]string{{"shop", "second"}, {"shop2", "web"}, {"", ""}} {
		a.cloud.Call("ec2:RunInstances", "ImageId="+fakeaws.Image, "MinCount=1", "MaxCount=1", "TagSpecification.1.ResourceType=instance",
			"TagSpecification.1.Tag.1.Key=plimsoll.dev/cluster", "TagSpecification.1.Tag.1.Value="+tags[0],
			"TagSpecification.1.Tag.2.Key=plimsoll.dev/pool", "TagSpecification.1.Tag.2.Value="+tags[1])
	}
	a.config.OnlyPools = false
	a.start()
	a.expect("target 1: running")
	for _, m := range a.cloud.Machines() {
		id, group := "aws:///"+m.Zone+"/"+m.ID, "web"
		if id == own {
			group = "group"
		}
		expectError(t, a.provider.Delete(t.Context(), group, id), cloudprovider.ErrRefused, "")
	}
	if left := a.cloud.Machines(); len(left) != 5 {
		t.Errorf("%d of 5 instances are left", len(left))
	}
}
