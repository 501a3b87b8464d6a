package template

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// Drift says how a node differs from the stated template, or returns "".
//
// Statements are often wrong in small ways, and replacing a node would not make them right. So only what has been
// restated since the node was created counts, and only while newer nodes have not shown the new statement to be false.
func (g *Group) Drift(node *model.Node) string {
	l := g.learned
	if len(g.Zones) == 0 || l.Basis == nil || !created(node).Before(l.ChangedAt) {
		return ""
	}
	anew := slices.Contains(l.Changed, wholeMachine)
	for _, key := range slices.Sorted(maps.Keys(l.Basis.Labels)) {
		// A template may name one zone of several, in any label.
		stated := l.Basis.Labels[key]
		zonal := strings.Contains(key, "zone") || stated == l.Basis.Labels[corev1.LabelTopologyZone]
		if value, has := node.Labels()[key]; (value != stated || !has) && !zonal && g.Spec.Labels[key] == stated &&
			(slices.Contains(l.Changed, stored.Aspect(labelPrefix+key)) || (anew && has)) {
			return "it lacks the label " + key + "=" + stated
		}
	}
	for _, taint := range l.Basis.Taints {
		if slices.Contains(l.Changed, allTaints) && hasTaint(g.Spec.Taints, taint) && !hasTaint(node.Taints(), taint) {
			return "it lacks the taint " + taint.ToString()
		}
	}
	for _, r := range [...]model.Resource{model.CPU, model.Memory} {
		// What the system reserves makes a smaller difference than a fifth.
		if has, wanted := node.Allocatable.Of(r), g.Zones[0].Template.Allocatable.Of(r); anew && min(has, wanted) < max(has, wanted)/5*4 {
			return "it is of another size"
		}
	}
	return ""
}

// Restated reports whether the stated template has ever changed, without which no node has drifted from it.
func (g *Group) Restated() bool { return len(g.learned.Changed) > 0 }

// StatedZones returns the zones to which the group is confined, or none if it does not say.
func (g *Group) StatedZones() []string {
	if stated := g.settings.Stated; stated != nil && len(stated.Zones) > 0 {
		return stated.Zones
	}
	return g.provided.GetZones()
}

// StatesTaint reports whether the group's nodes are said to be born with a taint.
func (g *Group) StatesTaint(key string) bool {
	return g.stated != nil && slices.ContainsFunc(g.stated.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}
