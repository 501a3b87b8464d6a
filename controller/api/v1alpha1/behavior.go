package v1alpha1

import autoscalingv2 "k8s.io/api/autoscaling/v2"

// Behavior sets the pace of scaling.
type Behavior struct {
	// The rules for growing. By default there is no window, and 4 pods or 100% may be added in 15 seconds.
	// +optional
	ScaleUp *ScalingRules `json:"scaleUp,omitempty"`
	// The rules for shrinking. By default the window is 300 seconds, and there is no rate limit.
	// +optional
	ScaleDown *ScalingRules `json:"scaleDown,omitempty"`
}

// ScalingRules govern one direction.
type ScalingRules struct {
	// The count moves only as far as every recommendation of this many seconds agrees.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=3600
	// +optional
	StabilizationWindowSeconds *int32 `json:"stabilizationWindowSeconds,omitempty"`
	// Max, the default, takes the policy that allows the largest change, and Min the smallest. Disabled allows none.
	// +kubebuilder:validation:Enum=Max;Min;Disabled
	// +optional
	SelectPolicy autoscalingv2.ScalingPolicySelect `json:"selectPolicy,omitempty"`
	// Limits on the rate of change. They replace the default ones.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Policies []ScalingPolicy `json:"policies,omitempty"`
	// How far the ratio of metric to target may stray from 1 without a change. The default is 0.1.
	// Before Kubernetes 1.35 the stock HPA ignores it, so it needs decider Backend there.
	// +optional
	Tolerance Tolerance `json:"tolerance,omitempty"`
}

// ScalingPolicy limits the change within a period.
type ScalingPolicy struct {
	// Whether value is a number of pods, or a percentage of the count at the start of the period.
	// +kubebuilder:validation:Enum=Pods;Percent
	Type autoscalingv2.HPAScalingPolicyType `json:"type"`
	// The largest change.
	// +kubebuilder:validation:Minimum=1
	Value int32 `json:"value"`
	// The length of the period.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1800
	PeriodSeconds int32 `json:"periodSeconds"`
}

// Tolerance is a quantity that is not negative, written as a number or a string.
//
// +kubebuilder:validation:Format=quantity
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([numk]|[eE][+-]?[0-9]{1,2})?$`
type Tolerance string

// UnmarshalJSON reads a number or a string.
func (t *Tolerance) UnmarshalJSON(data []byte) error { return (*Level)(t).UnmarshalJSON(data) }
