package scaler

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

	client   client.Client
	events   events.EventRecorder
	metrics  *metricsapi.Client
	owners   *owner.Resolver
	outage   outage
	memories keeper[memory]

	mu    sync.Mutex
	round *round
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
		r.memories.forget(request.NamespacedName, r.withdraw)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	now, workload := r.Clock.Now(), target.OfScaler(scaler)
	p := &pass{
		reconciler: r, memory: r.memories.of(scaler, workload, r.withdraw), round: r.roundAt(now), now: now,
		scaler: scaler, workload: workload, status: scaler.Status.DeepCopy(),
	}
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
