package disruption

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// undoTime is how long a controller may take to undo a drain.
const undoTime = 2 * time.Second

// drain is one that the controller has recorded on a node. That record has taken over from the command.
type drain struct {
	node *inventory.Node
	pods drainability
	// moving are the pods that still need room on the nodes that stay.
	moving []*placement.Batch
	// regardless is set if the drain goes on whether or not its pods have room.
	regardless bool
	// entry is the plan's while the node loses pods, or nil.
	entry *plimsollv1.Removal
	// deleted is set once the pass has listed the node for deletion.
	deleted bool
}

// unscheduleDraining takes the pods off the nodes that are being drained or are about to be lost, before anything is placed.
// It returns those that go whether or not they have room.
func (p *Pass) unscheduleDraining() (displaced []*placement.Batch) {
	d := p.d
	maps.DeleteFunc(d.excused, func(_ string, until time.Time) bool { return !until.After(d.alarm.Now) })
	for _, n := range d.inventory.Outgoing {
		if n.State != inventory.Draining {
			if n.Ending {
				own := successors(n, p.simulator.Unschedule(n.Node))
				p.noteSuccessors(n, own)
				displaced = append(displaced, own...)
			}
			d.model.Fence(n.Node)
			continue
		}
		dr := &drain{node: n, pods: d.inspector.inspect(n.Node), regardless: n.Lost() || d.drainsFirst(n)}
		dr.moving = p.simulator.Unschedule(n.Node)
		// Once the node has outstayed its time, its pods get a new one.
		if until, excused := d.excused[n.Name]; excused {
			d.alarm.WakeAt(until)
			d.model.Excuse(n.Node)
		}
		// An emptied node may be the last of its zone. A node that was ordered there for a spread would come too late to be needed.
		if begun := n.Wire.GetDrain().GetStartTime().AsTime(); len(dr.moving) == 0 && !dr.pods.kept() && !n.Lost() && !d.alarm.DueOrWake(begun.Add(d.waits.Deletion)) {
			d.model.Overlook(n.Node, true)
		}
		if n.Ending || (dr.regardless && dr.pods.blocker == nil) {
			displaced = append(displaced, successors(n, dr.moving)...)
			dr.moving = nil
		}
		p.drains = append(p.drains, dr)
	}
	return displaced
}

// successors takes out of a node's unscheduled pods those that nothing would create again.
func successors(n *inventory.Node, moved []*placement.Batch) []*placement.Batch {
	for _, pod := range n.AppendReschedulable(nil) {
		if pod.Terminating || pod.Ownership == plimsollv1.Ownership_OWNERSHIP_REPLICATED || pod.Ownership == plimsollv1.Ownership_OWNERSHIP_CUSTOM {
			continue
		}
		if i := slices.IndexFunc(moved, func(b *placement.Batch) bool { return b.Class() == pod.Class && b.Count > 0 }); i >= 0 {
			moved[i].Count--
		}
	}
	return slices.DeleteFunc(moved, func(b *placement.Batch) bool { return b.Count == 0 })
}

// continueDrain lists a drain under way for as long as it is still right. One that is not listed is undone.
func (p *Pass) continueDrain(dr *drain) {
	const stageDelete = plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE
	n, record := dr.node, dr.node.Wire.GetDrain()
	sent := record.GetPhase() == plimsollv1.DrainPhase_DRAIN_PHASE_DELETING
	switch {
	case n.Instance == nil:
		if p.instanceIsGone(record) && record.GetPhase() != plimsollv1.DrainPhase_DRAIN_PHASE_EVICTING {
			p.Gone = append(p.Gone, n.Name)
		}
		return
	case sent && n.Instance.Deleting:
		return
	case sent:
		p.list(n, stageDelete, reason.NodeDrained.With())
		return
	}
	if objection := p.keepRoom(dr); objection != nil {
		p.d.futility.noteNoRoom(n.Node, objection, len(p.drains) > 1)
		p.delay(n, objection)
		return
	}
	p.d.alarm.WakeAt(dr.pods.changes)
	p.charge(n, &dr.pods)
	switch left := dr.pods.evictions + dr.pods.terminating; {
	case left > 0 || dr.pods.kept() || record.GetPhase() != plimsollv1.DrainPhase_DRAIN_PHASE_DRAINED:
		p.list(n, plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN, reason.DrainUnderWay.With("count", strconv.Itoa(left)))
		dr.entry = p.Removals[len(p.Removals)-1]
	case n.Ending && p.targetAfterDeletions(n.Group()) <= n.Group().Minimum():
		// Its drain did not wait for the group to grow, so its deletion does.
		p.list(n, plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN, n.Group().MinimumReason())
	default:
		dr.deleted = true
		p.list(n, stageDelete, reason.NodeDrained.With())
	}
}

// targetAfterDeletions takes from a group's target the deletions that have been sent, and those that the pass has listed so far.
func (p *Pass) targetAfterDeletions(g *inventory.Group) int {
	target := g.Target()
	for _, dr := range p.drains {
		if n := dr.node; n.Group() == g && !n.Instance.Deleting && (dr.deleted || n.Wire.GetDrain().GetPhase() == plimsollv1.DrainPhase_DRAIN_PHASE_DELETING) {
			target--
		}
	}
	return target
}

func (p *Pass) instanceIsGone(record *plimsollv1.Drain) bool {
	g := p.d.inventory.Group(record.GetGroupId())
	return g != nil && g.Readable() && !slices.ContainsFunc(g.Instances, func(i *inventory.Instance) bool { return i.ID == record.GetInstanceId() })
}

// keepRoom finds room for the pods of a drain under way, or returns why the drain should be given up.
func (p *Pass) keepRoom(dr *drain) *plimsollv1.Reason {
	n := dr.node
	if blocker := p.d.inspector.blocker(n, &dr.pods); blocker != nil || dr.regardless {
		return blocker
	}
	if g := n.Group(); p.spare[g.Index] < 0 && !n.Instance.Deleting {
		p.spare[g.Index]++
		return g.MinimumReason()
	}
	if p.Halt != nil && dr.pods.evictions > 0 {
		return p.Halt
	}
	if stuck := placement.FillAll(p.d.model, dr.moving, p.supply.Staying, p.supply.Usable); stuck != nil {
		why := p.simulator.NoRoomReason(stuck, p.supply.Usable)
		p.d.putOff(n.Name, p.d.waits.Retry, why)
		p.GivesBack = p.GivesBack || !p.d.alarm.DueOrWake(p.d.retries.Get(stored.Remove, n.Name).Time.Add(undoTime))
		return why
	}
	p.receive(dr.moving)
	return nil
}

// charge counts a drain against the budget, and remembers what it may come to be blamed for.
func (p *Pass) charge(n *inventory.Node, pods *drainability) {
	rotation := p.d.rotationOf(n)
	p.budget.charge(rotation, n, pods)
	if n.Lost() || p.d.drainsFirst(n) {
		return
	}
	if rotation == "" {
		p.d.futility.noteRemoval(n, pods, p.simulator.Demand, len(p.supply.Ordered) > 0)
	}
	if pods.evictions+pods.terminating > 0 {
		p.d.evictions.note(n.Node, p.d.alarm.Now)
	}
}
