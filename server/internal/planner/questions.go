package planner

import (
	"cmp"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/explain"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
)

// ErrUnknownSubject is wrapped by Report when the cluster has no such pod, node, group or workload.
var ErrUnknownSubject = explain.ErrUnknownSubject

// Report explains the last plan. It follows a Plan, with no change in between.
func (p *Planner) Report(request *plimsollv1.GetPlanRequest) (*plimsollv1.Report, error) {
	if p.last == nil || !p.last.explained {
		last := p.standingPass()
		p.model.Rollback(last.end)
		last.AskWhatIf()
		p.rollBack()
		last.explained = true
	}
	p.last.Outcomes = p.outcomes
	return p.last.Report(request)
}

// DeletionBlocker returns why the instance is not known to be safe to delete, or nil.
// Dead reports that it is failed, never registered or long unready, so that no minimum protects it.
func (p *Planner) DeletionBlocker(groupID, instanceID string, now time.Time) (blocker *plimsollv1.Reason, dead bool) {
	listed := p.findInstance(groupID, instanceID, now)
	if listed == nil {
		return reason.NotDrained.With("node", instanceID, "detail", "the planner has not seen this instance"), false
	}
	return p.disrupter.DeletionBlocker(listed)
}

// NodeOf returns the instance's node, or nil.
func (p *Planner) NodeOf(groupID, instanceID string, now time.Time) *plimsollv1.Node {
	if listed := p.findInstance(groupID, instanceID, now); listed != nil && listed.Node != nil {
		return listed.Node.Wire
	}
	return nil
}

func (p *Planner) findInstance(groupID, instanceID string, now time.Time) *inventory.Instance {
	p.alarm.Now = cmp.Or(p.alarm.Now, now)
	p.standingPass()
	g := p.inventory.Group(groupID)
	if g == nil {
		return nil
	}
	for _, listed := range g.Instances {
		if listed.ID == instanceID || listed.ProviderID() == instanceID {
			return listed
		}
	}
	return nil
}
