package scaler

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metricsapi"
	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

var selectPolicies = map[autoscalingv2.ScalingPolicySelect]plimsollv1.SelectPolicy{
	autoscalingv2.MaxChangePolicySelect: plimsollv1.SelectPolicy_SELECT_POLICY_MAX,
	autoscalingv2.MinChangePolicySelect: plimsollv1.SelectPolicy_SELECT_POLICY_MIN,
	autoscalingv2.DisabledPolicySelect:  plimsollv1.SelectPolicy_SELECT_POLICY_DISABLED,
}

// request gathers all that the backend needs. What cannot be read becomes its metric's failure.
// The only error is metricsapi.ErrPending.
func (p *pass) request(ctx context.Context) (request *plimsollv1.GetDesiredReplicasRequest, pending error) {
	request = &plimsollv1.GetDesiredReplicasRequest{
		CurrentReplicas:  new(p.scale.Specified),
		ObservedReplicas: new(p.scale.Observed),
		MinReplicas:      new(p.status.MinReplicas),
		MaxReplicas:      p.scaler.Spec.MaxReplicas,
		Behavior:         p.behavior(),
		History:          p.recall(),
		Time:             timestamppb.New(p.now),
	}
	if p.mayWake() {
		request.ZeroCause = plimsollv1.ZeroCause_ZERO_CAUSE_AUTOSCALER
	}
	pods := p.selectPods(ctx)
	for i, spec := range p.stock.Metrics {
		metric, err := p.readMetric(ctx, spec, pods)
		if errors.Is(err, metricsapi.ErrPending) {
			pending = err // The other metrics' reads are started all the same.
		} else if err != nil {
			metric.Failure = clip(err.Error())
		}
		if external := metric.GetExternal(); external != nil {
			external.Fallback = encodeFallback(p.scaler.Spec.Metrics[i].External.Fallback)
		}
		request.Metrics = append(request.Metrics, metric)
	}
	request.Pods = pods.replicas
	return request, pending
}

// readMetric returns the metric also when reading it fails. Per-pod samples go to the pods.
func (p *pass) readMetric(ctx context.Context, spec autoscalingv2.MetricSpec, pods *selection) (*plimsollv1.Metric, error) {
	batch, namespace := p.round.metrics, p.scaler.Namespace
	switch {
	case spec.Resource != nil:
		return resourceMetric(string(spec.Resource.Name), "", spec.Resource.Target), pods.addUsage(ctx, batch)
	case spec.ContainerResource != nil:
		source := spec.ContainerResource
		return resourceMetric(string(source.Name), source.Container, source.Target), pods.addUsage(ctx, batch)
	case spec.Pods != nil:
		id, name, err := identify(spec.Pods.Metric)
		if err == nil {
			err = pods.addValues(ctx, batch, id, name)
		}
		source := &plimsollv1.Metric_Pods{Pods: &plimsollv1.PodsMetric{Name: name}}
		return &plimsollv1.Metric{Source: source, Target: encodeTarget(spec.Pods.Target)}, err
	case spec.Object != nil:
		id, name, err := identify(spec.Object.Metric)
		object := spec.Object.DescribedObject
		source := &plimsollv1.ObjectMetric{Name: clip(fmt.Sprintf("%s of %s %s", name, object.Kind, object.Name))}
		if err == nil {
			source.Value, err = batch.ObjectValue(ctx, namespace, schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind(), object.Name, id)
		}
		return &plimsollv1.Metric{Source: &plimsollv1.Metric_Object{Object: source}, Target: encodeTarget(spec.Object.Target)}, err
	case spec.External != nil:
		id, name, err := identify(spec.External.Metric)
		source := &plimsollv1.ExternalMetric{Name: name}
		if err == nil {
			source.Values, err = batch.ExternalValues(ctx, namespace, id)
		}
		return &plimsollv1.Metric{Source: &plimsollv1.Metric_External{External: source}, Target: encodeTarget(spec.External.Target)}, err
	default:
		return &plimsollv1.Metric{}, fmt.Errorf("a metric of type %s has no source", spec.Type)
	}
}

// identify also returns a name that tells apart two selections from one metric.
func identify(metric autoscalingv2.MetricIdentifier) (id metricsapi.Metric, name string, err error) {
	id.Name = metric.Name
	selector, err := metav1.LabelSelectorAsSelector(metric.Selector)
	if err != nil {
		return id, id.Name, fmt.Errorf("selector: %w", err)
	}
	if id.Selector = selector.String(); id.Selector == "" {
		return id, id.Name, nil
	}
	return id, clip(id.Name + "{" + id.Selector + "}"), nil
}

func resourceMetric(name, container string, target autoscalingv2.MetricTarget) *plimsollv1.Metric {
	source := &plimsollv1.ResourceMetric{Name: name, Container: container}
	return &plimsollv1.Metric{Source: &plimsollv1.Metric_Resource{Resource: source}, Target: encodeTarget(target)}
}

func encodeTarget(target autoscalingv2.MetricTarget) *plimsollv1.MetricTarget {
	switch {
	case target.AverageUtilization != nil:
		return &plimsollv1.MetricTarget{Level: &plimsollv1.MetricTarget_AverageUtilization{AverageUtilization: *target.AverageUtilization}}
	case target.AverageValue != nil:
		return &plimsollv1.MetricTarget{Level: &plimsollv1.MetricTarget_AverageValue{AverageValue: target.AverageValue.String()}}
	case target.Value != nil:
		return &plimsollv1.MetricTarget{Level: &plimsollv1.MetricTarget_Value{Value: target.Value.String()}}
	default:
		return nil
	}
}

func encodeFallback(fallback *v1alpha1.Fallback) *plimsollv1.MetricFallback {
	if fallback == nil {
		return nil
	}
	return &plimsollv1.MetricFallback{Replicas: fallback.Replicas, FailureDurationSeconds: fallback.FailureDurationSeconds}
}

// behavior is the one that the decider goes by.
func (p *pass) behavior() *plimsollv1.Behavior {
	behavior := encodeBehavior(p.stock.Behavior)
	// Before 1.35 the API server drops an HPA's tolerance, and a forecast that kept it would never come true.
	if behavior != nil && p.status.Decider == v1alpha1.DeciderHPA && p.own != nil && p.own.Spec.Behavior != nil {
		behavior.ScaleUp.Tolerance = encodeRules(p.own.Spec.Behavior.ScaleUp).GetTolerance()
		behavior.ScaleDown.Tolerance = encodeRules(p.own.Spec.Behavior.ScaleDown).GetTolerance()
	}
	return behavior
}

func encodeBehavior(given *autoscalingv2.HorizontalPodAutoscalerBehavior) *plimsollv1.Behavior {
	if given == nil {
		return nil
	}
	return &plimsollv1.Behavior{ScaleUp: encodeRules(given.ScaleUp), ScaleDown: encodeRules(given.ScaleDown)}
}

func encodeRules(given *autoscalingv2.HPAScalingRules) *plimsollv1.ScalingRules {
	rules := &plimsollv1.ScalingRules{}
	if given == nil {
		return rules
	}
	rules.StabilizationWindowSeconds, rules.SelectPolicy = given.StabilizationWindowSeconds, selectPolicies[ptr.Deref(given.SelectPolicy, "")]
	if given.Tolerance != nil {
		rules.Tolerance = given.Tolerance.String()
	}
	for _, policy := range given.Policies {
		encoded := &plimsollv1.ScalingPolicy{PeriodSeconds: policy.PeriodSeconds, Change: &plimsollv1.ScalingPolicy_Pods{Pods: policy.Value}}
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			encoded.Change = &plimsollv1.ScalingPolicy_Percent{Percent: policy.Value}
		}
		rules.Policies = append(rules.Policies, encoded)
	}
	return rules
}

// clip makes others' words fit a request, a condition and an event, which takes 1 KiB.
func clip(text string) string {
	const longest = 1000
	return excerpt.Of(text, longest)
}
