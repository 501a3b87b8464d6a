package planner

import (
	"cmp"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// removeDeadNodes drains the nodes that have long been unready. Their pods need not fit elsewhere: they do not run.
func (ps *pass) removeDeadNodes() {
	for _, g := range ps.groups {
		if g.dead == 0 {
			continue
		}
		above := g.target() - g.minimum() - g.states[draining]
		// At its minimum a group first grows by one, where it can, as a provider may not let it dip below.
		canGrow := ps.basket.counts[g.index] > 0
		for _, m := range g.members {
			if !m.dead || m.state != unready {
				continue
			}
			t := ps.tenancy(m.node)
			ps.reached(t.changes)
			holdup := cmp.Or(ps.keeper(m, &t), ps.setbackReason(m.node.Name), ps.holdup(m, &t))
			if holdup == nil && above <= 0 && canGrow {
				holdup = g.minimumReason()
			}
			if ps.hold(m, holdup); holdup == nil {
				above--
				ps.charge(m, &t)
				ps.list(m, stageDrain, reason.LongUnready.With("since", clock(unreadySince(m.node.Wire))))
			}
		}
	}
}

// removeDoomedInstances deletes the instances that failed, and a capped number of those that never registered.
func (ps *pass) removeDoomedInstances() {
	allowed := ps.budget.Total
	for _, g := range ps.groups {
		allowed -= g.dying
	}
	for _, g := range ps.groups {
		if len(g.doomed) == 0 || g.removalBlocker() != nil {
			continue
		}
		for _, listed := range g.doomed {
			if ps.setbackReason(listed.id) != nil {
				continue
			}
			if listed.wire.GetFailure() == nil {
				if allowed <= 0 || ps.census.unhealthy() {
					continue
				}
				allowed--
			}
			ps.removals = append(ps.removals, &plimsollv1.Removal{
				GroupId: g.id, InstanceId: listed.id, ProviderId: listed.wire.GetProviderId(), Stage: stageDelete, Reason: ps.doomReason(listed),
			})
		}
	}
}
