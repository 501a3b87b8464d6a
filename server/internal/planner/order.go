package planner

import (
	"cmp"
	"math"
	"slices"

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

func (o *order) addNode(g *group) *model.Node {
	node := o.model.AddNode(g.template)
	o.keep(g, node)
	return node
}

func (o *order) keep(g *group, node *model.Node) {
	o.basket.add(g, 1)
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
		if g.dead > 0 && g.removalBlocker() == nil && !o.census.unhealthy() {
			missing = min(g.minimum()+g.dead-g.target(), o.basket.available(g))
		}
		if missing <= 0 || o.growthBlocker(g) != nil {
			continue
		}
		o.causes[g.index] = reason.BelowMinimum.With("group", g.id, "nodes", number(missing), "minimum", number(g.minimum()))
		o.basket.add(g, missing)
		for i := 0; i < missing && g.template != nil; i++ {
			o.coming.Append(o.model.AddNode(g.template))
		}
	}
}

func (o *order) presume(counts []int) {
	for i, count := range counts {
		for range count {
			o.addNode(o.groups[i])
		}
	}
}

// dropUnused takes the nodes that got no pod out of the order.
func (o *order) dropUnused() {
	o.nodes = slices.DeleteFunc(o.nodes, func(node *model.Node) bool {
		unused := len(node.Visitors()) == 0
		if unused {
			o.basket.add(o.group(node.Group), -1)
		}
		return unused
	})
}

// buy orders nodes for what is left of the batches, from the best rank of groups that can serve each.
func (o *order) buy(batches []*batch) {
	since := o.now
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool {
		return b.left() == 0 || !slices.ContainsFunc(o.from, func(g *group) bool {
			return o.basket.available(g) > 0 && o.model.Admits(g.template, b.rest()[0])
		})
	})
	if len(batches) == 0 {
		return
	}
	for _, b := range batches {
		since = earlier(since, b.since)
	}
	ranked := slices.Clone(o.from)
	slices.SortStableFunc(ranked, func(a, b *group) int { return a.rank(since).compare(b.rank(since)) })
	var ranks [][]*group
	for i, g := range ranked {
		if i == 0 || g.rank(since).compare(ranked[i-1].rank(since)) != 0 {
			ranks = append(ranks, nil)
		}
		ranks[len(ranks)-1] = append(ranks[len(ranks)-1], g)
	}
	// Pods that depend on others go first, and the rest fill the gaps. Those may in turn draw more of the first.
	for _, b := range batches {
		if b.class().Zonal() {
			o.buyOneByOne(b, ranks)
		}
	}
	for _, groups := range ranks {
		fillAll(o.model, batches, o.lineups[len(o.lineups)-1])
		o.buyPacked(batches, groups)
	}
	for _, b := range batches {
		o.buyOneByOne(b, ranks)
	}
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
func (o *order) buyOneByOne(b *batch, ranks [][]*group) {
	for b.left() > 0 {
		if fill(o.model, b, o.lineups...); b.left() == 0 {
			return
		}
		var chosen *group
		for i := 0; chosen == nil && i < len(ranks); i++ {
			chosen = o.cheapestFor(b, ranks[i])
		}
		if chosen == nil || placeOn(o.model, b, o.addNode(chosen), math.MaxInt) == 0 {
			return
		}
	}
}

// offer is how many of some pods a new node of a group would take.
type offer struct {
	group *group
	holds int
}

// cheapestFor returns the group to order the batch's next node from, or nil if none would take a pod.
func (o *order) cheapestFor(b *batch, groups []*group) *group {
	var offers []offer
	for _, g := range groups {
		if o.basket.available(g) > 0 && o.model.Admits(g.template, b.rest()[0]) {
			mark := o.model.Mark()
			if holds := o.capacity(b.rest(), o.model.AddNode(g.template)); holds > 0 {
				offers = append(offers, offer{g, holds})
			}
			o.model.Rollback(mark)
		}
	}
	if len(offers) == 0 {
		return nil
	}
	share := (b.left()-1)/b.class().Domains() + 1
	costs := make(map[*group]float64, len(offers))
	for _, x := range offers {
		costs[x.group] = x.costOf(share, offers)
	}
	return slices.MinFunc(offers, func(x, y offer) int {
		if a, b := costs[x.group], costs[y.group]; math.Abs(a-b) > a*likeness {
			return cmp.Compare(a, b)
		}
		return o.compareSize(x.group, y.group)
	}).group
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

// compareSize puts the smaller group first, which keeps like groups balanced across zones.
func (o *order) compareSize(a, b *group) int {
	return cmp.Compare(a.target()+o.basket.counts[a.index], b.target()+o.basket.counts[b.index])
}
