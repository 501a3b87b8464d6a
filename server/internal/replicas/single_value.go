package replicas

import (
	"fmt"
	"math"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// proposeFromValue is the rule for Object and External metrics.
func (c *calculation) proposeFromValue(index int, p *proposal) error {
	m := c.metrics[index]
	value, err := valueOf(m)
	if err != nil {
		return fmt.Errorf("metrics[%d].%w", index, err)
	}
	if m.kind == averageValue {
		c.proposeFromAverage(m, value, p)
		return nil
	}
	ratio := float64(value) / float64(m.target)
	p.Current, p.overloaded = m.amount(value), c.exceeds(ratio)
	p.step("%s / target %s = %.6g", p.Current, p.Target, ratio)
	listed, ready := c.countPods()
	p.demand = ratio * float64(max(ready, 1))
	switch {
	case c.current == 0:
		p.settle(ceil(ratio), "from zero, %.6g rounded up", ratio)
	case c.tolerates(ratio):
		c.keep(p, c.current, ratio)
	default:
		if listed == 0 {
			return errNoPods
		}
		p.step("%d of %s running and ready", ready, reason.Counted(int(listed), "pod(s)"))
		p.multiply(ratio, ready)
	}
	return nil
}

func (c *calculation) proposeFromAverage(m metric, value int64, p *proposal) {
	p.Current = m.amount(value)
	p.demand = float64(value) / float64(m.target)
	replicas := ceil(p.demand)
	p.overloaded = value > 0 // Any load is too much for no pods.
	if c.observed > 0 {
		average := math.Ceil(float64(value) / float64(c.observed))
		p.Current = m.amount(int64(min(max(average, -largestFloat), largestFloat)))
		ratio := float64(value) / (float64(m.target) * float64(c.observed))
		p.overloaded = c.exceeds(ratio)
		p.step("%s / (target %s × %s) = %.6g", m.amount(value), p.Target, reason.Counted(int(c.observed), "replica(s)"), ratio)
		if c.tolerates(ratio) {
			c.keep(p, c.observed, ratio)
			return
		}
		p.standstill = roundedTo(replicas, ratio, int64(c.observed))
	}
	p.settle(replicas, "%s / target %s, rounded up", m.amount(value), p.Target)
}

func valueOf(m metric) (int64, error) {
	field, series := "external.values", m.GetExternal().GetValues()
	if text := m.GetObject().GetValue(); text != "" {
		field, series = "object.value", []string{text}
	}
	if len(series) == 0 {
		return 0, metricError("the metrics API returned no value")
	}
	var sum total
	for _, text := range series {
		value, err := quantity.Milli(text)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", field, err)
		}
		sum.add(value, 1)
	}
	return sum.int64(), nil
}

func (c *calculation) countPods() (listed, ready int64) {
	for _, pod := range c.pods {
		if pod.GetPhase() != plimsollv1.ReplicaPhase_REPLICA_PHASE_UNLISTED {
			listed += countOf(pod)
		}
		// Unspecified means running, and ready.
		if pod.GetPhase() <= plimsollv1.ReplicaPhase_REPLICA_PHASE_RUNNING && pod.GetReadiness() <= plimsollv1.Readiness_READINESS_READY {
			ready += countOf(pod)
		}
	}
	return listed, ready
}
