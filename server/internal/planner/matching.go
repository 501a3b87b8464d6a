package planner

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// indexInstances starts the index, and so the census, from nothing.
func (p *Planner) indexInstances() {
	p.instances = make(map[string]*instance, len(p.instances))
	for _, g := range p.groups {
		for _, listed := range g.instances {
			p.instances[listed.providerID()] = listed
		}
	}
	p.dropCensus()
}

// relist takes in a group's new list of instances, and reports whether they are other ones.
// Those that the list begins and ends with as before, which as a rule is nearly all, keep their nodes.
func (p *Planner) relist(g *group) bool {
	old, wires := g.instances, g.wire.GetInstances()
	for len(old) > 0 && len(wires) > 0 && old[0].is(wires[0]) {
		old[0].update(wires[0])
		old, wires = old[1:], wires[1:]
	}
	from := len(g.instances) - len(old)
	for len(old) > 0 && len(wires) > 0 && old[len(old)-1].is(wires[len(wires)-1]) {
		old[len(old)-1].update(wires[len(wires)-1])
		old, wires = old[:len(old)-1], wires[:len(wires)-1]
	}
	if len(old)+len(wires) == 0 {
		return false
	}
	for _, listed := range old {
		if listed.delisted = true; p.instances[listed.providerID()] == listed {
			delete(p.instances, listed.providerID())
		}
	}
	fresh := make([]*instance, len(wires))
	for i, wire := range wires {
		fresh[i] = &instance{group: g}
		fresh[i].update(wire)
		p.instances[fresh[i].providerID()] = fresh[i]
	}
	g.instances, g.relisted = slices.Replace(g.instances, from, from+len(old), fresh...), true
	return true
}

// indexIsWhole is false if instances share a provider ID. Which of them is in the index then depends on the order of changes.
func (p *Planner) indexIsWhole() bool {
	count := 0
	for _, g := range p.groups {
		count += len(g.instances)
	}
	return count == len(p.instances)
}

// matchNodes gives each node a member, on the roll of its instance's group. It looks only at the nodes that have
// changed, and at those that a new list of instances may concern.
func (p *Planner) matchNodes() {
	changed := p.model.TakeChangedNodes()
	if p.census == nil {
		p.census, changed = &census{strays: roll{stale: true}}, p.model.Nodes()
		for _, g := range p.groups {
			g.roll = roll{group: g, stale: true, calls: g.roll.calls}
		}
	}
	for _, node := range changed {
		p.templates.LearnZoneLabels(node.Wire.GetLabels())
	}
	c := p.census
	for _, m := range append(c.admit(changed, p.model.NodeIDs()), p.unsettled()...) {
		if m.instance = nil; m.providerID != "" {
			m.instance = p.instances[m.providerID]
		}
		if m.instance == nil {
			m.node.Group, m.contested = "", false
			c.strays.take(m)
		} else {
			m.node.Group = m.instance.group.id
			m.instance.group.roll.take(m)
		}
	}
}

// unsettled returns the members that the groups' new lists of instances may concern.
func (p *Planner) unsettled() (members []*member) {
	if !slices.ContainsFunc(p.groups, func(g *group) bool { return g.relisted }) {
		return nil
	}
	members = slices.Clone(p.census.strays.members)
	for _, g := range p.groups {
		for i := 0; g.relisted && i < len(g.roll.members); i++ {
			if m := g.roll.members[i]; m.instance.delisted {
				members = append(members, m)
			}
		}
		g.relisted = false
	}
	return slices.DeleteFunc(members, (*member).retired)
}

// admit takes in the nodes that have come, gone or changed, and returns the members of those that are there.
func (c *census) admit(changed []*model.Node, ids int) (present []*member) {
	c.members = append(c.members, make([]*member, ids-len(c.members))...)
	c.unusable = append(c.unusable, make([]bool, ids-len(c.unusable))...)
	// Those that have left go first, as a new one may have been given the same ID.
	for _, node := range changed {
		if m := c.members[node.ID]; node.Wire == nil && m != nil && m.node == node {
			m.retire()
			c.members[node.ID] = nil
		}
	}
	for _, node := range changed {
		if node.Wire == nil {
			continue
		}
		if c.members[node.ID] == nil {
			c.members[node.ID] = &member{node: node, id: node.ID}
		}
		c.members[node.ID].identify()
		present = append(present, c.members[node.ID])
	}
	return present
}

// pairInstances gives each instance the first of the nodes that claim to be it.
func (g *group) pairInstances() {
	g.headcount = headcount{members: g.members[:0]}
	for _, listed := range g.instances {
		listed.member = nil
	}
	for _, m := range g.roll.members {
		first := m.instance.member
		if m.contested = first != nil; m.contested {
			first.contested = true
		} else {
			m.instance.member, g.members = m, append(g.members, m)
		}
	}
}
