package plannertest

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// carryOut does what the plan says. Unlike the real controller it vetoes nothing: audit fails the test instead.
func (w *World) carryOut() {
	w.t.Helper()
	for _, resize := range w.Plan.GetResizes() {
		w.resize(resize)
	}
	w.label()
	w.writeAnswers()
	w.steer()
	stages := map[string]plimsollv1.RemovalStage{}
	for _, removal := range slices.Concat(w.Plan.GetFinishingNodes(), w.Plan.GetRemovals()) {
		stages[removal.GetNodeName()] = removal.GetStage()
	}
	for _, name := range w.Nodes() {
		w.mark(name, stages[name])
	}
	for _, removal := range w.Plan.GetRemovals() {
		switch removal.GetStage() {
		case plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN:
			w.drain(removal)
		case plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE:
			w.delete(removal)
		default:
		}
	}
	for _, name := range w.Plan.GetGoneNodes() {
		w.unregister(name)
	}
}

func (w *World) resize(resize *plimsollv1.Resize) {
	id, by := resize.GetGroupId(), int(resize.GetTargetSize()-resize.GetFromSize())
	w.logf("resize %s from %d to %d: %s", id, resize.GetFromSize(), resize.GetTargetSize(), resize.GetReason().GetMessage())
	p, order := w.pool(id), Order{Time: w.Now, Group: id, Reason: resize.GetReason()}
	before, target := len(p.machines), p.target
	outcome := &plimsollv1.Outcome{Action: plimsollv1.Action_ACTION_RESIZE, Result: plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED, GroupId: id}
	if len(resize.GetLaunches()) > 0 {
		w.logf("launch %v", resize.GetLaunches())
		w.launchAll(p, resize.GetLaunches())
	} else {
		w.Resize(id, int(resize.GetTargetSize()))
	}
	if p.target != target {
		outcome.Result = plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE
		w.Bought[id] += max(int(p.target-target), 0)
	}
	for _, m := range p.machines[before:] {
		order.Machines = append(order.Machines, m.name)
	}
	if by > 0 {
		w.Orders = append(w.Orders, order)
	}
	w.record(outcome)
}

func (w *World) record(outcome *plimsollv1.Outcome) {
	outcome.Time = timestamppb.New(w.Now)
	w.Planner.Record(outcome, w.Now)
	w.stale = true
}

func (w *World) recordRemoval(removal *plimsollv1.Removal, action plimsollv1.Action, result plimsollv1.OutcomeResult) {
	w.record(&plimsollv1.Outcome{
		Action: action, Result: result, Reason: removal.GetReason(),
		GroupId: removal.GetGroupId(), InstanceId: removal.GetInstanceId(), NodeName: removal.GetNodeName(),
	})
}

// mark sets the soft taint of a node that waits its turn, and undoes what the plan no longer lists.
func (w *World) mark(name string, stage plimsollv1.RemovalStage) {
	node := w.Node(name)
	waits := stage == plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT
	if phase := node.GetDrain().GetPhase(); node.GetDrain() != nil && phase != plimsollv1.DrainPhase_DRAIN_PHASE_DELETING &&
		stage < plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN && !slices.Contains(w.Plan.GetGoneNodes(), name) {
		w.giveBack(name)
	}
	if waits == hasTaint(node, drainrule.CandidateTaint) {
		return
	}
	if stage == plimsollv1.RemovalStage_REMOVAL_STAGE_UNSPECIFIED {
		w.logVerdict("keep", name)
	}
	if waits {
		w.logf("mark %s", name)
		w.Marked[name]++
	}
	w.EditNode(name, func(node *plimsollv1.Node) {
		clearTaint(node, drainrule.CandidateTaint)
		if waits {
			setTaint(node, drainrule.CandidateTaint, corev1.TaintEffectPreferNoSchedule)
		}
	})
}

func (w *World) logVerdict(action, name string) {
	report, _ := w.Planner.Report(&plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Node{Node: name}})
	for _, node := range report.GetNodes() {
		w.logf("%s %s: %s", action, name, node.GetReason().GetMessage())
	}
}

func (w *World) giveBack(name string) {
	w.logVerdict("give back", name)
	w.GivenBack++
	w.putBack(w.hosts[name])
	w.EditNode(name, func(node *plimsollv1.Node) {
		node.Drain = nil
		clearTaint(node, drainrule.DrainTaint)
	})
}

func (w *World) drain(removal *plimsollv1.Removal) {
	name := removal.GetNodeName()
	if w.Node(name).GetDrain() == nil {
		if w.Lifelike {
			h := w.hosts[name]
			h.balanced = w.Now.Add(removal.GetLoadBalancerWait().AsDuration())
			w.after(h.balanced.Sub(w.Now), func() { w.stale = true })
		}
		w.logf("drain %s: %s", name, removal.GetReason().GetMessage())
		w.Drains = append(w.Drains, Drain{Time: w.Now, Node: name, Pods: len(w.hosts[name].tenants()), Code: removal.GetReason().GetCode()})
		w.EditNode(name, func(node *plimsollv1.Node) {
			setTaint(node, drainrule.DrainTaint, corev1.TaintEffectNoSchedule)
			node.Drain = &plimsollv1.Drain{
				GroupId: removal.GetGroupId(), InstanceId: removal.GetInstanceId(),
				Phase: plimsollv1.DrainPhase_DRAIN_PHASE_EVICTING, StartTime: timestamppb.New(w.Now),
			}
		})
		return
	}
	tenants := w.hosts[name].tenants()
	if len(tenants) == 0 && !w.hosts[name].balanced.After(w.Now) && w.Node(name).GetDrain().GetPhase() == plimsollv1.DrainPhase_DRAIN_PHASE_EVICTING {
		w.setPhase(name, plimsollv1.DrainPhase_DRAIN_PHASE_DRAINED)
		w.recordRemoval(removal, plimsollv1.Action_ACTION_DRAIN, plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE)
	}
	overridden := w.overridden(removal)
	for _, r := range tenants {
		if removal.GetPartial() && !slices.Contains(removal.GetExpectedPods().GetUids(), w.cluster.pods.live[r.key].GetUid()) {
			continue
		}
		if r.app.Unevictable {
			w.failDrain(removal)
			return
		}
		switch {
		case r.evictable():
			w.evict(r)
		case overridden && !r.ending:
			w.Overridden++
			w.evict(r)
		case w.canSurge(r) && !w.surge(r, removal):
			w.failDrain(removal)
			return
		}
	}
}

func (w *World) evict(r *replica) {
	w.Evicted[r.app.Name]++
	if !r.host.silent && r.app.losesWork() {
		w.Lost = append(w.Lost, r.key)
	}
	w.endPod(r)
}

// evictable tells whether the Eviction API would end the pod now. One that is not ready
// takes nothing from a budget, and may go as long as the budget is met.
func (r *replica) evictable() bool {
	switch d := r.app; {
	case r.ending:
		return false
	case d.MaxUnavailable == nil:
		return true
	case !r.ready && d.desiredHealthy() > 0:
		return d.healthy() >= d.desiredHealthy()
	default:
		return d.evictionsAllowed() > 0
	}
}

func (a *App) losesWork() bool {
	if safe, stated := a.Annotations[drainrule.SafeToEvict]; stated {
		return safe != "true"
	}
	return a.Runs > 0 || a.Ownership == plimsollv1.Ownership_OWNERSHIP_NONE
}

// tenants returns the pods that must be gone before the node may be.
func (h *host) tenants() []*replica {
	return slices.DeleteFunc(slices.Clone(h.pods), func(r *replica) bool {
		return r.abandoned || r.app.isDaemon() || r.app.Ownership == plimsollv1.Ownership_OWNERSHIP_MIRROR
	})
}

func (w *World) setPhase(name string, phase plimsollv1.DrainPhase) {
	w.EditNode(name, func(node *plimsollv1.Node) { node.Drain.Phase = phase })
}

func (w *World) delete(removal *plimsollv1.Removal) {
	p := w.pool(removal.GetGroupId())
	m := p.machine(removal.GetInstanceId())
	if m == nil || m.deleting() {
		return
	}
	w.logf("delete %s: %s", m.name, removal.GetReason().GetMessage())
	w.Deleted = append(w.Deleted, m.name)
	if h := w.hosts[m.name]; h != nil {
		w.setPhase(m.name, plimsollv1.DrainPhase_DRAIN_PHASE_DELETING)
		if !w.used[m.name] {
			w.Unused = append(w.Unused, m.name)
		}
	}
	w.terminate(p, m)
	w.recordRemoval(removal, plimsollv1.Action_ACTION_DELETE, plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE)
}
