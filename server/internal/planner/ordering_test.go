package planner_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
	// boot and wait are the defaults: how long a node takes to start, and how long it must be unneeded.
	boot = minute
	wait = 10 * minute
)

func zonalGroups(nodesEach int) []pt.Group {
	var groups []pt.Group
	for _, zone := range []string{"a", "b", "c"} {
		groups = append(groups, pt.Group{ID: zone, Zone: zone, Nodes: nodesEach, Price: 0.2})
	}
	return groups
}

// waiting counts the pods, or replicas to come, that have a prospect.
func waiting(w *pt.World, prospect plimsollv1.Prospect) int {
	pods := 0
	for _, entry := range w.Report().GetWaiting() {
		if entry.GetProspect() == prospect {
			pods += int(entry.GetCount())
		}
	}
	return pods
}

func blocked(w *pt.World) int { return waiting(w, plimsollv1.Prospect_PROSPECT_BLOCKED) }

// https://github.com/Azure/AKS/issues/4136
func TestNodeOnItsWayIsOrderedOnce(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1, Boot: 2 * minute})
	w.Fill("g-1")
	w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "3"})
	for range 12 {
		w.Run(0)
		w.WantSizes(pt.Sizes{"g": 2})
		w.Want("pods with a node coming", waiting(w, plimsollv1.Prospect_PROSPECT_NODE_COMING), 1)
		w.Run(10 * second)
		w.EditGroup("g", func(*pt.Group) {})
	}
	w.Want("pending pods", w.Pending(), 0)
	w.WantRest(hour)
	w.Want("orders", len(w.Orders), 1)
}

func TestRestartDuringABootOrdersNothingMore(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g"})
	w.Deploy(pt.App{Name: "web", Replicas: 6, CPU: "2"})
	w.Run(boot / 2)
	w.Restart()
	w.WantRest(hour)
	w.Want("nodes bought", w.Bought["g"], 3)
}

func TestPodsThatFitBuyNothing(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Deploy(pt.App{Name: "web", Replicas: 8, CPU: "1"})
	w.WantRest(hour)
	w.Want("pending pods", w.Pending(), 0)
}

func TestOnePlanOrdersFromEveryGroupThatIsNeeded(t *testing.T) {
	w := pt.NewWorld(t, zonalGroups(0)...)
	for _, zone := range []string{"a", "b", "c"} {
		w.Deploy(pt.App{Name: zone, Replicas: 8, CPU: "1", Selector: map[string]string{pt.Zone: zone}})
	}
	w.Want("resizes in the first plan", len(firstPlan(w).GetResizes()), 3)
	w.WantSizes(pt.Sizes{"a": 2, "b": 2, "c": 2})
}

func firstPlan(w *pt.World) (first *plimsollv1.Plan) {
	w.OnPlan = func() { first, w.OnPlan = w.Plan, nil }
	w.Run(0)
	return first
}

func TestGroupGrowsToItsMinimumAndNotPastItsMaximum(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Min: 2, Max: 3})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 2})
	w.Deploy(pt.App{Name: "web", Replicas: 5, CPU: "4"})
	w.Run(hour)
	w.WantSizes(pt.Sizes{"g": 3})
	w.Want("blocked pods", blocked(w), 2)
	w.WantReason(reason.GroupAtMaximum)
}

func TestPodThatNoGroupServesIsExplainedGroupByGroup(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "small"}, pt.Group{ID: "tainted", CPU: "16", Taint: "dedicated"})
	w.Deploy(pt.App{Name: "huge", Replicas: 1, CPU: "8"})
	w.WantRest(hour)
	w.Want("blocked pods", blocked(w), 1)
	verdicts := w.Report().GetWaiting()[0].GetGroups()
	if len(verdicts) != 2 || verdicts[0].GetReason().GetCode() == verdicts[1].GetReason().GetCode() {
		t.Errorf("want a reason of its own for each group, got %v", verdicts)
	}
}

func TestHigherPriorityPodsGetTheLastNodes(t *testing.T) {
	w := pt.NewWorld(t, zonalGroups(0)...)
	w.Configure(func(s *config.Planning) { s.Limits.Nodes = new(1) })
	w.Deploy(
		pt.App{Name: "batch", Replicas: 2, CPU: "2", Selector: map[string]string{pt.Zone: "a"}},
		pt.App{Name: "urgent", Replicas: 1, CPU: "1", Selector: map[string]string{pt.Zone: "b"}, Edit: priority(1000)},
	)
	w.Run(0)
	w.WantSizes(pt.Sizes{"b": 1})
}

func priority(value int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.Priority = &value }
}

func TestSomePodsBuyNoNode(t *testing.T) {
	for name, app := range map[string]pt.App{
		"gated":      {Edit: func(pod *corev1.Pod) { pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "wait"}} }},
		"expendable": {Edit: priority(-11)},
		"daemon":     {Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g"})
			app.Name, app.Replicas = name, 3
			w.Deploy(app)
			w.WantRest(hour)
		})
	}
}

func TestPreferencesBuyNoNode(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "a", Zone: "a", Nodes: 1}, pt.Group{ID: "b", Zone: "b"})
	self := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	w.Deploy(pt.App{Name: "web", Replicas: 4, Edit: func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: pt.Zone, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: self}}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: pt.Host, LabelSelector: self}},
		}}}
	}})
	w.WantRest(hour)
}

func TestNominatedPodBuysNoNodeAndKeepsItsTarget(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	w.Deploy(pt.App{Name: "victim", On: []string{"g-1"}, CPU: "4", Grace: 30 * minute})
	w.ConfigureGroups(config.Group{Match: "*", Mode: config.ModeObserve})
	w.Scale("victim", 0)
	w.Deploy(pt.App{Name: "urgent", Replicas: 1, CPU: "3", Edit: priority(1000)})
	w.Run(0)
	w.EditPod("urgent-1", func(pod *plimsollv1.Pod) { pod.NominatedNodeName = "g-1" })
	w.ConfigureGroups(config.Group{Match: "*", Mode: config.ModeFull})
	w.WantRest(hour)
	w.Want("pending pods", w.Pending(), 0)
}

func TestPodMayDelayItsNode(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g"})
	w.Deploy(pt.App{Name: "patient", Replicas: 1, Annotations: map[string]string{drainrule.PodScaleUpDelay: "5m"}})
	w.WantRest(5*minute - second)
	w.Run(2 * second)
	w.WantSizes(pt.Sizes{"g": 1})
}

// https://github.com/kubernetes-sigs/karpenter/issues/715
func TestDaemonSetsAreChargedOnlyToTheGroupsThatRunThem(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "small", Price: 0.2}, pt.Group{ID: "large", CPU: "16", Price: 0.8})
	w.Deploy(daemon("light", "500m", "small"), daemon("heavy", "2", "large"), pt.App{Name: "web", Replicas: 1, CPU: "3"})
	w.Run(hour)
	w.WantSizes(pt.Sizes{"small": 1})
	w.Want("orders", len(w.Orders), 1)
}

func daemon(name, cpu, group string) pt.App {
	return pt.App{Name: name, CPU: cpu, Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET, Selector: map[string]string{pt.GroupLabel: group}}
}

func TestDaemonSetsTakeRoomOnNewNodes(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g"})
	w.Deploy(daemon("agent", "500m", "g"), pt.App{Name: "web", Replicas: 12, CPU: "1"})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 4})
	w.WantRest(hour)
	w.Want("pending pods", w.Pending(), 0)
}

// https://github.com/kubernetes/autoscaler/issues/4517
func TestAttachLimitsBuyNodes(t *testing.T) {
	for name, volume := range map[string]*corev1.PersistentVolumeSpec{"CSI": pt.CSIVolume(nil), "migrated": pt.InTreeVolume()} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1, AttachLimit: 25})
			w.Deploy(pt.App{Name: "db", On: slices.Repeat([]string{"g-1"}, 25), Replicas: 30, CPU: "10m", Volume: volume})
			w.Run(0)
			w.WantSizes(pt.Sizes{"g": 3})
			w.WantRest(hour)
			w.Want("pending pods", w.Pending(), 0)
		})
	}
}

// https://github.com/Azure/AKS/issues/2849 and https://github.com/kubernetes/autoscaler/issues/9150
func TestZoneSpreadIsOrderedInOnePlan(t *testing.T) {
	w := pt.NewWorld(t, zonalGroups(1)...)
	w.Fill(w.Nodes()...)
	w.Deploy(pt.App{Name: "web", Replicas: 30, CPU: "2", Spread: pt.Zone})
	w.Want("resizes in the first plan", len(firstPlan(w).GetResizes()), 3)
	w.Want("orders", len(w.Orders), 3)
	w.WantSizes(pt.Sizes{"a": 6, "b": 6, "c": 6})
	w.WantRest(hour)
	if got := w.Spread("web", pt.Zone); !maps.Equal(got, map[string]int{"a": 10, "b": 10, "c": 10}) {
		t.Errorf("pods by zone: %v", got)
	}
}

func TestRulesBetweenPodsAreMetByOneRoundOfOrders(t *testing.T) {
	for name, test := range map[string]struct {
		apps  []pt.App
		nodes int
	}{
		"one to a host":         {[]pt.App{{Name: "web", Replicas: 7, Apart: pt.Host}}, 7},
		"one to a zone":         {[]pt.App{{Name: "web", Replicas: 3, Apart: pt.Zone}}, 3},
		"spread from no nodes":  {[]pt.App{{Name: "web", Replicas: 12, CPU: "2", Spread: pt.Zone}}, 6},
		"spread over hosts":     {[]pt.App{{Name: "web", Replicas: 12, CPU: "1", Spread: pt.Host}}, 3},
		"near a pod that waits": {[]pt.App{{Name: "db", Replicas: 1, CPU: "3", Selector: map[string]string{pt.Zone: "c"}}, {Name: "api", Replicas: 2, CPU: "4", Near: "db"}}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, zonalGroups(0)...)
			w.Deploy(test.apps...)
			w.Run(0)
			w.WantRest(hour)
			w.Want("nodes", len(w.Nodes()), test.nodes)
			w.Want("pending pods", w.Pending(), 0)
		})
	}
}

func TestSpreadThatAFullZoneBlocksBuysNoUselessNodes(t *testing.T) {
	groups := zonalGroups(1)
	groups[2].Max = 1
	w := pt.NewWorld(t, groups...)
	w.Fill(w.Nodes()...)
	w.Deploy(pt.App{Name: "web", Replicas: 30, CPU: "2", Spread: pt.Zone})
	w.Run(hour)
	w.WantSizes(pt.Sizes{"a": 2, "b": 2, "c": 1})
	w.Want("orders", len(w.Orders), 2)
	w.Want("blocked pods", blocked(w), 28)
}

// https://github.com/kubernetes/autoscaler/issues/10199
func TestDevicesScaleFromZero(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "gpu", Devices: 2}, pt.Group{ID: "cpu"})
	w.Deploy(pt.App{Name: "train", Replicas: 3, Device: true})
	w.Run(0)
	w.WantSizes(pt.Sizes{"gpu": 2})
	w.WantRest(hour)
	w.Want("pending pods", w.Pending(), 0)
}

// Zone b's turn comes first and needs a node. The second pod may go to either of the others, and one of them has room.
func TestSpreadsOddPodGoesToTheZoneThatHasRoom(t *testing.T) {
	for _, roomy := range []string{"a-1", "c-1"} {
		w := pt.NewWorld(t, zonalGroups(1)...)
		full := slices.DeleteFunc([]string{"a-1", "c-1"}, func(node string) bool { return node == roomy })
		w.Deploy(
			pt.App{Name: "web", CPU: "1", Spread: pt.Zone, On: []string{"a-1", "c-1"}},
			pt.App{Name: "api", CPU: "3", On: full})
		w.Fill("b-1")
		w.Scale("web", 4)
		w.Run(2 * boot)
		w.WantSizes(pt.Sizes{"a": 1, "b": 2, "c": 1})
		w.Want("pending pods", w.Pending(), 0)
	}
}

// Three new pods go to zone b and two to each other zone. The odd one needs no further node only in b.
func TestSpreadsOddPodGoesToTheZoneWhoseNewNodesHaveRoom(t *testing.T) {
	w := pt.NewWorld(t, zonalGroups(1)...)
	w.Deploy(pt.App{Name: "web", CPU: "2", Spread: pt.Zone, On: []string{"a-1", "a-1", "b-1", "c-1", "c-1"}}, pt.App{Name: "api", CPU: "2", On: []string{"b-1"}})
	w.Scale("web", 13)
	w.Run(2 * boot)
	w.WantSizes(pt.Sizes{"a": 2, "b": 3, "c": 2})
	w.Want("pending pods", w.Pending(), 0)
}
