package metricsapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"
)

const (
	// timeout ends a read.
	timeout = 10 * time.Second
	// patience is how long a read may keep callers, or the reads behind it, waiting.
	patience = time.Second
	// MostWaiting callers wait for reads at once. A pool of workers must be larger, so that some are always free.
	MostWaiting = 16
	// laneWidth is how many reads of one lane are started at once.
	laneWidth = 16
	// forgetAfter is how long past its interval an answer that nobody asks for is kept.
	forgetAfter = time.Minute
)

// ErrPending says that the first read of a metric is still under way.
var ErrPending = errors.New("the first read is under way")

// cache reads in the background and keeps the answers, so that a source that hangs holds up only itself.
type cache struct {
	fetch func(context.Context, query) (*indexed, error)
	// interval is how long an answer of the custom or external API serves.
	interval time.Duration
	waiting  chan struct{}

	mu      sync.Mutex
	entries map[query]*entry
	lanes   map[lane]chan struct{}
}

// lane is a queue of reads. Each API has one, and another for queries that timed out the last time.
type lane struct {
	group    string
	timedOut bool
}

// entry is the latest read of one query.
type entry struct {
	started time.Time
	reading bool
	// settled is closed once the read has ended, or has used up the callers' patience.
	settled chan struct{}
	// The outcome of the last read that ended.
	found *indexed
	err   error
}

func newCache(fetch func(context.Context, query) (*indexed, error), interval time.Duration) *cache {
	return &cache{
		fetch: fetch, interval: interval, waiting: make(chan struct{}, MostWaiting),
		entries: map[query]*entry{}, lanes: map[lane]chan struct{}{},
	}
}

// get returns the newest answer, after a short wait if a read is due. The read lasts no longer than ctx.
func (c *cache) get(ctx context.Context, q query, now time.Time) (*indexed, error) {
	e, settled := c.refresh(ctx, q, now)
	select {
	case c.waiting <- struct{}{}:
		<-settled
		<-c.waiting
	default:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.reading && now.Sub(e.started) >= timeout {
		e.found, e.err = nil, fmt.Errorf("%s: no answer in %s: %w", q.group, timeout, context.DeadlineExceeded)
	}
	return e.found, e.err
}

// refresh starts a read if one is due.
func (c *cache) refresh(ctx context.Context, q query, now time.Time) (e *entry, settled <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e = c.entries[q]; e == nil {
		e = &entry{err: ErrPending}
		c.entries[q] = e
	} else if e.reading || now.Sub(e.started).Abs() < c.lifetime(q) { // A clock may be set back.
		return e, e.settled
	}
	queue := lane{q.group, errors.Is(e.err, context.DeadlineExceeded)}
	if c.lanes[queue] == nil {
		c.lanes[queue] = make(chan struct{}, laneWidth)
	}
	e.started, e.reading, e.settled = now, true, make(chan struct{})
	go c.read(ctx, q, e, c.lanes[queue], queue.timedOut)
	return e, e.settled
}

// lifetime is how long an answer serves. Resource usage costs nothing to read, so each batch has its own.
func (c *cache) lifetime(q query) time.Duration {
	if q.group == resourceGroup {
		return time.Nanosecond
	}
	return c.interval
}

func (c *cache) read(ctx context.Context, q query, e *entry, queue chan struct{}, timedOut bool) {
	settled := e.settled
	settle := sync.OnceFunc(func() { close(settled) })
	defer settle()
	defer time.AfterFunc(patience, settle).Stop()

	queue <- struct{}{}
	leave := sync.OnceFunc(func() { <-queue })
	defer leave()
	// A read that starts to hang makes way. Those known to hang do not, or they would fill the API server.
	if !timedOut {
		defer time.AfterFunc(patience, leave).Stop()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := c.fetch(ctx, q)

	c.mu.Lock()
	defer c.mu.Unlock()
	e.reading, e.found, e.err = false, found, err
}

// sweep forgets the queries that are no longer asked.
func (c *cache) sweep(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(q query, e *entry) bool {
		return !e.reading && now.Sub(e.started) > c.lifetime(q)+forgetAfter
	})
}
