package execute

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestAPartialDrainEvictsOnlyWhatBothHalvesAllowAndNeverEnds(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("web", "n1")
		r.bind("unexpected", "n1")
		r.bind("forbidden", "n1", annotated(drainrule.SafeToEvict, "false"))
		r.bind("job", "n1", runsOnce)
		partial := expecting(stageDrain, "web", "forbidden", "job")
		partial.Partial = true
		r.remove(time.Minute, partial)
		r.wantHistory("evict web")
		partial = expecting(stageDelete)
		partial.Partial = true
		r.remove(time.Minute, partial)
		r.wantHistory()
		r.wantPhase("n1", drainrecord.Evicting)
	})
}

func TestAPodThatWaitedItsTurnIsNotTakenForASuccessor(t *testing.T) {
	for second, want := range map[string]string{"sibling": "evict sibling", "successor": "vetoed n1 POD_CAME_BACK"} {
		simulate(t, 1, func(r *rig) {
			allow := func(pod string) {
				partial := expecting(stageDrain, pod)
				partial.Partial = true
				r.remove(time.Minute, partial)
			}
			r.bind("web", "n1")
			r.bind("sibling", "n1")
			allow("web")
			r.wantHistory("evict web")
			r.bind("successor", "n1")
			r.pass(time.Minute)
			allow(second)
			// No backend takes a vetoed drain out of the plan here, so only the first step tells.
			if got := r.takeHistory(); len(got) == 0 || got[0] != want {
				t.Errorf("got %q, want %q first", got, want)
			}
		})
	}
}

func TestOnlyAKnownTerminationTaintOrThePlansWordOfANoticeLiftsTheBudget(t *testing.T) {
	for _, c := range []struct {
		taint       string
		interrupted bool
		limit, want int
	}{
		{"cloud.google.com/impending-node-termination", false, 1, 3}, {"cloud.google.com/impending-node-termination", false, 0, 0},
		{"example.com/doomed", false, 1, 1}, {"example.com/doomed", true, 1, 3}, {"example.com/doomed", true, 0, 0},
	} {
		simulate(t, 3, func(r *rig) {
			var removals []*plimsollv1.Removal
			for _, node := range r.allNodes() {
				entry := removal(stageDrain, node.Name)
				entry.Interrupted = c.interrupted
				removals = append(removals, entry)
				r.bind("on-"+node.Name, node.Name, grace(600))
				r.editNode(node.Name, func(node *corev1.Node) {
					node.Spec.Taints = []corev1.Taint{{Key: c.taint, Effect: corev1.TaintEffectNoSchedule}}
				})
			}
			r.remove(time.Minute, removals...)
			if got := r.count(drainrecord.Evicting); got != c.want {
				t.Errorf("with %+v, %d nodes lose pods", c, got)
			}
		}, func(o *Options) { o.MaxDrains = amount.Amount{Value: c.limit} })
	}
}
