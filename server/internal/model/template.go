package model

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/volumes"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/work"
)

// newNodeName stands for the name of a node yet to come, which no pod can know.
const newNodeName = "plimsoll-new-node"

// nodesPerSlab is how many added nodes share one allocation.
const nodesPerSlab = 64

// addedNode brings along room for its first simulated pod.
type addedNode struct {
	Node
	simulated [1]SimulatedPod
}

// NodeSpec describes the nodes of a group.
type NodeSpec struct {
	Labels       map[string]string
	Taints       []corev1.Taint
	Allocatable  map[string]string
	Devices      devices.Blueprint
	AttachLimits map[string]int32
	Features     []string
	// Overhead is what a node's own pods request beyond what the DaemonSets explain.
	Overhead map[string]string
}

// Template is a NodeSpec made ready to add nodes from. It holds until the DaemonSets change.
type Template struct {
	// Allocatable is a new node's, and Room what is left of it once its daemons run.
	Allocatable, Room Amounts
	// Devices are a new node's.
	Devices *devices.Host
	// Cramped is set if a daemon that belongs on the node is left out for lack of room.
	Cramped bool

	node    Node
	daemons []*Class
}

// NewTemplate works out which of the daemons land on a group's nodes.
func (m *Model) NewTemplate(group string, spec *NodeSpec, daemons []*Class) (*Template, error) {
	m.meter.Spend(work.Interval)
	allocatable, err := m.ParseAmounts(spec.Allocatable)
	if err != nil {
		return nil, err
	}
	overhead, err := m.ParseAmounts(spec.Overhead)
	if err != nil {
		return nil, err
	}
	object := &corev1.Node{}
	object.Name, object.Labels = newNodeName, map[string]string{}
	maps.Copy(object.Labels, spec.Labels)
	object.Labels[corev1.LabelHostname] = newNodeName
	object.Spec.Taints, object.Status.DeclaredFeatures = spec.Taints, spec.Features

	m.platforms.note(object.Labels)

	t := &Template{Allocatable: allocatable, Devices: devices.NewHost(spec.Devices, newNodeName)}
	t.node = Node{
		ID: -1, Name: newNodeName, GroupID: group, look: &look{object: object},
		Allocatable: allocatable, Free: slices.Clone(allocatable), Drivers: &volumes.Host{Limits: spec.AttachLimits},
	}
	t.node.Free.Add(m.Requests(overhead), -1)
	t.Room = slices.Clone(t.node.Free)
	for _, c := range daemons {
		switch {
		case m.verdict(c.Need.placement, t.node.look) != judged:
		case !t.Room.holds(c.Need.Requests):
			// A daemon that asks for equipment is not meant for the nodes that have none.
			t.Cramped = t.Cramped || !slices.ContainsFunc(c.Need.Requests, func(r Request) bool { return allocatable.Of(r.Resource) == 0 })
		default:
			t.daemons = append(t.daemons, c)
			t.Room.Add(c.Need.Requests, -1)
		}
	}
	return t, nil
}

// Labels returns a new node's labels.
func (t *Template) Labels() map[string]string { return t.node.Labels() }

// SetOffering names the entry of a catalogue that the template is for.
func (t *Template) SetOffering(id string) { t.node.offering = id }

// OfferingID returns that name for a node that was added from such a template, and is otherwise empty.
func (n *Node) OfferingID() string { return n.offering }

// Origin names the node's group, and its offering if it was added from a catalogue.
func (n *Node) Origin() string {
	if n.offering == "" {
		return n.GroupID
	}
	return n.offering + " in " + n.GroupID
}

// AttachLimits returns the most volumes that a new node can attach, by CSI driver.
func (t *Template) AttachLimits() map[string]int32 { return t.node.Drivers.Limits }

// Admits reports whether an empty node of the template passes the pod's static filters and has the room.
func (m *Model) Admits(t *Template, pod *Pod) bool {
	return t.Room.holds(pod.Need.Requests) && m.Suits(t, pod)
}

// Suits is Admits, whatever the pod's size.
func (m *Model) Suits(t *Template, pod *Pod) bool {
	need := pod.Need
	return m.verdict(need.placement, t.node.look) == judged && (need.Group == "" || need.Group == t.node.GroupID)
}

// AddNode adds a node, with its daemons, to the what-if.
func (m *Model) AddNode(t *Template) *Node {
	if len(m.spare) == 0 {
		m.spare = make([]addedNode, nodesPerSlab)
	}
	room := &m.spare[0]
	m.spare = m.spare[1:]
	node := &room.Node
	m.added++
	*node = t.node
	node.serial, node.Free, node.Devices = m.added, append(node.free[:0], t.node.Free...), t.Devices.Twin()
	node.Simulated = room.simulated[:0]
	m.join(node)
	m.record(added, node, nil)
	for _, c := range t.daemons {
		if c.hasDevices {
			m.Place(Replica(c, nil), node, 1)
		} else {
			m.Assume(c.standIn(), node, 1)
		}
	}
	node.daemons = len(node.Simulated)
	return node
}

// standIn returns one pod that can stand for any number of a class's replicas.
func (c *Class) standIn() *Pod {
	if c.replica == nil {
		c.replica = Replica(c, nil)
	}
	return c.replica
}

// Scheduled returns the simulated pods that are not an added node's daemons.
func (n *Node) Scheduled() []SimulatedPod { return n.Simulated[n.daemons:] }

// SameDaemons reports whether the nodes of two templates run the same DaemonSets.
func (t *Template) SameDaemons(other *Template) bool { return slices.Equal(t.daemons, other.daemons) }
