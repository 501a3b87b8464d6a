package packing

import (
	"math"
	"slices"
)

// fill chooses the contents of one bin of a mix. It takes the items with the fewest other bins to go to first, and
// the large before the small, for as long as that leaves the bin's dimensions to run out together.
func (x *relaxation) fill(t tactic, kind int, rest *remainder, of *strain) (shares []Share) {
	f := x.newFiller(t, kind, rest, of)
	for {
		x.spend(len(f.open))
		c := f.choose()
		if c == nil {
			break
		}
		size := x.Items[c.item].Size
		// Several at a time, while the bin has room for many.
		count := max(min(copies(f.room, size, maxPerBin)/8, c.allowed/4), 1)
		take(f.room, size, count)
		for d, part := range c.direction {
			f.target[d] -= part * c.length * float64(count)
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

// strain is how much of a mix a remainder needs.
type strain struct {
	// used is the share of each dimension.
	used []float64
	// pressures holds the share of its places that each item needs. At one it must go into every bin that takes it.
	pressures []float64
}

// strainOf returns a result that lasts until the next call.
func (x *relaxation) strainOf(rest *remainder, mix []portion) *strain {
	s := &x.strain
	s.used, s.pressures = make([]float64, len(rest.needs[0])), slices.Grow(s.pressures[:0], len(x.Items))[:len(x.Items)]
	// load is, by family, how much of its room in the mix its items need, in the dimension where that is most.
	load := make([]float64, len(x.families))
	for family, needs := range rest.needs {
		// A family that may use every bin of the mix is under no pressure of its own.
		confined := slices.ContainsFunc(mix, func(p portion) bool { return !x.families[family][p.kind] })
		for d := 0; d < len(needs) && (confined || family == 0); d++ {
			if needs[d] < 1 {
				continue
			}
			if used := 1 / max(x.met(condition{family: family, dimension: d}, rest, mix), 1); confined {
				load[family] = max(load[family], used)
			} else {
				s.used[d] = used
			}
		}
	}
	for _, i := range x.order {
		if rest.counts[i] == 0 {
			continue
		}
		pressure := 1 / max(x.met(condition{family: -1, item: i}, rest, mix), 1)
		for _, family := range x.familiesOf[i] {
			if load[family] > pressure {
				pressure = load[family]
			}
		}
		s.pressures[i] = pressure
	}
	return s
}

// filler is a bin being filled.
type filler struct {
	room []int64
	// target is what is left to fill of each dimension, as a part of the whole, if this bin is used as much as the mix is.
	target []float64
	open   []choice
	// sizeWeight is the tactic's.
	sizeWeight float64
	// directions backs those of the choices.
	directions []float64
}

// choice is an item that the bin may take.
type choice struct {
	item, allowed int
	size          []int64
	// Its size, as parts of the whole bin, is direction times length.
	direction          []float64
	length, rootLength float64
	// urgency is what its pressure adds to its score.
	urgency float64
}

func (x *relaxation) newFiller(t tactic, kind int, rest *remainder, of *strain) *filler {
	whole := x.Kinds[kind].Room
	f := &x.filler
	*f = filler{
		room: slices.Clone(whole), target: slices.Clone(of.used), open: f.open[:0], sizeWeight: t.size,
		directions: slices.Grow(f.directions[:0], len(x.order)*len(whole)),
	}
	for _, i := range x.order {
		if rest.counts[i] == 0 || x.most[i][kind] == 0 {
			continue
		}
		c := choice{item: i, allowed: min(rest.counts[i], x.most[i][kind]), size: x.Items[i].Size, urgency: t.pressure * of.pressures[i]}
		for d, amount := range c.size {
			part := float64(amount) / float64(max(whole[d], 1))
			f.directions = append(f.directions, part)
			c.length += part * part
		}
		c.direction, c.length = f.directions[len(f.directions)-len(whole):], math.Sqrt(c.length)
		c.rootLength = math.Sqrt(c.length)
		for d, scale := 0, 1/max(c.length, epsilon); d < len(whole); d++ {
			c.direction[d] *= scale
		}
		f.open = append(f.open, c)
	}
	return f
}

// choose returns the item to add next, or nil if none fits.
func (f *filler) choose() (best *choice) {
	var squares float64
	for _, part := range f.target {
		squares += part * part
	}
	scale := 1 / max(math.Sqrt(squares), epsilon)
	rootScale := math.Sqrt(scale)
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
		for d, part := range c.direction {
			along += part * f.target[d]
		}
		if score := along*scale + c.urgency + f.sizeWeight*upToOne(c.rootLength*rootScale); score > highest+tolerance {
			best, highest = c, score
		}
	}
	f.open = f.open[:kept]
	return best
}
