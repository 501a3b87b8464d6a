package metricsapi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	poll     = 3 * time.Second
	interval = 15 * time.Second
)

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// sources answers each read with its number, and never those of a query that hangs.
type sources struct {
	mu                    sync.Mutex
	reads                 map[query]int
	hangs                 func(query) bool
	underWay, mostAtATime int
}

func (s *sources) fetch(ctx context.Context, q query) (*indexed, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads[q]++
	if s.hangs == nil || !s.hangs(q) {
		return &indexed{values: []string{fmt.Sprint(s.reads[q])}}, nil
	}
	s.underWay++
	s.mostAtATime = max(s.mostAtATime, s.underWay)
	s.mu.Unlock()
	<-ctx.Done()
	s.mu.Lock()
	s.underWay--
	return nil, ctx.Err()
}

func outcome(found *indexed, err error) string {
	switch {
	case errors.Is(err, ErrPending):
		return "pending"
	case errors.Is(err, context.DeadlineExceeded):
		return "failed"
	default:
		return found.values[0]
	}
}

// watch asks once in each poll.
func watch(ctx context.Context, c *cache, q query, polls int) string {
	var outcomes []string
	for range polls {
		start := time.Now()
		c.sweep(start)
		outcomes = append(outcomes, outcome(c.get(ctx, q, start)))
		time.Sleep(time.Until(start.Add(poll)))
	}
	return strings.Join(outcomes, " ")
}

func TestPaidSourcesAreReadOnceInAnInterval(t *testing.T) {
	for group, want := range map[string]string{resourceGroup: "1 2 3 4 5 6 7", customGroup: "1 1 1 1 1 2 2", externalGroup: "1 1 1 1 1 2 2"} {
		synctest.Test(t, func(t *testing.T) {
			c := newCache((&sources{reads: map[query]int{}}).fetch, interval)
			if got := watch(t.Context(), c, query{group: group}, 7); got != want {
				t.Errorf("%s gave the reads %s, want %s", group, got, want)
			}
			if c.sweep(time.Now().Add(2 * forgetAfter)); len(c.entries) > 0 {
				t.Errorf("%s: an answer that nobody asks for is kept", group)
			}
		})
	}
}

func TestAnOldAnswerServesOnlyUntilTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &sources{reads: map[query]int{}}
		s.hangs = func(q query) bool { return s.reads[q] == 1 || s.reads[q] == 3 }
		const want = "pending pending pending pending failed 2 2 2 2 2 2 2 2 2 failed 4"
		if got := watch(t.Context(), newCache(s.fetch, interval), query{group: externalGroup}, 16); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestSourcesThatHangHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s := &sources{reads: map[query]int{}, hangs: func(q query) bool { return q.name != "" }}
		c := newCache(s.fetch, interval)
		usage, queue := query{group: resourceGroup}, query{group: externalGroup}
		const rounds, hanging = 40, 100
		for round := range rounds {
			start, work := time.Now(), make(chan query)
			var workers sync.WaitGroup
			for range 2 * MostWaiting {
				workers.Go(func() {
					for q := range work {
						_, _ = c.get(ctx, q, start)
					}
				})
			}
			for i := range hanging {
				work <- query{group: externalGroup, name: fmt.Sprint(i)}
			}
			work <- usage
			work <- queue
			close(work)
			workers.Wait()
			if took := time.Since(start); took >= poll {
				t.Fatalf("round %d took %s on the simulated clock", round, took)
			}
			time.Sleep(time.Until(start.Add(poll)))
			if round == rounds/2 {
				s.mu.Lock()
				s.mostAtATime = 0
				s.mu.Unlock()
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.reads[usage] != rounds || s.reads[queue] != int(rounds*poll/interval) || s.mostAtATime != laneWidth {
			t.Errorf("usage was read %d times and the queue %d, and %d reads hung at once", s.reads[usage], s.reads[queue], s.mostAtATime)
		}
	})
}
