package drainrule

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Health reads a whole or a trimmed pod.
func Health(pod *corev1.Pod) plimsollv1.PodHealth {
	if pod.Spec.NodeName == "" {
		return plimsollv1.PodHealth_POD_HEALTH_UNSPECIFIED
	}
	if pod.Status.Phase == corev1.PodPending {
		return plimsollv1.PodHealth_POD_HEALTH_NOT_STARTED
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue {
			return plimsollv1.PodHealth_POD_HEALTH_UNREADY
		}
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
