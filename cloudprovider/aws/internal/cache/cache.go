// Package cache keeps what AWS says of things that seldom change, so that listing groups does not wait for it.
package cache

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const (
	// loadTimeout allows for every page of a region's price list.
	loadTimeout = time.Minute
	// retryAfter is how long a failure stands.
	retryAfter = 30 * time.Second
)

// ErrPending means that the first load has not ended.
var ErrPending = errors.New("AWS has not answered yet")

// Cache loads each key once at a time. Only the first load is waited for, and later ones happen in the background.
type Cache[K comparable, V any] struct {
	life time.Duration
	now  func() time.Time
	load func(context.Context, K) (V, error)

	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	// loaded is closed when the first load has ended.
	loaded  chan struct{}
	loading bool
	expires time.Time
	good    bool
	value   V
	err     error
}

func New[K comparable, V any](life time.Duration, now func() time.Time, load func(context.Context, K) (V, error)) *Cache[K, V] {
	return &Cache[K, V]{life: life, now: now, load: load, entries: map[K]*entry[V]{}}
}

// Get returns the latest answer. A good one outlasts an outage, but not the news that a setting is wrong.
func (c *Cache[K, V]) Get(ctx context.Context, key K) (V, error) {
	e := c.freshen(ctx, key)
	select {
	case <-e.loaded:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !e.good && e.err == nil {
		return e.value, ErrPending
	}
	return e.value, e.err
}

func (c *Cache[K, V]) freshen(ctx context.Context, key K) *entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, known := c.entries[key]
	if !known {
		e = &entry[V]{loaded: make(chan struct{})}
		c.entries[key] = e
	}
	if e.loading || c.now().Before(e.expires) {
		return e
	}
	e.loading = true
	go func() {
		c.fill(context.WithoutCancel(ctx), key, e)
		if !known {
			close(e.loaded)
		}
	}()
	return e
}

func (c *Cache[K, V]) fill(ctx context.Context, key K, e *entry[V]) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	value, err := c.load(ctx, key)
	c.mu.Lock()
	defer c.mu.Unlock()
	e.loading, e.expires = false, c.now().Add(retryAfter)
	switch {
	case err == nil:
		e.good, e.value, e.err, e.expires = true, value, nil, c.now().Add(c.life)
	case !e.good || errors.Is(err, cloudprovider.ErrMisconfigured):
		e.good, e.value, e.err = false, value, err
	}
}
