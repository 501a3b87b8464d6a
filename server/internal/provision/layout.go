package provision

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// A layout is what the last pass put on a node that has no pod yet. The solver packs tighter than first fit does,
// so without it the next pass could find the same nodes too few and order more.

func (p *Provisioner) hasLayouts(s *Supply) bool {
	for id, order := range p.orders {
		if g := p.inventory.Group(id); g != nil && len(order.Layouts) > 0 && len(s.emptyNodes(g)) > 0 {
			return true
		}
	}
	return false
}

// emptyNodes returns a group's nodes that no pod has reached: those that are ready, and then those on their way.
func (s *Supply) emptyNodes(g *inventory.Group) (nodes []*model.Node) {
	for _, n := range g.Nodes {
		if n.State == inventory.Ready && n.Reschedulable == 0 {
			nodes = append(nodes, n.Node)
		}
	}
	return append(nodes, s.groups[g.Index].arrivals...)
}

func (p *Provisioner) recordLayouts(s *Supply, batches []*placement.Batch) {
	for id, order := range p.orders {
		order.Layouts = nil
		p.keep(id, order)
	}
	if !slices.ContainsFunc(batches, func(b *placement.Batch) bool { return b.Need().Key != batches[0].Need().Key }) {
		return
	}
	layouts := map[*model.Node][]stored.PodCount{}
	for _, b := range batches {
		digest := reason.Digest(b.Need().Key.Value())
		for _, l := range b.Landings {
			if l.Node.Wire == nil || l.Node.Reschedulable == 0 {
				layouts[l.Node] = append(layouts[l.Node], stored.PodCount{Need: digest, Count: l.Count})
			}
		}
	}
	if len(layouts) == 0 {
		return
	}
	var nodes []*model.Node
	for _, g := range p.inventory.Groups {
		nodes = append(nodes, s.emptyNodes(g)...)
	}
	for _, node := range append(nodes, s.Ordered...) {
		if layout := layouts[node]; layout != nil {
			order := p.orders[node.GroupID]
			order.Layouts = append(order.Layouts, layout)
			p.keep(node.GroupID, order)
		}
	}
}

func (p *Provisioner) followLayouts(s *Supply, batches []*placement.Batch) {
	byNeed := map[uint64][]*placement.Batch{}
	for _, b := range batches {
		if digest := reason.Digest(b.Need().Key.Value()); b.Nominated == nil {
			byNeed[digest] = append(byNeed[digest], b)
		}
	}
	for _, g := range p.inventory.Groups {
		nodes, layouts := s.emptyNodes(g), p.orders[g.ID].Layouts
		// Nodes arrive in the order in which they were ordered, so the last layouts are of the nodes still empty.
		for i := 1; i <= min(len(nodes), len(layouts)); i++ {
			for _, entry := range layouts[len(layouts)-i] {
				byNeed[entry.Need] = placement.PlaceSome(p.model, byNeed[entry.Need], nodes[len(nodes)-i], entry.Count)
			}
		}
	}
}
