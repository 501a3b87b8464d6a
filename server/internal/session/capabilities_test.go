package session

import (
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestAPartialDrainGoesOnlyToAControllerThatKnowsOfThem(t *testing.T) {
	shared := []*plimsollv1.Removal{{NodeName: "doomed", Partial: true}, {NodeName: "whole"}}
	for want, can := range map[int]capabilities{1: nil, 2: wire.Capabilities()} {
		plan := &plimsollv1.Plan{Removals: shared}
		can.restrictPlan(plan)
		if got := plan.GetRemovals(); len(got) != want || got[want-1].GetNodeName() != "whole" || !shared[0].GetPartial() {
			t.Errorf("with %v the removals are %v, and the planner's %v", can, got, shared)
		}
	}
}

func TestCapacityStatusesGoOnlyToAControllerThatWritesThem(t *testing.T) {
	for want, can := range []capabilities{nil, wire.Capabilities()} {
		plan := &plimsollv1.Plan{CapacityStatuses: []*plimsollv1.CapacityStatus{{Key: "ProvisioningRequest/ml/train"}}}
		if can.restrictPlan(plan); len(plan.GetCapacityStatuses()) != want {
			t.Errorf("with %v the statuses are %v", can, plan.GetCapacityStatuses())
		}
	}
}
