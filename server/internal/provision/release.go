package provision

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/packing"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// A node can have only one nominee of each spread: the scheduler counts the others against it, so a second would fail both.
// The rest of the spreads' pods share the room that the nominees leave. On each node that has any of it they waste up to a pod's
// worth, so it is kept in large pieces.

const (
	// podsPerPiece is how many of the largest such pods a piece of that room holds.
	podsPerPiece = 12
	// lostShare is the part of the room that they are taken to miss, as the scheduler's choices can only be guessed.
	lostShare = 0.25
)

// land places a tier's pods as they will land once the held nodes are released: first those to be nominated, and then the rest.
func (o *Order) land(tier []*placement.Batch, s *Supply) {
	lineups := s.lineupsFor(tier[0])
	free, spreads := o.placeUnpackable(tier, lineups)
	batches := slices.Concat(spreads, free)
	nodes := roomyNodes(batches, lineups)
	if len(nodes) == 0 || len(nodes)*placement.PodsLeft(tier) > mostRefitPairs {
		return
	}
	pool := slices.DeleteFunc(slices.Clone(nodes), func(node *model.Node) bool { return node.Wire == nil && s.held[node] == nil })
	nominees, others := o.splitSpreads(spreads, pool)
	if items := itemize(append(nominees, wholeLots(free)...)); len(items) > 0 {
		o.packOnto(nodes, batches, items, sharedRoom(others, dimensionsOf(items), nodes))
	}
	placement.FillAll(o.model, free, lineups...)
	for _, b := range spreads {
		o.nominees[b] = slices.Clip(b.Landings)
	}
	for _, node := range pool {
		o.reserveLostShare(node, node.Free)
	}
	// The scheduler's queue knows nothing of sizes, and nor does this order.
	slices.SortStableFunc(spreads, func(a, b *placement.Batch) int { return cmp.Compare(a.Class().ID, b.Class().ID) })
	placement.Scatter(o.model, spreads, pool)
	o.allowSlack(batches)
}

// allowSlack has each node of a top-up keep room for up to one more of its largest pods. Those nodes are not held,
// so a tight packing would strand a pod, which would then wait for a third boot.
func (o *Order) allowSlack(batches []*placement.Batch) {
	left := slices.DeleteFunc(slices.Clone(batches), func(b *placement.Batch) bool { return b.Left() == 0 })
	if !mixed(left) {
		return
	}
	for _, b := range left {
		for _, request := range b.Need().Requests {
			request.Amount = max(request.Amount-o.slack.Of(request.Resource), 0)
			o.slack.Add([]model.Request{request}, 1)
		}
	}
}

// reserveLostShare takes from a node the room that pods without a nomination are expected to miss, up to some amounts.
func (o *Order) reserveLostShare(node *model.Node, most model.Amounts) {
	lost := func(r model.Resource) model.Request {
		return model.Request{Resource: r, Amount: max(min(int64(lostShare*float64(node.Free.Of(r))), most.Of(r)), 0)}
	}
	o.model.Reserve(node, []model.Request{lost(model.CPU), lost(model.Memory)})
}

// splitSpreads shares the spreads out among their domains, and nominates as many rounds of each as every domain has nodes for.
func (o *Order) splitSpreads(spreads []*placement.Batch, nodes []*model.Node) (nominees, others []*lot) {
	if len(spreads) == 0 {
		return nil, nil
	}
	q := o.newQuotas(spreads, o.from(), nodes)
	for _, b := range spreads {
		spread, _ := b.Class().SoleSpread()
		roomy, count := map[model.Domain]int{}, 0
		for _, node := range nodes {
			if d, has := spread.DomainOf(node); has && node.Free.Copies(b.Need().Requests) > 0 {
				roomy[d]++
			}
		}
		if len(roomy) > 0 && nominable(b) {
			count = min(b.Left(), len(roomy)*slices.Min(slices.Collect(maps.Values(roomy))))
		}
		nominees = append(nominees, q.shareOut(b, count)...)
		others = append(others, q.shareOut(b, b.Left()-count)...)
	}
	for _, l := range nominees {
		l.onePerNode = true
	}
	return nominees, slices.DeleteFunc(others, func(l *lot) bool { return l.count == 0 })
}

// sharedRoom returns an item for each domain, whose copies keep the room for some lots free.
func sharedRoom(lots []*lot, dimensions []model.Resource, nodes []*model.Node) (pieces []packing.Item) {
	for len(lots) > 0 {
		var need model.Amounts
		var all, largest, roomiest float64
		first := lots[0]
		lots = slices.DeleteFunc(lots, func(l *lot) bool {
			if l.domain != first.domain {
				return false
			}
			cores := placement.Cores(l.batch.Need().Requests)
			all, largest = all+cores*float64(l.count), max(largest, cores)
			need.Add(l.batch.Need().Requests, int64(l.count))
			return true
		})
		piece := packing.Item{Count: 1, Size: project(need, dimensions, 0, 0)[:len(dimensions)], PerBin: make([]int, len(nodes)), Optional: true}
		for i, node := range nodes {
			if first.admits(node) {
				piece.PerBin[i], roomiest = math.MaxInt, max(roomiest, placement.FreeCores(node))
			}
		}
		if largest > 0 {
			piece.Count = int(math.Ceil(all / max(min(podsPerPiece*largest, roomiest), largest)))
		}
		for d := range piece.Size {
			piece.Size[d] /= int64(piece.Count)
		}
		pieces = append(pieces, piece)
	}
	return pieces
}
