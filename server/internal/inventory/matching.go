package inventory

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// indexInstances starts the index, and so the matching, from nothing.
func (inv *Inventory) indexInstances() {
	inv.instances = make(map[string]*Instance, len(inv.instances))
	for _, g := range inv.Groups {
		for _, listed := range g.Instances {
			inv.instances[listed.ProviderID()] = listed
		}
	}
	inv.unmatch()
}

// relist takes in a group's new list of instances, and reports whether they are other ones.
// Those that the list begins and ends with as before, which as a rule is nearly all, keep their nodes.
func (inv *Inventory) relist(g *Group) bool {
	old, wires := g.Instances, g.Wire.GetInstances()
	for len(old) > 0 && len(wires) > 0 && old[0].is(wires[0]) {
		old[0].update(wires[0])
		old, wires = old[1:], wires[1:]
	}
	from := len(g.Instances) - len(old)
	for len(old) > 0 && len(wires) > 0 && old[len(old)-1].is(wires[len(wires)-1]) {
		old[len(old)-1].update(wires[len(wires)-1])
		old, wires = old[:len(old)-1], wires[:len(wires)-1]
	}
	if len(old)+len(wires) == 0 {
		return false
	}
	for _, listed := range old {
		listed.delisted = true
		if inv.instances[listed.ProviderID()] == listed {
			delete(inv.instances, listed.ProviderID())
		}
	}
	fresh := make([]*Instance, len(wires))
	for i, wire := range wires {
		fresh[i] = &Instance{Group: g}
		fresh[i].update(wire)
		inv.instances[fresh[i].ProviderID()] = fresh[i]
	}
	g.Instances = slices.Replace(g.Instances, from, from+len(old), fresh...)
	g.relisted = true
	return true
}

// indexIsWhole is false if instances share a provider ID. Which of them is in the index then depends on the order of changes.
func (inv *Inventory) indexIsWhole() bool {
	count := 0
	for _, g := range inv.Groups {
		count += len(g.Instances)
	}
	return count == len(inv.instances)
}

// unmatch has the next Refresh start from nothing.
func (inv *Inventory) unmatch() {
	for _, n := range inv.nodes {
		if n != nil {
			n.retire()
		}
	}
	inv.nodes, inv.Unusable, inv.matched = nil, nil, false
}

// matchNodes puts each node in the set of its instance's group. It looks only at the nodes that have
// changed, and at those that a new list of instances may concern.
func (inv *Inventory) matchNodes() {
	changed := inv.model.TakeChangedNodes()
	if !inv.matched {
		inv.matched, inv.requoted = true, true
		changed = inv.model.Nodes()
		inv.unmanaged = nodeSet{stale: true, counts: inv.unmanaged.counts}
		for _, g := range inv.Groups {
			g.set, g.spends = nodeSet{group: g, stale: true, counts: g.set.counts}, nil
		}
	}
	for _, n := range append(inv.admit(changed), inv.relistedNodes()...) {
		n.Instance = nil
		if n.providerID != "" {
			n.Instance = inv.instances[n.providerID]
		}
		if n.Instance == nil {
			n.GroupID, n.Contested = "", false
			inv.unmanaged.take(n)
		} else {
			n.GroupID = n.Instance.Group.ID
			n.Instance.Group.set.take(n)
		}
	}
}

// relistedNodes returns the nodes that the groups' new lists of instances may concern.
func (inv *Inventory) relistedNodes() []*Node {
	if !slices.ContainsFunc(inv.Groups, func(g *Group) bool { return g.relisted }) {
		return nil
	}
	nodes := slices.Clone(inv.unmanaged.nodes)
	for _, g := range inv.Groups {
		for i := 0; g.relisted && i < len(g.set.nodes); i++ {
			if n := g.set.nodes[i]; n.Instance.delisted {
				nodes = append(nodes, n)
			}
		}
		g.relisted = false
	}
	return slices.DeleteFunc(nodes, func(n *Node) bool { return n.Seen == 0 })
}

// admit takes in the nodes that have come, gone or changed, and returns those that are there.
func (inv *Inventory) admit(changed []*model.Node) (present []*Node) {
	added := inv.model.NodeIDs() - len(inv.nodes)
	inv.nodes = append(inv.nodes, make([]*Node, added)...)
	inv.Unusable = append(inv.Unusable, make([]bool, added)...)
	// Those that have left go first, as a new one may have been given the same ID.
	for _, node := range changed {
		if n := inv.nodes[node.ID]; node.Wire == nil && n != nil && n.Node == node {
			n.retire()
			inv.nodes[node.ID] = nil
		}
	}
	for _, node := range changed {
		if node.Wire == nil {
			continue
		}
		if inv.nodes[node.ID] == nil {
			inv.nodes[node.ID] = &Node{Node: node, id: node.ID}
		}
		inv.nodes[node.ID].read(inv.settings.Removal.InterruptionTaints)
		inv.templates.LearnZoneLabels(node.Labels())
		present = append(present, inv.nodes[node.ID])
	}
	return present
}

// pairInstances gives each instance the first of the nodes that claim to be it.
func (g *Group) pairInstances() {
	g.Counts = Counts{Nodes: g.Nodes[:0]}
	for _, listed := range g.Instances {
		listed.Node = nil
	}
	for _, n := range g.set.nodes {
		first := n.Instance.Node
		n.Contested = first != nil
		if n.Contested {
			first.Contested = true
		} else {
			n.Instance.Node = n
			g.Nodes = append(g.Nodes, n)
		}
	}
}
