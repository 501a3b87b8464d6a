package packing

import (
	"cmp"
	"math"
	"slices"
)

type solver struct {
	*Problem
	// most holds how many of each item an empty bin of each kind takes.
	most [][]int
	// value is roughly what an item costs to house, and zero if it cannot be.
	value []float64
	// floor is, by item and dimension, the least that the item's room can cost.
	floor [][]float64
	// order lists the items that can be housed, the most valuable first.
	order  []int
	effort int
}

func newSolver(p *Problem) *solver {
	s := &solver{Problem: p, most: make([][]int, len(p.Items)), value: make([]float64, len(p.Items)), floor: make([][]float64, len(p.Items))}
	for i, item := range p.Items {
		s.most[i], s.floor[i] = make([]int, len(p.Kinds)), make([]float64, len(item.Size))
		p.Meter.Spend(len(p.Kinds))
		housed := false
		for k, kind := range p.Kinds {
			if s.most[i][k] = copies(kind.Room, item.Size, min(item.PerBin[k], maxPerBin)); s.most[i][k] <= 0 || kind.Most <= 0 {
				s.most[i][k] = 0
				continue
			}
			share := 1 / float64(item.PerBin[k])
			for d, amount := range item.Size {
				part := float64(amount) / float64(max(kind.Room[d], 1))
				share = max(share, part)
				if !housed || kind.Price*part < s.floor[i][d] {
					s.floor[i][d] = kind.Price * part
				}
			}
			if !housed || kind.Price*share < s.value[i] {
				s.value[i] = kind.Price * share
			}
			housed = true
		}
		if housed {
			s.order = append(s.order, i)
		}
	}
	slices.SortStableFunc(s.order, func(a, b int) int { return cmp.Compare(s.value[b], s.value[a]) })
	return s
}

// maxPerBin keeps products of sizes and counts within an int64.
const maxPerBin = 4096

// packable returns the count of each item that some kind of bin can hold.
func (s *solver) packable() []int {
	counts := make([]int, len(s.Items))
	for _, i := range s.order {
		counts[i] = s.Items[i].Count
	}
	return counts
}

// greedy takes the bin that houses the most value for its price, or simply the most value,
// as often as it can be filled the same way, and so on. It returns the number of items left over.
func (s *solver) greedy(fullest bool) (bins []Bin, left int) {
	counts, st := s.packable(), s.stockAfter(nil)
	open := slices.Clone(s.order)
	for {
		open = slices.DeleteFunc(open, func(i int) bool { return counts[i] == 0 })
		best, bestScore := Bin{}, 0.0
		for k := range s.Kinds {
			if st.available(k) == 0 {
				continue
			}
			shares, score := s.fill(k, open, counts)
			if !fullest {
				score /= s.Kinds[k].Price
			}
			if score > bestScore*(1+tolerance) {
				best, bestScore = Bin{Kind: k, Shares: shares}, score
			}
		}
		if bestScore == 0 {
			break
		}
		best.Repeat = st.available(best.Kind)
		for _, share := range best.Shares {
			best.Repeat = min(best.Repeat, counts[share.Item]/share.Count)
		}
		for _, share := range best.Shares {
			counts[share.Item] -= share.Count * best.Repeat
		}
		st.take(best.Kind, best.Repeat)
		bins = append(bins, best)
	}
	for _, count := range counts {
		left += count
	}
	return bins, left
}

// fewItems is up to how many different items it pays to fill a bin one item at a time.
const fewItems = 48

// fill returns the more valuable of two ways to fill one bin.
func (s *solver) fill(kind int, open, counts []int) ([]Share, float64) {
	s.Meter.Spend(len(open))
	room := slices.Clone(s.Kinds[kind].Room)
	var shares []Share
	for _, i := range open {
		if count := copies(room, s.Items[i].Size, min(counts[i], s.most[i][kind])); count > 0 {
			take(room, s.Items[i].Size, count)
			shares = append(shares, Share{i, count})
		}
	}
	if len(open) > 1 && len(open) <= fewItems && len(shares) > 0 {
		if even := s.fillEvenly(kind, open, counts); s.worth(even) > s.worth(shares)*(1+tolerance) {
			shares = even
		}
	}
	return shares, s.worth(shares)
}

// fillEvenly keeps adding the item whose shape is most like the room left, so that no dimension runs out early.
func (s *solver) fillEvenly(kind int, open, counts []int) []Share {
	whole := s.Kinds[kind].Room
	room, taken := slices.Clone(whole), make([]int, len(open))
	for {
		best, bestFit := -1, math.Inf(-1)
		for n, i := range open {
			size := s.Items[i].Size
			if taken[n] >= min(counts[i], s.most[i][kind]) || !holds(room, size) {
				continue
			}
			var along, length float64
			for d, amount := range size {
				if amount > 0 {
					part := float64(amount) / float64(whole[d])
					along, length = along+part*float64(room[d])/float64(whole[d]), length+part*part
				}
			}
			if fit := along / math.Sqrt(length); fit > bestFit+tolerance {
				best, bestFit = n, fit
			}
		}
		if best < 0 {
			break
		}
		taken[best]++
		take(room, s.Items[open[best]].Size, 1)
	}
	var shares []Share
	for n, count := range taken {
		if count > 0 {
			shares = append(shares, Share{open[n], count})
		}
	}
	return shares
}

func (s *solver) worth(shares []Share) (value float64) {
	for _, share := range shares {
		value += s.value[share.Item] * float64(share.Count)
	}
	return value
}
