package planner

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/quantity"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// defaultPodSlots is the kubelet's default.
const defaultPodSlots = "110"

// statedDesign is the provider's template with the config file's on top.
func (p *Planner) statedDesign(g *group) (*model.Design, error) {
	template := g.wire.GetTemplate()
	d := &model.Design{
		Labels: overlay(template.GetLabels()), Taints: model.HardTaints(template.GetTaints()), Allocatable: overlay(template.GetAllocatable()),
		AttachLimits: overlay(template.GetAttachLimits()), Features: template.GetDeclaredFeatures(),
	}
	sets := slices.Clone(template.GetDevices())
	if stated := g.settings.Template; stated != nil {
		maps.Copy(d.Labels, stated.Labels)
		maps.Copy(d.AttachLimits, stated.AttachLimits)
		maps.Copy(d.Allocatable, texts(stated.Allocatable))
		for _, taint := range stated.Taints {
			d.Taints = append(d.Taints, model.HardTaints([]*plimsollv1.Taint{{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}})...)
		}
		sets = slices.DeleteFunc(sets, func(set *plimsollv1.DeviceSet) bool {
			return slices.ContainsFunc(stated.Devices, func(other config.DeviceSet) bool { return other.Driver == set.GetDriver() })
		})
		for _, set := range stated.Devices {
			sets = append(sets, &plimsollv1.DeviceSet{Driver: set.Driver, Count: set.Count, Attributes: set.Attributes, Capacity: texts(set.Capacity)})
		}
	}
	// Some providers make up a new name for each template that they serve.
	delete(d.Labels, corev1.LabelHostname)
	d.Taints = slices.DeleteFunc(d.Taints, p.isPassingTaint)
	var err error
	d.Devices, err = blueprint(sets)
	return d, err
}

// overlay returns a new map with the entries of all, the later ones winning.
func overlay[V any](layers ...map[string]V) map[string]V {
	merged := map[string]V{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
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

// aspect is a part of a design that can change by itself: one of the constants, or a prefix and a key.
type aspect string

const (
	// wholeMachine stands for another type of machine, about which nothing learned holds.
	wholeMachine   aspect = "machine"
	allTaints      aspect = "taints"
	allDevices     aspect = "devices"
	allFeatures    aspect = "features"
	labelPrefix           = "label:"
	resourcePrefix        = "resource:"
	attachPrefix          = "attach:"
)

// restated returns the aspects in which two stated designs differ.
func restated(before, after *model.Design) []aspect {
	changed := differences(before, after)
	for _, defining := range []aspect{resourcePrefix + "cpu", resourcePrefix + "memory", labelPrefix + corev1.LabelInstanceTypeStable} {
		if slices.Contains(changed, defining) && before.Allocatable["cpu"] != "" {
			return []aspect{wholeMachine}
		}
	}
	return changed
}

func differences(before, after *model.Design) []aspect {
	changed := slices.Concat(
		changedKeys(labelPrefix, before.Labels, after.Labels),
		changedKeys(resourcePrefix, before.Allocatable, after.Allocatable),
		changedKeys(attachPrefix, before.AttachLimits, after.AttachLimits))
	if !slices.Equal(before.Taints, after.Taints) {
		changed = append(changed, allTaints)
	}
	if !equality.Semantic.DeepEqual(before.Devices, after.Devices) {
		changed = append(changed, allDevices)
	}
	if !slices.Equal(before.Features, after.Features) {
		changed = append(changed, allFeatures)
	}
	return changed
}

func union(a, b []aspect) []aspect {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func changedKeys[V comparable](prefix string, before, after map[string]V) (changed []aspect) {
	for _, key := range slices.Sorted(maps.Keys(overlay(before, after))) {
		old, had := before[key]
		if value, has := after[key]; had != has || old != value {
			changed = append(changed, aspect(prefix+key))
		}
	}
	return changed
}

// yielded returns what was seen, with the changed aspects as they are now stated. It is nil if nothing is left.
func yielded(seen, stated *model.Design, changed []aspect) *model.Design {
	if seen == nil || slices.Contains(changed, wholeMachine) {
		return nil
	}
	d := *seen
	d.Labels = restate(labelPrefix, seen.Labels, stated.Labels, changed)
	d.Allocatable = restate(resourcePrefix, seen.Allocatable, stated.Allocatable, changed)
	d.AttachLimits = restate(attachPrefix, seen.AttachLimits, stated.AttachLimits, changed)
	if slices.Contains(changed, allTaints) {
		d.Taints = stated.Taints
	}
	if slices.Contains(changed, allDevices) {
		d.Devices = stated.Devices
	}
	if slices.Contains(changed, allFeatures) {
		d.Features = stated.Features
	}
	return &d
}

func restate[V any](prefix string, seen, stated map[string]V, changed []aspect) map[string]V {
	result := overlay(seen)
	for _, a := range changed {
		if key, concerned := strings.CutPrefix(string(a), prefix); concerned {
			delete(result, key)
			if value, has := stated[key]; has {
				result[key] = value
			}
		}
	}
	return result
}
