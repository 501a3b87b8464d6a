package scaler

import (
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/target"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// measuredAfter is how long a pod must have been ready to be in an HPA's average: two scrapes, and a sync.
	measuredAfter = time.Minute
	// startedTogether is how close to a new workload's first ready pod the others must be to count with it.
	startedTogether = 10 * time.Second
)

// requestFromStatus works back from the averages in an HPA's status to the readings behind them. The status does not
// say how many pods an average is of, so each guess errs low: pending and new pods must not multiply the load.
func requestFromStatus(h *hpa.HPA, scale target.Scale, pods []*corev1.Pod, now time.Time) *plimsollv1.GetDesiredReplicasRequest {
	// The status has the count from before the HPA's last change, which is the one that it measured.
	before := h.Status.CurrentReplicas
	request := &plimsollv1.GetDesiredReplicasRequest{
		CurrentReplicas:  new(scale.Specified),
		ObservedReplicas: new(min(before, scale.Observed)),
		MinReplicas:      new(max(ptr.Deref(h.Spec.MinReplicas, 1), 1)),
		MaxReplicas:      h.Spec.MaxReplicas,
		Behavior:         encodeBehavior(h.Spec.Behavior),
		Time:             timestamppb.New(now),
	}
	r := readings{replicas: request.GetObservedReplicas(), perPod: map[string]string{}}
	for i, spec := range h.Spec.Metrics {
		// A metric that failed leaves an empty entry in its place.
		var current autoscalingv2.MetricStatus
		if i < len(h.Status.CurrentMetrics) {
			current = h.Status.CurrentMetrics[i]
		}
		request.Metrics = append(request.Metrics, r.metric(spec, current))
	}
	live, measured := countMeasured(pods, now)
	if measured = min(measured, before); measured > 0 {
		request.Pods = append(request.Pods, &plimsollv1.Replica{Count: &measured, Values: r.perPod})
	}
	if live > measured {
		request.Pods = append(request.Pods, &plimsollv1.Replica{Count: new(live - measured), Readiness: plimsollv1.Readiness_READINESS_UNREADY})
	}
	return request
}

// countMeasured counts the pods that are not ending, and those of them that an HPA's average surely covers.
func countMeasured(pods []*corev1.Pod, now time.Time) (live, measured int32) {
	var readySince []time.Time
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		live++
		if ready := drainrule.ReadyCondition(pod); ready.Status == corev1.ConditionTrue {
			readySince = append(readySince, ready.LastTransitionTime.Time)
		}
	}
	if len(readySince) == 0 {
		return live, 0
	}
	// That there is an average shows that the oldest pods have samples, however young they are.
	first := slices.MinFunc(readySince, time.Time.Compare)
	for _, since := range readySince {
		if now.Sub(since) >= measuredAfter || since.Sub(first) <= startedTogether {
			measured++
		}
	}
	return live, measured
}

// readings turns an HPA's current metrics into a request's.
type readings struct {
	// replicas is what the HPA divided Object and External values by.
	replicas int32
	// perPod gathers the value of each measured pod, by metric.
	perPod map[string]string
}

const noReading = "the HPA's status has no value for it"

// metric fails where the status is of another metric, as it is just after an edit of the spec.
func (r readings) metric(spec autoscalingv2.MetricSpec, current autoscalingv2.MetricStatus) *plimsollv1.Metric {
	var value autoscalingv2.MetricValueStatus
	switch {
	case spec.Resource != nil:
		if s := current.Resource; s != nil && s.Name == spec.Resource.Name {
			value = s.Current
		}
		return r.average(string(spec.Resource.Name), spec.Resource.Target, value)
	case spec.ContainerResource != nil:
		source := spec.ContainerResource
		if s := current.ContainerResource; s != nil && s.Name == source.Name && s.Container == source.Container {
			value = s.Current
		}
		return r.average(string(source.Name)+" of container "+source.Container, source.Target, value)
	case spec.Pods != nil:
		if s := current.Pods; s != nil && s.Metric.Name == spec.Pods.Metric.Name {
			value = s.Current
		}
		return r.average(nameOf(spec.Pods.Metric), spec.Pods.Target, value)
	case spec.Object != nil:
		if s := current.Object; s != nil && s.Metric.Name == spec.Object.Metric.Name {
			value = s.Current
		}
		return r.total(nameOf(spec.Object.Metric), spec.Object.Target, value)
	case spec.External != nil:
		if s := current.External; s != nil && s.Metric.Name == spec.External.Metric.Name {
			value = s.Current
		}
		return r.total(nameOf(spec.External.Metric), spec.External.Target, value)
	default:
		return r.average(string(spec.Type), autoscalingv2.MetricTarget{AverageUtilization: new(int32(100))}, value)
	}
}

// average gives each measured pod the average. A utilization goes as a plain number, since the requests behind it are not known.
func (r readings) average(name string, target autoscalingv2.MetricTarget, current autoscalingv2.MetricValueStatus) *plimsollv1.Metric {
	metric := &plimsollv1.Metric{Target: encodeTarget(target)}
	level := current.AverageValue
	if target.AverageUtilization != nil {
		name, level = name+" (% of requests)", nil
		metric.Target.Level = &plimsollv1.MetricTarget_AverageValue{AverageValue: strconv.Itoa(int(*target.AverageUtilization))}
		if current.AverageUtilization != nil {
			level = resource.NewQuantity(int64(*current.AverageUtilization), resource.DecimalSI)
		}
	}
	metric.Source = &plimsollv1.Metric_Pods{Pods: &plimsollv1.PodsMetric{Name: name}}
	if level == nil {
		metric.Failure = noReading
	} else {
		r.perPod[name] = level.String()
	}
	return metric
}

// total undoes the HPA's division of an Object or External value. Both kinds have the same arithmetic.
func (r readings) total(name string, target autoscalingv2.MetricTarget, current autoscalingv2.MetricValueStatus) *plimsollv1.Metric {
	source := &plimsollv1.ExternalMetric{Name: name}
	metric := &plimsollv1.Metric{Source: &plimsollv1.Metric_External{External: source}, Target: encodeTarget(target)}
	switch {
	case target.AverageValue == nil && current.Value != nil:
		source.Values = []string{current.Value.String()}
	case target.AverageValue != nil && current.AverageValue != nil && r.replicas > 0:
		// The HPA rounded the average up to a thousandth. The least sum that gives it cannot call for a replica too many.
		sum := current.AverageValue.DeepCopy()
		sum.Mul(int64(r.replicas))
		if sum.Sign() > 0 {
			sum.Sub(*resource.NewMilliQuantity(int64(r.replicas-1), resource.DecimalSI))
		}
		source.Values = []string{sum.String()}
	default:
		metric.Failure = noReading
	}
	return metric
}

// nameOf ignores a selector that does not parse. The HPA controller reports that, and gives the metric no value.
func nameOf(metric autoscalingv2.MetricIdentifier) string {
	_, name, _ := identify(metric)
	return clip(name)
}
