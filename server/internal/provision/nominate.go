package provision

import (
	"cmp"
	"math"
	"slices"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

const (
	// mostNominations is about what a controller can write for one release.
	mostNominations = 1000
	// mostNominees bounds the pods that are named for each, and so the size of a plan.
	mostNominees = 16
)

// nominate names the held nodes' pods, the hardest to place first.
func (o *Order) nominate(s *Supply, batches []*placement.Batch) (nominations []*plimsollv1.Nomination) {
	left := mostNominations
	for _, b := range batches {
		if !nominable(b) {
			continue
		}
		landings, limited := o.nominees[b]
		if !limited {
			landings = b.Landings
		}
		n := &plimsollv1.Nomination{}
		for _, node := range inTurn(b, landings) {
			if held := s.held[node]; held != nil && len(n.NodeNames) < left {
				n.NodeNames = append(n.NodeNames, held.Name)
			}
		}
		if len(n.NodeNames) == 0 {
			continue
		}
		// Which of a spread's pods the scheduler will try first, only the controller can tell.
		count := len(n.NodeNames)
		if b.Class().TopologyDependent() {
			count = min(b.Count, mostNominees*count)
		}
		for _, pod := range slices.SortedFunc(slices.Values(b.Pods), model.ByKey)[:count] {
			n.Pods = append(n.Pods, &plimsollv1.Nominee{Key: pod.Key, Uid: pod.Wire.GetUid()})
		}
		left -= len(n.NodeNames)
		nominations = append(nominations, n)
	}
	return nominations
}

// inTurn lists a node for each pod of some landings that can be nominated, in an order that the pods' rules allow.
func inTurn(b *placement.Batch, landings []placement.Landing) (nodes []*model.Node) {
	for _, l := range landings {
		switch {
		case !b.Class().TopologyDependent():
			nodes = append(nodes, slices.Repeat([]*model.Node{l.Node}, l.Count)...)
		case !slices.Contains(nodes, l.Node):
			nodes = append(nodes, l.Node)
		}
	}
	spread, sole := b.Class().SoleSpread()
	if !sole {
		return nodes
	}
	// A spread takes its domains in rounds. With the same order in each, a pod that is tried too early upsets no other.
	counts, ranks, turns := spread.Counts(), map[model.Domain]int{}, map[*model.Node]int{}
	for _, l := range b.Landings {
		d, _ := spread.DomainOf(l.Node)
		counts[d] -= l.Count
		ranks[d] = cmp.Or(ranks[d], len(ranks)+1)
	}
	for _, node := range nodes {
		d, _ := spread.DomainOf(node)
		turns[node] = counts[d]*len(ranks) + ranks[d]
		counts[d]++
	}
	slices.SortFunc(nodes, func(x, y *model.Node) int { return turns[x] - turns[y] })
	return nodes
}

// nominable reports whether a nomination would keep room for the batch's pods, and go away if it is wrong. The scheduler
// keeps no volumes or devices for a nominated pod, and clears a nomination only when it looks for pods to preempt.
func nominable(b *placement.Batch) bool {
	return b.Kind == placement.Pending && b.Nominated == nil && b.Gang == nil && !b.Class().HasClaims() && b.Class().MayPreempt()
}

// placeAllNominated goes round for as long as a pod of a spread has opened another's node.
func (s *Supply) placeAllNominated(m *model.Model, batches []*placement.Batch) {
	for again := true; again; {
		again = false
		for _, b := range batches {
			if before := b.Placed; b.Nominated != nil && b.Left() > 0 {
				s.placeNominated(m, b)
				again = again || (b.Placed > before && b.Class().TopologyDependent())
			}
		}
	}
}

// placeNominated puts a batch on the node that it is nominated for, if any. A mere hint is followed only as far as it fits.
func (s *Supply) placeNominated(m *model.Model, b *placement.Batch) {
	if !b.Hinted {
		placement.AssumeNominated(m, b)
	} else if standIn := s.standIns[b.Nominated]; standIn != nil {
		placement.PlaceOn(m, b, standIn, math.MaxInt)
	} else {
		placement.PlaceOn(m, b, b.Nominated, math.MaxInt)
	}
}
