// Package execute carries plans out, and refuses the parts that break the cluster's own rules.
//
// It compares what the latest plan wants with what is recorded on the nodes, and runs at most one job
// for each group, node or instance to close the gap. So a restart resumes or undoes by the same code.
package execute

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metrics"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// softTaintsPerSecond keeps thousands of unneeded nodes from flooding the API server and every watcher of nodes.
	softTaintsPerSecond = 50
	// parallelDeletions bounds the calls of DeleteNode that are under way.
	parallelDeletions = 32
	// abandonAfter is how long removals are kept with no plan in force, unless the drain timeout is shorter.
	abandonAfter = 2 * time.Minute
	noteTimeout  = 5 * time.Second
	noteRetry    = time.Second
)

// Options is what an executor works with.
type Options struct {
	Cluster kubernetes.Interface
	Backend plimsollv1.AutoscalerServiceClient
	// Ownership tells whether a pod comes back once it is evicted.
	Ownership func(*corev1.Pod) plimsollv1.Ownership
	Volumes   Volumes
	// InjectedVolumes names the scratch volumes that came to a pod with a sidecar.
	InjectedVolumes func(*corev1.Pod) []string
	// SaveNote reports its own failures.
	SaveNote func(context.Context, *plimsollv1.Note) error
	// Report must not block.
	Report       func(*plimsollv1.Outcome)
	MaxDrains    amount.Amount
	DrainTimeout time.Duration
	// AllowOverrides lets a plan override disruption budgets, and the annotations by which pods forbid eviction.
	AllowOverrides bool
	// DryRun makes every check, reports what would be done, and writes nothing.
	DryRun  bool
	Events  record.EventRecorder
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Executor carries out the latest plan.
type Executor struct {
	Options
	wake       sleep.Bell
	running    sync.WaitGroup
	softTaints *rate.Limiter
	deletions  *semaphore.Weighted
	nodeLists  singleflight.Group

	mu      sync.Mutex
	plan    *plimsollv1.Plan
	expires time.Time
	// reconciled is the last plan that the jobs were compared with.
	reconciled *plimsollv1.Plan
	// unsaved is a note that has to be stored before any further action starts.
	unsaved *plimsollv1.Note
	// fenced is set while another controller holds the stream, and so answers for the recorded drains.
	fenced bool
	nodes  map[string]nodeState
	// marked holds the nodes that have a record, and with no phase those that have only its label left.
	marked map[string]drainrecord.Phase
	// admitted holds the nodes whose running drains count against the budget, and evicting those of them that lose pods.
	admitted, evicting sets.Set[string]
	jobs               map[subject]*job
	// aside holds the pods that may be set aside for a surge, by key.
	aside map[string]*corev1.Pod
}

// New returns an executor that has no plan and knows no node.
func New(options Options) *Executor {
	return &Executor{
		Options: options, wake: sleep.NewBell(), deletions: semaphore.NewWeighted(parallelDeletions),
		softTaints: rate.NewLimiter(softTaintsPerSecond, softTaintsPerSecond),
		nodes:      map[string]nodeState{}, marked: map[string]drainrecord.Phase{}, jobs: map[subject]*job{},
		admitted: sets.New[string](), evicting: sets.New[string](), aside: map[string]*corev1.Pod{},
	}
}

// Offer replaces the plan.
func (e *Executor) Offer(plan *plimsollv1.Plan) {
	e.update(func() {
		e.plan, e.expires, e.fenced = plan, time.Now().Add(max(plan.GetValidFor().AsDuration(), 0)), false
		if plan.GetNote() != nil && !e.DryRun {
			e.unsaved = plan.GetNote()
		}
	})
}

// Disconnect ends the plan's validity, because its stream has ended with that error.
func (e *Executor) Disconnect(cause error) {
	e.update(func() {
		now := time.Now()
		if e.fenced || now.Before(e.expires) {
			e.expires = now
		}
		e.fenced = wire.ReasonOf(cause) == wire.Fenced
	})
}

// update changes the state, and has it looked at again.
func (e *Executor) update(change func()) {
	e.mu.Lock()
	change()
	e.mu.Unlock()
	e.wake.Ring()
}

// inForce returns the plan if actions may start on it, and otherwise nil. The caller holds the lock.
func (e *Executor) inForce() *plimsollv1.Plan {
	if e.unsaved != nil || !time.Now().Before(e.expires) {
		return nil
	}
	return e.plan
}

// Run acts until the context ends. It leaves the drains under way recorded, for the next controller to resume.
func (e *Executor) Run(ctx context.Context) {
	defer e.running.Wait()
	e.update(func() {
		if e.plan == nil {
			e.expires = time.Now()
		}
	})
	if !e.DryRun {
		e.running.Go(func() { e.undoSurges(ctx) })
	}
	var idle time.Duration
	for e.wake.WaitAtMost(ctx, idle) {
		saved := e.saveNote(ctx)
		idle = e.reconcile(ctx)
		if !saved {
			idle = min(idle, noteRetry)
		}
	}
}

func (e *Executor) saveNote(ctx context.Context) (saved bool) {
	e.mu.Lock()
	note := e.unsaved
	e.mu.Unlock()
	if note == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	if e.SaveNote(ctx, note) != nil {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.unsaved == note {
		e.unsaved = nil
	}
	return true
}

// await waits, for at most patience, until a condition on the state holds.
func (e *Executor) await(ctx context.Context, patience time.Duration, condition func() bool) (held bool) {
	const poll = 50 * time.Millisecond
	start := time.Now()
	// The condition is looked at once more when patience ends, however long the process has been held up.
	_ = wait.PollUntilContextCancel(ctx, poll, true, func(context.Context) (bool, error) {
		e.mu.Lock()
		defer e.mu.Unlock()
		held = ctx.Err() == nil && condition()
		return held || time.Since(start) >= patience, nil
	})
	return held
}

// awaitPlan waits until a plan is in force. A job that such a plan no longer wants has its context ended.
func (e *Executor) awaitPlan(ctx context.Context) (token string, err error) {
	e.await(ctx, forever, func() bool {
		plan := e.inForce()
		token = plan.GetSessionToken()
		return plan != nil && plan == e.reconciled
	})
	return token, ctx.Err()
}
