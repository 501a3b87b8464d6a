package drainrule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// NodeReady reports whether a node's Ready condition is true.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// ReadyCondition returns a pod's Ready condition. Its status is empty if the pod has none.
func ReadyCondition(pod *corev1.Pod) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Health reads a whole or a trimmed pod.
func Health(pod *corev1.Pod) plimsollv1.PodHealth {
	switch ready := ReadyCondition(pod).Status; {
	case pod.Spec.NodeName == "":
	case pod.Status.Phase == corev1.PodPending:
		return plimsollv1.PodHealth_POD_HEALTH_NOT_STARTED
	case ready != "" && ready != corev1.ConditionTrue:
		return plimsollv1.PodHealth_POD_HEALTH_UNREADY
	}
	return plimsollv1.PodHealth_POD_HEALTH_UNSPECIFIED
}

// ReleasesUnready reports whether the Eviction API lets a pod that is not ready go without charging the budget.
func ReleasesUnready(budget *policyv1.PodDisruptionBudget) bool {
	if policy := budget.Spec.UnhealthyPodEvictionPolicy; policy != nil && *policy == policyv1.AlwaysAllow {
		return true
	}
	return budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
}
