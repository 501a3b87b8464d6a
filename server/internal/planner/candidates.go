package planner

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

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

	// waiting is its entry in the plan until it is drained, as written for that instance and due time.
	waiting  *plimsollv1.Removal
	instance string
	due      time.Time
	// slot and version are where its node was last found. Every pass asks, and there may be thousands of candidates.
	slot    int
	version uint64
}

// memberOf returns nil if the node is gone, or if another has taken its name.
func (p *Planner) memberOf(c *candidate) *member {
	// No two nodes have the same version, and none has version zero.
	if c.slot < len(p.census.members) && p.census.members[c.slot].version == c.version {
		return &p.census.members[c.slot]
	}
	m := p.memberNamed(c.Node)
	if m == nil || m.node.Wire.GetUid() != c.UID {
		return nil
	}
	c.slot, c.version = m.slot, m.version
	return m
}

func (c *candidate) reason() *plimsollv1.Reason {
	if c.Evictions == 0 {
		return reason.NodeEmpty.With()
	}
	return reason.PodsFitElsewhere.With("count", number(c.Evictions))
}

// markGoing forgets the candidates that are no longer ready members of a group, and marks the rest.
func (ps *pass) markGoing() {
	mark := func(m *member) bool {
		if m == nil || m.state != ready || m.instance == nil || ps.marks[m.slot].going {
			return false
		}
		ps.marks[m.slot].going = true
		return true
	}
	for _, r := range ps.lessons.Replacements {
		r.Nodes = slices.DeleteFunc(r.Nodes, func(name string) bool { return !mark(ps.memberNamed(name)) })
	}
	ps.timers.Candidates = slices.DeleteFunc(ps.timers.Candidates, func(c *candidate) bool { return !mark(ps.memberOf(c)) })
}

// advanceCandidates drains the candidates that are due, as far as the budgets allow, and lists the others as waiting.
func (ps *pass) advanceCandidates() {
	if len(ps.timers.Candidates) == 0 {
		return
	}
	ps.removals = slices.Grow(ps.removals, len(ps.timers.Candidates))
	ps.timers.Candidates = slices.DeleteFunc(ps.timers.Candidates, func(c *candidate) bool {
		m := ps.memberOf(c)
		objection := ps.advanceCandidate(c, m)
		if objection != nil {
			ps.withdraw(m, objection)
		}
		return objection != nil
	})
}

// withdraw gives a node that was going the reason for which it stays after all.
func (ps *pass) withdraw(m *member, why *plimsollv1.Reason) {
	ps.marks[m.slot].going = false
	ps.verdicts[m.node.Name] = why
	ps.unsearched = true
}

// inUse returns why a node that was going is wanted again, or nil. It does not look at the node's own pods.
func (ps *pass) inUse(m *member) *plimsollv1.Reason {
	switch mark := &ps.marks[m.slot]; {
	case mark.nominee != nil:
		return reason.NominatedPodComing.With("pod", mark.nominee.name)
	case mark.receiving:
		return reason.TakesInPods.With()
	case ps.spare[m.group().index] <= 0:
		return m.group().minimumReason()
	}
	return cmp.Or(ps.keeper(m, &tenancy{}), ps.restraint(m))
}

// advanceCandidate returns why the node is no longer a candidate, or nil.
func (ps *pass) advanceCandidate(c *candidate, m *member) *plimsollv1.Reason {
	if objection := ps.inUse(m); objection != nil {
		return objection
	}
	if ps.marks[m.slot].needed {
		return reason.NodeNeeded.With()
	}
	due := c.Since.Add(ps.waits.unneeded)
	c.Started = false
	if ps.reached(due) {
		started, objection := ps.startDrain(c, m)
		if started || objection != nil {
			return objection
		}
	}
	ps.spare[m.group().index]--
	if c.waiting == nil || !c.due.Equal(due) || c.instance != m.instance.id {
		c.waiting, c.due, c.instance = ps.list(m, stageWait, c.reason()), due, m.instance.id
		c.waiting.DueTime = timestamppb.New(due)
	} else {
		ps.relist(m, c.waiting)
	}
	return nil
}

// startDrain checks all again that the search found, on the cluster as it is now.
func (ps *pass) startDrain(c *candidate, m *member) (started bool, objection *plimsollv1.Reason) {
	mark := &ps.marks[m.slot]
	// Thousands may be waiting their turn. They need no closer look while there is none to be had.
	if ps.total >= ps.budget.Total || (m.node.Tenants > 0 && c.Evictions > 0 && ps.evicting >= ps.budget.Evicting) {
		if ps.noTurn == nil {
			ps.noTurn = ps.holdup(m, &tenancy{evictions: c.Evictions})
		}
		mark.holdup = ps.noTurn
		return false, nil
	}
	t := ps.tenancy(m.node)
	if keeper := ps.keeper(m, &t); keeper != nil {
		return false, keeper
	}
	if mark.holdup = ps.holdup(m, &t); mark.holdup != nil {
		return false, nil
	}
	moved, refusal := ps.vacate([]*model.Node{m.node}, ps.staying)
	if refusal != nil {
		// The search would find it again at once, and the mark on the node would flap.
		ps.setBack(m.node.Name, ps.waits.unneeded, refusal)
		return false, refusal
	}
	ps.receive(moved)
	ps.charge(m, &t)
	ps.spare[m.group().index]--
	if c.Started = true; c.Evictions != t.evictions {
		c.Evictions, c.waiting = t.evictions, nil
	}
	ps.list(m, stageDrain, c.reason())
	return true, nil
}
