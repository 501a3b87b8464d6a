package planner_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

const maxShapes = 4

// tally counts pods by shape.
type tally [maxShapes]int8

func (t tally) minus(other tally) tally {
	for i := range t {
		t[i] = max(0, t[i]-other[i])
	}
	return t
}

type size struct{ milliCPU, mebibytes int }

type offer struct {
	size

	price float64
	// loads are the ways to fill one node so that no further pod fits.
	loads []tally
}

// problem is pods of a few shapes to be put on new nodes of a few groups.
type problem struct {
	shapes []size
	pods   tally
	offers []offer
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// newProblem draws two to four groups, priced by size give or take a fifth, and up to 8 pods each of two to four shapes.
func newProblem(random *rand.Rand) *problem {
	p := &problem{}
	for range 2 + random.IntN(3) {
		cpus, gibibytesEach := pick(random, 2, 4, 8, 16), pick(random, 2, 4, 8)
		price := float64(cpus) * (0.03 + 0.004*float64(gibibytesEach)) * (0.8 + 0.4*random.Float64())
		p.offers = append(p.offers, offer{size: size{1000 * cpus, 1024 * cpus * gibibytesEach}, price: price})
	}
	for shapes := 2 + random.IntN(maxShapes-1); len(p.shapes) < shapes; {
		milliCPU := pick(random, 250, 500, 750, 1000, 1500, 2000, 3000, 5000)
		shape := size{milliCPU, milliCPU * pick(random, 1, 2, 4, 6, 10)}
		if slices.ContainsFunc(p.offers, func(o offer) bool { return o.holds(shape) }) {
			p.pods[len(p.shapes)] = int8(1 + random.IntN(8))
			p.shapes = append(p.shapes, shape)
		}
	}
	for i := range p.offers {
		p.offers[i].loads = p.loads(p.offers[i].size, tally{}, 0)
	}
	return p
}

func (s size) holds(other size) bool {
	return other.milliCPU <= s.milliCPU && other.mebibytes <= s.mebibytes
}

func (p *problem) loads(free size, load tally, shape int) []tally {
	if shape == len(p.shapes) {
		for i, s := range p.shapes {
			if load[i] < p.pods[i] && free.holds(s) {
				return nil
			}
		}
		return []tally{load}
	}
	loads := p.loads(free, load, shape+1)
	if s := p.shapes[shape]; load[shape] < p.pods[shape] && free.holds(s) {
		load[shape]++
		loads = append(loads, p.loads(size{free.milliCPU - s.milliCPU, free.mebibytes - s.mebibytes}, load, shape)...)
	}
	return loads
}

// optimum returns the least price of nodes that hold the pods. One of those nodes holds a pod of the
// first shape that is left, so it tries every such load of every group.
func (p *problem) optimum(left tally, known map[tally]float64) float64 {
	first := slices.IndexFunc(left[:], func(n int8) bool { return n > 0 })
	if price, found := known[left]; found || first < 0 {
		return price
	}
	best := math.Inf(1)
	for _, o := range p.offers {
		for _, load := range o.loads {
			if load[first] > 0 {
				best = min(best, o.price+p.optimum(left.minus(load), known))
			}
		}
	}
	known[left] = best
	return best
}

// fitsOn tells whether the pods can be packed on these nodes.
func (p *problem) fitsOn(nodes []offer) bool {
	states := map[tally]bool{p.pods: true}
	for _, node := range nodes {
		next := map[tally]bool{}
		for left := range states {
			for _, load := range node.loads {
				next[left.minus(load)] = true
			}
		}
		states = next
	}
	return states[tally{}]
}

// planned returns the nodes that the planner orders.
func (p *problem) planned(t *testing.T) []offer {
	var cluster pt.Recording
	for i, shape := range p.shapes {
		cluster.AddPending(&pt.App{Name: fmt.Sprint("app", i), Replicas: int(p.pods[i]), CPU: fmt.Sprint(shape.milliCPU, "m"), Memory: fmt.Sprint(shape.mebibytes, "Mi")})
	}
	var groups []*plimsollv1.NodeGroup
	offers := map[string]offer{}
	for i, o := range p.offers {
		group := pt.Group{ID: fmt.Sprint("group", i), Max: 100, Price: o.price, CPU: fmt.Sprint(o.milliCPU, "m"), Memory: fmt.Sprint(o.mebibytes, "Mi")}
		groups, offers[group.ID] = append(groups, group.Listing()), o
	}
	subject := planner.New(config.DefaultPlanning())
	cluster.Decode(t, subject.Apply)
	subject.SetGroups(groups)
	var nodes []offer
	for _, resize := range subject.Plan(pt.Epoch).GetResizes() {
		nodes = append(nodes, slices.Repeat([]offer{offers[resize.GetGroupId()]}, int(resize.GetTargetSize()))...)
	}
	return nodes
}

func TestPriceIsNearTheExactOptimum(t *testing.T) {
	t.Parallel()
	const problems = 500
	var sum, worst float64
	var exact, worstSeed int
	for seed := range problems {
		p := newProblem(rand.New(rand.NewPCG(uint64(seed), 0)))
		nodes := p.planned(t)
		if !p.fitsOn(nodes) {
			t.Fatalf("seed %d: the %d nodes ordered cannot hold %v pods of %v", seed, len(nodes), p.pods, p.shapes)
		}
		price := 0.0
		for _, node := range nodes {
			price += node.price
		}
		gap := price/p.optimum(p.pods, map[tally]float64{}) - 1
		if gap < -1e-9 {
			t.Fatalf("seed %d: the plan is cheaper than the supposed optimum", seed)
		}
		if gap < 1e-9 {
			exact++
		}
		if sum += gap; gap > worst {
			worst, worstSeed = gap, seed
		}
	}
	t.Logf("above the optimum by %.2f%% on average and %.2f%% at worst (seed %d); %d of %d plans are optimal", 100*sum/problems, 100*worst, worstSeed, exact, problems)
	if sum/problems > 0.0001 || worst > 0.001 || exact < problems-1 {
		t.Error("want at most 0.01% on average and 0.1% at worst, and all plans but one optimal")
	}
}
