package planner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
)

// In a group that spans zones the cloud chooses, as a rule the zone with the fewest nodes. So an order first
// asks for just what is needed. If nodes come up elsewhere, the next adds what it takes to level the zones.

// mostMisses is how often nodes may come up elsewhere before a zone is given up for a while.
const mostMisses = 5

// mostPadding bounds the nodes that an order adds only to level the zones, beyond a share for each that is needed.
const mostPadding = 20

// offering is one kind of node that can be had: a group's, in one of its zones.
type offering struct {
	template.Zone
	group *group
	// registered counts the group's nodes in the zone.
	registered int
}

// zoneRecord is what is known of the orders for one zone of a group that spans several.
type zoneRecord struct {
	// Registered is the zone's nodes, as last counted.
	Registered int `json:"registered,omitempty"`
	// Needed counts the nodes on their way whose pods can run only there.
	Needed int `json:"needed,omitempty"`
	// Misses counts the times that those came up elsewhere since the zone last got one, the last of them at MissedAt.
	Misses   int       `json:"misses,omitempty"`
	MissedAt time.Time `json:"missedAt,omitzero"`
}

func (g *group) spansZones() bool { return len(g.offerings) > 1 }

func (o *offering) record() zoneRecord { return o.group.lessons.ZoneOrders[o.Name] }

func (g *group) countByZone() map[string]int {
	counts := map[string]int{}
	for _, m := range g.members {
		if !m.instance.deleting {
			counts[m.zone]++
		}
	}
	return counts
}

func (g *group) listOfferings(registered map[string]int) {
	g.offerings, g.template = nil, nil
	for _, zone := range g.templates.Zones {
		g.offerings = append(g.offerings, &offering{Zone: zone, group: g, registered: registered[zone.Name]})
	}
	if len(g.offerings) > 0 {
		g.template = g.offerings[0].Template
	}
}

// offeringIn returns the group's offering for a zone, or nil if it spans others.
func (g *group) offeringIn(zone string) *offering {
	for _, o := range g.offerings {
		if o.Name == zone || !g.spansZones() {
			return o
		}
	}
	return nil
}

// reviewZones holds the nodes that have registered against the zones in which they were needed.
func (p *Planner) reviewZones(g *group) {
	if !g.spansZones() {
		p.keepZoneRecords(g, nil)
		return
	}
	records := map[string]zoneRecord{}
	arrived, needed, unplaced := 0, 0, g.upcoming
	for _, m := range g.members {
		if m.state == starting && m.zone == "" {
			unplaced++
		}
	}
	for _, o := range g.offerings {
		r := o.record()
		gained := max(o.registered-r.Registered, 0)
		if gained > 0 || (r.Misses > 0 && g.roll.reached(r.MissedAt.Add(p.waits.recheck))) {
			r = zoneRecord{Needed: max(r.Needed-gained, 0)}
		}
		r.Registered = o.registered
		arrived += gained
		needed += r.Needed
		records[o.Name] = r
	}
	for zone, r := range records {
		if arrived > 0 && needed > unplaced && r.Needed > 0 {
			r.Misses++
			r.MissedAt = p.now
			g.roll.reached(p.now.Add(p.waits.recheck))
			records[zone] = r
		}
	}
	p.keepZoneRecords(g, records)
}

func (p *Planner) keepZoneRecords(g *group, records map[string]zoneRecord) {
	if !maps.Equal(records, g.lessons.ZoneOrders) {
		g.lessons.ZoneOrders, p.learned = records, ""
	}
}

// zoneBlocker returns why no node is ordered for the offering's zone, or nil.
func (p *Planner) zoneBlocker(o *offering) *plimsollv1.Reason {
	if !o.givenUp() {
		return nil
	}
	return reason.ZoneNotDelivered.With("group", o.group.id, "zone", o.Name, "count", number(mostMisses), "until", clock(o.record().MissedAt.Add(p.waits.recheck)))
}

func (o *offering) givenUp() bool { return o.group.spansZones() && o.record().Misses >= mostMisses }

// sizeAfter counts the nodes that an offering will have once a basket has been delivered.
func (ps *pass) sizeAfter(o *offering, b *basket) int {
	if !o.group.spansZones() {
		return o.group.target() + b.counts[o.group.index]
	}
	return o.registered + ps.arriving[o] + b.zones[o]
}

// compareSize puts the offering with fewer nodes first, which keeps zones balanced and is what clouds do.
func (ps *pass) compareSize(x, y *offering, b *basket) int {
	doubt := func(o *offering) int {
		if o.Unproven || o.givenUp() {
			return 1
		}
		return 0
	}
	return cmp.Or(doubt(x)-doubt(y), ps.sizeAfter(x, b)-ps.sizeAfter(y, b))
}

// likeliest returns the offering that the group's next node is expected to be.
func (ps *pass) likeliest(g *group, b *basket) *offering {
	return slices.MinFunc(g.offerings, func(x, y *offering) int { return ps.compareSize(x, y, b) })
}

// expectNode adds a node that is on its way and has no zone yet: where one is needed, or else where the cloud would put it.
func (ps *pass) expectNode(g *group) *model.Node {
	if !g.spansZones() {
		return ps.model.AddNode(g.template)
	}
	candidates := slices.DeleteFunc(slices.Clone(g.offerings), func(o *offering) bool { return ps.arriving[o] >= o.record().Needed })
	if len(candidates) == 0 {
		candidates = g.offerings
	}
	o := slices.MinFunc(candidates, func(x, y *offering) int { return ps.compareSize(x, y, &basket{}) })
	ps.arriving[o]++
	node := ps.model.AddNode(o.Template)
	ps.unplaced[node] = o
	return node
}

// needsZone reports whether some pod on a node to come could not as well run in any of the group's zones.
func (ps *pass) needsZone(node *model.Node, g *group) bool {
	return slices.ContainsFunc(node.Visitors(), func(guest model.Guest) bool {
		c := guest.Pod.Class
		return c.Zonal() || c.HasClaims() || slices.ContainsFunc(g.offerings, func(o *offering) bool { return !ps.model.Admits(o.Template, guest.Pod) })
	})
}

// recordZones notes where the nodes to come are needed, and levels the zones for those that were missed before.
func (ps *pass) recordZones(o *order) {
	needed, ordered := map[*offering]int{}, map[*offering]int{}
	for node, kind := range ps.unplaced {
		if ps.needsZone(node, kind.group) {
			needed[kind]++
		}
	}
	for _, node := range o.nodes {
		if kind := o.offeringOf(node); kind.group.spansZones() && ps.needsZone(node, kind.group) {
			needed[kind]++
			ordered[kind]++
		}
	}
	for _, g := range ps.groups {
		if !g.spansZones() {
			continue
		}
		records := maps.Clone(g.lessons.ZoneOrders)
		for _, kind := range g.offerings {
			r := records[kind.Name]
			r.Needed = needed[kind]
			records[kind.Name] = r
			if r.Misses > 0 && r.Needed > 0 {
				ps.keepsOrder[g.index] = true
			}
			if r.Misses > 0 && ordered[kind] > 0 {
				o.level(kind, kind.registered+r.Needed)
			}
		}
		ps.keepZoneRecords(g, records)
	}
}

// level orders what brings a group's other zones up to a size, so that a cloud that balances them gives as much to this one.
func (o *order) level(needed *offering, size int) {
	g, padding := needed.group, map[*offering]int{}
	total := 0
	for _, other := range g.offerings {
		if other != needed && !other.Unproven && other.record().Misses == 0 {
			padding[other] = max(size-o.sizeAfter(other, o.basket), 0)
			total += padding[other]
		}
	}
	if total > mostPadding+len(padding)*(size-needed.registered) {
		return
	}
	for _, other := range g.offerings {
		count := min(padding[other], o.basket.available(g))
		o.basket.addIn(other, count)
		o.padding[g.index] += count
	}
}
