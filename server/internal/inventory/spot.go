package inventory

import "github.com/plimsoll-autoscaler/plimsoll/server/internal/model"

// Pool returns the spot offering of a catalogue that a node is of, or nil. One interruption can take all nodes of a pool.
func (n *Node) Pool() *Offering {
	if n.Instance == nil || !n.Offering().Spot || !n.Group().HasCatalogue() {
		return nil
	}
	return n.Group().catalogue.usable[n.Offering().ID]
}

// SpotPools returns, for each of some workloads that has a pod on a node that stays, the one pool that all such pods are in.
// It is nil if one interruption cannot take them all.
func (inv *Inventory) SpotPools(workloads []*model.Workload) map[*model.Workload]*Offering {
	wanted, pools := make(map[*model.Workload]bool, len(workloads)), map[*model.Workload]*Offering{}
	for _, w := range workloads {
		wanted[w] = true
	}
	for _, node := range inv.model.Nodes() {
		n := inv.Node(node)
		if node.Fenced || n.State > Starting {
			continue
		}
		for _, pod := range node.Pods {
			if w := pod.Workload; wanted[w] && !pod.Terminating {
				if pool, known := pools[w]; !known {
					pools[w] = n.Pool()
				} else if pool != n.Pool() {
					pools[w], wanted[w] = nil, false
				}
			}
		}
	}
	return pools
}
