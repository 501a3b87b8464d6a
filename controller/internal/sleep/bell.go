package sleep

import (
	"context"
	"time"
)

// Bell wakes one waiter. Rings that come before it looks count as one.
type Bell chan struct{}

// NewBell returns a bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait reports whether the bell rang before the context ended. After the end it leaves a ring unheard.
func (b Bell) Wait(ctx context.Context) (rang bool) {
	if ctx.Err() != nil {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-b:
		return true
	}
}

// WaitAtMost returns once the bell rings, the time is up or the context ends. It reports whether the context is still alive.
func (b Bell) WaitAtMost(ctx context.Context, limit time.Duration) (alive bool) {
	select {
	case <-ctx.Done():
	case <-b:
	case <-time.After(limit):
	}
	return ctx.Err() == nil
}
