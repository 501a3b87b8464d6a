package session

import (
	"context"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// liveSavings is a what-if for the live cluster, so that it is metered and the live planner does not wait for it.
func (h *Hub) liveSavings(ctx context.Context) (*plimsollv1.GetPlanResponse, error) {
	live, err := h.GetPlan(ctx, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_SNAPSHOT})
	if err != nil {
		return nil, err
	}
	estimated, err := h.whatIf(ctx, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_SAVINGS, Snapshot: live.GetSnapshot()})
	if err != nil {
		return nil, err
	}
	live.Snapshot, live.Report.Savings = nil, estimated.GetReport().GetSavings()
	return live, nil
}
