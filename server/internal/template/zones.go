package template

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// mostZones keeps a zone label that differs on every node from making a template for each.
const mostZones = 12

// Zone is a group's template in one zone.
type Zone struct {
	// Name is empty unless the group spans zones.
	Name     string
	Template *model.Template
	// Trial is what the node may turn out to be in spite of what was learned, or nil if there is no doubt.
	Trial *model.Template
	// Unproven is set if only the template's label names the zone, while the group's nodes have been elsewhere.
	Unproven bool
}

// LearnZone notes that the group has a node in a zone.
func (g *Group) LearnZone(zone string) {
	l := g.learned
	if _, known := l.Zones[zone]; known || zone == "" || len(l.Zones) >= mostZones {
		return
	}
	if l.Zones == nil {
		l.Zones = map[string]map[string]string{}
	}
	l.Zones[zone] = map[string]string{}
	g.built = 0
	g.cluster.Revision++
}

// goesWithZone reports whether a label may follow from a node's zone, as AWS's zone ID does.
func goesWithZone(key string) bool { return namesZone(key) || strings.HasSuffix(key, "/zone-id") }

// learnZoneLabels keeps, for each zone, the labels that go with it and do not simply repeat its name.
func (g *Group) learnZoneLabels(nodes []*model.Node) {
	for _, node := range nodes {
		zone := node.Labels()[corev1.LabelTopologyZone]
		known := g.learned.Zones[zone]
		for key, value := range node.Labels() {
			if known != nil && goesWithZone(key) && value != zone && known[key] == "" {
				known[key] = value
				g.built = 0
				g.cluster.Revision++
			}
		}
	}
}

// zones returns the zones in which the cloud may put a new node, by name.
func (g *Group) zones() (zones []Zone) {
	listed := g.StatedZones()
	names, labelled := slices.Clone(listed), g.stated.Labels[corev1.LabelTopologyZone]
	if len(listed) == 0 {
		names = append(slices.Collect(maps.Keys(g.learned.Zones)), labelled)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if _, seen := g.learned.Zones[name]; name != "" && len(zones) < mostZones {
			zones = append(zones, Zone{Name: name, Unproven: len(listed) == 0 && !seen})
		}
	}
	return zones
}

func (g *Group) buildZones(spec *stored.NodeSpec) (zones []Zone, err error) {
	if zones = g.zones(); len(zones) == 0 {
		zones = []Zone{{}}
	}
	hoped := g.hopedFor(spec)
	for i := range zones {
		zone := &zones[i]
		if zone.Template, err = g.newTemplate(g.inZone(spec, zone.Name)); err != nil {
			return nil, err
		}
		if hoped != nil {
			// A hope that is not valid is no hope, and no fault of the template's.
			zone.Trial, _ = g.newTemplate(g.inZone(hoped, zone.Name))
		}
	}
	if len(zones) == 1 {
		zones[0].Name, zones[0].Unproven = "", false
	}
	return zones, nil
}

// inZone returns a spec as it would be in a zone.
func (g *Group) inZone(from *stored.NodeSpec, zone string) *stored.NodeSpec {
	if zone == "" {
		return from
	}
	spec, was := *from, from.Labels[corev1.LabelTopologyZone]
	spec.Labels = map[string]string{corev1.LabelTopologyZone: zone}
	for key, value := range from.Labels {
		// Nodes vote on each label alone, so one may name another of the group's zones than the rest do.
		_, isZone := g.learned.Zones[value]
		switch {
		case !goesWithZone(key) || (zone == was && !isZone):
			spec.Labels[key] = value
		case namesZone(key):
			spec.Labels[key] = zone
		}
	}
	if g.learned.Seen == nil {
		spec.Labels = g.cluster.withZoneLabels(spec.Labels)
	}
	maps.Copy(spec.Labels, g.learned.Zones[zone])
	return &spec
}
