package devices

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyASearchThatRanOutOfTimeIsTriedOnceMore(t *testing.T) {
	for name, test := range map[string]struct {
		// slow is how many of the tries outlast the limit.
		slow, tries int
		failure     error
	}{
		"quick":           {slow: 0, tries: 1},
		"a failed search": {slow: 0, tries: 1, failure: errors.New("a bad selector")},
		"a stall":         {slow: 1, tries: 2},
		"exponential":     {slow: 9, tries: 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			withinLimit(func(ctx context.Context) error {
				if tries++; tries <= test.slow {
					time.Sleep(2 * allocationLimit)
				}
				return errors.Join(test.failure, ctx.Err())
			})
			if tries != test.tries {
				t.Errorf("%s: %d tries, want %d", name, tries, test.tries)
			}
		})
	}
}
