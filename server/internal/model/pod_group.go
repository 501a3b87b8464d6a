package model

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/utils/ptr"
)

// PodGroup is how the scheduler treats the pods that name it.
type PodGroup struct {
	// MinCount is how many of them must have room for any to be bound. It is zero unless they are a gang.
	MinCount int
	// DisruptedWhole is set if none of them may be disturbed alone.
	DisruptedWhole bool
	// Unmodelled names a rule of the group that the model cannot judge, if it has one.
	Unmodelled string
}

func (m *Model) setPodGroup(key objectKey, text string) error {
	name := key.namespace + "/" + key.name
	if text == "" {
		delete(m.podGroups, name)
		return nil
	}
	var object schedulingv1beta1.PodGroup
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		return err
	}
	spec := &object.Spec
	group := &PodGroup{DisruptedWhole: spec.DisruptionMode != nil && spec.DisruptionMode.All != nil}
	if gang := spec.SchedulingPolicy.Gang; gang != nil {
		group.MinCount = int(gang.MinCount)
	}
	switch {
	case spec.SchedulingConstraints != nil && len(spec.SchedulingConstraints.Topology) > 0:
		group.Unmodelled = "a pod group with a topology constraint"
	case spec.ParentCompositePodGroupName != nil:
		group.Unmodelled = "a composite pod group"
	case len(spec.ResourceClaims) > 0:
		group.Unmodelled = "a pod group with shared resource claims"
	case spec.SchedulingPolicy.Gang == nil && spec.SchedulingPolicy.Basic == nil:
		group.Unmodelled = "a pod group with a policy other than basic or gang"
	}
	m.podGroups = withEntry(m.podGroups, name, group)
	return nil
}

// podGroupOf returns "namespace/name", or "" for a pod of no group.
func podGroupOf(pod *corev1.Pod) string {
	if pod.Spec.SchedulingGroup == nil {
		return ""
	}
	return pod.Namespace + "/" + ptr.Deref(pod.Spec.SchedulingGroup.PodGroupName, "")
}

// PodGroup returns the group that a class names, or nil if it names none that exists.
func (m *Model) PodGroup(c *Class) *PodGroup {
	// In Kubernetes 1.35 a replica key may follow "namespace/workload/group". Each key has a gang of its own, of the same policy.
	const namingParts = 3
	name := c.PodGroup
	if strings.Count(name, "/") == namingParts {
		name = name[:strings.LastIndex(name, "/")]
	}
	return m.podGroups[name]
}

// Members returns the classes whose PodGroup or Request is that key, ordered by ID.
func (m *Model) Members(key string) []*Class {
	return slices.SortedFunc(maps.Keys(m.members[key]), func(a, b *Class) int { return cmp.Compare(a.ID, b.ID) })
}

// HasPodGroups reports whether the cluster has any.
func (m *Model) HasPodGroups() bool { return len(m.podGroups) > 0 }
