package trim

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

type scaler struct {
	view *plimsollv1.Workload
	// selector finds the pods of a target of a custom kind. Other targets have none.
	selector     labels.Selector
	selectorText string
}

// SetScaler records a scaler's view of its target: counts, headroom, next rise and the scaler itself.
// The selector is that of the target's /scale. A nil view removes the record.
func (c *Cluster) SetScaler(kind schema.GroupKind, name types.NamespacedName, view *plimsollv1.Workload, selector string) {
	target := newRef(kind.Group, kind.Kind, name.Namespace, name.Name)
	s := &scaler{view: view}
	if parsed, err := labels.Parse(selector); err == nil && !parsed.Empty() && !target.watched() && view != nil {
		s.selector, s.selectorText = parsed, selector
	}
	old := c.scalers[name.Namespace][target]
	inNamespace := put(c.scalers[name.Namespace], target, s, view != nil)
	c.scalers = put(c.scalers, name.Namespace, inNamespace, len(inNamespace) > 0)
	c.told.workloads.touch(target)
	if (old == nil && s.selector != nil) || (old != nil && old.selectorText != s.selectorText) {
		c.touchNamespace(name.Namespace)
	}
}

func (c *Cluster) hasCustomTarget(namespace string) bool {
	for _, s := range c.scalers[namespace] {
		if s.selector != nil {
			return true
		}
	}
	return false
}

func (c *Cluster) touchNamespace(namespace string) {
	for controller := range c.families {
		if controller.namespace == namespace {
			c.touchFamily(controller)
		}
	}
	for r := range c.owners {
		if r.namespace == namespace {
			c.told.workloads.touch(r)
		}
	}
	for target := range c.scalers[namespace] {
		c.told.workloads.touch(target)
	}
}

// customTarget returns the scaled object of a custom kind that pods with these labels, under that owner, belong to.
// A built-in workload that nothing controls stays its own, even if a selector overlaps with it.
func (c *Cluster) customTarget(top ref, podLabels labels.Set) (target ref, found bool) {
	if o := c.owners[top]; top.watched() && (o == nil || o.parent.kind == "") {
		return ref{}, false
	}
	for candidate, s := range c.scalers[top.namespace] {
		if s.selector != nil && s.selector.Matches(podLabels) && (!found || candidate.key() < target.key()) {
			target, found = candidate, true
		}
	}
	return target, found
}

// newestPodOfTarget returns the newest pod of a target of a custom kind, or nil.
func (c *Cluster) newestPodOfTarget(target ref) *PackedPod {
	var newest *PackedPod
	for controller := range c.families {
		if controller.namespace != target.namespace {
			continue
		}
		for pod := range c.candidates(controller) {
			if (newest == nil || compareAge(pod, newest) > 0) && c.workloadOf(pod) == target {
				newest = pod
			}
		}
	}
	return newest
}

// candidates returns a family's pods, or just the newest where all come from one template.
func (c *Cluster) candidates(controller ref) sets.Set[*PackedPod] {
	if controller.watched() {
		return sets.New(c.newestPod(controller))
	}
	return c.families[controller].pods
}
