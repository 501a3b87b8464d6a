package planner

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
)

type group struct {
	id        string
	index     int
	wire      *plimsollv1.NodeGroup
	settings  config.Group
	instances []*instance
	lessons   *groupLessons
	timers    *groupTimers

	templates *template.Group
	// offerings is empty, and template nil, if nothing tells what a new node will be. Template is that of the first.
	offerings []*offering
	template  *model.Template
	// cost is the price, or an estimate from the node's size. It is above zero.
	cost float64
	// doubtedPrice says why the provider's price is not believed, or is nil.
	doubtedPrice *plimsollv1.Reason
	// uses is what a new node takes of each of the cluster's limits, and spends what the whole group does.
	uses, spends []int64
	// lowering tells whether the last plan lowered the target.
	lowering bool

	// relisted is set from when the instances are other ones until the nodes have been matched with them.
	relisted bool
	roll     roll
	headcount
}

type instance struct {
	wire   *plimsollv1.Instance
	group  *group
	member *member
	// id and deleting repeat the message, as every census asks for them.
	id       string
	deleting bool
	// delisted is set once the instance has left its group's list, or lost its place in it.
	delisted bool
}

func (i *instance) providerID() string { return cmp.Or(i.wire.GetProviderId(), i.id) }

func (i *instance) is(wire *plimsollv1.Instance) bool {
	return i.id == wire.GetId() && i.wire.GetProviderId() == wire.GetProviderId()
}

func (i *instance) update(wire *plimsollv1.Instance) {
	i.wire, i.id, i.deleting = wire, wire.GetId(), wire.GetState() == plimsollv1.InstanceState_INSTANCE_STATE_DELETING
}

// SetGroups replaces the groups, which already show the writes that the provider has accepted.
// A group that keeps its pointer costs nothing.
func (p *Planner) SetGroups(wires []*plimsollv1.NodeGroup) {
	p.changed()
	wires = slices.SortedStableFunc(slices.Values(wires), func(a, b *plimsollv1.NodeGroup) int { return cmp.Compare(a.GetId(), b.GetId()) })
	wires = slices.CompactFunc(wires, func(a, b *plimsollv1.NodeGroup) bool { return a.GetId() == b.GetId() })
	groups := make([]*group, len(wires))
	relisted := false
	for i, wire := range wires {
		g := p.group(wire.GetId())
		if g == nil {
			g = &group{id: wire.GetId()}
			p.attachMemory(g)
		}
		if wire != g.wire {
			g.update(wire)
			relisted = p.relist(g) || relisted
		}
		g.index, groups[i] = i, g
	}
	regrouped := !slices.Equal(groups, p.groups)
	if p.groups = groups; regrouped {
		p.round = nil
	}
	if regrouped || (relisted && !p.indexIsWhole()) {
		p.indexInstances()
	}
	p.forgetVanishedGroups()
}

func (g *group) update(wire *plimsollv1.NodeGroup) {
	g.templates.Provide(wire.GetTemplate())
	g.wire, g.roll.stale = wire, true
}

func (p *Planner) group(id string) *group {
	if i, found := slices.BinarySearchFunc(p.groups, id, func(g *group, id string) int { return cmp.Compare(g.id, id) }); found {
		return p.groups[i]
	}
	return nil
}

func (p *Planner) configureGroup(g *group) {
	g.settings = p.settings.ForGroup(g.id)
	g.templates.Configure(template.Settings{
		Stated: g.settings.Template, StartupTaints: p.settings.StartupTaints,
		Waits: template.Waits{Settle: p.waits.settle, Equip: p.waits.equip, Recheck: p.waits.recheck},
	})
}

func (p *Planner) attachMemory(g *group) {
	if p.lessons.Groups[g.id] == nil {
		p.lessons.Groups[g.id], p.learned = &groupLessons{}, ""
	}
	if p.timers.Groups[g.id] == nil {
		p.timers.Groups[g.id] = &groupTimers{}
	}
	g.lessons, g.timers = p.lessons.Groups[g.id], p.timers.Groups[g.id]
	g.templates = template.NewGroup(g.id, p.templates, &g.lessons.Template)
	g.templates.Provide(g.wire.GetTemplate())
	p.configureGroup(g)
	ensure(&g.timers.Awaited)
}

// forgetVanishedGroups waits for a list that is whole, as a provider that is down hides its groups.
func (p *Planner) forgetVanishedGroups() {
	if len(p.groups) == 0 || slices.ContainsFunc(p.groups, func(g *group) bool { return !g.readable() }) {
		return
	}
	if len(p.lessons.Groups) > len(p.groups) {
		maps.DeleteFunc(p.lessons.Groups, func(id string, _ *groupLessons) bool { return p.group(id) == nil })
		maps.DeleteFunc(p.timers.Groups, func(id string, _ *groupTimers) bool { return p.group(id) == nil })
		p.learned = ""
	}
}

func (g *group) readable() bool  { return g.wire.GetError() == nil }
func (g *group) target() int     { return int(g.wire.GetTargetSize()) }
func (g *group) minimum() int    { return int(g.wire.GetMinSize()) }
func (g *group) maximum() int    { return int(g.wire.GetMaxSize()) }
func (g *group) priority() int32 { return ptr.Deref(g.settings.Priority, 0) }

// price returns the hourly price of a node, if it is known.
func (g *group) price() (float64, bool) {
	if g == nil || g.doubtedPrice != nil {
		return 0, false
	}
	price := cmp.Or(g.settings.HourlyPrice, g.wire.HourlyPrice)
	if price == nil || !(*price >= 0) || math.IsInf(*price, 0) {
		return 0, false
	}
	return *price, true
}

// writeBlocker returns why the group's target must not be touched, or nil.
func (g *group) writeBlocker() *plimsollv1.Reason {
	switch hold := g.wire.GetHold(); {
	case !g.readable():
		return reason.GroupUnreadable.With("group", g.id, "message", g.wire.GetError().GetMessage())
	case g.settings.Mode == config.ModeObserve:
		return g.modeReason()
	case hold != nil && hold.GetScope() != plimsollv1.HoldScope_HOLD_SCOPE_REMOVALS:
		return g.holdReason()
	}
	return nil
}

// removalBlocker returns why no instance of the group may go, or nil.
func (g *group) removalBlocker() *plimsollv1.Reason {
	switch blocker := g.writeBlocker(); {
	case blocker != nil:
		return blocker
	case g.settings.Mode == config.ModeGrowOnly:
		return g.modeReason()
	case g.wire.GetHold() != nil:
		return g.holdReason()
	}
	return nil
}

func (g *group) modeReason() *plimsollv1.Reason {
	return reason.GroupMode.With("group", g.id, "mode", string(g.settings.Mode))
}

func (g *group) holdReason() *plimsollv1.Reason {
	return reason.GroupOnHold.With("group", g.id, "message", g.wire.GetHold().GetMessage())
}

func (g *group) minimumReason() *plimsollv1.Reason {
	return reason.GroupAtMinimum.With("group", g.id, "minimum", strconv.Itoa(g.minimum()))
}

// growthBlocker returns why the group cannot be asked for a node, bounds and limits aside, or nil.
func (p *Planner) growthBlocker(g *group) *plimsollv1.Reason {
	switch blocker, failure := g.writeBlocker(), &g.lessons.Backoff; {
	case blocker != nil:
		return blocker
	case failure.Until.After(p.now):
		return reason.GroupBackedOff.With("group", g.id, "until", clock(failure.Until), "message", failure.Message)
	}
	return nil
}
