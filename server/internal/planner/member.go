package planner

import (
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

type nodeState uint8

const (
	ready nodeState = iota
	starting
	unready
	draining
	// leaving is a node that someone else is deleting.
	leaving
)

// member is a node's entry in the census.
type member struct {
	identity
	// slot is its place in the census, and in a pass's marks.
	slot int
	// lacks says what a node that is not fully up is waiting for.
	lacks string
	state nodeState
	// dead is set on a node that has been unready for too long.
	dead bool
}

// identity is what one version of a node says. The next census takes it over: in a large cluster,
// every look at a node's message is a cache miss.
type identity struct {
	node     *model.Node
	version  uint64
	instance *instance
	created  time.Time
	// pinned is set if an annotation keeps the node.
	pinned bool
	// plain is set if the node is Ready, and neither drained nor deleted.
	plain bool
}

func (p *Planner) identify(node *model.Node, previous []member) identity {
	if slot := node.Slot; slot < len(previous) && previous[slot].node == node && previous[slot].version == node.Version {
		return previous[slot].identity
	}
	wire := node.Wire
	found := identity{
		node: node, version: node.Version, created: wire.GetCreateTime().AsTime(),
		pinned: drainrule.NodeBlocker(wire.GetAnnotations()) != nil,
		plain:  wire.GetReady() && wire.GetDrain() == nil && wire.GetDeleteTime() == nil,
	}
	if id := wire.GetProviderId(); id != "" {
		found.instance = p.instances[id]
	}
	return found
}

func (m *member) group() *group {
	if m.instance == nil {
		return nil
	}
	return m.instance.group
}

func (p *Planner) young(c *census, m *member) bool {
	return !c.reached(m.created.Add(p.waits.provision))
}

func (p *Planner) classify(c *census, m *member) {
	m.state, m.lacks, m.dead = ready, "", false
	newcomer := p.young(c, m) && !p.timers.Started[m.node.Name]
	if g := m.group(); g != nil {
		if _, awaited := g.timers.Awaited[m.instance.id]; newcomer || (awaited && !p.timers.Started[m.node.Name]) {
			m.lacks = p.stillLacks(c, g, m.node)
		}
		if m.plain && m.lacks == "" && !m.instance.deleting {
			return
		}
	}
	wire := m.node.Wire
	if !wire.GetReady() {
		m.state, m.lacks = unready, "it is not Ready"
		m.dead = !newcomer && c.reached(unreadySince(wire).Add(p.waits.unready))
	}
	switch {
	case wire.GetDrain() != nil:
		m.state = draining
	case wire.GetDeleteTime() != nil || (m.instance != nil && m.instance.deleting):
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
