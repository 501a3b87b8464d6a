package packing

import (
	"cmp"
	"slices"
)

// tolerance is the relative difference below which two prices are the same.
const tolerance = 1e-9

// smallProblem is up to how many bins the whole problem is searched.
const smallProblem = 16

// improve repacks the most wasteful bins, with each other and with each other kind of contents,
// until nothing gets cheaper or the effort is spent.
func (s *solver) improve(bins []Bin) []Bin {
	total := s.effort
	s.effort = total / 2
	for better := bins; better != nil; better = s.repackSome(bins) {
		bins = better
	}
	s.effort = total/2 + max(s.effort, 0)
	everything := make([]int, len(bins))
	count := 0
	for b, bin := range bins {
		everything[b] = bin.Repeat
		count += bin.Repeat
	}
	if count <= smallProblem {
		if better := s.repack(bins, everything); better != nil {
			return better
		}
	}
	return bins
}

func (s *solver) thrift(bin Bin) float64 { return s.worth(bin.Shares) / s.Kinds[bin.Kind].Price }

func (s *solver) repackSome(bins []Bin) []Bin {
	slices.SortStableFunc(bins, func(a, b Bin) int { return cmp.Compare(s.thrift(a), s.thrift(b)) })
	whole := s.effort
	// No one search may use up the effort of the rest.
	attempt := func(chosen []int) []Bin {
		allowed := min(whole, max(whole/4, 1000))
		s.effort = allowed
		better := s.repack(bins, chosen)
		whole -= allowed - s.effort
		s.effort = whole
		return better
	}
	for size := 1; size <= 4 && whole > 0; size++ {
		worst, missing := make([]int, len(bins)), size
		for b, bin := range bins {
			worst[b] = min(bin.Repeat, missing)
			missing -= worst[b]
		}
		if missing > 0 {
			break
		}
		if better := attempt(worst); better != nil {
			return better
		}
		for b := len(bins) - 1; b >= 0 && size <= 2 && whole > 0; b-- {
			if worst[b] > 0 && bins[b].Repeat == worst[b] {
				continue
			}
			worst[b]++
			if better := attempt(worst); better != nil {
				return better
			}
			worst[b]--
		}
	}
	return nil
}

// repack looks for a cheaper way to hold the contents of the chosen number of each bin.
func (s *solver) repack(bins []Bin, chosen []int) []Bin {
	counts := make([]int, len(s.Items))
	s.effort -= len(counts) + len(bins)
	var kept []Bin
	var price float64
	for b, bin := range bins {
		price += s.Kinds[bin.Kind].Price * float64(chosen[b])
		for _, share := range bin.Shares {
			counts[share.Item] += share.Count * chosen[b]
		}
		if bin.Repeat -= chosen[b]; bin.Repeat > 0 {
			kept = append(kept, bin)
		}
	}
	if found := s.cheaper(counts, kept, price); found != nil {
		return append(kept, found...)
	}
	return nil
}
