package work

import (
	"errors"
	"testing"
)

var errEnough = errors.New("enough")

func TestAnEndlessLoopStopsWithinOneIntervalOfItsLimit(t *testing.T) {
	const limit = 5 * Interval / 2
	check := func(steps int64) error {
		if steps > limit {
			return errEnough
		}
		return nil
	}
	done := 0
	err := Run(check, func(m *Meter) error {
		// Tidying up may spend steps too.
		defer m.Spend(1)
		for {
			m.Spend(1)
			done++
		}
	})
	if !errors.Is(err, errEnough) || done < limit || done > limit+Interval {
		t.Errorf("got %v after %d steps", err, done)
	}
}

func TestAPanicOfTheComputationsOwnIsNotHidden(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "a bug" {
			t.Errorf("recovered %v", cause)
		}
	}()
	_ = Run(func(int64) error { return nil }, func(m *Meter) error {
		m.Spend(1)
		panic("a bug")
	})
}
