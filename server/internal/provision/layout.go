package provision

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// A layout is what the last pass put on a node that has no pod yet. The solver packs tighter than first fit does,
// so without it the next pass could find the same nodes too few and order more.

// layoutKey is equal for the batches whose pods can take each other's places.
func layoutKey(b *placement.Batch) uint64 {
	if b.Class().FreeOfInterPodRules() {
		return reason.Digest(b.Need().Key.Value())
	}
	return reason.Digest(b.Need().Key.Value(), b.Class().ID)
}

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
		order.Layouts, order.Zones, order.Offerings = nil, nil, nil
		p.keep(id, order)
	}
	// First fit finds the same places again for pods that are all alike.
	if !mixed(batches) {
		return
	}
	layouts := map[*model.Node][]stored.PodCount{}
	for _, b := range batches {
		digest := layoutKey(b)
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
			if p.inventory.Group(node.GroupID).SpansZones() {
				order.Zones = append(order.Zones, node.Labels()[corev1.LabelTopologyZone])
			}
			if p.inventory.Group(node.GroupID).HasCatalogue() {
				order.Offerings = append(order.Offerings, p.offeringOf(node).ID)
			}
			p.keep(node.GroupID, order)
		}
	}
}

// followLayouts puts the pods where the last pass had them. Node by node is not an order that a spread allows,
// so spreads are checked afterwards, and pod by pod only if the whole no longer meets them.
func (p *Provisioner) followLayouts(s *Supply, batches []*placement.Batch) {
	checkpoint := placement.NewCheckpoint(p.model, batches)
	enforce := checkpoint.WaiveSpreads()
	p.placeByLayouts(s, batches)
	if !enforce() {
		checkpoint.Restore()
		for before := -1; before != placement.PodsLeft(batches); {
			before = placement.PodsLeft(batches)
			p.placeByLayouts(s, batches)
		}
	}
}

// placeByLayouts gives each empty node what it still lacks of its layout.
func (p *Provisioner) placeByLayouts(s *Supply, batches []*placement.Batch) {
	type place struct {
		node *model.Node
		key  uint64
	}
	byKey, taken := map[uint64][]*placement.Batch{}, map[place]int{}
	for _, b := range batches {
		if key := layoutKey(b); b.Nominated == nil {
			byKey[key] = append(byKey[key], b)
			for _, l := range b.Landings {
				taken[place{l.Node, key}] += l.Count
			}
		}
	}
	for _, g := range p.inventory.Groups {
		for node, layout := range p.layoutsOf(s, g, byKey) {
			for _, entry := range layout {
				at := place{node, entry.Need}
				had := min(taken[at], entry.Count)
				if had > 0 {
					taken[at] -= had
				}
				byKey[entry.Need] = placement.PlaceSome(p.model, byKey[entry.Need], node, entry.Count-had)
			}
		}
	}
}

// layoutsOf yields each of a group's empty nodes with the layout that it is to follow.
func (p *Provisioner) layoutsOf(s *Supply, g *inventory.Group, byKey map[uint64][]*placement.Batch) iter.Seq2[*model.Node, []stored.PodCount] {
	if g.HasCatalogue() {
		return p.pairByOffering(g, s.emptyNodes(g), byKey)
	}
	return pairLayouts(s.emptyNodes(g), p.orders[g.ID])
}

// pairLayouts yields each of a group's empty nodes with a layout for its zone. Nodes arrive in the order in which
// they were ordered, so the last layouts are of the nodes still empty.
func pairLayouts(nodes []*model.Node, order stored.Order) iter.Seq2[*model.Node, []stored.PodCount] {
	return func(yield func(*model.Node, []stored.PodCount) bool) {
		zoned, next := len(order.Zones) == len(order.Layouts), map[string]int{}
		for _, node := range slices.Backward(nodes) {
			zone := ""
			if zoned {
				zone = node.Labels()[corev1.LabelTopologyZone]
			}
			at := len(order.Layouts) - 1 - next[zone]
			for at >= 0 && zoned && order.Zones[at] != zone {
				at--
			}
			next[zone] = len(order.Layouts) - at
			if at >= 0 && !yield(node, order.Layouts[at]) {
				return
			}
		}
	}
}
