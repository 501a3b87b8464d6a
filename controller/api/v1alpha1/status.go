package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkloadScalerStatus is what the controller last saw and did.
type WorkloadScalerStatus struct {
	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Who decides the count at present. It is HPA while a scaler has fallen back from an unreachable backend.
	// +optional
	Decider Decider `json:"decider,omitempty"`
	// The name of the HPA that this scaler owns.
	// +optional
	HPAName string `json:"hpaName,omitempty"`
	// The minimum in force, schedules included.
	// +optional
	MinReplicas int32 `json:"minReplicas"`
	// The replica count in the target's spec.
	// +optional
	CurrentReplicas int32 `json:"currentReplicas"`
	// The count that the decider asks for.
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas"`
	// When the count was last changed.
	// +optional
	LastScaleTime *metav1.Time `json:"lastScaleTime,omitempty"`
	// The backend's latest shrinks, so that rate policies still hold after the controller restarts.
	// +listType=atomic
	// +optional
	RecentShrinks []Shrink `json:"recentShrinks,omitempty"`
	// The demand of the last four weeks, encoded. It is recorded while the spec has a prediction.
	// +optional
	DemandHistory string `json:"demandHistory,omitempty"`
	// Ready sums up the others: AbleToScale, ScalingActive, ScalingLimited, MetricsAvailable, PodsSelected,
	// BackendAvailable, ScaledToZero and Predicting.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Shrink is a fall in the replica count.
type Shrink struct {
	// How many replicas were removed.
	Replicas int32 `json:"replicas"`
	// When they were removed.
	Time metav1.Time `json:"time"`
}

// The types of a scaler's conditions.
const (
	// ConditionReady is true while the scaler does all that its spec asks.
	ConditionReady = "Ready"
	// ConditionAbleToScale is true while the target's /scale can be read and written.
	ConditionAbleToScale = "AbleToScale"
	// ConditionScalingActive is true while the decider gets a count from the metrics.
	ConditionScalingActive = "ScalingActive"
	// ConditionScalingLimited is true while a bound or a rate policy holds the count back.
	ConditionScalingLimited = "ScalingLimited"
	// ConditionMetricsAvailable is false while any metric fails.
	ConditionMetricsAvailable = "MetricsAvailable"
	// ConditionPodsSelected is false while pods count that the target does not, or may not, own.
	ConditionPodsSelected = "PodsSelected"
	// ConditionBackendAvailable is true while the backend answers GetDesiredReplicas.
	ConditionBackendAvailable = "BackendAvailable"
	// ConditionScaledToZero is true while the workload is at zero and the scaler may wake it.
	ConditionScaledToZero = "ScaledToZero"
	// ConditionPredicting is true while some method predicts the demand better than "the same as now".
	ConditionPredicting = "Predicting"
)
