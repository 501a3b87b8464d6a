package explain

import (
	"slices"
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

func (p *Pass) totals() *plimsollv1.Totals {
	var upcoming, replicas, waiting int
	var cost, added float64
	priced := false
	for _, g := range p.Inventory.Groups {
		upcoming += g.Upcoming + g.States[inventory.Starting]
		price, known := g.HourlyCost()
		cost, added, priced = cost+price, added+p.addedCost(g), priced || known
	}
	for w := range p.Model.Workloads() {
		replicas += int(w.Wire.GetSpecifiedReplicas())
	}
	for _, b := range p.Demand.All() {
		if b.Kind == placement.Pending {
			waiting += b.Count
		}
	}
	totals := &plimsollv1.Totals{
		Nodes: wire.Int32(p.Inventory.Managed + p.Inventory.Unmanaged()), UnmanagedNodes: wire.Int32(p.Inventory.Unmanaged()),
		UpcomingNodes: wire.Int32(upcoming), DrainingNodes: wire.Int32(p.Disruption.Draining()),
		Pods: wire.Int32(p.Model.PodCount()), PendingPods: wire.Int32(waiting), Replicas: wire.Int32(replicas),
	}
	if priced {
		totals.HourlyCost, totals.AddedHourlyCost, totals.HourlySaving = &cost, &added, new(p.Disruption.Saving())
	}
	return totals
}

// addedCost is the price of what the pass orders of a group, with each launch at its first choice.
func (p *Pass) addedCost(g *inventory.Group) (cost float64) {
	if !g.HasCatalogue() {
		price, _ := g.Usual().Price()
		return price * float64(p.Growth.Counts[g.Index])
	}
	for _, launch := range p.resizeOf(g).GetLaunches() {
		price, _ := g.Offering(launch.GetOfferingIds()[0]).Price()
		cost += price * float64(launch.GetCount())
	}
	return cost
}

func (p *Pass) warnings() (warnings []*plimsollv1.Reason) {
	if p.Inventory.Unhealthy() {
		warnings = append(warnings, p.Inventory.UnhealthyReason())
	}
	if p.Disruption.Halt != nil {
		warnings = append(warnings, p.Disruption.Halt)
	}
	for _, g := range p.Inventory.Groups {
		warnings = append(warnings, p.Inventory.Doubts(g)...)
	}
	if unpriced := p.unpriced(); len(unpriced) > 0 {
		warnings = append(warnings, reason.PriceUnknown.With("count", strconv.Itoa(len(unpriced)), "group", unpriced[0]))
	}
	for _, entry := range p.Settings {
		// With no groups at all, the fault is the provider's.
		if len(p.Inventory.Groups) > 0 && !slices.ContainsFunc(p.Inventory.Groups, func(g *inventory.Group) bool { return entry.Matches(g.ID) }) {
			warnings = append(warnings, reason.SettingsMatchNoGroup.With("match", entry.Match))
		}
	}
	for _, name := range p.Model.DeviceBackedResources() {
		warnings = append(warnings, reason.ExtendedResourceByDRA.With("resource", name))
	}
	warnings = append(warnings, p.Demand.Warnings()...)
	if count := p.Model.UnknownKinds(); count > 0 {
		warnings = append(warnings, reason.UnknownObjects.With("count", strconv.Itoa(count)))
	}
	return warnings
}

// unpriced returns the groups for which nobody states a price. One that cannot be read may yet have one.
func (p *Pass) unpriced() (ids []string) {
	for _, g := range p.Inventory.Groups {
		if !g.Usual().Quoted() && !slices.ContainsFunc(g.Offerings, (*inventory.Offering).Quoted) && g.Wire.GetError() == nil {
			ids = append(ids, g.ID)
		}
	}
	return ids
}

// VerdictsRevision is a digest of what a report would say of waiting pods and of nodes that stay.
func (p *Pass) VerdictsRevision() uint64 {
	revision := p.Disruption.VerdictsDigest()
	for _, b := range p.Demand.All() {
		if b.Kind == placement.Pending {
			fits := b.OnRealNodes()
			revision += reason.Digest(b.Name, b.Blocker.GetCode(), strconv.Itoa(b.Count), strconv.Itoa(fits), strconv.Itoa(b.Placed-fits),
				strconv.FormatBool(b.Predecessor != nil), strconv.FormatBool(b.Trial != ""))
		}
	}
	for _, g := range p.Inventory.Groups {
		revision += reason.Digest(g.ID, p.Inventory.GrowthBlocker(g).GetCode(), strconv.FormatBool(p.Growth.AvailableIn(g) > 0), strconv.Itoa(len(g.Unavailable)))
	}
	return revision
}
