package plannertest

import (
	"cmp"
	"regexp"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// audit fails the test if the plan breaks a rule that holds whatever the test is about.
func (w *World) audit() {
	w.t.Helper()
	for _, resize := range w.Plan.GetResizes() {
		if fault := cmp.Or(w.resizeFault(resize), reasonFault(resize.GetReason())); fault != "" {
			w.forbid(resize.String(), fault)
		}
	}
	listed := map[string]bool{}
	for _, removal := range w.Plan.GetRemovals() {
		fault := cmp.Or(w.removalFault(removal), reasonFault(removal.GetReason()))
		if listed[removal.GetInstanceId()] {
			fault = "it is listed twice"
		}
		listed[removal.GetInstanceId()] = true
		if fault != "" {
			w.forbid(removal.String(), fault)
		}
	}
	for _, name := range w.Plan.GetGoneNodes() {
		if h := w.hosts[name]; h == nil || w.pool(h.group.ID).machine(InstanceID(name)) != nil {
			w.forbid("gone node "+name, "it has no Node, or its instance is still listed")
		}
	}
	w.forbid("the drains", w.budgetFault())
}

func (w *World) forbid(action, fault string) {
	w.t.Helper()
	if fault != "" {
		w.t.Fatalf("at %s the plan is wrong, because %s: %s", w.Now.Sub(Epoch), fault, action)
	}
}

var unfilledFact = regexp.MustCompile(`\{[a-zA-Z_]+\}`)

func reasonFault(reason *plimsollv1.Reason) string {
	if reason.GetCode() == "" || reason.GetMessage() == "" || unfilledFact.MatchString(reason.GetMessage()+reason.GetRemedy()) {
		return "its reason is missing or lacks a fact"
	}
	return ""
}

func (w *World) resizeFault(resize *plimsollv1.Resize) string {
	p := w.pool(resize.GetGroupId())
	target := resize.GetTargetSize()
	switch {
	case p.Fault == Unreadable || w.settings.ForGroup(p.ID).Mode == config.ModeObserve:
		return "the group must be left alone"
	case resize.GetFromSize() != p.target || target == p.target:
		return "it does not start from the group's target, or changes nothing"
	case target > p.target && target > p.maximum():
		return "it passes the group's maximum"
	case target < p.target && target < max(p.live(), p.Min):
		return "it lets the cloud choose a victim, or passes the group's minimum"
	}
	return p.launchFault(resize)
}

func (w *World) removalFault(removal *plimsollv1.Removal) string {
	p := w.pool(removal.GetGroupId())
	m := p.machine(removal.GetInstanceId())
	if m == nil || m.deleting() {
		return ""
	}
	h := w.hosts[m.name]
	switch {
	case w.settings.ForGroup(p.ID).Mode == config.ModeObserve:
		return "the group must be left alone"
	case h != nil && removal.GetNodeName() != m.name:
		return "it overlooks the instance's node"
	case removal.GetStage() != plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE:
		return ""
	case h != nil && (len(h.tenants()) > 0 || w.Node(m.name).GetDrain().GetPhase() < plimsollv1.DrainPhase_DRAIN_PHASE_DRAINED):
		return "the node is not drained"
	}
	blocker, dead := w.Planner.DeletionBlocker(p.ID, removal.GetInstanceId(), w.Now)
	if blocker != nil {
		return "the planner itself would refuse it: " + blocker.GetMessage()
	}
	if !dead && p.target <= p.Min {
		return "it passes the group's minimum"
	}
	return ""
}

// budgetFault checks a plan that starts a drain against the budget on nodes.
func (w *World) budgetFault() string {
	var under drainrule.Budget
	starts := false
	for _, removal := range w.Plan.GetRemovals() {
		h := w.hosts[removal.GetNodeName()]
		if h == nil || removal.GetStage() != plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN || w.underNotice(h) {
			continue
		}
		starts = starts || w.Node(h.name).GetDrain() == nil
		under.Total++
		if count(h.tenants(), (*replica).running) > 0 {
			under.Evicting++
		}
	}
	w.MostDrains = max(w.MostDrains, under.Evicting)
	if budget := drainrule.BudgetFor(w.settings.Removal.MaxDrains, len(w.hosts)); starts && (under.Evicting > budget.Evicting || under.Total > budget.Total) {
		return "they exceed the budget on nodes"
	}
	return ""
}
