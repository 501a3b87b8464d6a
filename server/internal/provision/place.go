package provision

import (
	"math"
	"slices"
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/demand"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// Removals is what the removals under way mean for provisioning.
type Removals struct {
	// Avoided is set, by node ID, for the nodes that are not ready or are meant to go.
	Avoided []bool
	// Moving holds the pods of each draining node. They get room that there is, and no order.
	Moving [][]*placement.Batch
}

// approach is one way to attempt the demand.
type approach struct {
	byLayout bool
	// refit packs the real pods onto the nodes that need no order, instead of placing them by first fit.
	refit bool
	// release places the real pods as they will land once the held nodes are released.
	release bool
	// byUrgency orders for the more urgent pods first, as there are not nodes enough for all.
	byUrgency bool
	// reserveFirst places the speculative demand before the pods that exist.
	reserveFirst bool
	// presumed holds nodes to add before any pod is placed.
	presumed []*inventory.Offering
	// tooLarge, if set, is what no one new node may have room for.
	tooLarge []model.Request
}

// Provision finds room for all demand and orders what is missing.
func (p *Provisioner) Provision(s *Supply, d *demand.Demand, removals Removals) {
	o, refused := p.placeWhole(s, d, removals)
	s.Ordered = o.Nodes
	p.recordZones(s, o)
	p.tryTemplates(s, append(slices.Clip(d.Batches), refused...))
	p.recordLayouts(s, d.Batches)
}

// bestAttempt places the demand. Most passes need one attempt.
func (p *Provisioner) bestAttempt(s *Supply, d *demand.Demand, removals Removals) *Order {
	start, batches := p.model.Mark(), d.Batches
	domains := domainCount(batches)
	var o *Order
	var a approach
	attempt := func() {
		p.model.Rollback(start)
		o = p.attempt(s, d, removals, a)
	}
	p.deferTopUps(s, batches)
	attempt()
	if a.release = p.steer(s, batches); a.release {
		attempt()
	}
	if len(o.Nodes) > 0 && len(removals.Moving) > 0 && slices.ContainsFunc(batches, (*placement.Batch).Speculative) {
		// A drain starts only if its pods fit around the reserved room, but first fit may have put them in it.
		a.reserveFirst = true
		attempt()
		if len(o.Nodes) > 0 || !allOnRealNodes(slices.Concat(batches, slices.Concat(removals.Moving...))) {
			a.reserveFirst = false
			attempt()
		}
	}
	if len(o.Nodes) > 0 && !a.release {
		actual, _ := placement.SplitSpeculative(batches)
		left := placement.PodsLeft(actual)
		a = cheapest(a, o.cost(), p.tighterApproaches(s, a), func(other approach) float64 {
			a = other
			attempt()
			// It is no saving to give others the room of pods for which no node can be had.
			if placement.PodsLeft(actual) > left {
				return math.Inf(1)
			}
			return o.cost()
		})
	}
	if len(o.Nodes) > 0 && placement.PodsLeft(batches) > 0 && placement.CompareUrgency(batches[0], batches[len(batches)-1]) != 0 {
		a.byUrgency = true
		attempt()
	}
	if p.holdsWholeWorkload(o, batches) {
		p.halve(o, batches, func(tooLarge []model.Request) *Order {
			a.tooLarge = tooLarge
			attempt()
			return o
		})
	}
	if len(o.Nodes) > 0 && domainCount(batches) != domains && slices.ContainsFunc(batches, mayBeSkewed) {
		// The first node of a zone lowers a spread's minimum, which can forbid what was placed before it.
		a.presumed = o.offerings
		attempt()
	}
	if a.release {
		s.Steering.Nominations = o.nominate(s, batches)
	}
	return o
}

// tighterApproaches returns those by which the nodes at hand and on their way may hold more than they do by first fit.
func (p *Provisioner) tighterApproaches(s *Supply, plain approach) (tighter []approach) {
	if p.hasLayouts(s) {
		tighter = append(tighter, approach{reserveFirst: plain.reserveFirst, byLayout: true})
	}
	if p.landing.Awaited {
		tighter = append(tighter, approach{reserveFirst: plain.reserveFirst, refit: true})
	}
	return tighter
}

// cheapest attempts other approaches until one costs nothing, and leaves the cheapest standing. At the same
// cost the earlier wins: the plain attempt serves real pods before speculative ones.
func cheapest(best approach, least float64, others []approach, attempt func(approach) (cost float64)) approach {
	standing := true
	for _, other := range others {
		cost := attempt(other)
		if standing = cost < least; standing {
			best, least = other, cost
		}
		if least == 0 {
			break
		}
	}
	if !standing {
		attempt(best)
	}
	return best
}

func (p *Provisioner) attempt(s *Supply, d *demand.Demand, removals Removals, a approach) *Order {
	placement.Reset(d.Batches)
	for _, moving := range removals.Moving {
		placement.Reset(moving)
	}
	p.lineUp(s, removals.Avoided)
	o := NewOrder(p.model, p.inventory, s.Growth, s.Usable, s.Coming)
	o.fromAll(fullEffort, p.alarm.Now)
	o.without(a.tooLarge)
	o.nominees = map[*placement.Batch][]placement.Landing{}
	reclaimer := p.newReclaimer(s, d)
	p.restoreMinimums(s)
	for _, offering := range a.presumed {
		o.addNode(offering)
	}
	if a.byLayout {
		p.followLayouts(s, d.Batches)
	}
	place := func(batches []*placement.Batch) {
		for tier := range placement.Tiers(batches) {
			s.placeAllNominated(p.model, tier)
			if !tier[0].Speculative() {
				o.placeAtOnce(s, tier)
			}
			switch {
			case tier[0].Speculative():
			case a.release:
				o.land(tier, s)
			case a.refit:
				o.refit(tier, s.lineupsFor(tier[0]))
			}
			placement.FillAll(p.model, tier, append(s.lineupsFor(tier[0]), o.ordered())...)
			if a.byUrgency {
				reclaimer.Reclaim(tier)
				o.Provide(tier)
			}
		}
	}
	actual, speculative := placement.SplitSpeculative(d.Batches)
	if a.reserveFirst {
		place(speculative)
	}
	place(actual)
	for _, moving := range removals.Moving {
		// They keep the order in which they were found to fit, or a spread's pods could take the only room of a harder one.
		o.fillAtHand(s, moving)
		placement.FillAll(p.model, moving, s.Staying, s.Usable)
	}
	if len(speculative) > 0 {
		o.unblockSpreads(actual, reclaimer)
	}
	place(speculative)
	reclaimer.Reclaim(d.Batches)
	o.Provide(d.Batches)
	o.dropUnused()
	reclaimer.Close()
	return o
}

// placeAtOnce puts the pods of spreads on the nodes at hand, as the scheduler will before any new node opens a domain.
func (o *Order) placeAtOnce(s *Supply, batches []*placement.Batch) {
	var spreads []*placement.Batch
	for _, b := range batches {
		if b.Left() > 0 && b.Gang == nil && b.Class().HasSpreads() {
			for range s.Usable.Roomy(b.Rest()[0]) {
				spreads = append(spreads, b)
				break
			}
		}
	}
	o.fillAtHand(s, spreads)
}

// fillAtHand places what it can on the nodes at hand, with no regard for the domains of those that the scheduler cannot see yet.
func (o *Order) fillAtHand(s *Supply, batches []*placement.Batch) {
	if len(batches) == 0 || len(s.unregistered)+len(o.Nodes) == 0 {
		return
	}
	unregistered := slices.Concat(s.unregistered, o.Nodes)
	for _, node := range unregistered {
		o.model.Overlook(node, true)
	}
	placement.FillAll(o.model, batches, s.Staying, s.Usable)
	for _, node := range unregistered {
		o.model.Overlook(node, false)
	}
}

func (p *Provisioner) newReclaimer(s *Supply, d *demand.Demand) *placement.Reclaimer {
	return &placement.Reclaimer{
		Model: p.model, Alarm: p.alarm, ExpendableBelow: p.expendableBelow, Unusable: p.inventory.Unusable, Successors: d.Successors, LineupsFor: s.lineupsFor,
	}
}

func (p *Provisioner) lineUp(s *Supply, avoided []bool) {
	var arrivals []*model.Node
	for i := range s.groups {
		arrivals = append(arrivals, s.groups[i].arrivals...)
	}
	s.Growth = s.arriving.Clone()
	s.Usable = p.model.ClusterLineup(p.inventory.Unusable)
	s.Staying = p.model.ClusterLineup(avoided)
	s.Coming = p.model.Lineup(arrivals)
}

// lineupsFor returns the nodes that need no order. Real pods avoid those that are meant to go, as their taints make the
// scheduler do. Speculative ones do not, or each search would move them and the next would find other nodes unneeded.
func (s *Supply) lineupsFor(b *placement.Batch) []*model.Lineup {
	if b.Speculative() {
		return []*model.Lineup{s.Usable, s.Coming}
	}
	return []*model.Lineup{s.Staying, s.Usable, s.Coming}
}

// restoreMinimums orders what the groups lack of their minimums. A dead node does not count, so that it can go.
func (p *Provisioner) restoreMinimums(s *Supply) {
	for _, g := range p.inventory.Groups {
		missing := g.Minimum() - g.Target()
		// Failed instances are made up one at a time, since what takes their place may fail too.
		if useless := g.Dead + min(len(g.Failed), 1); useless > 0 && g.RemovalBlocker() == nil && !p.inventory.Unhealthy() {
			missing += useless
		}
		if missing <= 0 || s.Growth.AvailableIn(g) == 0 || p.inventory.GrowthBlocker(g) != nil {
			continue
		}
		if !g.HasCatalogue() {
			missing = min(missing, s.Growth.AvailableIn(g))
		}
		s.Justify(g, reason.BelowMinimum.With("group", g.ID, "nodes", strconv.Itoa(missing), "minimum", strconv.Itoa(g.Minimum())))
		if g.Template == nil {
			s.Growth.AddTo(g, missing)
			continue
		}
		for ; missing > 0 && s.Growth.AvailableIn(g) > 0; missing-- {
			offering := s.Growth.Likeliest(g)
			s.Growth.Add(offering, 1)
			s.Coming.Append(p.model.AddNode(offering.Template))
		}
	}
}

func allOnRealNodes(batches []*placement.Batch) bool {
	return !slices.ContainsFunc(batches, func(b *placement.Batch) bool { return b.OnRealNodes() < b.Count })
}

// mayBeSkewed reports whether a batch has a spread that its pods are not known to meet, now that all nodes are there.
func mayBeSkewed(b *placement.Batch) bool {
	spread, sole := b.Class().SoleSpread()
	if !sole {
		return b.Class().Domains() > 1
	}
	return slices.ContainsFunc(b.Landings, func(l placement.Landing) bool { return !spread.Holds(l.Node) })
}

func domainCount(batches []*placement.Batch) (count int) {
	for _, b := range batches {
		count += b.Class().Domains()
	}
	return count
}
