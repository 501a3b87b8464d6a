package execute

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/events"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// The right to delete pods has no marker here. The chart grants it only together with AllowOverrides.

// overrides returns what the node's deadline comes before, as far as this controller lets it. Nil is nothing.
func (in *inspector) overrides() *plimsollv1.Overrides {
	if !in.AllowOverrides {
		return nil
	}
	return in.entry.GetOverrides()
}

// overridesBudgets reports whether the time has come to delete the pods that their disruption budgets hold.
func (v *eviction) overridesBudgets(now time.Time) bool {
	after := v.overrides().GetDisruptionBudgetsAfter()
	return after != nil && (now.After(v.deadline) || !now.Before(v.started.Add(after.AsDuration())))
}

func heldByBudget(refusal error) bool {
	return apierrors.IsTooManyRequests(refusal) || errors.Is(refusal, errCopyUnavailable)
}

// deletePod gives the pod its own grace period, as an eviction would.
func (v *eviction) deletePod(ctx context.Context, pod *corev1.Pod) error {
	err := v.Cluster.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("overriding its disruption budget: %w", err)
	}
	v.countEviction(pod)
	v.Log.Warn("deleted despite its disruption budget", "pod", keyOf(pod), "node", v.node)
	v.Events.Event(events.Pod(pod), corev1.EventTypeWarning, "ScaleDown", "deleted despite its disruption budget, as the deadline of node "+v.node+" overrides that")
	return nil
}
