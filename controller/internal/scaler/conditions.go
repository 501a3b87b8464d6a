package scaler

import (
	"cmp"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const reasonScaleUpLimit = "ScaleUpLimit"

// limits words ScalingLimited, with the stock controller's reasons so that alerts carry over.
var limits = map[plimsollv1.ReplicaLimit]struct{ reason, message string }{
	plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_UP_RATE:   {reasonScaleUpLimit, "the metrics call for faster growth than the policies allow"},
	plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_DOWN_RATE: {"ScaleDownLimit", "the metrics call for faster shrinking than the policies allow"},
	plimsollv1.ReplicaLimit_REPLICA_LIMIT_MAXIMUM:         {"TooManyReplicas", "the metrics call for more than the maximum"},
	plimsollv1.ReplicaLimit_REPLICA_LIMIT_MINIMUM:         {"TooFewReplicas", "the metrics call for less than the minimum"},
}

func (p *pass) set(kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: clip(message),
		ObservedGeneration: p.scaler.Generation, LastTransitionTime: metav1.NewTime(p.now).Rfc3339Copy(),
	})
}

func (p *pass) unset(kinds ...string) {
	for _, kind := range kinds {
		meta.RemoveStatusCondition(&p.status.Conditions, kind)
	}
}

func (p *pass) obstruct(reason, message string) {
	p.obstacle = cmp.Or(p.obstacle, &metav1.Condition{Reason: reason, Message: clip(message)})
}

// failing returns a condition if it is false.
func (p *pass) failing(kind string) *metav1.Condition {
	if condition := meta.FindStatusCondition(p.status.Conditions, kind); condition != nil && condition.Status == metav1.ConditionFalse {
		return condition
	}
	return nil
}

func (p *pass) noteMetrics() {
	reason, failures := "MetricFailed", []string(nil)
	for i, metric := range p.decision.GetMetrics() {
		// At zero there are no pods to measure, which is no fault.
		perPod := i < len(p.stock.Metrics) && p.stock.Metrics[i].Object == nil && p.stock.Metrics[i].External == nil
		if metric.GetFailure() == "" || (perPod && p.scale.Specified == 0) {
			continue
		}
		failures = append(failures, metric.GetName()+": "+metric.GetFailure())
		if metric.ProposedReplicas != nil {
			reason = "FallbackActive"
		}
	}
	switch {
	case len(failures) > 0:
		p.set(v1alpha1.ConditionMetricsAvailable, false, reason, strings.Join(failures, "; "))
	case len(p.decision.GetMetrics()) > 0:
		p.set(v1alpha1.ConditionMetricsAvailable, true, "MetricsRead", "no metric fails")
	default:
		p.unset(v1alpha1.ConditionMetricsAvailable)
	}
}

// mirror takes ScalingActive and ScalingLimited from whoever decides. A pinned HPA's own would mislead.
func (p *pass) mirror() {
	if p.own != nil && p.own.Status.LastScaleTime != nil && (p.status.LastScaleTime == nil || p.status.LastScaleTime.Before(p.own.Status.LastScaleTime)) {
		p.status.LastScaleTime = p.own.Status.LastScaleTime.DeepCopy()
	}
	// A failure of the controller's own is fresher than the HPA's word.
	if able := p.conditionOfHPA(v1alpha1.ConditionAbleToScale); able != nil && p.scaleErr == nil {
		p.copyCondition(able)
	} else if p.scaleErr == nil {
		p.set(v1alpha1.ConditionAbleToScale, true, "SucceededGetScale", "the target's scale can be read")
	}
	switch {
	case p.scaler.Spec.Paused || p.rival != nil || p.scale == nil:
		p.unset(v1alpha1.ConditionScalingActive, v1alpha1.ConditionScalingLimited)
	case p.isOffBySchedule():
		p.set(v1alpha1.ConditionScalingActive, true, "OffBySchedule", noScheduleIsActive)
		p.unset(v1alpha1.ConditionScalingLimited)
	case p.status.Decider == v1alpha1.DeciderHPA && !p.hpaIsAsleep():
		for _, kind := range []string{v1alpha1.ConditionScalingActive, v1alpha1.ConditionScalingLimited} {
			if condition := p.conditionOfHPA(kind); condition != nil {
				p.copyCondition(condition)
			} else {
				p.unset(kind)
			}
		}
	case p.decision == nil && p.status.Decider == v1alpha1.DeciderHPA:
		p.unset(v1alpha1.ConditionScalingActive, v1alpha1.ConditionScalingLimited)
	case p.decision == nil:
		p.set(v1alpha1.ConditionScalingActive, false, "HoldingCount", "the count is held until the backend answers")
		p.unset(v1alpha1.ConditionScalingLimited)
	default:
		p.mirrorDecision()
	}
}

// hpaIsAsleep tells whether the HPA stands aside for a zero of the scaler's, or has yet to see that it has ended.
func (p *pass) hpaIsAsleep() bool {
	active := p.conditionOfHPA(v1alpha1.ConditionScalingActive)
	return p.mayWake() || (p.scale.Specified > 0 && active != nil && active.Reason == "ScalingDisabled")
}

func (p *pass) mirrorDecision() {
	switch p.decision.GetBasis() {
	case plimsollv1.ReplicaBasis_REPLICA_BASIS_SWITCHED_OFF:
		p.set(v1alpha1.ConditionScalingActive, false, "ScalingDisabled", "the workload was set to zero by hand, and stays there")
	case plimsollv1.ReplicaBasis_REPLICA_BASIS_METRIC_FAILURE:
		p.set(v1alpha1.ConditionScalingActive, false, "MetricFailed", "the count does not fall while a metric fails")
	default:
		p.set(v1alpha1.ConditionScalingActive, true, "ValidMetricFound", "the backend gets a count from the metrics")
	}
	if limit, limited := limits[p.decision.GetLimit()]; limited {
		p.set(v1alpha1.ConditionScalingLimited, true, limit.reason, limit.message)
	} else {
		p.set(v1alpha1.ConditionScalingLimited, false, "DesiredWithinRange", "no bound or rate policy holds the count back")
	}
}

func (p *pass) conditionOfHPA(kind string) *autoscalingv2.HorizontalPodAutoscalerCondition {
	if p.own == nil {
		return nil
	}
	return hpa.Condition(p.own, autoscalingv2.HorizontalPodAutoscalerConditionType(kind))
}

func (p *pass) copyCondition(condition *autoscalingv2.HorizontalPodAutoscalerCondition) {
	p.set(string(condition.Type), condition.Status == corev1.ConditionTrue, cmp.Or(condition.Reason, "Unspecified"), condition.Message)
}

// summarize sets Ready from the first thing that is wrong.
func (p *pass) summarize() {
	p.status.ObservedGeneration = p.scaler.Generation
	fault := cmp.Or(p.obstacle, p.failing(v1alpha1.ConditionAbleToScale), p.failing(v1alpha1.ConditionMetricsAvailable), p.failing(v1alpha1.ConditionScalingActive))
	switch {
	case fault != nil:
		p.set(v1alpha1.ConditionReady, false, fault.Reason, fault.Message)
	case p.scheduleErr != nil:
		p.set(v1alpha1.ConditionReady, false, "InvalidSchedule", p.scheduleErr.Error())
	case p.predictionErr != nil:
		p.set(v1alpha1.ConditionReady, false, "InvalidPrediction", p.predictionErr.Error())
	case p.status.Decider == v1alpha1.DeciderHPA:
		p.set(v1alpha1.ConditionReady, true, "Scaling", "the stock HPA controller decides the count")
	default:
		p.set(v1alpha1.ConditionReady, true, "Scaling", "the backend decides the count")
	}
}
