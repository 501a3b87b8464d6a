package execute

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/events"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
)

// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create

const (
	firstRound = 200 * time.Millisecond
	lastRound  = 5 * time.Second
	// evictionTimeout cuts short the client's own retries, which a budget can draw out for minutes.
	evictionTimeout = 8 * time.Second
)

// eviction empties one tainted node, in rounds that each start from a live read.
type eviction struct {
	*inspector
	job      *job
	deadline time.Time
	// seen holds the pods of earlier rounds, and emptied the controllers that have lost a pod here.
	seen, emptied sets.Set[types.UID]
	// daemons holds the DaemonSet pods that were evicted. It is nil until their turn has come.
	daemons sets.Set[types.UID]
	// occupied is set once the node has had a pod to evict.
	occupied bool
}

func newEviction(in *inspector, j *job, started time.Time) *eviction {
	return &eviction{inspector: in, job: j, deadline: started.Add(in.DrainTimeout), seen: sets.New[types.UID](), emptied: sets.New[types.UID]()}
}

// run returns nil once the node can go. Terminating pods get their whole grace period, however long.
func (v *eviction) run(ctx context.Context) error {
	for pause := firstRound; ; pause = min(pause*3/2, lastRound) {
		if finished, err := v.round(ctx); finished || err != nil {
			return err
		}
		sleep.For(ctx, pause)
	}
}

func (v *eviction) round(ctx context.Context) (finished bool, err error) {
	if _, err := v.awaitPlan(ctx); err != nil {
		return false, err
	}
	node, err := v.mark(ctx, v.node, v.job.checkDraining)
	if err != nil {
		return false, err
	}
	found, err := v.inspect(ctx)
	switch {
	case err != nil:
		return false, err
	case len(found.evict) > 0 && !v.occupied:
		// The waits come first and the evictions in the next round, so that they rest on a fresh list.
		v.occupied = true
		v.await(ctx, softTaintPatience, func() bool { return !v.softTaintsPending() })
		return false, v.awaitBudget(ctx, v.node, true)
	case len(found.evict) > 0:
		return false, v.evictAll(ctx, found.evict)
	case found.leaving > 0:
		return false, nil
	}
	// No kubelet would act on an eviction from a node that is not ready.
	return !isReady(node) || v.evictDaemons(ctx, found.daemons), nil
}

func (v *eviction) evictAll(ctx context.Context, pods []*corev1.Pod) error {
	for _, pod := range pods {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && !v.seen.Has(pod.UID) && v.emptied.Has(owner.UID) {
			return veto(reason.PodCameBack.With("pod", keyOf(pod)))
		}
		v.seen.Insert(pod.UID)
	}
	var overdue error
	for _, pod := range pods {
		if _, err := v.awaitPlan(ctx); err != nil {
			return err
		}
		if err := v.evict(ctx, pod); err != nil && time.Now().After(v.deadline) {
			overdue = haltError{failed, reason.DrainTimedOut.With("pod", keyOf(pod), "timeout", v.DrainTimeout.String(), "error", words(err))}
		}
	}
	return overdue
}

// evict asks for the pod's own grace period. The UID keeps it from hitting a later pod of the same name.
func (v *eviction) evict(ctx context.Context, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, evictionTimeout)
	defer cancel()
	err := v.Cluster.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		v.Log.Debug("eviction refused", "pod", keyOf(pod), "node", v.node, "error", err)
		return err
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		v.emptied.Insert(owner.UID)
	}
	v.Metrics.Evictions.Inc()
	v.Log.Info("evicted", "pod", keyOf(pod), "node", v.node)
	v.Events.Event(events.Pod(pod), corev1.EventTypeNormal, "ScaleDown", "evicted to remove node "+v.node+": "+events.Sentence(v.job.why))
	return nil
}

// evictDaemons gives DaemonSet pods one chance to stop cleanly, after the pods that may need them, and reports
// whether they have. By default only those on a node that had other pods get it. A refusal holds nothing up.
func (v *eviction) evictDaemons(ctx context.Context, pods []*corev1.Pod) (finished bool) {
	if v.daemons != nil {
		return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return v.daemons.Has(pod.UID) && pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) < drainrule.TerminationSlack
		})
	}
	v.daemons = sets.New[types.UID]()
	for _, pod := range pods {
		wish := pod.Annotations[drainrule.EnableDaemonSetEviction]
		if (wish == "true" || (v.occupied && wish != "false")) && v.evict(ctx, pod) == nil {
			v.daemons.Insert(pod.UID)
		}
	}
	return len(v.daemons) == 0
}
