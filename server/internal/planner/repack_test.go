package planner_test

import (
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// First fit needs three nodes for these, and the solver two. A restart forgets how they were packed.
func TestTightlyPackedRequestOutlastsARestartAtTheMaximum(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", CPU: "10", Max: 2})
	w.Request("tight", atomicClass, pt.App{Name: "large", Replicas: 2, CPU: "4"}, pt.App{Name: "small", Replicas: 4, CPU: "3"})
	w.Run(boot / 2)
	w.Restart()
	w.Run(0)
	wantAnswer(t, w, pt.RequestKey("tight"), "COMING", reason.CapacityComing)
	w.Run(boot)
	w.Restart()
	w.Run(0)
	wantAnswer(t, w, pt.RequestKey("tight"), "MET", reason.CapacityBooked, "6 pods")
	w.Want("nodes bought", w.Bought["g"], 2)
}
