package execute

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func grace(seconds int64) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = &seconds }
}

func (r *rig) addBudget(name string, allowed int32) {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}
	budget.Spec.Selector, budget.Status.DisruptionsAllowed = &metav1.LabelSelector{}, allowed
	r.must(r.cluster.Tracker().Add(budget))
}

func refusals(count int) []error {
	return slices.Repeat([]error{apierrors.NewTooManyRequests("the budget", 0)}, count)
}

func TestANodeGoesFromUnneededToGone(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.bind("web", "n1", grace(600))
		r.bind("agent", "n1", owned("DAEMON_SET"))
		r.bind("static", "n1", owned("MIRROR"))
		r.remove(0, removal(stageWait, "n1"))
		r.wantPhase("n1", drainrecord.Waiting)

		r.remove(9*time.Minute, removal(stageDrain, "n1"))
		r.wantHistory("evict web")
		r.wantPhase("n1", drainrecord.Evicting)
		r.pass(2 * time.Minute)
		r.wantHistory("evict agent", "done n1")
		r.wantPhase("n1", drainrecord.Drained)

		r.remove(time.Minute, removal(stageDelete, "n1"))
		r.wantHistory("delete i-n1 token", "done n1")
		r.remove(time.Hour / 2)
		r.wantPhase("n1", drainrecord.Deleting)

		r.offer(0, &plimsollv1.Plan{GoneNodes: []string{"n1", "n2"}})
		if left := r.allNodes(); len(left) != 1 || left[0].Name != "n2" {
			t.Errorf("nodes left: %v", left)
		}
	})
}

func TestWhatMustStayVetoesADrainWhateverThePlanSays(t *testing.T) {
	for code, arrange := range map[string]func(*rig){
		"POD_NOT_EVICTABLE":          func(r *rig) { r.bind("db", "n1", annotated(drainrule.DoNotDisrupt, "true")) },
		"POD_HAS_NO_CONTROLLER":      func(r *rig) { r.bind("db", "n1", owned("NONE")) },
		"DISRUPTION_BUDGET":          func(r *rig) { r.addBudget("a", 0) },
		"SEVERAL_DISRUPTION_BUDGETS": func(r *rig) { r.addBudget("a", 1); r.addBudget("b", 1) },
		"NODE_REPLACED":              func(r *rig) { r.editNode("n1", func(n *corev1.Node) { n.UID = "later" }) },
		"NODE_REMOVAL_DISABLED": func(r *rig) {
			r.editNode("n1", func(n *corev1.Node) { n.Annotations = map[string]string{drainrule.ScaleDownDisabled: "true"} })
		},
	} {
		t.Run(code, func(t *testing.T) {
			simulate(t, 1, func(r *rig) {
				r.bind("web", "n1")
				arrange(r)
				r.remove(time.Minute, removal(stageDrain, "n1"))
				r.wantHistory("vetoed n1 " + code)
				r.wantPhase("n1", "")
			})
		})
	}
}

func TestAPodThatLandsAsTheTaintIsSetKeepsItsNode(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.remove(time.Second, removal(stageDrain, "n2"))
		r.wantPhase("n2", drainrecord.Evicting)
		r.bind("db", "n2", annotated(drainrule.SafeToEvict, "false"))
		r.pass(time.Minute)
		r.wantHistory("vetoed n2 POD_NOT_EVICTABLE")
		r.wantPhase("n2", "")
	})
}

func TestAPlanCannotDrainMoreThanTheBudget(t *testing.T) {
	simulate(t, 40, func(r *rig) {
		var all []*plimsollv1.Removal
		for i := range 40 {
			name := fmt.Sprint("n", i+1)
			if all = append(all, removal(stageDrain, name)); i >= 4 {
				r.bind("on-"+name, name, grace(600))
			}
		}
		for range 5 {
			r.remove(time.Minute, all...)
			if evicting, empty := r.count(drainrecord.Evicting), r.count(drainrecord.Drained); evicting != 4 || empty != 4 {
				t.Fatalf("%d nodes lose pods and %d empty ones go", evicting, empty)
			}
		}
	})
}

func TestEmptyNodesHaveABudgetToo(t *testing.T) {
	for limit, want := range map[int]int{0: 0, 1: 10} {
		simulate(t, 30, func(r *rig) {
			var all []*plimsollv1.Removal
			for _, node := range r.allNodes() {
				all = append(all, removal(stageDrain, node.Name))
			}
			r.remove(time.Minute, all...)
			if got := r.count(drainrecord.Drained); got != want || !slices.ContainsFunc(r.takeHistory(), func(s string) bool { return s[len(s)-7:] == "REACHED" }) {
				t.Errorf("with a limit of %d, %d nodes go", limit, got)
			}
		}, func(o *Options) { o.MaxDrains = amount.Amount{Value: limit} })
	}
}

func TestRefusedEvictionsAreRepeatedUntilTheTimeout(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("web", "n1")
		r.answer("evict", refusals(2)...)
		r.remove(time.Minute, removal(stageDrain, "n1"))
		r.wantHistory("evict web", "evict web", "evict web", "done n1")
	})
	simulate(t, 1, func(r *rig) {
		r.bind("web", "n1")
		r.answer("evict", refusals(1000)...)
		r.remove(time.Hour/2, removal(stageDrain, "n1"))
		if got := slices.Compact(r.takeHistory()); !slices.Equal(got, []string{"evict web", "failed n1 DRAIN_TIMED_OUT"}) {
			t.Errorf("got %q", got)
		}
		r.wantPhase("n1", "")
	})
}

func TestAReplacementThatLandsOnTheSameNodeEndsTheDrain(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("web", "n1", grace(30))
		r.remove(10*time.Second, removal(stageDrain, "n1"))
		r.bind("web-again", "n1")
		r.pass(time.Minute)
		r.wantHistory("evict web", "vetoed n1 POD_CAME_BACK")
	})
}

func TestDaemonSetPodsAreEvictedAsTheirMarksSay(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.bind("usual", "n1", owned("DAEMON_SET"))
		r.bind("willing", "n1", owned("DAEMON_SET"), annotated(drainrule.EnableDaemonSetEviction, "true"))
		r.remove(time.Minute, removal(stageDrain, "n1"))
		r.wantHistory("evict willing", "done n1")
		r.bind("web", "n2")
		r.bind("unwilling", "n2", owned("DAEMON_SET"), annotated(drainrule.EnableDaemonSetEviction, "false"))
		r.remove(time.Minute, removal(stageDrain, "n1"), removal(stageDrain, "n2"))
		r.wantHistory("evict web", "done n2")
	})
}

func TestEvictionsWaitForTheSoftTaints(t *testing.T) {
	simulate(t, 300, func(r *rig) {
		removals := []*plimsollv1.Removal{removal(stageDrain, "n1")}
		for i := 2; i <= 300; i++ {
			removals = append(removals, removal(stageWait, fmt.Sprint("n", i)))
		}
		r.bind("web", "n1", grace(60))
		r.remove(4*time.Second, removals...)
		r.wantHistory()
		if marked := r.count(drainrecord.Waiting); marked != 5*softTaintsPerSecond {
			t.Errorf("%d nodes are marked after 4 s", marked)
		}
		r.pass(2 * time.Second)
		r.wantHistory("evict web")
	})
}

func TestWhatAPlanDropsIsUndone(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.bind("web", "n1", grace(60))
		r.remove(10*time.Second, removal(stageDrain, "n1"), removal(stageWait, "n2"))
		r.remove(time.Second, removal(stageWait, "n1"))
		r.wantHistory("evict web", "failed n1 DRAIN_CALLED_OFF")
		r.wantPhase("n1", drainrecord.Waiting)
		r.wantPhase("n2", "")
	})
}

func TestAnotherAutoscalersTaintsAreNeverTouched(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		for name, key := range map[string]string{"n1": drainrule.DrainTaint, "n2": drainrule.CandidateTaint} {
			r.editNode(name, func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: key, Value: "1"}} })
		}
		r.remove(time.Minute, removal(stageDrain, "n1"), removal(stageWait, "n2"))
		r.remove(time.Minute)
		r.wantHistory("vetoed n1 FOREIGN_DRAIN")
		r.wantNoWrites()
	})
}

func (r *rig) wantNoWrites() {
	r.t.Helper()
	for _, action := range r.cluster.Actions() {
		if verb := action.GetVerb(); verb != "get" && verb != "list" {
			r.t.Errorf("wrote: %v", action)
		}
	}
}

func TestRemovingTheTaintByHandEndsTheDrain(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("web", "n1", grace(60))
		r.remove(10*time.Second, removal(stageDrain, "n1"))
		r.editNode("n1", func(n *corev1.Node) { n.Spec.Taints = nil })
		r.pass(10 * time.Second)
		r.wantHistory("evict web", "vetoed n1 DRAIN_TAINT_REMOVED")
		r.wantPhase("n1", "")
	})
}

func TestARestartResumesOrUndoes(t *testing.T) {
	simulate(t, 20, func(r *rig) {
		r.bind("web", "n1")
		r.remove(time.Second, removal(stageDrain, "n1"), removal(stageDrain, "n2"))
		r.restart()
		r.pass(time.Minute)
		r.wantHistory()
		r.remove(time.Minute, removal(stageDrain, "n1"))
		r.wantHistory("failed n2 DRAIN_CALLED_OFF", "evict web", "done n1")
		r.wantPhase("n2", "")
	})
}

func TestWithoutABackendEvictionsStopAndNodesComeBack(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.drained()
		r.bind("web", "n2")
		r.remove(time.Second, removal(stageDelete, "n1"), removal(stageDrain, "n2"), removal(stageWait, "n3"))
		r.Disconnect(errors.New("gone"))
		r.pass(time.Minute)
		r.wantHistory("delete i-n1 token", "done n1")
		r.wantPhase("n2", drainrecord.Evicting)
		r.pass(2 * time.Minute)
		r.wantHistory("failed n2 BACKEND_SILENT")
		r.wantPhase("n1", drainrecord.Deleting)
		r.wantPhase("n2", "")
		r.wantPhase("n3", "")
	})
}

func TestAFencedControllerLeavesDrainsToTheOtherOne(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.drained()
		r.Disconnect(wire.Errorf(wire.Fenced, "another holds the stream"))
		r.editNode("n2", func(n *corev1.Node) {
			drainrecord.Write(n, drainrecord.Record{Phase: drainrecord.Evicting, Started: time.Now()})
		})
		r.pass(time.Hour)
		r.wantPhase("n1", drainrecord.Drained)
		r.wantPhase("n2", drainrecord.Evicting)
	})
}

func TestADryRunReportsEverythingOnceAndWritesNothing(t *testing.T) {
	simulate(t, 4, func(r *rig) {
		r.bind("web", "n1")
		r.bind("bare", "n2", owned("NONE"))
		r.editNode("n4", func(n *corev1.Node) {
			drainrecord.Write(n, drainrecord.Record{Phase: drainrecord.Evicting, Started: time.Now()})
		})
		for range 2 {
			plan := growth("r1", "big")
			plan.Note = &plimsollv1.Note{Json: "learned"}
			plan.Removals = []*plimsollv1.Removal{
				removal(stageDrain, "n1"), removal(stageDrain, "n2"), removal(stageWait, "n3"), {GroupId: "g", InstanceId: "failed", Stage: stageDelete},
			}
			r.offer(time.Minute, plan)
		}
		r.pass(2 * time.Hour)
		got := r.takeHistory()
		if slices.Sort(got); !slices.Equal(got, []string{"dry_run big", "dry_run g", "dry_run n1", "vetoed n2 POD_HAS_NO_CONTROLLER", "vetoed n2 POD_HAS_NO_CONTROLLER"}) {
			t.Errorf("got %q", got)
		}
		r.wantNoWrites()
	}, func(o *Options) { o.DryRun = true })
}
