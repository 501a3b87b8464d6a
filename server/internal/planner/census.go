package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// census is where each node and instance stands. A group is counted again when it or one of its nodes
// changes, or when one of its timers runs out, but not when only pods do.
type census struct {
	// expires is when the first of the rolls does.
	expires time.Time
	// templates is the version of what all templates share, as last counted.
	templates uint64
	// members is by node ID, and has gaps. Unusable is set for all but the ready nodes.
	members  []*member
	unusable []bool
	// strays are the nodes that match no instance.
	strays roll
	// outgoing are the nodes that are draining or leaving, by name.
	outgoing []*member
	nodes    int
	// managed counts the nodes of groups, and unready those of them. Other nodes say nothing of how many can be spared.
	managed, unready int
	limits           []limit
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
	// outside are the instances with no node that the target does not count.
	outside []*instance
	// dying counts the instances with no node that are being deleted.
	dying int
	// spare is how many working nodes the group can lose before it is at its minimum.
	spare int
}

func (c *census) member(node *model.Node) *member { return c.members[node.ID] }

// unhealthy reports whether so much of the cluster is unready that the fault is unlikely to be the nodes'.
func (c *census) unhealthy() bool {
	const mostNodes, mostPercent = 3, 45
	return c.unready > mostNodes && c.unready*100 > c.managed*mostPercent
}

func (p *Planner) memberNamed(name string) *member {
	if node := p.model.Node(name); node != nil {
		return p.census.member(node)
	}
	return nil
}

// dropCensus has the next census start from nothing.
func (p *Planner) dropCensus() {
	if p.census != nil {
		for _, m := range p.census.members {
			if m != nil {
				m.retire()
			}
		}
	}
	p.census = nil
}

func (p *Planner) refreshCensus() {
	revision := p.templates.Revision
	defer func() {
		if p.templates.Revision != revision {
			p.lessons.ZoneLabels, p.learned = p.templates.ZoneLabels(), ""
		}
	}()
	p.matchNodes()
	c := p.census
	straysDue := c.strays.due(p.now)
	var due []*group
	for _, g := range p.groups {
		// The strays decide whether an instance with no node is doomed or disputed, and whether an order may be cancelled.
		if g.roll.due(p.now) || c.templates != p.templates.Version() || (straysDue && len(g.doomed)+len(g.disputed)+g.unbuilt > 0) {
			due = append(due, g)
		}
	}
	if c.templates = p.templates.Version(); len(due) == 0 && !straysDue {
		return
	}
	if p.unsearched = true; straysDue {
		c.strays.call(p.now)
		p.classifyAll(&c.strays)
	}
	p.recount(due)
	c.sum(p.groups)
	p.estimateCosts()
	p.measureLimits(due)
}

func (p *Planner) recount(groups []*group) {
	for _, g := range groups {
		g.roll.call(p.now)
		g.pairInstances()
	}
	p.refreshTemplates(groups)
	maps.DeleteFunc(p.timers.Started, func(name string, _ bool) bool {
		m := p.memberNamed(name)
		return m == nil || !p.young(m)
	})
	for _, g := range groups {
		p.countMembers(g)
		p.countInstances(g)
		p.reviewBackoff(g)
		p.reviewZones(g)
	}
}

// sum adds the rolls up.
func (c *census) sum(groups []*group) {
	c.expires, c.outgoing, c.managed, c.unready = time.Time{}, nil, 0, 0
	add := func(r *roll) {
		c.expires, c.outgoing = earlier(c.expires, r.expires), append(c.outgoing, r.outgoing...)
	}
	add(&c.strays)
	for _, g := range groups {
		add(&g.roll)
		c.managed, c.unready = c.managed+len(g.roll.members), c.unready+g.roll.unready
	}
	c.nodes = c.managed + len(c.strays.members)
	slices.SortFunc(c.outgoing, compareMembers)
}

func (p *Planner) countMembers(g *group) {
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
			if p.young(m) {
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
