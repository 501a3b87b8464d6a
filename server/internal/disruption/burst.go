package disruption

import (
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// A burst is at least so many pods, and so much of the cluster's. A busy cluster always has a few pods waiting.
const leastBurst, leastBurstPercent = 10, 5

// burstReason returns a reason while many pods wait for nodes on their way, or nil. Nodes boot one by one,
// and until the last has come it cannot be told which are too many, or too empty.
func (p *Pass) burstReason() *plimsollv1.Reason {
	waiting := 0
	for _, b := range p.simulator.Demand {
		if b.Kind == placement.Pending {
			waiting += b.Placed - b.OnRealNodes()
		}
	}
	if waiting < leastBurst || waiting*100 < p.d.model.PodCount()*leastBurstPercent {
		return nil
	}
	return reason.WaitsForBurst.With("count", strconv.Itoa(waiting))
}
