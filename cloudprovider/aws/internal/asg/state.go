package asg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// lagWait is how long reads are taken to lag behind a write. AWS states no bound.
const lagWait = time.Minute

// state is what is remembered of one group between calls. Its holder has the turn.
// All of it guards against lag or saves calls, so a restart may lose it.
type state struct {
	turn chan struct{}
	// event is that of the latest write or reading. An older reading is of no use.
	event int64

	// changes are the recent ones of the desired capacity, oldest first.
	changes []change
	// terminated says when each instance's termination was accepted, and doubted when one got no answer.
	terminated, doubted map[string]time.Time
	// seen says when each instance was first listed.
	seen map[string]time.Time
	// rebalanceDenied is when AZRebalance could not be suspended.
	rebalanceDenied time.Time

	shortfall
}

type change struct {
	from, to int
	at       time.Time
}

func (g *Groups) lock(ctx context.Context, name string) (*state, error) {
	g.mu.Lock()
	s := g.states[name]
	if s == nil {
		s = &state{turn: make(chan struct{}, 1), terminated: map[string]time.Time{}, doubted: map[string]time.Time{}}
		g.states[name] = s
	}
	g.mu.Unlock()
	select {
	case s.turn <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("another call for group %q has not ended: %w", name, ctx.Err())
	}
}

func (s *state) unlock() { <-s.turn }

func (s *state) expire(now time.Time) {
	s.changes = slices.DeleteFunc(s.changes, func(c change) bool { return now.Sub(c.at) > lagWait })
	maps.DeleteFunc(s.doubted, func(_ string, at time.Time) bool { return now.Sub(at) > lagWait })
	// An instance never comes back from termination, and a second one could lower the capacity again.
	maps.DeleteFunc(s.terminated, func(_ string, at time.Time) bool { return now.Sub(at) > time.Hour })
}

// desired returns the latest capacity written if the one read is an earlier one.
func (s *state) desired(read int) (capacity int, lagging bool) {
	if !slices.ContainsFunc(s.changes, func(c change) bool { return c.from == read }) {
		return read, false
	}
	latest := s.changes[len(s.changes)-1].to
	return latest, latest != read
}
