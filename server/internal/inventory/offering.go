package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
)

// mostMisses is how often nodes may come up elsewhere before a zone is given up for a while.
const mostMisses = 5

// mostLessons is the rounds of learning in one count. Older nodes teach first, then those that have started since,
// and then those that this has let start.
const mostLessons = 3

// Offering is one kind of node that can be had: an entry of a group's catalogue, or a fixed group's node in one of its zones.
type Offering struct {
	template.Zone
	*Terms
	Group *Group
	// ID is empty unless the group has a catalogue.
	ID string
	// Templates learns from its nodes.
	Templates *template.Group
	// Registered counts the group's nodes in the zone. In a catalogue it counts the offering's instances, those to come included.
	Registered int
	// Missed is set if the nodes last ordered for the zone came up elsewhere, or if the cloud is taking its spot nodes back.
	Missed bool
	// Blocker is set while it is out of stock or given up. FailedAt is when it last failed, if that is remembered.
	Blocker  *plimsollv1.Reason
	FailedAt time.Time

	// entry is nil unless the catalogue lists it.
	entry *template.Offering
}

// TrialDue returns from when a node may be ordered only to see whether it is what Trial hopes for.
func (o *Offering) TrialDue() time.Time {
	if o.entry != nil {
		return o.entry.Type.TrialDue()
	}
	return o.Templates.TrialDue()
}

// Offering returns what a node of a group is. Its template may be nil.
func (n *Node) Offering() *Offering { return n.Instance.Offering() }

// Offering returns what the instance is. Its template may be nil.
func (i *Instance) Offering() *Offering {
	if i.Group.catalogue == nil || i.bought.Offering == nil {
		return i.Group.usual
	}
	return i.bought.Offering
}

// Promised returns what a starting node will be, or nil if that is not known yet.
func (n *Node) Promised() *model.Template {
	if n.Group().catalogue != nil {
		return n.Offering().Template
	}
	if o := n.Group().offeringIn(n.Zone); o != nil {
		return o.Template
	}
	return nil
}

func (o *Offering) doubt() int {
	if o.Unproven || o.Blocker != nil {
		return 1
	}
	return 0
}

// Needed counts the nodes on their way whose pods can run only in the offering's zone.
func (o *Offering) Needed() int { return o.Group.lessons.ZoneOrders[o.Name].Needed }

// SetNeeded records that count, so that the next nodes to register are held against it.
func (inv *Inventory) SetNeeded(o *Offering, count int) {
	if order := o.Group.lessons.ZoneOrders[o.Name]; order.Needed != count {
		order.Needed = count
		o.Group.lessons.ZoneOrders[o.Name] = order
		inv.revision++
	}
}

// Admits reports whether an empty node of one of a group's offerings passes a pod's static filters and has the room.
func (inv *Inventory) Admits(g *Group, pod *model.Pod) bool {
	return slices.ContainsFunc(g.Offerings, func(o *Offering) bool { return inv.model.Admits(o.Template, pod) })
}

// AnyAdmits is Admits for all groups.
// Pods that none admits may wait for days, and would otherwise be tried on every offering in every pass.
func (inv *Inventory) AnyAdmits(pod *model.Pod) bool {
	const mostRemembered = 10_000
	admits, known := inv.admitted[pod.Need.Key]
	if known {
		return admits
	}
	admits = slices.ContainsFunc(inv.Groups, func(g *Group) bool { return inv.Admits(g, pod) })
	if inv.admitted == nil || len(inv.admitted) == mostRemembered {
		inv.admitted = map[unique.Handle[string]]bool{}
	}
	inv.admitted[pod.Need.Key] = admits
	return admits
}

// SpansZones reports whether the cloud chooses among several offerings.
func (g *Group) SpansZones() bool { return g.catalogue == nil && len(g.Offerings) > 1 }

// offeringIn returns a fixed group's offering for a zone, or nil if it spans others.
func (g *Group) offeringIn(zone string) *Offering {
	for _, o := range g.Offerings {
		if o.Name == zone || !g.SpansZones() {
			return o
		}
	}
	return nil
}

// OfferingOf returns what a node was added to the what-if as.
func (inv *Inventory) OfferingOf(node *model.Node) *Offering {
	g := inv.Group(node.GroupID)
	if g.catalogue != nil {
		return cmp.Or(g.catalogue.usable[node.OfferingID()], g.usual)
	}
	return g.offeringIn(node.Labels()[corev1.LabelTopologyZone])
}

// refreshTemplate classifies a group's nodes and learns from them. The two depend on each other:
// a node is starting until it is like its template, and only started nodes teach.
func (inv *Inventory) refreshTemplate(g *Group) {
	if g.catalogue != nil {
		inv.refreshCatalogue(g)
		return
	}
	registered := map[string]int{}
	for _, n := range g.Nodes {
		if !n.Instance.Deleting {
			registered[n.Zone]++
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(registered)) {
		g.Templates.LearnZone(zone)
	}
	g.Templates.Refresh(inv.now)
	inv.classifyAll(&g.set)
	for i := 0; i < mostLessons && g.Templates.Learn(g.sample(g.Nodes), inv.now); i++ {
		inv.classifyAll(&g.set)
	}
	g.Offerings, g.Doubted, g.Template = nil, nil, nil
	for _, zone := range g.Templates.Zones {
		g.Offerings = append(g.Offerings, &Offering{Zone: zone, Terms: g.usual.Terms, Group: g, Templates: g.Templates, Registered: registered[zone.Name]})
		g.Template = g.Offerings[0].Template
	}
	if g.Template != nil && g.Offerings[0].Trial != nil {
		g.Doubted = g.Offerings
	}
	inv.quoteUsual(g)
}

// sample returns the newest of some of its nodes that are fully up and not cordoned, the newest first.
func (g *Group) sample(nodes []*Node) (sample template.Sample) {
	newest := make([]*Node, 0, template.SampleSize+1)
	// Nodes are in the order of their names, so of two nodes of one second the later name wins.
	for _, n := range slices.Backward(nodes) {
		at := len(newest)
		for at > 0 && newest[at-1].Created.Unix() < n.Created.Unix() {
			at--
		}
		if at < template.SampleSize && n.State == Ready && n.Lacks == "" && !n.Wire.GetUnschedulable() {
			newest = slices.Insert(newest, at, n)[:min(len(newest)+1, template.SampleSize)]
		}
	}
	sample.Nodes = make([]*model.Node, len(newest))
	for i, n := range newest {
		sample.Nodes[i] = n.Node
	}
	if len(newest) > 0 {
		_, sample.Awaited = g.timers.Awaited[newest[0].Instance.ID]
	}
	return sample
}

// reviewZones holds the nodes that have registered against the zones in which they were needed.
func (inv *Inventory) reviewZones(g *Group) {
	if !g.SpansZones() {
		g.lessons.ZoneOrders = nil
		return
	}
	orders := map[string]stored.ZoneOrder{}
	arrived, needed, undecided := 0, 0, g.Upcoming
	for _, n := range g.Nodes {
		if n.State == Starting && n.Zone == "" {
			undecided++
		}
	}
	for _, o := range g.Offerings {
		before := g.lessons.ZoneOrders[o.Name]
		gained := max(o.Registered-before.Registered, 0)
		if gained > 0 {
			inv.retries.Clear(stored.GrowZone, o.scope())
		}
		orders[o.Name] = stored.ZoneOrder{Registered: o.Registered, Needed: max(before.Needed-gained, 0)}
		arrived += gained
		needed += orders[o.Name].Needed
	}
	if !maps.Equal(orders, g.lessons.ZoneOrders) {
		g.lessons.ZoneOrders = orders
		inv.revision++
	}
	for _, o := range g.Offerings {
		if arrived > 0 && needed > undecided && o.Needed() > 0 {
			policy := retry.Policy{Free: mostMisses - 1, Pause: g.Waits.Memory, Memory: g.Waits.Provision}
			inv.retries.Fail(stored.Retry{Action: stored.GrowZone, Scope: o.scope(), Time: inv.now}, policy)
		}
		misses := inv.retries.Get(stored.GrowZone, o.scope())
		o.Missed = misses.Count > 0
		g.set.alarm.WakeAt(misses.Expires)
		if !g.set.alarm.DueOrWake(misses.Until) {
			o.Blocker = reason.ZoneNotDelivered.With("group", g.ID, "zone", o.Name, "count", strconv.Itoa(misses.Count), "until", reason.Time(misses.Until))
		}
	}
}

func (o *Offering) scope() string { return o.Group.ID + " " + o.Name + o.ID }
