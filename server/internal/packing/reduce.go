package packing

import (
	"cmp"
	"slices"
)

// manyKinds is from how many kinds it pays to look for those that are no use.
const manyKinds = 32

// usefulKinds leaves out each kind for which a cheaper one has as much room and takes all that it takes.
// Should that one run out, its items are left over, and the caller solves for them again.
func usefulKinds(p *Problem) (useful []int) {
	byPrice := make([]int, len(p.Kinds))
	for k := range byPrice {
		byPrice[k] = k
	}
	if len(byPrice) < manyKinds {
		return byPrice
	}
	slices.SortStableFunc(byPrice, func(a, b int) int { return cmp.Compare(p.Kinds[a].Price, p.Kinds[b].Price) })
	for _, k := range byPrice {
		p.Meter.Spend(len(useful))
		if p.Kinds[k].Most > 0 && !slices.ContainsFunc(useful, func(better int) bool { return p.dominates(better, k) }) {
			useful = append(useful, k)
		}
	}
	slices.Sort(useful)
	return useful
}

func (p *Problem) dominates(a, b int) bool {
	for d, room := range p.Kinds[b].Room {
		if p.Kinds[a].Room[d] < room {
			return false
		}
	}
	for l, uses := range p.Kinds[b].Uses {
		if p.Kinds[a].Uses[l] > uses {
			return false
		}
	}
	for i := range p.Items {
		if p.Items[i].PerBin[a] < p.Items[i].PerBin[b] {
			return false
		}
	}
	return true
}

// mostItems is how many different items are packed together. The work grows with its square.
const mostItems = 600

// deal splits the items into hands of at most mostItems, each with its share of every size.
func deal(p *Problem) [][]int {
	hands := make([][]int, (len(p.Items)+mostItems-1)/mostItems)
	for i := range p.Items {
		hands[i%len(hands)] = append(hands[i%len(hands)], i)
	}
	return hands
}

// part returns a problem with some of the kinds and items, the dimensions that those take up, and the stock that is left.
func (p *Problem) part(kinds, items []int, st *stock) *Problem {
	part := &Problem{Limits: st.limits, Meter: p.Meter}
	var needed []int
	for d := range p.Items[0].Size {
		if slices.ContainsFunc(items, func(i int) bool { return p.Items[i].Size[d] > 0 }) {
			needed = append(needed, d)
		}
	}
	narrow := func(amounts []int64) []int64 {
		kept := make([]int64, len(needed))
		for at, d := range needed {
			kept[at] = amounts[d]
		}
		return kept
	}
	for _, k := range kinds {
		kind := p.Kinds[k]
		kind.Most, kind.Room = st.available(k), narrow(kind.Room)
		part.Kinds = append(part.Kinds, kind)
	}
	for _, i := range items {
		item := p.Items[i]
		item.PerBin, item.Size = make([]int, len(kinds)), narrow(item.Size)
		for at, k := range kinds {
			item.PerBin[at] = p.Items[i].PerBin[k]
		}
		part.Items = append(part.Items, item)
	}
	return part
}
