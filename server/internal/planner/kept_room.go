package planner

import (
	"cmp"
	"slices"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// keptRoom returns the demand for forecasts, schedules and headroom, which comes last.
func (ps *pass) keptRoom() []*batch {
	first, _ := slices.BinarySearchFunc(ps.demand, forecast, func(b *batch, kind plimsollv1.DemandKind) int {
		expectation, _ := b.urgency()
		return cmp.Compare(expectation, kind)
	})
	return ps.demand[first:]
}

// keptFor returns the batch of kept room that a pod stands for, or nil.
func (ps *pass) keptFor(pod *model.Pod) *batch {
	if pod.Wire != nil || len(ps.keptRoom()) == 0 {
		return nil
	}
	if ps.keptBy == nil {
		ps.keptBy = map[*model.Pod]*batch{}
		for _, b := range ps.keptRoom() {
			for _, standIn := range b.pods {
				ps.keptBy[standIn] = b
			}
		}
	}
	return ps.keptBy[pod]
}

// crowdsOut returns the kept room that moving some pods would break up, or nil. It changes nothing.
//
// The scheduler does not see that room, and sends evicted pods straight to it because it is the
// emptiest. A node would then be ordered to make it up, and the next drain would do the same again.
// So the pods are placed as the scheduler would, and the room is then sought as the next pass would.
func (ps *pass) crowdsOut(moved []*batch, lineups []*model.Lineup) *batch {
	kept := slices.DeleteFunc(slices.Clone(ps.keptRoom()), func(b *batch) bool { return b.placed == 0 })
	if _, scarce := ps.choices(kept, lineups, mostChoices); !scarce {
		return nil
	}
	defer ps.model.Rollback(ps.model.Mark())
	homeless := keptPods{pass: ps, batches: map[*batch]*batch{}}
	var evicted []*batch
	for _, b := range moved {
		if b.reset(); !homeless.add(b.pods[0], b.count) {
			evicted = append(evicted, b)
		}
	}
	var nodes []*model.Node
	for _, lineup := range lineups {
		nodes = lineup.AppendNodes(nodes)
	}
	for _, node := range nodes {
		homeless.liftFrom(node)
	}
	ps.scatter(evicted, nodes)
	slices.SortStableFunc(nodes, compareTurns)
	lineup := ps.model.Lineup(nodes)
	if stuck := fillAll(ps.model, evicted, lineup); stuck != nil {
		return stuck
	}
	var again []*batch
	for _, b := range kept {
		if lifted := homeless.batches[b]; lifted != nil {
			again = append(again, lifted)
		}
	}
	return fillAll(ps.model, again, lineup)
}

// compareTurns orders nodes as a pass's lineups do: the real ones by name, and then the others.
func compareTurns(a, b *model.Node) int {
	switch {
	case a.Wire != nil && b.Wire != nil:
		return model.ByName(a, b)
	case a.Wire != nil:
		return -1
	case b.Wire != nil:
		return 1
	}
	return 0
}

// keptPods gathers stand-ins for kept room that have been taken off their nodes, by the batch that they are of.
type keptPods struct {
	*pass
	batches map[*batch]*batch
}

// add reports whether the pod stands for kept room, and gathers it if so.
func (k keptPods) add(pod *model.Pod, count int) bool {
	origin := k.keptFor(pod)
	if origin == nil {
		return false
	}
	b := k.batches[origin]
	if b == nil {
		b = &batch{kind: origin.kind, shape: origin.shape, name: origin.name}
		k.batches[origin] = b
	}
	b.pods, b.count = append(b.pods, pod), b.count+count
	return true
}

func (k keptPods) liftFrom(node *model.Node) {
	if node.Fenced || !slices.ContainsFunc(node.Guests, func(guest model.Guest) bool { return k.keptFor(guest.Pod) != nil }) {
		return
	}
	for _, guest := range k.model.LiftGuests(node) {
		if !k.add(guest.Pod, guest.Count) {
			k.model.Place(guest.Pod, node, guest.Count)
		}
	}
}
