// Package watch follows the cluster, and keeps the changes that Sync has yet to send.
package watch

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/forecast"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// discoveryInterval is how often APIs that the cluster lacks are looked for again.
const discoveryInterval = time.Minute

// Watch is the cluster as the API server last told it. It is safe for concurrent use.
type Watch struct {
	log            *slog.Logger
	packer         *trim.Packer
	clusterIsNewer bool
	changed        sleep.Bell
	// absent holds the kinds that the cluster does not serve. Only Attach, and then Discover, use it.
	absent []client.Object

	mu      sync.Mutex
	cluster trim.Cluster
	synced  map[string]toolscache.InformerSynced
	trouble map[string]error
}

// New returns a watch that merges in the scalers' forecasts. It sees the cluster once it is attached to a cache.
func New(board *forecast.Board, clusterIsNewer bool, log *slog.Logger) *Watch {
	w := &Watch{
		log: log, packer: trim.NewPacker(), clusterIsNewer: clusterIsNewer, changed: sleep.NewBell(),
		absent: watchedKinds(), synced: map[string]toolscache.InformerSynced{}, trouble: map[string]error{},
	}
	board.OnChange(func(target forecast.Target) {
		w.change(func() {
			entry, _ := board.Get(target)
			w.cluster.SetScaler(target.GroupKind, target.NamespacedName, entry.Workload, entry.Selector)
		})
	})
	return w
}

// Attach follows every kind that the cluster serves, through a cache made by NewCache.
func (w *Watch) Attach(ctx context.Context, informers cache.Informers) error {
	if err := w.attachAbsent(ctx, informers); err != nil {
		return err
	}
	for _, kind := range w.absent {
		w.log.Info("the cluster does not serve this kind at version v1", "kind", kindName(kind))
	}
	return nil
}

// Discover attaches the kinds that an upgrade of the cluster brings, until the context ends.
func (w *Watch) Discover(ctx context.Context, informers cache.Informers) {
	for len(w.absent) > 0 && sleep.For(ctx, discoveryInterval) {
		if err := w.attachAbsent(ctx, informers); err != nil {
			w.log.Warn("cannot look for new APIs", "error", err)
		}
	}
}

func (w *Watch) attachAbsent(ctx context.Context, informers cache.Informers) error {
	var failure error
	w.absent = slices.DeleteFunc(w.absent, func(kind client.Object) bool {
		err := w.attach(ctx, informers, kind)
		if err != nil && !meta.IsNoMatchError(err) {
			failure = fmt.Errorf("watching %s objects: %w", kindName(kind), err)
		}
		return err == nil
	})
	return failure
}

func (w *Watch) attach(ctx context.Context, informers cache.Informers, kind client.Object) error {
	informer, err := informers.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(Handler(func(object runtime.Object, present bool) {
		w.change(func() {
			if present {
				w.cluster.Set(object)
			} else {
				w.cluster.Delete(object)
			}
		})
	}))
	if err != nil {
		return err
	}
	w.change(func() { w.synced[kindName(kind)] = registration.HasSynced })
	return nil
}

// Handler passes on each of an informer's objects as it appears, changes or goes.
func Handler[T runtime.Object](observe func(object T, present bool)) toolscache.ResourceEventHandler {
	pass := func(object any, present bool) {
		if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = missed.Obj
		}
		if typed, ok := object.(T); ok {
			observe(typed, present)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { pass(object, true) },
		UpdateFunc: func(_, object any) { pass(object, true) },
		DeleteFunc: func(object any) { pass(object, false) },
	}
}

func (w *Watch) change(apply func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	apply()
	w.changed.Ring()
}

// Changed receives when Changes may have something new.
func (w *Watch) Changed() <-chan struct{} { return w.changed }

// Err tells why the watch cannot vouch for the cluster, or is nil if it can.
func (w *Watch) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.trouble) > 0 {
		return w.trouble[slices.Min(slices.Collect(maps.Keys(w.trouble)))]
	}
	for kind, synced := range w.synced {
		if !synced() {
			return fmt.Errorf("still reading %s objects", kind)
		}
		delete(w.synced, kind)
	}
	return nil
}

// Restart makes the next changes add up to a snapshot.
func (w *Watch) Restart() { w.change(w.cluster.Restart) }

// Changes returns about maxBytes of what has changed, or nil, and whether more is left.
func (w *Watch) Changes(maxBytes int) (changes *plimsollv1.ClusterChanges, more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cluster.Changes(maxBytes)
}

// InjectedVolumes names the scratch volumes that came to a pod with a sidecar.
func (w *Watch) InjectedVolumes(pod *corev1.Pod) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cluster.InjectedVolumes(pod)
}

// Ownership tells whether a pod comes back once it is evicted.
func (w *Watch) Ownership(pod *corev1.Pod) plimsollv1.Ownership {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cluster.Ownership(pod)
}
