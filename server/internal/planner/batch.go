package planner

import (
	"cmp"
	"math"
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

const (
	pending   = plimsollv1.DemandKind_DEMAND_KIND_PENDING
	specified = plimsollv1.DemandKind_DEMAND_KIND_SPECIFIED
	forecast  = plimsollv1.DemandKind_DEMAND_KIND_FORECAST
	scheduled = plimsollv1.DemandKind_DEMAND_KIND_SCHEDULED
	headroom  = plimsollv1.DemandKind_DEMAND_KIND_HEADROOM
	displaced = plimsollv1.DemandKind_DEMAND_KIND_DISPLACED
)

// batch is pods that need room and can stand in for each other.
type batch struct {
	kind plimsollv1.DemandKind
	// pods holds one for each if they have claims. Otherwise the first stands for all.
	pods  []*model.Pod
	count int
	shape model.ClaimShape
	// name tells a person which pod this is, and breaks ties.
	name string
	// evicted is the real pod after which a batch of displaced pods is named.
	evicted *model.Pod
	// since is when the oldest of the pods was created.
	since time.Time
	// nominated is the node that the scheduler has chosen already.
	nominated *model.Node
	// blocker is set if no room is sought for the batch.
	blocker *plimsollv1.Reason

	placed   int
	landings []landing
	// predecessor is a terminating pod in whose room some have been placed.
	predecessor *model.Pod
	// trial is a group that has a node on its way which may turn out to suit the pods that are left.
	trial *group
	// blockage and refusals say why pods are left, in all and by group. They are set for the first report.
	blockage *plimsollv1.Reason
	refusals []*plimsollv1.GroupVerdict
}

type landing struct {
	node  *model.Node
	count int
}

func (b *batch) class() *model.Class { return b.pods[0].Class }
func (b *batch) need() *model.Need   { return b.pods[0].Need }
func (b *batch) left() int           { return b.count - b.placed }
func (b *batch) reset()              { b.placed, b.landings, b.predecessor = 0, b.landings[:0], nil }

// rest returns the pods that have no room yet.
func (b *batch) rest() []*model.Pod {
	if b.class().HasClaims() {
		return b.pods[b.placed:]
	}
	return b.pods
}

func (b *batch) workloadKey() string {
	if w := b.pods[0].Workload; w != nil {
		return w.Key
	}
	return ""
}

// onlyKept reports whether the batch is room for pods that may never be created.
func (b *batch) onlyKept() bool {
	return b.kind == forecast || b.kind == scheduled || b.kind == headroom
}

// urgency ranks demand where there is not room for all: real pods before expected ones, then by priority.
func (b *batch) urgency() (expectation plimsollv1.DemandKind, priority int32) {
	if !b.onlyKept() {
		return pending, b.class().Priority
	}
	return b.kind, b.class().Priority
}

func compareUrgency(a, b *batch) int {
	x, p := a.urgency()
	y, q := b.urgency()
	return cmp.Or(cmp.Compare(x, y), cmp.Compare(q, p))
}

// compareBatches puts the most urgent first, then the most constrained, then the largest.
func compareBatches(a, b *batch) int {
	if order := cmp.Or(compareUrgency(a, b), cmp.Compare(b.constraint(), a.constraint()), compareSizes(b, a)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.class().ID, b.class().ID), cmp.Compare(a.kind, b.kind), cmp.Compare(a.workloadKey(), b.workloadKey()), cmp.Compare(a.name, b.name))
}

func (b *batch) constraint() int {
	switch c := b.class(); {
	case b.nominated != nil:
		return 3
	case !c.Plain():
		return 2
	case c.Selective:
		return 1
	}
	return 0
}

func compareSizes(a, b *batch) int { return cmp.Compare(weight(a.need()), weight(b.need())) }

// weight sizes a pod in cores, with memory at the ratio of a common node.
func weight(need *model.Need) (cores float64) {
	for _, request := range need.Requests {
		switch request.Resource {
		case model.CPU:
			cores += float64(request.Amount) / 1000
		case model.Memory:
			cores += float64(request.Amount) / (4 << 30)
		default:
		}
	}
	return cores
}

// placeOn puts up to most of the batch's pods on a node, and returns how many fitted.
func placeOn(m *model.Model, b *batch, node *model.Node, most int) (count int) {
	most = min(most, b.left())
	for count < most && m.Fits(b.rest()[0], node) {
		step := 1
		if b.class().Plain() {
			step = min(most-count, node.Free.Copies(b.need().Requests))
		}
		m.Place(b.rest()[0], node, step)
		b.placed += step
		count += step
	}
	if count > 0 {
		b.landings = append(b.landings, landing{node, count})
	}
	return count
}

// fill places what it can of a batch on the first nodes that fit.
func fill(m *model.Model, b *batch, lineups ...*model.Lineup) {
	for again := true; again; {
		before := b.placed
		for _, lineup := range lineups {
			sweep(m, b, lineup)
		}
		// A pod can raise a spread's minimum, and so open nodes that were passed over.
		again = b.placed > before && b.left() > 0 && b.class().Zonal()
	}
}

func sweep(m *model.Model, b *batch, lineup *model.Lineup) {
	for restart := true; restart && b.left() > 0; {
		restart = false
		for node := range lineup.Fitting(b.rest()[0]) {
			placeOn(m, b, node, math.MaxInt)
			// A pod with claims of its own cannot stand for the next one once it has been placed.
			if restart = b.class().HasClaims(); restart || b.left() == 0 {
				break
			}
		}
	}
}

// fillAll fills each batch, and again while a pod that one placed may draw another's. It returns the first not done.
func fillAll(m *model.Model, batches []*batch, lineups ...*model.Lineup) (stuck *batch) {
	for first := true; ; first = false {
		stuck = nil
		hopeful, retry := false, false
		for _, b := range batches {
			before := b.placed
			if b.left() > 0 && (first || b.class().Zonal()) {
				fill(m, b, lineups...)
			}
			retry = retry || (b.placed > before && (hopeful || !first))
			if b.left() > 0 {
				stuck, hopeful = cmp.Or(stuck, b), hopeful || b.class().Zonal()
			}
		}
		if !retry || stuck == nil {
			return stuck
		}
	}
}

func podsLeft(batches []*batch) (count int) {
	for _, b := range batches {
		count += b.left()
	}
	return count
}
