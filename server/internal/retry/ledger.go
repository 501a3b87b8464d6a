// Package retry is the planner's one memory of what not to try again yet: by action and scope, with a count, an end and a reason.
package retry

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// longestMessage keeps others' words from swelling the note.
const longestMessage = 300

// Policy says how long failures bar an action.
type Policy struct {
	// Free is how many failures in a row bar nothing.
	Free int
	// Pause follows the first failure after those, and doubles with each further one up to Longest.
	Pause, Longest time.Duration
	// Memory is how long after the pause the failures are still counted.
	Memory time.Duration
}

type key struct {
	action stored.Action
	scope  string
}

// Ledger holds what has failed lately.
type Ledger struct {
	// Revision rises with each change that the note should show.
	Revision uint64
	entries  map[key]stored.Retry
}

// Get returns the record of an action in a scope. It is zero if there is none.
func (l *Ledger) Get(action stored.Action, scope string) stored.Retry {
	return l.entries[key{action, scope}]
}

func (l *Ledger) Empty() bool { return len(l.entries) == 0 }

// Bars reports whether the action must not be tried now.
func (l *Ledger) Bars(action stored.Action, scope string, now time.Time) bool {
	return !l.Empty() && l.Get(action, scope).Until.After(now)
}

// Fail counts a failure at its Time, and reports whether it did. Failures during a pause belong to the same episode.
// One that comes with evidence bars the action until the caller finds that out of date, and clears it.
func (l *Ledger) Fail(failure stored.Retry, policy Policy) bool {
	last := l.Get(failure.Action, failure.Scope)
	if last.Count > 0 && last.Until.After(failure.Time) {
		return false
	}
	const mostCounted = 32
	failure.Count = min(max(last.Count, 0)+1, mostCounted)
	var pause time.Duration
	for range failure.Count - policy.Free {
		pause = max(min(2*pause, policy.Longest), policy.Pause)
	}
	failure.Until = failure.Time.Add(pause)
	failure.Expires = failure.Until.Add(policy.Memory)
	if failure.Under != nil {
		failure.Expires = stored.Never
		if failure.Count > policy.Free {
			failure.Until = stored.Never
		}
	}
	l.Put(failure)
	return true
}

// Put replaces a record.
func (l *Ledger) Put(entry stored.Retry) {
	if l.entries == nil {
		l.entries = map[key]stored.Retry{}
	}
	entry.Message = excerpt.Of(entry.Message, longestMessage)
	l.entries[key{entry.Action, entry.Scope}] = entry
	l.noteChange(entry.Action)
}

// Clear forgets an action's failures in a scope.
func (l *Ledger) Clear(action stored.Action, scope string) {
	if _, known := l.entries[key{action, scope}]; known {
		delete(l.entries, key{action, scope})
		l.noteChange(action)
	}
}

// Under returns the records of an action whose scopes begin with a prefix, the oldest failure first.
func (l *Ledger) Under(action stored.Action, prefix string) (found []stored.Retry) {
	for _, entry := range l.entries {
		if entry.Action == action && strings.HasPrefix(entry.Scope, prefix) {
			found = append(found, entry)
		}
	}
	slices.SortFunc(found, func(a, b stored.Retry) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Scope, b.Scope)) })
	return found
}

// ClearFunc forgets the records that a function picks.
func (l *Ledger) ClearFunc(over func(*stored.Retry) bool) {
	for _, entry := range l.entries {
		if over(&entry) {
			l.Clear(entry.Action, entry.Scope)
		}
	}
}

// Expire forgets the records whose time is up.
func (l *Ledger) Expire(now time.Time) {
	l.ClearFunc(func(entry *stored.Retry) bool { return !entry.Expires.After(now) })
}

// outlivesRestart picks the actions that order nodes. To repeat one of those costs money.
func outlivesRestart(action stored.Action) bool {
	return action == stored.Grow || action == stored.GrowZone || action == stored.Launch || action == stored.Boot ||
		action == stored.Place || action == stored.Cure || action == stored.Prefer
}

func (l *Ledger) noteChange(action stored.Action) {
	if outlivesRestart(action) {
		l.Revision++
	}
}

// Save writes the records, in a fixed order.
func (l *Ledger) Save(memory *stored.Memory) {
	for _, entry := range slices.SortedFunc(maps.Values(l.entries), func(a, b stored.Retry) int {
		return cmp.Or(cmp.Compare(a.Action, b.Action), cmp.Compare(a.Scope, b.Scope))
	}) {
		if outlivesRestart(entry.Action) {
			memory.Lessons.Retries = append(memory.Lessons.Retries, entry)
		} else {
			memory.Timers.Retries = append(memory.Timers.Retries, entry)
		}
	}
}

// Load replaces the records.
func (l *Ledger) Load(memory *stored.Memory) {
	clear(l.entries)
	for _, entry := range slices.Concat(memory.Lessons.Retries, memory.Timers.Retries) {
		l.Put(entry)
	}
}
