package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// Group is a node group.
type Group struct {
	ID string
	// Index is its place in Inventory.Groups.
	Index     int
	Wire      *plimsollv1.NodeGroup
	Settings  config.Group
	Waits     timing.Waits
	Instances []*Instance
	Counts

	// Templates is, in a group with a catalogue, only what the offerings are laid over.
	Templates *template.Group
	// Offerings is empty, and Template nil, if nothing tells what a new node will be. Template is that of the first.
	// A catalogue's are those that the settings allow, the cheapest first.
	Offerings []*Offering
	Template  *model.Template
	// Doubted are those of them that have a Trial.
	Doubted []*Offering

	// usual is any node of a group without a catalogue, whatever its zone. In one with a catalogue it is a node of which nothing is known.
	usual *Offering
	// catalogue is nil if the group has none.
	catalogue *catalogue
	// spends is what the whole group takes of each limit.
	spends []int64
	// doubtedPrice says why a price of the provider's is not believed, or is nil.
	doubtedPrice *plimsollv1.Reason
	shortfall
	*groupMemory
	set nodeSet
	// relisted is set from when the instances are other ones until the nodes have been matched with them.
	relisted bool
}

// Counts is where a group's nodes and instances stand.
type Counts struct {
	// Nodes holds one for each instance that has any, by name.
	Nodes  []*Node
	States [Leaving + 1]int
	// Dead counts the nodes that are dead or under notice. The target holds them, and they are of no more use.
	Dead int
	// Spare is how many working nodes the group can lose before it is at its minimum.
	Spare int
	// Upcoming is the number of nodes that are ordered, have not registered, and are still expected.
	Upcoming int
	// Arriving says what those are, in a group with a catalogue.
	Arriving []*Offering
	// Unfulfilled is the part of the target that has no instance.
	Unfulfilled int
	// Terminating counts the instances with no node that are being deleted.
	Terminating int
	// Failed are the instances that will never be nodes, and disputed those of them that an unmanaged node might be.
	Failed, disputed []*Instance
	// unlabelled are the labels to add to its nodes.
	unlabelled []*plimsollv1.NodeLabels
	// outside are the instances with no node that the target does not count.
	outside []*Instance
}

// SetGroups replaces the groups, which already show the writes that the provider has accepted. It reports whether
// they are other ones than before. A group that keeps its pointer costs nothing.
func (inv *Inventory) SetGroups(wires []*plimsollv1.NodeGroup) (regrouped bool) {
	wires = slices.SortedStableFunc(slices.Values(wires), func(a, b *plimsollv1.NodeGroup) int { return cmp.Compare(a.GetId(), b.GetId()) })
	wires = slices.CompactFunc(wires, func(a, b *plimsollv1.NodeGroup) bool { return a.GetId() == b.GetId() })
	groups := make([]*Group, len(wires))
	relisted := false
	for i, listed := range wires {
		g := inv.Group(listed.GetId())
		if g == nil {
			g = &Group{ID: listed.GetId()}
			inv.attach(g)
		}
		if listed != g.Wire {
			g.Wire = listed
			g.set.stale = true
			g.Templates.Provide(listed.GetTemplate())
			if g.provideCatalogue() {
				inv.unmatch()
			}
			relisted = inv.relist(g) || relisted
		}
		g.Index = i
		groups[i] = g
	}
	regrouped = !slices.Equal(groups, inv.Groups)
	inv.Groups = groups
	if regrouped || (relisted && !inv.indexIsWhole()) {
		inv.indexInstances()
	}
	inv.forgetVanishedGroups()
	return regrouped
}

// Group returns a group, or nil.
func (inv *Inventory) Group(id string) *Group {
	if i, found := slices.BinarySearchFunc(inv.Groups, id, func(g *Group, id string) int { return cmp.Compare(g.ID, id) }); found {
		return inv.Groups[i]
	}
	return nil
}

func (inv *Inventory) attach(g *Group) {
	g.groupMemory = inv.memoryOf(g.ID)
	if g.timers.Awaited == nil {
		g.timers.Awaited = map[string]stored.Awaited{}
	}
	g.Templates = template.NewGroup(g.ID, inv.templates, &g.lessons.Template)
	g.Templates.Provide(g.Wire.GetTemplate())
	g.usual, g.catalogue = &Offering{Group: g, Terms: &Terms{}, Templates: g.Templates}, nil
	g.provideCatalogue()
	inv.configure(g)
}

func (inv *Inventory) configure(g *Group) {
	g.Settings = inv.settings.ForGroup(g.ID)
	g.Waits = timing.For(&inv.settings, &g.Settings)
	g.Templates.Configure(template.Settings{
		Stated: g.Settings.Template, StartupTaints: inv.settings.StartupTaints, Requirements: g.Settings.Requirements,
		Waits: template.Waits{Settle: g.Waits.Settle, Equip: g.Waits.Equip, Recheck: g.Waits.Memory},
	})
}

// forgetVanishedGroups waits for a list that is whole, as a provider that is down hides its groups.
func (inv *Inventory) forgetVanishedGroups() {
	whole := len(inv.Groups) > 0 && !slices.ContainsFunc(inv.Groups, func(g *Group) bool { return !g.Readable() })
	if whole && len(inv.memories) > len(inv.Groups) {
		maps.DeleteFunc(inv.memories, func(id string, _ *groupMemory) bool { return inv.Group(id) == nil })
		inv.revision++
	}
}

func (g *Group) Readable() bool  { return g.Wire.GetError() == nil }
func (g *Group) Target() int     { return int(g.Wire.GetTargetSize()) }
func (g *Group) Minimum() int    { return int(g.Wire.GetMinSize()) }
func (g *Group) Maximum() int    { return int(g.Wire.GetMaxSize()) }
func (g *Group) Priority() int32 { return ptr.Deref(g.Settings.Priority, 0) }

// BootTime returns how far ahead of a need to order a node.
func (g *Group) BootTime() time.Duration {
	const untimed = 5 * time.Minute
	switch timed := g.lessons.BootTime; {
	case timed > 0:
		// Boots vary, and early costs less than late.
		return timed + timed/4
	case g.Settings.BootTime != nil:
		return g.Settings.BootTime.Duration
	}
	return untimed
}

// writeBlocker returns why the group's target must not be touched, or nil.
func (g *Group) writeBlocker() *plimsollv1.Reason {
	switch hold := g.Wire.GetHold(); {
	case !g.Readable():
		return reason.GroupUnreadable.With("group", g.ID, "message", g.Wire.GetError().GetMessage())
	case g.Settings.Mode == config.ModeObserve:
		return g.ModeReason()
	case hold != nil && hold.GetScope() != plimsollv1.HoldScope_HOLD_SCOPE_REMOVALS:
		return g.holdReason()
	}
	return nil
}

// RemovalBlocker returns why no instance of the group may go, or nil.
func (g *Group) RemovalBlocker() *plimsollv1.Reason {
	switch blocker := g.writeBlocker(); {
	case blocker != nil:
		return blocker
	case g.Settings.Mode == config.ModeGrowOnly:
		return g.ModeReason()
	case g.Wire.GetHold() != nil:
		return g.holdReason()
	}
	return nil
}

func (g *Group) ModeReason() *plimsollv1.Reason {
	return reason.GroupMode.With("group", g.ID, "mode", string(g.Settings.Mode))
}

func (g *Group) holdReason() *plimsollv1.Reason {
	return reason.GroupOnHold.With("group", g.ID, "message", g.Wire.GetHold().GetMessage())
}

func (g *Group) MinimumReason() *plimsollv1.Reason {
	return reason.GroupAtMinimum.With("group", g.ID, "minimum", strconv.Itoa(g.Minimum()))
}
