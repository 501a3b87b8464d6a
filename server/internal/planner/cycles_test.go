package planner_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// In each of these clusters an action can undo itself, and would then be repeated for as long as demand is steady.

func spareReplicas(n int32) *plimsollv1.Headroom {
	return &plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Replicas{Replicas: n}}
}

// wantSettled gives the planner an hour, after which all pods must run and nothing more may happen.
func wantSettled(w *pt.World) {
	w.Run(hour)
	w.WantStill(24 * hour)
	w.Want("pending pods", w.Pending(), 0)
}

// Kept room goes to the first node by name, which the replacement is once it has registered.
func TestReplacementThatKeptRoomTakesIsNotBoughtAgain(t *testing.T) {
	w := pt.NewWorld(t,
		pt.Group{ID: "cheap", Price: 0.2}, pt.Group{ID: "dear", Nodes: 1, Price: 0.4},
		pt.Group{ID: "large", Nodes: 1, Min: 1, CPU: "16", Memory: "64Gi", Price: 0.7})
	w.Deploy(
		pt.App{Name: "web", CPU: "3", Spread: pt.Host, On: []string{"dear-1", "large-1"}},
		pt.App{Name: "api", CPU: "3", On: []string{"large-1"}, Headroom: spareReplicas(3)})
	wantSettled(w)
}

// Once the new nodes have registered, headroom moves onto them, and the pod with a spread could be left without room.
func TestReplacementThatWouldStrandAPodIsNotBoughtAgain(t *testing.T) {
	w := pt.NewWorld(t,
		pt.Group{ID: "cheap", Price: 0.2}, pt.Group{ID: "fixed", Nodes: 1, Min: 1, Price: 0.2},
		pt.Group{ID: "large", Nodes: 1, CPU: "16", Memory: "64Gi", Price: 0.7})
	w.Deploy(
		pt.App{Name: "web", CPU: "1", Memory: "5Gi", Spread: pt.Host, On: []string{"fixed-1", "large-1"}},
		pt.App{Name: "api", CPU: "500m", Memory: "5Gi", On: []string{"large-1", "large-1"}, Headroom: spareReplicas(2)})
	wantSettled(w)
}

// Each new node is an empty domain to the spread, so the workload's own headroom has to go there.
func TestReplacementThatASpreadsHeadroomTakesIsNotBoughtAgain(t *testing.T) {
	w := pt.NewWorld(t,
		pt.Group{ID: "a", Zone: "a", Price: 0.2}, pt.Group{ID: "c", Zone: "c", Price: 0.2},
		pt.Group{ID: "large", Zone: "a", Nodes: 1, CPU: "16", Memory: "64Gi", Price: 0.7})
	w.Deploy(
		pt.App{Name: "web", CPU: "3", Memory: "5Gi", Spread: pt.Host, On: []string{"large-1"}, Headroom: spareReplicas(1)},
		pt.App{Name: "api", CPU: "500m", Memory: "1Gi", Selector: map[string]string{pt.Zone: "a"}, On: slices.Repeat([]string{"large-1"}, 3)})
	wantSettled(w)
}

// The forecast replicas need the zone of a DaemonSet's pod, which goes with the group's last node.
func TestEmptyNodeThatAForecastDependsOnIsNotBoughtAgainAndAgain(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "a", Zone: "a", Nodes: 1}, pt.Group{ID: "other", Zone: "a", Nodes: 1, Min: 1})
	w.Deploy(daemon("agent", "100m", "a"), pt.App{Name: "web", Near: "agent", Forecast: new(int32(3))})
	w.Deploy(pt.App{Name: "api", On: []string{"other-1"}})
	wantSettled(w)
}

// A Deployment's pod is replaced at once, and takes the only room that a StatefulSet's pod can use once it has ended.
func TestDrainThatLeavesAVolumesPodPendingIsNotRepeated(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "a", Zone: "a", Nodes: 2, Price: 0.2}, pt.Group{ID: "b", Zone: "b", Nodes: 2, Min: 2, Price: 0.2})
	w.Deploy(
		pt.App{Name: "web", CPU: "3", Memory: "5Gi", On: []string{"a-1"}},
		pt.App{Name: "cache", CPU: "1", Memory: "5Gi", On: []string{"b-1", "b-2"}, Selector: map[string]string{pt.Zone: "b"}},
		pt.App{Name: "db", CPU: "500m", Memory: "5Gi", Volume: pt.CSIVolume(map[string]string{pt.Zone: "a"}), On: []string{"a-1", "a-1", "a-2"}})
	wantSettled(w)
}

// Cancelling lowers the target by the expired capacity. The newer order must not be taken for expired in its place.
func TestOrderPlacedBeforeExpiredCapacityIsCancelledStands(t *testing.T) {
	for name, app := range map[string]pt.App{
		"for pods":     {Replicas: 2},
		"for headroom": {Headroom: spareReplicas(2)},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Fault: pt.NeverDelivers})
			w.ConfigureGroups(config.Group{Match: "g", Mode: config.ModeGrowOnly})
			app.Name, app.CPU = "web", "4"
			w.Deploy(app)
			w.RunUntil(hour, "a second order follows the expired one", func() bool { return w.Target("g") == 4 })
			w.ConfigureGroups(config.Group{Match: "g", Mode: config.ModeFull})
			w.Run(5 * minute)
			w.WantSizes(pt.Sizes{"g": 2})
			w.Want("orders", len(w.Orders), 2)
		})
	}
}

// Lost machines make an order follow each removal here. That is no reason to keep a node that runs nothing.
func TestEmptyNodeGoesAlthoughOrdersFollowedEarlierRemovals(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Deploy(pt.App{Name: "web", CPU: "4", On: []string{"g-1"}})
	for removals := 1; removals <= 3; removals++ {
		w.RunUntil(wait+2*boot, "the empty node goes", func() bool { return len(w.Deleted) == removals })
		for node := range w.Spread("web", pt.Host) {
			w.ReclaimSpot(node, 0, false)
		}
		w.Run(5 * minute)
		w.Resize("g", 2)
	}
}

func TestGroupThatFailedReplacesNodesWhenItsBackOffEnds(t *testing.T) {
	w := oversizedWorld(t, pt.StockOut)
	w.RunUntil(hour, "the replacement is ordered twice", func() bool { return len(w.Orders) == 2 })
	w.EditGroup("small", func(g *pt.Group) { g.Fault = pt.Healthy })
	w.Run(40 * minute)
	w.WantSizes(pt.Sizes{"small": 1})
}

func TestReplacementsWaitTogetherAndAreOrderedInTurn(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "dear", Nodes: 8, Price: 0.4}, pt.Group{ID: "cheap", Price: 0.2})
	w.Deploy(pt.App{Name: "web", CPU: "4", On: w.Nodes()})
	w.Run(wait + boot/2)
	w.Want("nodes ordered under a budget of one drain", w.Bought["cheap"], 1)
	w.Run(10 * boot)
	w.WantSizes(pt.Sizes{"cheap": 8})
	w.WantStill(24 * hour)
}

// The second removal becomes possible just after the first. Only a change of demand gives cause to wait in full again.
func TestRemovalThatFollowsOnUnderSteadyDemandWaitsLess(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*pt.World)
		want      time.Duration
	}{
		"steady":  {func(*pt.World) {}, wait / 5},
		"changed": {func(w *pt.World) { w.Deploy(pt.App{Name: "other", Replicas: 1}) }, wait},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 3})
			w.Deploy(pt.App{Name: "web", On: w.Nodes()})
			w.ConfigureGroups(config.Group{Match: "g", Mode: config.ModeGrowOnly})
			w.Run(hour)
			w.EditGroup("g", func(g *pt.Group) { g.Min = 2 })
			w.ConfigureGroups(config.Group{Match: "g", Mode: config.ModeFull})
			w.WantRest(wait - second)
			w.Run(minute)
			test.meanwhile(w)
			w.EditGroup("g", func(g *pt.Group) { g.Min = 1 })
			w.WantRest(test.want - second)
			w.Run(minute)
			w.WantSizes(pt.Sizes{"g": 1})
		})
	}
}

// The search tries the kept node first, which leaves the volume's zone free. A pass goes by name, and fills it.
func TestMarkThatADrainNeverBearsOutStopsFlapping(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "a", Zone: "a", Nodes: 2}, pt.Group{ID: "b", Zone: "b", Nodes: 1})
	w.Deploy(
		pt.App{Name: "pinned", CPU: "1", On: []string{"b-1"}, Annotations: map[string]string{drainrule.SafeToEvict: "false"}},
		pt.App{Name: "large", CPU: "1", Memory: "14Gi", On: []string{"a-1"}, Selector: map[string]string{pt.Zone: "a"}},
		pt.App{Name: "web", CPU: "3", On: []string{"a-2"}, Volume: pt.CSIVolume(nil)},
		pt.App{Name: "db", CPU: "1", On: []string{"a-2"}, Volume: pt.CSIVolume(map[string]string{pt.Zone: "a"})})
	w.Run(hour)
	w.WantStill(24 * hour)
	// A backend searches again whenever it reads the groups.
	w.Replan()
	w.Want("removals", len(w.Plan.GetRemovals()), 0)
	w.Want("marks", w.Marked["a-2"], 1)
}

// Whichever of two empty nodes is marked, the forecast or the cordoned node's pods then seem to need it.
func TestTwoNodesDoNotPassAMarkBackAndForth(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "a", Zone: "a", Nodes: 2}, pt.Group{ID: "c", Zone: "c", Nodes: 2})
	w.Deploy(pt.App{Name: "web", CPU: "500m", Memory: "5Gi", Spread: pt.Zone, On: []string{"a-1", "a-1", "a-1"}, Forecast: new(int32(4))})
	w.Cordon("a-1", true)
	w.Run(minute)
	w.WantReason(reason.MarkWithdrawn)
	wantSettled(w)
	w.WantSizes(pt.Sizes{"a": 1, "c": 1})
}

// Here the new node is taken away each time. A surge's copy that lands in the wrong place does the same.
func TestReplacementThatIsGivenUpInMidDrainIsNotTriedAgain(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "dear", Nodes: 1, Price: 0.4}, pt.Group{ID: "cheap", Price: 0.2})
	w.Deploy(pt.App{Name: "web", CPU: "1", MaxUnavailable: new(1), StartUp: minute, On: []string{"dear-1", "dear-1"}})
	w.OnPlan = func() {
		for _, name := range w.Nodes() {
			if name != "dear-1" && w.Node("dear-1").GetDrain().GetPhase() == plimsollv1.DrainPhase_DRAIN_PHASE_EVICTING && !w.Node(name).GetUnschedulable() {
				w.Cordon(name, true)
			}
		}
	}
	w.Run(6 * hour)
	w.Want("drains given up", w.GivenBack, 1)
}
