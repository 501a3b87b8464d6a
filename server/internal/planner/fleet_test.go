package planner_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

var (
	fleet  = flag.Int("fleet", 60, "how many nodes the tests of a fleet's replacement start with")
	fleets = flag.Int("fleets", 15, "how many seeded fleets to replace")
)

const (
	// A node of 8 cores has 7,900 millicores for pods, and spot nodes of any size cost 40% as much for each core.
	fleetRoom            = 7900
	dearPrice, spotPrice = 0.4, 0.16
)

// replaceFleet starts with dear nodes that each run pods of those sizes, in millicores, and offers spot nodes of
// those cores. It returns the hourly price at which the cluster comes to rest.
func replaceFleet(t *testing.T, seed int, pods []int, cores ...int) float64 {
	t.Helper()
	groups := []pt.Group{{ID: "dear", Nodes: *fleet, CPU: fmt.Sprintf("%dm", fleetRoom), Memory: "32Gi", Price: dearPrice, Max: 5000}}
	for _, n := range cores {
		groups = append(groups, pt.Group{
			ID: fmt.Sprint("spot", n), CPU: fmt.Sprintf("%dm", n*1000-100), Memory: fmt.Sprintf("%dGi", 4*n), Price: spotPrice * float64(n) / 8, Max: 5000,
		})
	}
	w := pt.NewWorld(t, groups...)
	w.Paced, w.Lifelike, w.Random = true, true, rand.New(rand.NewPCG(uint64(seed), 6))
	on := map[int][]string{}
	for _, size := range pods {
		on[size] = append(on[size], w.Nodes()...)
	}
	for _, size := range slices.Compact(slices.Sorted(slices.Values(pods))) {
		w.Deploy(pt.App{Name: fmt.Sprint("size", size), CPU: fmt.Sprintf("%dm", size), On: on[size]})
	}
	w.Run(6 * hour)
	w.WantRest(12 * hour)
	w.Want("dear nodes", w.Target("dear"), 0)
	w.Want("pending pods", w.Pending(), 0)
	price := hourlyPrice(w, groups)
	t.Logf("with %v cores on offer, %v cost %.2f, after %d orders of nodes and %.2f evictions for each pod; pods waited %s",
		cores, w.Sizes(), price, sum(w.Bought), float64(sum(w.Evicted))/float64(*fleet*len(pods)), w.Waited)
	return price
}

// fleetBound is the price of the pods on spot nodes of 8 cores, of each of which they could use so many millicores.
func fleetBound(pods []int, usable int) float64 {
	total := 0
	for _, size := range pods {
		total += size
	}
	return float64(*fleet*total) / float64(usable) * spotPrice
}

func TestASmallerGroupTakesNoSavingAway(t *testing.T) {
	t.Parallel()
	pods := append(slices.Repeat([]int{500}, 8), 3000)
	bound := fleetBound(pods, fleetRoom)
	if price := replaceFleet(t, 0, pods, 4, 8); price > 1.1*bound {
		t.Errorf("the fleet costs %.2f, against a bound of %.2f", price, bound)
	}
}

// No node can use the part of its room that is less than the pods' common divisor, so the bound leaves that out.
func TestADearFleetComesNearTheBoundWhateverSizesAreOffered(t *testing.T) {
	t.Parallel()
	for seed := range *fleets {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 5))
			pods := []int{pick(random, 1500, 2000, 3000, 3500)}
			for used, goal := pods[0], 3500+random.IntN(3000); used < goal; used += pods[len(pods)-1] {
				pods = append(pods, pick(random, 250, 500, 500, 1000))
			}
			divisor := 1000
			for slices.ContainsFunc(pods, func(size int) bool { return size%divisor != 0 }) {
				divisor /= 2
			}
			bound := fleetBound(pods, fleetRoom/divisor*divisor)
			t.Logf("each node runs %v, and the bound is %.2f", pods, bound)
			for _, cores := range [][]int{{8}, {4, 8}, {2, 4, 8, 16}} {
				if price := replaceFleet(t, seed, pods, cores...); price > 1.1*bound {
					t.Errorf("with %v cores on offer the fleet costs %.2f", cores, price)
				}
			}
		})
	}
}

// The large pod has room on the other node only if no small one gets there first, and a StatefulSet's cannot be sent ahead.
func TestANodeWhosePodsFitElsewhereOnlyIfPackedIsReplaced(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "dear", Nodes: 1, Price: 0.4}, pt.Group{ID: "fixed", Nodes: 2, Min: 2, Max: 2, Price: 0.1}, pt.Group{ID: "spot", Price: 0.16})
	w.Deploy(
		pt.App{Name: "large", CPU: "3", Ordered: true, On: []string{"dear-1", "fixed-2"}},
		pt.App{Name: "small", CPU: "1", On: []string{"dear-1", "fixed-1"}})
	w.Run(15 * minute)
	w.WantSizes(pt.Sizes{"fixed": 2, "spot": 1})
	// The small pod has taken the new node, and can now move on alone.
	w.Run(hour)
	w.WantSizes(pt.Sizes{"fixed": 2})
	wantNoWait(t, w)
}

// The pods fit on two small nodes, but the scheduler would put a half on each.
func TestOneLargeNodeBecomesSeveralSmallOnesWithOneToSpare(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "large", Nodes: 1, CPU: "16", Price: 1}, pt.Group{ID: "small", Price: 0.2})
	w.Deploy(
		pt.App{Name: "whole", CPU: "4", Ordered: true, On: []string{"large-1"}},
		pt.App{Name: "half", CPU: "2", On: []string{"large-1", "large-1"}})
	w.Run(2 * hour)
	w.WantRest(12 * hour)
	w.Want("large nodes", w.Target("large"), 0)
	wantNoWait(t, w)
}

// The small pod would go to the emptier node, which is the only one with room for the large.
func TestLargePodsGoFirstWhereSmallOnesWouldTakeTheirRoom(t *testing.T) {
	for _, stages := range []bool{true, false} {
		w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1}, pt.Group{ID: "fixed", Nodes: 2, Min: 2})
		if !stages {
			w.Planner.ForgoStages()
		}
		w.Deploy(
			pt.App{Name: "small", CPU: "1", On: []string{"g-1", "fixed-1"}},
			pt.App{Name: "large", CPU: "3", On: []string{"g-1", "fixed-2"}, Lag: 10 * second})
		w.Run(hour)
		if removed := w.Node("g-1") == nil; removed != stages || len(w.Orders) > 0 {
			t.Errorf("with stages %t, removed is %t after %d orders", stages, removed, len(w.Orders))
		}
		wantNoWait(t, w)
	}
}
