package execute

import (
	"context"
	"errors"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/events"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
)

// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create

// evictionTimeout cuts short the client's own retries, which a budget can draw out for minutes.
const evictionTimeout = 8 * time.Second

var roundBackoff = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 1.5, Cap: 5 * time.Second, Steps: math.MaxInt}

// eviction empties one tainted node, in rounds that each start from a live read.
type eviction struct {
	*inspector
	job               *job
	started, deadline time.Time
	// emptied holds the controllers that have lost a pod here, and seen the pods that were here before their controller did.
	seen, emptied sets.Set[types.UID]
	// shutdown is nil while the node has pods to evict or to outlive.
	shutdown *shutdown
	// hasSlot is set while the node counts as one that loses pods.
	hasSlot bool
	// occupied is set once the node has had a pod to evict.
	occupied bool
}

func newEviction(in *inspector, j *job, started time.Time) *eviction {
	return &eviction{inspector: in, job: j, started: started, deadline: started.Add(in.DrainTimeout), seen: sets.New[types.UID](), emptied: sets.New[types.UID]()}
}

// run returns nil once the node can go. Terminating pods get their whole grace period, however long.
func (v *eviction) run(ctx context.Context) error {
	return roundBackoff.DelayFunc().Until(ctx, true, true, v.round)
}

func (v *eviction) round(ctx context.Context) (finished bool, err error) {
	if _, err := v.awaitPlan(ctx); err != nil {
		return false, err
	}
	node, err := v.mark(ctx, v.node, v.job.checkDraining)
	if err != nil {
		return false, err
	}
	found, err := v.inspect(ctx, node)
	if err != nil {
		return false, err
	}
	v.remember(found.evict)
	v.remember(found.kept)
	switch {
	case len(found.evict) > 0 && !v.hasSlot:
		// The waits come first and the evictions in the next round, so that they rest on a fresh list.
		v.occupied, v.hasSlot, v.shutdown = true, true, nil
		v.await(ctx, softTaintPatience, func() bool { return !v.softTaintsPending() })
		return false, v.awaitTurn(ctx, true)
	case len(found.evict) > 0:
		return false, v.evictAll(ctx, found.evict)
	case found.leaving > 0 || len(found.kept) > 0:
		return false, nil
	case !drainrule.NodeReady(node):
		// No kubelet would unmount a volume or stop a daemon, and no load balancer's probe passes.
		return true, nil
	}
	if v.shutdown == nil {
		v.endEvictions(v.node)
		v.hasSlot, v.shutdown = false, newShutdown(v)
	}
	return v.shutdown.step(ctx, node, found)
}

// remember notes the pods that cannot be successors of evicted ones.
func (v *eviction) remember(pods []*corev1.Pod) {
	for _, pod := range pods {
		if owner := metav1.GetControllerOfNoCopy(pod); owner == nil || !v.emptied.Has(owner.UID) {
			v.seen.Insert(pod.UID)
		}
	}
}

func (v *eviction) evictAll(ctx context.Context, pods []*corev1.Pod) error {
	for _, pod := range pods {
		if !v.seen.Has(pod.UID) {
			return veto(reason.PodCameBack.With("pod", keyOf(pod)))
		}
	}
	if err := v.awaitExpected(ctx, v.node, pods); err != nil {
		return err
	}
	var overdue error
	for _, pod := range pods {
		if _, err := v.awaitPlan(ctx); err != nil {
			return err
		}
		err := v.move(ctx, pod)
		if errors.As(err, &haltError{}) {
			return err
		}
		now := time.Now()
		if heldByBudget(err) && v.overridesBudgets(now) {
			err = v.deletePod(ctx, pod)
		}
		if err != nil && now.After(v.deadline) {
			overdue = haltError{failed, reason.DrainTimedOut.With("pod", keyOf(pod), "timeout", v.DrainTimeout.String(), "error", words(err))}
		}
	}
	return overdue
}

// evict asks for the pod's own grace period. The UID keeps it from hitting a later pod of the same name.
func evict(ctx context.Context, cluster kubernetes.Interface, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, evictionTimeout)
	defer cancel()
	return cluster.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	})
}

func (v *eviction) evict(ctx context.Context, pod *corev1.Pod) error {
	err := evict(ctx, v.Cluster, pod)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		v.Log.Debug("eviction refused", "pod", keyOf(pod), "node", v.node, "error", err)
		return err
	}
	v.countEviction(pod)
	v.Log.Info("evicted", "pod", keyOf(pod), "node", v.node)
	v.Events.Event(events.Pod(pod), corev1.EventTypeNormal, "ScaleDown", "evicted to remove node "+v.node+": "+events.Sentence(v.job.why))
	return nil
}

func (v *eviction) countEviction(pod *corev1.Pod) {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		v.emptied.Insert(owner.UID)
	}
	v.Metrics.Evictions.Inc()
}
