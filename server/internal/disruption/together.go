package disruption

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// This file keeps moves that go on at the same time from taking each other's room.

// start is a command whose drains a pass has listed for the first time.
type start struct {
	why *cause
	c   *command
	due time.Time
	// from and to bound its entries among the pass's removals.
	from, to int
}

// longestHold is for how long into a drain its small pods may wait for large ones.
const longestHold = 2 * time.Minute

// takeTurns holds back what the scheduler could otherwise let take the room of a larger pod: some pods of a drain, or a whole start.
func (p *Pass) takeTurns() {
	underWay := p.drainsThatMove()
	if len(underWay)+len(p.starts) == 0 {
		return
	}
	var moves [][]*placement.Batch
	for _, dr := range underWay {
		moves = append(moves, dr.moving)
	}
	if landing := p.landing(); len(landing) > 0 {
		moves = append(moves, landing)
	}
	begun := len(moves)
	for _, s := range p.starts {
		moves = append(moves, s.c.moved)
	}
	turns := p.simulator.Together(moves, begun, p.supply.Staying)
	for i, dr := range underWay {
		if held := turns[i].Held; len(held) > 0 && !p.d.alarm.DueOrWake(dr.node.Wire.GetDrain().GetStartTime().AsTime().Add(longestHold)) {
			hold(dr.entry, dr.node, held)
		}
	}
	for i, s := range p.starts {
		p.takeTurn(s, turns[begun+i])
	}
}

func (p *Pass) takeTurn(s start, turn placement.Turn) {
	// A command's nodes each have one entry, in their order.
	for i, entry := range p.Removals[s.from:s.to] {
		switch t := &s.c.targets[i]; {
		case entry.GetStage() != plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN:
		case turn.Waits:
			p.Removals[s.from+i] = t.entry(s.why, s.c, s.due)
			p.delay(t.node, reason.WaitsForOtherMoves.With())
		case len(turn.Held) > 0:
			hold(entry, t.node, turn.Held)
		}
	}
}

// hold makes a drain a partial one, which leaves the pods of some batches where they are for now.
func hold(entry *plimsollv1.Removal, n *inventory.Node, held []*placement.Batch) {
	for _, pod := range n.AppendReschedulable(nil) {
		if slices.ContainsFunc(held, func(b *placement.Batch) bool { return b.Class() == pod.Class }) {
			entry.Partial = true
			entry.ExpectedPods.Uids = slices.DeleteFunc(entry.ExpectedPods.Uids, func(uid string) bool { return uid == pod.Wire.GetUid() })
		}
	}
}

// drainsThatMove returns the drains that go on, and have found room for pods that they have yet to evict.
func (p *Pass) drainsThatMove() []*drain {
	return slices.DeleteFunc(slices.Clone(p.drains), func(dr *drain) bool { return dr.entry == nil || len(dr.moving) == 0 || dr.regardless })
}

// landing returns the successors of evicted pods that have room, and that the scheduler has yet to bind.
func (p *Pass) landing() (batches []*placement.Batch) {
	for _, b := range p.simulator.Demand {
		if b.Kind != placement.Pending && b.Kind != placement.Specified {
			continue
		}
		if _, evicted := p.d.evictions[b.WorkloadKey()]; evicted && b.Nominated == nil && b.Placed > 0 && b.OnRealNodes() == b.Placed {
			batches = append(batches, b)
		}
	}
	return batches
}

// reviewReplacing notes since when new nodes have been coming for pods that have yet to move.
func (p *Pass) reviewReplacing() {
	d, since := p.d, time.Time{}
	for _, q := range d.queues {
		for i := 0; q.replace != nil && i < len(q.commands); i++ {
			if c := q.commands[i]; c.ordered() {
				since = timing.Earlier(since, c.Since)
			}
		}
	}
	if !d.replacingSince.IsZero() && len(p.drainsThatMove())+len(p.landing()) > 0 {
		since = timing.Earlier(since, d.replacingSince)
	}
	if !d.replacingSince.IsZero() && !since.Equal(d.replacingSince) {
		d.InvalidateSearch()
	}
	d.replacingSince = since
}

// mayBeAwaited reports whether a node may have been ordered for a replacement whose pods have yet to move. First fit may
// send them elsewhere, but the scheduler needs its room, and a mark would have them avoid it.
func (r *round) mayBeAwaited(x *candidate) bool {
	since := r.pass.d.replacingSince
	if since.IsZero() || x.was != nil {
		return false
	}
	created := x.node.Wire.GetCreateTime().AsTime()
	until := created.Add(x.group.Waits.Provision)
	if !created.After(since) || !until.After(r.now()) {
		return false
	}
	r.recheckAt = timing.Earlier(r.recheckAt, until)
	return true
}
