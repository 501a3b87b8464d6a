package inventory

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
)

// purchase is what an instance of a catalogue has been found to be.
type purchase struct {
	*Offering
	evidence evidence
}

// evidence is all that a purchase is found from.
type evidence struct {
	catalogue  *catalogue
	generation int
	id         string
	// node is the version of the instance's node, or zero.
	node uint64
}

// identifyInstances finds each instance's offering, and the labels that its node lacks.
func (inv *Inventory) identifyInstances(g *Group) {
	for _, listed := range g.Instances {
		known := evidence{catalogue: g.catalogue, generation: g.catalogue.generation, id: listed.Wire.GetOfferingId()}
		if listed.Node != nil {
			known.node = listed.Node.Version
		}
		if listed.bought.evidence != known {
			listed.bought = purchase{inv.identify(listed), known}
		}
		if listed.Node != nil {
			listed.Node.checkLabels(inv.youngOrWake(listed.Node))
		}
	}
	before := len(g.lessons.Dropped)
	maps.DeleteFunc(g.lessons.Dropped, func(id string, _ float64) bool {
		return g.Readable() && (g.catalogue.listed[id] != nil || !slices.ContainsFunc(g.Instances, func(i *Instance) bool { return i.Wire.GetOfferingId() == id }))
	})
	inv.revision += uint64(before - len(g.lessons.Dropped))
}

// rememberDropped keeps the prices of the offerings that have instances, and are about to leave the catalogue.
func (inv *Inventory) rememberDropped(g *Group) {
	var listed map[string]bool
	for _, instance := range g.Instances {
		o := instance.Offering()
		// A reservation that has ended says nothing of what its instances cost now.
		if o.entry == nil || !o.Quoted() || o.Reserved() {
			continue
		}
		if listed == nil {
			listed = map[string]bool{}
			for _, entry := range g.catalogue.templates.Offerings {
				listed[entry.Wire.GetId()] = true
			}
		}
		if price, known := o.ListPrice(); known && !listed[o.ID] {
			if g.lessons.Dropped == nil {
				g.lessons.Dropped = map[string]float64{}
			}
			g.lessons.Dropped[o.ID] = price
			inv.revision++
		}
	}
}

// identify returns an instance's offering. For one that cannot be ordered any more it makes one up, which says as much as is known.
func (inv *Inventory) identify(listed *Instance) *Offering {
	g, id := listed.Group, listed.Wire.GetOfferingId()
	if o := g.catalogue.usable[id]; o != nil {
		return o
	}
	if entry := g.catalogue.listed[id]; entry != nil {
		o := inv.newOffering(g, entry, entry.Labels())
		if o.Template == nil && len(entry.Type.Zones) > 0 {
			o.Template = entry.Type.Zones[0].Template
		}
		return o
	}
	o := &Offering{Terms: &Terms{Cost: tieBreak}, Group: g, ID: id, Templates: g.Templates}
	if listed.Node != nil {
		o.Spot = template.IsSpot(listed.Node.Labels())
		if like, labels := g.likest(listed.Node); like != nil {
			o.quote, o.Template = g.quoteFor(like.Wire.HourlyPrice, labels), like.Template
		}
	}
	if price, remembered := g.lessons.Dropped[id]; remembered {
		o.quote = quote{known: true, hourly: price}
	}
	o.Cost += o.quote.hourly
	return o
}

// likest returns the entry that a node's labels point to, with its labels. Where they leave a choice it takes
// the cheapest, so that no node is replaced for a saving that is only a guess.
func (g *Group) likest(n *Node) (best *template.Offering, bestLabels map[string]string) {
	name, terms := n.Labels()[corev1.LabelInstanceTypeStable], n.Labels()[cloudprovider.CapacityTypeLabel]
	if name == "" {
		return nil, nil
	}
	inZone := false
	for _, entry := range g.catalogue.byType[name] {
		labels := entry.Labels()
		if entry.Wire.Reserved != nil || (terms != "" && terms != labels[cloudprovider.CapacityTypeLabel]) {
			continue
		}
		here := labels[corev1.LabelTopologyZone] == n.Zone
		if best == nil || (here && !inZone) || (here == inZone && entry.Wire.GetHourlyPrice() < best.Wire.GetHourlyPrice()) {
			best, bestLabels, inZone = entry, labels, here
		}
	}
	return best, bestLabels
}

// missingLabels is the labels of its offering that a node lacks, and what that was found from.
type missingLabels struct {
	labels map[string]string
	// drift says which of the group's requirements the node does not meet.
	drift    string
	evidence evidence
	young    bool
}

func (n *Node) checkLabels(young bool) {
	bought := &n.Instance.bought
	if n.unlabelled.evidence == bought.evidence && n.unlabelled.young == young {
		return
	}
	n.unlabelled = missingLabels{evidence: bought.evidence, young: young}
	var unmet *config.Requirement
	if requirements := n.Group().Settings.Requirements; bought.entry != nil {
		n.unlabelled.labels, unmet = bought.entry.Lacking(n.Node, young), config.Unmet(requirements, bought.entry.Labels())
	} else {
		// A label that such a node lacks may only never have been put on it.
		unmet = config.Unmet(slices.DeleteFunc(slices.Clone(requirements), func(r config.Requirement) bool { return n.Labels()[r.Key] == "" }), n.Labels())
	}
	if unmet != nil {
		n.unlabelled.drift = "it does not meet the requirement " + unmet.String()
	}
}

// awaitedLabel says which label a node waits for, and until when.
func (n *Node) awaitedLabel(now time.Time) (what string, until time.Time) {
	until = n.Created.Add(n.Group().Waits.Settle)
	if n.Group().catalogue == nil || len(n.unlabelled.labels) == 0 || !now.Before(until) {
		return "", time.Time{}
	}
	return "it lacks the label " + slices.Min(slices.Collect(maps.Keys(n.unlabelled.labels))), until
}

// contradiction names a label in which a node that has just started is not what was ordered, or is empty.
func (n *Node) contradiction(justStarted bool) string {
	if entry := n.Offering().entry; entry != nil && justStarted {
		return entry.Contradiction(n.Node)
	}
	return ""
}

// Drift says how a node differs from one that its group would launch now, or is empty.
func (n *Node) Drift() string {
	g, templates := n.Group(), n.Offering().Templates
	switch zones := g.Templates.StatedZones(); {
	case n.Instance.Drifted:
		return n.Instance.Wire.GetDrift()
	case g.catalogue == nil && len(zones) > 0 && n.Zone != "" && !slices.Contains(zones, n.Zone):
		return "the group no longer spans its zone " + n.Zone
	case g.catalogue != nil && (n.unlabelled.drift != "" || len(n.unlabelled.labels) > 0 || n.Offering().entry == nil):
		return n.unlabelled.drift
	case templates.Restated():
		return templates.Drift(n.Node)
	}
	return ""
}

// listUnlabelled notes the labels to add to the group's nodes.
func (g *Group) listUnlabelled() {
	for i := 0; g.catalogue != nil && g.Settings.Mode != config.ModeObserve && i < len(g.Nodes); i++ {
		if n := g.Nodes[i]; len(n.unlabelled.labels) > 0 && !n.Contested && n.State < Draining {
			g.unlabelled = append(g.unlabelled, &plimsollv1.NodeLabels{NodeName: n.Name, NodeUid: n.Wire.GetUid(), Labels: n.unlabelled.labels})
		}
	}
}
