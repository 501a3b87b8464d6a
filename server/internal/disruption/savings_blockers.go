package disruption

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// Blocker is one reason for which a node stays.
type Blocker struct {
	// Keeper is what a person would have to change, such as a workload. Blockers that are cleared together share one.
	Keeper string
	Why    *plimsollv1.Reason
}

// Like reports whether two blockers differ at most in the pod or the node that they name.
func (b Blocker) Like(other Blocker) bool {
	same := func(fact string) bool { return b.Why.GetFacts()[fact] == other.Why.GetFacts()[fact] }
	return b.Keeper == other.Keeper && b.Why.GetCode() == other.Why.GetCode() &&
		(!reason.PodHasLocalStorage.Is(b.Why) || same("volume")) && same("budget")
}

type blockers []Blocker

func (all *blockers) add(keeper string, reasons ...*plimsollv1.Reason) {
	for _, why := range reasons {
		if b := (Blocker{keeper, why}); why != nil && !slices.ContainsFunc(*all, b.Like) {
			*all = append(*all, b)
		}
	}
}

func keeperOfGroup(g *inventory.Group) string { return "group " + g.ID }

func keeperOfPod(pod *model.Pod) string {
	if pod.Workload != nil {
		return pod.Workload.Key
	}
	return "pods of no workload in " + pod.Class.Object.Namespace
}

// keeperNamedBy returns the keeper of the pod that a reason names, or else the fallback.
func (r *round) keeperNamedBy(why *plimsollv1.Reason, fallback string) string {
	if pod := r.model.Pod(strings.TrimPrefix(why.GetFacts()["pod"], "pod ")); pod != nil {
		return keeperOfPod(pod)
	}
	return fallback
}

// everyBlocker returns all that keeps a ready node of a group from a saving, where blocker stops at the first.
func (r *round) everyBlocker(n *inventory.Node) (all blockers) {
	in, g := &r.pass.d.inspector, n.Group()
	pods := n.AppendReschedulable(nil)
	slices.SortFunc(pods, model.ByKey)
	for _, pod := range pods {
		all.add(keeperOfPod(pod), in.podBlockers(pod)...)
	}
	all.add("annotations on nodes", drainrule.NodeBlocker(n.Wire.GetAnnotations()))
	all.add("local volumes", in.volumeBlocker(n.Node))
	all.add(keeperOfGroup(g), g.RemovalBlocker())
	if len(pods) > 0 && g.Settings.Mode != config.ModeFull {
		all.add(keeperOfGroup(g), g.ModeReason())
	}
	all.add("the limit on drains", r.pass.budget.forbids(config.CauseUnneeded, n))
	all.add("earlier attempts", in.barred(g, n))
	// The search has the last word, so that a rule which is not listed above still keeps its node.
	first := r.blocker(n, new(in.inspect(n.Node)))
	if first != nil && !slices.ContainsFunc(all, func(b Blocker) bool { return b.Why.GetCode() == first.GetCode() }) {
		all.add(r.keeperNamedBy(first, "the state of nodes"), first)
	}
	return all
}

// podBlockers may hold nils.
func (in *inspector) podBlockers(pod *model.Pod) []*plimsollv1.Reason {
	verdict, first, _ := in.judge(pod)
	if verdict != drainrule.Block && verdict != drainrule.Evict {
		return nil
	}
	all := append(in.policy.Blockers(in.facts(pod), in.alarm.Now), first, in.moveBlocker(pod))
	if len(pod.Budgets()) > 1 {
		all = append(all, reason.SeveralDisruptionBudgets.With("pod", pod.Key))
	}
	for _, budget := range pod.Budgets() {
		if d := in.debitOf(pod, budget); d.exhausted() {
			all = append(all, d.reason())
		}
	}
	return all
}

// forbids returns a reason if a limit of zero means that a node's turn to go for a cause never comes.
func (b *budget) forbids(cause string, n *inventory.Node) (why *plimsollv1.Reason) {
	if b.limit.Total == 0 {
		return reason.WaitsForDrainBudget.With("limit", "0")
	}
	for _, s := range b.shares {
		if s.MaxDrains != nil && s.limit == 0 && s.covers(cause, n) {
			why = cmp.Or(why, reason.WaitsForOwnBudget.With("setting", s.setting, "limit", "0"))
		}
	}
	return why
}
