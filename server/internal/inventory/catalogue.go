package inventory

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
)

// catalogue is the offerings of a group whose nodes the planner chooses. Counting the group's nodes again costs nothing for each of them.
type catalogue struct {
	templates *template.Catalogue
	// usable holds the group's Offerings by ID. Listed holds all that the provider lists, and byType the same by instance type.
	usable map[string]*Offering
	listed map[string]*template.Offering
	byType map[string][]*template.Offering
	// generation rises when those are made again.
	generation int
	// invalid says what is wrong with the first entry that has no template, and is empty if none.
	invalid string
	// counted are the offerings whose Registered is above zero.
	counted []*Offering
}

// HasCatalogue reports whether the group grows by launches.
func (g *Group) HasCatalogue() bool { return g.catalogue != nil }

// Listed returns how many offerings the provider lists.
func (g *Group) Listed() int { return len(g.Wire.GetOfferings()) }

// Offering returns the usable entry of the catalogue with an ID, or nil.
func (g *Group) Offering(id string) *Offering { return g.catalogue.usable[id] }

// Taught returns the instance types of which nodes have taught something.
func (g *Group) Taught() []*template.Type { return g.catalogue.templates.Taught() }

// String names the offering and its group.
func (o *Offering) String() string {
	if o.ID == "" {
		return o.Group.ID
	}
	return o.ID + " in " + o.Group.ID
}

// provideCatalogue takes in the provider's offerings, and reports whether the group has gained or lost its catalogue.
// A group that cannot be read keeps what it had.
func (g *Group) provideCatalogue() (switched bool) {
	if !g.Readable() && !wire.HasCatalogue(g.Wire) {
		return false
	}
	if switched = wire.HasCatalogue(g.Wire) != (g.catalogue != nil); switched {
		g.usual, g.catalogue, g.Offerings = &Offering{Group: g, Terms: &Terms{}, Templates: g.Templates}, nil, nil
		if wire.HasCatalogue(g.Wire) {
			g.catalogue = &catalogue{templates: template.NewCatalogue(g.Templates, &g.lessons.Types)}
		}
	}
	if g.catalogue != nil {
		g.catalogue.templates.Provide(g.Wire.GetOfferings())
	}
	return switched
}

// refreshCatalogue is refreshTemplate for a group with a catalogue.
func (inv *Inventory) refreshCatalogue(g *Group) {
	templates := g.catalogue.templates
	g.Templates.Refresh(inv.now)
	for round := 0; ; round++ {
		if templates.Refresh(inv.now) || g.catalogue.usable == nil {
			inv.rememberDropped(g)
			inv.listOfferings(g)
		}
		inv.identifyInstances(g)
		inv.classifyAll(&g.set)
		if round == mostLessons || !templates.Learn(g.samplesByType(), inv.now) {
			return
		}
	}
}

func (g *Group) samplesByType() map[*template.Type]template.Sample {
	nodes := map[*template.Type][]*Node{}
	for _, n := range g.Nodes {
		if entry := n.Offering().entry; entry != nil {
			nodes[entry.Type] = append(nodes[entry.Type], n)
		}
	}
	samples := make(map[*template.Type]template.Sample, len(nodes))
	for t, ofType := range nodes {
		samples[t] = g.sample(ofType)
	}
	return samples
}

// listOfferings makes the group's offerings from their templates. One that is too small for its DaemonSets is left out, unless all are.
func (inv *Inventory) listOfferings(g *Group) {
	c, entries := g.catalogue, g.catalogue.templates.Offerings
	*c = catalogue{
		templates: c.templates, generation: c.generation + 1,
		usable: map[string]*Offering{}, listed: make(map[string]*template.Offering, len(entries)), byType: map[string][]*template.Offering{},
	}
	g.Offerings, g.spends, g.shortfall, inv.requoted = nil, nil, shortfall{}, true
	roomy := slices.ContainsFunc(entries, func(entry *template.Offering) bool { return entry.Template != nil && !entry.Template.Cramped })
	for _, entry := range entries {
		id := entry.Wire.GetId()
		c.listed[id], c.byType[entry.Type.Name] = entry, append(c.byType[entry.Type.Name], entry)
		switch {
		case entry.Excluded:
		case entry.Template == nil:
			c.invalid = cmp.Or(c.invalid, id+": "+entry.Type.Problem)
		case !entry.Template.Cramped || !roomy:
			c.usable[id] = inv.newOffering(g, entry, entry.Template.Labels())
			g.Offerings = append(g.Offerings, c.usable[id])
		}
	}
	g.rankOfferings()
}

func (inv *Inventory) newOffering(g *Group, entry *template.Offering, labels map[string]string) *Offering {
	terms := &Terms{
		Spot: template.IsSpot(labels), shape: inv.shapeOf(entry.Template), quote: g.quoteFor(entry.Wire.HourlyPrice, labels),
		prepaid: entry.Wire.Reserved != nil, reserved: int(entry.Wire.GetReserved()),
	}
	price, _ := terms.Price()
	terms.Cost = price + terms.size()*tieBreak
	return &Offering{Zone: entry.Zone, Terms: terms, Group: g, ID: entry.Wire.GetId(), Templates: entry.Type.Group, entry: entry}
}

func byCost(a, b *Offering) int {
	if a.Cost != b.Cost {
		return cmp.Compare(a.Cost, b.Cost)
	}
	return cmp.Compare(a.ID, b.ID)
}

func (g *Group) rankOfferings() {
	slices.SortFunc(g.Offerings, byCost)
	g.Template, g.Doubted = nil, nil
	for _, o := range g.Offerings {
		if g.Template = cmp.Or(g.Template, o.Template); o.Trial != nil {
			g.Doubted = append(g.Doubted, o)
		}
	}
}

// countOfferings finds how many instances each offering has, and what the nodes on their way will be.
func (g *Group) countOfferings(expected []*Instance) {
	c := g.catalogue
	for _, o := range c.counted {
		o.Registered = 0
	}
	c.counted = nil
	count := func(o *Offering, instances int) {
		if o.Registered == 0 {
			c.counted = append(c.counted, o)
		}
		o.Registered += instances
	}
	for _, listed := range g.Instances {
		count(listed.Offering(), 1)
	}
	for _, listed := range expected[:min(len(expected), g.Upcoming)] {
		g.Arriving = append(g.Arriving, listed.Offering())
	}
	// What has expired was ordered first.
	for _, launch := range slices.Backward(g.Wire.GetPendingLaunches()) {
		o := g.usual
		if at := slices.IndexFunc(launch.GetOfferingIds(), func(id string) bool { return c.usable[id] != nil }); at >= 0 {
			o = c.usable[launch.GetOfferingIds()[at]]
		}
		instances := min(max(int(launch.GetCount()), 0), g.Upcoming-len(g.Arriving))
		count(o, instances)
		g.Arriving = append(g.Arriving, slices.Repeat([]*Offering{o}, instances)...)
	}
	g.Arriving = append(g.Arriving, slices.Repeat([]*Offering{g.usual}, g.Upcoming-len(g.Arriving))...)
}

// HourlyCost returns the price of the group's target, and whether any of it is known.
func (g *Group) HourlyCost() (cost float64, known bool) {
	if g.catalogue == nil {
		price, known := g.usual.ListPrice()
		return price * float64(g.Target()), known
	}
	offerings := slices.Clone(g.Arriving)
	for _, n := range g.Nodes {
		if !n.Instance.Deleting {
			offerings = append(offerings, n.Offering())
		}
	}
	for _, o := range offerings {
		price, _ := o.ListPrice()
		cost += price
	}
	return cost, cost > 0 || slices.ContainsFunc(g.Offerings, (*Offering).Quoted)
}

// Usual returns the terms of any node of a fixed group. A group with a catalogue has no price of its own.
func (g *Group) Usual() *Terms { return g.usual.Terms }

func (g *Group) noOfferingsReason() *plimsollv1.Reason {
	detail, entries := cmp.Or(g.catalogue.invalid, "the provider lists none"), g.catalogue.templates.Offerings
	if g.catalogue.invalid == "" && len(entries) > 0 {
		// The requirement to name is the one that excludes the last of them.
		last := 0
		for _, entry := range entries {
			labels := entry.Labels()
			last = max(last, slices.IndexFunc(g.Settings.Requirements, func(r config.Requirement) bool { return !r.MetBy(labels) }))
		}
		if last < len(g.Settings.Requirements) {
			detail = "the requirement " + g.Settings.Requirements[last].String() + " leaves none"
		}
	}
	return reason.NoOfferings.With("count", strconv.Itoa(len(entries)), "group", g.ID, "detail", detail)
}

// leftOut warns of the offerings that are not valid, which the reader of the provider names in shortages.
func (g *Group) leftOut() (warnings []*plimsollv1.Reason) {
	if g.catalogue == nil {
		return nil
	}
	details := []string{g.catalogue.invalid}
	if at := slices.IndexFunc(g.Wire.GetShortages(), func(s *plimsollv1.Shortage) bool {
		return s.GetFailure().GetKind() == plimsollv1.FailureKind_FAILURE_KIND_MISCONFIGURED && len(s.GetOfferingIds()) > 0 && g.catalogue.listed[s.GetOfferingIds()[0]] == nil
	}); at >= 0 {
		details = append(details, describe(g.Wire.GetShortages()[at].GetFailure()))
	}
	for _, detail := range details {
		if detail != "" {
			warnings = append(warnings, reason.OfferingsLeftOut.With("group", g.ID, "detail", detail))
		}
	}
	return warnings
}
