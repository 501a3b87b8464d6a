package template

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// An aspect is one of the first four, or a prefix and a key.
const (
	// wholeMachine stands for another type of machine, about which nothing learned holds.
	wholeMachine   stored.Aspect = "machine"
	allTaints      stored.Aspect = "taints"
	allDevices     stored.Aspect = "devices"
	allFeatures    stored.Aspect = "features"
	labelPrefix                  = "label:"
	resourcePrefix               = "resource:"
	attachPrefix                 = "attach:"
)

func differences(before, after *stored.NodeSpec) []stored.Aspect {
	changed := slices.Concat(
		changedKeys(labelPrefix, before.Labels, after.Labels),
		changedKeys(resourcePrefix, before.Allocatable, after.Allocatable),
		changedKeys(attachPrefix, before.AttachLimits, after.AttachLimits))
	if !subset(before.Taints, after.Taints) || !subset(after.Taints, before.Taints) {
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

func subset(some, all []corev1.Taint) bool {
	return !slices.ContainsFunc(some, func(taint corev1.Taint) bool { return !slices.Contains(all, taint) })
}

func changedKeys[V comparable](prefix string, before, after map[string]V) (changed []stored.Aspect) {
	for _, key := range slices.Sorted(maps.Keys(overlay(before, after))) {
		old, had := before[key]
		if value, has := after[key]; had != has || old != value {
			changed = append(changed, stored.Aspect(prefix+key))
		}
	}
	return changed
}

func union(a, b []stored.Aspect) []stored.Aspect {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// without returns the aspects of a that b lacks.
func without(a, b []stored.Aspect) []stored.Aspect {
	return slices.DeleteFunc(slices.Clone(a), func(aspect stored.Aspect) bool { return slices.Contains(b, aspect) })
}

// graft returns a copy of base with some aspects as the donor has them. It is nil if nothing of base is left.
func graft(base, donor *stored.NodeSpec, aspects []stored.Aspect) *stored.NodeSpec {
	if base == nil || slices.Contains(aspects, wholeMachine) {
		return nil
	}
	spec := *base
	spec.Labels = graftKeys(labelPrefix, base.Labels, donor.Labels, aspects)
	spec.Allocatable = graftKeys(resourcePrefix, base.Allocatable, donor.Allocatable, aspects)
	spec.AttachLimits = graftKeys(attachPrefix, base.AttachLimits, donor.AttachLimits, aspects)
	if slices.Contains(aspects, allTaints) {
		spec.Taints = donor.Taints
	}
	if slices.Contains(aspects, allDevices) {
		spec.Devices = donor.Devices
	}
	if slices.Contains(aspects, allFeatures) {
		spec.Features = donor.Features
	}
	return &spec
}

func graftKeys[V any](prefix string, base, donor map[string]V, aspects []stored.Aspect) map[string]V {
	result := overlay(base)
	for _, aspect := range aspects {
		if key, concerned := strings.CutPrefix(string(aspect), prefix); concerned {
			delete(result, key)
			if value, has := donor[key]; has {
				result[key] = value
			}
		}
	}
	return result
}

// overlay returns a new map with the entries of all, the later ones winning.
func overlay[V any](layers ...map[string]V) map[string]V {
	merged := map[string]V{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}
