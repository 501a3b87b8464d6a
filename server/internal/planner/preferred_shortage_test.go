package planner_test

import (
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// No order fails here, so only the provider's word shows that the group was passed over.
func TestPodsMoveBackToAPreferredGroupAfterAStatedShortage(t *testing.T) {
	shortage := &plimsollv1.Shortage{Failure: &plimsollv1.Failure{Kind: plimsollv1.FailureKind_FAILURE_KIND_OUT_OF_CAPACITY}}
	w := pt.NewWorld(t, pt.Group{ID: "preferred", Shortages: []*plimsollv1.Shortage{shortage}}, pt.Group{ID: "other"})
	w.ConfigureGroups(config.Group{Match: "preferred", Priority: new(int32(1))})
	w.Deploy(pt.App{Name: "web", CPU: "3", Replicas: 1})
	w.Run(2 * minute)
	w.WantSizes(pt.Sizes{"other": 1})
	w.Run(hour)
	w.WantSizes(pt.Sizes{"preferred": 1})
	w.WantStill(30 * hour)
}
