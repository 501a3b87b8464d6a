package groups

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// longestSettling is how long a write waits for the outcome of the one before. After that its plan may be out of date.
	longestSettling = 20 * time.Second
	// promptWrite is how long an order's call may run before the order is shown, which the next plan waits for.
	promptWrite = 100 * time.Millisecond
)

// takeTurn waits until the group has no other write, and none of unknown outcome. The caller ends the turn.
func (w *Writer) takeTurn(ctx context.Context, id string) (*group, error) {
	g, err := w.find(ctx, id)
	if err != nil {
		return nil, err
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

// find returns a group, after a recent read of its own provider.
func (w *Writer) find(ctx context.Context, id string) (*group, error) {
	at := slices.IndexFunc(w.readers, func(r *reader) bool { return r.source.Owns(id) })
	if at < 0 {
		return nil, wire.Errorf(wire.GroupNotFound, "group_id: there is no group %q; an ID starts with a provider's name", id)
	}
	r := w.readers[at]
	if err := w.refresh(ctx, r); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch g := r.groups[id]; {
	case g != nil:
		return g, nil
	case r.err != nil:
		return nil, wire.Errorf(wire.GroupUnreadable, "group_id: %q cannot be read: %v", id, r.err)
	case r.ended.IsZero():
		return nil, wire.Errorf(wire.GroupUnreadable, "group_id: %q cannot be read: its provider has not answered yet", id)
	}
	return nil, wire.Errorf(wire.GroupNotFound, "group_id: there is no group %q", id)
}

func (g *group) endTurn() { <-g.turn }

// settle waits until reads, at their usual pace, have shown the outcome of the group's last write.
func (w *Writer) settle(ctx context.Context, g *group) error {
	limit := time.After(longestSettling)
	for {
		changed := w.View().Changed
		if _, err := w.readable(g); err != nil || !w.uncertain(g) {
			return err
		}
		select {
		case <-changed:
		case <-time.After(idlePause):
			if err := w.refresh(ctx, g.reader); err != nil {
				return err
			}
		case <-limit:
			return wire.Errorf(wire.OutcomeUnknown, "an earlier write to group %q may still take effect, so nothing more was written; try again later", g.id)
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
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
func (w *Writer) write(ctx context.Context, g *group, s step, launches ...*plimsollv1.Launch) (revision string, err error) {
	if err := w.beginWrite(g, s, launches); err != nil {
		return "", err
	}
	defer w.writes.Done()

	endWait := w.showWhileSlow(g, s)
	err = w.send(context.WithoutCancel(ctx), g, s, launches)
	if s.request != "" && certaintyOf(err) == Unknown {
		err = w.repeat(context.WithoutCancel(ctx), g, s, launches, err)
	}
	if s.grows() && certaintyOf(err) == refused {
		err = w.judgeRefusal(context.WithoutCancel(ctx), g, s, err)
	}
	endWait()
	revision = w.endWrite(g, s, err)
	if certaintyOf(err) == Unknown {
		if shown := w.lookFor(ctx, g, s); shown != nil {
			return shown.GetRevision(), nil
		}
	}
	return revision, wire.EncodeError(err)
}

func (w *Writer) send(ctx context.Context, g *group, s step, launches []*plimsollv1.Launch) error {
	provider := g.reader.source
	method, do := "resize", func(ctx context.Context) error { return provider.Resize(ctx, g.id, int(s.from), int(s.to)) }
	if s.instance != "" {
		method, do = "delete", func(ctx context.Context) error { return provider.Delete(ctx, g.id, s.instance) }
	}
	if s.request != "" {
		request := cloudprovider.LaunchRequest{Group: g.id, ID: s.request, From: int(s.from), To: int(s.to), Launches: wire.DecodeLaunches(launches)}
		method, do = "launch", func(ctx context.Context) error { return provider.Launch(ctx, request) }
	}
	hung, err := w.call(ctx, method, provider.Limit(), do)
	if hung != nil {
		failure := failureAt(errors.New("a write to this group has never returned"), time.Now())
		w.whileHung(hung, func() { g.hung = failure }, func() { g.hung = nil; w.publish(g) })
	}
	return err
}

// repeat asks once more for launches that got no answer, which their ID makes safe. Holding them instead takes minutes if they never arrived.
// A refusal of the repeat says nothing of the first call, which may still be running.
func (w *Writer) repeat(ctx context.Context, g *group, s step, launches []*plimsollv1.Launch, first error) error {
	time.Sleep(pendingPause)
	w.mu.Lock()
	barred := g.hung != nil || w.closed
	w.mu.Unlock()
	if barred {
		return first
	}
	if err := w.send(ctx, g, s, launches); err == nil || errors.Is(err, cloudprovider.ErrPartial) {
		return err
	}
	return first
}

// showWhileSlow shows an order as made if its call takes long, so that no plan places it again with another group.
func (w *Writer) showWhileSlow(g *group, s step) (end func()) {
	if !s.grows() {
		return func() {}
	}
	shown := make(chan struct{})
	timer := time.AfterFunc(promptWrite, func() {
		defer close(shown)
		w.mu.Lock()
		defer w.mu.Unlock()
		s.certainty, s.at = sending, time.Now()
		g.record(s)
		w.publish(g)
		g.reader.reschedule()
	})
	return func() {
		if !timer.Stop() {
			<-shown
		}
	}
}

func (w *Writer) beginWrite(g *group, s step, launches []*plimsollv1.Launch) error {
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
	if s.request != "" {
		// Reads may show its instances before the provider answers.
		g.orders = append(g.orders, order{id: s.request, from: s.from, pending: LaunchesOf(launches), sending: true})
		g.shortagesBefore, g.unanswered = g.read.GetShortages(), order{}
	}
	w.writes.Add(1)
	return nil
}

func (w *Writer) endWrite(g *group, s step, err error) (revision string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s.at, s.certainty = time.Now(), certaintyOf(err)
	g.steps = slices.DeleteFunc(g.steps, func(s step) bool { return s.certainty == sending })
	if s.request != "" {
		g.orders.find(s.request).sending = false
	}
	if s.certainty == refused {
		g.recordRefusal(s, err)
	} else {
		g.record(s)
		g.revised, g.throttles, g.written = true, 0, s.at
	}
	// A run of deletions does not earn a read each. A conflict shows that the last read is out of date.
	if s.instance == "" && s.certainty != refused || errors.Is(err, cloudprovider.ErrConflict) {
		g.reader.wanted = true
	}
	w.publish(g)
	g.reader.reschedule()
	return g.shown.GetRevision()
}

// record adds a write that has, or may have, taken effect. A possible order is shown as made, so that
// nothing is bought twice; a possible deletion is not, so that it is asked for again.
func (g *group) record(s step) {
	if s.instance != "" {
		g.deletions[s.instance], g.departed[s.instance] = deletion{s.certainty, s.at}, s.at
	}
	if g.stirred = time.Now(); s.grows() {
		g.grew = g.stirred
	}
	if s.from != s.to && (s.instance == "" || s.certainty == Accepted) {
		g.steps = append(g.steps, s)
	}
	g.rewritten = true
}

// lookFor returns the group if a new read shows a write whose reply was lost, and otherwise nil.
func (w *Writer) lookFor(ctx context.Context, g *group, s step) *plimsollv1.NodeGroup {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if w.readAnew(ctx, g.reader) != nil {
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
	case cloudprovider.LeavesOutcomeUnknown(err) && !errors.Is(err, cloudprovider.ErrPartial):
		return Unknown
	}
	return refused
}
