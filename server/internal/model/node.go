package model

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/volumes"
)

// Node is a real node, or one that a what-if has added from a Template.
type Node struct {
	// Free is what is left of Allocatable. It is negative on an overcommitted node.
	Free Amounts
	// free backs Free on most nodes. It and the fields up to ownLook are all that a search for room reads of most nodes.
	free [builtInResources + 1]int64
	// Fenced is set on a node that a what-if is draining or has hidden. It takes no pod.
	Fenced bool
	// excused is set on a fenced node whose pods may wait until it is gone. It is no host to a spread.
	excused bool
	// overlooked is set on a node that opens no domain to any spread.
	overlooked bool
	// joined tells whether the node and its pods are counted in the topologies.
	joined bool
	// touched is the length of the undo log after the node's latest entry in it.
	touched Mark
	Devices *devices.Host
	*look
	// ownLook backs a real node's look. Added nodes share their template's.
	ownLook look

	// ID is a real node's index in tables, and is later given to another. It depends on history, so it must decide nothing.
	ID int32
	// serial numbers an added node from 1. It is zero for a real one.
	serial      int32
	Allocatable Amounts
	// GroupID is the planner's to set. It confines the pods of Spare.
	GroupID string

	Name string
	// Wire is nil for an added node.
	Wire *plimsollv1.Node
	// Pods are those really bound here, in no order.
	Pods []*Pod
	// Reschedulable counts those of them that are no daemons.
	Reschedulable int
	// Simulated are those that a what-if has placed here.
	Simulated []SimulatedPod
	// daemons is how many of them an added node came with.
	daemons int
	// holders are the pods now on the node that have host ports or volumes.
	holders []*Pod
	Drivers *volumes.Host
	// Version rises when the node, its drivers, its devices or its daemon pods change. No two real nodes have the same.
	Version uint64
}

// SimulatedPod is a pod, or several alike, that a what-if has placed.
type SimulatedPod struct {
	Pod   *Pod
	Count int
}

// look is what the nodes of one template have in common.
type look struct {
	object *corev1.Node
	// offering is the ID of the template's entry in a catalogue.
	offering string
	// shape is the node's class for static filters. It holds while generation is the shape table's.
	shape      int32
	generation uint32
	// domains holds the node's domain by topology key, each looked up when first needed.
	domains      []domain
	firstDomains [4]domain
}

// Labels returns the node's labels.
func (n *Node) Labels() map[string]string { return n.object.Labels }

// Taints returns the taints that keep pods off the node.
func (n *Node) Taints() []corev1.Taint { return n.object.Spec.Taints }

// Closed reports whether the node turns away pods that a new node of its template, which may be nil, would take.
func (n *Node) Closed(t *Template) bool {
	return n.object.Spec.Unschedulable || (t != nil && slices.ContainsFunc(n.Taints(), func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(t.node.Taints(), func(own corev1.Taint) bool { return own.MatchTaint(&taint) })
	}))
}

// AppendReschedulable appends the pods that are no daemons. A loop this short waits for all their cache misses
// at once, so callers with more to do for each pod gather them first.
func (n *Node) AppendReschedulable(list []*Pod) []*Pod {
	for _, pod := range n.Pods {
		if !pod.Daemon() {
			list = append(list, pod)
		}
	}
	return list
}

// residents yields the pods now on the node, with their numbers.
func (n *Node) residents() iter.Seq2[*Pod, int] {
	return func(yield func(*Pod, int) bool) {
		for _, pod := range n.Pods {
			if !pod.unscheduled && !yield(pod, 1) {
				return
			}
		}
		for _, entry := range n.Simulated {
			if !yield(entry.Pod, entry.Count) {
				return
			}
		}
	}
}

// HardTaints converts the taints that keep pods off a node.
func HardTaints(taints []*plimsollv1.Taint) []corev1.Taint {
	var hard []corev1.Taint
	for _, taint := range taints {
		if effect := corev1.TaintEffect(taint.GetEffect()); effect == corev1.TaintEffectNoSchedule || effect == corev1.TaintEffectNoExecute {
			hard = append(hard, corev1.Taint{Key: taint.GetKey(), Value: taint.GetValue(), Effect: effect})
		}
	}
	return hard
}

func (m *Model) setNode(wire *plimsollv1.Node) error {
	if wire.GetName() == "" {
		return errors.New("name: is required")
	}
	allocatable, err := m.ParseAmounts(wire.GetAllocatable())
	if err != nil {
		return fmt.Errorf("allocatable: %w", err)
	}
	object := &corev1.Node{}
	object.Name, object.Labels = wire.GetName(), wire.GetLabels()
	object.Spec.Taints, object.Spec.Unschedulable = HardTaints(wire.GetTaints()), wire.GetUnschedulable()
	object.Status.DeclaredFeatures = wire.GetDeclaredFeatures()

	node := m.nodeNamed(wire.GetName())
	if node.Wire == nil || !sameLook(node.object, object) {
		m.unlook(node)
		m.platforms.note(object.Labels)
		node.look, node.ownLook = &node.ownLook, look{object: object}
		node.domains = node.firstDomains[:0]
		m.join(node)
	}
	node.Free.Add(m.Requests(node.Allocatable), -1)
	node.Free.Add(m.Requests(allocatable), 1)
	node.Wire, node.Allocatable = wire, allocatable
	m.roster.noteRoom(node)
	m.noteChange(node)
	return nil
}

func sameLook(a, b *corev1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && slices.Equal(a.Spec.Taints, b.Spec.Taints) &&
		a.Spec.Unschedulable == b.Spec.Unschedulable && slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures)
}

func (m *Model) removeNode(name string) {
	node := m.Node(name)
	if node == nil {
		return
	}
	m.unlook(node)
	node.Wire = nil
	m.noteChange(node)
	m.forgetIfUnused(node)
}

func (m *Model) unlook(node *Node) {
	if node.look != nil {
		m.leave(node)
		m.releaseDomains(node.look)
		node.look = nil
	}
}

func (m *Model) nodeNamed(name string) *Node {
	node := m.nodes[name]
	if node == nil {
		node = &Node{Name: name}
		node.Free = node.free[:builtInResources]
		m.nodes[name] = node
		m.roster.enter(node)
	}
	return node
}

func (m *Model) forgetIfUnused(node *Node) {
	if node.Wire == nil && len(node.Pods) == 0 {
		delete(m.nodes, node.Name)
		m.roster.forget(node)
	}
}

// noteChange also picks up the node's devices and drivers, which can arrive before or after it.
func (m *Model) noteChange(node *Node) {
	if node == nil {
		return
	}
	if node.Version <= m.takenVersion {
		m.changed = append(m.changed, node)
	}
	m.nodesVersion++
	node.Version, node.Devices, node.Drivers = m.nodesVersion, m.devices.Host(node.Name), m.volumes.Host(node.Name)
	m.redraw(node)
}

// TakeChangedNodes returns, once each, the nodes whose Version has risen since the last call.
// Those with no Wire have left, or have yet to arrive.
func (m *Model) TakeChangedNodes() (changed []*Node) {
	changed, m.changed, m.takenVersion = m.changed, nil, m.nodesVersion
	return changed
}
