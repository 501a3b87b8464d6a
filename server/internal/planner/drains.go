package planner

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

const (
	stageWait   = plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT
	stageDrain  = plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN
	stageDelete = plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE
)

// drains is a pass's account of removals.
type drains struct {
	underWay []*drain
	// refugees are the pods of dead nodes. Unlike other displaced pods, they may have nodes ordered.
	refugees []*batch
	removals []*plimsollv1.Removal
	// finishing are the nodes that are only marked, until their pods have run to completion.
	finishing []*plimsollv1.Removal
	gone      []string
	holdups   []heldNode
	// fates is the removals and holdups by node name. It is nil until a report needs it.
	fates map[string]fate

	budget drainrule.Budget
	// evicting and total count against the budget, and debited against each disruption budget.
	evicting, total int
	debited         map[*model.Budget]int
	// spare is how many working nodes each group can still lose.
	spare []int
	// caution is set as soon as an evicted pod is refused, and starts no further drain.
	// Halt is set once it has stayed pending, and ends those under way too.
	caution, halt *plimsollv1.Reason
	// quietUntil is set during quiet hours.
	quietUntil time.Time
	// noTurn is the reason that all candidates share once the budget is spent.
	noTurn *plimsollv1.Reason
}

type heldNode struct {
	node *model.Node
	why  *plimsollv1.Reason
}

type drain struct {
	*member
	tenancy tenancy
	batches []*batch
}

// liftDraining takes the pods off the nodes that are being drained or deleted, before anything is placed.
func (ps *pass) liftDraining() {
	ps.forgetExcuses()
	for _, m := range ps.census.outgoing {
		if m.state == leaving {
			ps.model.Fence(m.node)
			continue
		}
		d := &drain{member: m, tenancy: ps.tenancy(m.node), batches: ps.uproot(m.node)}
		if ps.awaitsDeletion(m) {
			ps.model.Excuse(m.node)
		}
		if m.dead && d.tenancy.blocker == nil {
			ps.refugees, d.batches = append(ps.refugees, d.batches...), nil
		}
		ps.underWay = append(ps.underWay, d)
	}
}

func (ps *pass) planRemovals() {
	// A share of no nodes would be no budget, and dead instances must go from a cluster that has none.
	nodes := max(ps.census.managed, 1)
	ps.budget = drainrule.BudgetFor(ps.settings.Removal.MaxDrains, nodes)
	if limit := ps.timers.DrainLimit; limit != nil {
		if own := drainrule.BudgetFor(*limit, nodes); own.Evicting < ps.budget.Evicting {
			ps.budget = own
		}
	}
	ps.debited, ps.spare = map[*model.Budget]int{}, make([]int, len(ps.groups))
	for _, g := range ps.groups {
		ps.spare[g.index] = g.spare
	}
	for _, window := range ps.quiet {
		if end, quiet := window.End(ps.now); quiet && end.After(ps.quietUntil) {
			ps.quietUntil = end
		}
	}
	ps.caution, ps.halt = ps.strandedPod()
	ps.settleLineups()
	ps.removals = ps.scratch.removals[:0]
	for _, d := range ps.underWay {
		ps.continueDrain(d)
	}
	ps.removeDeadNodes()
	ps.advanceReplacements()
	ps.advanceCandidates()
	ps.removeDoomedInstances()
	ps.scratch.removals = ps.removals
}

func (ps *pass) settleLineups() {
	ps.staying.Settle()
	ps.usable.Settle()
	ps.coming.Settle()
}

func (ps *pass) list(m *member, stage plimsollv1.RemovalStage, why *plimsollv1.Reason) *plimsollv1.Removal {
	removal := &plimsollv1.Removal{
		GroupId: m.group().id, InstanceId: m.instance.id, NodeName: m.node.Name, NodeUid: m.node.Wire.GetUid(),
		Stage: stage, Reason: why,
	}
	if stage != stageWait {
		removal.ExpectedPods = expectedPods(m.node)
		removal.LoadBalancerWait = loadBalancerWait(&ps.settings)
	}
	ps.removals = append(ps.removals, removal)
	return removal
}

// hold notes what a node waits for although it is due, if anything.
func (ps *pass) hold(m *member, why *plimsollv1.Reason) {
	if why != nil {
		ps.holdups = append(ps.holdups, heldNode{m.node, why})
	}
}

// continueDrain lists a drain under way for as long as it is still right. One that is not listed is undone.
func (ps *pass) continueDrain(d *drain) {
	record := d.node.Wire.GetDrain()
	sent := record.GetPhase() == plimsollv1.DrainPhase_DRAIN_PHASE_DELETING
	switch {
	case d.instance == nil:
		if ps.instanceIsGone(record) && record.GetPhase() != plimsollv1.DrainPhase_DRAIN_PHASE_EVICTING {
			ps.gone = append(ps.gone, d.node.Name)
		}
		return
	case sent && d.instance.deleting:
		return
	case sent:
		ps.list(d.member, stageDelete, reason.NodeDrained.With())
		return
	}
	if objection := ps.objection(d); objection != nil {
		ps.hold(d.member, objection)
		return
	}
	ps.reached(d.tenancy.changes)
	ps.charge(d.member, &d.tenancy)
	if left := d.tenancy.evictions + d.tenancy.terminating; left > 0 || record.GetPhase() != plimsollv1.DrainPhase_DRAIN_PHASE_DRAINED {
		ps.list(d.member, stageDrain, reason.DrainUnderWay.With("count", number(left)))
	} else {
		ps.list(d.member, stageDelete, reason.NodeDrained.With())
	}
}

func (ps *pass) instanceIsGone(record *plimsollv1.Drain) bool {
	g := ps.group(record.GetGroupId())
	return g != nil && g.readable() && !slices.ContainsFunc(g.instances, func(i *instance) bool { return i.wire.GetId() == record.GetInstanceId() })
}

// objection returns why a drain under way should be given up, or else finds room for its pods.
func (ps *pass) objection(d *drain) *plimsollv1.Reason {
	if keeper := ps.keeper(d.member, &d.tenancy); keeper != nil || d.dead {
		return keeper
	}
	if g := d.group(); ps.spare[g.index] < 0 && !d.instance.deleting {
		ps.spare[g.index]++
		return g.minimumReason()
	}
	if ps.halt != nil && d.tenancy.evictions > 0 {
		return ps.halt
	}
	if stuck := fillAll(ps.model, d.batches, ps.staying, ps.usable); stuck != nil {
		why := ps.noRoomReason(stuck, []*model.Lineup{ps.usable})
		ps.setBack(d.node.Name, ps.waits.unneeded, why)
		return why
	}
	ps.receive(d.batches)
	return nil
}

// receive notes where moved pods land, so that those nodes are not drained next.
func (ps *pass) receive(moved []*batch) {
	for _, b := range moved {
		for _, l := range b.landings {
			if l.node.Wire != nil {
				ps.marks[l.node.ID].receiving = true
			}
		}
	}
	ps.settleLineups()
}
