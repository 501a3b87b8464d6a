package planner

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// listing is a node that is meant to go, as a pass found and listed it. There may be thousands,
// so later passes go by the listing alone until the node's roll is called again.
type listing struct {
	roll *roll
	call int
	id   int32
	// vetted is set once neither the node nor its group has been found to keep it.
	vetted bool
	// waiting is the node's entry in the plan until it is drained, as written for that due time, version and instance.
	waiting  *plimsollv1.Removal
	due      time.Time
	version  uint64
	instance *instance
	member   *member
}

func (l *listing) current() bool { return l.roll != nil && !l.roll.stale && l.roll.calls == l.call }

// follow brings the listing up to date, and reports whether the member is a ready one of a group.
func (l *listing) follow(m *member) bool {
	if m == nil || m.state != ready || m.instance == nil {
		return false
	}
	if m.version != l.version || m.instance != l.instance {
		l.waiting, l.version, l.instance = nil, m.version, m.instance
	}
	l.member, l.roll, l.call, l.id, l.vetted = m, m.roll, m.roll.calls, m.node.ID, false
	return true
}

// listWaiting lists a node that is not drained yet. Whoever changes the reason clears the waiting entry.
func (ps *pass) listWaiting(l *listing, due time.Time, why func() *plimsollv1.Reason) {
	if l.waiting != nil && l.due.Equal(due) {
		ps.removals = append(ps.removals, l.waiting)
		return
	}
	l.waiting, l.due = ps.list(l.member, stageWait, why()), due
	l.waiting.DueTime = timestamppb.New(due)
}

// listFinishing lists a node that is marked, and has no time at which it is due.
func (ps *pass) listFinishing(l *listing, why func() *plimsollv1.Reason) {
	if l.waiting == nil {
		m := l.member
		l.waiting = &plimsollv1.Removal{
			GroupId: m.group().id, InstanceId: m.instance.id, NodeName: m.node.Name, NodeUid: m.node.Wire.GetUid(), Stage: stageWait, Reason: why(),
		}
	}
	ps.finishing = append(ps.finishing, l.waiting)
}

// markGoing forgets the nodes that are no longer ready members of a group, and marks the rest.
// For the rest of the pass, each listing is current.
func (ps *pass) markGoing() {
	for _, r := range ps.lessons.Replacements {
		ps.markVictims(r)
	}
	ps.timers.Candidates = slices.DeleteFunc(ps.timers.Candidates, func(c *candidate) bool {
		if !c.current() {
			m := ps.memberNamed(c.Node)
			if m == nil || (m.version != c.version && m.node.Wire.GetUid() != c.UID) || !c.follow(m) {
				return true
			}
		}
		return !ps.mark(&c.listing)
	})
}

func (ps *pass) markVictims(r *replacement) {
	if len(r.victims) != len(r.Nodes) {
		r.victims = make([]listing, len(r.Nodes))
	}
	for i := 0; i < len(r.Nodes); {
		if l := &r.victims[i]; (l.current() || l.follow(ps.memberNamed(r.Nodes[i]))) && ps.mark(l) {
			i++
		} else {
			r.spareVictim(i)
		}
	}
}

// mark reports false for a node that is listed twice.
func (ps *pass) mark(l *listing) bool {
	first := !ps.avoided[l.id]
	ps.marks[l.id].going, ps.avoided[l.id] = true, true
	return first
}
