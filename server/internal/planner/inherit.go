package planner

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// nearEnd is how soon a pod's grace period must end for its room to be worth waiting for. Few nodes start sooner.
const nearEnd = time.Minute

// inherit houses what is left of each batch in the room of its own workload's terminating pods.
// Another workload's are not counted on, as they may have successors of their own.
func (ps *pass) inherit(batches []*batch) {
	for _, b := range batches {
		w := b.pods[0].Workload
		if b.left() == 0 || w == nil || w.Terminating() == 0 {
			continue
		}
		ending, known := ps.bequests[w]
		if !known {
			ending = ps.endingSoon(w)
		}
		for again := true; again; {
			before := b.placed
			ending = ps.succeedAll(b, ending)
			// A pod can raise a spread's minimum, and so open nodes that were passed over.
			if again = b.placed > before && b.left() > 0 && b.class().Zonal(); again {
				fill(ps.model, b, ps.lineupsFor(b)...)
			}
		}
		ps.bequests[w] = ending
	}
}

// succeedAll offers the batch each node's pods in turn, and returns those that it had no use for.
func (ps *pass) succeedAll(b *batch, ending []*model.Pod) (unused []*model.Pod) {
	for len(ending) > 0 && b.left() > 0 {
		neighbours := 1
		for neighbours < len(ending) && ending[neighbours].Node == ending[0].Node {
			neighbours++
		}
		used := ps.succeed(b, ending[:neighbours])
		unused, ending = append(unused, ending[used:neighbours]...), ending[neighbours:]
	}
	return append(unused, ending...)
}

// endingSoon lists, node by node, the workload's pods whose room is about to be free and is no heir's.
func (ps *pass) endingSoon(w *model.Workload) (pods []*model.Pod) {
	for pod := range w.Ending() {
		end := pod.Wire.GetDeleteTime().AsTime()
		if ps.current(pod.Node) != nil && ps.reached(end.Add(-nearEnd)) && !ps.reached(end.Add(drainrule.TerminationSlack)) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *model.Pod) int { return cmp.Or(model.ByName(a.Node, b.Node), model.ByKey(a, b)) })
	return pods[:max(len(pods)-ps.heirs[w], 0)]
}

// succeed lifts as few of one node's pods as make room for the batch, and returns how many that is.
func (ps *pass) succeed(b *batch, ending []*model.Pod) (used int) {
	node := ending[0].Node
	free, kept := ps.model.Requests(node.Free), ps.model.Mark()
	for i := 0; i < len(ending) && b.left() > 0; i++ {
		if ps.model.Lift(ending[i]); placeOn(ps.model, b, node, math.MaxInt) > 0 {
			used, kept, b.predecessor = i+1, ps.model.Mark(), cmp.Or(b.predecessor, ending[i])
		}
	}
	ps.model.Rollback(kept)
	ps.withhold(node, free)
	return used
}

// lineupsFor returns the nodes that need no order. As in any attempt, only real pods avoid those that are meant to go.
func (ps *pass) lineupsFor(b *batch) []*model.Lineup {
	if b.onlyKept() {
		return []*model.Lineup{ps.usable, ps.coming}
	}
	return []*model.Lineup{ps.staying, ps.usable, ps.coming}
}
