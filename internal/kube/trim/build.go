package trim

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Build turns typed objects into a snapshot, as the controller would. It passes over those for which Object returns nil.
//
// The objects may be a partial listing, or manifests that were never applied. So a pod without a UID gets
// the API server's defaults, and owners are taken to exist if no object of their kind has a UID.
func Build(objects ...runtime.Object) *plimsollv1.ClusterChanges {
	c := Cluster{unlisted: map[string]bool{}}
	for kind := range ownerGroups {
		c.unlisted[kind] = true
	}
	var unapplied []*corev1.Pod
	for _, object := range objects {
		trimmed := Object(object)
		if pod, isPod := trimmed.(*corev1.Pod); isPod && pod.UID == "" {
			unapplied = append(unapplied, pod.DeepCopy())
		} else if trimmed != nil {
			c.Set(trimmed)
		}
	}
	for _, pod := range unapplied {
		c.admission.admit(pod)
		c.Set(pod)
	}
	for r, o := range c.owners {
		c.unlisted[r.kind] = c.unlisted[r.kind] && o.meta.UID == ""
	}
	changes, _ := c.Changes(math.MaxInt)
	if changes == nil {
		return &plimsollv1.ClusterChanges{}
	}
	sortChanges(changes)
	return changes
}

func sortChanges(changes *plimsollv1.ClusterChanges) {
	slices.SortFunc(changes.PodClasses, func(a, b *plimsollv1.PodClass) int { return cmp.Compare(a.Id, b.Id) })
	slices.SortFunc(changes.Nodes, func(a, b *plimsollv1.Node) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(changes.Pods, func(a, b *plimsollv1.Pod) int { return cmp.Compare(a.Key, b.Key) })
	slices.SortFunc(changes.Workloads, func(a, b *plimsollv1.Workload) int { return cmp.Compare(a.Key, b.Key) })
	slices.SortFunc(changes.Objects, func(a, b *plimsollv1.Object) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}
