package packing

import (
	"cmp"
	"math"
	"slices"
)

// The most families, and the most items with a condition of their own, that the relaxation takes in.
const (
	mostFamilies = 64
	mostCrowded  = 16
)

// relaxation is the problem with bins bought in fractions and items cut up, which a linear programme solves.
// It says which kinds of bin a good packing is made of.
type relaxation struct {
	*solver
	families []family
	// familiesOf lists, by item, the families that it is in.
	familiesOf [][]int
	// rooms holds what counts of each kind's room, in the present dive.
	rooms [][]float64
	// roomiest holds the most of each item that any bin takes.
	roomiest []int
	// wanted is set for the kinds that have been in a mix.
	wanted []bool
	// binding holds the conditions that the last solution needed. The next starts from those, and adds what it breaks.
	binding []condition
	steps   int
	// spent is the price of a dive's bins so far, and spentIn the same by zone.
	spent   float64
	spentIn map[string]float64
	// These are used again by each of the thousands of programmes and bins of a problem.
	all     []condition
	weights []float64
	simplex simplex
	strain  strain
	filler  filler
}

func (x *relaxation) spend(steps int) {
	x.steps += steps
	x.Meter.Spend(steps / 4)
}

// family is some kinds of bin, which must have room for all the items that fit no other.
type family []bool

// condition is one that any packing meets: room for a family in a dimension, or places for one item.
type condition struct{ family, dimension, item int }

func newRelaxation(s *solver) *relaxation {
	x := &relaxation{solver: s, familiesOf: make([][]int, len(s.Items)), roomiest: make([]int, len(s.Items)), wanted: make([]bool, len(s.Kinds))}
	x.families = []family{slices.Repeat(family{true}, len(s.Kinds))}
	var fitting []family
	shapeOf := make([]int, len(s.Items))
	for _, i := range s.order {
		fits := make(family, len(s.Kinds))
		for k, most := range s.most[i] {
			fits[k] = most > 0
		}
		x.roomiest[i] = slices.Max(s.most[i])
		shapeOf[i] = slices.IndexFunc(fitting, func(other family) bool { return slices.Equal(fits, other) })
		if shapeOf[i] < 0 {
			shapeOf[i] = len(fitting)
			fitting = append(fitting, fits)
		}
	}
	// The widest come first, as they have the most items.
	widest := slices.SortedStableFunc(slices.Values(fitting), func(a, b family) int { return b.width() - a.width() })
	x.families = append(x.families, widest[:min(len(widest), mostFamilies)]...)
	within := make([][]int, len(fitting))
	for shape, fits := range fitting {
		for f, kinds := range x.families {
			if kinds.covers(fits) {
				within[shape] = append(within[shape], f)
			}
		}
	}
	for _, i := range s.order {
		x.familiesOf[i] = within[shapeOf[i]]
	}
	return x
}

func (f family) width() (count int) {
	for _, in := range f {
		if in {
			count++
		}
	}
	return count
}

func (f family) covers(other family) bool {
	for k, in := range other {
		if in && !f[k] {
			return false
		}
	}
	return true
}

// remainder is what is left to pack.
type remainder struct {
	counts []int
	// needs sums their sizes, by family and dimension.
	needs [][]float64
}

func (x *relaxation) newRemainder(counts []int) *remainder {
	rest := &remainder{counts: make([]int, len(counts))}
	for range x.families {
		rest.needs = append(rest.needs, make([]float64, len(x.Kinds[0].Room)))
	}
	for _, i := range x.order {
		x.add(rest, []Share{{i, counts[i]}}, 1)
	}
	return rest
}

// add puts items into a remainder so many times, or with a negative number takes them out.
func (x *relaxation) add(rest *remainder, shares []Share, times int) {
	for _, share := range shares {
		rest.counts[share.Item] += share.Count * times
		for _, f := range x.familiesOf[share.Item] {
			for d, amount := range x.Items[share.Item].Size {
				rest.needs[f][d] += float64(amount) * float64(share.Count*times)
			}
		}
	}
}

// appendWeights appends how much of a condition one bin of each kind meets, up to all of it.
func (x *relaxation) appendWeights(weights []float64, c condition, rest *remainder, kinds []int) []float64 {
	if c.family < 0 {
		most, each := x.most[c.item], 1/float64(rest.counts[c.item])
		for _, k := range kinds {
			weights = append(weights, upToOne(float64(most[k])*each))
		}
		return weights
	}
	in, each := x.families[c.family], 1/rest.needs[c.family][c.dimension]
	for _, k := range kinds {
		var weight float64
		if in[k] {
			weight = upToOne(x.rooms[k][c.dimension] * each)
		}
		weights = append(weights, weight)
	}
	return weights
}

// upToOne is several times faster than the built-in min, which has to mind NaN and the sign of zero.
func upToOne(share float64) float64 {
	if share > 1 {
		return 1
	}
	return share
}

// conditions lists those of the families, and those of the items that take the most bins.
func (x *relaxation) conditions(rest *remainder) []condition {
	all := x.all[:0]
	for f, needs := range rest.needs {
		for d, need := range needs {
			if need >= 1 {
				all = append(all, condition{family: f, dimension: d})
			}
		}
	}
	crowded := make([]int, 0, mostCrowded+1)
	for _, i := range x.order {
		if rest.counts[i] == 0 {
			continue
		}
		at := len(crowded)
		for at > 0 && rest.counts[crowded[at-1]]*x.roomiest[i] < rest.counts[i]*x.roomiest[crowded[at-1]] {
			at--
		}
		if at < mostCrowded {
			crowded = slices.Insert(crowded, at, i)[:min(len(crowded)+1, mostCrowded)]
		}
	}
	for _, i := range crowded {
		all = append(all, condition{family: -1, item: i})
	}
	x.all = all
	return all
}

// portion is an amount of one kind of bin.
type portion struct {
	kind   int
	amount float64
}

// solve returns the cheapest fractions of the given kinds that hold a remainder, and their price. That is infinite if none do.
func (x *relaxation) solve(rest *remainder, kinds []int) (mix []portion, price float64) {
	all := x.conditions(rest)
	prices := make([]float64, len(kinds))
	for c, k := range kinds {
		prices[c] = x.Kinds[k].Price * (1 + evenness*x.zoneShare(x.Kinds[k].Zone))
	}
	active := slices.DeleteFunc(slices.Clone(x.binding), func(c condition) bool { return !slices.Contains(all, c) })
	x.weights = x.weights[:0]
	for rows := 0; ; {
		for _, c := range active[rows:] {
			x.weights = x.appendWeights(x.weights, c, rest, kinds)
		}
		rows = len(active)
		x.spend(len(x.weights) + len(all))
		amounts := x.simplex.cheapestCover(prices, x.weights, rows)
		if amounts == nil {
			return nil, math.Inf(1)
		}
		mix, price = mix[:0], 0
		for column, amount := range amounts {
			if amount > epsilon {
				mix = append(mix, portion{kinds[column], amount})
				price += amount * prices[column]
			}
		}
		broken := x.broken(all, active, rest, mix)
		if len(broken) == 0 {
			break
		}
		active = append(active, broken...)
	}
	x.binding = slices.DeleteFunc(active, func(c condition) bool { return x.met(c, rest, mix) > 1+slack })
	return mix, price
}

// evenness is small enough only to break ties. Left to itself the simplex gives all the items that can go anywhere to the
// first zone. The others then have no room to spare for those that the scheduler sends there.
const evenness = 1e-5

func (x *relaxation) zoneShare(zone string) float64 {
	if x.spent == 0 {
		return 0
	}
	return x.spentIn[zone] / x.spent
}

func (x *relaxation) pay(bin Bin) {
	price := x.Kinds[bin.Kind].Price * float64(bin.Repeat)
	x.spent += price
	x.spentIn[x.Kinds[bin.Kind].Zone] += price
}

// slack is by how much a condition may be missed or exceeded and still count as just met.
const slack = 1e-3

// met sums a mix's weights for a condition.
func (x *relaxation) met(c condition, rest *remainder, mix []portion) (share float64) {
	if c.family < 0 {
		most, need := x.most[c.item], rest.counts[c.item]
		for _, p := range mix {
			share += p.amount * float64(min(most[p.kind], need))
		}
		return share / float64(need)
	}
	in, each := x.families[c.family], 1/rest.needs[c.family][c.dimension]
	for _, p := range mix {
		if in[p.kind] {
			share += p.amount * upToOne(x.rooms[p.kind][c.dimension]*each)
		}
	}
	return share
}

// broken returns the few conditions, of those not active, that a mix misses by the most.
func (x *relaxation) broken(all, active []condition, rest *remainder, mix []portion) []condition {
	const few = 4
	type miss struct {
		condition
		met float64
	}
	var misses []miss
	for _, c := range all {
		if met := x.met(c, rest, mix); met < 1-slack && !slices.Contains(active, c) {
			misses = append(misses, miss{c, met})
		}
	}
	slices.SortStableFunc(misses, func(a, b miss) int { return cmp.Compare(a.met, b.met) })
	worst := make([]condition, min(len(misses), few))
	for i := range worst {
		worst[i] = misses[i].condition
	}
	return worst
}
