package planner_test

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func maxDrains(w *pt.World, nodes int) {
	w.Configure(func(s *config.Planning) { s.Removal.MaxDrains = amount.Amount{Value: nodes} })
}

func TestEmptyNodeGoesExactlyAfterTheWait(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Fill("g-1")
	w.WantRest(wait - second)
	removals := w.Plan.GetRemovals()
	if len(removals) != 1 || removals[0].GetStage() != plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT || !removals[0].GetDueTime().AsTime().Equal(pt.Epoch.Add(wait)) {
		t.Fatalf("want one removal that waits until %s, got %v", pt.Epoch.Add(wait), removals)
	}
	w.Run(second)
	w.WantSizes(pt.Sizes{"g": 1})
	w.Run(minute)
	w.Want("nodes", len(w.Nodes()), 1)
	plans := w.Plans
	w.Run(24 * hour)
	if w.Plans-plans > 24 {
		t.Errorf("an idle cluster was planned %d times in a day", w.Plans-plans)
	}
}

func TestWaitStartsAgainOnceTheNodeWasNeeded(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	w.Deploy(pt.App{Name: "job", CPU: "1"})
	for range 5 {
		w.WantRest(wait - minute)
		w.Scale("job", 1)
		w.WantRest(10 * second)
		w.Scale("job", 0)
	}
}

func TestRestartOnlyDelaysARemoval(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	w.Run(wait / 2)
	w.Restart()
	w.WantRest(wait/2 - second)
	w.Run(wait)
	w.WantSizes(pt.Sizes{})
}

// https://github.com/kubernetes/autoscaler/issues/581
func TestRoomElsewhereIsNotCountedTwice(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 3})
	maxDrains(w, 10)
	w.Deploy(pt.App{Name: "web", On: w.Nodes(), CPU: "1500m"})
	w.Run(2 * hour)
	w.WantSizes(pt.Sizes{"g": 2})
	w.Want("orders", len(w.Orders), 0)
	w.Want("evictions", w.Evicted["web"], 1)
}

// https://github.com/kubernetes/autoscaler/pull/5502
func TestParallelRemovalsStopAtTheMinimum(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 4, Min: 2, Shutdown: minute})
	maxDrains(w, 10)
	w.Run(wait + 30*second)
	w.Restart()
	w.Run(hour)
	w.WantSizes(pt.Sizes{"g": 2})
	w.Want("deletions", len(w.Deleted), 2)
	w.Want("drains", len(w.Drains), 2)
}

func TestEvenlyLoadedClusterShrinksWithNoPodMovedTwice(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 20, CPU: "5"})
	w.Deploy(pt.App{Name: "web", On: slices.Repeat(w.Nodes(), 6), CPU: "500m", MaxUnavailable: new(12)})
	w.Run(wait + 5*minute)
	w.WantSizes(pt.Sizes{"g": 12})
	w.Want("evictions", w.Evicted["web"], 8*6)
	w.Want("orders", len(w.Orders), 0)
	w.Want("seconds that pods waited", int(w.Waited.Seconds()), 0)
	w.WantRest(24 * hour)
}

func TestNodeWithTheFewestPodsGoes(t *testing.T) {
	for _, lightest := range []string{"g-1", "g-2"} {
		w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
		other := slices.DeleteFunc(w.Nodes(), func(node string) bool { return node == lightest })
		w.Deploy(pt.App{Name: "big", On: []string{lightest}, CPU: "2"}, pt.App{Name: "small", On: slices.Repeat(other, 8), CPU: "100m"})
		w.Run(hour)
		if !slices.Equal(w.Deleted, []string{lightest}) {
			t.Errorf("deleted %v, want %s", w.Deleted, lightest)
		}
	}
}

func TestDearerOfTwoLikeNodesGoes(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "a", Nodes: 1, Price: 0.1}, pt.Group{ID: "b", Nodes: 1, Price: 0.5})
	w.Deploy(pt.App{Name: "web", On: w.Nodes(), CPU: "1"})
	w.Run(hour)
	w.WantSizes(pt.Sizes{"a": 1})
	w.Want("evictions", w.Evicted["web"], 1)
}

// https://github.com/kubernetes/autoscaler/issues/6984 and https://github.com/kubernetes/autoscaler/issues/9287
func TestHostSpreadShrinksWithoutFlapping(t *testing.T) {
	for _, policy := range []corev1.NodeInclusionPolicy{corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore} {
		t.Run(string(policy), func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 5, Min: 4})
			w.Deploy(pt.App{Name: "web", On: w.Nodes(), Spread: pt.Host, Edit: func(pod *corev1.Pod) {
				pod.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = &policy
			}})
			w.Run(hour)
			w.WantRest(6 * hour)
			w.Want("orders", len(w.Orders), 0)
			w.Want("pending pods", w.Pending(), 0)
			w.Want("nodes given back", w.GivenBack, 0)
			if pods := slices.Sorted(maps.Values(w.Spread("web", pt.Host))); policy == corev1.NodeInclusionPolicyHonor && !slices.Equal(pods, []int{1, 1, 1, 2}) {
				t.Errorf("pods by node: %v", pods)
			}
		})
	}
}

func TestPlacementRulesKeepNodes(t *testing.T) {
	for name, app := range map[string]pt.App{"anti-affinity": {Apart: pt.Host}, "zone spread": {Spread: pt.Zone}} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, zonalGroups(1)...)
			app.Name, app.On = "web", w.Nodes()
			w.Deploy(app)
			w.WantRest(hour)
		})
	}
}

func TestVolumeKeepsItsPodInItsZone(t *testing.T) {
	w := pt.NewWorld(t, zonalGroups(1)...)
	w.Deploy(
		pt.App{Name: "db", On: []string{"b-1"}, Volume: pt.CSIVolume(map[string]string{pt.Zone: "b"})},
		pt.App{Name: "web", On: []string{"a-1", "a-1", "c-1", "c-1"}},
	)
	w.Run(hour)
	w.WantSizes(pt.Sizes{"b": 1})
	w.Want("evictions of db", w.Evicted["db"], 0)
}

// https://github.com/kubernetes-sigs/cluster-autoscaler/issues/119
func TestASmallPodThatAnEmptierNodeDrawsStrandsNoLargeOne(t *testing.T) {
	w := pt.NewWorld(t,
		pt.Group{ID: "busy", Nodes: 2, Min: 2}, pt.Group{ID: "roomy", Nodes: 1, Min: 1, CPU: "16"},
		pt.Group{ID: "spare", Nodes: 1}, pt.Group{ID: "tiny", Nodes: 1, Min: 1, CPU: "2"})
	w.Deploy(
		pt.App{Name: "base", CPU: "3", On: []string{"busy-1", "busy-2"}}, pt.App{Name: "store", CPU: "13", On: []string{"roomy-1"}},
		pt.App{Name: "large", CPU: "3", On: []string{"spare-1"}}, pt.App{Name: "small", CPU: "1", On: []string{"spare-1"}})
	w.Run(hour)
	w.WantSizes(pt.Sizes{"busy": 2, "roomy": 1, "tiny": 1})
	w.Want("pending pods", w.Pending(), 0)
}

func TestPodsWithNoOwnerThatComeAndGoNeverStopRemovals(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	for _, name := range []string{"a", "b", "c", "d"} {
		w.RunUntil(hour, "the group is empty", func() bool { return w.Target("g") == 0 })
		w.Deploy(pt.App{Name: name, Replicas: 1, CPU: "4", Ownership: plimsollv1.Ownership_OWNERSHIP_NONE})
		w.Run(2 * minute)
		w.Undeploy(name)
	}
	w.Run(hour)
	w.WantSizes(pt.Sizes{})
}

func TestIdleDevicesKeepNoNode(t *testing.T) {
	for name, publish := range map[string]func(*pt.World){
		"plain pool": func(*pt.World) {},
		"empty pool": func(w *pt.World) { w.Put(pt.Object(pt.Slice("g-2", 0))) },
		"partitionable pool": func(w *pt.World) {
			memory := map[string]resourcev1.Counter{"memory": {Value: resource.MustParse("40Gi")}}
			devices, counters := pt.Slice("g-2", 2), pt.Slice("g-2", 0)
			devices.Spec.Pool.ResourceSliceCount, counters.Spec.Pool.ResourceSliceCount, counters.Name = 2, 2, "g-2-counters"
			counters.Spec.SharedCounters = []resourcev1.CounterSet{{Name: "card", Counters: memory}}
			for i := range devices.Spec.Devices {
				devices.Spec.Devices[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: memory}}
			}
			w.Put(pt.Object(devices), pt.Object(counters))
		},
		"admin access": func(w *pt.World) {
			claim := pt.Claim((&pt.App{Name: "agent"}).Pod(2, "g-2", pt.LongAgo), 0)
			claim.Spec.Devices.Requests[0].Exactly.AdminAccess, claim.Status.Allocation.Devices.Results[0].AdminAccess = new(true), new(true)
			w.Put(pt.Object(claim))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2, Min: 1, Devices: 2})
			w.Deploy(daemon("agent", "400m", "g"), pt.App{Name: "pinned", On: []string{"g-1"}, CPU: "3600m", Ownership: plimsollv1.Ownership_OWNERSHIP_NONE})
			publish(w)
			w.Run(0)
			for _, node := range w.Report().GetNodes() {
				if node.GetDeviceShare() != 0 {
					t.Errorf("%s has a device share of %v", node.GetName(), node.GetDeviceShare())
				}
			}
			w.Run(hour)
			if !slices.Equal(w.Deleted, []string{"g-2"}) {
				t.Errorf("deleted %v, want g-2", w.Deleted)
			}
		})
	}
}

func TestMovedPodsFreeTheirDevicesAndNeedOthers(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "gpu", Nodes: 5, Devices: 4})
	w.Deploy(pt.App{Name: "train", On: slices.Repeat(w.Nodes(), 2), Device: true})
	w.Run(hour)
	w.WantSizes(pt.Sizes{"gpu": 3})
	w.Want("evictions", w.Evicted["train"], 4)
	w.Want("orders", len(w.Orders), 0)
}

func TestReplacementIsReadyBeforeTheFirstEviction(t *testing.T) {
	for name, test := range map[string]struct {
		large, small int
		cpu          string
		pods         int
		want         pt.Sizes
	}{
		"one by one":     {large: 1, cpu: "500m", pods: 2, want: pt.Sizes{"small": 1}},
		"one by several": {large: 1, cpu: "2", pods: 3, want: pt.Sizes{"small": 3}},
		"several by one": {small: 8, cpu: "2", pods: 1, want: pt.Sizes{"large": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			groups := smallAndLarge()
			groups[0].Nodes, groups[1].Nodes = test.small, test.large
			w := pt.NewWorld(t, groups...)
			old := w.Nodes()
			w.Deploy(pt.App{Name: "web", On: slices.Repeat(old, test.pods), CPU: test.cpu})
			w.WantRest(wait - second)
			w.Run(boot)
			w.Want("orders", len(w.Orders), 1)
			w.Want("drains before the new nodes are Ready", len(w.Drains), 0)
			w.WantReason(reason.WaitsForReplacement)
			w.Run(5 * minute)
			w.WantSizes(test.want)
			w.Want("evictions", w.Evicted["web"], len(old)*test.pods)
			w.Want("seconds that pods waited", int(w.Waited.Seconds()), 0)
			w.WantRest(24 * hour)
		})
	}
}

// oversizedWorld has two small pods on a large node, and a small group to replace it from.
func oversizedWorld(t *testing.T, fault pt.Fault) *pt.World {
	groups := smallAndLarge()
	groups[0].Fault, groups[1].Nodes = fault, 1
	w := pt.NewWorld(t, groups...)
	w.Deploy(pt.App{Name: "web", On: []string{"large-1", "large-1"}, CPU: "500m"})
	return w
}

func TestFailedReplacementLeavesTheOldNodeInPlace(t *testing.T) {
	for _, fault := range []pt.Fault{pt.Refuses, pt.StockOut, pt.NeverDelivers, pt.NeverRegisters} {
		w := oversizedWorld(t, fault)
		w.Run(6 * hour)
		w.Want("drains", len(w.Drains), 0)
		if len(w.Orders) == 0 || len(w.Orders) > 20 {
			t.Errorf("fault %d: %d attempts in six hours", fault, len(w.Orders))
		}
	}
}

func TestRestartDuringAReplacementBuysNothingTwice(t *testing.T) {
	w := oversizedWorld(t, pt.Healthy)
	w.Run(wait + boot/2)
	w.Restart()
	w.Run(hour)
	w.WantSizes(pt.Sizes{"small": 1})
	w.Want("nodes bought", w.Bought["small"], 1)
}

func TestReplacementKeepsToMinimumsCapsAndPriorities(t *testing.T) {
	for name, restrict := range map[string]func(*pt.World){
		"minimum":  func(w *pt.World) { w.EditGroup("large", func(g *pt.Group) { g.Min = 1 }) },
		"node cap": func(w *pt.World) { w.Configure(func(s *config.Planning) { s.Limits.Nodes = new(1) }) },
		"priority": func(w *pt.World) { w.ConfigureGroups(config.Group{Match: "large", Priority: new(int32(1))}) },
		"mode":     func(w *pt.World) { w.ConfigureGroups(config.Group{Match: "large", Mode: config.ModeRemoveEmpty}) },
		"budget":   func(w *pt.World) { w.Edit("web", func(app *pt.App) { app.MaxUnavailable = new(0) }) },
		"no drain": func(w *pt.World) { maxDrains(w, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			w := oversizedWorld(t, pt.Healthy)
			restrict(w)
			w.WantRest(2 * hour)
		})
	}
}

func TestReplacementIsNotOrderedWhereARemovalWouldDo(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "old", Nodes: 2, Price: 0.2}, pt.Group{ID: "new", CPU: "8", Price: 0.3})
	w.Deploy(pt.App{Name: "web", On: w.Nodes(), CPU: "2"}, pt.App{Name: "job", On: w.Nodes(), CPU: "1"})
	w.Run(wait - 2*second)
	w.WantReason(reason.NodeReplacedByCheaper)
	// This is seen by a search, which makes the next change too recent for one before the order is due.
	w.EditNode("old-1", func(node *plimsollv1.Node) { node.Labels["touched"] = "true" })
	w.Run(second)
	w.Undeploy("job")
	w.Run(hour)
	w.Want("orders", len(w.Orders), 0)
	w.WantSizes(pt.Sizes{"old": 1})
}
