package replicas

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const errNoPods = metricError("the workload has no pods")

// tally sums up some pods.
type tally struct {
	pods            int64
	usage, requests total
}

// census is a metric's pods, sorted into groups.
type census struct {
	// The usage of missing pods is what they are assumed to use when shrinking. Unready pods have none.
	groups [groupCount]tally
	// sampled tells whether any pod at all has a sample.
	sampled bool
	// badRequest is the first pod whose request cannot be told.
	badRequest metricError
}

// proposeFromPods is the rule for Resource, ContainerResource and Pods metrics.
func (c *calculation) proposeFromPods(m metric, p *proposal) error {
	var pods census
	for i, pod := range c.pods {
		if err := c.count(m, pod, &pods); err != nil {
			return fmt.Errorf("pods[%d].%w", i, err)
		}
	}
	if err := pods.usable(m); err != nil {
		return err
	}
	ready, unready, missing := pods.groups[groupReady].pods, pods.groups[groupUnready].pods, pods.groups[groupMissing].pods
	if ignored := pods.groups[groupIgnored].pods; unready+missing+ignored > 0 {
		p.step("pods: %d ready, %d unready, %d without a sample, %d failed or terminating", ready, unready, missing, ignored)
	}
	measured := &pods.groups[groupReady]
	measured.include(&pods.groups[groupUnlisted], m.kind != utilization)
	level, ratio := m.measure(measured, p)
	p.Current = m.level(level)
	p.overloaded = c.exceeds(ratio)
	// A running pod without a sample carries load too. An unready one carries none.
	p.demand = ratio * float64(ready+missing)
	if p.overloaded && unready+missing > 0 {
		p.ifAllAsBusy = ceil(ratio * float64(ready+unready+missing))
	}
	switch {
	case missing > 0 || (unready > 0 && ratio > 1):
		c.proposeCautiously(m, &pods, ratio, p)
		p.standstill = c.cautious(ratio)
	case c.tolerates(ratio):
		c.keep(p, c.current, ratio)
	default:
		p.multiply(ratio, ready)
	}
	return nil
}

// proposeCautiously measures again, assuming of each pod without a usable sample what speaks against a change.
func (c *calculation) proposeCautiously(m metric, pods *census, first float64, p *proposal) {
	measured := &pods.groups[groupReady]
	if first < 1 {
		p.step("before shrinking, pods without a sample count as fully used")
		measured.include(&pods.groups[groupMissing], true)
	} else if first > 1 {
		p.step("before growing, unready pods and those without a sample count as idle")
		measured.include(&pods.groups[groupMissing], false)
		measured.include(&pods.groups[groupUnready], false)
	}
	_, ratio := m.measure(measured, p)
	replicas := ceil(ratio * float64(measured.pods))
	switch {
	case c.tolerates(ratio):
		c.keep(p, c.current, ratio)
	case (first < 1 && ratio > 1) || (first > 1 && ratio < 1):
		p.settle(c.current, "that reverses the direction, so no change")
	case (ratio < 1 && replicas > c.current) || (ratio > 1 && replicas < c.current):
		p.settle(c.current, "%d would move the count against the ratio, so no change", replicas)
	default:
		p.multiply(ratio, measured.pods)
	}
}

func (c *calculation) count(m metric, pod *plimsollv1.Replica, pods *census) error {
	usage, sampled, err := sampleOf(m, pod)
	if err != nil {
		return err
	}
	pods.sampled = pods.sampled || sampled
	group := c.groupOf(m, pod, sampled)
	var request int64
	switch {
	case group == groupUnlisted && !sampled:
		return nil
	case group != groupUnlisted && m.kind == utilization:
		request, err = requestOf(pod, m.GetResource())
		if failure, failed := errors.AsType[metricError](err); failed {
			pods.badRequest = cmp.Or(pods.badRequest, failure)
		} else if err != nil {
			return err
		}
	}
	if group == groupMissing {
		usage = m.fullUse(request)
	}
	times, tally := countOf(pod), &pods.groups[group]
	tally.pods += times
	tally.usage.add(usage, times)
	tally.requests.add(request, times)
	return nil
}

func (s *census) usable(m metric) error {
	ready, unlisted := &s.groups[groupReady], &s.groups[groupUnlisted]
	switch {
	case ready.pods+s.groups[groupUnready].pods+s.groups[groupMissing].pods+s.groups[groupIgnored].pods == 0:
		return errNoPods
	case s.badRequest != "":
		return s.badRequest
	case !s.sampled:
		return metricError("the metrics API has no sample of any pod")
	case ready.pods == 0 && (unlisted.pods == 0 || m.kind == utilization):
		return metricError("no ready pod has a sample")
	case m.kind == utilization && ready.requests.sum.Sign() == 0:
		return metricError("the ready pods request no " + m.GetResource().GetName())
	}
	return nil
}

func (t *tally) include(other *tally, withUsage bool) {
	t.pods += other.pods
	t.requests.sum.Add(&t.requests.sum, &other.requests.sum)
	if withUsage {
		t.usage.sum.Add(&t.usage.sum, &other.usage.sum)
	}
}

// measure returns the pods' level, truncated as Kubernetes does it, and its ratio to the target.
func (m metric) measure(t *tally, p *proposal) (level int64, ratio float64) {
	var working string
	if m.kind == utilization {
		level = quotient(&t.usage.sum, 100, &t.requests.sum)
		working = fmt.Sprintf("%s used / %s requested", m.amount(t.usage.int64()), m.amount(t.requests.int64()))
	} else {
		level = quotient(&t.usage.sum, 1, big.NewInt(t.pods))
		working = fmt.Sprintf("%s / %s", m.amount(t.usage.int64()), reason.Counted(int(t.pods), "pod(s)"))
	}
	ratio = float64(level) / float64(m.target)
	p.step("%s = %s; %[2]s / target %s = %.6g", working, m.level(level), p.Target, ratio)
	return level, ratio
}

// fullUse is what a pod without a sample is assumed to use before shrinking.
func (m metric) fullUse(request int64) int64 {
	switch {
	case m.kind != utilization:
		return m.target
	case m.target <= 100:
		return request
	default:
		return quotient(big.NewInt(request), m.target, big.NewInt(100))
	}
}
