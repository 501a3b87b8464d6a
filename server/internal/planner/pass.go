package planner

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// pass is one round of planning. It builds one what-if: the nodes on their way, all demand in its
// place, the nodes that it orders, and the pods of the nodes that it drains in theirs.
type pass struct {
	*Planner
	// demand is the batches for which room is sought, in order, and unserved those with a blocker.
	demand, unserved []*batch
	// keptBy finds the batch that a stand-in for kept room belongs to. It is nil until it is needed.
	keptBy map[*model.Pod]*batch
	// marks holds what the pass knows of each node, by slot.
	marks []nodeMark
	// usable are the ready nodes, and staying those of them that are not meant to be removed. Coming are on their way.
	usable, staying, coming *model.Lineup
	// arrivals holds each group's nodes on their way, those that have registered first.
	arrivals [][]*model.Node
	basket   basket
	// bought are the nodes that the pass orders for demand.
	bought []*model.Node
	// causes says for each group why it grows, if not for demand.
	causes []*plimsollv1.Reason
	// resizes holds the plan's entry for each group, or nil.
	resizes []*plimsollv1.Resize

	drains
	end model.Mark
}

type nodeMark struct {
	// going is set on a candidate for removal or replacement.
	going bool
	// needed is set if pods are about to land on the node, and receiving if they come from a drain.
	needed, receiving bool
	nominee           *batch
	// removal is the plan's entry for the node, and holdup what it waits for although it is due.
	removal *plimsollv1.Removal
	holdup  *plimsollv1.Reason
}

func (p *Planner) runPass() *pass {
	p.scratch.marks = zeroed(p.scratch.marks, len(p.census.members))
	ps := &pass{Planner: p, marks: p.scratch.marks, causes: make([]*plimsollv1.Reason, len(p.groups))}
	p.reviewTrust()
	ps.markGoing()
	ps.expectArrivals()
	ps.liftDraining()
	ps.gatherDemand()
	ps.houseDemand()
	p.noteDoubts(ps.demand)
	ps.reviewRemovals()
	ps.planRemovals()
	ps.end = p.model.Mark()
	return ps
}

// expectArrivals adds a node from the template for each that is on its way. One that has registered
// and is not yet what it will be is swapped for such a node, with the pods that it already has.
func (ps *pass) expectArrivals() {
	ps.arrivals = make([][]*model.Node, len(ps.groups))
	for _, g := range ps.groups {
		if g.template == nil {
			continue
		}
		for i := 0; len(ps.arrivals[g.index]) < g.states[starting]; i++ {
			if m := g.members[i]; m.state == starting {
				ps.model.Hide(m.node)
				standIn := ps.model.AddNode(g.template)
				for _, pod := range m.node.Pods {
					if !pod.Daemon() {
						ps.model.Seat(pod, standIn, 1)
					}
				}
				ps.arrivals[g.index] = append(ps.arrivals[g.index], standIn)
			}
		}
		for range g.upcoming {
			ps.arrivals[g.index] = append(ps.arrivals[g.index], ps.model.AddNode(g.template))
		}
	}
}

func (ps *pass) gatherDemand() {
	all := slices.Concat(ps.pendingDemand(), ps.expectedDemand(), ps.groupHeadroom(), ps.refugees)
	slices.SortStableFunc(all, compareBatches)
	for _, b := range all {
		if b.blocker == nil && b.nominated == nil && ps.model.Blocked(b.pods[0]) {
			b.blocker = ps.model.Obstacle(b.pods[0])
		}
		if b.blocker == nil {
			ps.demand = append(ps.demand, b)
		} else {
			ps.unserved = append(ps.unserved, b)
		}
	}
}

// houseDemand finds room for all demand and orders what is missing. Most passes need one attempt.
func (ps *pass) houseDemand() {
	start := ps.model.Mark()
	domains := domainCount(ps.demand)
	var o *order
	attempt := func(a approach) {
		ps.model.Rollback(start)
		o = ps.attempt(a)
	}
	var a approach
	attempt(a)
	if len(o.nodes) > 0 && ps.hasLayouts() {
		// The nodes on their way may hold all the demand, but only packed as they were when they were ordered.
		plain := o.cost()
		a.byLayout = true
		// At the same cost the plain attempt wins, as it serves real pods before kept room.
		if attempt(a); o.cost() >= plain {
			a.byLayout = false
			attempt(a)
		}
	}
	if len(o.nodes) > 0 && podsLeft(ps.demand) > 0 && compareUrgency(ps.demand[0], ps.demand[len(ps.demand)-1]) != 0 {
		a.byUrgency = true
		attempt(a)
	}
	if len(o.nodes) > 0 && domainCount(ps.demand) != domains {
		// The first node of a zone lowers a spread's minimum, which can forbid what was placed before it.
		a.presumed = o.counts()
		attempt(a)
	}
	ps.bought = o.nodes
	ps.markLandings()
	ps.recordLayouts()
}

// approach is one way to attempt the demand.
type approach struct {
	byLayout bool
	// byUrgency orders for the more urgent pods first, as there are not nodes enough for all.
	byUrgency bool
	// presumed holds, by group, nodes to add before any pod is placed.
	presumed []int
}

func (ps *pass) attempt(a approach) *order {
	ps.basket = ps.emptyBasket()
	for _, b := range ps.demand {
		b.reset()
	}
	for _, d := range ps.underWay {
		for _, b := range d.batches {
			b.reset()
		}
	}
	ps.lineUp()
	o := ps.newOrder(&ps.basket, ps.growable(), fullEffort, ps.usable, ps.coming)
	o.restoreMinimums()
	o.presume(a.presumed)
	if a.byLayout {
		ps.followLayouts()
	}
	house := func(batches []*batch, lineups []*model.Lineup) {
		for tier := range tiers(batches) {
			for _, b := range tier {
				ps.seatNominated(b)
			}
			fillAll(ps.model, tier, lineups...)
			if a.byUrgency {
				ps.preemptExpendable(tier)
				o.buy(tier)
			}
		}
	}
	// Real pods avoid the nodes that are meant to go, as their taints make the scheduler do. Room that is
	// only kept does not, or each search would move it and the next would find other nodes unneeded.
	kept := ps.keptRoom()
	actual := ps.demand[:len(ps.demand)-len(kept)]
	house(actual, append([]*model.Lineup{ps.staying}, o.lineups...))
	for _, d := range ps.underWay {
		fillAll(ps.model, d.batches, ps.staying, ps.usable)
	}
	if len(kept) > 0 {
		o.unblockSpreads(actual)
	}
	house(kept, o.lineups)
	ps.preemptExpendable(ps.demand)
	o.buy(ps.demand)
	o.dropUnused()
	return o
}

// tiers yields the runs of equally urgent batches.
func tiers(batches []*batch) iter.Seq[[]*batch] {
	return func(yield func([]*batch) bool) {
		for len(batches) > 0 {
			end := 1
			for end < len(batches) && compareUrgency(batches[0], batches[end]) == 0 {
				end++
			}
			if !yield(batches[:end]) {
				return
			}
			batches = batches[end:]
		}
	}
}

func (ps *pass) lineUp() {
	staying := ps.scratch.staying[:0]
	for i, slot := range ps.census.usableSlots {
		if !ps.marks[slot].going {
			staying = append(staying, ps.census.usable[i])
		}
	}
	ps.scratch.staying = staying
	ps.usable, ps.staying = ps.model.Lineup(slices.Clip(ps.census.usable)), ps.model.Lineup(staying)
	ps.coming = ps.model.Lineup(slices.Concat(ps.arrivals...))
}

func (ps *pass) seatNominated(b *batch) {
	for b.nominated != nil && b.left() > 0 {
		ps.model.Seat(b.rest()[0], b.nominated, 1)
		b.placed++
		b.landings = append(b.landings[:0], landing{b.nominated, b.placed})
	}
}

// preemptExpendable houses what is left in the room of the pods that the scheduler would preempt for it.
func (ps *pass) preemptExpendable(batches []*batch) {
	preempts := func(b *batch) bool {
		return b.left() > 0 && ptr.Deref(b.class().Object.Spec.PreemptionPolicy, "") != corev1.PreemptNever
	}
	if !slices.ContainsFunc(batches, preempts) {
		return
	}
	var freed []*model.Node
	for _, c := range ps.model.ClassesBelow(ps.settings.ExpendableBelow) {
		for _, pod := range c.Pods() {
			if node := pod.Node; node != nil && node.Wire != nil && !pod.Daemon() && ps.census.member(node).state == ready {
				ps.model.Lift(pod)
				freed = append(freed, node)
			}
		}
	}
	slices.SortFunc(freed, func(a, b *model.Node) int { return a.Slot - b.Slot })
	lineup := ps.model.Lineup(slices.Compact(freed))
	for _, b := range batches {
		if preempts(b) {
			fill(ps.model, b, lineup)
		}
	}
}

func (ps *pass) markLandings() {
	for _, b := range ps.demand {
		for _, l := range b.landings {
			if l.node.Wire != nil && !b.onlyKept() {
				ps.marks[l.node.Slot].needed = true
			}
		}
		if b.nominated != nil {
			ps.marks[b.nominated.Slot].nominee = b
		}
	}
}

func domainCount(batches []*batch) (count int) {
	for _, b := range batches {
		count += b.class().Domains()
	}
	return count
}
