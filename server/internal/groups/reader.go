package groups

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/source"
)

const (
	// recent is how long a read serves callers, so that they cannot multiply the provider's load.
	recent = time.Second
	// patience is how long a call to a provider holds others up. Callers then make do with the read before.
	patience = 2 * time.Second
	// firstPatience is how long the first plan waits for a provider that has a name, and so may have neighbours.
	firstPatience = 5 * time.Second
	// mostHungReads caps the goroutines lost to a provider that ignores its context.
	mostHungReads = 4
)

// reader reads one provider, one read at a time. It is the only place that waits out a slow one. The writer's lock guards it.
type reader struct {
	source source.Source
	// nudge has the reader's loop work out anew when the next read is due.
	nudge  chan struct{}
	groups map[string]*group
	// owners holds the group of each instance in the last list, by the name that its Node knows.
	owners map[string]string
	// awaited is set until plans can be made: the provider has answered, or it has a name and has had its time.
	awaited bool

	// done is closed when the read under way ends, and nil between reads.
	done chan struct{}
	// overdue is closed when that read ends, or has held its callers up for long enough.
	overdue <-chan struct{}
	cancel  context.CancelFunc
	began   time.Time
	hung    int
	// wanted is set when a write has ended since the last read began.
	wanted bool
	// count is the number of reads that have ended.
	count int

	// The rest describes the last read that ended.
	ended    time.Time
	err      error
	failures int
}

func newReader(s source.Source) *reader {
	return &reader{source: s, nudge: make(chan struct{}, 1), groups: map[string]*group{}, awaited: true}
}

// Refresh reads the providers unless that has just been done. It waits only briefly where an older read is at hand.
func (w *Writer) Refresh(ctx context.Context) error { return w.refresh(ctx, w.readers...) }

func (w *Writer) refresh(ctx context.Context, readers ...*reader) error {
	var waits []<-chan struct{}
	w.mu.Lock()
	for _, r := range readers {
		if time.Since(r.ended) >= recent && !r.paused() {
			w.beginRead(r)
			waits = append(waits, r.overdue)
		}
	}
	w.mu.Unlock()
	for _, overdue := range waits {
		select {
		case <-overdue:
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
	return nil
}

// paused reports whether the provider has asked for a pause, as a whole or for a group. Callers then cause no reads.
func (r *reader) paused() bool {
	for _, g := range r.groups {
		if g.throttled() {
			return time.Now().Before(r.nextRead())
		}
	}
	return errors.Is(r.err, cloudprovider.ErrThrottled) && time.Now().Before(r.nextRead())
}

// readAnew waits for a read that begins after this call. While the provider refuses all reads as too frequent, its refusal stands in for one.
func (w *Writer) readAnew(ctx context.Context, r *reader) error {
	w.mu.Lock()
	needed := r.count + 1
	// The read under way, if any, is too old.
	if r.done != nil {
		needed++
	}
	for r.count < needed && (r.err == nil || !r.paused()) {
		done := w.beginRead(r)
		w.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
		w.mu.Lock()
	}
	w.mu.Unlock()
	return nil
}

// beginRead starts a read unless one is under way. The read outlives the caller, since others share it.
func (w *Writer) beginRead(r *reader) <-chan struct{} {
	if r.done != nil {
		return r.done
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.done, r.cancel, r.began, r.wanted = make(chan struct{}), cancel, time.Now(), false
	r.overdue = r.done
	switch {
	case !r.awaited:
		r.overdue = w.waitOut(r, r.done, patience)
	case r.source.Name != "":
		r.overdue = w.waitOut(r, r.done, firstPatience)
	}
	go w.read(ctx, r, r.hung >= mostHungReads)
	return r.done
}

// waitOut returns a channel that is closed when a read is done or its time is up.
// Plans then go ahead without a provider that has never answered.
func (w *Writer) waitOut(r *reader, done <-chan struct{}, limit time.Duration) <-chan struct{} {
	overdue := make(chan struct{})
	go func() {
		defer close(overdue)
		select {
		case <-done:
		case <-time.After(limit):
			w.mu.Lock()
			defer w.mu.Unlock()
			if r.awaited {
				w.publish(w.failAll(r, fmt.Errorf("provider %q: no answer yet", r.source.Name), time.Now())...)
			}
		}
	}()
	return overdue
}

func (w *Writer) read(ctx context.Context, r *reader, stuck bool) {
	var listed list
	err := fmt.Errorf("%d earlier reads have never returned", mostHungReads)
	if !stuck {
		listed, err = w.fetch(ctx, r)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() == nil {
		w.absorb(r, listed, err)
	}
	r.count++
	r.cancel()
	close(r.done)
	r.done = nil
	r.reschedule()
}

func (w *Writer) fetch(ctx context.Context, r *reader) (list, error) {
	reply := make(chan []cloudprovider.NodeGroup, 1)
	hung, err := w.call(ctx, "read", r.source.Limit(), func(ctx context.Context) error {
		groups, err := r.source.NodeGroups(ctx)
		reply <- groups
		return err
	})
	if hung != nil {
		w.whileHung(hung, func() { r.hung++ }, func() { r.hung-- })
	}
	if err != nil {
		return list{}, err
	}
	return screen(<-reply, r.source.Name, w.catalogues(r))
}

// catalogues returns those that have been screened already, by group ID.
func (w *Writer) catalogues(r *reader) map[string]*catalogue {
	w.mu.Lock()
	defer w.mu.Unlock()
	known := map[string]*catalogue{}
	for id, g := range r.groups {
		if g.screened != nil {
			known[id] = g.screened
		}
	}
	return known
}
