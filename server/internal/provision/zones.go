package provision

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// In a group that spans zones the cloud chooses, as a rule the zone with the fewest nodes. So an order first
// asks for just what is needed. If nodes come up elsewhere, the next adds what it takes to level the zones.

// mostPadding bounds the nodes that an order adds only to level the zones, beyond a share for each that is needed.
const mostPadding = 20

// expectNode adds a node that is on its way and has no zone yet: where one is needed, or else where the cloud would put it.
func (p *Provisioner) expectNode(s *Supply, g *inventory.Group) *model.Node {
	if !g.SpansZones() {
		return p.model.AddNode(g.Template)
	}
	candidates := slices.DeleteFunc(slices.Clone(g.Offerings), func(o *inventory.Offering) bool { return s.arriving.Expected(o) >= o.Needed() })
	if len(candidates) == 0 {
		candidates = g.Offerings
	}
	offering := slices.MinFunc(candidates, s.arriving.CompareSize)
	s.arriving.Expect(offering, 1)
	node := p.model.AddNode(offering.Template)
	s.undecided[node] = offering
	return node
}

// needsZone reports whether some pod on a node to come could not as well run in any of the group's zones.
func (p *Provisioner) needsZone(node *model.Node, g *inventory.Group) bool {
	return g.SpansZones() && slices.ContainsFunc(node.Scheduled(), func(simulated model.SimulatedPod) bool {
		pod := simulated.Pod
		return pod.Class.TopologyDependent() || pod.Class.HasClaims() ||
			slices.ContainsFunc(g.Offerings, func(o *inventory.Offering) bool { return !p.model.Admits(o.Template, pod) })
	})
}

// recordZones notes where the nodes to come are needed, and levels the zones for those that were missed before.
func (p *Provisioner) recordZones(s *Supply, o *Order) {
	needed, ordered := map[*inventory.Offering]int{}, map[*inventory.Offering]int{}
	for node, offering := range s.undecided {
		if p.needsZone(node, offering.Group) {
			needed[offering]++
		}
	}
	for i, offering := range o.offerings {
		if p.needsZone(o.Nodes[i], offering.Group) {
			needed[offering]++
			ordered[offering]++
		}
	}
	for _, g := range p.inventory.Groups {
		for i := 0; g.SpansZones() && i < len(g.Offerings); i++ {
			offering := g.Offerings[i]
			p.inventory.SetNeeded(offering, needed[offering])
			if offering.Missed && needed[offering] > 0 {
				s.groups[g.Index].wanted = true
			}
			if offering.Missed && ordered[offering] > 0 {
				s.level(offering)
			}
		}
	}
}

// level orders what brings a group's other zones up to the size that one needs, so that a cloud that balances them gives it as much.
func (s *Supply) level(missed *inventory.Offering) {
	g, size := missed.Group, missed.Registered+missed.Needed()
	padding, total := map[*inventory.Offering]int{}, 0
	for _, other := range g.Offerings {
		if !other.Missed && !other.Unproven {
			padding[other] = max(size-s.Growth.Size(other), 0)
			total += padding[other]
		}
	}
	if total > mostPadding+len(padding)*missed.Needed() {
		return
	}
	for _, other := range g.Offerings {
		count := min(padding[other], s.Growth.Available(other))
		s.Growth.Add(other, count)
		s.groups[g.Index].padding += count
	}
}
