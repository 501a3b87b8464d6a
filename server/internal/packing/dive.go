package packing

import (
	"cmp"
	"math"
	"slices"
)

// lookahead is how many kinds of bin are tried for each step of a dive.
const lookahead = 4

// tactic is one way to dive. No one is best for all problems, so as many are tried as the effort allows.
type tactic struct {
	// pressure and size are how much those count for an item, beside having the shape of the room that is left.
	pressure, size float64
	// blend is that of usableRoom.
	blend float64
	// smallFirst fills the cheapest bins of the mix first, before the large ones have taken the items that fit them.
	smallFirst bool
}

var tactics = []tactic{
	{0.3, 0.1, 0.3, true}, {0.1, 0.1, 0, false}, {0.3, 0.1, 0.6, false}, {0.3, 0.3, 0.3, false},
	{0.3, 0.1, 1, false}, {1, 0.5, 0.6, true}, {0.3, 0.05, 0.8, true}, {1, 0.5, 0.8, false},
}

// diveEffort is how many of a dive's steps, which are mostly arithmetic on short rows, make one of effort.
const diveEffort = 12

// dives returns the best of several dives, and the number of items that it leaves over.
// Once each tactic has had a go at the whole, they go on to pack the most wasteful part of the best again.
func (s *solver) dives(effort int) (best []Bin, left int) {
	x := newRelaxation(s)
	best, left = x.dive(tactics[0], nil, s.packable())
	// In a large problem one dive takes all the effort, and may be by a tactic that does not suit it.
	const fewTactics, nearBound = 2, 1.04
	x.rooms = x.usableRoom(s.packable(), 0)
	_, bound := x.solve(x.newRemainder(s.packable()), s.stockAfter(nil).kindsLeft())
	worthIt := func(try int) bool {
		return x.steps < effort*diveEffort || (try < fewTactics && s.price(best) > bound*nearBound)
	}
	for try := 1; try < 12*len(tactics) && left == 0 && worthIt(try); try++ {
		var kept []Bin
		counts := s.packable()
		if try >= len(tactics) {
			kept, counts = s.thriftiest(best, s.price(best)*float64(1+try%5)/6)
		}
		if bins, rest := x.dive(tactics[try%len(tactics)], kept, counts); rest == 0 && s.price(bins) < s.price(best)*(1-tolerance) {
			best = bins
		}
	}
	return best, left
}

// thriftiest returns the best filled bins, up to a price, and the contents of the others.
func (s *solver) thriftiest(bins []Bin, price float64) (kept []Bin, counts []int) {
	counts = make([]int, len(s.Items))
	for _, bin := range slices.SortedStableFunc(slices.Values(bins), func(a, b Bin) int { return cmp.Compare(s.thrift(b), s.thrift(a)) }) {
		all := bin.Repeat
		bin.Repeat = min(all, int(price/s.Kinds[bin.Kind].Price))
		price -= float64(bin.Repeat) * s.Kinds[bin.Kind].Price
		if bin.Repeat > 0 {
			kept = append(kept, bin)
		}
		for _, share := range bin.Shares {
			counts[share.Item] += share.Count * (all - bin.Repeat)
		}
	}
	return kept, counts
}

// dive adds bins for some items to those that are kept. It fills a bin of each of the kinds that the relaxation
// wants most, keeps the one after which the rest is cheapest, and solves again. It returns the number of items left over.
func (x *relaxation) dive(t tactic, kept []Bin, counts []int) (bins []Bin, left int) {
	bins = kept
	x.spent, x.spentIn = 0, map[string]float64{}
	for _, bin := range kept {
		x.pay(bin)
	}
	x.rooms = x.usableRoom(counts, t.blend)
	st, rest := x.stockAfter(kept), x.newRemainder(counts)
	var mix []portion
	for step := 0; ; step++ {
		// Of hundreds of kinds few are ever wanted, so most programmes are over those alone. For the last bins any may be best.
		const recheck, lastBins = 12, 3
		kinds, narrow := st.kindsLeft(), len(x.Kinds) >= manyKinds && amountOf(mix) > lastBins
		if mix = nil; narrow && step%recheck > 0 {
			mix, _ = x.solve(rest, x.wantedOf(kinds))
		}
		if len(mix) == 0 {
			mix, _ = x.solve(rest, kinds)
		}
		for _, p := range mix {
			x.wanted[p.kind] = true
		}
		if narrow {
			kinds = x.wantedOf(kinds)
		}
		bin := x.nextBin(t, rest, mix, kinds, st)
		if bin.Repeat == 0 {
			break
		}
		x.add(rest, bin.Shares, -bin.Repeat)
		st.take(bin.Kind, bin.Repeat)
		x.pay(bin)
		bins = append(bins, bin)
	}
	for _, count := range rest.counts {
		left += count
	}
	return bins, left
}

func amountOf(mix []portion) (bins float64) {
	for _, p := range mix {
		bins += p.amount
	}
	return bins
}

func (x *relaxation) wantedOf(kinds []int) []int {
	return slices.DeleteFunc(slices.Clone(kinds), func(k int) bool { return !x.wanted[k] })
}

func (x *relaxation) nextBin(t tactic, rest *remainder, mix []portion, kinds []int, st *stock) (best Bin) {
	slices.SortStableFunc(mix, func(a, b portion) int {
		return cmp.Compare(b.amount*x.Kinds[b.kind].Price, a.amount*x.Kinds[a.kind].Price)
	})
	if t.smallFirst {
		slices.SortStableFunc(mix, func(a, b portion) int { return cmp.Compare(x.wholePrice(a), x.wholePrice(b)) })
	}
	least, strain := math.Inf(1), x.strainOf(rest, mix)
	for _, p := range mix[:min(len(mix), lookahead)] {
		bin := Bin{Kind: p.kind, Shares: x.fill(t, p.kind, rest, strain), Repeat: 1}
		if len(bin.Shares) == 0 {
			continue
		}
		// Far from the end, one choice matters little, and like bins can be taken several at a time.
		const plenty = 4
		if p.amount >= plenty {
			bin.Repeat = min(int(p.amount)/plenty, st.available(p.kind))
			for _, share := range bin.Shares {
				bin.Repeat = min(bin.Repeat, rest.counts[share.Item]/share.Count)
			}
			return bin
		}
		x.add(rest, bin.Shares, -1)
		_, price := x.solve(rest, kinds)
		x.add(rest, bin.Shares, 1)
		price += x.Kinds[p.kind].Price
		if best.Repeat == 0 || price < least {
			best, least = bin, price
		}
	}
	return best
}

// wholePrice is the price of one bin of a portion, and infinite if it is less than one.
func (x *relaxation) wholePrice(p portion) float64 {
	if p.amount < 1 {
		return math.Inf(1)
	}
	return x.Kinds[p.kind].Price
}
