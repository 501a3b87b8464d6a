package replicas

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

type targetKind int

const (
	utilization targetKind = iota
	averageValue
	totalValue
)

// metric is a metric with its target parsed.
type metric struct {
	*plimsollv1.Metric
	kind   targetKind
	target int64 // A percentage, or milli-units.
}

// proposal is what one metric calls for.
type proposal struct {
	*plimsollv1.MetricResult
	// demand is the count that would hold the metric exactly at its target.
	demand float64
	// overloaded is set if the metric is above its target by more than the tolerance.
	overloaded bool
	// ifAllAsBusy is the count if the pods without a usable sample were as overloaded as the others. Otherwise 0.
	ifAllAsBusy int32
	// standstill is used if the proposal turns out to be the current count.
	standstill standstill
}

// metricError is a metric that gives no count. Unlike other errors it is part of the answer, not bad input.
type metricError string

func (e metricError) Error() string { return string(e) }

func (m *metric) readTarget() error {
	var field, text string
	switch level := m.GetTarget().GetLevel().(type) {
	case *plimsollv1.MetricTarget_AverageUtilization:
		if m.GetResource() == nil {
			return errors.New("target.average_utilization: only a resource metric has one")
		}
		m.kind, m.target = utilization, int64(level.AverageUtilization)
		return nil
	case *plimsollv1.MetricTarget_AverageValue:
		m.kind, field, text = averageValue, "average_value", level.AverageValue
	case *plimsollv1.MetricTarget_Value:
		if !m.isSingleValue() {
			return errors.New("target.value: only an object or external metric has one; use average_value")
		}
		m.kind, field, text = totalValue, "value", level.Value
	default:
		return errors.New("target: set average_utilization, average_value or value")
	}
	var err error
	if m.target, err = quantity.Milli(text); err != nil {
		return fmt.Errorf("target.%s: %w", field, err)
	}
	if m.target <= 0 {
		return fmt.Errorf("target.%s: %s is not above zero", field, text)
	}
	return nil
}

func (m metric) isSingleValue() bool { return m.GetObject() != nil || m.GetExternal() != nil }

func (m metric) name() string {
	if container := m.GetResource().GetContainer(); container != "" {
		return m.GetResource().GetName() + " of container " + container
	}
	return m.GetResource().GetName() + m.GetPods().GetName() + m.GetObject().GetName() + m.GetExternal().GetName()
}

// level words a number in the target's terms.
func (m metric) level(n int64) string {
	if m.kind == utilization {
		return strconv.FormatInt(n, 10) + "%"
	}
	return m.amount(n)
}

// amount words milli-units exactly, in the form that people use for the metric.
func (m metric) amount(milli int64) string {
	switch name := m.GetResource().GetName(); {
	case name == "cpu":
		return resource.NewMilliQuantity(milli, resource.DecimalSI).String()
	case name != "" && milli%1000 == 0:
		return resource.NewQuantity(milli/1000, resource.BinarySI).String()
	default:
		text := resource.NewMilliQuantity(milli, resource.DecimalSI).AsDec().String()
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
}

func (c *calculation) proposeAll() ([]proposal, error) {
	failingSince := c.history.GetFailureTimes()
	c.history.FailureTimes = nil
	proposals := make([]proposal, len(c.metrics))
	for i, m := range c.metrics {
		p := &proposals[i]
		p.MetricResult = &plimsollv1.MetricResult{Name: m.name(), Target: m.level(m.target)}
		var err error
		switch {
		case m.GetFailure() != "":
			err = metricError(m.GetFailure())
		case m.isSingleValue():
			err = c.proposeFromValue(i, p)
		default:
			err = c.proposeFromPods(m, p)
		}
		if failure, failed := errors.AsType[metricError](err); failed {
			p.Failure = failure.Error()
			c.fallBack(m.GetExternal().GetFallback(), failingSince[p.Name], p)
		} else if err != nil {
			return nil, err
		} else {
			c.forbidIdleGrowth(p)
		}
	}
	return proposals, nil
}

// forbidIdleGrowth departs from Kubernetes, which takes a rollout's or a canary's extra pods for replicas
// that are needed, and so raises the count at any load.
func (c *calculation) forbidIdleGrowth(p *proposal) {
	if !p.overloaded && p.GetProposedReplicas() > c.current && c.current > 0 {
		p.settle(c.current, "only load above the target raises the count")
		p.standstill = standstill{clause: ", measured on more pods than the count asks for"}
	}
}

func (c *calculation) fallBack(fallback *plimsollv1.MetricFallback, since *timestamppb.Timestamp, p *proposal) {
	if fallback == nil {
		return
	}
	since = cmp.Or(since, c.stamp())
	if c.history.FailureTimes == nil {
		c.history.FailureTimes = map[string]*timestamppb.Timestamp{}
	}
	c.history.FailureTimes[p.Name] = since
	wait := seconds(ptr.Deref(fallback.FailureDurationSeconds, defaultFallbackSeconds))
	if c.age(since) < wait {
		p.step("the fallback of %d applies once the metric has failed for %s", fallback.GetReplicas(), wait)
		return
	}
	p.settle(fallback.GetReplicas(), "it has failed for %s or more, so the fallback applies", wait)
}

func (c *calculation) tolerates(ratio float64) bool {
	return 1.0-c.down.tolerance <= ratio && ratio <= 1.0+c.up.tolerance
}

func (c *calculation) exceeds(ratio float64) bool { return ratio > 1.0+c.up.tolerance }

// keep proposes no change, because the ratio is within the tolerance.
func (c *calculation) keep(p *proposal, replicas int32, ratio float64) {
	p.settle(replicas, "%.6g is within the tolerance of %.6g to %.6g", ratio, 1-c.down.tolerance, 1+c.up.tolerance)
	p.standstill = withinTolerance
}

func (p *proposal) step(format string, arguments ...any) {
	p.Steps = append(p.Steps, fmt.Sprintf(format, arguments...))
}

func (p *proposal) settle(replicas int32, format string, arguments ...any) {
	p.ProposedReplicas = &replicas
	p.step("%s: %d", fmt.Sprintf(format, arguments...), replicas)
}

func (p *proposal) multiply(ratio float64, pods int64) {
	p.settle(ceil(ratio*float64(pods)), "%.6g × %s, rounded up", ratio, reason.Counted(int(pods), "pod(s)"))
	p.standstill = roundedTo(p.GetProposedReplicas(), ratio, pods)
}
