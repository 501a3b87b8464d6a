package inventory

import "github.com/plimsoll-autoscaler/plimsoll/server/internal/model"

// A cloud takes spot machines back by the pool: one type in one zone, which is one offering of a catalogue.

// IsPool reports whether one interruption can take all of the offering's nodes.
func (o *Offering) IsPool() bool { return o.Spot && o.ID != "" }

// PoolOf returns the pool that a node is in, real or added, or nil.
func (inv *Inventory) PoolOf(node *model.Node) *Offering {
	var o *Offering
	if node.Wire == nil && node.OfferingID() != "" {
		o = inv.OfferingOf(node)
	} else if node.Wire != nil && inv.Node(node).Instance != nil {
		o = inv.Node(node).Offering()
	}
	if o == nil || !o.IsPool() {
		return nil
	}
	return o.Group.catalogue.usable[o.ID]
}

// Exposure looks at the replicas of a pod's workload that are on nodes which stay, apart from some. Safe reports
// that one interruption cannot take them all. Otherwise they are all in the pool, which is nil if there are none.
func (inv *Inventory) Exposure(pod *model.Pod, leaving func(*model.Node) bool) (pool *Offering, safe bool) {
	for _, other := range pod.Class.Pods() {
		node := other.Node
		if other.Workload != pod.Workload || other.Terminating || node == nil || node.Wire == nil || node.Fenced || leaving(node) {
			continue
		}
		here := inv.PoolOf(node)
		if here == nil || (pool != nil && here != pool) {
			return nil, true
		}
		pool = here
	}
	return pool, false
}
