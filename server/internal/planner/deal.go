package planner

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// leastSaving is the share of the price that a replacement must save to be worth its evictions.
const leastSaving = 0.05

// deal is the nodes that would replace some others.
type deal struct {
	counts []int
	saving float64
}

func (p *Planner) describeDeal(d *deal) string {
	var parts []string
	for i, count := range d.counts {
		if count > 0 {
			parts = append(parts, reason.Counted(count, "node(s)")+" of "+p.groups[i].id)
		}
	}
	return strings.Join(parts, " and ")
}

// findDeal returns the cheapest new nodes for the pods that do not fit on the lineups, if that saves enough.
// It changes nothing.
func (ps *pass) findDeal(victims []*model.Node, effort int, lineups ...*model.Lineup) *deal {
	price, from := ps.replacingGroups(victims)
	if len(from) == 0 {
		return nil
	}
	start := ps.model.Mark()
	defer ps.model.Rollback(start)
	batches := ps.uproot(victims...)
	if fillAll(ps.model, batches, lineups...) == nil || floorPrice(batches, from) > price*(1-leastSaving) {
		return nil
	}
	basket := ps.basket.clone()
	o := ps.newOrder(&basket, from, effort, lineups...)
	o.buy(batches)
	d := &deal{counts: o.counts(), saving: price}
	for i, count := range d.counts {
		each, _ := ps.groups[i].price()
		d.saving -= each * float64(count)
	}
	// Several by several is too fine a balance to survive a boot: one pod more or less leaves a new node unused.
	if podsLeft(batches) > 0 || d.saving < price*leastSaving || (len(victims) > 1 && len(o.nodes) > 1) {
		return nil
	}
	// The drain will be checked by first fit and for stranding. Better to fail that now than after the order.
	ps.model.Rollback(start)
	if ps.oneCanSimplyGo(victims, lineups) || !ps.rehearse(d, victims, lineups) {
		return nil
	}
	o = ps.newOrder(&basket, from, effort, lineups...)
	o.presume(d.counts)
	if _, refusal := ps.vacate(victims, o.lineups...); refusal != nil {
		return nil
	}
	return d
}

// oneCanSimplyGo reports whether some victim's pods fit on the other victims and the lineups. Removing it
// needs no order, so it comes first. Pods can leave between a search and its order, and make it so.
func (ps *pass) oneCanSimplyGo(victims []*model.Node, lineups []*model.Lineup) bool {
	start := ps.model.Mark()
	defer ps.model.Rollback(start)
	for i := 0; len(victims) > 1 && i < len(victims); i++ {
		others := ps.model.Lineup(slices.Delete(slices.Clone(victims), i, i+1))
		if _, refusal := ps.vacate(victims[i:i+1], append(slices.Clip(lineups), others)...); refusal == nil {
			return true
		}
	}
	return false
}

// rehearse reports whether the victims' pods fit a deal when they are placed as the scheduler would.
// It takes out of the deal the nodes that the scheduler would leave empty, and changes nothing else.
func (ps *pass) rehearse(d *deal, victims []*model.Node, lineups []*model.Lineup) bool {
	defer ps.model.Rollback(ps.model.Mark())
	basket := ps.basket.clone()
	o := ps.newOrder(&basket, nil, 0, lineups...)
	o.presume(d.counts)
	moved := ps.uproot(victims...)
	pool, _ := ps.choices(moved, lineups, mostChoices)
	ps.scatter(slices.DeleteFunc(slices.Clone(moved), func(b *batch) bool { return ps.keptFor(b.pods[0]) != nil }), append(pool, o.nodes...))
	if fillAll(ps.model, moved, o.lineups...) != nil {
		return false
	}
	for _, node := range o.nodes {
		if g := ps.group(node.Group); len(node.Visitors()) == 0 {
			price, _ := g.price()
			d.counts[g.index]--
			d.saving += price
		}
	}
	return slices.Max(d.counts) > 0
}

// replacingGroups returns the victims' price, and the groups that could take over: other, cheaper ones of no
// lower priority, with no failure on record. A saving must be known, so a group with no price takes no part.
func (ps *pass) replacingGroups(victims []*model.Node) (price float64, from []*group) {
	priority := ps.census.member(victims[0]).group().priority()
	for _, node := range victims {
		g := ps.census.member(node).group()
		each, known := g.price()
		if !known {
			return 0, nil
		}
		price, priority = price+each, max(priority, g.priority())
	}
	for _, g := range ps.groups {
		each, known := g.price()
		// Swapping a node for its like, in its own group or in another zone's, evicts pods and saves nothing.
		like := slices.ContainsFunc(victims, func(node *model.Node) bool { return g.isLike(ps.census.member(node).group()) })
		if known && !like && each <= price*(1-leastSaving) && price > 0 && g.priority() >= priority && g.template != nil &&
			g.lessons.Backoff.Failures == 0 && ps.basket.available(g) > 0 && ps.growthBlocker(g) == nil {
			from = append(from, g)
		}
	}
	return price, from
}

func (g *group) isLike(other *group) bool {
	if g.template == nil || other.template == nil {
		return g == other
	}
	near := func(r model.Resource) bool { return nearlyEqual(g.template.Room.Of(r), other.template.Room.Of(r)) }
	return math.Abs(g.cost-other.cost) <= g.cost*likeness && near(model.CPU) && near(model.Memory)
}

// floorPrice is a price below which the groups cannot house what is left of the batches.
func floorPrice(batches []*batch, groups []*group) (floor float64) {
	var wanted model.Amounts
	for _, b := range batches {
		wanted.Add(b.need().Requests, int64(b.left()))
	}
	for _, r := range [...]model.Resource{model.CPU, model.Memory} {
		best := slices.MinFunc(groups, func(a, b *group) int { return cmp.Compare(a.unitPrice(r), b.unitPrice(r)) })
		floor = max(floor, best.unitPrice(r)*float64(wanted.Of(r)))
	}
	return floor
}

func (g *group) unitPrice(r model.Resource) float64 {
	price, _ := g.price()
	return price / float64(max(g.template.Room.Of(r), 1))
}
