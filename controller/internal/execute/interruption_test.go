package execute

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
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

func TestOnlyATerminationTaintThatTheControllerKnowsLiftsItsBudget(t *testing.T) {
	for _, c := range []struct {
		taint       string
		limit, want int
	}{{"cloud.google.com/impending-node-termination", 1, 3}, {"cloud.google.com/impending-node-termination", 0, 0}, {"example.com/doomed", 1, 1}} {
		simulate(t, 3, func(r *rig) {
			for _, node := range r.allNodes() {
				r.bind("on-"+node.Name, node.Name, grace(600))
				r.editNode(node.Name, func(node *corev1.Node) {
					node.Spec.Taints = []corev1.Taint{{Key: c.taint, Effect: corev1.TaintEffectNoSchedule}}
				})
			}
			r.remove(time.Minute, removal(stageDrain, "n1"), removal(stageDrain, "n2"), removal(stageDrain, "n3"))
			if got := r.count(drainrecord.Evicting); got != c.want {
				t.Errorf("with %s and a limit of %d, %d nodes lose pods", c.taint, c.limit, got)
			}
		}, func(o *Options) { o.MaxDrains = amount.Amount{Value: c.limit} })
	}
}
