package prediction

import (
	"math"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
)

// Outlook is the demand in the last recorded slot, and the steps that follow it.
type Outlook struct {
	Present float64
	Steps   []Step
}

// Rise is a count that is predicted to be needed from some time on.
type Rise struct {
	Time     time.Time
	Replicas int32
	// Capped is set if the prediction was higher still.
	Capped bool
}

// Rises returns each step that needs more replicas than the present demand, the floor and all steps before it.
// None is more than the limit above the first two. A nil limit is an HPA's default for one step: 100% or 4, whichever is more.
func (o Outlook) Rises(floor int32, limit *amount.Amount) (rises []Rise) {
	// The base must not be the replica count, which a rise may itself have raised.
	reached := max(replicasFor(o.Present), int(floor))
	most := reached + max(reached, 4)
	if limit != nil {
		most = reached + limit.Of(reached)
	}
	for _, step := range o.Steps {
		if wanted := replicasFor(step.Demand); min(wanted, most) > reached {
			reached = min(wanted, most)
			rises = append(rises, Rise{Time: step.Start, Replicas: int32(min(reached, math.MaxInt32)), Capped: wanted > most})
		}
	}
	return rises
}

// replicasFor rounds up, but not for what storing may have added.
func replicasFor(demand float64) int { return int(math.Ceil(min(demand*(1-0.002), math.MaxInt32))) }

// Due returns the highest count that is needed by some time, or 0.
func Due(rises []Rise, by time.Time) (replicas int32) {
	for _, rise := range rises {
		if !rise.Time.After(by) {
			replicas = max(replicas, rise.Replicas)
		}
	}
	return replicas
}
