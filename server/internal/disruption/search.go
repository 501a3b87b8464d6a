package disruption

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// sliceWork is the work of one slice, in units of about 50 ns. Work is counted, not timed, so results repeat.
const sliceWork = 20_000

// search looks for savings between passes, a slice at a time. It only proposes, so safety never rests on it.
type search struct {
	// stale is set if something has changed since the last round began, which was at began.
	stale bool
	began time.Time
	// recheckAt is when time alone may change what the last round found.
	recheckAt time.Time
	round     *round
	// verdicts holds, by name, why each node stays that nothing on it keeps. The digest stands for the reasons of all nodes.
	verdicts map[string]*plimsollv1.Reason
	digest   uint64
	// situation is that of the last round.
	situation uint64
}

// InvalidateSearch calls for another round, once the present one has ended.
func (d *Disrupter) InvalidateSearch() { d.search.stale = true }

// AbandonSearch drops the round under way, whose groups or settings no longer hold.
func (d *Disrupter) AbandonSearch() { d.search.round = nil }

// InterruptSearch follows a rollback of the model. The round builds its what-if again when it goes on.
func (d *Disrupter) InterruptSearch() {
	if r := d.search.round; r != nil {
		r.lineup = nil
	}
}

func (d *Disrupter) Searching() bool { return d.search.round != nil }

// SearchOutdated reports whether a round could find anything else than the last did.
func (d *Disrupter) SearchOutdated() bool {
	s := &d.search
	return s.round != nil || s.stale || (!s.recheckAt.IsZero() && !s.recheckAt.After(d.alarm.Now))
}

// SearchDue returns when the next round should begin, or zero for never.
func (d *Disrupter) SearchDue() time.Time {
	s := &d.search
	soonest := s.began.Add(d.waits.Search)
	if s.stale || (!s.recheckAt.IsZero() && s.recheckAt.Before(soonest)) {
		return soonest
	}
	return s.recheckAt
}

// Search works on the round for one slice, on top of a pass's what-if, and begins one if need be.
// Once it reports that the round has ended, its findings are commands, and the caller rolls the model back.
func (p *Pass) Search(now time.Time) (ended bool) {
	d, s := p.d, &p.d.search
	if s.round == nil {
		s.round = d.newRound()
		s.stale, s.began = false, now
	}
	r := s.round
	r.pass = p
	for work := 0; work < sliceWork && r.step != nil; {
		work += r.step(r)
	}
	if r.step != nil {
		return false
	}
	r.noteWithdrawn()
	unneeded, cheaper := d.queue(stored.CauseUnneeded), d.queue(stored.CauseCheaper)
	unneeded.commands = r.unneededCommands(unneeded.commands)
	cheaper.commands = append(slices.DeleteFunc(cheaper.commands, func(c *command) bool { return !c.ordered() }), r.replacements...)
	*s = search{stale: s.stale, began: s.began, recheckAt: r.recheckAt, verdicts: r.verdicts, digest: r.digest, situation: r.situation}
	for name, verdict := range r.verdicts {
		s.digest += reason.Digest(name, verdict.GetCode())
	}
	return true
}
