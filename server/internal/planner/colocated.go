package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// buyColocated orders for the pods that must share a host with others that also wait. A node that is right
// for the first of them alone would leave the rest pending for good, so each set is sized as a whole.
func (o *order) buyColocated(batches []*batch, ranks [][]*offering) {
	for _, set := range colocatedSets(batches) {
		var best *offering
		fewest, least := podsLeft(set), math.Inf(1)
		for _, offerings := range ranks {
			for _, kind := range offerings {
				left, nodes := o.rehearseColocated(set, kind)
				cost := kind.group.cost * float64(nodes)
				if nodes > 0 && cmp.Or(cmp.Compare(left, fewest), cmp.Compare(cost, least)) < 0 {
					best, fewest, least = kind, left, cost
				}
			}
			if fewest == 0 {
				break
			}
		}
		for best != nil && o.basket.available(best.group) > 0 {
			node := o.fillHost(set, best)
			if node == nil {
				break
			}
			o.keep(best, node)
		}
	}
}

// colocatedSets returns each batch that is drawn to a host, together with the waiting batches that draw it.
func colocatedSets(batches []*batch) (sets [][]*batch) {
	for _, follower := range batches {
		if follower.left() == 0 || !follower.class().SeeksHost() {
			continue
		}
		var set []*batch
		for _, leader := range batches {
			if leader.left() > 0 && follower.class().DrawnTo(leader.class()) {
				set = append(set, leader)
			}
		}
		if len(set) == 0 {
			continue
		}
		set = append(set, follower)
		sets = slices.DeleteFunc(sets, func(other []*batch) bool {
			linked := slices.ContainsFunc(other, func(b *batch) bool { return slices.Contains(set, b) })
			if linked {
				set = append(set, other...)
			}
			return linked
		})
		sets = append(sets, slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool { return !slices.Contains(set, b) }))
	}
	return sets
}

// rehearseColocated returns how many of a set's pods one kind of node would leave out, and how many nodes it would take.
func (o *order) rehearseColocated(set []*batch, kind *offering) (left, nodes int) {
	defer o.model.Rollback(o.model.Mark())
	copies := make([]*batch, len(set))
	for i, b := range set {
		copies[i] = &batch{pods: b.rest(), count: b.left()}
	}
	for nodes < o.basket.available(kind.group) && o.fillHost(copies, kind) != nil {
		nodes++
	}
	return podsLeft(copies), nodes
}

// fillHost adds a node and gives it one pod of each batch in turn, so that those that draw others leave them room.
// It returns nil, and adds nothing, if none fits.
func (o *order) fillHost(set []*batch, kind *offering) *model.Node {
	mark := o.model.Mark()
	node := o.model.AddNode(kind.Template)
	for placed := 1; placed > 0; {
		placed = 0
		for _, b := range set {
			placed += placeOn(o.model, b, node, 1)
		}
	}
	if len(node.Visitors()) == 0 {
		o.model.Rollback(mark)
		return nil
	}
	return node
}
