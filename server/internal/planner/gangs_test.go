package planner_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func gpuGroup(most int32) pt.Group {
	return pt.Group{ID: "gpu", Max: most, Price: 32, Resources: map[string]string{pt.GPU: "8"}}
}

// trainer takes a whole node of gpuGroup for each pod.
func trainer(name string, pods, minCount int) pt.App {
	return pt.App{Name: name, Replicas: pods, Gang: minCount, Requests: map[string]string{pt.GPU: "8"}}
}

func inGroup(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &name} }
}

func wantWords(t *testing.T, message string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(message, word) {
			t.Errorf("%q does not say %q", message, word)
		}
	}
}

func TestGangBeyondTheMaximumBuysNothingAndSaysWhy(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(3))
	w.Deploy(trainer("train", 4, 4))
	w.WantRest(hour)
	wantWords(t, w.WantReason(reason.GangDoesNotFit).GetMessage(), "gang default/train", "4 pods", "for 3", "maximum of 3")

	w.EditGroup("gpu", func(g *pt.Group) { g.Max = 4 })
	w.Run(2 * boot)
	w.WantSizes(pt.Sizes{"gpu": 4})
	w.Want("pending pods", w.Pending(), 0)
}

func TestGangIsOrderedForOnlyOnceItsMinimumExists(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(9))
	w.Deploy(trainer("train", 3, 4))
	w.WantRest(hour)
	wantWords(t, w.WantReason(reason.GangIncomplete).GetMessage(), "4 more pods", "has 3")

	w.Scale("train", 4)
	w.Run(0)
	w.WantSizes(pt.Sizes{"gpu": 4})
}

func TestGangCountsItsBoundPodsAndGetsWhatThereIsBeyondItsMinimum(t *testing.T) {
	group := gpuGroup(5)
	group.Nodes = 2
	w := pt.NewWorld(t, group)
	app := trainer("train", 4, 4)
	app.On = w.Nodes()
	w.Deploy(app)
	w.Run(2 * boot)
	w.WantSizes(pt.Sizes{"gpu": 5})
	w.Want("pending pods", w.Pending(), 1)
}

func TestGangsTakeTurnsInsteadOfHalfEach(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(0))
	w.EditGroup("gpu", func(g *pt.Group) { g.Max = 1 })
	for _, app := range []pt.App{trainer("c-too-large", 5, 5), trainer("b-first", 3, 3), trainer("a-second", 3, 3)} {
		w.Deploy(app)
		w.Run(minute)
	}
	w.EditGroup("gpu", func(g *pt.Group) { g.Max = 4 })
	w.Run(hour)
	w.Want("nodes bought", w.Bought["gpu"], 3)
	w.Want("pods of the oldest gang that fits", w.Spread("b-first", pt.GroupLabel)["gpu"], 3)
}

func TestUrgentGangGoesBeforeSinglePodsOfLowerPriority(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(4))
	urgent := trainer("urgent", 3, 3)
	urgent.Edit = priority(100)
	w.Deploy(urgent, trainer("single", 4, 0))
	w.Run(2 * boot)
	w.Want("pods of the gang", w.Spread("urgent", pt.GroupLabel)["gpu"], 3)
}

func TestGangOfSeveralShapesIsOneGang(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(1), pt.Group{ID: "cpu", CPU: "16", Price: 1})
	w.Put(pt.Object(pt.PodGroup("job", 3)))
	workers := trainer("worker", 2, 0)
	workers.Edit = inGroup("job")
	w.Deploy(workers, pt.App{Name: "launcher", Replicas: 1, CPU: "8", Edit: inGroup("job")})
	w.WantRest(hour)

	w.EditGroup("gpu", func(g *pt.Group) { g.Max = 2 })
	w.Run(0)
	w.WantSizes(pt.Sizes{"gpu": 2, "cpu": 1})
}

// First fit needs three nodes for these, and the solver two.
func TestTightlyPackedGangKeepsItsNodesAtTheMaximum(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", CPU: "10", Max: 2, Boot: 5 * minute})
	w.Put(pt.Object(pt.PodGroup("job", 6)))
	w.Deploy(pt.App{Name: "large", Replicas: 2, CPU: "4", Edit: inGroup("job")}, pt.App{Name: "small", Replicas: 4, CPU: "3", Edit: inGroup("job")})
	w.Run(4 * minute)
	w.WantSizes(pt.Sizes{"g": 2})
	w.Want("blocked pods", blocked(w), 0)
}

// The scheduler refuses the whole gang until its last node is there, which says nothing against the model.
func TestGangIsNotDistrustedWhileItsNodesComeOneByOne(t *testing.T) {
	group := gpuGroup(9)
	group.Nodes, group.Boot = 2, 12*minute
	w := pt.NewWorld(t, group)
	w.Deploy(trainer("train", 4, 4))
	w.Run(11 * minute)
	w.Want("blocked pods", blocked(w), 0)
	w.Run(2 * minute)
	w.Want("pending pods", w.Pending(), 0)
	w.Want("nodes bought", w.Bought["gpu"], 2)
}

func TestGangThatTheSchedulerRefusesLosesItsNodes(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(9))
	app := trainer("train", 4, 4)
	app.Unschedulable = true
	w.Deploy(app)
	w.Run(hour)
	w.WantSizes(pt.Sizes{})
	w.Want("nodes bought", w.Bought["gpu"], 4)
	w.WantReason(reason.SchedulerDisagrees)
}

func TestPartialDeliveryIsGivenBack(t *testing.T) {
	for name, ask := range map[string]func(*pt.World){
		"gang":    func(w *pt.World) { w.Deploy(trainer("train", 4, 4)) },
		"request": func(w *pt.World) { w.Request("train", atomicClass, trainer("train", 4, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			group := gpuGroup(9)
			group.Stock = 2
			w := pt.NewWorld(t, group)
			w.Paced = true
			ask(w)
			w.Run(boot + 90*second)
			w.WantSizes(pt.Sizes{})
			wantWords(t, w.WantReason(reason.GangDoesNotFit).GetMessage(), "sold out")

			// The tries come ever more seldom, and so cost a small part of what keeping the two nodes would.
			held := 0
			for range 6 * 60 {
				w.Run(minute)
				held += len(w.Nodes())
			}
			if most := 2 * 6 * 60 / 10; held > most {
				t.Errorf("nodes stood idle for %d minutes in six hours, want at most %d", held, most)
			}

			w.EditGroup("gpu", func(g *pt.Group) { g.Stock = 0 })
			w.RunUntil(hour, "all four nodes", func() bool { return len(w.Nodes()) == 4 })
		})
	}
}

func TestPartialDeliveryIsMadeUpFromAnotherGroup(t *testing.T) {
	scarce, dear := gpuGroup(9), gpuGroup(9)
	scarce.Stock, dear.ID, dear.Price = 2, "dear", 40
	w := pt.NewWorld(t, scarce, dear)
	w.Deploy(trainer("train", 4, 4))
	w.Run(3 * boot)
	w.WantSizes(pt.Sizes{"gpu": 2, "dear": 2})
	w.Want("pending pods", w.Pending(), 0)
}

func TestGangIsMovedForACauseAndNeverForASaving(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 3, Price: 1}, pt.Group{ID: "cheap", Price: 0.1})
	w.Deploy(pt.App{Name: "ring", On: w.Nodes(), Gang: 3})
	w.WantRest(3 * hour)
	w.WantReason(reason.PodInGang)

	w.RequestReplacement("g-1")
	w.Run(hour)
	w.Want("evictions", sum(w.Evicted), 1)

	whole := pt.PodGroup("ring", 3)
	whole.Spec.DisruptionMode = &schedulingv1beta1.DisruptionMode{All: &schedulingv1beta1.AllDisruptionMode{}}
	w.Put(pt.Object(whole))
	w.RequestReplacement("g-2")
	w.WantRest(hour)
	w.WantReason(reason.GangDisruptedWhole)
}

func TestPodGroupsThatAreNoPlainGang(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*schedulingv1beta1.PodGroupSpec)
		why  *reason.Kind
	}{
		"basic": {edit: func(spec *schedulingv1beta1.PodGroupSpec) {
			spec.SchedulingPolicy = schedulingv1beta1.PodGroupSchedulingPolicy{Basic: &schedulingv1beta1.BasicSchedulingPolicy{}}
		}},
		"composite": {func(spec *schedulingv1beta1.PodGroupSpec) { spec.ParentCompositePodGroupName = new("all") }, reason.RuleNotModelled},
		"topology": {func(spec *schedulingv1beta1.PodGroupSpec) {
			spec.SchedulingConstraints = &schedulingv1beta1.PodGroupSchedulingConstraints{Topology: []schedulingv1beta1.TopologyConstraint{{Key: pt.Zone}}}
		}, reason.RuleNotModelled},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, gpuGroup(3))
			app := trainer("train", 4, 0)
			app.Edit = inGroup("job")
			w.Deploy(app)
			w.WantRest(minute)
			w.WantReason(reason.PodGroupMissing)

			group := pt.PodGroup("job", 2)
			test.edit(&group.Spec)
			w.Put(pt.Object(group))
			w.Run(0)
			if test.why == nil {
				w.WantSizes(pt.Sizes{"gpu": 3})
			} else {
				w.WantSizes(pt.Sizes{})
				w.WantReason(test.why)
			}
		})
	}
}

func TestEachReplicaKeyIsAGangOfItsOwn(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(9))
	w.Put(pt.Object(pt.PodGroup("job/workers", 2)))
	whole, half := trainer("whole", 2, 0), trainer("half", 1, 0)
	whole.Edit, half.Edit = inGroup("job/workers/0"), inGroup("job/workers/1")
	w.Deploy(whole, half)
	w.Run(0)
	w.WantSizes(pt.Sizes{"gpu": 2})
}

func TestGangsUseTheRoomOfExpendablePods(t *testing.T) {
	group := gpuGroup(4)
	group.Nodes = 4
	w := pt.NewWorld(t, group)
	w.Configure(func(s *config.Planning) { s.ExpendableBelow = -10 })
	filler := trainer("filler", 0, 0)
	filler.On, filler.Edit = w.Nodes(), priority(-100)
	w.Deploy(filler, trainer("one", 2, 2), trainer("two", 2, 2))
	w.Run(0)
	w.Want("blocked pods", blocked(w), 0)
}

func TestPartialDeliveryFromACatalogueIsGivenBack(t *testing.T) {
	group := pt.Group{ID: "shop", Stock: 2, Offerings: pt.Offering{Type: "m", Price: 0.05}.Sizes(zoneA, 4)}
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "train", Replicas: 4, Gang: 4, CPU: "3"})
	w.Run(boot + 90*second)
	w.Want("nodes bought", w.Bought["shop"], 4)
	w.WantSizes(pt.Sizes{})
	wantWords(t, w.WantReason(reason.GangDoesNotFit).GetMessage(), "sold out")
}

// BenchmarkQueue times a pass in which 1,000 requests for eight nodes each wait, and there are nodes for few or for all.
func BenchmarkQueue(b *testing.B) {
	for _, most := range []int32{4, 804, 8000} {
		for _, sizes := range []int{1, 1000} {
			b.Run(fmt.Sprintf("%d nodes, %d sizes", most, sizes), func(b *testing.B) {
				w := pt.NewWorld(b, gpuGroup(most))
				for i := range 1000 {
					app := trainer(fmt.Sprint("job", i), 8, 0)
					app.Memory = fmt.Sprint(1+i%sizes, "Mi")
					w.Request(app.Name, atomicClass, app)
				}
				w.Run(0)
				for b.Loop() {
					w.Planner.Plan(w.Now)
				}
			})
		}
	}
}
