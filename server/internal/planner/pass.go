package planner

import (
	"iter"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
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
	// heirs counts the replicas that are created only once a predecessor has ended, and then take its room.
	heirs map[*model.Workload]int
	// bequests holds the other terminating pods whose room the attempt has not yet given away.
	bequests map[*model.Workload][]*model.Pod
	// preempted holds what was free on each node before the attempt lifted its expendable pods.
	preempted map[*model.Node][]model.Request
	// marks holds what the pass knows of each node, by ID. Avoided is set for those that are not ready, or were meant to go when it began.
	marks   []nodeMark
	avoided []bool
	// usable are the ready nodes, and staying those of them that are not meant to be removed. Coming are on their way.
	usable, staying, coming *model.Lineup
	// arrivals holds each group's nodes on their way, those that have registered first.
	arrivals [][]*model.Node
	// unplaced holds those of them whose zone the cloud has yet to choose, each with the offering that it is expected to be. Arriving counts them.
	unplaced map[*model.Node]*offering
	arriving map[*offering]int
	// padding counts, by group, the nodes that are ordered only to level its zones.
	padding []int
	// keepsOrder is set for the groups whose nodes on their way are wanted although no pod is meant for them.
	keepsOrder []bool
	basket     basket
	// bought are the nodes that the pass orders for demand.
	bought []*model.Node
	// causes says for each group why it grows, if not for demand.
	causes []*plimsollv1.Reason
	// resizes holds the plan's entry for each group, or nil.
	resizes []*plimsollv1.Resize

	drains
	end model.Mark
}

// nodeMark is kept small and free of pointers, as every pass clears one for each node.
type nodeMark struct {
	// going is set on a candidate for removal or replacement.
	going bool
	// needed is set if pods are about to land on the node, and receiving if they come from a drain.
	needed, receiving bool
	// nominated is set if the scheduler has chosen the node for a pod.
	nominated bool
}

func (p *Planner) runPass() *pass {
	p.scratch.marks = zeroed(p.scratch.marks, len(p.census.members))
	p.scratch.avoided = append(p.scratch.avoided[:0], p.census.unusable...)
	ps := &pass{Planner: p, marks: p.scratch.marks, avoided: p.scratch.avoided, causes: make([]*plimsollv1.Reason, len(p.groups))}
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
	ps.unplaced, ps.arriving = map[*model.Node]*offering{}, map[*offering]int{}
	ps.padding, ps.keepsOrder = make([]int, len(ps.groups)), make([]bool, len(ps.groups))
	for _, g := range ps.groups {
		if g.template == nil {
			continue
		}
		for i := 0; len(ps.arrivals[g.index]) < g.states[starting]; i++ {
			if m := g.members[i]; m.state == starting {
				ps.model.Hide(m.node)
				var standIn *model.Node
				if kind := g.offeringIn(m.zone); kind != nil {
					standIn = ps.model.AddNode(kind.Template)
				} else {
					standIn = ps.expectNode(g)
				}
				for _, pod := range m.node.Pods {
					if !pod.Daemon() {
						ps.model.Seat(pod, standIn, 1)
					}
				}
				ps.arrivals[g.index] = append(ps.arrivals[g.index], standIn)
			}
		}
		for range g.upcoming {
			ps.arrivals[g.index] = append(ps.arrivals[g.index], ps.expectNode(g))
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
		a.presumed = o.offerings()
		attempt(a)
	}
	ps.bought = o.nodes
	ps.recordZones(o)
	o.tryTemplates(ps.demand)
	ps.markLandings()
	ps.recordLayouts()
}

// approach is one way to attempt the demand.
type approach struct {
	byLayout bool
	// byUrgency orders for the more urgent pods first, as there are not nodes enough for all.
	byUrgency bool
	// presumed holds nodes to add before any pod is placed.
	presumed []*offering
}

func (ps *pass) attempt(a approach) *order {
	ps.basket, ps.bequests, ps.preempted = ps.emptyBasket(), map[*model.Workload][]*model.Pod{}, map[*model.Node][]model.Request{}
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
	for _, kind := range a.presumed {
		o.addNode(kind)
	}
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
				ps.reclaim(tier)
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
	ps.reclaim(ps.demand)
	o.buy(ps.demand)
	o.dropUnused()
	ps.withholdPreempted()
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
	ps.usable, ps.staying = ps.model.ClusterLineup(ps.census.unusable), ps.model.ClusterLineup(ps.avoided)
	ps.coming = ps.model.Lineup(slices.Concat(ps.arrivals...))
}

func (ps *pass) seatNominated(b *batch) {
	for b.nominated != nil && b.left() > 0 {
		ps.model.Seat(b.rest()[0], b.nominated, 1)
		b.placed++
		b.landings = append(b.landings[:0], landing{b.nominated, b.placed})
	}
}

func (ps *pass) markLandings() {
	for _, b := range ps.demand {
		for _, l := range b.landings {
			if l.node.Wire != nil && !b.onlyKept() {
				ps.marks[l.node.ID].needed = true
			}
		}
		if b.nominated != nil {
			ps.marks[b.nominated.ID].nominated = true
		}
	}
}

// nomineeReason names a pod that the scheduler has chosen the node for, or is nil.
func (ps *pass) nomineeReason(node *model.Node) *plimsollv1.Reason {
	for _, b := range slices.Backward(ps.demand) {
		if b.nominated == node {
			return reason.NominatedPodComing.With("pod", b.name)
		}
	}
	return nil
}

func domainCount(batches []*batch) (count int) {
	for _, b := range batches {
		count += b.class().Domains()
	}
	return count
}
