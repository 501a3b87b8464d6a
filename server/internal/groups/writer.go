// Package groups stands between the backend and its providers. It reads the node groups, lets one write
// at a time through to each, and shows accepted writes until the provider's reads have caught up.
package groups

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/source"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/metrics"
)

// Writer is the only caller of a provider. It is safe for concurrent use, and its errors are gRPC errors.
type Writer struct {
	readers []*reader
	log     *slog.Logger
	metrics *metrics.Metrics
	// incarnation tells this process's revisions and writes from an earlier one's.
	incarnation string
	writes      sync.WaitGroup

	mu        sync.Mutex
	groups    map[string]*group
	revisions uint64
	// regrouped forces a new view after a group has been forgotten.
	regrouped bool
	view      View
	changed   chan struct{}
	// inherited holds an earlier backend's writes to groups that have not been read yet.
	inherited   map[string][]Write
	inheritedOf string
	closed      bool
}

// View is the groups at one moment, with the accepted writes laid over them. Nothing in it ever changes.
type View struct {
	// Groups is ordered by ID. A group that is as it was keeps its pointer.
	Groups []*plimsollv1.NodeGroup
	// Known is false until each provider has answered once, or is shown with an error.
	Known bool
	// Changed is closed when there is a newer view, or when the unconfirmed writes have changed.
	Changed <-chan struct{}
}

// NewWriter returns a writer that reads on demand. Run keeps it up to date unasked.
func NewWriter(provider cloudprovider.Provider, log *slog.Logger, metrics *metrics.Metrics) *Writer {
	changed := make(chan struct{})
	w := &Writer{
		log: log, metrics: metrics,
		incarnation: rand.Text()[:10],
		groups:      map[string]*group{},
		view:        View{Changed: changed},
		changed:     changed,
	}
	for _, s := range source.Of(provider) {
		w.readers = append(w.readers, newReader(s))
	}
	return w
}

// View returns what is known now, without asking the provider.
func (w *Writer) View() View {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.view
}

// List returns the groups from a recent read.
func (w *Writer) List(ctx context.Context) ([]*plimsollv1.NodeGroup, error) {
	if err := w.Refresh(ctx); err != nil {
		return nil, err
	}
	if err := w.Unavailable(); err != nil {
		return nil, err
	}
	return w.View().Groups, nil
}

// Unavailable returns an error while no group is known because the provider does not answer.
func (w *Writer) Unavailable() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.readers {
		if len(w.groups) == 0 && r.err != nil {
			return wire.Errorf(wire.ProviderUnavailable, "the provider cannot be read: %v", r.err)
		}
	}
	if !w.view.Known {
		return wire.Errorf(wire.ProviderUnavailable, "the provider has not answered yet")
	}
	return nil
}

// Close refuses further writes and waits for those under way, so that their callers learn the outcome.
func (w *Writer) Close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.writes.Wait()
}

// publish makes a new view after the given groups may have changed.
func (w *Writer) publish(touched ...*group) {
	known := !slices.ContainsFunc(w.readers, func(r *reader) bool { return r.awaited })
	differs := known != w.view.Known || w.regrouped
	w.regrouped = false
	for _, g := range touched {
		differs = w.render(g) || differs
	}
	if !differs {
		return
	}
	groups := make([]*plimsollv1.NodeGroup, 0, len(w.groups))
	for _, g := range w.groups {
		groups = append(groups, g.shown)
	}
	slices.SortFunc(groups, func(a, b *plimsollv1.NodeGroup) int { return cmp.Compare(a.GetId(), b.GetId()) })
	close(w.changed)
	w.changed = make(chan struct{})
	w.view = View{Groups: groups, Known: known, Changed: w.changed}
}
