package scaler

import (
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
)

// The world's clock starts at noon.
const daysOnly = `minReplicas: 0, schedules: [{start: "0 8 * * *", end: "0 19 * * *", replicas: 3}]`

func TestSchedulesAloneTakeAWorkloadToZeroAndBack(t *testing.T) {
	for _, decider := range []string{"HPA", "Backend"} {
		for _, failure := range []error{nil, refused} {
			w := newWorld(t, 5, daysOnly+`, decider: `+decider)
			w.failure = failure
			w.poll(2)
			equal(t, "replicas by day", w.replicas(), 5)

			w.clock.Step(8 * time.Hour)
			w.requests = nil
			w.poll(2)
			equal(t, "replicas at night, whatever the metrics say", w.replicas(), 0)
			equal(t, "Ready at night", w.condition(v1alpha1.ConditionReady).Reason, "Scaling")
			w.restart()
			equal(t, "writes at night", w.poll(5), "")
			equal(t, "requests at night, which a backend would refuse", len(w.requests), 0)
			equal(t, "the rise to order nodes for", w.posted().GetNextRise().GetReplicas(), 3)
			equal(t, "explanation", w.posted().GetScaler().GetDecision().GetSummary(), "Stay at 0: no schedule is active, and minReplicas is 0.")

			w.clock.Step(12 * time.Hour)
			w.answer(3)
			w.failure = failure
			w.poll(2)
			equal(t, "replicas in the morning", w.replicas(), 3)
		}
	}
}

func TestWhatKeepsAWorkloadUpBetweenSchedules(t *testing.T) {
	for _, spec := range []string{
		daysOnly + `, paused: true`,
		daysOnly + `, ` + onQueue,
		`minReplicas: 0, schedules: [{start: "0 8 * * *", end: "0 19 * * *", timeZone: Nowhere/Town, replicas: 3}]`,
	} {
		w := newWorld(t, 5, spec)
		w.clock.Step(8 * time.Hour)
		w.poll(3)
		equal(t, "replicas with "+spec, w.replicas(), 5)
	}
}
