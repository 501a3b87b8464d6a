package planner

import (
	"time"

	corev1 "k8s.io/api/core/v1"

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

// member is a node's entry in the census. It repeats what each count asks of the node's message:
// in a large cluster, every look at one is a cache miss.
type member struct {
	node *model.Node
	// version is the node's, as last identified.
	version  uint64
	roll     *roll
	instance *instance
	id       int32
	state    nodeState
	// dead is set on a node that has been unready for too long.
	dead bool
	// contested is set if several nodes claim to be its instance.
	contested bool
	// pinned is set if an annotation keeps the node.
	pinned bool
	// plain is set if the node is Ready, and neither drained nor deleted.
	plain bool
	// lacks says what a node that is not fully up is waiting for.
	lacks      string
	providerID string
	zone       string
	created    time.Time
}

func (m *member) identify() {
	wire := m.node.Wire
	m.version, m.providerID, m.created = m.node.Version, wire.GetProviderId(), wire.GetCreateTime().AsTime()
	m.zone = wire.GetLabels()[corev1.LabelTopologyZone]
	m.pinned = drainrule.NodeBlocker(wire.GetAnnotations()) != nil
	m.plain = wire.GetReady() && wire.GetDrain() == nil && wire.GetDeleteTime() == nil
}

// retire takes the member out of the census, in a way that those who still hold it can see.
func (m *member) retire() {
	m.roll.stale = true
	m.roll, m.version = nil, 0
}

// retired relies on no real node having version zero.
func (m *member) retired() bool { return m.version == 0 }

func compareMembers(a, b *member) int { return model.ByName(a.node, b.node) }

// group is nil for a stray.
func (m *member) group() *group { return m.roll.group }

func (p *Planner) young(m *member) bool {
	return !m.roll.reached(m.created.Add(p.waits.provision))
}

func (p *Planner) classifyAll(r *roll) {
	r.outgoing, r.unready = nil, 0
	for _, m := range r.members {
		p.classify(m)
		p.census.unusable[m.id] = m.state != ready
		if m.state == draining || m.state == leaving {
			r.outgoing = append(r.outgoing, m)
		}
		if m.state == unready || (m.state == draining && !m.node.Wire.GetReady()) {
			r.unready++
		}
	}
}

func (p *Planner) classify(m *member) {
	m.state, m.lacks, m.dead = ready, "", false
	newcomer := p.young(m) && !p.timers.Started[m.node.Name]
	if g := m.group(); g != nil {
		if _, awaited := g.timers.Awaited[m.instance.id]; newcomer || (awaited && !p.timers.Started[m.node.Name]) {
			var until time.Time
			m.lacks, until = g.templates.Missing(m.node, p.now)
			m.roll.reached(until)
		}
		if m.plain && m.lacks == "" && !m.instance.deleting {
			return
		}
	}
	wire := m.node.Wire
	if !wire.GetReady() {
		m.state, m.lacks = unready, "it is not Ready"
		m.dead = !newcomer && m.roll.reached(unreadySince(wire).Add(p.waits.unready))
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
