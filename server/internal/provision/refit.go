package provision

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/packing"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// Once the first pods of a burst have landed where the scheduler chose, the layouts no longer hold, and first fit is
// too loose for nodes that were bought for a tight packing. Each pass would order a little more. So before anything
// is ordered for a burst that has nodes, the waiting pods are packed onto those afresh.

const (
	// refitEffort is for each pod, up to mostRefitEffort.
	refitEffort, mostRefitEffort = 1_500, 2_000_000
	// mostRefitPairs bounds the pods times the nodes.
	mostRefitPairs = 10_000_000
)

// refit packs a tier's pods onto the nodes of some lineups.
func (o *Order) refit(tier []*placement.Batch, lineups []*model.Lineup) {
	free, spreads := o.placeUnpackable(tier, lineups)
	batches := slices.Concat(spreads, free)
	nodes := roomyNodes(batches, lineups)
	items := itemize(slices.Concat(o.sharedLots(spreads, nodes), wholeLots(free)))
	if len(items) == 0 || len(nodes) == 0 || len(nodes)*placement.PodsLeft(batches) > mostRefitPairs {
		return
	}
	o.packOnto(nodes, batches, items, nil)
}

// packOnto places the items of some batches on some nodes, as tightly as it can. The further items only keep room free.
func (o *Order) packOnto(nodes []*model.Node, batches []*placement.Batch, items []*item, further []packing.Item) {
	checkpoint := placement.NewCheckpoint(o.model, batches)
	enforce := checkpoint.WaiveSpreads()
	problem := o.refitProblem(items, nodes)
	problem.Items = append(problem.Items, further...)
	for i, shares := range packing.Refit(problem, min(placement.PodsLeft(batches)*refitEffort, mostRefitEffort)) {
		for _, share := range shares {
			if share.Item < len(items) {
				items[share.Item].placeOn(o.model, nodes[i], share.Count)
			}
		}
	}
	if !enforce() {
		checkpoint.Replay()
	}
}

// placeUnpackable places the pods with rules that the solver cannot see, by first fit. It returns the other batches that are left.
func (o *Order) placeUnpackable(tier []*placement.Batch, lineups []*model.Lineup) (free, spreads []*placement.Batch) {
	var others []*placement.Batch
	for _, b := range tier {
		switch c := b.Class(); {
		case b.Left() == 0:
		case b.Gang != nil:
			others = append(others, b)
		case sharedOut(b):
			spreads = append(spreads, b)
		case c.HasClaims() || c.TopologyDependent():
			others = append(others, b)
		default:
			free = append(free, b)
		}
	}
	placement.FillAll(o.model, others, lineups...)
	return free, spreads
}

func (o *Order) sharedLots(spreads []*placement.Batch, nodes []*model.Node) (lots []*lot) {
	if len(spreads) == 0 {
		return nil
	}
	q := o.newQuotas(spreads, o.from(), nodes)
	for _, b := range spreads {
		lots = append(lots, q.shareOut(b, b.Left())...)
	}
	return lots
}

func wholeLots(batches []*placement.Batch) (lots []*lot) {
	for _, b := range batches {
		lots = append(lots, &lot{batch: b, count: b.Left()})
	}
	return lots
}

// roomyNodes returns the nodes that have room for any of the pods.
func roomyNodes(batches []*placement.Batch, lineups []*model.Lineup) (nodes []*model.Node) {
	seen := map[*model.Node]bool{}
	for _, lineup := range lineups {
		for _, b := range batches {
			for node := range lineup.Roomy(b.Pods[0]) {
				if !seen[node] {
					seen[node] = true
					nodes = append(nodes, node)
				}
			}
		}
	}
	return nodes
}

func (o *Order) refitProblem(items []*item, nodes []*model.Node) *packing.Problem {
	dimensions := dimensionsOf(items)
	problem := &packing.Problem{Meter: o.model.Meter()}
	for _, node := range nodes {
		problem.Kinds = append(problem.Kinds, packing.Kind{Room: project(node.Free, dimensions, 0, 0)[:len(dimensions)]})
	}
	for _, it := range items {
		var requests model.Amounts
		requests.Add(it.batch().Need().Requests, 1)
		holds := make([]int, len(nodes))
		for i, node := range nodes {
			if it.lots[0].admits(node) {
				holds[i] = o.capacity(it.batch().Rest(), node)
			}
			if it.lots[0].onePerNode {
				holds[i] = min(holds[i], 1)
			}
		}
		problem.Items = append(problem.Items, packing.Item{Count: it.count, Size: project(requests, dimensions, 0, 0)[:len(dimensions)], PerBin: holds})
	}
	return problem
}
