package prediction

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction/series"
)

var (
	seriesFiles = flag.String("series", "", "a `pattern` of files for BenchmarkReplay, as plimsoll seed reads them; the default is a generated series")
	replayLead  = flag.Duration("lead", 30*time.Minute, "a boot and a pod's start, for BenchmarkReplay")
	firstHalf   = flag.Bool("first-half", false, "have BenchmarkReplay score the first half of each series, for tuning, instead of the second")
)

const (
	// meanReplicas is the size to which a series is scaled, by its first half.
	meanReplicas = 100
	// surplusKept is the default of unneededAfter.
	surplusKept = 10 * time.Minute
)

// replay is a series, and what the prediction asked for after each sample, knowing no later one.
type replay struct {
	samples   []series.Sample
	step      time.Duration
	lead      time.Duration
	predicted []float64
	// from is the first sample that is scored.
	from int
}

func newReplay(samples []series.Sample, lead time.Duration, scoreFirstHalf bool) *replay {
	half := len(samples) / 2
	var sum float64
	gaps := make([]time.Duration, half)
	for i, s := range samples[:half] {
		sum += s.Value
		gaps[i] = samples[i+1].Time.Sub(s.Time)
	}
	slices.Sort(gaps)
	r := &replay{samples: slices.Clone(samples), step: gaps[half/2], lead: lead, from: half}
	if scoreFirstHalf {
		r.samples, r.from = r.samples[:half], 0
	}
	history := &History{}
	predictor := NewPredictor(history, time.UTC)
	var rises []Rise
	var end time.Time
	for i := range r.samples {
		s := &r.samples[i]
		s.Value *= meanReplicas * float64(half) / sum
		history.Record(s.Time, s.Value)
		now := s.Time.Add(min(r.step, Slot))
		history.Advance(now)
		if !history.End().Equal(end) && i >= r.from-int(2*horizonSlots*Slot/r.step) {
			end = history.End()
			rises = predictor.Predict(now).Rises(0, nil)
		}
		r.predicted = append(r.predicted, float64(Due(rises, now.Add(lead-time.Second))))
	}
	return r
}

// outcome is in replica-minutes.
type outcome struct{ paid, short float64 }

// play asks for the demand with some headroom, or for what was predicted if that is more. A replica is paid for
// from when it is asked for, serves one lead later, and goes once it has been surplus for a while.
func (r *replay) play(headroom float64, predicting bool) (total outcome) {
	asked, paid := make([]float64, len(r.samples)), make([]float64, len(r.samples))
	kept, booting := int(surplusKept/r.step), int((r.lead+r.step-1)/r.step)
	for i, s := range r.samples {
		if asked[i] = math.Ceil(s.Value * (1 + headroom)); predicting {
			asked[i] = max(asked[i], r.predicted[i])
		}
		paid[i] = slices.Max(asked[max(i-kept, 0) : i+1])
		if i >= r.from {
			total.paid += paid[i] * r.step.Minutes()
			total.short += max(s.Value-slices.Min(paid[max(i-booting, 0):i+1]), 0) * r.step.Minutes()
		}
	}
	return total
}

// plainUntil returns the outcome of plain headroom at which a measure that rises with the headroom reaches zero.
func (r *replay) plainUntil(measure func(outcome) float64) (headroom float64, at outcome) {
	low, high := 0.0, 16.0
	for range 24 {
		if middle := (low + high) / 2; measure(r.play(middle, false)) < 0 {
			low = middle
		} else {
			high = middle
		}
	}
	return high, r.play(high, false)
}

// compare returns the prediction's shortfall as a share of plain headroom's at equal cost, and its cost likewise at equal shortfall.
func (r *replay) compare(headroom float64) (short, cost, equalHeadroom float64) {
	own := r.play(headroom, true)
	equalHeadroom, asDear := r.plainUntil(func(o outcome) float64 { return o.paid - own.paid })
	_, asShort := r.plainUntil(func(o outcome) float64 { return own.short - o.short })
	return own.short / asDear.short, own.paid / asShort.paid, equalHeadroom
}

func BenchmarkReplay(b *testing.B) {
	files, err := filepath.Glob(*seriesFiles)
	if err != nil || (len(files) == 0 && *seriesFiles != "") {
		b.Fatalf("-series %q matches no file: %v", *seriesFiles, err)
	}
	if len(files) == 0 {
		benchmarkReplay(b, "generated", officeDays(28, 0.03))
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			b.Fatal(err)
		}
		samples, err := series.Parse(data, time.UTC)
		if err != nil || len(samples) < 4 {
			b.Fatalf("%s has %d samples: %v", file, len(samples), err)
		}
		benchmarkReplay(b, filepath.Base(file), samples)
	}
}

func benchmarkReplay(b *testing.B, name string, samples []series.Sample) {
	b.Run(name, func(b *testing.B) {
		var r *replay
		for b.Loop() {
			r = newReplay(samples, *replayLead, *firstHalf)
		}
		for _, percent := range []float64{0, 20} {
			short, cost, equal := r.compare(percent / 100)
			b.ReportMetric(100*(short-1), fmt.Sprintf("h%v-short-%%", percent))
			b.ReportMetric(100*(cost-1), fmt.Sprintf("h%v-cost-%%", percent))
			b.ReportMetric(100*equal, fmt.Sprintf("h%v-equal-headroom-%%", percent))
		}
	})
}

// monday is when generated series begin.
var monday = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

// officeDays is a load of 10 that swells to 50 in the daytime, but not at weekends, with some noise.
func officeDays(days int, noise float64) (samples []series.Sample) {
	random := rand.New(rand.NewPCG(1, 2))
	for t := monday; t.Before(monday.AddDate(0, 0, days)); t = t.Add(Slot) {
		load := 10.0
		if hour := t.Sub(t.Truncate(24 * time.Hour)).Hours(); t.Weekday() != time.Saturday && t.Weekday() != time.Sunday {
			load += 40 * max(0, min(1, (hour-7)/2, (19-hour)/2))
		}
		samples = append(samples, series.Sample{Time: t, Value: load * (1 + noise*random.NormFloat64())})
	}
	return samples
}
