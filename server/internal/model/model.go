// Package model is a cluster as kube-scheduler's filters see it.
//
// The model changes by increments and is never rebuilt. A what-if is a Mark, any number of
// placements, and a Rollback, and costs what it changes. Nothing in it depends on the order in
// which the cluster was learned.
package model

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/volumes"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/work"
)

// Model is one cluster. One goroutine at a time may use it.
type Model struct {
	// DaemonsVersion rises when a DaemonSet changes.
	DaemonsVersion uint64
	// DemandDigest changes with what any workload asks for, and with the pods that no replica count explains.
	DemandDigest uint64
	// load is the sum of the pods' sizes.
	load int64

	resourceIDs   map[string]Resource
	resourceNames []string

	classes map[string]*Class
	// byPriority holds the classes, without their variants.
	byPriority map[int32]map[*Class]struct{}
	pods       podTable
	unbound    []*Pod

	// nodes also holds stand-ins for nodes that pods name and that have not arrived.
	nodes  map[string]*Node
	roster roster
	// changed holds the nodes whose version is above takenVersion.
	changed                    []*Node
	nodesVersion, takenVersion uint64

	workloads  map[string]*Workload
	short      map[*Workload]struct{}
	objects    map[objectKey]*plimsollv1.Object
	namespaces map[string]map[string]string
	budgets    map[objectKey]*Budget
	quotas     map[string]map[string]*corev1.ResourceQuota

	// requests holds the workloads that are capacity requests, and members the classes by their PodGroup and their Request.
	requests  map[*Workload]bool
	members   map[string]map[*Class]bool
	podGroups map[string]*PodGroup

	platforms  platforms
	shapes     shapeTable
	placements shared[*placement]
	anywhere   *placement
	index      podIndex
	keys       map[string]*topologyKey
	zone       *topologyKey
	topologies shared[*topology]
	spreads    []*topology

	devices *devices.Store
	volumes *volumes.Store
	// claimsVersion rises when a storage or DRA object changes, which outdates each pod's resolved claims.
	claimsVersion uint64

	// freed counts the times that a what-if has taken pods off a node.
	freed int
	log   []entry
	added int32
	spare []addedNode

	meter *work.Meter
}

// New returns an empty cluster.
func New() *Model {
	m := &Model{
		resourceIDs:   map[string]Resource{"cpu": CPU, "memory": Memory, "pods": PodSlots},
		resourceNames: []string{"cpu", "memory", "pods"},

		classes:    map[string]*Class{},
		byPriority: map[int32]map[*Class]struct{}{},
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
	m.zone = m.topologyKey(corev1.LabelTopologyZone)
	m.anywhere = m.acquirePlacement(&corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}})
	return m
}

// SetMeter has the model count its work. A model that the meter has stopped must be dropped.
func (m *Model) SetMeter(meter *work.Meter) { m.meter, m.devices.Meter = meter, meter }

// Meter returns what counts the model's work, or nil.
func (m *Model) Meter() *work.Meter { return m.meter }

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
