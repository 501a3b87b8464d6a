package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// refreshTemplates classifies the groups' nodes and learns from them. The two depend on each other:
// a node is starting until it is like its template, and only started nodes teach.
func (p *Planner) refreshTemplates(groups []*group) {
	daemons := sync.OnceValue(p.model.Daemons)
	for _, g := range groups {
		if g.stated == nil {
			p.restateDesign(g)
			g.design = nil
		}
		if g.design == nil || g.daemons != p.model.DaemonsVersion {
			p.buildTemplate(g, daemons())
		}
		p.classifyAll(&g.roll)
		if p.learn(g) {
			p.buildTemplate(g, daemons())
			p.classifyAll(&g.roll)
		}
	}
	aliases := p.zoneAliases()
	for _, g := range p.groups {
		if !slices.Equal(aliases, g.aliases) {
			g.aliases = aliases
			p.buildTemplate(g, daemons())
		}
	}
}

// restateDesign reads the stated design. Where that has changed, what was learned yields to it.
func (p *Planner) restateDesign(g *group) {
	g.stated, g.invalid = p.statedDesign(g)
	g.taught = 0
	l := g.lessons
	// A template that is missing for a while is no new template.
	if g.invalid != nil || (g.wire.GetTemplate() == nil && l.Basis != nil && len(g.stated.Allocatable) == 0 && len(l.Basis.Allocatable) > 0) {
		return
	}
	if l.Basis != nil {
		changed := restated(l.Basis, g.stated)
		if len(changed) == 0 {
			return
		}
		l.Seen = yielded(l.Seen, g.stated, changed)
		l.Revised = slices.DeleteFunc(l.Revised, func(a aspect) bool { return l.Seen == nil || slices.Contains(changed, a) })
		if len(l.Basis.Allocatable) > 0 {
			l.Changed, l.ChangedAt = union(l.Changed, changed), p.now
		}
	}
	l.Basis, p.learned = g.stated, ""
}

func (p *Planner) buildTemplate(g *group, daemons []*model.Class) {
	design := *cmp.Or(g.lessons.Seen, g.stated)
	design.Allocatable = overlay(map[string]string{"pods": defaultPodSlots}, design.Allocatable)
	if zone := design.Labels[corev1.LabelTopologyZone]; zone != "" && g.lessons.Seen == nil {
		design.Labels = overlay(design.Labels)
		for _, alias := range g.aliases {
			design.Labels[alias] = cmp.Or(design.Labels[alias], zone)
		}
	}
	g.design, g.template, g.daemons = &design, nil, p.model.DaemonsVersion
	template, err := p.model.NewTemplate(g.id, &design, daemons)
	switch err = cmp.Or(g.invalid, err); {
	case err != nil:
		g.untemplated = "its template is not valid: " + err.Error()
	case design.Allocatable["cpu"] == "":
		g.untemplated = "the provider states no allocatable cpu, and no node of it has been seen"
	default:
		g.template = template
	}
}

// zoneAliases returns the labels, such as a CSI driver's, that real nodes have set to their zone.
// A group that has never had a node is taken to get them too.
func (p *Planner) zoneAliases() []string {
	aliases := map[string]bool{}
	for _, g := range p.groups {
		if seen := g.lessons.Seen; seen != nil {
			for key, value := range seen.Labels {
				if strings.HasSuffix(key, "/zone") && key != corev1.LabelTopologyZone && value == seen.Labels[corev1.LabelTopologyZone] {
					aliases[key] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(aliases))
}
