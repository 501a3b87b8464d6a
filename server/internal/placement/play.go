package placement

import (
	"cmp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// First fit packs, but the scheduler does not. It sends a small pod to the emptiest node, which may be the only one
// with room for a large pod. It does not see reserved room. And it serves the pods that wait already as readily as
// the evicted ones. So a move that any of this could spoil is played through as the scheduler would.

// scenario is what takes part when a move is played.
type scenario struct {
	// pool is the nodes among which the scheduler chooses.
	pool []*model.Node
	// rivals are waiting pods that the evictions may let in, such as one that an evicted pod kept out of a zone.
	rivals []*Batch
	// reserved is the speculative demand, if room for it is scarce. The scheduler would send pods straight to that
	// room, a node would be ordered to make it up, and the next drain would do the same again.
	reserved []*Batch
	// cramped gives each pod that others must run near the tightest of its likely nodes.
	// A new node would not help those others, so they would wait for good.
	cramped bool
}

// risks returns the scenarios to play. Where each pod has as many nodes to choose from as there are pods, and none
// has inter-pod rules, no order can strand one. Needed are the nodes that first fit found for those that have such rules.
func (s *Simulator) risks(moved []*Batch, lineups []*model.Lineup, needed []*model.Node) []scenario {
	pool, scarce := choices(moved, lineups, min(PodsLeft(moved), mostChoices))
	tangled := len(needed) > 0 && entangled(moved)
	sc := scenario{reserved: s.scarceReservations(lineups)}
	switch {
	case len(sc.reserved) > 0:
		pool = nil
		for _, lineup := range lineups {
			pool = lineup.AppendNodes(pool)
		}
	case tangled:
		pool = append(sampleNodes(moved, lineups), needed...)
	case scarce:
		// With fewer to choose from, the verdict would depend on the nodes' order, which changes as new ones register.
		pool, _ = choices(moved, lineups, mostChoices)
		fallthrough
	case len(needed) > 0:
		pool = append(pool, needed...)
	default:
		return nil
	}
	sc.pool = pool
	for _, b := range s.Demand {
		if len(needed) > 0 && b.Left() > 0 && !b.Speculative() && !b.Class().FreeOfInterPodRules() {
			sc.rivals = append(sc.rivals, b)
		}
	}
	if !tangled || !slices.ContainsFunc(moved, func(b *Batch) bool { return draws(b, moved) }) {
		return []scenario{sc}
	}
	cramped := sc
	cramped.cramped = true
	return []scenario{cramped, sc}
}

// play places unscheduled pods as the scheduler would, and then the reserved room as the next pass would.
// It says why if some are left. The caller rolls back.
func (s *Simulator) play(moved []*Batch, lineups []*model.Lineup, sc scenario) *plimsollv1.Reason {
	evicted, reservations := s.releaseReservations(moved, sc)
	if len(sc.reserved) > 0 {
		lineups = []*model.Lineup{s.Model.Lineup(slices.SortedStableFunc(slices.Values(sc.pool), compareTurns))}
	}
	rivals := make([]*Batch, len(sc.rivals))
	for i, b := range sc.rivals {
		rivals[i] = b.Remainder()
	}
	waiting := PodsLeft(rivals)
	FillAll(s.Model, rivals, lineups...)
	if sc.cramped {
		s.cramp(evicted, sc.pool)
	} else {
		Scatter(s.Model, evicted, sc.pool)
	}
	stuck := FillAll(s.Model, evicted, lineups...)
	if stuck == nil {
		stuck = FillAll(s.Model, reservations, lineups...)
	}
	switch {
	case stuck == nil:
		return nil
	case PodsLeft(rivals) < waiting:
		return s.NoRoomReason(stuck, lineups...)
	}
	return reason.CouldStrandPod.With("pod", stuck.PodName())
}

// Scatter places what it can as the scheduler would, each pod on the emptiest node. The last batch, as a rule the smallest, goes first.
func Scatter(m *model.Model, batches []*Batch, pool []*model.Node) {
	for _, b := range slices.Backward(batches) {
		for b.Left() > 0 {
			var emptiest *model.Node
			var most float64
			for _, node := range pool {
				if share := FreeShare(node, b.Need()); (emptiest == nil || share > most) && m.Fits(b.Rest()[0], node) {
					emptiest, most = node, share
				}
			}
			if emptiest == nil {
				break
			}
			PlaceOn(m, b, emptiest, 1)
		}
	}
}

// closeScores is a difference in free share that the scheduler's other scores can outweigh.
const closeScores = 0.25

func draws(b *Batch, batches []*Batch) bool {
	return slices.ContainsFunc(batches, func(other *Batch) bool { return other.Class().DrawnTo(b.Class()) })
}

// cramp places one pod of each batch that draws others, on the tightest node that the scheduler might well choose.
func (s *Simulator) cramp(batches []*Batch, pool []*model.Node) {
	for _, b := range batches {
		if !draws(b, batches) {
			continue
		}
		if likely := s.likelyNodes(b, pool); len(likely) > 0 {
			PlaceOn(s.Model, b, slices.MinFunc(likely, func(x, y *model.Node) int { return cmp.Compare(FreeCores(x), FreeCores(y)) }), 1)
		}
	}
}

func (s *Simulator) likelyNodes(b *Batch, pool []*model.Node) []*model.Node {
	fitting := slices.DeleteFunc(slices.Clone(pool), func(node *model.Node) bool { return !s.Model.Fits(b.Rest()[0], node) })
	// Keeping away from replicas that stay counts for more than any free share.
	if w := b.Pods[0].Workload; w != nil && w.Existing > b.Count {
		return fitting
	}
	best := 0.0
	for _, node := range fitting {
		best = max(best, FreeShare(node, b.Need()))
	}
	return slices.DeleteFunc(fitting, func(node *model.Node) bool { return FreeShare(node, b.Need()) < best-closeScores })
}

// FreeCores is the scarcer of a node's free CPU and memory, at the ratio of a common node.
func FreeCores(node *model.Node) float64 {
	return min(float64(node.Free.Of(model.CPU))/1000, float64(node.Free.Of(model.Memory))/(4<<30))
}

// FreeShare is the default scheduler's least-allocated score: what is free once the pod is there.
func FreeShare(node *model.Node, need *model.Need) (share float64) {
	for _, request := range need.Requests {
		if r := request.Resource; r == model.CPU || r == model.Memory {
			share -= float64(request.Amount) / float64(max(node.Allocatable.Of(r), 1))
		}
	}
	for _, r := range [...]model.Resource{model.CPU, model.Memory} {
		share += float64(node.Free.Of(r)) / float64(max(node.Allocatable.Of(r), 1))
	}
	return share
}
