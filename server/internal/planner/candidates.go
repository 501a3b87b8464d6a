package planner

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// candidate is a node whose pods a search found room for elsewhere.
type candidate struct {
	Node  string    `json:"node"`
	UID   string    `json:"uid,omitempty"`
	Since time.Time `json:"since"`
	// Evictions is the number of pods that the search found to move.
	Evictions int `json:"evictions,omitempty"`
	// Started is set once a plan has listed its drain, which later plans then do not give to another node.
	Started bool `json:"started,omitempty"`
	// Finishing names a pod on it that runs to completion. The node is only marked until a search finds none.
	Finishing string `json:"finishing,omitempty"`

	listing
}

func (c *candidate) reason() *plimsollv1.Reason {
	if c.Finishing != "" {
		return reason.PodRunsToCompletion.With("pod", c.Finishing)
	}
	if c.Evictions == 0 {
		return reason.NodeEmpty.With()
	}
	return reason.PodsFitElsewhere.With("count", number(c.Evictions))
}

// advanceCandidates drains the candidates that are due, as far as the budgets allow, and lists the others as waiting.
func (ps *pass) advanceCandidates() {
	ps.timers.Candidates = slices.DeleteFunc(ps.timers.Candidates, func(c *candidate) bool {
		objection := ps.advanceCandidate(c)
		if objection != nil {
			ps.withdraw(c.member, objection)
		}
		return objection != nil
	})
}

// withdraw gives a node that was going the reason for which it stays after all.
func (ps *pass) withdraw(m *member, why *plimsollv1.Reason) {
	ps.marks[m.id].going = false
	ps.verdicts[m.node.Name] = why
	ps.unsearched = true
}

// inUse returns why a node that was going is wanted again, or nil. It does not look at the node's own pods.
func (ps *pass) inUse(l *listing) *plimsollv1.Reason {
	g := l.roll.group
	switch mark := &ps.marks[l.id]; {
	case mark.nominated:
		return ps.nomineeReason(l.member.node)
	case mark.receiving:
		return reason.TakesInPods.With()
	case ps.spare[g.index] <= 0:
		return g.minimumReason()
	case !l.vetted || ps.census.unhealthy():
		if keeper := ps.keeper(l.member, &tenancy{}); keeper != nil {
			return keeper
		}
		l.vetted = true
	}
	return ps.restraint(g, l.member)
}

// advanceCandidate returns why the node is no longer a candidate, or nil.
func (ps *pass) advanceCandidate(c *candidate) *plimsollv1.Reason {
	if objection := ps.inUse(&c.listing); objection != nil {
		return objection
	}
	if ps.marks[c.id].needed {
		return reason.NodeNeeded.With()
	}
	if c.Finishing != "" {
		ps.listFinishing(&c.listing, c.reason)
		return nil
	}
	due := c.Since.Add(ps.waits.unneeded)
	c.Started = false
	if ps.reached(due) {
		started, objection := ps.startDrain(c, c.member)
		if started || objection != nil {
			return objection
		}
	}
	ps.spare[c.roll.group.index]--
	ps.listWaiting(&c.listing, due, c.reason)
	return nil
}

// startDrain checks all again that the search found, on the cluster as it is now.
func (ps *pass) startDrain(c *candidate, m *member) (started bool, objection *plimsollv1.Reason) {
	// Thousands may be waiting their turn. They need no closer look while there is none to be had.
	if ps.total >= ps.budget.Total || (m.node.Tenants > 0 && c.Evictions > 0 && ps.evicting >= ps.budget.Evicting) {
		if ps.noTurn == nil {
			ps.noTurn = ps.holdup(m, &tenancy{evictions: c.Evictions})
		}
		ps.hold(m, ps.noTurn)
		return false, nil
	}
	t := ps.tenancy(m.node)
	if keeper := ps.keeper(m, &t); keeper != nil {
		return false, keeper
	}
	if holdup := ps.holdup(m, &t); holdup != nil {
		ps.hold(m, holdup)
		return false, nil
	}
	moved, refusal := ps.vacate([]*model.Node{m.node}, ps.staying)
	if refusal != nil {
		// The search would find it again at once, and the mark on the node would flap.
		ps.setBack(m.node.Name, ps.waits.unneeded, refusal)
		return false, refusal
	}
	ps.receive(moved)
	ps.noteExcuse(m.node)
	ps.charge(m, &t)
	ps.spare[m.group().index]--
	if c.Started = true; c.Evictions != t.evictions {
		c.Evictions, c.waiting = t.evictions, nil
	}
	ps.list(m, stageDrain, c.reason())
	return true, nil
}
