package retry

import (
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

var start = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func TestPausesStartAfterTheFreeFailuresAndDoubleToTheLongest(t *testing.T) {
	var l Ledger
	policy := Policy{Free: 1, Pause: time.Minute, Longest: 3 * time.Minute, Memory: time.Hour}
	var pauses []float64
	now := start
	for range 5 {
		l.Fail(stored.Retry{Action: stored.Grow, Scope: "g", Time: now}, policy)
		until := l.Get(stored.Grow, "g").Until
		if until.After(now) && l.Fail(stored.Retry{Action: stored.Grow, Scope: "g", Time: until.Add(-time.Second)}, policy) {
			t.Error("a failure during the pause was counted")
		}
		pauses = append(pauses, until.Sub(now).Minutes())
		now = until
	}
	if want := []float64{0, 1, 2, 3, 3}; !slices.Equal(pauses, want) {
		t.Errorf("the pauses are %v minutes, want %v", pauses, want)
	}
	if l.Bars(stored.Grow, "g", now) || l.Bars(stored.Grow, "other", start) || l.Bars(stored.Cancel, "g", start) {
		t.Error("the record bars another time, scope or action")
	}
	l.Expire(now.Add(time.Hour - time.Second))
	if l.Empty() {
		t.Error("the record was forgotten early")
	}
	l.Expire(now.Add(time.Hour))
	if !l.Empty() {
		t.Error("the record was not forgotten")
	}
}

func TestOnlyWhatHoldsBackOrdersGoesIntoTheNote(t *testing.T) {
	var l Ledger
	l.Fail(stored.Retry{Action: stored.Remove, Scope: "n", Time: start}, Policy{Pause: time.Minute})
	if l.Revision != 0 {
		t.Error("a failed removal changed the note")
	}
	l.Fail(stored.Retry{Action: stored.Grow, Scope: "g", Time: start}, Policy{Pause: time.Minute})
	var memory stored.Memory
	l.Save(&memory)
	l.Load(&stored.Memory{Lessons: memory.Lessons})
	if !l.Bars(stored.Grow, "g", start) || l.Bars(stored.Remove, "n", start) {
		t.Errorf("the note holds %v", memory.Lessons.Retries)
	}
}
