// Package hpa shapes the HorizontalPodAutoscaler that a WorkloadScaler owns.
package hpa

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
)

// Spec is an HPA's spec. Its variants share memory, so none is changed in place.
type Spec = autoscalingv2.HorizontalPodAutoscalerSpec

const (
	defaultUtilization   = 80
	defaultPeriodSeconds = 15
)

// Stock returns the part of a scaler's spec that a stock HPA understands.
func Stock(scaler *v1alpha1.WorkloadScaler) (Spec, error) {
	// The scaler's spec is a superset in JSON, which is what lets a manifest convert.
	var spec Spec
	data, err := json.Marshal(scaler.Spec)
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	if err != nil {
		return Spec{}, fmt.Errorf("the spec does not convert to an HPA's: %w", err)
	}
	if spec.MinReplicas == nil || *spec.MinReplicas < 1 {
		spec.MinReplicas = new(int32(1))
	}
	if len(spec.Metrics) == 0 {
		spec.Metrics = []autoscalingv2.MetricSpec{{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{
				Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(defaultUtilization)),
			}},
		}}
	}
	return spec, nil
}

// HasFallback tells whether any of a scaler's metrics has a fallback, which Stock leaves out.
func HasFallback(spec v1alpha1.WorkloadScalerSpec) bool {
	return slices.ContainsFunc(spec.Metrics, func(m v1alpha1.Metric) bool { return m.External != nil && m.External.Fallback != nil })
}

// HasWakingMetric tells whether a metric has a value while there are no pods.
func HasWakingMetric(spec Spec) bool {
	return slices.ContainsFunc(spec.Metrics, func(m autoscalingv2.MetricSpec) bool { return m.Object != nil || m.External != nil })
}

// HasValueTarget tells whether a metric's count is its ratio to the target times the pods that are ready.
func HasValueTarget(spec Spec) bool {
	return slices.ContainsFunc(spec.Metrics, func(m autoscalingv2.MetricSpec) bool {
		return (m.Object != nil && m.Object.Target.Value != nil) || (m.External != nil && m.External.Target.Value != nil)
	})
}

// Bounded returns the spec with other bounds.
func Bounded(spec Spec, minimum, maximum int32) Spec {
	spec.MinReplicas, spec.MaxReplicas = &minimum, maximum
	return spec
}

// Frozen returns the spec of an HPA that leaves any count as it is, also one set by hand.
func Frozen(spec Spec) Spec {
	disabled := &autoscalingv2.HPAScalingRules{SelectPolicy: new(autoscalingv2.DisabledPolicySelect)}
	spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: disabled, ScaleDown: disabled}
	return Bounded(spec, 1, math.MaxInt32)
}

// sameSpec tells whether two specs mean the same, whatever their defaults and the order of their metrics.
func sameSpec(a, b Spec) bool {
	if !coversMetrics(a, b) || !coversMetrics(b, a) {
		return false
	}
	a.Metrics, b.Metrics = nil, nil
	a.Behavior, b.Behavior = defaulted(a.Behavior), defaulted(b.Behavior)
	return equality.Semantic.DeepEqual(a, b)
}

func coversMetrics(a, b Spec) bool {
	for _, wanted := range b.Metrics {
		if !slices.ContainsFunc(a.Metrics, func(m autoscalingv2.MetricSpec) bool { return equality.Semantic.DeepEqual(m, wanted) }) {
			return false
		}
	}
	return true
}

// defaulted fills in what the API server does.
func defaulted(behavior *autoscalingv2.HorizontalPodAutoscalerBehavior) *autoscalingv2.HorizontalPodAutoscalerBehavior {
	if behavior == nil {
		return nil
	}
	fourPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: defaultPeriodSeconds}
	allPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: defaultPeriodSeconds}
	up := defaultedRules(behavior.ScaleUp, fourPods, allPods)
	up.StabilizationWindowSeconds = cmp.Or(up.StabilizationWindowSeconds, new(int32(0)))
	return &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: up, ScaleDown: defaultedRules(behavior.ScaleDown, allPods)}
}

func defaultedRules(given *autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) *autoscalingv2.HPAScalingRules {
	rules := *cmp.Or(given, &autoscalingv2.HPAScalingRules{})
	rules.SelectPolicy = cmp.Or(rules.SelectPolicy, new(autoscalingv2.MaxChangePolicySelect))
	if len(rules.Policies) == 0 {
		rules.Policies = policies
	}
	return &rules
}
