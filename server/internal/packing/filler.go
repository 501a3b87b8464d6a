package packing

import (
	"math"
	"slices"
)

// fill chooses the contents of one bin of a mix. It takes the items with the fewest other bins to go to first, and
// the large before the small, for as long as that leaves the bin's dimensions to run out together.
func (x *relaxation) fill(t tactic, kind int, rest *remainder, mix []portion) (shares []Share) {
	f := x.newFiller(kind, rest, mix)
	for {
		x.spend(len(f.open))
		c := f.choose(t)
		if c == nil {
			break
		}
		size := x.Items[c.item].Size
		// Several at a time, while the bin has room for many.
		count := max(min(copies(f.room, size, maxPerBin)/8, c.allowed/4), 1)
		take(f.room, size, count)
		for d, part := range c.parts {
			f.target[d] -= part * float64(count)
		}
		c.allowed -= count
		if at := slices.IndexFunc(shares, func(share Share) bool { return share.Item == c.item }); at >= 0 {
			shares[at].Count += count
		} else {
			shares = append(shares, Share{c.item, count})
		}
	}
	return shares
}

// filler is a bin being filled.
type filler struct {
	room []int64
	// target is what is left to fill of each dimension, as a part of the whole, if this bin is used as much as the mix is.
	target []float64
	open   []choice
	// parts backs those of the choices.
	parts []float64
}

// choice is an item that the bin may take.
type choice struct {
	item, allowed int
	size          []int64
	// parts is its size as parts of the whole bin, and length the norm of that.
	parts  []float64
	length float64
	// pressure is the share of its places in the mix that the item needs. At one it must go into every bin that takes it.
	pressure float64
}

func (x *relaxation) newFiller(kind int, rest *remainder, mix []portion) *filler {
	whole := x.Kinds[kind].Room
	f := &x.filler
	*f = filler{room: slices.Clone(whole), target: make([]float64, len(whole)), open: f.open[:0], parts: slices.Grow(f.parts[:0], len(x.order)*len(whole))}
	// load is, by family, how much of its room in the mix its items need, in the dimension where that is most.
	load := make([]float64, len(x.families))
	for family, needs := range rest.needs {
		for d, need := range needs {
			if need >= 1 {
				used := 1 / max(x.met(condition{family: family, dimension: d}, rest, mix), 1)
				load[family] = max(load[family], used)
				if family == 0 {
					f.target[d] = used
				}
			}
		}
	}
	// A family that may use every bin of the mix is under no pressure of its own.
	for family, kinds := range x.families {
		if !slices.ContainsFunc(mix, func(p portion) bool { return !kinds[p.kind] }) {
			load[family] = 0
		}
	}
	parts := f.parts
	for _, i := range x.order {
		c := choice{item: i, allowed: min(rest.counts[i], x.most[i][kind]), size: x.Items[i].Size}
		if c.allowed == 0 {
			continue
		}
		for d, amount := range c.size {
			part := float64(amount) / float64(max(whole[d], 1))
			parts = append(parts, part)
			c.length += part * part
		}
		c.parts, c.length = parts[len(parts)-len(whole):], math.Sqrt(c.length)
		c.pressure = 1 / max(x.met(condition{family: -1, item: i}, rest, mix), 1)
		for _, family := range x.familiesOf[i] {
			c.pressure = max(c.pressure, load[family])
		}
		f.open = append(f.open, c)
	}
	return f
}

// choose returns the item to add next, or nil if none fits.
func (f *filler) choose(t tactic) (best *choice) {
	var norm float64
	for _, part := range f.target {
		norm += part * part
	}
	norm = max(math.Sqrt(norm), epsilon)
	kept, highest := 0, math.Inf(-1)
	for i := range f.open {
		if f.open[i].allowed == 0 || !holds(f.room, f.open[i].size) {
			continue
		}
		if kept != i {
			f.open[kept] = f.open[i]
		}
		c := &f.open[kept]
		kept++
		var along float64
		for d, part := range c.parts {
			along += part * f.target[d]
		}
		score := along/max(c.length*norm, epsilon) + t.pressure*c.pressure + t.size*math.Sqrt(min(c.length/norm, 1))
		if score > highest+tolerance {
			best, highest = c, score
		}
	}
	f.open = f.open[:kept]
	return best
}
