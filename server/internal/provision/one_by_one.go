package provision

import (
	"cmp"
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// provideOneByOne asks the model about each node, which is slow and right for any rule.
func (o *Order) provideOneByOne(b *placement.Batch, ranks [][]*inventory.Offering) {
	for b.Left() > 0 {
		placement.Fill(o.model, b, o.Lineups...)
		if b.Left() == 0 {
			return
		}
		var chosen *inventory.Offering
		for i := 0; chosen == nil && i < len(ranks); i++ {
			chosen = o.cheapestFor(b, ranks[i])
		}
		if chosen == nil || placement.PlaceOn(o.model, b, o.addNode(chosen), math.MaxInt) == 0 {
			return
		}
	}
}

// offer is how many of some pods a new node of an offering would take.
type offer struct {
	*inventory.Offering
	holds int
}

// cheapestFor returns the offering to order the batch's next node from, or nil if none would take a pod.
func (o *Order) cheapestFor(b *placement.Batch, offerings []*inventory.Offering) *inventory.Offering {
	var offers []offer
	for _, offering := range offerings {
		if o.growth.Available(offering) > 0 && o.model.Admits(offering.Template, b.Rest()[0]) {
			mark := o.model.Mark()
			if holds := o.capacity(b.Rest(), o.model.AddNode(offering.Template)); holds > 0 {
				offers = append(offers, offer{offering, holds})
			}
			o.model.Rollback(mark)
		}
	}
	if len(offers) == 0 {
		return nil
	}
	share := (b.Left()-1)/b.Class().Domains() + 1
	best := undominated(offers)
	costs := make(map[*inventory.Offering]float64, len(offers))
	for _, x := range offers {
		costs[x.Offering] = x.costOf(share, best)
	}
	return slices.MinFunc(offers, func(x, y offer) int {
		if a, b := costs[x.Offering], costs[y.Offering]; math.Abs(a-b) > a*Likeness {
			return cmp.Compare(a, b)
		}
		return o.growth.CompareSize(x.Offering, y.Offering)
	}).Offering
}

// undominated returns the offers that hold more than every cheaper one. No other is worth giving a remainder to.
func undominated(offers []offer) (best []offer) {
	for _, x := range slices.SortedStableFunc(slices.Values(offers), func(x, y offer) int { return cmp.Compare(x.Cost, y.Cost) }) {
		if len(best) == 0 || x.holds > best[len(best)-1].holds {
			best = append(best, x)
		}
	}
	return best
}

// costOf is the least cost of placing some pods on this offer's nodes, with the remainder on any one offer's.
func (x offer) costOf(pods int, offers []offer) float64 {
	nodes := max(pods/x.holds, 1)
	remainder := math.Inf(1)
	for _, y := range offers {
		remainder = min(remainder, y.Cost*float64((max(pods-nodes*x.holds, 0)+y.holds-1)/y.holds))
	}
	return x.Cost*float64(nodes) + remainder
}

func (o *Order) capacity(pods []*model.Pod, node *model.Node) int {
	if !o.model.Fits(pods[0], node) {
		return 0
	}
	return o.model.Capacity(pods, node)
}
