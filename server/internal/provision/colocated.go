package provision

import (
	"cmp"
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// provideColocated orders for the pods that must share a host with others that also wait. A node that is right
// for the first of them alone would leave the rest pending for good, so each set is sized as a whole.
func (o *Order) provideColocated(batches []*placement.Batch, ranks [][]*inventory.Offering) {
	for _, set := range colocatedSets(batches) {
		var best *inventory.Offering
		fewest, least := placement.PodsLeft(set), math.Inf(1)
		for _, offerings := range ranks {
			for _, offering := range offerings {
				left, nodes := o.tryColocated(set, offering)
				cost := offering.Cost * float64(nodes)
				if nodes > 0 && cmp.Or(cmp.Compare(left, fewest), cmp.Compare(cost, least)) < 0 {
					best, fewest, least = offering, left, cost
				}
			}
			if fewest == 0 {
				break
			}
		}
		for best != nil && o.growth.Available(best) > 0 {
			node := o.fillHost(set, best)
			if node == nil {
				break
			}
			o.keep(best, node)
		}
	}
}

// colocatedSets returns each batch that is drawn to a host, together with the waiting batches that draw it.
func colocatedSets(batches []*placement.Batch) (sets [][]*placement.Batch) {
	for _, follower := range batches {
		if follower.Left() == 0 || !follower.Class().SeeksHost() {
			continue
		}
		var set []*placement.Batch
		for _, leader := range batches {
			if leader.Left() > 0 && follower.Class().DrawnTo(leader.Class()) {
				set = append(set, leader)
			}
		}
		if len(set) == 0 {
			continue
		}
		set = append(set, follower)
		sets = slices.DeleteFunc(sets, func(other []*placement.Batch) bool {
			linked := slices.ContainsFunc(other, func(b *placement.Batch) bool { return slices.Contains(set, b) })
			if linked {
				set = append(set, other...)
			}
			return linked
		})
		sets = append(sets, slices.DeleteFunc(slices.Clone(batches), func(b *placement.Batch) bool { return !slices.Contains(set, b) }))
	}
	return sets
}

// tryColocated returns how many of a set's pods one offering would leave out, and how many nodes it would take.
func (o *Order) tryColocated(set []*placement.Batch, offering *inventory.Offering) (left, nodes int) {
	defer o.model.Rollback(o.model.Mark())
	copies := make([]*placement.Batch, len(set))
	for i, b := range set {
		copies[i] = b.Remainder()
	}
	for nodes < o.growth.Available(offering) && o.fillHost(copies, offering) != nil {
		nodes++
	}
	return placement.PodsLeft(copies), nodes
}

// fillHost adds a node and gives it one pod of each batch in turn, so that those that draw others leave them room.
// It returns nil, and adds nothing, if none fits.
func (o *Order) fillHost(set []*placement.Batch, offering *inventory.Offering) *model.Node {
	mark := o.model.Mark()
	node := o.model.AddNode(offering.Template)
	for placed := 1; placed > 0; {
		placed = 0
		for _, b := range set {
			placed += placement.PlaceOn(o.model, b, node, 1)
		}
	}
	if len(node.Scheduled()) == 0 {
		o.model.Rollback(mark)
		return nil
	}
	return node
}
