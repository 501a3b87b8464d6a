package planner

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// The planner can only guess at the scheduler's scores, and the same wrong guess would buy and remove
// nodes for as long as demand is steady. So what has proved futile is not tried again until demand changes.

// mostRegrets allows for one coincidence, such as a node that fails just after another was removed.
const mostRegrets = 2

// futility is what has come of removals since demand last changed.
type futility struct {
	// Demand is the model's digest of it.
	Demand uint64 `json:"demand,omitempty"`
	// Groups holds the groups that have lost nodes, by ID.
	Groups map[string]regret `json:"groups,omitempty"`
	// CalledOff holds the nodes whose replacement was bought in vain.
	CalledOff map[string]bool `json:"calledOff,omitempty"`
}

type regret struct {
	// RemovedAt is when a drain was last under way. Open is set while an order would be its doing.
	RemovedAt time.Time `json:"removedAt"`
	Open      bool      `json:"open,omitempty"`
	// Count is how often nodes had to be ordered after one.
	Count int `json:"count,omitempty"`
}

func (f *futility) forget() {
	clear(f.Groups)
	clear(f.CalledOff)
}

// reviewRemovals holds the pass's order against the removals just before it.
func (ps *pass) reviewRemovals() {
	f := &ps.timers.Futile
	if f.Demand != ps.model.DemandDigest {
		f.Demand = ps.model.DemandDigest
		f.forget()
	}
	if len(ps.bought) == 0 {
		return
	}
	for id, r := range f.Groups {
		if r.Open && ps.followsClosely(r.RemovedAt) {
			r.Open, r.Count = false, r.Count+1
			f.Groups[id] = r
		}
	}
}

func (p *Planner) followsClosely(removal time.Time) bool {
	return !p.now.After(removal.Add(p.waits.unneeded / 2))
}

func (ps *pass) noteRemoval(g *group) {
	r := ps.timers.Futile.Groups[g.id]
	if !ps.followsClosely(r.RemovedAt) {
		r.Open = len(ps.bought) == 0
	}
	r.RemovedAt = ps.now
	ps.timers.Futile.Groups[g.id] = r
}

// restraint returns why past attempts keep a node of a group, or nil. As a rule it has no need to look at the member.
func (p *Planner) restraint(g *group, m *member) *plimsollv1.Reason {
	if g != nil && p.timers.Futile.Groups[g.id].Count >= mostRegrets {
		return reason.RemovalsUndone.With("group", g.id)
	}
	if len(p.timers.Setbacks) == 0 {
		return nil
	}
	return p.setbackReason(m.node.Name)
}

// noteCalledOff remembers a node whose replacement came as ordered and had no room for its pods after all.
func (ps *pass) noteCalledOff(r *replacement, node string, objection *plimsollv1.Reason) {
	failed := slices.ContainsFunc(ps.groups, func(g *group) bool { return g.lessons.Backoff.Until.After(r.Since) })
	noRoom := reason.CouldStrandPod.Is(objection) || reason.NoRoomElsewhere.Is(objection)
	if noRoom && !failed && r.Demand == ps.model.DemandDigest {
		ps.timers.Futile.CalledOff[node] = true
	}
}
