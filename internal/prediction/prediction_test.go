package prediction

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/crontab"
	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction/series"
)

// recordUntil adds the samples from the end of the history up to a time.
func recordUntil(h *History, samples []series.Sample, until time.Time) *History {
	for _, s := range samples {
		if s.Time.Before(until) {
			h.Record(s.Time, s.Value)
		}
	}
	h.Advance(until)
	return h
}

func predictAt(samples []series.Sample, now time.Time, zone *time.Location) Outlook {
	return NewPredictor(recordUntil(&History{}, samples, now), zone).Predict(now)
}

func trusted(o Outlook) bool {
	return slices.ContainsFunc(o.Steps, func(s Step) bool { return s.Trusted })
}

func TestAWorkdayMorningIsPredictedAndASaturdayIsNot(t *testing.T) {
	samples := officeDays(28, 0.02)
	// By 07:25 the load is 18.3 on a workday.
	for days, want := range map[int][2]float64{21: {18, 20}, 26: {9.5, 11}} {
		step := predictAt(samples, monday.AddDate(0, 0, days).Add(7*time.Hour-Slot), time.UTC).Steps[6]
		if !strings.HasPrefix(step.Method, "weekly") || step.Demand < want[0] || step.Demand > want[1] {
			t.Errorf("on day %d: %+v, want a weekly method and a demand within %v", days, step, want)
		}
	}
}

func TestNothingIsPredictedWithoutAPattern(t *testing.T) {
	random, walk := rand.New(rand.NewPCG(3, 4)), 50.0
	for name, load := range map[string]func(series.Sample) float64{
		"a steady load": func(series.Sample) float64 { return 7 },
		"no load":       func(series.Sample) float64 { return 0 },
		"a random walk": func(series.Sample) float64 { walk *= 1 + 0.02*random.NormFloat64(); return walk },
		"a pattern that ended a week ago": func(s series.Sample) float64 {
			if s.Time.Before(monday.AddDate(0, 0, 14)) {
				return s.Value
			}
			return 10
		},
	} {
		samples := officeDays(22, 0)
		for i := range samples {
			samples[i].Value = load(samples[i])
		}
		if o := predictAt(samples, monday.AddDate(0, 0, 21).Add(7*time.Hour), time.UTC); len(o.Steps) == 0 || trusted(o) {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

func TestAPredictionNeedsEnoughHistoryAndEndsWithIt(t *testing.T) {
	samples := officeDays(3, 0)
	if o := predictAt(samples, monday.Add(Learning-Slot), time.UTC); trusted(o) {
		t.Errorf("it predicts before it has learned: %+v", o)
	}
	learned := monday.Add(Learning + horizonSlots*Slot)
	p := NewPredictor(recordUntil(&History{}, samples, learned), time.UTC)
	for after, want := range map[time.Duration]bool{0: true, StaleAfter: true, StaleAfter + time.Second: false, -time.Hour: false} {
		if got := trusted(p.Predict(learned.Add(after))); got != want {
			t.Errorf("%s after the last slot, trusted is %v", after, got)
		}
	}
}

func TestThePatternFollowsSummerTime(t *testing.T) {
	paris, err := crontab.Zone("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 3, 29, 8, 30, 0, 0, paris) // The clocks went forward this night.
	var samples []series.Sample
	for at := now.AddDate(0, 0, -10); at.Before(now); at = at.Add(Slot) {
		samples = append(samples, series.Sample{Time: at, Value: 10})
		if at.Hour() == 9 {
			samples[len(samples)-1].Value = 18
		}
	}
	if rises := predictAt(samples, now, paris).Rises(1, nil); len(rises) == 0 || !rises[0].Time.Equal(now.Add(30*time.Minute)) || rises[0].Replicas != 18 {
		t.Errorf("the rises are %+v, want 18 at 09:00", rises)
	}
}

func TestRisesOnlyRaiseAndAreCapped(t *testing.T) {
	for _, c := range []struct {
		present float64
		floor   int32
		limit   *amount.Amount
		want    string
	}{
		{10, 1, nil, "12 20+"},
		{0, 0, nil, "3 4+"},
		{10, 15, nil, "30"},
		{10, 1, &amount.Amount{Value: 50, Percent: true}, "12 15+"},
		{10, 1, &amount.Amount{}, ""},
		{40, 1, nil, ""},
	} {
		o := Outlook{Present: c.present, Steps: []Step{{Demand: 3}, {Demand: 11.5}, {}, {Demand: 30}, {Demand: 13}}}
		var got []string
		for _, rise := range o.Rises(c.floor, c.limit) {
			got = append(got, fmt.Sprint(rise.Replicas, map[bool]string{true: "+"}[rise.Capped]))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("from %v, a floor of %d and a limit of %v: %v, want %s", c.present, c.floor, c.limit, got, c.want)
		}
	}
}

func TestRecordingAveragesBridgesAndIgnoresWhatIsNoDemand(t *testing.T) {
	h := &History{}
	for _, s := range []struct{ minute, demand float64 }{{0, 1}, {1, 3}, {2, math.NaN()}, {3, -1}, {4, math.Inf(1)}, {15, 8}, {20, 0}, {7, 99}, {90, 5}} {
		h.Record(monday.Add(time.Duration(s.minute)*time.Minute), s.demand)
	}
	h.Advance(monday.Add(2 * time.Hour))
	if got, want := fmt.Sprintf("%.1f", h.means), "[2.0 4.0 6.0 8.0 0.0 "+strings.Repeat("NaN ", 13)+"5.0]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAStoredHistoryIsSmallAndPredictsTheSame(t *testing.T) {
	samples, h := officeDays(40, 0.05), &History{}
	running := NewPredictor(h, time.UTC)
	var now time.Time
	for days := 30; days < 39; days++ {
		now = monday.AddDate(0, 0, days).Add(7 * time.Hour)
		recordUntil(h, samples, now)
		running.Predict(now)
	}
	stored := h.Encode()
	reopened, err := Decode(stored)
	if err != nil || len(stored) > 12<<10 || h.Recorded() != Kept {
		t.Fatalf("%s are stored in %d bytes: %v", h.Recorded(), len(stored), err)
	}
	if before, after := running.Predict(now), NewPredictor(reopened, time.UTC).Predict(now); !trusted(before) || !reflect.DeepEqual(before, after) {
		t.Errorf("before storing: %+v\nafter: %+v", before, after)
	}
}

// firstVersion is 1, no record and 2 replicas, from monday on.
const firstVersion = "1:wLLUBbAQrxCYFA=="

func TestVersions(t *testing.T) {
	h, err := Decode(firstVersion)
	if err != nil || fmt.Sprintf("%.1f", h.means) != "[1.0 NaN 2.0]" || !h.End().Equal(monday.Add(3*Slot)) {
		t.Errorf("version 1 opens as %+v, %v", h, err)
	}
	for text, want := range map[string]error{"2:anything": ErrNewer, "1:": errDamaged, firstVersion[:11]: errDamaged, "time,load": errDamaged} {
		if _, err := Decode(text); !errors.Is(err, want) {
			t.Errorf("%q gives %v, want %v", text, err, want)
		}
	}
}

func TestASeedMustBeRecent(t *testing.T) {
	samples := officeDays(2, 0)
	for days, want := range map[int]string{1: "in the future", 2: "", 31: "only the 28 days before now"} {
		seed, peak, err := Seed(samples, 2, monday.AddDate(0, 0, days))
		if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("on day %d: %v, want %q", days, err, want)
		} else if want == "" && (err != nil || seed.Recorded() != 48*time.Hour || math.Round(peak) != 25) {
			t.Errorf("on day %d: a peak of %v, %v", days, peak, err)
		}
	}
}

func TestPredictionBeatsHeadroomOfTheSameCost(t *testing.T) {
	if short, cost, _ := newReplay(officeDays(5, 0.02), 30*time.Minute, false).compare(0); short > 0.5 || cost > 1 {
		t.Errorf("it has %.2f of the shortfall at equal cost, and %.2f of the cost at equal shortfall", short, cost)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(firstVersion)
	f.Add(recordUntil(&History{}, officeDays(2, 0.1), monday.AddDate(0, 0, 2)).Encode())
	f.Fuzz(func(t *testing.T, text string) {
		h, err := Decode(text)
		if err != nil {
			return
		}
		if again, err := Decode(h.Encode()); err != nil || again.Encode() != h.Encode() {
			t.Fatalf("%q does not survive storing: %v", text, err)
		}
		for _, rise := range NewPredictor(h, time.UTC).Predict(h.End()).Rises(1, nil) {
			if rise.Replicas < 2 {
				t.Fatalf("%+v raises nothing", rise)
			}
		}
	})
}
