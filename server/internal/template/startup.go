package template

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// Missing says what a Ready node is waiting for before it is what its group promises, or is empty.
//
// A node that never sheds a start-up taint, or never gets a stated accelerator, has failed. Anything else is waited for
// until a deadline, which is returned: from then on the node counts as started, and teaches that it is so.
func (g *Group) Missing(node *model.Node, now time.Time) (what string, until time.Time) {
	for _, taint := range node.Taints() {
		if g.isStartupTaint(taint.Key) {
			return "it has the start-up taint " + taint.Key, time.Time{}
		}
	}
	if len(g.Zones) == 0 {
		return "", time.Time{}
	}
	equipment, required := g.missingEquipment(node)
	equipped, settled := created(node).Add(g.settings.Waits.Equip), created(node).Add(g.settings.Waits.Settle)
	switch {
	case required:
		return equipment, time.Time{}
	case equipment != "" && now.Before(equipped):
		return equipment, equipped
	case now.Before(settled):
		if what = g.unsettled(node); what != "" {
			return what, settled
		}
	}
	return "", time.Time{}
}

// missingEquipment names a resource or a device that the node lacks, a required one if there is any.
func (g *Group) missingEquipment(node *model.Node) (what string, required bool) {
	m, promised := g.cluster.model, g.Zones[0].Template
	for _, request := range m.Requests(promised.Allocatable) {
		if name := m.ResourceName(request.Resource); node.Allocatable.Of(request.Resource) == 0 && !alwaysThere(name) {
			what = "it does not advertise " + name
			if g.requiresResource(name) {
				return what, true
			}
		}
	}
	for _, slice := range g.Spec.Devices {
		if len(slice.Devices) > 0 && node.Devices.Counts()[slice.Driver] == 0 {
			what = "it has not published its devices of " + slice.Driver
			if hasDriver(g.stated, slice.Driver) {
				return what, true
			}
		}
	}
	return what, false
}

func (g *Group) unsettled(node *model.Node) string {
	for _, taint := range g.lasting(node.Taints()) {
		if !hasTaint(g.Spec.Taints, taint) {
			return "it has the taint " + taint.Key + ", which its group's template lacks"
		}
	}
	var absent []string
	for key, value := range g.Spec.Labels {
		// An agent may change a value as it sets the node up. Many values differ for good, so only those that pods select are waited for.
		shown, has := node.Labels()[key]
		if !has {
			absent = append(absent, key)
		} else if shown != value && !goesWithZone(key) && g.cluster.model.SelectsBy(key) {
			absent = append(absent, key+"="+value)
		}
	}
	if len(absent) > 0 {
		return "it lacks the label " + slices.Min(absent)
	}
	for _, driver := range slices.Sorted(maps.Keys(g.Spec.AttachLimits)) {
		if _, stated := g.stated.AttachLimits[driver]; !stated && !hasVolumeDriver(node, driver) {
			return "it has not registered the CSI driver " + driver
		}
	}
	return ""
}

// alwaysThere reports whether a kubelet advertises the resource from its first report on.
func alwaysThere(name string) bool {
	return slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage}, corev1.ResourceName(name))
}

// requiresResource reports whether a node without the resource is broken, and no sign that the template is wrong.
func (g *Group) requiresResource(name string) bool {
	return alwaysThere(name) || (model.IsExtended(name) && g.stated.Allocatable[name] != "")
}

func hasDriver(spec *stored.NodeSpec, driver string) bool {
	return slices.ContainsFunc(spec.Devices, func(slice resourcev1.ResourceSliceSpec) bool { return slice.Driver == driver })
}

func hasVolumeDriver(node *model.Node, driver string) bool {
	if node.Drivers == nil {
		return false
	}
	_, has := node.Drivers.Limits[driver]
	return has
}
