package packing

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// In each stage, to leave an item out costs cooling times as much as in the last.
	stages, cooling = 20, 0.75
	// heat is the first temperature, as a part of the mean worth.
	heat = 0.1
)

// Refit shares the items out among bins that are paid for already, one of each kind, and returns each bin's shares in
// the order of the items. Prices and limits play no part. What it finds no room for is left out: as little as may be, and the small before the large.
//
// It deals the items out, the largest first, and then anneals: it moves and swaps them at random for as long as a bin overflows.
// To leave an item out costs more than any overflow at first, and less in each stage, until no overflow is worth keeping.
func Refit(p *Problem, effort int) [][]Share {
	r := newRefit(p)
	r.deal()
	steps := 0
	for stage := range stages {
		r.omission = math.Pow(cooling, float64(stage))
		r.temperature = heat * r.meanWorth * r.omission * float64(stages-1-stage) / stages
		r.setExcess(r.outside, r.omission*r.omitted)
		for ; steps < effort*(stage+1)/stages && len(r.overflowing) > 0; steps++ {
			r.step(steps)
		}
	}
	p.Meter.Spend(steps + len(p.Items)*len(p.Kinds))

	shares := make([][]Share, len(p.Kinds))
	for item, counts := range r.counts {
		for bin, count := range counts[:r.outside] {
			if count > 0 {
				shares[bin] = append(shares[bin], Share{item, int(count)})
			}
		}
	}
	return shares
}

type refit struct {
	*Problem
	random *rand.Rand
	// weights turns an amount into a part of all items' sum.
	weights []float64
	// outside is a last bin, for what is left out. Its excess is the worth of that, which is omitted, times omission.
	outside           int
	omitted, omission float64
	// temperature is by how much a change may make matters worse, on average.
	temperature float64
	// free, contents and excess are by bin. Contents holds an item's index once for each copy.
	free     [][]int64
	contents [][]int
	excess   []float64
	// overflowing lists the bins that have any excess.
	overflowing []int
	// counts, allowed and worth are by item: the copies in each bin, the bins that may hold any, and what it is to leave one out.
	counts    [][]int32
	allowed   [][]int
	worth     []float64
	meanWorth float64
}

// none stands for no item.
const none = -1

func newRefit(p *Problem) *refit {
	bins := len(p.Kinds) + 1
	r := &refit{
		Problem: p, weights: make([]float64, len(p.Kinds[0].Room)), outside: bins - 1,
		contents: make([][]int, bins), excess: make([]float64, bins), allowed: make([][]int, len(p.Items)), worth: make([]float64, len(p.Items)),
		random: rand.New(rand.NewPCG(1, 1)), //nolint:gosec // Results must repeat.
	}
	for _, kind := range p.Kinds {
		r.free = append(r.free, slices.Clone(kind.Room))
	}
	all := 0
	for i, item := range p.Items {
		r.counts = append(r.counts, make([]int32, bins))
		for bin, most := range item.PerBin {
			if most > 0 {
				r.allowed[i] = append(r.allowed[i], bin)
			}
		}
		r.allowed[i] = append(r.allowed[i], r.outside)
		for d, amount := range item.Size {
			r.weights[d] += float64(amount) * float64(item.Count)
		}
		all += item.Count
	}
	for d, sum := range r.weights {
		r.weights[d] = 1 / max(sum, 1)
	}
	r.meanWorth = float64(len(r.weights)) / float64(all)
	for i := range p.Items {
		r.worth[i] = r.worthOf(&p.Items[i])
	}
	return r
}

// worthOf is an item's bulk, and more for one that is large or needs a bin to itself. The others can fill any gap.
func (r *refit) worthOf(item *Item) (worth float64) {
	for d, amount := range item.Size {
		worth += float64(amount) * r.weights[d]
	}
	if item.Optional {
		return worth / 3
	}
	worth *= math.Pow(worth/r.meanWorth, 0.25)
	if slices.Max(item.PerBin) == 1 {
		worth += 2 * r.meanWorth
	}
	return worth
}

// deal gives each item to the bin that then has most left of its scarcest resource.
func (r *refit) deal() {
	order := make([]int, len(r.Items))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(r.worth[b], r.worth[a]) })
	for _, item := range order {
		for range r.Items[item].Count {
			bin := r.roomiest(item)
			if bin == r.outside {
				break
			}
			r.contents[bin] = append(r.contents[bin], item)
			r.count(bin, item, 1)
		}
	}
	for bin := range r.outside {
		r.setExcess(bin, r.excessAfter(bin, none, none))
	}
}

func (r *refit) roomiest(item int) (best int) {
	best, most := r.outside, math.Inf(-1)
	for _, bin := range r.allowed[item] {
		if bin == r.outside || !r.takes(bin, item) {
			continue
		}
		left := math.Inf(1)
		for d, amount := range r.Items[item].Size {
			if amount > 0 {
				left = min(left, float64(r.free[bin][d]-amount)*r.weights[d])
			}
		}
		if left > most {
			best, most = bin, left
		}
	}
	return best
}

func (r *refit) takes(bin, item int) bool {
	return item == none || bin == r.outside || int(r.counts[item][bin]) < r.Items[item].PerBin[bin]
}

func (r *refit) count(bin, item, change int) {
	r.counts[item][bin] += int32(change)
	if bin == r.outside {
		r.omitted += r.worth[item] * float64(change)
	} else {
		take(r.free[bin], r.Items[item].Size, change)
	}
}

func (r *refit) step(turn int) {
	// A change among bins that are in order gains nothing, but it stirs the free room.
	from := r.random.IntN(len(r.contents))
	if turn%2 > 0 {
		from = r.overflowing[r.random.IntN(len(r.overflowing))]
	}
	if len(r.contents[from]) == 0 {
		return
	}
	at := r.random.IntN(len(r.contents[from]))
	allowed := r.allowed[r.contents[from][at]]
	to := allowed[r.random.IntN(len(allowed))]
	r.exchange(from, at, to, r.random.IntN(len(r.contents[to])+1))
}

// exchange swaps two bins' items, or moves the first if there is no second, unless that makes matters much worse.
func (r *refit) exchange(from, at, to, other int) {
	item, back := r.contents[from][at], none
	if other < len(r.contents[to]) {
		back = r.contents[to][other]
	}
	if from == to || item == back || !r.takes(to, item) || !r.takes(from, back) {
		return
	}
	here, there := r.excessAfter(from, back, item), r.excessAfter(to, item, back)
	if worse := here + there - r.excess[from] - r.excess[to]; worse > 0 && worse > r.temperature*r.random.ExpFloat64() {
		return
	}
	r.count(from, item, -1)
	r.count(to, item, 1)
	if back != none {
		r.count(to, back, -1)
		r.count(from, back, 1)
		r.contents[from][at], r.contents[to][other] = back, item
	} else {
		r.contents[from], r.contents[to] = slices.Delete(r.contents[from], at, at+1), append(r.contents[to], item)
	}
	r.setExcess(from, here)
	r.setExcess(to, there)
}

func (r *refit) excessAfter(bin, in, out int) (excess float64) {
	if bin == r.outside {
		excess = r.omitted
		if in != none {
			excess += r.worth[in]
		}
		if out != none {
			excess -= r.worth[out]
		}
		return excess * r.omission
	}
	for d, free := range r.free[bin] {
		if in != none {
			free -= r.Items[in].Size[d]
		}
		if out != none {
			free += r.Items[out].Size[d]
		}
		excess -= float64(min(free, 0)) * r.weights[d]
	}
	return excess
}

func (r *refit) setExcess(bin int, excess float64) {
	if len(r.contents[bin]) == 0 {
		// Rounding leaves a trace in the worth of what is left out.
		excess = 0
	}
	switch was := r.excess[bin]; {
	case was == 0 && excess > 0:
		r.overflowing = append(r.overflowing, bin)
	case was > 0 && excess == 0:
		r.overflowing = slices.DeleteFunc(r.overflowing, func(other int) bool { return other == bin })
	}
	r.excess[bin] = excess
}
