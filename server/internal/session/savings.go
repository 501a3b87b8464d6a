package session

import (
	"context"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// savings is a what-if also for the live cluster, so that it is metered and the live planner does not wait for it.
func (h *Hub) savings(ctx context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	if request.GetSubject() != nil {
		return nil, wire.Errorf(wire.InvalidArgument, "subject: savings are of the whole cluster")
	}
	if request.GetSnapshot() != nil {
		return h.whatIf(ctx, request)
	}
	live, err := h.GetPlan(ctx, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_SNAPSHOT})
	if err != nil {
		return nil, err
	}
	estimated, err := h.whatIf(ctx, &plimsollv1.GetPlanRequest{View: request.GetView(), Snapshot: live.GetSnapshot()})
	if err != nil {
		return nil, err
	}
	live.Snapshot, live.Report.Savings = nil, estimated.GetReport().GetSavings()
	return live, nil
}
