package planner

import (
	"maps"
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// census is where each node and instance stands. It is taken again when a node or a group changes,
// or when a timer in it runs out, but not when only pods do.
type census struct {
	now              time.Time
	expires          time.Time
	version, daemons uint64
	// members has an entry for each node, in the model's order.
	members []member
	// strays are the nodes that match no instance.
	strays  []*member
	unready int
	limits  []limit
}

type nodeState uint8

const (
	ready nodeState = iota
	starting
	unready
	draining
	// leaving is a node that someone else is deleting.
	leaving
)

type member struct {
	node *model.Node
	// instance is the match for the node at that version.
	instance *instance
	version  uint64
	// lacks says what a node that is not fully up is waiting for.
	lacks string
	state nodeState
	// dead is set on a node that has been unready for too long.
	dead bool
}

func (m *member) group() *group {
	if m.instance == nil {
		return nil
	}
	return m.instance.group
}

// headcount is a group's part of the census.
type headcount struct {
	members []*member
	states  [leaving + 1]int
	dead    int
	// upcoming is the number of nodes that are ordered, have not registered, and are still expected.
	upcoming int
	// unbuilt is the part of the target that has no instance.
	unbuilt int
	// doomed are the instances that will never be nodes, and disputed those that a stray node might be.
	doomed, disputed []*instance
	// dying counts the instances with no node that are being deleted.
	dying int
	// spare is how many working nodes the group can lose before it is at its minimum.
	spare int
}

func (c *census) member(node *model.Node) *member { return &c.members[node.Slot] }

// reached reports whether a moment has come, and otherwise lets the census expire then.
func (c *census) reached(moment time.Time) bool {
	if moment.After(c.now) {
		c.expires = earlier(c.expires, moment)
		return false
	}
	return true
}

// unhealthy reports whether so much of the cluster is unready that the fault is unlikely to be the nodes'.
func (c *census) unhealthy() bool {
	const mostNodes, mostPercent = 3, 45
	return c.unready > mostNodes && c.unready*100 > len(c.members)*mostPercent
}

func (p *Planner) memberNamed(name string) *member {
	if node := p.model.Node(name); node != nil {
		return p.census.member(node)
	}
	return nil
}

func (p *Planner) refreshCensus() {
	var previous []member
	if c := p.census; c != nil {
		due := !c.expires.IsZero() && !c.expires.After(p.now)
		if !due && c.version == p.model.NodesVersion && c.daemons == p.model.DaemonsVersion {
			return
		}
		p.unsearched, previous = true, c.members
	}
	c := &census{now: p.now, version: p.model.NodesVersion, daemons: p.model.DaemonsVersion}
	p.census = c
	p.matchNodes(c, previous)
	p.refreshTemplates(c)
	maps.DeleteFunc(p.timers.Started, func(name string, _ bool) bool {
		node := p.model.Node(name)
		return node == nil || !p.young(c, node)
	})
	for i := range c.members {
		if m := &c.members[i]; !m.node.Wire.GetReady() && m.state != starting && m.state != leaving {
			c.unready++
		}
	}
	for _, g := range p.groups {
		p.countMembers(c, g)
		p.countInstances(c, g)
		p.reviewBackoff(c, g)
	}
	p.estimateCosts()
	p.measureLimits(c)
}

// matchNodes takes the previous members if the groups are still the same.
func (p *Planner) matchNodes(c *census, previous []member) {
	for _, g := range p.groups {
		g.headcount = headcount{members: make([]*member, 0, len(g.members))}
		for _, listed := range g.instances {
			listed.member, listed.contested = nil, false
		}
	}
	nodes := p.model.Nodes()
	c.members = make([]member, len(nodes))
	for i, node := range nodes {
		m, match := &c.members[i], p.instanceOf(node, previous)
		m.node, m.version, node.Slot, node.Group = node, node.Version, i, ""
		if match == nil {
			c.strays = append(c.strays, m)
			p.classify(c, m)
			continue
		}
		m.instance, node.Group = match, match.group.id
		if match.member != nil {
			match.contested = true
			p.classify(c, m)
			continue
		}
		match.member = m
		match.group.members = append(match.group.members, m)
	}
}

func (p *Planner) instanceOf(node *model.Node, previous []member) *instance {
	if slot := node.Slot; slot < len(previous) && previous[slot].node == node && previous[slot].version == node.Version {
		return previous[slot].instance
	}
	if id := node.Wire.GetProviderId(); id != "" {
		return p.instances[id]
	}
	return nil
}

func (p *Planner) young(c *census, node *model.Node) bool {
	return !c.reached(node.Wire.GetCreateTime().AsTime().Add(p.waits.provision))
}

func (p *Planner) classify(c *census, m *member) {
	wire := m.node.Wire
	m.state, m.lacks, m.dead = ready, "", false
	newcomer := p.young(c, m.node) && !p.timers.Started[m.node.Name]
	if g := m.group(); g != nil && !p.timers.Started[m.node.Name] {
		if _, awaited := g.timers.Awaited[m.instance.wire.GetId()]; newcomer || awaited {
			m.lacks = p.stillLacks(c, g, m.node)
		}
	}
	if !wire.GetReady() {
		m.state, m.lacks = unready, "it is not Ready"
		m.dead = !newcomer && c.reached(unreadySince(wire).Add(p.waits.unready))
	}
	switch {
	case wire.GetDrain() != nil:
		m.state = draining
	case wire.GetDeleteTime() != nil || (m.instance != nil && m.instance.deleting()):
		m.state = leaving
	case newcomer && m.lacks != "":
		m.state = starting
	}
}

func unreadySince(wire *plimsollv1.Node) time.Time {
	changed, created := wire.GetReadyChangeTime().AsTime(), wire.GetCreateTime().AsTime()
	if changed.After(created) {
		return changed
	}
	return created
}

func (p *Planner) countMembers(c *census, g *group) {
	for _, m := range g.members {
		g.states[m.state]++
		if m.instance.deleting() {
			continue
		}
		if m.dead {
			g.dead++
		}
		if m.state == ready || m.state == starting || (m.state == unready && !m.dead) {
			g.spare++
		}
		id := m.instance.wire.GetId()
		switch entry, isAwaited := g.timers.Awaited[id]; {
		case m.state == starting:
			if !isAwaited {
				g.timers.Awaited[id] = awaited{Since: p.now, Untimed: true}
			}
		case m.lacks == "":
			if p.young(c, m.node) {
				p.timers.Started[m.node.Name] = true
			}
			if delete(g.timers.Awaited, id); isAwaited && !entry.Untimed && !entry.Blamed {
				p.delivered(g, entry.Since)
			}
		case isAwaited && m.state != draining && m.state != leaving:
			p.blame(g, id, "node "+m.node.Name+" did not start within "+p.waits.provision.String()+": "+m.lacks)
		}
	}
	g.spare = min(g.spare, g.target()) - g.minimum()
}
