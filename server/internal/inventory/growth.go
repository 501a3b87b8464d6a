package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// MostNodes bounds the nodes that one plan orders, and those that it expects of one group.
const MostNodes = 100_000

// Growth counts the nodes that a pass has ordered so far, against the groups' maximums and the cluster's limits.
type Growth struct {
	// Counts is by group index, and Left by limit.
	Counts []int
	Left   []int64
	total  int
	// offerings counts by offering, for the groups that have several. For those that span zones it includes the nodes that are on their way already.
	offerings map[*Offering]int
}

// NoGrowth returns a count of nothing.
func (inv *Inventory) NoGrowth() *Growth {
	growth := &Growth{Counts: make([]int, len(inv.Groups)), offerings: map[*Offering]int{}}
	for _, l := range inv.limits {
		growth.Left = append(growth.Left, l.left)
	}
	return growth
}

func (gr *Growth) Clone() *Growth {
	return &Growth{slices.Clone(gr.Counts), slices.Clone(gr.Left), gr.total, maps.Clone(gr.offerings)}
}

// AddTo counts nodes of a group without a catalogue, wherever they may come up.
func (gr *Growth) AddTo(g *Group, count int) { gr.Add(g.usual, count) }

// Add counts nodes of an offering. A negative count takes some back.
func (gr *Growth) Add(o *Offering, count int) {
	gr.Counts[o.Group.Index] += count
	gr.total += count
	for l, each := range o.Uses {
		gr.Left[l] -= each * int64(count)
	}
	if len(o.Group.Offerings) > 1 || o.ID != "" {
		gr.offerings[o] += count
	}
}

// Launches returns how many nodes have been ordered of each offering of a catalogue.
func (gr *Growth) Launches(g *Group) map[*Offering]int {
	launches := maps.Clone(gr.offerings)
	maps.DeleteFunc(launches, func(o *Offering, count int) bool { return o.Group != g || count == 0 })
	return launches
}

// Expect counts nodes towards an offering's zone alone, as the group's target already holds them.
func (gr *Growth) Expect(o *Offering, count int) {
	if o.Group.SpansZones() {
		gr.offerings[o] += count
	}
}

// Expected returns the nodes to come in the zone of an offering whose group spans several.
func (gr *Growth) Expected(o *Offering) int { return gr.offerings[o] }

// Size returns how many nodes an offering will have.
func (gr *Growth) Size(o *Offering) int {
	if o.Group.SpansZones() || o.ID != "" {
		return o.Registered + gr.offerings[o]
	}
	return o.Group.Target() + gr.Counts[o.Group.Index]
}

// CompareSize puts the offering with fewer nodes first, which keeps zones balanced and is what clouds do.
// Zones that may not deliver come last.
func (gr *Growth) CompareSize(a, b *Offering) int {
	return cmp.Or(a.doubt()-b.doubt(), gr.Size(a)-gr.Size(b))
}

// Likeliest returns the offering that the group's next node is expected to be. Of a catalogue that is the cheapest to be had.
func (gr *Growth) Likeliest(g *Group) *Offering {
	if g.catalogue == nil {
		return slices.MinFunc(g.Offerings, gr.CompareSize)
	}
	for i := 0; i < len(g.Offerings) && gr.belowMaximum(g) > 0; i++ {
		if o := g.Offerings[i]; o.Blocker == nil && gr.Available(o) > 0 {
			return o
		}
	}
	return g.Offerings[0]
}

func (gr *Growth) belowMaximum(g *Group) int { return g.Maximum() - g.Target() - gr.Counts[g.Index] }

// Available returns how many more nodes of an offering its group's maximum, the limits and its reservation allow.
func (gr *Growth) Available(o *Offering) int {
	most := int64(min(gr.belowMaximum(o.Group), MostNodes-gr.total))
	if o.Reserved() {
		most = min(most, int64(o.reserved-o.Registered-gr.offerings[o]))
	}
	for l, each := range o.Uses {
		if each > 0 {
			most = min(most, gr.Left[l]/each)
		}
	}
	return int(max(most, 0))
}

// next is Likeliest, but for a fixed group in no zone. It need have no template.
func (gr *Growth) next(g *Group) *Offering {
	if g.catalogue == nil || g.Template == nil {
		return g.usual
	}
	return gr.Likeliest(g)
}

// AvailableIn is Available for the group's next node. A catalogue grows only by an offering that can be had.
func (gr *Growth) AvailableIn(g *Group) int {
	if o := gr.next(g); g.catalogue == nil || (o.ID != "" && o.Blocker == nil) {
		return gr.Available(o)
	}
	return 0
}

// CannotGrow returns why no further node of the group can be had, for any pod, or nil.
func (inv *Inventory) CannotGrow(g *Group, growth *Growth) *plimsollv1.Reason {
	return inv.CannotOrder(growth.next(g), growth)
}

// Orderable returns those of some groups' offerings of which a node can be had now.
func (inv *Inventory) Orderable(groups []*Group, growth *Growth) (offerings []*Offering) {
	for _, g := range groups {
		if growth.belowMaximum(g) <= 0 || inv.GrowthBlocker(g) != nil {
			continue
		}
		for _, o := range g.Offerings {
			if o.Blocker == nil && growth.Available(o) > 0 {
				offerings = append(offerings, o)
			}
		}
	}
	return offerings
}

// CannotOrder returns why no further node of an offering can be had, or nil.
func (inv *Inventory) CannotOrder(o *Offering, growth *Growth) *plimsollv1.Reason {
	g := o.Group
	switch blocker := inv.GrowthBlocker(g); {
	case blocker != nil:
		return blocker
	case g.Template == nil && g.catalogue != nil:
		return g.noOfferingsReason()
	case g.Template == nil:
		return reason.NoTemplate.With("group", g.ID, "detail", g.Templates.Problem)
	case growth.Available(o) > 0:
		return o.Blocker
	case growth.belowMaximum(g) <= 0:
		return reason.GroupAtMaximum.With("group", g.ID, "maximum", strconv.Itoa(g.Maximum()))
	case o.Reserved() && growth.Size(o) >= o.reserved:
		return reason.ReservationFull.With("count", strconv.Itoa(o.reserved), "offering", o.ID, "group", g.ID)
	}
	for l, each := range o.Uses {
		if each > growth.Left[l] {
			return inv.limits[l].reason(g)
		}
	}
	return reason.TooManyNodes.With("limit", strconv.Itoa(MostNodes))
}

// Total returns how many nodes have been ordered.
func (gr *Growth) Total() int { return gr.total }
