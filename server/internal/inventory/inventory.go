// Package inventory matches the providers' instances with the cluster's nodes, and says where each stands
// and what more can be had: offerings, prices, limits, timeouts and back-offs.
package inventory

import (
	"maps"
	"slices"
	"strconv"
	"time"
	"unique"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// Inventory is the cluster's state. A group is counted again when it or one of its nodes changes, or when one
// of its timers runs out, but not when only pods do. Callers read its fields and change none.
type Inventory struct {
	// Groups is ordered by ID.
	Groups []*Group
	// Outgoing are the nodes that are interrupted, draining or leaving, by name.
	Outgoing []*Node
	// NodeLabels are the labels of their offerings that nodes lack.
	NodeLabels []*plimsollv1.NodeLabels
	// Unusable is set, by node ID, for all but the ready nodes.
	Unusable []bool
	// Managed counts the nodes of groups, and Unready those of them. Other nodes say nothing of how many can be spared.
	Managed, Unready int
	// Expires is when time alone may change any of this.
	Expires time.Time

	model    *model.Model
	retries  *retry.Ledger
	settings config.Planning
	waits    timing.Waits
	now      time.Time

	// instances finds an instance by the provider ID that its node will have.
	instances map[string]*Instance
	// nodes is by node ID, and has gaps. Matched is false while it has to be filled from nothing.
	nodes     []*Node
	matched   bool
	unmanaged nodeSet
	limits    []limit
	// requoted is set when a price or a size has changed since costs were last estimated.
	requoted bool
	// admitted holds, by a pod's need, whether any offering has the room and the labels for it. It is dropped with the costs.
	admitted map[unique.Handle[string]]bool

	templates *template.Cluster
	// templatesVersion is that of templates when the groups were last counted.
	templatesVersion uint64
	// memories outlasts the groups that a provider hides while it is down.
	memories map[string]*groupMemory
	started  map[string]bool
	endings  map[string]time.Time
	revision uint64
}

type groupMemory struct {
	lessons stored.GroupLessons
	timers  stored.GroupTimers
}

// New returns the inventory of a cluster with no groups. Configure and Load come next.
func New(m *model.Model, retries *retry.Ledger) *Inventory {
	return &Inventory{model: m, retries: retries, instances: map[string]*Instance{}}
}

// Configure replaces the settings.
func (inv *Inventory) Configure(settings config.Planning) {
	inv.settings = settings
	inv.waits = timing.For(&settings, &config.Group{})
	for _, g := range inv.Groups {
		inv.configure(g)
	}
	inv.unmatch()
}

// Revision rises with each change that the note should show.
func (inv *Inventory) Revision() uint64 { return inv.revision + inv.templates.Revision }

// Save writes what the inventory remembers. It shares that until the next Refresh.
func (inv *Inventory) Save(memory *stored.Memory) {
	memory.Lessons.Groups = make(map[string]stored.GroupLessons, len(inv.memories))
	memory.Timers.Groups = make(map[string]stored.GroupTimers, len(inv.memories))
	for id, group := range inv.memories {
		lessons := group.lessons
		if lessons.Seen == nil && len(lessons.Changed) == 0 && group.timers.Instances == 0 {
			// It only repeats the provider's template, for no node to be held against. There may be thousands of such groups.
			lessons.Basis = nil
		}
		memory.Lessons.Groups[id] = lessons
		memory.Timers.Groups[id] = group.timers
	}
	memory.Lessons.ZoneLabels = inv.templates.ZoneLabels()
	memory.Timers.Started = inv.started
	memory.Timers.Ending = inv.endings
}

// Load replaces what the inventory remembers.
func (inv *Inventory) Load(memory *stored.Memory) {
	inv.memories = map[string]*groupMemory{}
	for id, lessons := range memory.Lessons.Groups {
		inv.memoryOf(id).lessons = lessons
	}
	for id, timers := range memory.Timers.Groups {
		inv.memoryOf(id).timers = timers
	}
	inv.templates = template.NewCluster(inv.model, memory.Lessons.ZoneLabels)
	inv.started = maps.Collect(maps.All(memory.Timers.Started))
	inv.endings = maps.Collect(maps.All(memory.Timers.Ending))
	for _, g := range inv.Groups {
		inv.attach(g)
	}
	inv.unmatch()
}

func (inv *Inventory) memoryOf(id string) *groupMemory {
	if inv.memories[id] == nil {
		inv.memories[id] = &groupMemory{}
		inv.revision++
	}
	return inv.memories[id]
}

// Node returns the state of a real node.
func (inv *Inventory) Node(node *model.Node) *Node { return inv.nodes[node.ID] }

// NodeNamed returns the state of a node, or nil if there is none of that name.
func (inv *Inventory) NodeNamed(name string) *Node {
	if node := inv.model.Node(name); node != nil {
		return inv.Node(node)
	}
	return nil
}

// ReadyNode returns the state of a node if it is still a ready one of the cluster, and otherwise nil.
func (inv *Inventory) ReadyNode(node *model.Node) *Node {
	if node.Wire == nil || inv.Unusable[node.ID] {
		return nil
	}
	return inv.Node(node)
}

// Unmanaged counts the nodes that match no instance.
func (inv *Inventory) Unmanaged() int { return len(inv.unmanaged.nodes) }

// Unhealthy reports whether so much of the cluster is unready that the fault is unlikely to be the nodes'.
func (inv *Inventory) Unhealthy() bool { return MassFailure(inv.Unready, inv.Managed) }

// MassFailure reports whether so many of some nodes have failed that replacing them is unlikely to help.
func MassFailure(failed, nodes int) bool {
	const mostNodes, mostPercent = 3, 45
	return failed > mostNodes && failed*100 > nodes*mostPercent
}

func (inv *Inventory) UnhealthyReason() *plimsollv1.Reason {
	return reason.ClusterUnhealthy.With("unready", strconv.Itoa(inv.Unready), "nodes", strconv.Itoa(inv.Managed))
}

// Refresh counts again what is due, and reports whether anything was.
func (inv *Inventory) Refresh(now time.Time) bool {
	inv.now = now
	inv.matchNodes()
	unmanagedDue := inv.unmanaged.due(now)
	var due []*Group
	for _, g := range inv.Groups {
		// Unmanaged nodes decide whether an instance with no node has failed, and whether an order may be cancelled.
		concerned := unmanagedDue && len(g.Failed)+len(g.disputed)+g.Unfulfilled > 0
		if concerned || g.set.due(now) || inv.templatesVersion != inv.templates.Version() {
			due = append(due, g)
		}
	}
	inv.templatesVersion = inv.templates.Version()
	if len(due) == 0 && !unmanagedDue {
		return false
	}
	if unmanagedDue {
		inv.unmanaged.restart(now)
		inv.classifyAll(&inv.unmanaged)
	}
	inv.recount(due)
	inv.sum()
	if inv.requoted {
		inv.estimateCosts()
	}
	inv.measureLimits(due)
	return true
}

func (inv *Inventory) recount(groups []*Group) {
	for _, g := range groups {
		g.set.restart(inv.now)
		g.pairInstances()
		inv.refreshTemplate(g)
	}
	maps.DeleteFunc(inv.started, func(name string, _ bool) bool {
		n := inv.NodeNamed(name)
		return n == nil || !inv.youngOrWake(n)
	})
	maps.DeleteFunc(inv.endings, func(name string, _ time.Time) bool { return inv.model.Node(name) == nil })
	for _, g := range groups {
		inv.countNodes(g)
		inv.countInstances(g)
		inv.reviewBackoff(g)
		inv.reviewZones(g)
		inv.reviewShortages(g)
		g.listUnlabelled()
	}
}

func (inv *Inventory) sum() {
	inv.Expires, inv.Outgoing = inv.unmanaged.alarm.Next, slices.Clone(inv.unmanaged.outgoing)
	inv.Managed, inv.Unready, inv.NodeLabels = 0, 0, nil
	for _, g := range inv.Groups {
		inv.Expires = timing.Earlier(inv.Expires, g.set.alarm.Next)
		inv.Outgoing = append(inv.Outgoing, g.set.outgoing...)
		inv.NodeLabels = append(inv.NodeLabels, g.unlabelled...)
		inv.Managed += len(g.set.nodes)
		inv.Unready += g.set.unready
	}
	slices.SortFunc(inv.Outgoing, compareNodes)
}
