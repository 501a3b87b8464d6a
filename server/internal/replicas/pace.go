package replicas

import (
	"fmt"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// rules govern one direction.
type rules struct {
	window    time.Duration
	selection plimsollv1.SelectPolicy
	policies  []policy
	tolerance float64
}

// policy has either pods or percent.
type policy struct {
	pods, percent int32
	period        time.Duration
}

// stabilize moves towards the recommendation only as far as the earlier ones in the windows agree.
func (c *calculation) stabilize(recommended int32, overloaded bool) int32 {
	lowest, highest := recommended, recommended
	for _, earlier := range c.history.GetRecommendations() {
		age := c.age(earlier.GetTime())
		if age < c.up.window {
			lowest = min(lowest, earlier.GetReplicas())
		}
		if c.inScaleDownWindow(age) {
			highest = max(highest, earlier.GetReplicas())
		}
	}
	stable := min(max(c.current, lowest), highest)
	// Without a behavior, Kubernetes goes on growing towards an earlier peak, even once the load has gone.
	if c.legacy && overloaded {
		stable = highest
	}
	if stable > recommended {
		c.reply.Limit = plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_DOWN_WINDOW
		c.step("the highest recommendation of the last %s is %d", c.down.window, highest)
	} else if stable < recommended {
		c.reply.Limit = plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_UP_WINDOW
		c.step("the lowest recommendation of the last %s is %d", c.up.window, lowest)
	}
	return stable
}

func (c *calculation) inScaleDownWindow(age time.Duration) bool {
	return age < c.down.window || (c.legacy && age == c.down.window)
}

// limit applies the rate policies and the bounds.
func (c *calculation) limit(stable int32) int32 {
	if stable > c.current {
		allowed, rule := c.allowedGrowth()
		if allowed = max(allowed, c.current); allowed < min(stable, c.maximum) {
			c.reply.Limit, stable = plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_UP_RATE, allowed
			c.step("growth is limited to %d (%s)", allowed, rule)
		}
	} else if stable < c.current {
		allowed, rule := c.allowedBy(c.down, -1)
		if allowed = min(allowed, c.current); allowed > max(stable, c.minimum) {
			c.reply.Limit, stable = plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_DOWN_RATE, allowed
			c.step("shrinking is limited to %d (%s)", allowed, rule)
		}
	}
	return c.bound(stable)
}

func (c *calculation) bound(replicas int32) int32 {
	if replicas > c.maximum {
		c.reply.Limit = plimsollv1.ReplicaLimit_REPLICA_LIMIT_MAXIMUM
		c.step("the maximum is %d", c.maximum)
	} else if replicas < c.minimum {
		c.reply.Limit = plimsollv1.ReplicaLimit_REPLICA_LIMIT_MINIMUM
		c.step("the minimum is %d", c.minimum)
	}
	return min(max(replicas, c.minimum), c.maximum)
}

func (c *calculation) allowedGrowth() (int32, string) {
	if !c.legacy {
		return c.allowedBy(c.up, +1)
	}
	// Kubernetes applies this limit once a sync, every 15 s. Calling more often must not grow a workload faster.
	base := c.countBefore(defaultPeriod)
	return truncate(max(2*base, 4)), fmt.Sprintf("twice %.0f, or 4, in %s", base, defaultPeriod)
}

// allowedBy returns the furthest count that the rules allow in a direction, which is +1 or -1.
func (c *calculation) allowedBy(r rules, direction float64) (allowed int32, rule string) {
	if r.selection == plimsollv1.SelectPolicy_SELECT_POLICY_DISABLED {
		return c.current, "selectPolicy is Disabled"
	}
	wantHighest := (direction > 0) != (r.selection == plimsollv1.SelectPolicy_SELECT_POLICY_MIN)
	for i, p := range r.policies {
		base := c.countBefore(p.period)
		if reach := p.reach(base, direction); i == 0 || (reach != allowed && (reach > allowed) == wantHighest) {
			allowed, rule = reach, fmt.Sprintf("%s in %s, from %.0f", p.change(), p.period, base)
		}
	}
	return allowed, rule
}

func (p policy) reach(base, direction float64) int32 {
	switch {
	case p.percent == 0:
		return truncate(base + direction*float64(p.pods))
	case direction > 0:
		return ceil(base * (1 + float64(p.percent)/100))
	default:
		return truncate(base * (1 - float64(p.percent)/100))
	}
}

func (p policy) change() string {
	if p.percent == 0 {
		return reason.Counted(int(p.pods), "pod(s)")
	}
	return fmt.Sprintf("%d%%", p.percent)
}
