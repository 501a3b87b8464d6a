// Package timing has the planner's waits, and the alarm that wakes it when one ends.
package timing

import "time"

// Alarm tells the time of a pass, and keeps the first later moment at which something falls due.
type Alarm struct {
	Now time.Time
	// Next is zero for never.
	Next time.Time
}

// WakeAt sets the alarm, unless the moment has come or the alarm is set for sooner.
func (a *Alarm) WakeAt(moment time.Time) {
	if moment.After(a.Now) {
		a.Next = Earlier(a.Next, moment)
	}
}

// DueOrWake reports whether a moment has come, and otherwise sets the alarm for it.
func (a *Alarm) DueOrWake(moment time.Time) bool {
	a.WakeAt(moment)
	return !moment.After(a.Now)
}

// Earlier returns the earlier of two times, of which zero is never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
