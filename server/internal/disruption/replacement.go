package disruption

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/provision"
)

// By default a replacement must save baseSaving of the price, and savingPerPod more for each pod that it moves off each node.
const baseSaving, savingPerPod = 0.05, 0.001

// spotSaving takes the place of baseSaving for spot nodes of a catalogue. The cloud may give a dearer alternative,
// and such a node would otherwise be replaced at once, perhaps by another like it.
const spotSaving = provision.SpotPremium / (1 + provision.SpotPremium)

// leastSaving returns the share of some nodes' price that is worth their evictions.
func (d *Disrupter) leastSaving(nodes []*model.Node) float64 {
	if d.minSavingPercent != nil {
		return *d.minSavingPercent / 100
	}
	pods, base := 0, spotSaving
	for _, node := range nodes {
		pods += node.Reschedulable
		if d.inventory.PoolOf(node) == nil {
			base = baseSaving
		}
	}
	return base + savingPerPod*float64(pods)/float64(len(nodes))
}

// replacement is the new nodes that would take over from some others.
type replacement struct {
	// nodes says what each is, in the order of the groups.
	nodes  []*inventory.Offering
	saving float64
}

func (r *replacement) describe() string {
	var parts []string
	for i, count := 0, 1; i < len(r.nodes); i, count = i+1, count+1 {
		if name := r.nodes[i].String(); i+1 == len(r.nodes) || r.nodes[i+1].String() != name {
			parts, count = append(parts, reason.Counted(count, "node(s)")+" of "+name), 0
		}
	}
	return strings.Join(parts, " and ")
}

// cheaperReplacement returns the cheapest new nodes for the pods that do not fit on the lineups, if that saves enough.
// It changes nothing.
//
// The cheapest packing may be too tight for the scheduler, which happens most on small nodes. It is then tried again
// with a node to spare, and without the smallest kind, so that to offer a smaller group never takes a saving away.
func (p *Pass) cheaperReplacement(nodes []*model.Node, lineups ...*model.Lineup) (best *replacement) {
	const mostTries, nextSize = 8, 1.25
	price, from := p.cheaperOfferings(nodes)
	// A new node in that pool would be passed over like the others, once it was there.
	staying, shared := p.besideSharedPool(nodes, lineups[0])
	lineups = append([]*model.Lineup{staying}, lineups[1:]...)
	from = slices.DeleteFunc(from, func(o *inventory.Offering) bool { return o == shared })
	bySize := func(a, b *inventory.Offering) int { return cmp.Compare(p.roomInCores(a), p.roomInCores(b)) }
	for range mostTries {
		r := p.cheapestPacking(nodes, price, from, lineups)
		if r == nil || (best != nil && r.saving <= best.saving) {
			break
		}
		smallest, roomier := p.roomInCores(slices.MinFunc(r.nodes, bySize)), r.withAnother(slices.MaxFunc(r.nodes, bySize))
		if p.withstands(r, nodes, lineups) {
			return r
		}
		if len(nodes) == 1 && roomier.saving > price*p.d.leastSaving(nodes) && (best == nil || roomier.saving > best.saving) &&
			p.allows(roomier) && p.withstands(roomier, nodes, lineups) {
			best = roomier
		}
		from = slices.DeleteFunc(from, func(o *inventory.Offering) bool { return p.roomInCores(o) < smallest*nextSize })
	}
	return best
}

// withAnother returns a copy that has one more of an offering that it has already.
func (r *replacement) withAnother(o *inventory.Offering) *replacement {
	price, _ := o.Price()
	return &replacement{nodes: slices.Insert(slices.Clone(r.nodes), slices.Index(r.nodes, o), o), saving: r.saving - price}
}

// allows reports whether the limits leave room for all of a replacement's nodes.
func (p *Pass) allows(r *replacement) bool {
	growth := p.supply.Growth.Clone()
	for _, o := range r.nodes {
		if growth.Available(o) < 1 {
			return false
		}
		growth.Add(o, 1)
	}
	return true
}

func (p *Pass) roomInCores(o *inventory.Offering) float64 {
	return placement.Cores(p.d.model.Requests(o.Template.Room))
}

// cheapestPacking returns the cheapest nodes of some offerings that hold the pods, or nil if that saves too little of a price.
func (p *Pass) cheapestPacking(nodes []*model.Node, price float64, from []*inventory.Offering, lineups []*model.Lineup) *replacement {
	if len(from) == 0 {
		return nil
	}
	m, worthwhile := p.d.model, price*(1-p.d.leastSaving(nodes))
	start := m.Mark()
	defer m.Rollback(start)
	batches := p.homeless(nodes, lineups)
	if len(batches) == 0 {
		return nil
	}
	var wanted model.Amounts
	for _, b := range batches {
		wanted.Add(b.Need().Requests, int64(b.Left()))
	}
	// Several by several is too fine a balance to survive a boot: one pod more or less leaves a new node unused.
	if len(nodes) > 1 {
		from = slices.DeleteFunc(slices.Clone(from), func(o *inventory.Offering) bool { return o.Template.Room.Copies(m.Requests(wanted)) == 0 })
	}
	if len(from) == 0 || floorPrice(wanted, from) > worthwhile {
		return nil
	}
	order := p.trialOrder(lineups)
	order.From(from, provision.TrialEffort, p.d.alarm.Now)
	order.Provide(batches)
	r := &replacement{nodes: order.Offerings(), saving: price}
	for _, o := range r.nodes {
		each, _ := o.Price()
		r.saving -= each
	}
	if placement.PodsLeft(batches) > 0 || len(r.nodes) == 0 || r.saving <= 0 || price-r.saving > worthwhile || (len(nodes) > 1 && len(order.Nodes) > 1) {
		return nil
	}
	m.Rollback(start)
	if p.oneCanSimplyGo(nodes, lineups) {
		return nil
	}
	return r
}

// homeless takes the pods off some nodes, and places those that need no new node. It returns nil if that is all of them.
//
// Where first fit finds room that the scheduler could not be trusted to, the hardest pods are those that need a new node.
func (p *Pass) homeless(nodes []*model.Node, lineups []*model.Lineup) []*placement.Batch {
	m := p.d.model
	start := m.Mark()
	batches := p.simulator.Unschedule(nodes...)
	if placement.FillAll(m, batches, lineups...) != nil {
		return batches
	}
	m.Rollback(start)
	if _, refusal := p.simulator.Drain(nodes, lineups...); !reason.CouldStrandPod.Is(refusal) {
		return nil
	}
	batches = p.simulator.Unschedule(nodes...)
	placement.FillAll(m, batches[1:], lineups...)
	return batches
}

// withstands reports whether the drain would pass once a replacement's nodes are there. Better to fail that now than after the order.
func (p *Pass) withstands(r *replacement, nodes []*model.Node, lineups []*model.Lineup) bool {
	if !p.dropUnused(r, nodes, lineups) {
		return false
	}
	defer p.d.model.Rollback(p.d.model.Mark())
	order := p.trialOrder(lineups)
	order.Add(r.nodes)
	_, refusal := p.simulator.Drain(nodes, order.Lineups...)
	return refusal == nil
}

// outlastsEndingPods reports whether a replacement will still be needed, and enough, once the pods that end during its boot have gone.
// It changes nothing.
func (p *Pass) outlastsEndingPods(r *replacement, nodes []*model.Node, staying *model.Lineup) bool {
	m, booted := p.d.model, p.d.alarm.Now.Add(r.nodes[0].Group.BootTime())
	var ending []*model.Pod
	for w := range m.Workloads() {
		for pod := range w.Ending() {
			if end := pod.Wire.GetDeleteTime().AsTime(); !pod.Node.Fenced && end.Before(booted) && !p.d.alarm.DueOrWake(end.Add(drainrule.TerminationSlack)) {
				ending = append(ending, pod)
			}
		}
	}
	if len(ending) == 0 {
		return true
	}
	defer m.Rollback(m.Mark())
	for _, pod := range ending {
		m.Unschedule(pod)
	}
	later := &replacement{nodes: slices.Clone(r.nodes)}
	return p.withstands(later, nodes, []*model.Lineup{m.Lineup(staying.AppendNodes(nil)), p.supply.Coming}) && len(later.nodes) == len(r.nodes)
}

// trialOrder returns an order that counts against the limits as the pass has left them, and is no part of the plan.
func (p *Pass) trialOrder(lineups []*model.Lineup) *provision.Order {
	return provision.NewOrder(p.d.model, p.d.inventory, p.supply.Growth.Clone(), lineups...)
}

// oneCanSimplyGo reports whether the pods of one of the nodes fit on the others and the lineups. Removing it
// needs no order, so it comes first. Pods can leave between a search and its order, and make it so.
func (p *Pass) oneCanSimplyGo(nodes []*model.Node, lineups []*model.Lineup) bool {
	start := p.d.model.Mark()
	defer p.d.model.Rollback(start)
	for i := 0; len(nodes) > 1 && i < len(nodes); i++ {
		others := p.d.model.Lineup(slices.Delete(slices.Clone(nodes), i, i+1))
		if _, refusal := p.simulator.Drain(nodes[i:i+1], append(slices.Clip(lineups), others)...); refusal == nil {
			return true
		}
	}
	return false
}

// dropUnused takes out of a replacement the nodes that the scheduler would leave empty.
// It reports whether some are left, and every pod would have room.
func (p *Pass) dropUnused(r *replacement, nodes []*model.Node, lineups []*model.Lineup) bool {
	defer p.d.model.Rollback(p.d.model.Mark())
	order := p.trialOrder(lineups)
	order.Add(r.nodes)
	unused, fits := p.simulator.Unused(nodes, order.Nodes, lineups)
	for _, node := range unused {
		o := p.d.inventory.OfferingOf(node)
		price, _ := o.Price()
		at := slices.IndexFunc(r.nodes, func(other *inventory.Offering) bool { return other.Terms == o.Terms })
		r.nodes = slices.Delete(r.nodes, at, at+1)
		r.saving += price
	}
	return fits && len(unused) < len(order.Nodes)
}

// cheaperOfferings returns the nodes' price, and the offerings that could take over: other, cheaper ones of no
// lower priority, that can grow now. A saving must be known, so one with no price takes no part.
func (p *Pass) cheaperOfferings(nodes []*model.Node) (price float64, from []*inventory.Offering) {
	inv := p.d.inventory
	priority := inv.Node(nodes[0]).Group().Priority()
	for _, node := range nodes {
		each, known := inv.Node(node).Price()
		if !known {
			return 0, nil
		}
		price += each
		priority = max(priority, inv.Node(node).Group().Priority())
	}
	worthwhile := price * (1 - p.d.leastSaving(nodes))
	for _, o := range inv.Orderable(inv.Groups, p.supply.Growth) {
		if each, known := o.Price(); !known || each >= price || each > worthwhile || o.Group.Priority() < priority {
			continue
		}
		// Swapping a node for its like, in its own group or in another zone's, evicts pods and saves nothing.
		if !slices.ContainsFunc(nodes, func(node *model.Node) bool { return alike(o, inv.Node(node).Offering()) }) {
			from = append(from, o)
		}
	}
	return price, p.withoutExposing(nodes, from)
}

func alike(a, b *inventory.Offering) bool {
	if a.Template == nil || b.Template == nil {
		return a.Terms == b.Terms
	}
	near := func(r model.Resource) bool {
		return provision.NearlyEqual(a.Template.Room.Of(r), b.Template.Room.Of(r))
	}
	return math.Abs(a.Cost-b.Cost) <= a.Cost*provision.Likeness && near(model.CPU) && near(model.Memory)
}

// floorPrice is a price below which the offerings cannot hold so much.
func floorPrice(wanted model.Amounts, offerings []*inventory.Offering) (floor float64) {
	for _, r := range [...]model.Resource{model.CPU, model.Memory} {
		best := slices.MinFunc(offerings, func(a, b *inventory.Offering) int { return cmp.Compare(unitPrice(a, r), unitPrice(b, r)) })
		floor = max(floor, unitPrice(best, r)*float64(wanted.Of(r)))
	}
	return floor
}

func unitPrice(o *inventory.Offering, r model.Resource) float64 {
	price, _ := o.Price()
	return price / float64(max(o.Template.Room.Of(r), 1))
}
