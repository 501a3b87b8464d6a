package provision

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// The solver's effort: for an order that is placed, and for each of the many that a search only considers.
const (
	fullEffort  = 200_000
	TrialEffort = 2_000
)

// Order is nodes being chosen for some pods. They are added to the what-if as they are chosen.
type Order struct {
	Nodes []*model.Node
	// Lineups are the nodes that need no order, and last the ordered ones.
	Lineups []*model.Lineup

	model     *model.Model
	inventory *inventory.Inventory
	growth    *inventory.Growth
	// offerings says what each of the nodes is.
	offerings []*inventory.Offering
	// from is called only once pods are left, as there may be thousands of offerings.
	from   func() []*inventory.Offering
	effort int
	now    time.Time
	// nominees holds the landings of each spread that are for nominees, where the rest are only a guess at the scheduler.
	nominees map[*placement.Batch][]placement.Landing
	// slack is the most room that each new node keeps free, for pods that the scheduler will not pack.
	slack model.Amounts
}

// NewOrder returns an empty order, which counts its nodes in growth.
func NewOrder(m *model.Model, inv *inventory.Inventory, growth *inventory.Growth, existing ...*model.Lineup) *Order {
	return &Order{model: m, inventory: inv, growth: growth, Lineups: append(slices.Clip(existing), m.Lineup(nil))}
}

// From names the offerings that Provide chooses among.
func (o *Order) From(offerings []*inventory.Offering, effort int, now time.Time) {
	o.from, o.effort, o.now = func() []*inventory.Offering { return slices.Clone(offerings) }, effort, now
}

// fromAll has Provide choose among all that can be had.
func (o *Order) fromAll(effort int, now time.Time) {
	o.from, o.effort, o.now = func() []*inventory.Offering { return o.inventory.Orderable(o.inventory.Groups, o.growth) }, effort, now
}

func (o *Order) ordered() *model.Lineup { return o.Lineups[len(o.Lineups)-1] }

// Add orders a node of each of some offerings. In a group that spans zones it is where the cloud is likeliest to put it.
func (o *Order) Add(offerings []*inventory.Offering) {
	for _, offering := range offerings {
		if offering.Group.SpansZones() {
			offering = o.growth.Likeliest(offering.Group)
		}
		o.addNode(offering)
	}
}

func (o *Order) addNode(offering *inventory.Offering) *model.Node {
	node := o.model.AddNode(offering.Template)
	o.keep(offering, node)
	return node
}

func (o *Order) keep(offering *inventory.Offering, node *model.Node) {
	o.growth.Add(offering, 1)
	o.Nodes = append(o.Nodes, node)
	o.offerings = append(o.offerings, offering)
	o.ordered().Append(node)
}

// Offerings returns what each of the order's nodes is, in the order of the groups.
func (o *Order) Offerings() []*inventory.Offering {
	return slices.SortedStableFunc(slices.Values(o.offerings), func(a, b *inventory.Offering) int {
		return cmp.Or(a.Group.Index-b.Group.Index, cmp.Compare(a.ID, b.ID))
	})
}

// cost is the order's price, or an estimate of it.
func (o *Order) cost() (cost float64) {
	for _, offering := range o.Offerings() {
		cost += offering.Cost
	}
	return cost
}

// truncate takes the last nodes out of the order, after a rollback has taken them out of the model.
func (o *Order) truncate(length int) {
	for _, offering := range o.offerings[length:] {
		o.growth.Add(offering, -1)
	}
	o.Nodes, o.offerings = o.Nodes[:length], o.offerings[:length]
	o.Lineups[len(o.Lineups)-1] = o.model.Lineup(slices.Clone(o.Nodes))
}

// dropUnused takes the nodes that got no pod out of the order.
func (o *Order) dropUnused() {
	kept := 0
	for i, node := range o.Nodes {
		if len(node.Scheduled()) == 0 {
			o.growth.Add(o.offerings[i], -1)
			continue
		}
		o.Nodes[kept], o.offerings[kept] = node, o.offerings[i]
		kept++
	}
	o.Nodes, o.offerings = o.Nodes[:kept], o.offerings[:kept]
}

// Provide orders nodes for what is left of the batches, from the best rank of offerings that can serve each.
func (o *Order) Provide(batches []*placement.Batch) {
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *placement.Batch) bool {
		return b.Left() == 0 || b.Deferred || !o.inventory.AnyAdmits(b.Rest()[0])
	})
	if len(batches) == 0 {
		return
	}
	offered := slices.DeleteFunc(o.from(), func(offering *inventory.Offering) bool { return o.growth.Available(offering) == 0 })
	o.provideOnLikelyPlatforms(batches, offered)
	o.provideFrom(batches, offered)
}

func (o *Order) provideFrom(batches []*placement.Batch, offered []*inventory.Offering) {
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *placement.Batch) bool {
		return b.Left() == 0 || !slices.ContainsFunc(offered, func(offering *inventory.Offering) bool { return o.model.Admits(offering.Template, b.Rest()[0]) })
	})
	if len(batches) == 0 {
		return
	}
	since := o.now
	for _, b := range batches {
		since = timing.Earlier(since, b.Since)
	}
	ranks := o.rank(offered, since)
	o.provideColocated(batches, ranks)
	// Pods that depend on others go first, and the rest fill the gaps. Those may in turn draw more of the first.
	for _, b := range batches {
		if b.Class().TopologyDependent() && !sharedOut(b) {
			o.provideOneByOne(b, ranks)
		}
	}
	if !slices.ContainsFunc(batches, sharedOut) || !o.provideSpreads(batches, ranks) {
		for _, b := range batches {
			if sharedOut(b) {
				o.provideOneByOne(b, ranks)
			}
		}
		o.pack(batches, nil, ranks)
	}
	for _, b := range batches {
		o.provideOneByOne(b, ranks)
	}
}

// rank returns the runs of offerings that compete on price, the first to try first.
//
// A group or an offering that has failed since the oldest waiting pod was created comes after all that have not, so that no round of
// back-offs can keep a working group untried. Priority comes next. A zone that its group has missed is last in its rank.
func (o *Order) rank(offered []*inventory.Offering, waitingSince time.Time) (ranks [][]*inventory.Offering) {
	failed := map[*inventory.Offering]time.Time{}
	var groupFailed time.Time
	for i, offering := range offered {
		if i == 0 || offering.Group != offered[i-1].Group {
			groupFailed = time.Time{}
			if failure := o.inventory.Backoff(offering.Group); failure.Count > 0 {
				groupFailed = failure.Time
			}
		}
		if last := slices.MaxFunc([]time.Time{groupFailed, offering.FailedAt}, time.Time.Compare); !last.IsZero() && !last.Before(waitingSince) {
			failed[offering] = last
		}
	}
	missed := func(offering *inventory.Offering) int {
		if offering.Missed {
			return 1
		}
		return 0
	}
	compare := func(a, b *inventory.Offering) int {
		return cmp.Or(failed[a].Compare(failed[b]), cmp.Compare(b.Group.Priority(), a.Group.Priority()), missed(a)-missed(b))
	}
	slices.SortStableFunc(offered, compare)
	for i, offering := range offered {
		if i == 0 || compare(offering, offered[i-1]) != 0 {
			ranks = append(ranks, nil)
		}
		ranks[len(ranks)-1] = append(ranks[len(ranks)-1], offering)
	}
	return ranks
}

// unblockSpreads orders for the pods that depend on others, ahead of speculative demand. A node in the zone that holds
// them back opens the other zones, whose room they then need. Speculative pods can as well go on the new node.
func (o *Order) unblockSpreads(batches []*placement.Batch, reclaimer *placement.Reclaimer) {
	dependent := slices.DeleteFunc(slices.Clone(batches), func(b *placement.Batch) bool { return b.Left() == 0 || !b.Class().TopologyDependent() })
	if len(dependent) == 0 {
		return
	}
	reclaimer.Reclaim(dependent)
	o.Provide(dependent)
	placement.FillAll(o.model, batches, o.ordered())
}
