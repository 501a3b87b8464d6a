package planner

import (
	"maps"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// The planner can only guess at the scheduler's scores, and the same wrong guess would buy and remove
// nodes for as long as demand is steady. So what has proved futile is not tried again until demand changes.

// noteCrowding remembers the evictions after which kept room had to be bought again, although no workload had asked for more.
func (ps *pass) noteCrowding() {
	wanted := ps.model.WantedDigest
	maps.DeleteFunc(ps.timers.Futile, func(_ string, then uint64) bool { return then != wanted })
	if len(ps.timers.Evicted) == 0 || !ps.buysKeptRoom() {
		return
	}
	for key, evicted := range ps.timers.Evicted {
		if evicted.Wanted == wanted {
			ps.timers.Futile[key] = wanted
		}
	}
}

func (ps *pass) buysKeptRoom() bool {
	onBought := func(l landing) bool { return l.node.Wire == nil && slices.Contains(ps.bought, l.node) }
	return slices.ContainsFunc(ps.keptRoom(), func(b *batch) bool { return slices.ContainsFunc(b.landings, onBought) })
}

// crowdedBefore returns a reason if evicting the like of some moved pod has broken up kept room.
func (ps *pass) crowdedBefore(moved []*batch) *plimsollv1.Reason {
	if len(ps.timers.Futile) == 0 || len(ps.keptRoom()) == 0 {
		return nil
	}
	for _, b := range moved {
		if b.evicted == nil {
			continue
		}
		if _, crowded := ps.timers.Futile[b.evicted.Class.ID]; crowded {
			return reason.BrokeUpKeptRoom.With("pod", b.name)
		}
	}
	return nil
}

// noteCalledOff remembers a node whose replacement came as ordered and had no room for its pods after all.
func (ps *pass) noteCalledOff(r *replacement, node string, objection *plimsollv1.Reason) {
	failed := slices.ContainsFunc(ps.groups, func(g *group) bool { return g.lessons.Backoff.Until.After(r.Since) })
	noRoom := reason.CouldStrandPod.Is(objection) || reason.NoRoomElsewhere.Is(objection)
	if noRoom && !failed && r.Wanted == ps.model.WantedDigest {
		ps.timers.Futile[futileNode+node] = r.Wanted
	}
}

func (p *Planner) replacedInVain(node string) bool {
	_, futile := p.timers.Futile[futileNode+node]
	return futile
}

// futileNode keeps nodes' names apart from classes and workloads.
const futileNode = "Node/"
