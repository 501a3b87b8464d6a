package template

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// TrialDue returns from when a node may be ordered only to see whether it is what Zone.Trial hopes for.
func (g *Group) TrialDue() time.Time {
	if g.learned.ConfirmedAt.IsZero() {
		return time.Time{}
	}
	return g.learned.ConfirmedAt.Add(g.settings.Waits.Recheck)
}

// hoped returns what a new node would be if its group's nodes had only been passing through a bad spell:
// free of unstated taints, and with the labels and equipment that were stated or once seen.
func (g *Group) hoped() *stored.NodeSpec {
	seen, lost := g.learned.Seen, cmp.Or(g.learned.Lost, &stored.NodeSpec{})
	spec := *seen
	spec.Taints = slices.DeleteFunc(slices.Clone(seen.Taints), func(taint corev1.Taint) bool { return !hasTaint(g.stated.Taints, taint) })
	stated := overlay(g.stated.Labels)
	maps.DeleteFunc(stated, func(key, _ string) bool { return goesWithZone(key) && seen.Labels[key] != "" })
	spec.Labels = g.cluster.withZoneLabels(overlay(seen.Labels, stated))
	spec.Allocatable = overlay(g.stated.Allocatable, lost.Allocatable, seen.Allocatable)
	spec.Devices = slices.Concat(seen.Devices, lost.Devices)
	return &spec
}

// hopedFor returns the spec of a trial node, or nil if the belief is as good as the hope.
func (g *Group) hopedFor(believed *stored.NodeSpec) *stored.NodeSpec {
	if len(g.doubts()) == 0 {
		return nil
	}
	hoped := g.hoped()
	hoped.Allocatable = overlay(believed.Allocatable, hoped.Allocatable)
	return hoped
}

// doubts returns the aspects in which the belief is worse than the hope.
func (g *Group) doubts() []stored.Aspect {
	if g.learned.Seen == nil {
		return nil
	}
	return differences(g.learned.Seen, g.hoped())
}

// lost returns the equipment that nodes have had and that a new belief lacks, or nil.
func (g *Group) lost(spec *stored.NodeSpec) *stored.NodeSpec {
	seen, before := g.learned.Seen, cmp.Or(g.learned.Lost, &stored.NodeSpec{})
	lost := &stored.NodeSpec{Allocatable: overlay(before.Allocatable, seen.Allocatable), Devices: slices.Concat(before.Devices, seen.Devices)}
	maps.DeleteFunc(lost.Allocatable, func(name, _ string) bool { return spec.Allocatable[name] != "" })
	lost.Devices = slices.DeleteFunc(lost.Devices, func(slice resourcev1.ResourceSliceSpec) bool { return hasDriver(spec, slice.Driver) })
	if len(lost.Allocatable)+len(lost.Devices) == 0 {
		return nil
	}
	return lost
}
