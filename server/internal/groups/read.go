package groups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	readTimeout = 30 * time.Second
	// recent is how long a read serves callers, so that they cannot multiply the provider's load.
	recent = time.Second
	// patience is how long a caller waits for a newer read while it has an older one. A provider
	// that is slow over one group must not hold up the others.
	patience = 2 * time.Second
	// mostHungReads caps the goroutines lost to a provider that ignores its context.
	mostHungReads = 4
	// unlistedWait is how long a group that drops out of the list is reported before it is forgotten.
	unlistedWait = 5 * time.Minute
)

type readState struct {
	// done is closed when the read under way ends, and nil between reads.
	done   chan struct{}
	cancel context.CancelFunc
	hung   int
	// wanted is set when a write has ended since the last read began.
	wanted bool
	// count is the number of reads that have ended.
	count int

	// The rest describes the last read that ended.
	ended    time.Time
	err      error
	failures int
}

// Refresh reads the groups unless that has just been done. It waits only briefly if an older read is at hand.
func (w *Writer) Refresh(ctx context.Context) error {
	oldest := time.Now().Add(-recent)
	wait := func(ctx context.Context) error {
		return w.readUntil(ctx, func() bool { return w.reads.ended.After(oldest) })
	}
	if w.View().Known {
		return patiently(ctx, wait)
	}
	return wait(ctx)
}

// patiently runs wait, but gives up on it without an error when the patience runs out.
func patiently(ctx context.Context, wait func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := wait(bounded); ctx.Err() != nil {
		return err
	}
	return nil
}

// readAnew waits for a read that begins after this call.
func (w *Writer) readAnew(ctx context.Context) error {
	w.mu.Lock()
	// The read under way, if any, is too old.
	needed := 1
	if w.reads.done != nil {
		needed++
	}
	needed += w.reads.count
	w.mu.Unlock()
	return w.readUntil(ctx, func() bool { return w.reads.count >= needed })
}

// readUntil starts or joins reads until enough, which runs under the lock, is content.
// While the provider asks for a pause, its refusal stands in for a read.
func (w *Writer) readUntil(ctx context.Context, enough func() bool) error {
	for {
		w.mu.Lock()
		if enough() || errors.Is(w.reads.err, cloudprovider.ErrThrottled) && time.Now().Before(w.nextRead()) {
			w.mu.Unlock()
			return nil
		}
		done := w.beginRead()
		w.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// beginRead starts a read unless one is under way. The read outlives the caller, since others share it.
func (w *Writer) beginRead() <-chan struct{} {
	if w.reads.done == nil {
		ctx, cancel := context.WithCancel(context.Background())
		w.reads.done, w.reads.cancel, w.reads.wanted = make(chan struct{}), cancel, false
		go w.read(ctx, w.reads.hung >= mostHungReads)
	}
	return w.reads.done
}

func (w *Writer) read(ctx context.Context, stuck bool) {
	began := time.Now()
	var listed []listing
	err := fmt.Errorf("%d earlier reads have never returned", mostHungReads)
	if !stuck {
		listed, err = w.fetch(ctx)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() == nil {
		w.absorb(listed, err, began)
	}
	w.reads.count++
	w.reads.cancel()
	close(w.reads.done)
	w.reads.done = nil
	w.reschedule()
}

func (w *Writer) fetch(ctx context.Context) ([]listing, error) {
	reply := make(chan []cloudprovider.NodeGroup, 1)
	hung, err := w.call(ctx, "read", readTimeout, func(ctx context.Context) error {
		groups, err := w.provider.NodeGroups(ctx)
		reply <- groups
		return err
	})
	if hung != nil {
		w.whileHung(hung, func() { w.reads.hung++ }, func() { w.reads.hung-- })
	}
	if err != nil {
		return nil, err
	}
	return screen(<-reply)
}

func (w *Writer) absorb(listed []listing, err error, began time.Time) {
	now := time.Now()
	if err != nil && w.reads.err == nil {
		w.log.Warn("the provider cannot be read", "error", err)
	}
	w.reads.ended, w.reads.err = now, err
	if err != nil {
		w.reads.failures++
		for _, g := range w.groups {
			g.fail(err, now)
		}
	} else {
		w.reads.failures = 0
		w.merge(listed, began, now)
	}
	w.publish(slices.Collect(maps.Values(w.groups))...)
}

func (w *Writer) merge(listed []listing, began, now time.Time) {
	unlisted := maps.Clone(w.groups)
	for _, l := range listed {
		delete(unlisted, l.id)
		g := w.groups[l.id]
		if g == nil {
			g = newGroup(l.id)
			w.groups[l.id] = g
		}
		g.unlisted = time.Time{}
		if l.err == nil {
			l.err = g.doubt(l.group, now)
		}
		if l.err != nil {
			g.fail(l.err, now)
			continue
		}
		w.inherit(g)
		g.accept(l.group, began, now)
	}
	for id, g := range unlisted {
		if g.unlisted.IsZero() {
			g.unlisted = now
		}
		if g.read == nil || now.Sub(g.unlisted) >= unlistedWait {
			delete(w.groups, id)
			continue
		}
		g.fail(fmt.Errorf("%w: the provider no longer lists this group", cloudprovider.ErrNotFound), now)
	}
}

func (g *group) accept(read *plimsollv1.NodeGroup, began, now time.Time) {
	dateFailures(read, g.read, now)
	g.read, g.failure, g.failures = read, nil, 0

	unconfirmed, uncertain := len(g.steps)+len(g.deletions), g.uncertain()
	for _, s := range g.catchUp(read, began) {
		if s.to > s.from && s.to > read.GetTargetSize() && s.certainty != Intended {
			g.growthFailure = failureAt(fmt.Errorf("%w: a target of %d was sent and still reads %d", cloudprovider.ErrOutcomeUnknown, s.to, read.GetTargetSize()), now)
		}
	}
	g.rewritten = g.rewritten || unconfirmed != len(g.steps)+len(g.deletions) || uncertain != g.uncertain()
}

// dateFailures gives each failed instance the time at which a read first showed it so.
func dateFailures(read, before *plimsollv1.NodeGroup, now time.Time) {
	var earlier map[string]*plimsollv1.Instance
	for _, instance := range read.GetInstances() {
		if instance.GetFailure() == nil {
			continue
		}
		if earlier == nil {
			earlier = instancesByID(before)
		}
		if instance.Failure.Time = earlier[instance.GetId()].GetFailure().GetTime(); instance.Failure.Time == nil {
			instance.Failure.Time = timestamppb.New(now)
		}
	}
}
