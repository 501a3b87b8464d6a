package hpa

import autoscalingv2 "k8s.io/api/autoscaling/v2"

// Condition returns one of an HPA's conditions, or nil.
func Condition(h *HPA, kind autoscalingv2.HorizontalPodAutoscalerConditionType) *autoscalingv2.HorizontalPodAutoscalerCondition {
	for i := range h.Status.Conditions {
		if h.Status.Conditions[i].Type == kind {
			return &h.Status.Conditions[i]
		}
	}
	return nil
}
