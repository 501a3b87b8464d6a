// Package plannertest builds clusters for the planner's tests and benchmarks, and plays them on a fake clock.
//
// Group and App describe machines and pods tersely and turn into the messages that a controller
// would send. A World adds a cloud, a scheduler, replica controllers and a controller that carries
// plans out. None of them shares code with the planner's model, so they can judge it.
package plannertest

import (
	"cmp"
	"maps"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Labels and resources that fixtures share.
const (
	Zone       = corev1.LabelTopologyZone
	Host       = corev1.LabelHostname
	GroupLabel = "example.com/group"
	GPU        = "nvidia.com/gpu"
)

var (
	// Epoch is when every fixture begins: a Monday at noon.
	Epoch = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	// LongAgo is when the nodes and pods that a fixture starts with were created.
	LongAgo = Epoch.Add(-24 * time.Hour)
)

// Group describes a node group. By default it runs from 0 to 20 nodes of 4 CPU, 16Gi and 110 pods,
// which boot in a minute and have no price. Its nodes are named ID-1, ID-2 and so on.
type Group struct {
	ID string
	// Nodes is how many nodes the group starts with.
	Nodes    int
	Min, Max int32
	Price    float64

	CPU, Memory string
	Resources   map[string]string
	Zone        string
	// Zones are those of a group that spans several. The cloud puts each node in the emptiest, apart from
	// the share Astray, which go to any. As on AWS, the provider's template names only the first.
	Zones  []string
	Astray float64
	Labels map[string]string
	// ZoneLabel is a further label that holds the node's zone, such as a CSI driver's. The provider does not state it.
	ZoneLabel string
	// Taint is the key of a NoSchedule taint.
	Taint string
	// Devices is the number of DRA devices on each node.
	Devices     int32
	AttachLimit int32
	// Describe turns the truth about a node into what the provider says of it.
	Describe func(*plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate

	// A node registers after Boot and up to BootSpread more, and is Ready after NotReady.
	Boot, BootSpread, NotReady time.Duration
	// WarmUp is how long a new node, once Ready, carries StartupTaint and lacks its devices and GPUs, its
	// ZoneLabel, and those of its Labels and Resources that Late names.
	WarmUp       time.Duration
	StartupTaint string
	Late         []string
	// Stock, if set, is the most machines that the cloud has. Any further one fails as in a StockOut.
	Stock int
	// Shutdown is how long a deleted instance stays listed.
	Shutdown time.Duration
	Fault    Fault
	Hold     *plimsollv1.Hold

	// Offerings is the group's catalogue. Its first nodes are of each in turn. The share Astray of the
	// nodes that are launched are of any of their alternatives.
	Offerings []Offering
	Shortages []*plimsollv1.Shortage
}

// Machine returns the truth about a new node.
func (g *Group) Machine() *plimsollv1.NodeTemplate {
	machine := &plimsollv1.NodeTemplate{
		Labels:      map[string]string{GroupLabel: g.ID},
		Allocatable: map[string]string{"cpu": cmp.Or(g.CPU, "4"), "memory": cmp.Or(g.Memory, "16Gi"), "pods": "110"},
	}
	maps.Copy(machine.Labels, g.Labels)
	maps.Copy(machine.Allocatable, g.Resources)
	if zone := g.zones()[0]; zone != "" {
		machine.Labels[Zone] = zone
		if g.ZoneLabel != "" {
			machine.Labels[g.ZoneLabel] = zone
		}
	}
	if g.Taint != "" {
		machine.Taints = []*plimsollv1.Taint{{Key: g.Taint, Effect: string(corev1.TaintEffectNoSchedule)}}
	}
	if g.Devices > 0 {
		machine.Devices = []*plimsollv1.DeviceSet{{Driver: DeviceDriver, Count: g.Devices, Attributes: map[string]string{"model": deviceModel}}}
	}
	if g.AttachLimit > 0 {
		machine.AttachLimits = map[string]int32{VolumeDriver: g.AttachLimit}
	}
	return machine
}

// zones returns the zones that a node can be in. A group that has none has the zone "".
func (g *Group) zones() []string {
	if len(g.Zones) > 0 {
		return g.Zones
	}
	return []string{g.Zone}
}

// in returns the group as it is for a node in one of its zones.
func (g *Group) in(zone string) *Group {
	local := *g
	local.Zone, local.Zones = zone, nil
	return &local
}

// LongestStart returns the most time that a node takes from its order to being finished.
func (g *Group) LongestStart() time.Duration {
	return cmp.Or(g.Boot, time.Minute) + g.BootSpread + g.NotReady + g.WarmUp
}

// NodeName returns the name of the group's nth node, counting from 1.
func (g *Group) NodeName(n int) string { return g.ID + "-" + strconv.Itoa(n) }

// InstanceID returns the ID of the instance behind a node.
func InstanceID(node string) string { return "i-" + node }

// Node returns a node of the group that has been Ready since it was created.
func (g *Group) Node(name string, created time.Time) *plimsollv1.Node {
	machine := g.Machine()
	machine.Labels[Host] = name
	return &plimsollv1.Node{
		Name: name, Uid: "uid-" + name, ProviderId: "test://" + name,
		Labels: machine.Labels, Taints: machine.Taints, Allocatable: machine.Allocatable,
		Ready: true, ReadyChangeTime: timestamppb.New(created), CreateTime: timestamppb.New(created),
	}
}

// Equipment returns the objects through which a node publishes its devices and attach limit.
func (g *Group) Equipment(node string) []*plimsollv1.Object {
	var objects []*plimsollv1.Object
	if g.Devices > 0 {
		objects = append(objects, Object(Slice(node, int(g.Devices))))
	}
	if g.AttachLimit > 0 {
		objects = append(objects, Object(csiNode(node, g.AttachLimit)))
	}
	return objects
}

// Listing returns the group as its provider lists it at the start.
func (g *Group) Listing() *plimsollv1.NodeGroup {
	listing := g.emptyListing()
	listing.TargetSize = int32(g.Nodes)
	for n := 1; n <= g.Nodes; n++ {
		listing.Instances = append(listing.Instances, instanceOf(g.NodeName(n), plimsollv1.InstanceState_INSTANCE_STATE_RUNNING, LongAgo))
	}
	return listing
}

func (g *Group) maximum() int32 { return cmp.Or(g.Max, 20) }

func (g *Group) emptyListing() *plimsollv1.NodeGroup {
	listing := &plimsollv1.NodeGroup{Id: g.ID, MinSize: g.Min, MaxSize: g.maximum(), Revision: "0", Template: g.Machine(), Hold: g.Hold}
	delete(listing.Template.Labels, g.ZoneLabel)
	if listing.Shortages = g.Shortages; len(g.Offerings) > 0 {
		listing.CatalogueVersion, listing.Offerings = "1", g.catalogue()
		delete(listing.Template.Allocatable, "cpu")
		delete(listing.Template.Allocatable, "memory")
	}
	if g.Describe != nil {
		listing.Template = g.Describe(listing.Template)
	}
	if g.Price > 0 {
		listing.HourlyPrice = new(g.Price)
	}
	return listing
}

func instanceOf(node string, state plimsollv1.InstanceState, created time.Time) *plimsollv1.Instance {
	return &plimsollv1.Instance{Id: InstanceID(node), ProviderId: "test://" + node, State: state, CreateTime: timestamppb.New(created)}
}
