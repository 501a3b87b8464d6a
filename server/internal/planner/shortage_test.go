package planner_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func TestFailureHidesTheOfferingAndNotTheGroup(t *testing.T) {
	for name, test := range map[string]struct {
		fault pt.Fault
		shows time.Duration
	}{
		"refusal":         {pt.Refuses, 0},
		"failed instance": {pt.StockOut, pt.StockOutDelay},
		"no instance":     {pt.NeverDelivers, provisionTimeout + second},
		"no registration": {pt.NeverRegisters, provisionTimeout + second},
	} {
		t.Run(name, func(t *testing.T) {
			group := shop()
			group.Offerings[2].Fault = test.fault
			w := pt.NewWorld(t, group)
			w.Deploy(pt.App{Name: "web", Replicas: 8, CPU: "2"})
			w.Run(test.shows)
			w.WantReason(reason.OfferingUnavailable)
			w.Run(boot)
			w.Want("pending pods", w.Pending(), 0)
			wantMachines(t, w, map[string]int{"m4/a/on-demand": 4})
			w.Run(3 * hour)
			w.Want("evictions", w.Evicted["web"], 0)
			w.EditOfferings("shop", func(o *pt.Offering) { o.Fault = pt.Healthy })
			w.Run(4 * hour)
			wantMachines(t, w, map[string]int{"m16/a/on-demand": 1})
		})
	}
}

func TestStockThatReturnsAfterALongTimeIsSoonBought(t *testing.T) {
	for _, out := range []time.Duration{17 * minute, 41 * minute, 3 * hour} {
		w := pt.NewWorld(t, shop())
		w.EditOfferings("shop", func(o *pt.Offering) { o.Fault = pt.StockOut })
		w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "2"})
		w.Run(out)
		w.EditOfferings("shop", func(o *pt.Offering) { o.Fault = pt.Healthy })
		w.RunUntil(provisionTimeout/3+boot, "the pod runs", func() bool { return w.Pending() == 0 })
	}
}

func TestShortageHidesItsScopeUntilItsTime(t *testing.T) {
	quota := &plimsollv1.Failure{Kind: plimsollv1.FailureKind_FAILURE_KIND_QUOTA, Message: "no more cores"}
	retry := timestamppb.New(pt.Epoch.Add(20 * minute))
	catalogue, fixed := shop(), pt.Group{ID: "shop", Zones: []string{"a", "b"}}
	fixed.Describe = func(template *plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate {
		template.Zones = fixed.Zones
		return template
	}
	for name, test := range map[string]struct {
		group    pt.Group
		shortage *plimsollv1.Shortage
		lasts    time.Duration
		why      *reason.Kind
	}{
		"by ID":           {catalogue, &plimsollv1.Shortage{OfferingIds: []string{"m4/a/on-demand", "m16/a/on-demand"}, RetryTime: retry}, 20 * minute, reason.OfferingUnavailable},
		"by label":        {catalogue, &plimsollv1.Shortage{Labels: map[string]string{pt.CapacityType: "on-demand"}, RetryTime: retry}, 20 * minute, reason.OfferingUnavailable},
		"with no time":    {catalogue, &plimsollv1.Shortage{Labels: map[string]string{pt.Zone: "a"}}, 5 * minute, reason.OfferingUnavailable},
		"whole catalogue": {catalogue, &plimsollv1.Shortage{RetryTime: retry}, 20 * minute, reason.GroupBackedOff},
		"fixed group":     {fixed, &plimsollv1.Shortage{RetryTime: retry}, 20 * minute, reason.GroupBackedOff},
		"one zone":        {fixed, &plimsollv1.Shortage{Labels: map[string]string{pt.Zone: "a"}, RetryTime: retry}, 20 * minute, reason.OfferingUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			test.shortage.Failure = quota
			test.group.Shortages = []*plimsollv1.Shortage{test.shortage}
			w := pt.NewWorld(t, test.group)
			w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "4", Selector: map[string]string{pt.Zone: "a"}})
			w.WantRest(test.lasts - second)
			if why := w.WantReason(test.why); !strings.Contains(why.GetMessage(), quota.GetMessage()) {
				t.Errorf("the reason lacks the cloud's words: %s", why.GetMessage())
			}
			w.Run(second)
			w.Want("orders", len(w.Orders), 1)
		})
	}
}

func TestCatalogueThatFailsThroughoutIsBackedOffAsAWhole(t *testing.T) {
	for name, fault := range map[string]pt.Fault{"bad image": pt.NeverRegisters, "no stock": pt.StockOut} {
		t.Run(name, func(t *testing.T) {
			group := pt.Group{ID: "shop", Fault: fault}
			for i := range 100 {
				group.Offerings = append(group.Offerings, pt.Offering{Type: "m", Price: 0.05}.Sizes(zoneA, 2+i)...)
			}
			w := pt.NewWorld(t, group, pt.Group{ID: "dear", Price: 9})
			w.Deploy(pt.App{Name: "web", Replicas: 1})
			w.RunUntil(hour, "the pod runs", func() bool { return w.Pending() == 0 })
			if records := strings.Count(w.Planner.Learned(), `"action":"launch"`); records == 0 || records > 64 {
				t.Errorf("the note has %d records of offerings", records)
			}
		})
	}
}

// spotMarket has four families at nearly one price, in three zones.
func spotMarket() pt.Group {
	group := pt.Group{ID: "shop", Max: 100}
	for i, family := range []string{"a", "b", "c", "d"} {
		group.Offerings = append(group.Offerings, pt.Offering{Type: family, Price: 0.02 + 0.001*float64(i), Spot: true}.Sizes(threeZones, 4, 8)...)
	}
	return group
}

func TestSpotLaunchHasRankedAlternativesThatHoldItsPods(t *testing.T) {
	group := spotMarket()
	group.Offerings = slices.Concat(group.Offerings, pt.Offering{Type: "small", Price: 0.02, Spot: true}.Sizes(zoneA, 2),
		pt.Offering{Type: "dear", Price: 0.03, Spot: true}.Sizes(zoneA, 4), pt.Offering{Type: "steady", Price: 0.0205}.Sizes(zoneA, 4))
	w := pt.NewWorld(t, group)
	var launches []*plimsollv1.Launch
	w.OnPlan = func() {
		for _, resize := range w.Plan.GetResizes() {
			launches = append(launches, resize.GetLaunches()...)
		}
	}
	w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "3", Selector: map[string]string{pt.Zone: "a"}})
	w.Run(boot)
	if want := []string{"a4/a/spot", "b4/a/spot", "c4/a/spot", "d4/a/spot"}; len(launches) != 1 || !slices.Equal(launches[0].GetOfferingIds(), want) {
		t.Errorf("launches: %v, want one of %v", launches, want)
	}
}

func TestNothingMoreIsBoughtWhenTheCloudPicksAlternatives(t *testing.T) {
	group := spotMarket()
	group.Astray = 1
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "web", Replicas: 14, CPU: "2500m"})
	w.Deploy(pt.App{Name: "api", Replicas: 14, CPU: "1500m"})
	w.Deploy(pt.App{Name: "db", Replicas: 9, CPU: "1", Spread: pt.Zone})
	w.Deploy(pt.App{Name: "cache", Replicas: 5, CPU: "3", Selector: map[string]string{pt.Zone: "b"}})
	w.Run(boot - second)
	w.Want("orders", len(w.Orders), 1)
	if machines := w.Machines("shop"); len(machines) < 5 {
		t.Errorf("the cloud had little choice: %v", machines)
	}
}

func TestOneInterruptionCannotTakeAWholeWorkload(t *testing.T) {
	for name, app := range map[string]pt.App{
		"several nodes": {Replicas: 6, CPU: "4"}, "a node each": {Replicas: 2, CPU: "8"}, "one node would do": {Replicas: 6, CPU: "1"},
	} {
		t.Run(name, func(t *testing.T) {
			group := spotMarket()
			group.Offerings = append(group.Offerings, pt.Offering{Type: "bargain", Price: 0.018, Spot: true}.Sizes(zoneA, 4, 8)...)
			w := pt.NewWorld(t, group)
			app.Name, app.Selector = "web", map[string]string{pt.Zone: "a"}
			w.Deploy(app)
			for _, wait := range []time.Duration{boot, 6 * hour} {
				w.Run(wait)
				if pools := w.Spread("web", pt.InstanceType); len(pools) < 2 || w.Pending() > 0 {
					t.Fatalf("after %s the replicas run on %v", wait, pools)
				}
			}
			w.WantStill(hour)
		})
	}
}

func TestNoSavingGathersAWorkloadInOnePool(t *testing.T) {
	group := spotMarket()
	group.Nodes = 2
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "web", On: []string{"shop-1", "shop-2"}})
	w.WantStill(2 * hour)
	w.WantReason(reason.WouldShareOnePool)
	w.Scale("web", 1)
	w.Run(hour)
	w.WantSizes(pt.Sizes{"shop": 1})
}

func TestRoomInASharedPoolKeepsNoNodeFromBeingReplaced(t *testing.T) {
	group := spotMarket()
	group.Nodes = 2
	group.Offerings = append(group.Offerings, pt.Offering{Type: "thrifty", Price: 0.005, Spot: true}.Sizes(threeZones, 2)...)
	w := pt.NewWorld(t, group)
	w.Lifelike = true
	w.Deploy(pt.App{Name: "web", On: []string{"shop-1", "shop-2"}})
	w.Run(2 * hour)
	if types, zones := w.Spread("web", pt.InstanceType), w.Spread("web", pt.Zone); types["thrifty2"] != 2 || len(zones) != 2 {
		t.Errorf("the replicas run on %v in %v, want the cheap type in two zones", types, zones)
	}
	w.WantStill(hour)
}

// First fit sends both small pods to the thrifty node, so its pool is not counted on. Nor would a new node of that pool be.
func TestNoCheaperNodeIsBoughtInAPoolWhoseRoomIsNotUsed(t *testing.T) {
	group := pt.Group{ID: "shop", Offerings: pt.Offering{Type: "thrifty", Price: 0.005, Spot: true}.Sizes(zoneA, 4), Nodes: 2}
	w := pt.NewWorld(t, group, pt.Group{ID: "dear", Nodes: 1, CPU: "8", Memory: "32Gi", Price: 1})
	w.Deploy(
		pt.App{Name: "first", CPU: "3", Memory: "64Mi", On: []string{"shop-1"}},
		pt.App{Name: "second", CPU: "3", Memory: "64Mi", On: []string{"shop-2"}},
		pt.App{Name: "large", CPU: "2", On: []string{"dear-1"}},
		pt.App{Name: "small", Memory: "9Gi", On: []string{"dear-1", "dear-1"}})
	w.Run(3 * hour)
	w.WantNone("nodes that were never used", w.NeverUsed())
	w.WantRest(3 * hour)
}

func TestInterruptedSpotNodeIsReplacedFromAnotherPool(t *testing.T) {
	group := spotMarket()
	group.Nodes = 1
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "web", On: []string{"shop-1"}, CPU: "3", Selector: map[string]string{pt.Zone: "a"}})
	w.Run(minute)
	w.ReclaimSpot("shop-1", 2*minute, false)
	w.Run(3 * minute)
	wantMachines(t, w, map[string]int{"b4/a/spot": 1})
}
