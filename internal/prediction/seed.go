package prediction

import (
	"fmt"
	"math"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction/series"
)

// Seed makes a history of one or more ordered samples, given the load of one replica. It also returns the highest demand.
func Seed(samples []series.Sample, perReplica float64, now time.Time) (seed *History, peak float64, err error) {
	last := samples[len(samples)-1].Time
	if last.After(now.Add(Slot)) {
		return nil, 0, fmt.Errorf("its last time, %s, is in the future: check the time zone", last.Format(time.RFC3339))
	}
	all := &History{}
	for _, s := range samples {
		all.Record(s.Time, s.Value/perReplica)
	}
	all.Advance(last.Add(Slot))
	seed = &History{}
	if seed.Fill(all, now); seed.Empty() {
		return nil, 0, fmt.Errorf("it ends at %s, and only the %.0f days before now are of use", last.Format(time.RFC3339), Kept.Hours()/24)
	}
	for _, demand := range seed.means {
		if !math.IsNaN(demand) {
			peak = max(peak, demand)
		}
	}
	return seed, peak, nil
}
