package packing

import "slices"

// search is a branch and bound over whole bins. Each bin holds the most valuable item left, and as
// much else as fits, which loses no optimum.
type search struct {
	*solver
	items  []int
	counts []int
	stock  *stock
	// state is a hash of counts and stock, and cheapest the least that reaching each state has cost.
	state    uint64
	cheapest map[uint64]float64
	path     []Bin
	best     []Bin
	price    float64
}

// cheaper returns bins that hold the counts for less than price, beside the kept ones, or nil.
func (s *solver) cheaper(counts []int, kept []Bin, price float64) []Bin {
	x := &search{solver: s, counts: counts, stock: s.stockAfter(kept), cheapest: map[uint64]float64{}, price: price}
	for _, i := range s.order {
		if counts[i] > 0 {
			x.items = append(x.items, i)
		}
	}
	x.nextBin(0)
	return x.best
}

func (x *search) nextBin(spent float64) {
	x.effort -= len(x.items)
	if x.effort < 0 && slices.ContainsFunc(x.items, func(i int) bool { return x.counts[i] > 0 }) {
		return
	}
	first := slices.IndexFunc(x.items, func(i int) bool { return x.counts[i] > 0 })
	if first < 0 {
		x.best, x.price = slices.Clone(x.path), spent
		return
	}
	if known, seen := x.cheapest[x.state]; (seen && known <= spent*(1+tolerance)) || !x.beats(spent+x.floorOf(x.items[first:])) {
		return
	}
	x.cheapest[x.state] = spent
	x.effort -= len(x.Kinds) / 4
	for k, kind := range x.Kinds {
		if x.effort < 0 || x.most[x.items[first]][k] == 0 || x.stock.available(k) == 0 || !x.beats(spent+kind.Price) {
			continue
		}
		// Which bins were used matters to what follows only where they can run out.
		var mark uint64
		if len(x.Limits) > 0 || kind.Most <= smallProblem {
			mark = scatter(len(x.Items) + k)
		}
		x.stock.take(k, 1)
		x.state += mark
		x.compose(&filling{kind: k, room: slices.Clone(kind.Room), items: x.items[first:], spent: spent + kind.Price}, 0)
		x.state -= mark
		x.stock.take(k, -1)
	}
}

func (x *search) beats(price float64) bool { return price*(1+tolerance) < x.price }

// floorOf is a price below which the items left cannot be housed.
func (x *search) floorOf(items []int) (floor float64) {
	for d := range x.Kinds[0].Room {
		var sum float64
		for _, i := range items {
			sum += x.floor[i][d] * float64(x.counts[i])
		}
		floor = max(floor, sum)
	}
	return floor
}

// filling is a bin whose contents are being chosen.
type filling struct {
	kind   int
	room   []int64
	items  []int
	shares []Share
	spent  float64
}

// compose tries each count of the item at that position, the highest first.
func (x *search) compose(f *filling, position int) {
	if x.effort--; x.effort < 0 {
		return
	}
	if position == len(f.items) {
		if x.isFull(f) {
			x.path = append(x.path, Bin{Kind: f.kind, Repeat: 1, Shares: slices.Clone(f.shares)})
			x.nextBin(f.spent)
			x.path = x.path[:len(x.path)-1]
		}
		return
	}
	i := f.items[position]
	size := x.Items[i].Size
	most := copies(f.room, size, min(x.counts[i], x.most[i][f.kind]))
	least := 0
	switch position {
	case len(f.items) - 1:
		least = most
	case 0:
		least = 1
	}
	for count := most; count >= least && x.effort >= 0 && x.beats(f.spent); count-- {
		if count == 0 {
			x.compose(f, position+1)
			continue
		}
		x.move(f, i, count)
		f.shares = append(f.shares, Share{i, count})
		x.compose(f, position+1)
		f.shares = f.shares[:len(f.shares)-1]
		x.move(f, i, -count)
	}
}

func (x *search) move(f *filling, item, count int) {
	take(f.room, x.Items[item].Size, count)
	x.counts[item] -= count
	x.state += scatter(item) * uint64(count)
}

func (x *search) isFull(f *filling) bool {
	shares := f.shares
	for _, i := range f.items {
		held := 0
		if len(shares) > 0 && shares[0].Item == i {
			held, shares = shares[0].Count, shares[1:]
		}
		if x.counts[i] > 0 && held < x.most[i][f.kind] && holds(f.room, x.Items[i].Size) {
			return false
		}
	}
	return true
}

// scatter is SplitMix64's finalizer. A collision of states could only cost a saving.
func scatter(n int) uint64 {
	z := uint64(n+1) * 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
