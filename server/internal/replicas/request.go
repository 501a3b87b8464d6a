package replicas

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	defaultTolerance       = 0.1
	defaultUtilization     = 80
	defaultScaleDownWindow = 5 * time.Minute
	defaultPeriod          = 15 * time.Second
	defaultCPUStartup      = 5 * time.Minute
	defaultReadinessPeriod = 30 * time.Second
	defaultFallbackSeconds = 180
	largestPodCount        = 1_000_000
)

var (
	defaultUp = rules{tolerance: defaultTolerance, policies: []policy{
		{pods: 4, period: defaultPeriod}, {percent: 100, period: defaultPeriod},
	}}
	defaultDown = rules{tolerance: defaultTolerance, window: defaultScaleDownWindow, policies: []policy{
		{percent: 100, period: defaultPeriod},
	}}
	defaultMetrics = []*plimsollv1.Metric{{
		Source: &plimsollv1.Metric_Resource{Resource: &plimsollv1.ResourceMetric{Name: "cpu"}},
		Target: &plimsollv1.MetricTarget{Level: &plimsollv1.MetricTarget_AverageUtilization{AverageUtilization: defaultUtilization}},
	}}
)

func newCalculation(request *plimsollv1.GetDesiredReplicasRequest, now time.Time) (*calculation, error) {
	if request.GetTime() != nil {
		now = request.GetTime().AsTime()
	}
	current := request.GetCurrentReplicas()
	c := &calculation{
		now:             now,
		current:         current,
		observed:        ptr.Deref(request.ObservedReplicas, current),
		minimum:         ptr.Deref(request.MinReplicas, 1),
		maximum:         request.GetMaxReplicas(),
		switchedOff:     current == 0 && request.GetZeroCause() != plimsollv1.ZeroCause_ZERO_CAUSE_AUTOSCALER,
		pods:            request.GetPods(),
		legacy:          request.GetBehavior() == nil,
		cpuStartup:      durationOr(request.GetCpuInitializationPeriod(), defaultCPUStartup),
		readinessPeriod: durationOr(request.GetInitialReadinessDelay(), defaultReadinessPeriod),
		reply:           &plimsollv1.GetDesiredReplicasResponse{},
	}
	var err error
	if c.up, err = readRules(request.GetBehavior().GetScaleUp(), defaultUp); err != nil {
		return nil, fmt.Errorf("behavior.scale_up.%w", err)
	}
	if c.down, err = readRules(request.GetBehavior().GetScaleDown(), defaultDown); err != nil {
		return nil, fmt.Errorf("behavior.scale_down.%w", err)
	}
	if c.metrics, err = readMetrics(request.GetMetrics()); err != nil {
		return nil, err
	}
	c.recall(request.GetHistory())
	return c, c.check()
}

func (c *calculation) check() error {
	if c.maximum < max(c.minimum, 1) {
		return fmt.Errorf("max_replicas: %d is below the minimum of %d", c.maximum, max(c.minimum, 1))
	}
	if c.minimum == 0 && !slices.ContainsFunc(c.metrics, metric.isSingleValue) {
		return errors.New("min_replicas: 0 needs an object or external metric, since no other could wake the workload")
	}
	for i, pod := range c.pods {
		if count := countOf(pod); count < 1 || count > largestPodCount {
			return fmt.Errorf("pods[%d].count: %d is not between 1 and %d", i, count, largestPodCount)
		}
	}
	return nil
}

func readRules(given *plimsollv1.ScalingRules, r rules) (rules, error) {
	if given == nil {
		return r, nil
	}
	r.selection = given.GetSelectPolicy()
	if given.StabilizationWindowSeconds != nil {
		r.window = seconds(given.GetStabilizationWindowSeconds())
	}
	if len(given.GetPolicies()) > 0 {
		r.policies = nil
	}
	for _, p := range given.GetPolicies() {
		r.policies = append(r.policies, policy{pods: p.GetPods(), percent: p.GetPercent(), period: seconds(p.GetPeriodSeconds())})
	}
	if text := given.GetTolerance(); text != "" {
		tolerance, err := quantity.Parse(text)
		if err != nil {
			return r, fmt.Errorf("tolerance: %w", err)
		}
		if tolerance.Sign() < 0 {
			return r, fmt.Errorf("tolerance: %s is below zero", text)
		}
		r.tolerance = tolerance.AsApproximateFloat64()
	}
	return r, nil
}

func readMetrics(given []*plimsollv1.Metric) ([]metric, error) {
	if len(given) == 0 {
		given = defaultMetrics
	}
	metrics := make([]metric, len(given))
	for i, spec := range given {
		metrics[i].Metric = spec
		if err := metrics[i].readTarget(); err != nil {
			return nil, fmt.Errorf("metrics[%d].%w", i, err)
		}
	}
	return metrics, nil
}

func countOf(pod *plimsollv1.Replica) int64 {
	if pod == nil || pod.Count == nil {
		return 1
	}
	return int64(*pod.Count)
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

func durationOr(given *durationpb.Duration, otherwise time.Duration) time.Duration {
	if given == nil {
		return otherwise
	}
	return given.AsDuration()
}
