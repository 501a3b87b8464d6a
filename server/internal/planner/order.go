package planner

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// The solver's effort: for an order that is placed, and for each of the many that a search only considers.
const (
	fullEffort  = 200_000
	trialEffort = 2_000
)

// order is nodes being chosen for some demand. They are added to the what-if as they are chosen.
type order struct {
	*pass
	basket *basket
	from   []*group
	effort int
	// lineups are the nodes that need no order, and last the ordered ones.
	lineups []*model.Lineup
	nodes   []*model.Node
}

func (ps *pass) newOrder(into *basket, from []*group, effort int, existing ...*model.Lineup) *order {
	return &order{pass: ps, basket: into, from: from, effort: effort, lineups: append(slices.Clip(existing), ps.model.Lineup(nil))}
}

func (ps *pass) growable() []*group {
	return slices.DeleteFunc(slices.Clone(ps.groups), func(g *group) bool { return g.template == nil || ps.growthBlocker(g) != nil })
}

func (o *order) addNode(kind *offering) *model.Node {
	node := o.model.AddNode(kind.Template)
	o.keep(kind, node)
	return node
}

func (o *order) offeringOf(node *model.Node) *offering {
	return o.group(node.Group).offeringIn(node.Labels()[corev1.LabelTopologyZone])
}

// offerings returns what each of the order's nodes is.
func (o *order) offerings() []*offering {
	kinds := make([]*offering, len(o.nodes))
	for i, node := range o.nodes {
		kinds[i] = o.offeringOf(node)
	}
	return kinds
}

func (o *order) keep(kind *offering, node *model.Node) {
	o.basket.addIn(kind, 1)
	o.nodes = append(o.nodes, node)
	o.lineups[len(o.lineups)-1].Append(node)
}

// counts returns the order's nodes by group index.
func (o *order) counts() []int {
	counts := make([]int, len(o.groups))
	for _, node := range o.nodes {
		counts[o.group(node.Group).index]++
	}
	return counts
}

// cost is the order's price, or an estimate of it.
func (o *order) cost() (cost float64) {
	for i, count := range o.counts() {
		cost += o.groups[i].cost * float64(count)
	}
	return cost
}

// restoreMinimums orders what the groups lack of their minimums. A dead node does not count, so that it can go.
func (o *order) restoreMinimums() {
	for _, g := range o.groups {
		missing := min(g.minimum()-g.target(), o.basket.available(g))
		// Doomed instances are made up one at a time, since what takes their place may be doomed too.
		if useless := g.dead + min(len(g.doomed), 1); useless > 0 && g.removalBlocker() == nil && !o.census.unhealthy() {
			missing = min(g.minimum()+useless-g.target(), o.basket.available(g))
		}
		if missing <= 0 || o.growthBlocker(g) != nil {
			continue
		}
		o.causes[g.index] = reason.BelowMinimum.With("group", g.id, "nodes", number(missing), "minimum", number(g.minimum()))
		if g.template == nil {
			o.basket.add(g, missing)
			continue
		}
		for range missing {
			kind := o.likeliest(g, o.basket)
			o.basket.addIn(kind, 1)
			o.coming.Append(o.model.AddNode(kind.Template))
		}
	}
}

func (o *order) presume(counts []int) {
	for i, count := range counts {
		for range count {
			o.addNode(o.likeliest(o.groups[i], o.basket))
		}
	}
}

// dropUnused takes the nodes that got no pod out of the order.
func (o *order) dropUnused() {
	o.nodes = slices.DeleteFunc(o.nodes, func(node *model.Node) bool {
		unused := len(node.Visitors()) == 0
		if unused {
			o.basket.addIn(o.offeringOf(node), -1)
		}
		return unused
	})
}

// buy orders nodes for what is left of the batches, from the best rank of groups that can serve each.
func (o *order) buy(batches []*batch) {
	if podsLeft(batches) == 0 {
		return
	}
	var offered []*offering
	for _, g := range o.from {
		for _, kind := range g.offerings {
			if o.basket.available(g) > 0 && !kind.givenUp() {
				offered = append(offered, kind)
			}
		}
	}
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool {
		return b.left() == 0 || !slices.ContainsFunc(offered, func(kind *offering) bool { return o.model.Admits(kind.Template, b.rest()[0]) })
	})
	if len(batches) == 0 {
		return
	}
	since := o.now
	for _, b := range batches {
		since = earlier(since, b.since)
	}
	ranks := rankOfferings(offered, since)
	o.buyColocated(batches, ranks)
	// Pods that depend on others go first, and the rest fill the gaps. Those may in turn draw more of the first.
	for _, b := range batches {
		if b.class().Zonal() {
			o.buyOneByOne(b, ranks)
		}
	}
	for _, offerings := range ranks {
		fillAll(o.model, batches, o.lineups[len(o.lineups)-1])
		o.buyPacked(batches, offerings)
	}
	for _, b := range batches {
		o.buyOneByOne(b, ranks)
	}
}

// rankOfferings returns the runs of offerings that compete on price, the first to try first.
// A zone that its group has missed comes after all others of its rank, which may be sure to deliver.
func rankOfferings(offered []*offering, waitingSince time.Time) (ranks [][]*offering) {
	compare := func(a, b *offering) int {
		return cmp.Or(a.group.rank(waitingSince).compare(b.group.rank(waitingSince)), min(a.record().Misses, 1)-min(b.record().Misses, 1))
	}
	slices.SortStableFunc(offered, compare)
	for i, kind := range offered {
		if i == 0 || compare(kind, offered[i-1]) != 0 {
			ranks = append(ranks, nil)
		}
		ranks[len(ranks)-1] = append(ranks[len(ranks)-1], kind)
	}
	return ranks
}

// unblockSpreads orders for the pods that depend on others, ahead of kept room. A node in the zone that holds
// them back opens the other zones, whose room they then need. Kept room can as well go on the new node.
func (o *order) unblockSpreads(batches []*batch) {
	zonal := slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool { return b.left() == 0 || !b.class().Zonal() })
	if len(zonal) == 0 {
		return
	}
	o.reclaim(zonal)
	o.buy(zonal)
	fillAll(o.model, batches, o.lineups[len(o.lineups)-1])
}

// buyOneByOne asks the model about each node, which is slow and right for any rule.
func (o *order) buyOneByOne(b *batch, ranks [][]*offering) {
	for b.left() > 0 {
		if fill(o.model, b, o.lineups...); b.left() == 0 {
			return
		}
		var chosen *offering
		for i := 0; chosen == nil && i < len(ranks); i++ {
			chosen = o.cheapestFor(b, ranks[i])
		}
		if chosen == nil || placeOn(o.model, b, o.addNode(chosen), math.MaxInt) == 0 {
			return
		}
	}
}

// offer is how many of some pods a new node of an offering would take.
type offer struct {
	*offering
	holds int
}

// cheapestFor returns the offering to order the batch's next node from, or nil if none would take a pod.
func (o *order) cheapestFor(b *batch, offerings []*offering) *offering {
	var offers []offer
	for _, kind := range offerings {
		if o.basket.available(kind.group) > 0 && o.model.Admits(kind.Template, b.rest()[0]) {
			mark := o.model.Mark()
			if holds := o.capacity(b.rest(), o.model.AddNode(kind.Template)); holds > 0 {
				offers = append(offers, offer{kind, holds})
			}
			o.model.Rollback(mark)
		}
	}
	if len(offers) == 0 {
		return nil
	}
	share := (b.left()-1)/b.class().Domains() + 1
	costs := make(map[*offering]float64, len(offers))
	for _, x := range offers {
		costs[x.offering] = x.costOf(share, offers)
	}
	return slices.MinFunc(offers, func(x, y offer) int {
		if a, b := costs[x.offering], costs[y.offering]; math.Abs(a-b) > a*likeness {
			return cmp.Compare(a, b)
		}
		return o.compareSize(x.offering, y.offering, o.basket)
	}).offering
}

// costOf is the least cost of housing some pods on this offer's nodes, with the remainder on any one offer's.
func (x offer) costOf(pods int, offers []offer) float64 {
	nodes := max(pods/x.holds, 1)
	remainder := math.Inf(1)
	for _, y := range offers {
		remainder = min(remainder, y.group.cost*float64((max(pods-nodes*x.holds, 0)+y.holds-1)/y.holds))
	}
	return x.group.cost*float64(nodes) + remainder
}

func (o *order) capacity(pods []*model.Pod, node *model.Node) int {
	if !o.model.Fits(pods[0], node) {
		return 0
	}
	return o.model.Capacity(pods, node)
}
