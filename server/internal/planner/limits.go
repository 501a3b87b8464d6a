package planner

import (
	"maps"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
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
func (p *Planner) measureLimits(recounted []*group) {
	limits := p.configuredLimits()
	for _, g := range recounted {
		g.uses, g.spends = make([]int64, len(limits)), make([]int64, len(limits))
		for l, lim := range limits {
			g.uses[l], g.spends[l] = g.measure(lim)
		}
	}
	for l := range limits {
		lim := &limits[l]
		for _, m := range p.census.strays.members {
			lim.spend(lim.of(m.node.Allocatable, m.node.Devices), 1)
		}
		for _, g := range p.groups {
			lim.spend(g.spends[l], 1)
		}
	}
	p.census.limits = limits
}

// measure returns what one new node takes of a limit, and what the whole group does, up to all that is left.
func (g *group) measure(lim limit) (each, all int64) {
	if each = lim.of(nil, nil); g.template != nil {
		each = lim.of(g.template.Allocatable, g.template.Devices)
	}
	before, unregistered := lim.left, g.target()
	for _, m := range g.members {
		used := lim.of(m.node.Allocatable, m.node.Devices)
		if m.state == starting {
			used = max(used, each)
		}
		if lim.spend(used, 1); !m.instance.deleting {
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

func (p *Planner) configuredLimits() (limits []limit) {
	settings := &p.settings.Limits
	if most := settings.Nodes; most != nil {
		limits = append(limits, limit{"nodes", number(*most), int64(*most), func(model.Amounts, *devices.Host) int64 { return 1 }})
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Resources)) {
		r, most := p.model.Resource(name), settings.Resources[name]
		limits = append(limits, limit{name, most.String(), model.Amount(r, most), func(a model.Amounts, _ *devices.Host) int64 { return a.Of(r) }})
	}
	for _, driver := range slices.Sorted(maps.Keys(settings.Devices)) {
		most := settings.Devices[driver]
		limits = append(limits, limit{"devices of " + driver, number(most), int64(most), func(_ model.Amounts, host *devices.Host) int64 {
			return int64(host.Counts()[driver])
		}})
	}
	return limits
}

// basket is the nodes that a pass has ordered so far.
type basket struct {
	// counts is by group index, and left by limit.
	counts []int
	left   []int64
	total  int
	// zones counts by offering, for the groups that span zones.
	zones map[*offering]int
}

// mostNodes bounds the nodes that one plan orders, and those that it expects of one group.
const mostNodes = 100_000

func (p *Planner) emptyBasket() basket {
	b := basket{counts: make([]int, len(p.groups)), zones: map[*offering]int{}}
	for _, l := range p.census.limits {
		b.left = append(b.left, l.left)
	}
	return b
}

func (b *basket) clone() basket {
	return basket{slices.Clone(b.counts), slices.Clone(b.left), b.total, maps.Clone(b.zones)}
}

func (b *basket) addIn(o *offering, count int) {
	b.add(o.group, count)
	if o.group.spansZones() {
		b.zones[o] += count
	}
}

func (b *basket) add(g *group, count int) {
	b.counts[g.index] += count
	b.total += count
	for l, each := range g.uses {
		b.left[l] -= each * int64(count)
	}
}

// available returns how many more nodes of a group its maximum and the limits allow.
func (b *basket) available(g *group) int {
	most := int64(min(g.maximum()-g.target()-b.counts[g.index], mostNodes-b.total))
	for l, each := range g.uses {
		if each > 0 {
			most = min(most, b.left[l]/each)
		}
	}
	return int(max(most, 0))
}

// exhaustion returns why available is zero, or nil if it is not.
func (p *Planner) exhaustion(b *basket, g *group) *plimsollv1.Reason {
	if b.available(g) > 0 {
		return nil
	}
	if g.target()+b.counts[g.index] < g.maximum() {
		for l, each := range g.uses {
			if lim := &p.census.limits[l]; each > b.left[l] {
				return reason.ClusterLimit.With("group", g.id, "limit", lim.text, "resource", lim.name)
			}
		}
		return reason.TooManyNodes.With("limit", number(mostNodes))
	}
	return reason.GroupAtMaximum.With("group", g.id, "maximum", number(g.maximum()))
}
