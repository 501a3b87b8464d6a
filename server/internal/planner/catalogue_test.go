package planner_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

var zoneA = []string{"a"}

// shop has sizes m2, m4 and m16 in zone a. The larger, the cheaper a core.
func shop() pt.Group {
	return pt.Group{ID: "shop", Offerings: slices.Concat(
		pt.Offering{Type: "m", Price: 0.06}.Sizes(zoneA, 2), pt.Offering{Type: "m", Price: 0.05}.Sizes(zoneA, 4), pt.Offering{Type: "m", Price: 0.04}.Sizes(zoneA, 16))}
}

func wantMachines(t *testing.T, w *pt.World, want map[string]int) {
	t.Helper()
	if got := w.Machines("shop"); !maps.Equal(got, want) {
		t.Fatalf("at %s the machines are %v, want %v", w.Now.Sub(pt.Epoch), got, want)
	}
}

func typeIn(types ...string) []config.Requirement {
	return []config.Requirement{{Key: pt.InstanceType, Operator: "In", Values: types}}
}

func TestCatalogueSellsTheCheapestMixAndTakesItBack(t *testing.T) {
	w := pt.NewWorld(t, shop())
	w.Deploy(pt.App{Name: "web", Replicas: 10, CPU: "2"})
	w.Run(boot)
	wantMachines(t, w, map[string]int{"m16/a/on-demand": 1, "m4/a/on-demand": 1})
	w.Want("pending pods", w.Pending(), 0)
	if cost := w.Report().GetTotals().GetHourlyCost(); cost < 0.839 || cost > 0.841 {
		t.Errorf("the hourly cost is %v, want 0.84", cost)
	}
	w.WantStill(hour)
	w.Scale("web", 1)
	w.Run(hour)
	wantMachines(t, w, map[string]int{"m2/a/on-demand": 1})
	w.Scale("web", 0)
	w.Run(hour)
	w.WantSizes(pt.Sizes{})
}

func TestSettingsSteerACatalogue(t *testing.T) {
	for name, test := range map[string]struct {
		settings config.Group
		want     map[string]int
		why      *reason.Kind
	}{
		"requirements": {settings: config.Group{Requirements: typeIn("m2", "m4")}, want: map[string]int{"m4/a/on-demand": 4}},
		"none left":    {settings: config.Group{Requirements: typeIn("x")}, why: reason.NoOfferings},
		"factor":       {settings: config.Group{Prices: []config.Price{{Where: typeIn("m2"), Factor: new(0.5)}}}, want: map[string]int{"m2/a/on-demand": 8}},
		"fixed price":  {settings: config.Group{Prices: []config.Price{{Where: typeIn("m16"), HourlyPrice: new(9.0)}}}, want: map[string]int{"m4/a/on-demand": 4}},
		"cores": {
			settings: config.Group{Limits: &config.Limits{Resources: map[string]resource.Quantity{"cpu": resource.MustParse("9")}}},
			want:     map[string]int{"m4/a/on-demand": 2}, why: reason.GroupLimit,
		},
		"nodes": {settings: config.Group{Requirements: typeIn("m4"), Limits: &config.Limits{Nodes: new(3)}}, want: map[string]int{"m4/a/on-demand": 3}, why: reason.GroupLimit},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, shop())
			test.settings.Match = "shop"
			w.ConfigureGroups(test.settings)
			w.Deploy(pt.App{Name: "web", Replicas: 8, CPU: "2"})
			w.Run(hour)
			wantMachines(t, w, test.want)
			w.Want("nodes bought", w.Bought["shop"], sum(test.want))
			if test.why != nil {
				w.WantReason(test.why)
			}
		})
	}
}

func TestMaximumOfACatalogueIsSpentOnNodesThatHoldTheDemand(t *testing.T) {
	group := pt.Group{ID: "shop", Max: 2, Offerings: slices.Concat(pt.Offering{Type: "m", Price: 0.04}.Sizes(zoneA, 2, 4), pt.Offering{Type: "m", Price: 0.05}.Sizes(zoneA, 16))}
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "web", Replicas: 10, CPU: "2"})
	w.Run(boot)
	wantMachines(t, w, map[string]int{"m16/a/on-demand": 1, "m4/a/on-demand": 1})
}

func TestMinimumOfACatalogueIsKeptWithItsCheapestNodes(t *testing.T) {
	group := shop()
	group.Min = 2
	w := pt.NewWorld(t, group)
	w.Run(hour)
	wantMachines(t, w, map[string]int{"m2/a/on-demand": 2})
	w.WantStill(hour)
}

func TestReservedCapacityIsUsedFirstAndOnlyAsFarAsItGoes(t *testing.T) {
	group := shop()
	group.Offerings = append(group.Offerings, pt.Offering{Type: "m", Price: 0.09, Reserved: 2}.Sizes(zoneA, 4)...)
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "web", Replicas: 3, CPU: "4"})
	w.Run(hour)
	wantMachines(t, w, map[string]int{"m4/a/reserved": 2, "m4/a/on-demand": 1})
	w.Deploy(pt.App{Name: "picky", Replicas: 1, CPU: "4", Selector: map[string]string{pt.CapacityType: "reserved"}})
	w.Run(0)
	w.WantReason(reason.ReservationFull)
}

func TestPodsChooseAmongOfferingsByLabelsThatNoKubeletSets(t *testing.T) {
	group := shop()
	group.Offerings = append(group.Offerings, pt.Offering{Type: "m", Price: 0.02, Spot: true}.Sizes([]string{"b"}, 4)...)
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "db", Replicas: 1, CPU: "4", Selector: map[string]string{pt.CapacityType: "on-demand", "karpenter.sh/nodepool": "shop"}})
	w.Deploy(pt.App{Name: "batch", Replicas: 1, CPU: "4"})
	w.Run(boot)
	w.Want("pending pods", w.Pending(), 0)
	wantMachines(t, w, map[string]int{"m4/a/on-demand": 1, "m4/b/spot": 1})
	w.Want("nodes to label", len(w.Plan.GetNodeLabels()), 0)
}

func TestNodeWaitsForItsLabelsForABoundedTime(t *testing.T) {
	w := pt.NewWorld(t, shop())
	w.Unlabelling = true
	w.Deploy(pt.App{Name: "db", Replicas: 1, CPU: "4", Selector: map[string]string{pt.CapacityType: "on-demand"}})
	w.Run(boot + 4*minute)
	w.Want("nodes bought", w.Bought["shop"], 1)
	w.Want("nodes to label", len(w.Plan.GetNodeLabels()), 1)
	w.WantReason(reason.NodeStarting)
	w.Run(2 * minute)
	w.WantReason(reason.OfferingUnavailable)
	w.Run(3 * hour)
	if w.Bought["shop"] > 16 {
		t.Errorf("%d nodes were bought for one pod", w.Bought["shop"])
	}
}

func TestTypesThatCannotHoldTheDaemonSetsAreNotBought(t *testing.T) {
	w := pt.NewWorld(t, shop())
	w.Deploy(pt.App{Name: "agent", CPU: "3", Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET})
	w.Deploy(pt.App{Name: "web", Replicas: 1})
	w.Run(boot)
	wantMachines(t, w, map[string]int{"m4/a/on-demand": 1})
}

func TestWhatNodesTeachHoldsForTheirTypeInEveryZone(t *testing.T) {
	group := pt.Group{ID: "shop", Offerings: slices.Concat(
		pt.Offering{Type: "m", Price: 0.05, TrueMemory: "14Gi"}.Sizes(threeZones, 4), pt.Offering{Type: "m", Price: 0.05}.Sizes(threeZones, 8))}
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "db", Replicas: 1, Memory: "15Gi"})
	w.Run(2*boot + second)
	w.Want("pending pods", w.Pending(), 0)
	w.Run(hour)
	w.Restart()
	w.Scale("db", 3)
	w.Run(boot)
	w.Want("pending pods", w.Pending(), 0)
	w.Want("nodes bought in vain", len(w.NeverUsed()), 1)
}

func TestUnstatedTaintDoesNotCostANodeOfEveryType(t *testing.T) {
	group := pt.Group{ID: "shop", Taint: "dedicated", Offerings: pt.Offering{Type: "m", Price: 0.05}.Sizes(zoneA, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)}
	group.Describe = func(template *plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate {
		template.Taints = nil
		return template
	}
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "web", Replicas: 1})
	w.Run(2 * hour)
	if w.Bought["shop"] > 4 {
		t.Errorf("%d nodes were bought to learn of one taint", w.Bought["shop"])
	}
	w.EditGroup("shop", func(g *pt.Group) { g.Taint = "" })
	w.RunUntil(4*hour, "the pod runs", func() bool { return w.Pending() == 0 })
}

func TestNodeOutsideTheRequirementsIsDrifted(t *testing.T) {
	w := pt.NewWorld(t, shop())
	w.Deploy(pt.App{Name: "web", Replicas: 8, CPU: "2"})
	w.Run(hour)
	w.ConfigureGroups(config.Group{Match: "shop", Requirements: typeIn("m4")})
	w.WantRest(hour)
	w.WantReason(reason.DriftOnlyReported)
	w.ConfigureGroups(config.Group{Match: "*", ReplaceDrifted: new(true)})
	w.Run(hour)
	wantMachines(t, w, map[string]int{"m4/a/on-demand": 4})
	w.Want("pending pods", w.Pending(), 0)
}

func TestInstanceOfADroppedOfferingIsKeptPricedAndManaged(t *testing.T) {
	for name, restart := range map[string]func(*pt.World){
		"remembered": (*pt.World).Restart,
		"forgotten": func(w *pt.World) {
			if err := w.Planner.Restore("{}"); err != nil {
				t.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "shop", Nodes: 1, Offerings: pt.Offering{Type: "m", Price: 0.05}.Sizes(threeZones, 4)})
			w.Deploy(pt.App{Name: "web", On: []string{"shop-1"}, CPU: "4"})
			w.ConfigureGroups(config.Group{Match: "*", ReplaceDrifted: new(true)})
			w.Run(minute)
			w.EditOfferings("shop", func(o *pt.Offering) { o.Dropped = o.Zone == "a" || name == "remembered" })
			w.Run(minute)
			restart(w)
			w.Replan()
			w.WantStill(2 * hour)
			if cost := w.Report().GetTotals().GetHourlyCost(); cost != 0.2 {
				t.Errorf("the hourly cost is %v, want 0.2", cost)
			}
			w.Scale("web", 0)
			w.Run(hour)
			w.WantSizes(pt.Sizes{})
		})
	}
}

func TestNoteDoesNotGrowWithTheCatalogue(t *testing.T) {
	size := func(types int) int {
		group := shop()
		for cores := range types {
			group.Offerings = append(group.Offerings, pt.Offering{Type: "x", Price: 0.09}.Sizes(threeZones, cores+1)...)
		}
		w := pt.NewWorld(t, group)
		w.Deploy(pt.App{Name: "web", Replicas: 10, CPU: "2"})
		w.Run(boot)
		if note := w.Planner.Learned(); !strings.Contains(note, "m16") {
			t.Fatalf("nothing was learned of m16: %s", note)
		}
		return len(w.Planner.Learned())
	}
	if small, large := size(0), size(200); large != small {
		t.Errorf("the note has %d bytes with a large catalogue, and %d with a small one", large, small)
	}
}

func TestRefusalByACatalogueIsSummedUpByCause(t *testing.T) {
	group := shop()
	for cores := range 300 {
		group.Offerings = append(group.Offerings, pt.Offering{Type: "x", Price: 0.09}.Sizes(threeZones, 20+cores)...)
	}
	group.Shortages = []*plimsollv1.Shortage{{Failure: &plimsollv1.Failure{Message: "sold out"}, OfferingIds: []string{"x318/b/on-demand", "x319/b/on-demand"}}}
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "huge", Replicas: 1, CPU: "318", Selector: map[string]string{pt.Zone: "b"}})
	w.Run(0)
	var got []string
	report := w.Report()
	for _, verdict := range report.GetWaiting()[0].GetGroups() {
		got = append(got, fmt.Sprint(verdict.GetOfferingId(), " ", verdict.GetReason().GetCode(), " ", verdict.GetUnlistedOfferings()))
	}
	want := []string{"x318/b/on-demand OFFERING_UNAVAILABLE 1", "x317/b/on-demand NODE_TOO_SMALL 297", "m2/a/on-demand " + reason.NodeAffinityMismatch.Code + " 602"}
	if !slices.Equal(got, want) {
		t.Errorf("verdicts %q, want %q", got, want)
	}
	if c := report.GetGroups()[0].GetCatalogue(); c.GetUsable() != 903 || c.GetUnavailable() != 2 || len(c.GetOfferings()) != 0 {
		t.Errorf("the catalogue is reported as %v", c)
	}
}

func TestNodeOfACatalogueIsWaitedForUntilItsVolumeDriverNamesItsZone(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "shop", Nodes: 1, ZoneLabel: csiZoneLabel, WarmUp: 40 * second, Offerings: pt.Offering{Type: "m", Price: 0.05}.Sizes(threeZones, 4, 8)})
	w.Deploy(pt.App{Name: "web", On: []string{"shop-1"}, CPU: "4"})
	w.Deploy(pt.App{Name: "seen", Replicas: 1, CPU: "4", Volume: pt.CSIVolume(map[string]string{csiZoneLabel: "b"})})
	w.Deploy(pt.App{Name: "unseen", Replicas: 1, CPU: "8", Volume: pt.CSIVolume(map[string]string{csiZoneLabel: "c"})})
	w.Run(boot + 40*second)
	w.Want("pending pods", w.Pending(), 0)
	wantMachines(t, w, map[string]int{"m4/a/on-demand": 1, "m4/b/on-demand": 1, "m8/c/on-demand": 1})
}
