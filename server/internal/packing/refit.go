package packing

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// Refit shares the items out among bins that are paid for already, one of each kind, and returns each bin's shares in
// the order of the items. Prices and limits play no part. If the effort does not suffice, some bins are given too much.
//
// It deals the items out, the largest first, and then moves and swaps them at random for as long as a bin overflows.
func Refit(p *Problem, effort int) [][]Share {
	r := newRefit(p)
	r.deal()
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // Results must repeat.
	steps := 0
	for ; steps < effort && len(r.overflowing) > 0; steps++ {
		// A change among bins that are in order gains nothing, but it stirs the free room.
		from := random.IntN(len(r.contents))
		if steps%4 > 0 {
			from = r.overflowing[random.IntN(len(r.overflowing))]
		}
		if len(r.contents[from]) == 0 {
			continue
		}
		at := random.IntN(len(r.contents[from]))
		allowed := r.allowed[r.contents[from][at]]
		to := allowed[random.IntN(len(allowed))]
		r.exchange(from, at, to, random.IntN(len(r.contents[to])+1))
	}
	p.Meter.Spend(steps + len(p.Items)*len(p.Kinds))

	shares := make([][]Share, len(p.Kinds))
	for item, counts := range r.counts {
		for _, bin := range r.allowed[item] {
			if counts[bin] > 0 {
				shares[bin] = append(shares[bin], Share{item, int(counts[bin])})
			}
		}
	}
	return shares
}

type refit struct {
	*Problem
	// weights turns an amount into a part of all items' sum.
	weights []float64
	// free, contents and excess are by bin. Contents holds an item's index once for each copy.
	free     [][]int64
	contents [][]int
	excess   []float64
	// overflowing lists the bins that have any excess.
	overflowing []int
	// counts and allowed are by item: the copies in each bin, and the bins that may hold any.
	counts  [][]int32
	allowed [][]int
	nothing []int64
}

func newRefit(p *Problem) *refit {
	dimensions := len(p.Kinds[0].Room)
	r := &refit{
		Problem: p, weights: make([]float64, dimensions), nothing: make([]int64, dimensions),
		contents: make([][]int, len(p.Kinds)), excess: make([]float64, len(p.Kinds)), allowed: make([][]int, len(p.Items)),
	}
	for _, kind := range p.Kinds {
		r.free = append(r.free, slices.Clone(kind.Room))
	}
	for i, item := range p.Items {
		r.counts = append(r.counts, make([]int32, len(p.Kinds)))
		for bin, most := range item.PerBin {
			if most > 0 {
				r.allowed[i] = append(r.allowed[i], bin)
			}
		}
		for d, amount := range item.Size {
			r.weights[d] += float64(amount) * float64(item.Count)
		}
	}
	for d, sum := range r.weights {
		r.weights[d] = 1 / max(sum, 1)
	}
	return r
}

// deal gives each item to the bin that then has most left of its scarcest resource.
func (r *refit) deal() {
	order, bulk := make([]int, len(r.Items)), make([]float64, len(r.Items))
	for i, item := range r.Items {
		order[i] = i
		for d, amount := range item.Size {
			bulk[i] += float64(amount) * r.weights[d]
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(bulk[b], bulk[a]) })
	for _, item := range order {
		for range r.Items[item].Count {
			bin := r.roomiest(item)
			if bin < 0 {
				break
			}
			r.contents[bin] = append(r.contents[bin], item)
			r.count(bin, item, 1)
		}
	}
	for bin := range r.contents {
		r.setExcess(bin, r.excessAfter(bin, r.nothing, r.nothing))
	}
}

func (r *refit) roomiest(item int) (best int) {
	best, most := -1, math.Inf(-1)
	for _, bin := range r.allowed[item] {
		if !r.takes(bin, item) {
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
	return int(r.counts[item][bin]) < r.Items[item].PerBin[bin]
}

func (r *refit) count(bin, item, change int) {
	r.counts[item][bin] += int32(change)
	take(r.free[bin], r.Items[item].Size, change)
}

// exchange swaps two bins' items, or moves the first if there is no second, unless that makes matters worse.
func (r *refit) exchange(from, at, to, other int) {
	item, back, backSize := r.contents[from][at], -1, r.nothing
	if other < len(r.contents[to]) {
		back = r.contents[to][other]
		backSize = r.Items[back].Size
	}
	if from == to || item == back || !r.takes(to, item) || (back >= 0 && !r.takes(from, back)) {
		return
	}
	here, there := r.excessAfter(from, backSize, r.Items[item].Size), r.excessAfter(to, r.Items[item].Size, backSize)
	if here+there > r.excess[from]+r.excess[to] {
		return
	}
	r.count(from, item, -1)
	r.count(to, item, 1)
	if back >= 0 {
		r.count(to, back, -1)
		r.count(from, back, 1)
		r.contents[from][at], r.contents[to][other] = back, item
	} else {
		r.contents[from], r.contents[to] = slices.Delete(r.contents[from], at, at+1), append(r.contents[to], item)
	}
	r.setExcess(from, here)
	r.setExcess(to, there)
}

func (r *refit) excessAfter(bin int, in, out []int64) (excess float64) {
	for d, free := range r.free[bin] {
		if over := in[d] - out[d] - free; over > 0 {
			excess += float64(over) * r.weights[d]
		}
	}
	return excess
}

func (r *refit) setExcess(bin int, excess float64) {
	switch was := r.excess[bin]; {
	case was == 0 && excess > 0:
		r.overflowing = append(r.overflowing, bin)
	case was > 0 && excess == 0:
		r.overflowing = slices.DeleteFunc(r.overflowing, func(other int) bool { return other == bin })
	}
	r.excess[bin] = excess
}
