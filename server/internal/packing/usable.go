package packing

import (
	"cmp"
	"slices"
)

// usableRoom returns, by kind, how much of each dimension the items can really fill. With items cut up, a bin rich in one
// dimension and another rich in a second would add up to any shape, but a real item takes both from the same bin.
//
// So no dimension counts for more, beside another, than it does in the items that have the most of it. Blend is the
// share of all items that those are. At zero the most extreme item sets the bound, and at one the average does.
func (s *solver) usableRoom(counts []int, blend float64) [][]float64 {
	dimensions := len(s.Kinds[0].Room)
	rooms := make([][]float64, len(s.Kinds))
	for k, kind := range s.Kinds {
		for _, room := range kind.Room {
			rooms[k] = append(rooms[k], float64(room))
		}
	}
	for d := range dimensions {
		for other := range dimensions {
			ratio, bounded := s.richest(counts, d, other, blend)
			for k := 0; bounded && k < len(rooms); k++ {
				rooms[k][d] = min(rooms[k][d], ratio*float64(s.Kinds[k].Room[other]))
			}
		}
	}
	return rooms
}

// richest returns how much of a dimension goes with each unit of another, in the share of the items that have the most.
func (s *solver) richest(counts []int, d, other int, share float64) (ratio float64, bounded bool) {
	size := func(i, d int) float64 { return float64(s.Items[i].Size[d]) }
	var items []int
	var total float64
	for _, i := range s.order {
		if counts[i] > 0 && size(i, d) > 0 && d != other {
			items = append(items, i)
			total += size(i, d) * float64(counts[i])
		}
	}
	slices.SortStableFunc(items, func(a, b int) int { return cmp.Compare(size(a, other)/size(a, d), size(b, other)/size(b, d)) })
	var have, beside float64
	for _, i := range items {
		have += size(i, d) * float64(counts[i])
		beside += size(i, other) * float64(counts[i])
		if have >= share*total {
			break
		}
	}
	if beside == 0 {
		return 0, false
	}
	return have / beside, true
}
