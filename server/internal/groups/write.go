package groups

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const writeTimeout = 20 * time.Second

// takeTurn waits until the group has no other write, and none of unknown outcome. The caller ends the turn.
func (w *Writer) takeTurn(ctx context.Context, id string) (*group, error) {
	if err := w.Refresh(ctx); err != nil {
		return nil, err
	}
	w.mu.Lock()
	g, readErr := w.groups[id], w.reads.err
	w.mu.Unlock()
	switch {
	case g == nil && readErr != nil:
		return nil, wire.Errorf(wire.GroupUnreadable, "group_id: %q cannot be read: %v", id, readErr)
	case g == nil:
		return nil, wire.Errorf(wire.GroupNotFound, "group_id: there is no group %q", id)
	}
	select {
	case g.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	if err := w.settle(ctx, g); err != nil {
		g.endTurn()
		return nil, err
	}
	return g, nil
}

func (g *group) endTurn() { <-g.turn }

// settle reads until the outcome of the group's last write is known.
func (w *Writer) settle(ctx context.Context, g *group) error {
	for {
		if _, err := w.readable(g); err != nil || !w.uncertain(g) {
			return err
		}
		select {
		case <-time.After(quickPause):
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
		if err := w.Refresh(ctx); err != nil {
			return err
		}
	}
}

func (w *Writer) uncertain(g *group) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return g.uncertain()
}

// readable returns the group as it is shown now, unless it carries an error.
func (w *Writer) readable(g *group) (*plimsollv1.NodeGroup, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if failure := g.shown.GetError(); failure != nil {
		return nil, wire.Errorf(wire.GroupUnreadable, "group_id: %q cannot be read: %s", g.id, failure.GetMessage())
	}
	return g.shown, nil
}

// write makes one call to the provider and lays it over the group. The call outlives a caller
// that gives up, since cutting it short would only turn a known outcome into an unknown one.
func (w *Writer) write(ctx context.Context, g *group, s step) (revision string, err error) {
	if err := w.beginWrite(g, s); err != nil {
		return "", err
	}
	defer w.writes.Done()

	method, do := "resize", func(ctx context.Context) error { return w.provider.Resize(ctx, g.id, int(s.from), int(s.to)) }
	if s.instance != "" {
		method, do = "delete", func(ctx context.Context) error { return w.provider.Delete(ctx, g.id, s.instance) }
	}
	hung, err := w.call(context.WithoutCancel(ctx), method, writeTimeout, do)
	if hung != nil {
		failure := failureAt(errors.New("a write to this group has never returned"), time.Now())
		w.whileHung(hung, func() { g.hung = failure }, func() { g.hung = nil; w.publish(g) })
	}
	revision = w.endWrite(g, s, err)
	if certaintyOf(err) == Unknown {
		if shown := w.lookFor(ctx, g, s); shown != nil {
			return shown.GetRevision(), nil
		}
	}
	return revision, wire.EncodeError(err)
}

func (w *Writer) beginWrite(g *group, s step) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return wire.Errorf(wire.ShuttingDown, "the backend is shutting down, and wrote nothing")
	}
	if wait := time.Until(g.throttledUntil); wait > 0 {
		return wire.Errorf(wire.Throttled, "the provider has throttled writes to group %q; wait %s", g.id, wait.Round(time.Millisecond))
	}
	if s.instance != "" {
		g.deletions[s.instance] = deletion{certainty: sending}
	}
	w.writes.Add(1)
	return nil
}

func (w *Writer) endWrite(g *group, s step, err error) (revision string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s.at, s.certainty = time.Now(), certaintyOf(err)
	if s.certainty == refused {
		g.recordRefusal(s, err)
	} else {
		g.record(s)
		g.revised, g.throttles, g.written = true, 0, s.at
	}
	// A run of deletions does not earn a read each. A conflict shows that the last read is out of date.
	if s.instance == "" && s.certainty != refused || errors.Is(err, cloudprovider.ErrConflict) {
		w.reads.wanted = true
	}
	w.publish(g)
	w.reschedule()
	return g.shown.GetRevision()
}

// record adds a write that has, or may have, taken effect. A possible order is shown as made, so that
// nothing is bought twice; a possible deletion is not, so that it is asked for again.
func (g *group) record(s step) {
	if s.instance != "" {
		g.deletions[s.instance] = deletion{s.certainty, s.at}
	}
	if s.from != s.to && (s.instance == "" || s.certainty == Accepted) {
		g.steps = append(g.steps, s)
	}
	g.rewritten = true
}

func (g *group) recordRefusal(s step, err error) {
	delete(g.deletions, s.instance)
	if errors.Is(err, cloudprovider.ErrThrottled) {
		g.throttles++
		g.throttledUntil = s.at.Add(backOff(pendingPause, g.throttles, longestPause))
	}
	if s.to > s.from && !errors.Is(err, cloudprovider.ErrConflict) {
		g.growthFailure = failureAt(err, s.at)
	}
}

// lookFor returns the group if a new read shows a write whose reply was lost, and otherwise nil.
func (w *Writer) lookFor(ctx context.Context, g *group, s step) *plimsollv1.NodeGroup {
	if patiently(ctx, w.readAnew) != nil {
		return nil
	}
	shown, err := w.readable(g)
	if err != nil || w.uncertain(g) {
		return nil
	}
	if s.instance == "" && shown.GetTargetSize() == s.to || s.instance != "" && gone(findInstance(shown, s.instance)) {
		return shown
	}
	return nil
}

func certaintyOf(err error) Certainty {
	switch {
	case err == nil:
		return Accepted
	case wire.LeavesOutcomeUnknown(err):
		return Unknown
	}
	return refused
}
