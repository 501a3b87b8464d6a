package whatif

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// withSidecars returns a copy of a workload whose template has the containers that webhooks added to its newest pod.
// The old template tells those from containers that the new one drops. It is empty if the input lacks it.
func (a *applier) withSidecars(w workload, oldTemplate *corev1.Pod) (_ workload, added []string) {
	pods := a.podsOf(keyOf(w))
	if len(pods) == 0 || refusesInjection(w.template) {
		return w, nil
	}
	running := decodeClass(a.classes[slices.MaxFunc(pods, compareAge).GetClassId()]).Spec
	written := containerNames(w.template.Spec).Union(containerNames(oldTemplate.Spec))
	// If no name is known, the application's own container has been renamed, and nothing tells which one it is.
	if !slices.ContainsFunc(running.Containers, func(c corev1.Container) bool { return written.Has(c.Name) }) {
		return w, nil
	}
	injected := func(containers []corev1.Container) []corev1.Container {
		return slices.DeleteFunc(containers, func(c corev1.Container) bool { return written.Has(c.Name) })
	}
	running.InitContainers = injected(running.InitContainers)
	running.Containers = injected(running.Containers)

	copied, _ := workloadOf(w.DeepCopyObject().(object))
	spec := &copied.template.Spec
	spec.InitContainers = append(running.InitContainers, spec.InitContainers...)
	spec.Containers = append(spec.Containers, running.Containers...)
	return copied, sets.List(containerNames(running))
}

func containerNames(spec corev1.PodSpec) sets.Set[string] {
	names := sets.New[string]()
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		names.Insert(container.Name)
	}
	return names
}

// refusesInjection knows the way out that meshes share, as in sidecar.istio.io/inject=false and linkerd.io/inject=disabled.
func refusesInjection(template *corev1.PodTemplateSpec) bool {
	for _, marks := range []map[string]string{template.Labels, template.Annotations} {
		for key, value := range marks {
			if strings.HasSuffix(key, "/inject") && (value == "false" || value == "disabled") {
				return true
			}
		}
	}
	return false
}

func compareAge(p, q *plimsollv1.Pod) int {
	return p.GetCreateTime().AsTime().Compare(q.GetCreateTime().AsTime())
}
