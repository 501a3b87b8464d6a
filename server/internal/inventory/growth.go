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
	// zones counts by offering, for the groups that span zones. It includes the nodes that are on their way already.
	zones map[*Offering]int
}

// NoGrowth returns a count of nothing.
func (inv *Inventory) NoGrowth() *Growth {
	growth := &Growth{Counts: make([]int, len(inv.Groups)), zones: map[*Offering]int{}}
	for _, l := range inv.limits {
		growth.Left = append(growth.Left, l.left)
	}
	return growth
}

func (gr *Growth) Clone() *Growth {
	return &Growth{slices.Clone(gr.Counts), slices.Clone(gr.Left), gr.total, maps.Clone(gr.zones)}
}

// AddTo counts nodes of a group, wherever they may come up. A negative count takes some back.
func (gr *Growth) AddTo(g *Group, count int) {
	gr.Counts[g.Index] += count
	gr.total += count
	for l, each := range g.Uses {
		gr.Left[l] -= each * int64(count)
	}
}

// Add counts nodes of an offering.
func (gr *Growth) Add(o *Offering, count int) {
	gr.AddTo(o.Group, count)
	gr.Expect(o, count)
}

// Expect counts nodes towards an offering's zone alone, as the group's target already holds them.
func (gr *Growth) Expect(o *Offering, count int) {
	if o.Group.SpansZones() {
		gr.zones[o] += count
	}
}

// Expected returns the nodes to come in the zone of an offering whose group spans several.
func (gr *Growth) Expected(o *Offering) int { return gr.zones[o] }

// Size returns how many nodes an offering will have.
func (gr *Growth) Size(o *Offering) int {
	if o.Group.SpansZones() {
		return o.Registered + gr.zones[o]
	}
	return o.Group.Target() + gr.Counts[o.Group.Index]
}

// CompareSize puts the offering with fewer nodes first, which keeps zones balanced and is what clouds do.
// Zones that may not deliver come last.
func (gr *Growth) CompareSize(a, b *Offering) int {
	return cmp.Or(a.doubt()-b.doubt(), gr.Size(a)-gr.Size(b))
}

// Likeliest returns the offering that the group's next node is expected to be.
func (gr *Growth) Likeliest(g *Group) *Offering { return slices.MinFunc(g.Offerings, gr.CompareSize) }

// Available returns how many more nodes of a group its maximum and the limits allow.
func (gr *Growth) Available(g *Group) int {
	most := int64(min(g.Maximum()-g.Target()-gr.Counts[g.Index], MostNodes-gr.total))
	for l, each := range g.Uses {
		if each > 0 {
			most = min(most, gr.Left[l]/each)
		}
	}
	return int(max(most, 0))
}

// CannotGrow returns why no further node of the group can be had, for any pod, or nil.
func (inv *Inventory) CannotGrow(g *Group, growth *Growth) *plimsollv1.Reason {
	switch blocker := inv.GrowthBlocker(g); {
	case blocker != nil:
		return blocker
	case g.Template == nil:
		return reason.NoTemplate.With("group", g.ID, "detail", g.Templates.Problem)
	case growth.Available(g) > 0:
		return nil
	case g.Target()+growth.Counts[g.Index] >= g.Maximum():
		return reason.GroupAtMaximum.With("group", g.ID, "maximum", strconv.Itoa(g.Maximum()))
	}
	for l, each := range g.Uses {
		if lim := &inv.limits[l]; each > growth.Left[l] {
			return reason.ClusterLimit.With("group", g.ID, "limit", lim.text, "resource", lim.name)
		}
	}
	return reason.TooManyNodes.With("limit", strconv.Itoa(MostNodes))
}
