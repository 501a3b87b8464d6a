package planner_test

import (
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func TestReplicasThatDoNotComeLapse(t *testing.T) {
	for name, test := range map[string]struct {
		app   pt.App
		nodes int
	}{
		"the first pod is never ready": {pt.App{Ordered: true, NeverReady: true}, 1},
		"admission refuses the pods":   {pt.App{Ordered: true, Refused: true}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g"})
			test.app.Name, test.app.Replicas, test.app.CPU = "shard", 8, "3"
			w.Deploy(test.app)
			w.Run(30 * minute)
			w.WantReason(reason.ReplicasNotComing)
			w.Want("nodes", w.Target("g"), test.nodes)
			w.Restart()
			w.WantRest(6 * hour)

			w.Edit("shard", func(app *pt.App) { app.Refused, app.Ordered = false, true })
			w.Run(10 * minute)
			w.Want("pending pods", w.Pending(), 0)
		})
	}
}

func TestSlowOrderedReplicasAreNotBoughtForAgainAndAgain(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g"})
	w.Deploy(pt.App{Name: "shard", Replicas: 8, CPU: "3", Ordered: true, StartUp: 30 * minute})
	w.Run(5 * hour)
	w.WantSizes(pt.Sizes{"g": 8})
	if bought := sum(w.Bought); bought > 2*8 {
		t.Errorf("%d nodes were bought for 8 replicas", bought)
	}
}

func TestQuickOrderedReplicasGetTheirNodesAhead(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g"})
	w.Deploy(pt.App{Name: "shard", Replicas: 8, CPU: "3", Ordered: true, StartUp: 3 * minute})
	w.Run(hour)
	w.Want("orders", len(w.Orders), 1)
	w.WantSizes(pt.Sizes{"g": 8})
}

func TestFirstPodIsAwaitedBeforeATemplateIsBelieved(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "plain", Price: 0.1}, pt.Group{ID: "secure", Price: 0.2})
	w.Deploy(pt.App{Name: "web", Replicas: 3, CPU: "3", Lag: second, Admit: func(app *pt.App) {
		app.Selector = map[string]string{pt.GroupLabel: "secure"}
	}})
	w.Run(0)
	w.WantReason(reason.AwaitsFirstPod)
	w.Run(second)
	w.WantSizes(pt.Sizes{"secure": 3})
}

func beside(app string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: pt.Host, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		}}}
	}
}

func TestPodsThatShareAHostAreSizedTogether(t *testing.T) {
	for name, test := range map[string]struct {
		apps []pt.App
		want pt.Sizes
	}{
		"three of one app":     {[]pt.App{{Name: "a", Replicas: 3, CPU: "2", Edit: beside("a")}}, pt.Sizes{"large": 1}},
		"two that need little": {[]pt.App{{Name: "a", Replicas: 2, CPU: "2", Edit: beside("a")}}, pt.Sizes{"small": 1}},
		"one beside another":   {[]pt.App{{Name: "a", Replicas: 1, CPU: "3"}, {Name: "b", Replicas: 1, CPU: "3", Edit: beside("a")}}, pt.Sizes{"large": 1}},
		"a chain": {
			[]pt.App{{Name: "a", Replicas: 1, CPU: "2"}, {Name: "b", Replicas: 1, CPU: "2", Edit: beside("a")}, {Name: "c", Replicas: 1, CPU: "2", Edit: beside("b")}},
			pt.Sizes{"large": 1},
		},
		"a pair on each host": {
			[]pt.App{{Name: "a", Replicas: 2, CPU: "3", Apart: pt.Host}, {Name: "b", Replicas: 2, CPU: "4", Edit: beside("a")}},
			pt.Sizes{"large": 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "small", Price: 0.2}, pt.Group{ID: "large", CPU: "8", Price: 0.45})
			w.Deploy(test.apps...)
			w.Run(0)
			w.WantSizes(test.want)
			w.WantRest(boot - second)
		})
	}
}

func TestNominatedDaemonPodTakesItsRoom(t *testing.T) {
	g := pt.Group{ID: "g", Nodes: 1}
	web, agent := pt.App{Name: "web", Replicas: 1, CPU: "3"}, pt.App{Name: "agent", CPU: "2", Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET}
	victim, successor, nominee := web.Pod(1, "g-1", pt.LongAgo), web.Pod(2, "", pt.Epoch), agent.Pod(1, "", pt.Epoch)
	victim.DeleteTime, nominee.NominatedNodeName = timestamppb.New(pt.Epoch.Add(30*second)), "g-1"
	p := planner.New(config.DefaultPlanning())
	if err := p.Apply(&plimsollv1.ClusterChanges{
		PodClasses: []*plimsollv1.PodClass{web.Class(), agent.Class()}, Nodes: []*plimsollv1.Node{g.Node("g-1", pt.LongAgo)},
		Workloads: []*plimsollv1.Workload{web.Workload()}, Pods: []*plimsollv1.Pod{victim, successor, nominee},
	}); err != nil {
		t.Fatal(err)
	}
	p.SetGroups([]*plimsollv1.NodeGroup{g.Listing()})
	if resizes := p.Plan(pt.Epoch).GetResizes(); len(resizes) != 1 || resizes[0].GetTargetSize() != 2 {
		t.Errorf("the plan resizes %v, want one more node", resizes)
	}
}
