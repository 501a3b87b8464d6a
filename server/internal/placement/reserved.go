package placement

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// reservation returns the speculative batch that a pod stands in for, or nil.
func (s *Simulator) reservation(pod *model.Pod) *Batch {
	if pod.Wire != nil || len(s.Demand) == 0 {
		return nil
	}
	if s.reservedBy == nil {
		s.reservedBy = map[*model.Pod]*Batch{}
		_, speculative := SplitSpeculative(s.Demand)
		for _, b := range speculative {
			for _, standIn := range b.Pods {
				s.reservedBy[standIn] = b
			}
		}
	}
	return s.reservedBy[pod]
}

// scarceReservations returns the speculative demand that has room, unless there is plenty more for all of it.
func (s *Simulator) scarceReservations(lineups []*model.Lineup) []*Batch {
	_, speculative := SplitSpeculative(s.Demand)
	placed := slices.DeleteFunc(slices.Clone(speculative), func(b *Batch) bool { return b.Placed == 0 })
	if _, scarce := choices(placed, lineups, mostChoices); !scarce {
		return nil
	}
	return placed
}

// releaseReservations parts the moved pods from the stand-ins among them, which the scheduler does not see.
// Where the scenario has reserved room, the stand-ins on its nodes are taken off too.
func (s *Simulator) releaseReservations(moved []*Batch, sc scenario) (evicted, reservations []*Batch) {
	released := map[*Batch]*Batch{}
	release := func(pod *model.Pod, count int) bool {
		origin := s.reservation(pod)
		if origin == nil {
			return false
		}
		if released[origin] == nil {
			released[origin] = &Batch{Kind: origin.Kind, Shape: origin.Shape, Name: origin.Name}
		}
		released[origin].Pods = append(released[origin].Pods, pod)
		released[origin].Count += count
		return true
	}
	for _, b := range moved {
		if !release(b.Pods[0], b.Count) {
			evicted = append(evicted, b)
		}
	}
	isStandIn := func(simulated model.SimulatedPod) bool { return s.reservation(simulated.Pod) != nil }
	for _, node := range sc.pool {
		if len(sc.reserved) == 0 || node.Fenced || !slices.ContainsFunc(node.Simulated, isStandIn) {
			continue
		}
		for _, simulated := range s.Model.UnscheduleSimulated(node) {
			if !release(simulated.Pod, simulated.Count) {
				s.Model.Place(simulated.Pod, node, simulated.Count)
			}
		}
	}
	for i := 0; i < len(s.Demand) && len(reservations) < len(released); i++ {
		if b := released[s.Demand[i]]; b != nil {
			reservations = append(reservations, b)
		}
	}
	return evicted, reservations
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
