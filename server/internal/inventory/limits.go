package inventory

import (
	"maps"
	"slices"
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// limit is one cap on the whole cluster, or on some groups.
type limit struct {
	name, text string
	// left is what the nodes and the orders already placed leave of it.
	left int64
	of   func(allocatable model.Amounts, host *devices.Host) int64
	// entry is the part of the settings that sets a limit on some groups.
	entry *config.Group
	// maximumOf is set if it is the maximum of a group with a catalogue, which a packing must share out among the offerings.
	maximumOf *Group
}

func (l *limit) covers(g *Group) bool {
	return (l.entry == nil || l.entry.Matches(g.ID)) && (l.maximumOf == nil || l.maximumOf == g)
}

func (l *limit) reason(g *Group) *plimsollv1.Reason {
	if l.entry != nil {
		return reason.GroupLimit.With("group", g.ID, "limit", l.text, "resource", l.name, "match", l.entry.Match)
	}
	return reason.ClusterLimit.With("group", g.ID, "limit", l.text, "resource", l.name)
}

// measureLimits takes what the other groups spend from when they were last counted.
func (inv *Inventory) measureLimits(recounted []*Group) {
	limits := inv.allLimits()
	for _, g := range recounted {
		g.measure(limits)
	}
	for l := range limits {
		lim := &limits[l]
		if lim.maximumOf != nil {
			continue
		}
		for i := 0; lim.entry == nil && i < len(inv.unmanaged.nodes); i++ {
			lim.spend(lim.of(inv.unmanaged.nodes[i].Allocatable, inv.unmanaged.nodes[i].Devices), 1)
		}
		for _, g := range inv.Groups {
			lim.spend(g.spends[l], 1)
		}
	}
	inv.limits = limits
}

// measure finds what a node of each offering takes of the limits, and what the whole group does.
func (g *Group) measure(limits []limit) {
	offerings := []*Offering{g.usual}
	if g.catalogue != nil && g.spends == nil {
		offerings = append(offerings, g.Offerings...)
	}
	for _, o := range offerings {
		o.Uses = make([]int64, len(limits))
	}
	g.spends = make([]int64, len(limits))
	for l, lim := range limits {
		if !lim.covers(g) {
			continue
		}
		for _, o := range offerings {
			o.Uses[l] = lim.ofNew(o.Template)
		}
		if lim.maximumOf == nil {
			g.spends[l] = g.spending(lim)
		}
	}
}

func (l *limit) ofNew(t *model.Template) int64 {
	if t == nil {
		return l.of(nil, nil)
	}
	return l.of(t.Allocatable, t.Devices)
}

// spending returns what the group takes of a limit, up to all that is left.
func (g *Group) spending(lim limit) int64 {
	before, unregistered := lim.left, g.Target()-len(g.Arriving)
	for _, n := range g.Nodes {
		used := lim.of(n.Allocatable, n.Devices)
		if n.State == Starting {
			used = max(used, lim.ofNew(n.Offering().Template))
		}
		lim.spend(used, 1)
		if !n.Instance.Deleting {
			unregistered--
		}
	}
	for _, o := range g.Arriving {
		lim.spend(lim.ofNew(o.Template), 1)
	}
	lim.spend(lim.ofNew(g.usual.Template), unregistered)
	return before - lim.left
}

func (l *limit) spend(each int64, count int) {
	if each > 0 && count > 0 {
		l.left -= each * min(int64(count), l.left/each+1)
		l.left = max(l.left, 0)
	}
}

func (inv *Inventory) allLimits() []limit {
	limits := inv.configuredLimits(&inv.settings.Limits, nil)
	for i := range inv.settings.Groups {
		if entry := &inv.settings.Groups[i]; entry.Limits != nil {
			limits = append(limits, inv.configuredLimits(entry.Limits, entry)...)
		}
	}
	for _, g := range inv.Groups {
		if g.catalogue != nil {
			limits = append(limits, limit{left: int64(max(g.Maximum()-g.Target(), 0)), of: oneEach, maximumOf: g})
		}
	}
	return limits
}

func oneEach(model.Amounts, *devices.Host) int64 { return 1 }

func (inv *Inventory) configuredLimits(settings *config.Limits, entry *config.Group) (limits []limit) {
	add := func(name, text string, most int64, of func(model.Amounts, *devices.Host) int64) {
		limits = append(limits, limit{name: name, text: text, left: most, of: of, entry: entry})
	}
	if most := settings.Nodes; most != nil {
		add("nodes", strconv.Itoa(*most), int64(*most), oneEach)
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Resources)) {
		r, most := inv.model.Resource(name), settings.Resources[name]
		add(name, most.String(), model.Amount(r, most), func(a model.Amounts, _ *devices.Host) int64 { return a.Of(r) })
	}
	for _, driver := range slices.Sorted(maps.Keys(settings.Devices)) {
		most := settings.Devices[driver]
		add("devices of "+driver, strconv.Itoa(most), int64(most), func(_ model.Amounts, host *devices.Host) int64 {
			return int64(host.Counts()[driver])
		})
	}
	return limits
}
