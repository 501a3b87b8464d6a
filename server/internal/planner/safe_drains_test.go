package planner_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// sparseWorld has nodes with one small pod each, all of which fit on one.
func sparseWorld(t *testing.T, nodes int, app pt.App) *pt.World {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: nodes})
	app.Name, app.On = "web", w.Nodes()
	w.Deploy(app)
	return w
}

func TestPodsThatMustStayKeepTheirNodesAndAreNamed(t *testing.T) {
	scratch := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	for kind, app := range map[*reason.Kind]pt.App{
		reason.PodNotEvictable:        {Annotations: map[string]string{drainrule.SafeToEvict: "false"}},
		reason.PodHasNoController:     {Ownership: plimsollv1.Ownership_OWNERSHIP_NONE},
		reason.PodControllerMissing:   {Ownership: plimsollv1.Ownership_OWNERSHIP_MISSING},
		reason.PodHasCustomController: {Ownership: plimsollv1.Ownership_OWNERSHIP_CUSTOM},
		reason.PodHasLocalStorage:     {Edit: scratch},
		reason.DisruptionBudget:       {MaxUnavailable: new(0)},
	} {
		t.Run(kind.Code, func(t *testing.T) {
			w := sparseWorld(t, 2, app)
			w.WantRest(hour)
			if pod := w.WantReason(kind).GetFacts()["pod"]; !strings.HasPrefix(pod, "default/web-") {
				t.Errorf("the reason names the pod %q", pod)
			}
		})
	}
}

func TestPodThatKeepsANodeIsNamedBeforeAnySearch(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Boot: 10 * second})
	w.Paced = true
	w.Deploy(pt.App{Name: "bare", Replicas: 1, Ownership: plimsollv1.Ownership_OWNERSHIP_NONE})
	w.Run(10 * second)
	w.WantReason(reason.PodHasNoController)
}

func TestPodUnderTwoBudgetsKeepsItsNode(t *testing.T) {
	w := sparseWorld(t, 2, pt.App{MaxUnavailable: new(2)})
	twin := pt.Budget("web", 2)
	twin.Name = "twin"
	w.Put(pt.Object(twin))
	w.WantRest(hour)
	w.WantReason(reason.SeveralDisruptionBudgets)
}

func TestAnnotatedAndUnmanagedNodesStay(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	w.AddNode("unmanaged", pt.Group{ID: "none"})
	w.EditNode("g-1", func(node *plimsollv1.Node) { node.Annotations = map[string]string{drainrule.ScaleDownDisabled: "true"} })
	w.WantRest(hour)
	w.WantReason(reason.NodeRemovalDisabled)
}

func TestPodsAreNotMovedToANodeThatTakesNone(t *testing.T) {
	for name, closeNode := range map[string]func(*pt.World){
		"cordoned": func(w *pt.World) { w.EditNode("other", func(node *plimsollv1.Node) { node.Unschedulable = true }) },
		"unready":  func(w *pt.World) { w.SetReady("other", false) },
		"deleted": func(w *pt.World) {
			w.EditNode("other", func(node *plimsollv1.Node) { node.DeleteTime = timestamppb.New(w.Now) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := sparseWorld(t, 1, pt.App{})
			w.AddNode("other", pt.Group{ID: "none"})
			closeNode(w)
			w.WantRest(hour)
		})
	}
}

func TestPodThatFitsNowhereOpensNoExpendableRoomToDrains(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	for _, name := range []string{"a", "b"} {
		w.Deploy(pt.App{Name: name, Replicas: 1, CPU: "1500m"})
		w.Run(0)
		w.Deploy(pt.App{Name: "filler-" + name, Replicas: 1, CPU: "2", Edit: priority(-11)})
		w.Run(0)
	}
	w.Deploy(pt.App{Name: "huge", Replicas: 1, CPU: "64"})
	w.Run(minute)
	w.Want("removals", len(w.Plan.GetRemovals()), 0)
	w.WantRest(hour)
}

func TestExpendablePodsKeepNoNode(t *testing.T) {
	w := sparseWorld(t, 2, pt.App{CPU: "4", Edit: priority(-11)})
	w.Run(hour)
	w.WantSizes(pt.Sizes{})
	w.Want("orders", len(w.Orders), 0)
}

func TestDrainsRunInParallelUpToTheLowerOfTwoBudgets(t *testing.T) {
	for _, limits := range [][2]int{{3, 5}, {5, 3}} {
		w := sparseWorld(t, 12, pt.App{Grace: minute})
		maxDrains(w, limits[0])
		w.Planner.LimitDrains(amount.Amount{Value: limits[1]})
		w.Run(hour)
		w.Want("most drains at once", w.MostDrains, 3)
		w.WantSizes(pt.Sizes{"g": 1})
		w.Want("evictions", w.Evicted["web"], 11)
	}
}

func TestDisruptionBudgetIsDebitedAcrossDrains(t *testing.T) {
	w := sparseWorld(t, 10, pt.App{MaxUnavailable: new(2)})
	maxDrains(w, 10)
	w.Run(hour)
	w.Want("most drains at once", w.MostDrains, 2)
	w.Want("nodes given back", w.GivenBack, 0)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestNodeOutlivesItsPodsGracePeriod(t *testing.T) {
	w := sparseWorld(t, 2, pt.App{Grace: 40 * minute})
	w.Run(wait + 40*minute - second)
	w.Want("evictions", w.Evicted["web"], 1)
	w.Want("deletions", len(w.Deleted), 0)
	if blocker, _ := w.Planner.DeletionBlocker("g", pt.InstanceID(w.Drains[0].Node), w.Now); blocker == nil {
		t.Error("nothing blocks the deletion of a node whose pod is still ending")
	}
	w.Run(second)
	w.Want("deletions", len(w.Deleted), 1)
}

// The spread's pod could take the only room of the larger one, if it were placed first.
func TestDrainKeepsItsRoomWhileAnotherNodeIsOnItsWay(t *testing.T) {
	w := pt.NewWorld(t,
		pt.Group{ID: "old", Zone: "a", Nodes: 1, Max: 1}, pt.Group{ID: "big", Zone: "a", CPU: "8", Nodes: 1, Min: 1, Max: 1},
		pt.Group{ID: "small", Zone: "a", CPU: "2", Nodes: 1, Min: 1, Max: 1}, pt.Group{ID: "slow", Zone: "a", Fault: pt.NeverRegisters, Labels: map[string]string{"kind": "slow"}})
	w.Deploy(
		pt.App{Name: "large", CPU: "3", Apart: pt.Host, On: []string{"old-1"}},
		pt.App{Name: "spread", CPU: "800m", Spread: pt.Zone, On: []string{"old-1"}},
		pt.App{Name: "fixed", CPU: "4500m", On: []string{"big-1"}},
		pt.App{Name: "waiting", Replicas: 1, Selector: map[string]string{"kind": "slow"}})
	w.RequestReplacement("old-1")
	w.RunUntil(5*minute, "the node is gone", allGone(w, "old-1"))
}

func TestDrainGoesOnAfterARestart(t *testing.T) {
	w := sparseWorld(t, 2, pt.App{Grace: minute})
	w.Run(wait + 30*second)
	w.Restart()
	w.Run(minute)
	w.Want("nodes", len(w.Nodes()), 1)
	w.Want("nodes given back", w.GivenBack, 0)
}

func TestNodeThatCouldNotBeDrainedIsNotRetriedAtOnce(t *testing.T) {
	w := sparseWorld(t, 2, pt.App{Unevictable: true})
	w.Run(2 * hour)
	w.WantSizes(pt.Sizes{"g": 2})
	if attempts := len(w.Drains); attempts == 0 || attempts > int(2*hour/wait) {
		t.Errorf("%d drains in two hours", attempts)
	}
	w.Edit("web", func(app *pt.App) { app.Unevictable = false })
	w.Run(6 * hour)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestDrainsHaltWhileEvictedPodsStayPending(t *testing.T) {
	w := sparseWorld(t, 10, pt.App{Unschedulable: true})
	maxDrains(w, 1)
	w.Run(wait + 20*minute)
	w.WantReason(reason.DrainsHalted)
	w.Want("evictions", w.Evicted["web"], 1)
	w.Edit("web", func(app *pt.App) { app.Unschedulable = false })
	w.Run(2 * hour)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestDrainsGoOnBesideAPodThatNeverFit(t *testing.T) {
	w := sparseWorld(t, 5, pt.App{})
	w.Deploy(pt.App{Name: "huge", Replicas: 1, CPU: "64"})
	w.Run(hour)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestWaitingNodeIsUsedBeforeAnotherIsBought(t *testing.T) {
	w := sparseWorld(t, 3, pt.App{})
	w.Run(wait - second)
	w.Deploy(pt.App{Name: "burst", Replicas: 3, CPU: "3"})
	w.WantRest(hour)
	w.Want("pending pods", w.Pending(), 0)
}

func TestQuietHoursHoldBackEvictionsButNotEmptyNodesOrGrowth(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 3}, pt.Group{ID: "large", CPU: "16", Taint: "dedicated"})
	w.Deploy(pt.App{Name: "web", On: []string{"g-1", "g-2"}})
	w.Configure(func(s *config.Planning) {
		// It is 13:00 in Oslo.
		s.Removal.QuietHours = []config.QuietHours{{Start: "0 9 * * 1-5", Duration: metav1.Duration{Duration: 8 * hour}, TimeZone: "Europe/Oslo"}}
	})
	w.Run(hour)
	w.Deploy(pt.App{Name: "big", Replicas: 1, CPU: "16", Tolerates: "dedicated"})
	w.Run(3*hour - second)
	w.WantReason(reason.WaitsForQuietHours)
	w.WantSizes(pt.Sizes{"g": 2, "large": 1})
	w.Want("evictions", w.Evicted["web"], 0)
	w.Run(minute)
	w.WantSizes(pt.Sizes{"g": 1, "large": 1})
}

func TestEachModeAllowsOneThingMoreWithoutARestart(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 4})
	w.Deploy(pt.App{Name: "web", On: []string{"g-1", "g-2"}, CPU: "1"}, pt.App{Name: "burst", CPU: "4"})
	for _, step := range []struct {
		mode          config.Mode
		peak, settled int
	}{{config.ModeObserve, 4, 4}, {config.ModeGrowOnly, 5, 5}, {config.ModeRemoveEmpty, 5, 2}, {config.ModeFull, 5, 1}} {
		w.Want("evictions before "+string(step.mode), w.Evicted["web"], 0)
		w.ConfigureGroups(config.Group{Match: "*", Mode: step.mode})
		w.Scale("burst", 3)
		w.Run(2 * boot)
		w.WantSizes(pt.Sizes{"g": step.peak})
		w.Scale("burst", 0)
		w.Run(hour)
		w.WantSizes(pt.Sizes{"g": step.settled})
	}
}

func TestObservedGroupLeavesDemandToTheOthers(t *testing.T) {
	w := spotWorld(t, pt.Healthy)
	w.ConfigureGroups(config.Group{Match: "spot", Mode: config.ModeObserve})
	w.Run(hour)
	w.WantSizes(pt.Sizes{"on-demand": 2})
}

func TestCarefulModeGivesBackANodeThatIsBeingDrained(t *testing.T) {
	w := sparseWorld(t, 2, pt.App{Grace: 5 * minute})
	w.Run(wait + minute)
	w.ConfigureGroups(config.Group{Match: "*", Mode: config.ModeGrowOnly})
	w.WantRest(hour)
	w.Want("nodes given back", w.GivenBack, 1)
}

func TestOnlyADrainedNodeMayBeDeleted(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Fill("g-1")
	w.Deploy(pt.App{Name: "web", Replicas: 2, CPU: "4"})
	w.Run(0)
	w.Scale("web", 0)
	w.Run(30 * second)
	for _, node := range []string{"g-1", "g-2"} {
		if blocker, dead := w.Planner.DeletionBlocker("g", pt.InstanceID(node), w.Now); blocker == nil || dead {
			t.Errorf("%s: the blocker is %v and dead is %v", node, blocker, dead)
		}
	}
}
