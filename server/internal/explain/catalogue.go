package explain

import (
	"cmp"
	"maps"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
)

// catalogueReport is as long as the group has kinds of node, whatever the size of its catalogue. It is nil for a fixed group.
func (p *Pass) catalogueReport(g *inventory.Group) *plimsollv1.CatalogueReport {
	if !g.HasCatalogue() {
		return nil
	}
	report := &plimsollv1.CatalogueReport{Listed: wire.Int32(g.Listed()), Usable: wire.Int32(len(g.Offerings))}
	for i := 0; len(g.Unavailable) > 0 && i < len(g.Offerings); i++ {
		if g.Offerings[i].Blocker != nil {
			report.Unavailable++
		}
	}
	byID := map[string]*plimsollv1.OfferingReport{}
	entry := func(o *inventory.Offering) *plimsollv1.OfferingReport {
		if byID[o.ID] == nil {
			byID[o.ID] = &plimsollv1.OfferingReport{Id: o.ID, CapacityType: capacityType(o), HourlyPrice: listPrice(o.Terms)}
		}
		return byID[o.ID]
	}
	for _, n := range g.Nodes {
		if !n.Instance.Deleting {
			entry(n.Offering()).Nodes++
		}
	}
	for _, o := range g.Arriving {
		entry(o).UpcomingNodes++
	}
	for _, launch := range p.resizeOf(g).GetLaunches() {
		first := entry(g.Offering(launch.GetOfferingIds()[0]))
		first.AddedNodes += launch.GetCount()
		first.Alternatives = max(first.GetAlternatives(), wire.Int32(len(launch.GetOfferingIds())-1))
	}
	cost := func(o *plimsollv1.OfferingReport) float64 {
		return o.GetHourlyPrice() * float64(o.GetNodes()+o.GetUpcomingNodes()+o.GetAddedNodes())
	}
	report.Offerings = slices.SortedFunc(maps.Values(byID), func(a, b *plimsollv1.OfferingReport) int {
		return cmp.Or(cmp.Compare(cost(b), cost(a)), cmp.Compare(a.GetId(), b.GetId()))
	})
	return report
}

func capacityType(o *inventory.Offering) string {
	switch {
	case o.Reserved():
		return cloudprovider.Reserved
	case o.Spot:
		return cloudprovider.Spot
	}
	return cloudprovider.OnDemand
}

func listPrice(terms *inventory.Terms) *float64 {
	if price, known := terms.ListPrice(); known {
		return &price
	}
	return nil
}
