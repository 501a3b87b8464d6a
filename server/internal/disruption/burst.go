package disruption

import (
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// A burst is at least so many pods, and so much of the cluster's. A busy cluster always has a few pods waiting.
const leastBurst, leastBurstPercent = 10, 5

// burstReason returns a reason from when many pods wait for nodes on their way until the last of them has landed, or nil.
// Nodes boot one by one, and until the last has come it cannot be told which are too many, or too empty.
func (p *Pass) burstReason() *plimsollv1.Reason {
	d := p.d
	awaitingNodes, landing := 0, 0
	for _, b := range p.simulator.Demand {
		if b.Kind != placement.Pending {
			continue
		}
		awaitingNodes += b.Placed - b.OnRealNodes()
		switch {
		case b.Since.After(d.lastBurst):
		case b.Deferred:
			landing += b.Count
		default:
			landing += b.Placed
		}
	}
	switch {
	case awaitingNodes >= leastBurst && awaitingNodes*100 >= d.model.PodCount()*leastBurstPercent:
		d.lastBurst = d.alarm.Now
		return reason.WaitsForBurst.With("count", strconv.Itoa(awaitingNodes))
	case landing > 0 && !d.alarm.DueOrWake(d.lastBurst.Add(d.waits.Provision)):
		return reason.WaitsForBurst.With("count", strconv.Itoa(landing))
	}
	d.lastBurst = time.Time{}
	return nil
}
