package execute

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// expectationPatience lets a pod that has just been bound reach the backend, and the next plan come back.
const expectationPatience = 5 * time.Second

// awaitExpected vetoes a drain unless the latest plan knows of each pod to evict, and so has found room for it.
func (e *Executor) awaitExpected(ctx context.Context, node string, pods []*corev1.Pod) error {
	var stranger *corev1.Pod
	known := e.await(ctx, expectationPatience, func() bool {
		stranger = firstUnexpected(e.removalOf(node), pods)
		return stranger == nil
	})
	if known || ctx.Err() != nil {
		return ctx.Err()
	}
	return veto(reason.PodNotPlanned.With("pod", keyOf(stranger)))
}

func firstUnexpected(removal *plimsollv1.Removal, pods []*corev1.Pod) *corev1.Pod {
	if removal != nil && removal.GetExpectedPods() == nil {
		return nil // The field is optional.
	}
	for _, pod := range pods {
		if !slices.Contains(removal.GetExpectedPods().GetUids(), string(pod.UID)) {
			return pod
		}
	}
	return nil
}

// removalOf returns the latest plan's drain or deletion of a node, or nil. The caller holds the lock.
func (e *Executor) removalOf(node string) *plimsollv1.Removal {
	for _, removal := range e.plan.GetRemovals() {
		if removal.GetNodeName() == node && removal.GetStage() != plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT {
			return removal
		}
	}
	return nil
}

// entryOf is removalOf for a caller that does not hold the lock.
func (e *Executor) entryOf(node string) *plimsollv1.Removal {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.removalOf(node)
}
