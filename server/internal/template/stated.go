package template

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// restate reads the stated spec. Where that has changed, what was learned yields to it.
func (g *Group) restate(now time.Time) {
	g.stated, g.invalid = g.statedSpec()
	g.sampled = 0
	l := g.learned
	// A template that is missing for a while is no new template.
	missing := g.provided == nil && l.Basis != nil && len(g.stated.Allocatable) == 0 && len(l.Basis.Allocatable) > 0
	if g.invalid != nil || missing {
		return
	}
	if l.Basis != nil {
		changed := restated(l.Basis, g.stated)
		if len(changed) == 0 {
			return
		}
		l.Seen = graft(l.Seen, g.stated, changed)
		l.Revised = slices.DeleteFunc(l.Revised, func(a stored.Aspect) bool { return l.Seen == nil || slices.Contains(changed, a) })
		if l.Seen == nil {
			l.Lost, l.Sources = nil, nil
		}
		if slices.Contains(changed, labelPrefix+corev1.LabelTopologyZone) {
			// The group may have moved. The zones of the nodes that it still has are learned again.
			l.Zones = nil
		}
		if len(l.Basis.Allocatable) > 0 {
			l.Changed = union(l.Changed, changed)
			l.ChangedAt = now
		}
	}
	l.Basis = g.stated
	g.cluster.Revision++
}

// restated returns the aspects in which two stated specs differ.
func restated(before, after *stored.NodeSpec) []stored.Aspect {
	changed := differences(before, after)
	for _, defining := range []stored.Aspect{resourcePrefix + "cpu", resourcePrefix + "memory", labelPrefix + corev1.LabelInstanceTypeStable} {
		if slices.Contains(changed, defining) && before.Allocatable["cpu"] != "" {
			return []stored.Aspect{wholeMachine}
		}
	}
	return changed
}

// statedSpec is the provider's template with the config file's on top.
func (g *Group) statedSpec() (*stored.NodeSpec, error) {
	template := g.provided
	spec := &stored.NodeSpec{
		Labels: overlay(template.GetLabels()), Taints: model.HardTaints(template.GetTaints()), Allocatable: overlay(template.GetAllocatable()),
		AttachLimits: overlay(template.GetAttachLimits()), Features: template.GetDeclaredFeatures(),
	}
	sets := slices.Clone(template.GetDevices())
	if stated := g.settings.Stated; stated != nil {
		maps.Copy(spec.Labels, stated.Labels)
		maps.Copy(spec.AttachLimits, stated.AttachLimits)
		maps.Copy(spec.Allocatable, texts(stated.Allocatable))
		for _, taint := range stated.Taints {
			spec.Taints = append(spec.Taints, model.HardTaints([]*plimsollv1.Taint{{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}})...)
		}
		sets = slices.DeleteFunc(sets, func(set *plimsollv1.DeviceSet) bool {
			return slices.ContainsFunc(stated.Devices, func(other config.DeviceSet) bool { return other.Driver == set.GetDriver() })
		})
		for _, set := range stated.Devices {
			sets = append(sets, &plimsollv1.DeviceSet{Driver: set.Driver, Count: set.Count, Attributes: set.Attributes, Capacity: texts(set.Capacity)})
		}
	}
	// Some providers make up a new name for each template that they serve.
	delete(spec.Labels, corev1.LabelHostname)
	spec.Taints = g.lasting(spec.Taints)
	var err error
	spec.Devices, err = blueprint(sets)
	return spec, err
}

func texts(quantities map[string]resource.Quantity) map[string]string {
	written := map[string]string{}
	for name, q := range quantities {
		written[name] = q.String()
	}
	return written
}

func blueprint(sets []*plimsollv1.DeviceSet) (devices.Blueprint, error) {
	var specs devices.Blueprint
	for i, set := range sets {
		device := resourcev1.Device{
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{}, Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{},
		}
		for name, value := range set.GetAttributes() {
			device.Attributes[resourcev1.QualifiedName(name)] = resourcev1.DeviceAttribute{StringValue: &value}
		}
		for name, text := range set.GetCapacity() {
			q, err := quantity.Parse(text)
			if err != nil {
				return nil, fmt.Errorf("capacity %s of the devices of %s: %w", name, set.GetDriver(), err)
			}
			device.Capacity[resourcev1.QualifiedName(name)] = resourcev1.DeviceCapacity{Value: q}
		}
		spec := resourcev1.ResourceSliceSpec{Driver: set.GetDriver(), Pool: resourcev1.ResourcePool{Name: "plimsoll-pool-" + strconv.Itoa(i), ResourceSliceCount: 1}}
		for n := range min(int(set.GetCount()), config.MostDevices) {
			device.Name = "device-" + strconv.Itoa(n)
			spec.Devices = append(spec.Devices, device)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}
