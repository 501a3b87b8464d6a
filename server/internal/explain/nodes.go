package explain

import (
	"cmp"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/disruption"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

func (p *Pass) nodeReport(n *inventory.Node) *plimsollv1.NodeReport {
	planned := p.Disruption.Fate(n)
	report := &plimsollv1.NodeReport{
		Name: n.Name, GroupId: n.GroupID, Pods: wire.Int32(len(n.Pods)), Cordoned: n.Wire.GetUnschedulable(),
		Reason: cmp.Or(planned.Delay, planned.Removal.GetReason()), DueTime: planned.Removal.GetDueTime(),
	}
	if n.Instance != nil {
		report.OfferingId, report.HourlyPrice = n.Offering().ID, listPrice(n.Offering().Terms)
	}
	cause, deadline := p.Disruption.Cause(n)
	report.Cause, report.CreateTime = cause, n.Wire.GetCreateTime()
	if !deadline.IsZero() {
		report.DeadlineTime = timestamppb.New(deadline)
	}
	var fallback *plimsollv1.Reason
	switch waits := p.Inventory.WaitsOf(n); {
	case n.State == inventory.Draining || planned.Removal.GetStage() == plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_DRAINING, reason.NodeDrained.With()
	case n.State == inventory.Leaving:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_DRAINING, reason.DeletedByOthers.With()
	case n.State == inventory.Interrupted:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_UNNEEDED, disruption.InterruptionReason(n)
	case n.State == inventory.Starting:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_STARTING, reason.NodeStarting.With("detail", n.Lacks, "until", reason.Time(n.Created.Add(waits.Provision)))
	case n.State == inventory.Unready:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_UNREADY, reason.NodeUnready.With("until", reason.Time(n.UnreadySince().Add(waits.Unready)))
	case planned.Removal != nil:
		report.State = plimsollv1.NodeState_NODE_STATE_UNNEEDED
	default:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_READY, p.Disruption.WhyItStays(n)
	}
	if n.Group() == nil && n.State != inventory.Draining {
		fallback = p.Disruption.WhyItStays(n)
	}
	report.Reason = cmp.Or(report.Reason, fallback)
	return report
}

// measureNodes fills in the nodes' loads.
func (p *Pass) measureNodes(report *plimsollv1.Report) {
	for _, entry := range report.GetNodes() {
		node := p.Model.Node(entry.GetName())
		share := func(r model.Resource) float64 {
			allocatable := node.Allocatable.Of(r)
			return min(float64(allocatable-node.Free.Of(r))/float64(max(allocatable, 1)), 1)
		}
		entry.CpuShare, entry.MemoryShare = share(model.CPU), share(model.Memory)
		if used, total := node.Devices.Use(); total > 0 {
			entry.DeviceShare = proto.Float64(float64(used) / float64(total))
		}
		for _, request := range p.Model.Requests(node.Allocatable) {
			if inventory.IsAccelerator(p.Model.ResourceName(request.Resource)) {
				entry.DeviceShare = proto.Float64(max(entry.GetDeviceShare(), share(request.Resource)))
			}
		}
	}
}
