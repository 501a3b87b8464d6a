package replicas

import (
	"fmt"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
)

// standstill says why a metric changes nothing, however far it is from its target.
type standstill struct {
	// clause continues "cpu is 100% against a target of 50%".
	clause string
	// remedy is empty where the usual one applies.
	remedy string
}

const awaitPods = "Wait for the other pods to be ready and measured."

var withinTolerance = standstill{clause: ", which is within the tolerance"}

// roundedTo explains a count that comes from a ratio measured on some pods.
func roundedTo(replicas int32, ratio float64, pods int64) standstill {
	switch {
	case replicas == 0:
		return standstill{}
	case ratio > 1:
		return standstill{fmt.Sprintf(", but that is on only %s, and %d can carry the load", reason.Counted(int(pods), "pod(s)"), replicas), awaitPods}
	default:
		return standstill{clause: ", but fewer pods would be above the target"}
	}
}

// cautious explains a count that pods without a usable sample have held, given the ratio of the others.
func (c *calculation) cautious(ratio float64) standstill {
	switch {
	case c.tolerates(ratio):
		return withinTolerance
	case ratio > 1:
		return standstill{", but pods that are unready or have no sample count as idle", awaitPods}
	default:
		return standstill{", but pods without a sample count as fully used", awaitPods}
	}
}
