package inventory

import (
	"maps"
	"slices"
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// limit is one cap on the whole cluster.
type limit struct {
	name, text string
	// left is what the nodes and the orders already placed leave of it.
	left int64
	of   func(allocatable model.Amounts, host *devices.Host) int64
}

// measureLimits takes what the other groups spend from when they were last counted.
func (inv *Inventory) measureLimits(recounted []*Group) {
	limits := inv.configuredLimits()
	for _, g := range recounted {
		g.Uses, g.spends = make([]int64, len(limits)), make([]int64, len(limits))
		for l, lim := range limits {
			g.Uses[l], g.spends[l] = g.measure(lim)
		}
	}
	for l := range limits {
		lim := &limits[l]
		for _, n := range inv.unmanaged.nodes {
			lim.spend(lim.of(n.Allocatable, n.Devices), 1)
		}
		for _, g := range inv.Groups {
			lim.spend(g.spends[l], 1)
		}
	}
	inv.limits = limits
}

// measure returns what one new node takes of a limit, and what the whole group does, up to all that is left.
func (g *Group) measure(lim limit) (each, all int64) {
	if each = lim.of(nil, nil); g.Template != nil {
		each = lim.of(g.Template.Allocatable, g.Template.Devices)
	}
	before, unregistered := lim.left, g.Target()
	for _, n := range g.Nodes {
		used := lim.of(n.Allocatable, n.Devices)
		if n.State == Starting {
			used = max(used, each)
		}
		lim.spend(used, 1)
		if !n.Instance.Deleting {
			unregistered--
		}
	}
	lim.spend(each, unregistered)
	return each, before - lim.left
}

func (l *limit) spend(each int64, count int) {
	if each > 0 && count > 0 {
		l.left -= each * min(int64(count), l.left/each+1)
		l.left = max(l.left, 0)
	}
}

func (inv *Inventory) configuredLimits() (limits []limit) {
	settings := &inv.settings.Limits
	if most := settings.Nodes; most != nil {
		limits = append(limits, limit{"nodes", strconv.Itoa(*most), int64(*most), func(model.Amounts, *devices.Host) int64 { return 1 }})
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Resources)) {
		r, most := inv.model.Resource(name), settings.Resources[name]
		limits = append(limits, limit{name, most.String(), model.Amount(r, most), func(a model.Amounts, _ *devices.Host) int64 { return a.Of(r) }})
	}
	for _, driver := range slices.Sorted(maps.Keys(settings.Devices)) {
		most := settings.Devices[driver]
		limits = append(limits, limit{"devices of " + driver, strconv.Itoa(most), int64(most), func(_ model.Amounts, host *devices.Host) int64 {
			return int64(host.Counts()[driver])
		}})
	}
	return limits
}
