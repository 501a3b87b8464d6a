package planner

import (
	"maps"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
)

// refreshTemplates classifies the groups' nodes and learns from them. The two depend on each other:
// a node is starting until it is like its template, and only started nodes teach.
func (p *Planner) refreshTemplates(groups []*group) {
	// Older nodes teach first, then those that have started since, and then those that this has let start.
	const mostLessons = 3
	for _, g := range groups {
		registered := g.countByZone()
		for _, zone := range slices.Sorted(maps.Keys(registered)) {
			g.templates.LearnZone(zone)
		}
		g.templates.Refresh(p.now)
		p.classifyAll(&g.roll)
		for i := 0; i < mostLessons && g.templates.Learn(g.sample(), p.now); i++ {
			p.classifyAll(&g.roll)
		}
		g.listOfferings(registered)
	}
}

// sample returns the newest nodes that are fully up and not cordoned, the newest first.
func (g *group) sample() (sample template.Sample) {
	newest := make([]*member, 0, template.SampleSize+1)
	// Members are in the order of their names, so of two nodes of one second the later name wins.
	for _, m := range slices.Backward(g.members) {
		at := len(newest)
		for at > 0 && newest[at-1].created.Unix() < m.created.Unix() {
			at--
		}
		if at < template.SampleSize && m.state == ready && m.lacks == "" && !m.node.Wire.GetUnschedulable() {
			newest = slices.Insert(newest, at, m)[:min(len(newest)+1, template.SampleSize)]
		}
	}
	sample.Nodes = make([]*model.Node, len(newest))
	for i, m := range newest {
		sample.Nodes[i] = m.node
	}
	if len(newest) > 0 {
		_, sample.Awaited = g.timers.Awaited[newest[0].instance.id]
	}
	return sample
}
