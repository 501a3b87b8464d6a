package scaler

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/internal/crontab"
	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	untimedPodStart = time.Minute
	// A pod that became ready later than this after its start is taken to have recovered, not started.
	longestPodStart = 15 * time.Minute
)

// demandRecord is a workload's past demand, and what follows from it.
type demandRecord struct {
	// recorded is what the status stores. known has the seed too, which is kept apart so that a wrong one can be replaced.
	recorded, known *prediction.History
	predictor       *prediction.Predictor
	podStart        time.Duration

	// What the spec of one generation gives.
	generation int64
	zone       *time.Location
	specErr    error

	// What holds during one slot.
	slot    time.Time
	outlook prediction.Outlook
	covered time.Duration
	stored  string
}

// openDemandRecord starts over if the history is damaged. One that a later release can still read is an error, and so left alone.
func openDemandRecord(stored string, now time.Time) (*demandRecord, error) {
	d := &demandRecord{recorded: &prediction.History{}, podStart: untimedPodStart}
	switch history, err := prediction.Decode(stored); {
	case errors.Is(err, prediction.ErrNewer):
		return nil, fmt.Errorf("status.demandHistory: %w", err)
	case err == nil:
		d.recorded.Fill(history, now)
	}
	return d, nil
}

// configure carries on without a seed or a zone that cannot be read.
func (d *demandRecord) configure(scaler *v1alpha1.WorkloadScaler, now time.Time) {
	if d.known != nil && d.generation == scaler.Generation {
		return
	}
	d.generation, d.specErr, d.slot = scaler.Generation, nil, time.Time{}
	seed, err := prediction.Decode(scaler.Spec.Prediction.Seed)
	if err != nil {
		seed, d.specErr = &prediction.History{}, fmt.Errorf("prediction.seed is left out: %w; make it again with plimsoll seed", err)
	}
	if d.zone, err = crontab.Zone(scaler.Spec.Prediction.TimeZone); err != nil {
		d.zone, d.specErr = time.UTC, fmt.Errorf("prediction.timeZone is taken as UTC: %w", err)
	}
	d.recorded.Advance(now)
	d.known = new(*d.recorded)
	d.known.Fill(seed, now)
	d.predictor = prediction.NewPredictor(d.known, d.zone)
}

// advance predicts once in each slot, so that noise within it orders no nodes.
func (d *demandRecord) advance(now time.Time) {
	if slot := now.Truncate(prediction.Slot); !slot.Equal(d.slot) {
		d.recorded.Advance(now)
		d.known.Advance(now)
		d.slot, d.outlook, d.covered, d.stored = slot, d.predictor.Predict(now), d.known.Recorded(), d.recorded.Encode()
	}
}

// observe records the demand, if there is one, and how long the pods took to become ready.
func (d *demandRecord) observe(now time.Time, pods []*plimsollv1.Replica, demand *float64) {
	if demand != nil {
		d.recorded.Record(now, *demand)
		d.known.Record(now, *demand)
	}
	var starts []time.Duration
	for _, pod := range pods {
		took := pod.GetReadyChangeTime().AsTime().Sub(pod.GetStartTime().AsTime())
		if pod.GetReadiness() == plimsollv1.Readiness_READINESS_READY && took >= 0 && took <= longestPodStart {
			starts = append(starts, took)
		}
	}
	if len(starts) > 0 {
		// The slower ones, which had to pull the image as those on a new node will.
		slices.Sort(starts)
		d.podStart = starts[len(starts)*3/4]
	}
}
