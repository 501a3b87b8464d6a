// Package work lets a caller cut a long computation short, without the computation reading a clock.
package work

// Interval is the number of steps between two checks. A step takes about ten nanoseconds.
const Interval = 1 << 14

// Meter counts the steps of one goroutine. A nil Meter counts nothing and never stops.
type Meter struct {
	check func(steps int64) error
	// steps were spent up to the last check, and due more may be before the next.
	steps   int64
	due     int
	stopped error
}

// Run calls compute, and abandons it once check returns an error. Whatever compute was changing is
// then half changed, and must be dropped.
//
// It unwinds by a panic, as encoding/json does, because the loops that spend steps lie many calls deep
// in code that has no other way to fail.
func Run(check func(steps int64) error, compute func(*Meter) error) (err error) {
	m := &Meter{check: check, due: Interval}
	defer func() {
		if m.stopped != nil {
			_ = recover()
			err = m.stopped
		}
	}()
	return compute(m)
}

// Spend counts steps. It does not return if the computation is to stop.
func (m *Meter) Spend(steps int) {
	if m == nil {
		return
	}
	m.due -= steps
	if m.due < 0 {
		m.checkpoint()
	}
}

func (m *Meter) checkpoint() {
	m.steps += int64(Interval - m.due)
	if m.stopped == nil {
		m.stopped = m.check(m.steps)
	}
	if m.stopped != nil {
		panic(m.stopped)
	}
	m.due = Interval
}
