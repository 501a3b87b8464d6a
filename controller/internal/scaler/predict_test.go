package scaler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// rush is a demand of 4 that is 7 from 12:30 to 14:00. The world's clock starts at noon.
func rush(at time.Time) float64 {
	if minute := at.Hour()*60 + at.Minute(); minute >= 12*60+30 && minute < 14*60 {
		return 7
	}
	return 4
}

func seededWorld(t *testing.T, spec string) *world {
	w := newWorld(t, 4, `minReplicas: 2`)
	seed := &prediction.History{}
	for at := w.clock.Now().AddDate(0, 0, -3); !at.After(w.clock.Now()); at = at.Add(prediction.Slot) {
		seed.Record(at, rush(at))
	}
	w.edit(fmt.Sprintf(`prediction: {seed: %q, %s}`, seed.Encode(), spec))
	return w
}

// live polls once in each stretch of time, under the load of that time.
func (w *world) live(stretches int, each time.Duration) {
	for range stretches {
		w.clock.Step(each)
		w.reply.Demand = new(rush(w.clock.Now()))
		w.reconcile(web.Name)
		for len(w.events.Events) > 0 {
			<-w.events.Events
		}
	}
}

func (w *world) predicted() string {
	words := []string{w.condition(v1alpha1.ConditionPredicting).Reason}
	for _, rise := range w.posted().GetPredictedRises() {
		words = append(words, fmt.Sprintf("%d at %s", rise.GetReplicas(), rise.GetTime().AsTime().Format("15:04")))
	}
	return strings.Join(words, ", ")
}

func TestASeedOrdersNodesAheadAndLeavesTheCountAlone(t *testing.T) {
	w := seededWorld(t, "")
	w.live(1, time.Minute)
	equal(t, "prediction", w.predicted(), "PatternFound, 7 at 12:29")
	equal(t, "a method's line", w.posted().GetScaler().GetPrediction().GetSteps()[4],
		`45 min ahead: the daily profile has lately erred by 0.0%, and "the same as now" by 3.9%; it expects 7.0, with a margin`)
	equal(t, "writes within a slot", w.poll(10), "")
	w.live(28, time.Minute)
	w.expect("4, 2-20, Scaling")
}

func TestModeReplicasRaisesTheMinimumAPodStartAheadAndThroughARestart(t *testing.T) {
	w := seededWorld(t, "mode: Replicas, maxRise: 50%")
	w.live(28, time.Minute)
	w.expect("4, 2-20, Scaling")
	w.live(1, time.Minute)
	w.expect("4, 6-20, Scaling")
	w.restart()
	w.live(1, 2*time.Minute)
	w.expect("4, 6-20, Scaling")
	w.live(10, time.Minute)
	w.expect("4, 2-20, Scaling") // The metrics call for 7 by now.
}

func TestRecordedDemandAlonePredictsAfterARestart(t *testing.T) {
	w := newWorld(t, 4, `prediction: {}`)
	w.live(1, time.Minute)
	equal(t, "at first", w.predicted(), "Learning")
	w.live(2*48, 30*time.Minute)
	w.live(1, prediction.Slot)
	w.restart()
	w.poll(1)
	// The rise is a ramp, since samples half an hour apart are joined by a straight line.
	equal(t, "after two days", w.predicted(), "PatternFound, 5 at 12:04, 6 at 12:14, 7 at 12:24")
	stored := w.scaler().Status.DemandHistory
	w.edit(`prediction: null`)
	w.poll(1)
	equal(t, "turned off", w.predicted(), "")
	equal(t, "the history", w.scaler().Status.DemandHistory, stored)
}

func TestWhatEndsAPrediction(t *testing.T) {
	for want, change := range map[string]func(*world){
		"NotScaling":     func(w *world) { w.edit(`paused: true`) },
		"NoRecentDemand": func(w *world) { w.failure = refused },
		"Learning":       func(w *world) { w.edit(`prediction: {seed: ""}`) },
	} {
		w := seededWorld(t, "mode: Replicas")
		w.live(1, time.Minute)
		change(w)
		w.live(29, time.Minute)
		equal(t, "prediction", w.predicted(), want)
		equal(t, "the minimum with "+want, w.scaler().Status.MinReplicas, 2)
	}
}

func TestAnUnreadableSeedOrHistoryStopsNoScaling(t *testing.T) {
	w := newWorld(t, 4, `prediction: {seed: "time,load"}`)
	w.live(2, prediction.Slot)
	w.expect("4, 1-20, InvalidPrediction")
	for stored, ready := range map[string]string{"2:later": "InvalidPrediction", "1:???": "Scaling"} {
		w := newWorld(t, 4, `prediction: {}`)
		scaler := w.scaler()
		scaler.Status.DemandHistory = stored
		must(t, w.objects.Status().Update(t.Context(), scaler))
		w.live(2, prediction.Slot)
		w.expect("4, 1-20, " + ready)
		equal(t, "whether "+stored+" is left alone", w.scaler().Status.DemandHistory == stored, ready != "Scaling")
	}
}

func TestAPodStartIsTimedOnTheSlowerPods(t *testing.T) {
	now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	var pods []*plimsollv1.Replica
	for _, took := range []time.Duration{5 * time.Second, 3 * time.Minute, 5 * time.Second, 9 * time.Hour} {
		pods = append(pods, &plimsollv1.Replica{
			Readiness: plimsollv1.Readiness_READINESS_READY, StartTime: timestamppb.New(now.Add(-took)), ReadyChangeTime: timestamppb.New(now),
		})
	}
	d := &demandRecord{}
	d.observe(now, pods, nil)
	d.observe(now, nil, nil)
	equal(t, "a pod's start", d.podStart, 3*time.Minute)
}
