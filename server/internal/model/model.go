// Package model is a cluster as kube-scheduler's filters see it.
//
// The model changes by increments and is never rebuilt. A what-if is a Mark, any number of
// placements, and a Rollback, and costs what it changes. Nothing in it depends on the order in
// which the cluster was learned.
package model

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/volumes"
)

// Model is one cluster. One goroutine at a time may use it.
type Model struct {
	// NodesVersion rises when a node, its drivers, its devices or its daemon pods change.
	NodesVersion uint64
	// DaemonsVersion rises when a DaemonSet changes.
	DaemonsVersion uint64
	// DemandDigest changes with what any workload asks for, and with the pods that no replica count explains.
	DemandDigest uint64

	resources resourceTable
	classes   map[string]*Class
	pods      podTable
	unbound   []*Pod
	// nodes also holds stand-ins for nodes that pods name and that have not arrived.
	nodes      map[string]*Node
	sorted     []*Node
	arrivals   []*Node
	departed   bool
	workloads  map[string]*Workload
	short      map[*Workload]struct{}
	objects    map[objectKey]*plimsollv1.Object
	namespaces map[string]map[string]string
	budgets    map[objectKey]*Budget
	quotas     map[string]map[string]*corev1.ResourceQuota

	shapes     shapeTable
	placements shared[*placement]
	anywhere   *placement
	index      podIndex
	keys       map[string]*topologyKey
	topologies shared[*topology]
	spreads    []*topology

	devices *devices.Store
	volumes *volumes.Store
	// claimsVersion rises when a storage or DRA object changes, which outdates each pod's resolved claims.
	claimsVersion uint64

	log   []entry
	added int32
	spare []addedNode
}

// New returns an empty cluster.
func New() *Model {
	m := &Model{
		resources:  newResourceTable(),
		classes:    map[string]*Class{},
		nodes:      map[string]*Node{},
		workloads:  map[string]*Workload{},
		short:      map[*Workload]struct{}{},
		objects:    map[objectKey]*plimsollv1.Object{},
		namespaces: map[string]map[string]string{},
		budgets:    map[objectKey]*Budget{},
		quotas:     map[string]map[string]*corev1.ResourceQuota{},
		shapes:     shapeTable{generation: 1, readKeys: map[string]bool{}, ids: map[string]int32{}},
		index:      newPodIndex(),
		keys:       map[string]*topologyKey{},
		devices:    devices.NewStore(),
		volumes:    volumes.NewStore(),
	}
	m.anywhere = m.acquirePlacement(&corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}})
	return m
}

// Nodes returns the real nodes, ordered by name. The caller must not change the list.
func (m *Model) Nodes() []*Node {
	if m.departed {
		gone := func(node *Node) bool { return node.Wire == nil }
		m.sorted, m.arrivals = slices.DeleteFunc(slices.Clone(m.sorted), gone), slices.DeleteFunc(m.arrivals, gone)
		m.departed = false
	}
	if len(m.arrivals) > 0 {
		byName := func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) }
		slices.SortFunc(m.arrivals, byName)
		merged, rest := make([]*Node, 0, len(m.sorted)+len(m.arrivals)), m.sorted
		for _, node := range m.arrivals {
			at, _ := slices.BinarySearchFunc(rest, node, byName)
			merged, rest = append(append(merged, rest[:at]...), node), rest[at:]
		}
		// A node that left and came back in between is in both lists.
		m.sorted, m.arrivals = slices.Compact(append(merged, rest...)), nil
	}
	return m.sorted
}

// Node returns a real node, or nil.
func (m *Model) Node(name string) *Node {
	if node := m.nodes[name]; node != nil && node.Wire != nil {
		return node
	}
	return nil
}

// Pod returns a pod, or nil.
func (m *Model) Pod(key string) *Pod { return m.pods.get(key) }

// PodCount returns the number of pods.
func (m *Model) PodCount() int { return m.pods.count }

// Unbound returns the pods that have no node, in no order. The caller must not change the list.
func (m *Model) Unbound() []*Pod { return m.unbound }

// Class returns a pod class or a variant of one, or nil.
func (m *Model) Class(id string) *Class {
	if base, _, isVariant := strings.Cut(id, variantMark); isVariant && m.classes[base] != nil {
		return m.classes[base].variants[id]
	}
	return m.classes[id]
}

// Size returns the number of things that the model holds.
func (m *Model) Size() int {
	return m.pods.count + len(m.classes) + len(m.nodes) + len(m.workloads) + len(m.objects)
}

// DeviceBackedResources returns the extended resources that device classes stand in for.
func (m *Model) DeviceBackedResources() []string { return m.devices.ExtendedResources() }
