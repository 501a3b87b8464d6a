package planner_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// BenchmarkCatalogue orders for varied apps from a large catalogue, from wire bytes to the plan. docs/benchmarks.md has the method.
func BenchmarkCatalogue(b *testing.B) {
	for _, size := range []struct{ apps, series int }{{20, 16}, {200, 16}, {2000, 16}, {200, 160}} {
		random := rand.New(rand.NewPCG(1, 2))
		group, prices := seriesOfMachines(random, size.series)
		apps, bound := everydayApps(random, size.apps)
		var cluster pt.Recording
		cluster.AddObjects(pt.Basics()...)
		for i := range apps {
			cluster.AddPending(&apps[i])
		}
		b.Run(fmt.Sprintf("apps=%d/offerings=%d", size.apps, len(prices)), func(b *testing.B) {
			var p *planner.Planner
			var plan *plimsollv1.Plan
			for b.Loop() {
				p = planner.New(config.DefaultPlanning())
				cluster.Decode(b, p.Apply)
				p.SetGroups([]*plimsollv1.NodeGroup{group})
				plan = p.Plan(pt.Epoch)
			}
			var price float64
			for _, resize := range plan.GetResizes() {
				for _, launch := range resize.GetLaunches() {
					price += float64(launch.GetCount()) * prices[launch.GetOfferingIds()[0]]
				}
			}
			if price < bound {
				b.Fatalf("an order for %.2f cannot hold pods that cost %.2f", price, bound)
			}
			b.ReportMetric(100*(price/bound-1), "%-over-bound")
		})
	}
}

// seriesOfMachines returns a catalogue in which each series has three families of seven sizes in three zones.
// The first series sells at the rates. In the others each type is up to two fifths dearer, and has up to a tenth less memory.
func seriesOfMachines(random *rand.Rand, count int) (*plimsollv1.NodeGroup, map[string]float64) {
	group, prices := pt.Group{ID: "cloud", Max: 10_000}, map[string]float64{}
	for series := range count {
		for _, gibPerCore := range []int{2, 4, 8} {
			for _, cores := range []int{2, 4, 8, 16, 32, 48, 64} {
				odd := float64(min(series, 1))
				mib := float64(1024*cores*gibPerCore) * (1 - odd*random.Float64()/10)
				o := pt.Offering{
					Type: fmt.Sprintf("s%d-x%d-%d", series, gibPerCore, cores), CPU: fmt.Sprint(cores), Memory: fmt.Sprintf("%.0fMi", mib),
					Price: atRates(float64(cores), mib/1024) * (1 + odd*0.4*random.Float64()),
				}
				for _, o.Zone = range []string{"a", "b", "c"} {
					group.Offerings, prices[o.ID()] = append(group.Offerings, o), o.Price
				}
			}
		}
	}
	return group.Listing(), prices
}
