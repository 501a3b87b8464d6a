package placement

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// mostChoices is how many nodes with room count as plenty.
const mostChoices = 32

// choices returns the nodes of the batches that have fewer than enough to choose from, and a few of the others'.
func choices(batches []*Batch, lineups []*model.Lineup, enough int) (pool []*model.Node, scarce bool) {
	var found []*model.Node
	for i, b := range batches {
		if i > 0 && b.Need().Key == batches[i-1].Need().Key && b.Shape == batches[i-1].Shape {
			continue
		}
		found = found[:0]
		for _, lineup := range lineups {
			for node := range lineup.Roomy(b.Pods[0]) {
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

// scoredNodes is how many nodes the scheduler scores for a pod at the least, in a cluster that has so many.
const scoredNodes = 100

// sampleNodes returns, for each batch, as many nodes with room as the scheduler would choose among.
func sampleNodes(batches []*Batch, lineups []*model.Lineup) (pool []*model.Node) {
	pooled := map[*model.Node]bool{}
	for _, b := range batches {
		found := 0
		for _, lineup := range lineups {
			for node := range lineup.Roomy(b.Pods[0]) {
				if !pooled[node] {
					pooled[node] = true
					pool = append(pool, node)
				}
				if found++; found >= scoredNodes {
					break
				}
			}
		}
	}
	return pool
}

// entangled reports whether the node that one of the pods gets decides which nodes another may use.
func entangled(batches []*Batch) bool {
	for _, b := range batches {
		if !b.Class().Plain() && slices.ContainsFunc(batches, func(other *Batch) bool {
			return (other != b || b.Count > 1) && b.Class().DependsOn(other.Class())
		}) {
			return true
		}
	}
	return false
}

// nodesNeededByRules returns where the pods with inter-pod rules have landed. They may fit nowhere else, however many nodes have room.
func nodesNeededByRules(batches []*Batch) (nodes []*model.Node) {
	for _, b := range batches {
		if !b.Class().FreeOfInterPodRules() {
			for _, l := range b.Landings {
				nodes = append(nodes, l.Node)
			}
		}
	}
	return nodes
}
