package planner

import (
	"slices"
	"time"
)

// roll is the nodes that are counted together: those of one group, or the strays.
type roll struct {
	// group is nil for the strays.
	group *group
	// members is ordered by name once called. Until then it may hold some that have moved or left.
	members []*member
	// stale is set while the roll needs calling, and unsorted if it has taken in a member since the last call.
	stale, unsorted bool
	calls           int
	// outgoing are the members that are draining or leaving.
	outgoing []*member
	unready  int
	// calledAt is when the roll was last called, and expires when time alone may change what was found then.
	calledAt, expires time.Time
}

func (r *roll) due(now time.Time) bool {
	return r.stale || (!r.expires.IsZero() && !r.expires.After(now))
}

// call brings the list up to date and forgets the timers, which the count that follows sets again.
func (r *roll) call(now time.Time) {
	r.members = slices.DeleteFunc(r.members, func(m *member) bool { return m.roll != r })
	if r.unsorted {
		slices.SortFunc(r.members, compareMembers)
	}
	r.stale, r.unsorted, r.calls, r.calledAt, r.expires = false, false, r.calls+1, now, time.Time{}
}

// reached reports whether a moment has come, and otherwise lets the roll expire then.
func (r *roll) reached(moment time.Time) bool {
	if moment.After(r.calledAt) {
		r.expires = earlier(r.expires, moment)
		return false
	}
	return true
}

// take moves a member here, and has both this roll and its last counted again.
func (r *roll) take(m *member) {
	if r.stale = true; m.roll == r {
		return
	}
	if m.roll != nil {
		m.roll.stale = true
	}
	m.roll, r.members, r.unsorted = r, append(r.members, m), true
}
