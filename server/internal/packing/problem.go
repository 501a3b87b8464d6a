// Package packing chooses the cheapest bins for a set of items: vector bin packing with bins of several kinds.
//
// It packs greedily and by a linear relaxation, keeps the cheaper, and then searches exhaustively for a cheaper
// way to pack the whole problem if that is small, and otherwise its most wasteful bins.
// Effort is counted in steps, not time, so results repeat.
package packing

import (
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/work"
)

// Problem is what to pack, and into what.
type Problem struct {
	Kinds []Kind
	Items []Item
	// Limits caps the sum of the chosen bins' Uses.
	Limits []int64
	// Meter counts the greedy packing, which the effort does not bound. It may be nil.
	Meter *work.Meter
}

// Kind is a kind of bin.
type Kind struct {
	// Price is above zero.
	Price float64
	Room  []int64
	// Most is the number of bins to be had.
	Most int
	// Uses is what one bin takes of each limit.
	Uses []int64
	// Zone breaks ties: of kinds that serve equally well, that of the zone with the least so far is preferred.
	Zone string
}

// Item is a number of like things to pack.
type Item struct {
	Count int
	Size  []int64
	// PerBin is the most that one bin may hold, by kind. Zero bars the kind.
	PerBin []int
	// Optional has Refit leave these out before others.
	Optional bool
}

// Bin is a number of bins with the same contents.
type Bin struct {
	Kind   int
	Repeat int
	Shares []Share
}

// Share is how many of an item a bin holds.
type Share struct{ Item, Count int }

// Solve returns the bins to use. Items that no available bin can hold are left out.
// Effort bounds the search; each step takes some tens of nanoseconds.
func Solve(p *Problem, effort int) (all []Bin) {
	kinds, hands, st := usefulKinds(p), deal(p), p.stockAfter(nil)
	for _, items := range hands {
		for _, bin := range solve(p.part(kinds, items, st), effort/len(hands)) {
			bin.Kind = kinds[bin.Kind]
			bin.Shares = slices.Clone(bin.Shares)
			for i, share := range bin.Shares {
				bin.Shares[i].Item = items[share.Item]
			}
			st.take(bin.Kind, bin.Repeat)
			all = append(all, bin)
		}
	}
	return all
}

// Greedy packing tries every kind for every bin, so beyond greedySize pairs of an item and a kind it is only a last resort.
// A dive does not pay for fewer than diveSize.
const (
	greedySize = 3_000
	diveSize   = 64
)

func solve(p *Problem, effort int) []Bin {
	s := newSolver(p)
	if len(s.order) == 0 {
		return nil
	}
	var bins []Bin
	size, left := len(s.order)*len(p.Kinds), math.MaxInt
	consider := func(other []Bin, rest int) {
		if rest < left || (rest == 0 && p.price(other) < p.price(bins)*(1-tolerance)) {
			bins, left = other, rest
		}
	}
	if size <= greedySize {
		consider(s.greedy(false))
	}
	if (size >= diveSize && len(s.order) > 1) || size > greedySize {
		consider(s.dives(effort))
	}
	if left > 0 && size > greedySize {
		consider(s.greedy(false))
	}
	if left > 0 {
		// Where bins are scarce, the fullest ones serve more than the thriftiest.
		consider(s.greedy(true))
	}
	s.effort = effort
	if left > 0 {
		if all := s.cheaper(s.packable(), nil, math.Inf(1)); all != nil {
			return all
		}
		return bins
	}
	return s.improve(bins)
}

func (p *Problem) price(bins []Bin) (total float64) {
	for _, bin := range bins {
		total += p.Kinds[bin.Kind].Price * float64(bin.Repeat)
	}
	return total
}

// copies returns how many of an item fit into some room.
func copies(room, size []int64, most int) int {
	for d, amount := range size {
		if amount > 0 && room[d] < amount*int64(most) {
			most = int(room[d] / amount)
		}
	}
	return most
}

func holds(room, size []int64) bool {
	for d, amount := range size {
		if amount > 0 && room[d] < amount {
			return false
		}
	}
	return true
}

func take(room, size []int64, count int) {
	for d, amount := range size {
		room[d] -= amount * int64(count)
	}
}

// stock is the bins that are still to be had.
type stock struct {
	kinds  []Kind
	left   []int
	limits []int64
}

func (p *Problem) stockAfter(bins []Bin) *stock {
	st := &stock{kinds: p.Kinds, left: make([]int, len(p.Kinds)), limits: append([]int64(nil), p.Limits...)}
	for k := range p.Kinds {
		st.left[k] = p.Kinds[k].Most
	}
	for _, bin := range bins {
		st.take(bin.Kind, bin.Repeat)
	}
	return st
}

func (st *stock) available(kind int) int {
	most := st.left[kind]
	for l, amount := range st.kinds[kind].Uses {
		if amount > 0 {
			most = int(min(int64(most), st.limits[l]/amount))
		}
	}
	return max(most, 0)
}

func (st *stock) kindsLeft() []int {
	kinds := make([]int, 0, len(st.kinds))
	for k := range st.kinds {
		if st.available(k) > 0 {
			kinds = append(kinds, k)
		}
	}
	return kinds
}

func (st *stock) take(kind, count int) {
	st.left[kind] -= count
	take(st.limits, st.kinds[kind].Uses, count)
}
