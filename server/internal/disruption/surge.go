package disruption

import (
	"cmp"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// surge is what a second copy would do for a pod under a disruption budget. The better prospect is the greater.
type surge uint8

const (
	// surgeUseless: the budget needs none or would not yield to one, or the pod neither may nor can have one.
	surgeUseless surge = iota
	// surgeRefused: the pod may have one, and cannot.
	surgeRefused
	// surgeUnasked: it could have one, if that were allowed.
	surgeUnasked
	// surgeFrees: the controller will start one, and then evict the pod.
	surgeFrees
)

// debitOf returns what one pod's eviction takes from a budget.
func (in *inspector) debitOf(pod *model.Pod, budget *model.Budget) debit {
	d := debit{budget: budget, count: 1, pod: pod.Key, surge: surgeUseless, overridden: in.overridesOf(pod.Node).budgets}
	if !budget.NeedsSurge || !pod.Ready() || pod.Class.Marks.ForbidsSurge() {
		return d
	}
	d.obstacle = in.surgeObstacle(pod)
	switch allowed := in.policy.AllowsSurge(&pod.Class.Marks); {
	case allowed && d.obstacle == "":
		d.surge = surgeFrees
	case allowed:
		d.surge = surgeRefused
	case d.obstacle == "":
		d.surge = surgeUnasked
	}
	return d
}

func (in *inspector) surgeObstacle(pod *model.Pod) string {
	w := pod.Workload
	if w == nil || w.Wire == nil || !strings.HasPrefix(w.Key, "Deployment/") {
		return drainrule.NoDeployment
	}
	return cmp.Or(w.Wire.GetSurgeObstacle(), drainrule.CopyObstacle(&pod.Class.Object.Spec), in.model.ClaimObstacle(pod))
}

// exhausted reports whether the budget keeps all of the pods now, despite any surge or deadline.
func (d debit) exhausted() bool {
	return d.budget.Allowed < 1 && d.surge != surgeFrees && !d.overridden
}

func (d debit) reason() *plimsollv1.Reason {
	switch d.surge {
	case surgeRefused:
		return reason.SurgeRefused.With("pod", d.pod, "obstacle", d.obstacle)
	case surgeUnasked:
		return reason.SurgeWouldFree(d.budget.Key, d.pod)
	default:
		return reason.DisruptionBudget.With("budget", d.budget.Key, "pod", d.pod)
	}
}
