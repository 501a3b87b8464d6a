package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// census is where each node and instance stands. It is taken again when a node or a group changes,
// or when a timer in it runs out, but not when only pods do.
type census struct {
	now              time.Time
	expires          time.Time
	version, daemons uint64
	// outdated is set once the groups have been read again and still have the same instances.
	outdated bool
	// members has an entry for each node, in the model's order.
	members []member
	// strays are the nodes that match no instance.
	strays []*member
	// outgoing are the nodes that are draining or leaving.
	outgoing []*member
	// usable are the ready nodes, and usableSlots their places among the members.
	usable      []*model.Node
	usableSlots []int
	unready     int
	limits      []limit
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
	last := &census{}
	if c := p.census; c != nil {
		due := c.outdated || (!c.expires.IsZero() && !c.expires.After(p.now))
		if !due && c.version == p.model.NodesVersion && c.daemons == p.model.DaemonsVersion {
			return
		}
		p.unsearched, last = true, c
	}
	c := &census{
		now: p.now, version: p.model.NodesVersion, daemons: p.model.DaemonsVersion,
		members: p.scratch.members, usable: last.usable[:0], usableSlots: last.usableSlots[:0],
	}
	p.census, p.scratch.members = c, last.members
	p.matchNodes(c, last.members)
	p.refreshTemplates(c)
	maps.DeleteFunc(p.timers.Started, func(name string, _ bool) bool {
		m := p.memberNamed(name)
		return m == nil || !p.young(c, m)
	})
	c.sortByState()
	for _, g := range p.groups {
		p.countMembers(c, g)
		p.countInstances(c, g)
		p.reviewBackoff(c, g)
	}
	p.estimateCosts()
	p.measureLimits(c)
}

func (c *census) sortByState() {
	c.usable, c.usableSlots = slices.Grow(c.usable, len(c.members)), slices.Grow(c.usableSlots, len(c.members))
	for i := range c.members {
		m := &c.members[i]
		switch m.state {
		case ready:
			c.usable, c.usableSlots = append(c.usable, m.node), append(c.usableSlots, i)
		case draining, leaving:
			c.outgoing = append(c.outgoing, m)
		case starting, unready:
		}
		if m.state == unready || (m.state == draining && !m.node.Wire.GetReady()) {
			c.unready++
		}
	}
}

// matchNodes takes the previous members if the groups' instances are still the same.
func (p *Planner) matchNodes(c *census, previous []member) {
	for _, g := range p.groups {
		g.headcount = headcount{members: g.members[:0]}
		for _, listed := range g.instances {
			listed.member, listed.contested = nil, false
		}
	}
	nodes := p.model.Nodes()
	c.members = zeroed(c.members, len(nodes))
	for i, node := range nodes {
		m := &c.members[i]
		m.identity = p.identify(node, previous)
		m.slot, node.Slot, node.Group = i, i, ""
		match := m.instance
		if match == nil {
			c.strays = append(c.strays, m)
			p.classify(c, m)
			continue
		}
		node.Group = match.group.id
		if match.member != nil {
			match.contested = true
			p.classify(c, m)
			continue
		}
		match.member = m
		match.group.members = append(match.group.members, m)
	}
}

func (p *Planner) countMembers(c *census, g *group) {
	for _, m := range g.members {
		g.states[m.state]++
		if m.instance.deleting {
			continue
		}
		if m.dead {
			g.dead++
		}
		if m.state == ready || m.state == starting || (m.state == unready && !m.dead) {
			g.spare++
		}
		id := m.instance.id
		switch entry, isAwaited := g.timers.Awaited[id]; {
		case m.state == starting:
			if !isAwaited {
				g.timers.Awaited[id] = awaited{Since: p.now, Untimed: true}
			}
		case m.lacks == "":
			if p.young(c, m) {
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
