package planner

import (
	"cmp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// strands returns a batch that the real scheduler might leave with no room, or nil.
//
// First fit packs, but the scheduler spreads: it sends a small pod to the emptiest node, which may be
// the only one with room for a large pod. So the pods are placed that way too, the smallest first.
// Where each has as many nodes to choose from as there are pods, no order can strand one that needs only room.
// The batches come with the landings of first fit.
func (p *Planner) strands(batches []*batch, lineups []*model.Lineup) *batch {
	pods := 0
	// needed are the nodes that pods with inter-pod rules were found to fit. They may be the only ones, however many have room.
	var needed []*model.Node
	for _, b := range batches {
		if !b.class().Aloof() {
			for _, l := range b.landings {
				needed = append(needed, l.node)
			}
		}
		b.reset()
		pods += b.count
	}
	pool, scarce := p.choices(batches, lineups, min(pods, mostChoices))
	switch {
	case len(needed) > 0 && entangled(batches):
		pool = sampleNodes(batches, lineups)
		if stranded := p.cramps(batches, pool, lineups); stranded != nil {
			return stranded
		}
	case scarce:
		// With fewer to choose from, the verdict would depend on the nodes' order, which changes as new ones register.
		pool, _ = p.choices(batches, lineups, mostChoices)
	case len(needed) == 0:
		return nil
	}
	p.scatter(batches, append(pool, needed...))
	return fillAll(p.model, batches, lineups...)
}

// closeScores is a difference in free share that the scheduler's other scores can outweigh.
const closeScores = 0.25

// cramps returns a batch that has no room if the pods that it must run near get the worst of their likely nodes, or nil.
// A new node would not help such a pod, so it would wait for good. It changes nothing.
func (p *Planner) cramps(batches []*batch, pool []*model.Node, lineups []*model.Lineup) (stranded *batch) {
	start := p.model.Mark()
	for _, b := range batches {
		if !slices.ContainsFunc(batches, func(other *batch) bool { return other.class().DrawnTo(b.class()) }) {
			continue
		}
		if likely := p.likelyNodes(b, pool); len(likely) > 0 {
			placeOn(p.model, b, slices.MinFunc(likely, func(x, y *model.Node) int { return cmp.Compare(freeCores(x), freeCores(y)) }), 1)
		}
	}
	if p.model.Mark() != start {
		stranded = fillAll(p.model, batches, lineups...)
	}
	p.model.Rollback(start)
	for _, b := range batches {
		b.reset()
	}
	return stranded
}

// likelyNodes returns those of the pool that the scheduler might well choose for the batch's next pod.
func (p *Planner) likelyNodes(b *batch, pool []*model.Node) []*model.Node {
	fitting := slices.DeleteFunc(slices.Clone(pool), func(node *model.Node) bool { return !p.model.Fits(b.rest()[0], node) })
	// Keeping away from replicas that stay counts for more than any free share.
	if w := b.pods[0].Workload; w != nil && w.Existing > b.count {
		return fitting
	}
	best := 0.0
	for _, node := range fitting {
		best = max(best, freeShare(node, b.need()))
	}
	return slices.DeleteFunc(fitting, func(node *model.Node) bool { return freeShare(node, b.need()) < best-closeScores })
}

// freeCores is the scarcer of a node's free CPU and memory, at the ratio of a common node.
func freeCores(node *model.Node) float64 {
	return min(float64(node.Free.Of(model.CPU))/1000, float64(node.Free.Of(model.Memory))/(4<<30))
}

// entangled reports whether the node that one of the pods gets decides which nodes another may use.
func entangled(batches []*batch) bool {
	for _, b := range batches {
		if !b.class().Plain() && slices.ContainsFunc(batches, func(other *batch) bool {
			return (other != b || b.count > 1) && b.class().DependsOn(other.class())
		}) {
			return true
		}
	}
	return false
}

// scoredNodes is how many nodes the scheduler scores for a pod at the least, in a cluster that has so many.
const scoredNodes = 100

// sampleNodes returns, for each batch, as many nodes with room as the scheduler would choose among.
func sampleNodes(batches []*batch, lineups []*model.Lineup) (pool []*model.Node) {
	pooled := map[*model.Node]bool{}
	for _, b := range batches {
		found := 0
		for _, lineup := range lineups {
			for node := range lineup.Roomy(b.pods[0]) {
				if !pooled[node] {
					pooled[node], pool = true, append(pool, node)
				}
				if found++; found >= scoredNodes {
					break
				}
			}
		}
	}
	return pool
}

// mostChoices is how many nodes with room count as plenty.
const mostChoices = 32

// scatter places what it can as the scheduler would, each pod on the emptiest node and the last batch first.
func (p *Planner) scatter(batches []*batch, pool []*model.Node) {
	for _, b := range slices.Backward(batches) {
		for b.left() > 0 {
			var emptiest *model.Node
			var most float64
			for _, node := range pool {
				if share := freeShare(node, b.need()); (emptiest == nil || share > most) && p.model.Fits(b.rest()[0], node) {
					emptiest, most = node, share
				}
			}
			if emptiest == nil {
				break
			}
			placeOn(p.model, b, emptiest, 1)
		}
	}
}

// choices returns the nodes of the batches that have fewer than enough to choose from, and a few of the others'.
func (p *Planner) choices(batches []*batch, lineups []*model.Lineup, enough int) (pool []*model.Node, scarce bool) {
	var found []*model.Node
	for i, b := range batches {
		if i > 0 && b.need().Key == batches[i-1].need().Key && b.shape == batches[i-1].shape {
			continue
		}
		found = found[:0]
		for _, lineup := range lineups {
			for node := range lineup.Roomy(b.pods[0]) {
				if found = append(found, node); len(found) >= enough {
					break
				}
			}
		}
		few := len(found) < enough
		scarce = scarce || few
		if !few {
			found = found[:min(len(found), 2)]
		}
		for _, node := range found {
			if !slices.Contains(pool, node) {
				pool = append(pool, node)
			}
		}
	}
	return pool, scarce
}

// freeShare is the default scheduler's least-allocated score: what is free once the pod is there.
func freeShare(node *model.Node, need *model.Need) (share float64) {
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
