// Package replicas is the replica arithmetic of the Kubernetes HorizontalPodAutoscaler, as a pure function.
//
// It uses float64 and truncating division exactly where Kubernetes does, because the rounding shows in the result.
package replicas

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// calculation is one request with its defaults filled in, and the reply so far.
type calculation struct {
	now                         time.Time
	current, observed           int32
	minimum, maximum            int32
	switchedOff                 bool
	metrics                     []metric
	pods                        []*plimsollv1.Replica
	up, down                    rules
	legacy                      bool // The request has no behavior.
	cpuStartup, readinessPeriod time.Duration
	history                     *plimsollv1.ReplicaHistory
	reply                       *plimsollv1.GetDesiredReplicasResponse
}

// Calculate returns the replica count for a request that has passed protovalidate, and leaves the request unchanged.
// An error is bad input, and names the field.
func Calculate(request *plimsollv1.GetDesiredReplicasRequest, now time.Time) (*plimsollv1.GetDesiredReplicasResponse, error) {
	c, err := newCalculation(request, now)
	if err != nil {
		return nil, err
	}
	// Even when the bounds decide, so that a malformed quantity is refused whatever the count is.
	proposals, err := c.proposeAll()
	if err != nil {
		return nil, err
	}
	desired := c.decide(proposals)
	if desired != c.current {
		c.history.Intent = &plimsollv1.ScaleIntent{FromReplicas: c.current, ToReplicas: desired, Time: c.stamp()}
	}
	c.history.ForecastReplicas = c.reply.GetForecastReplicas()
	c.reply.DesiredReplicas, c.reply.History = &desired, c.history
	return c.reply, nil
}

func (c *calculation) decide(proposals []proposal) int32 {
	switch {
	case c.switchedOff:
		c.reply.Basis = plimsollv1.ReplicaBasis_REPLICA_BASIS_SWITCHED_OFF
		c.conclude(0, "the workload was set to zero by hand", "Scale the workload to 1 or more.")
		return 0
	case c.current > c.maximum || (c.current < c.minimum && c.current > 0):
		c.reply.Basis = plimsollv1.ReplicaBasis_REPLICA_BASIS_BOUNDS
		desired := c.bound(c.current)
		c.conclude(desired, fmt.Sprintf("the bounds are %d to %d", c.minimum, c.maximum), c.remedy())
		return desired
	}
	for _, p := range proposals {
		c.reply.Metrics = append(c.reply.Metrics, p.MetricResult)
	}
	winner, failed := largest(proposals), firstFailure(proposals)
	if failed != nil && (winner == nil || winner.GetProposedReplicas() < c.current) {
		c.reply.Basis = plimsollv1.ReplicaBasis_REPLICA_BASIS_METRIC_FAILURE
		c.step("a failing metric might call for more, so the count does not fall")
		desired := c.bound(c.current)
		c.conclude(desired, fmt.Sprintf("%s failed: %s", failed.Name, failed.Failure), "Repair the metric, or remove it.")
		return desired
	}
	return c.follow(winner, proposals)
}

// follow takes the winning proposal through the windows, the rate limits and the bounds.
func (c *calculation) follow(winner *proposal, proposals []proposal) int32 {
	recommended := winner.GetProposedReplicas()
	c.reply.Basis, c.reply.RecommendedReplicas = plimsollv1.ReplicaBasis_REPLICA_BASIS_METRICS, &recommended
	c.reply.Demand = c.demand(proposals)
	if len(proposals) > 1 {
		c.step("the largest proposal is %d, from %s", recommended, winner.Name)
	}
	stable := c.stabilize(recommended, slices.ContainsFunc(proposals, func(p proposal) bool { return p.overloaded }))
	c.remember(recommended)
	c.reply.ForecastReplicas = new(c.forecast(stable, proposals))
	desired := c.limit(stable)

	cause := fmt.Sprintf("%s is %s against a target of %s", winner.Name, winner.Current, winner.Target)
	if winner.Failure != "" {
		cause = winner.Name + " keeps failing, so its fallback applies"
	}
	remedy := c.remedy()
	if desired != recommended {
		cause += fmt.Sprintf(", which calls for %d, but %s", recommended, c.reply.Steps[len(c.reply.Steps)-1])
	} else if desired == c.current {
		cause, remedy = cause+winner.standstill.clause, cmp.Or(winner.standstill.remedy, remedy)
	}
	c.conclude(desired, cause, remedy)
	return desired
}

// forecast is the count to make room for. A scale-up window holds it back, since a spike that
// will add no pods should buy no nodes.
func (c *calculation) forecast(stable int32, proposals []proposal) int32 {
	// A peak that has passed buys none either, though without a behavior it can add pods while some overload lasts.
	stable = min(stable, max(c.current, c.reply.GetRecommendedReplicas()))
	// Starting pods take load while they still count as idle, which makes the proposal dip on the way up.
	for _, p := range proposals {
		stable = max(stable, min(c.history.GetForecastReplicas(), p.ifAllAsBusy))
	}
	if c.up.selection == plimsollv1.SelectPolicy_SELECT_POLICY_DISABLED {
		stable = min(stable, c.current)
	}
	return min(max(stable, c.minimum), c.maximum)
}

// demand is nil if a failing metric might hide some. At zero only per-pod metrics may fail, as they must.
func (c *calculation) demand(proposals []proposal) *float64 {
	var most float64
	for i, p := range proposals {
		if p.Failure != "" && (c.current > 0 || c.metrics[i].isSingleValue()) {
			return nil
		}
		most = max(most, p.demand)
	}
	return &most
}

func largest(proposals []proposal) (winner *proposal) {
	for i, p := range proposals {
		if p.ProposedReplicas != nil && (winner == nil || p.GetProposedReplicas() > winner.GetProposedReplicas()) {
			winner = &proposals[i]
		}
	}
	return winner
}

func firstFailure(proposals []proposal) *proposal {
	for i, p := range proposals {
		if p.Failure != "" {
			return &proposals[i]
		}
	}
	return nil
}

func (c *calculation) step(format string, arguments ...any) {
	c.reply.Steps = append(c.reply.Steps, fmt.Sprintf(format, arguments...))
}

func (c *calculation) conclude(desired int32, cause, remedy string) {
	verdict := fmt.Sprintf("Stay at %d", desired)
	if desired > c.current {
		verdict = fmt.Sprintf("Grow from %d to %d", c.current, desired)
	} else if desired < c.current {
		verdict = fmt.Sprintf("Shrink from %d to %d", c.current, desired)
	}
	c.reply.Summary, c.reply.Remedy = verdict+": "+cause+".", remedy
}

func (c *calculation) remedy() string {
	switch c.reply.Limit {
	case plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_UP_WINDOW:
		return "Wait, or shorten behavior.scaleUp.stabilizationWindowSeconds."
	case plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_DOWN_WINDOW:
		return "Wait, or shorten behavior.scaleDown.stabilizationWindowSeconds."
	case plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_UP_RATE:
		return "Allow faster growth in behavior.scaleUp."
	case plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_DOWN_RATE:
		return "Allow faster shrinking in behavior.scaleDown."
	case plimsollv1.ReplicaLimit_REPLICA_LIMIT_MAXIMUM:
		return "Raise maxReplicas."
	case plimsollv1.ReplicaLimit_REPLICA_LIMIT_MINIMUM:
		return "Lower minReplicas, or the schedule that raises it."
	default:
		return fmt.Sprintf("The count changes when a metric is more than %.4g%% above its target, or all are more than %.4g%% below.",
			c.up.tolerance*100, c.down.tolerance*100)
	}
}
