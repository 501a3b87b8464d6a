package scaler

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metricsapi"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/owner"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/target"
)

const (
	pollInterval = 3 * time.Second
	// cacheLag is the wait before trying again what failed only because the cache was behind.
	cacheLag = 250 * time.Millisecond
)

type reconciler struct {
	Options

	client  client.Client
	events  events.EventRecorder
	metrics *metricsapi.Client
	owners  *owner.Resolver
	outage  outage

	mu       sync.Mutex
	round    *round
	memories map[types.NamespacedName]*memory
}

// round is one interval of polling. All scalers are polled at its start, and share what is read in it.
type round struct {
	start   time.Time
	metrics *metricsapi.Batch
	pods    podIndex
}

// Reconcile reports failures in the scaler's conditions, not as errors: back-off would slow the polling.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	scaler := &v1alpha1.WorkloadScaler{}
	err := r.client.Get(ctx, request.NamespacedName, scaler)
	if apierrors.IsNotFound(err) || scaler.DeletionTimestamp != nil {
		// The garbage collector removes the HPA. No finalizer means that deleting never waits for the controller.
		r.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	now := r.Clock.Now()
	p := &pass{reconciler: r, memory: r.memoryOf(scaler), round: r.roundAt(now), now: now, scaler: scaler, status: scaler.Status.DeepCopy()}
	p.run(ctx)
	wait := p.round.start.Add(pollInterval).Sub(r.Clock.Now())
	if p.stale {
		wait = min(wait, cacheLag)
	}
	return reconcile.Result{RequeueAfter: max(wait, time.Millisecond)}, nil
}

func (r *reconciler) roundAt(now time.Time) *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	start := now.Truncate(pollInterval)
	switch {
	case r.round == nil:
		r.round = &round{start: start, metrics: r.metrics.NewBatch(nil, start)}
	// A worker that read the clock just before the round began joins it. Anything earlier is a clock set back.
	case start.After(r.round.start) || r.round.start.Sub(start) > pollInterval:
		r.round = &round{start: start, metrics: r.metrics.NewBatch(r.round.metrics, start)}
	}
	return r.round
}

// memoryOf starts afresh for a scaler that was created again or points at another workload.
func (r *reconciler) memoryOf(scaler *v1alpha1.WorkloadScaler) *memory {
	name, workload := client.ObjectKeyFromObject(scaler), target.OfScaler(scaler)
	r.mu.Lock()
	known := r.memories[name]
	r.mu.Unlock()
	if known != nil && known.uid == scaler.UID && known.workload == workload {
		return known
	}
	r.forget(name)
	fresh := &memory{uid: scaler.UID, workload: workload}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memories == nil {
		r.memories = map[types.NamespacedName]*memory{}
	}
	r.memories[name] = fresh
	return fresh
}

func (r *reconciler) forget(name types.NamespacedName) {
	r.mu.Lock()
	known := r.memories[name]
	delete(r.memories, name)
	r.mu.Unlock()
	if known != nil {
		r.withdraw(known.workload, name.Name)
	}
}
