package trim

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// unknownFieldsAnnotation carries the paths from a whole pod, through a cache, to its class. It is never written to a cluster.
const unknownFieldsAnnotation = "plimsoll.dev/unknown-fields"

// managedSet is a level of metadata.managedFields.
type managedSet map[string]managedSet

var (
	specFields = fieldNames(reflect.TypeFor[corev1.PodSpec]())
	// listFields holds the fields of each list's items.
	listFields = map[string]map[string]bool{
		"containers":                fieldNames(reflect.TypeFor[corev1.Container]()),
		"initContainers":            fieldNames(reflect.TypeFor[corev1.Container]()),
		"volumes":                   fieldNames(reflect.TypeFor[corev1.Volume]()),
		"resourceClaims":            fieldNames(reflect.TypeFor[corev1.PodResourceClaim]()),
		"topologySpreadConstraints": fieldNames(reflect.TypeFor[corev1.TopologySpreadConstraint]()),
	}
)

// unknownFields returns, joined by commas, the paths of what a pod sets and nothing here can model.
// Decoding drops the fields of a newer Kubernetes, but managedFields still names them.
func unknownFields(pod *corev1.Pod) string {
	paths := splitPaths(pod.Annotations[unknownFieldsAnnotation])
	if len(pod.Status.NodeAllocatableResourceClaimStatuses) > 0 {
		paths = append(paths, "status.nodeAllocatableResourceClaimStatuses")
	}
	for _, entry := range pod.ManagedFields {
		var set managedSet
		if entry.Subresource != "" || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &set) != nil {
			continue
		}
		spec := set["f:spec"]
		paths = spec.appendUnknown(paths, "spec.", specFields)
		for list, known := range listFields {
			for _, item := range spec["f:"+list] {
				paths = item.appendUnknown(paths, "spec."+list+"[].", known)
			}
		}
	}
	slices.Sort(paths)
	return strings.Join(slices.Compact(paths), ",")
}

func splitPaths(joined string) []string {
	if joined == "" {
		return nil
	}
	return strings.Split(joined, ",")
}

func (s managedSet) appendUnknown(paths []string, prefix string, known map[string]bool) []string {
	for key := range s {
		if name, isField := strings.CutPrefix(key, "f:"); isField && !known[name] {
			paths = append(paths, prefix+name)
		}
	}
	return paths
}

func fieldNames(t reflect.Type) map[string]bool {
	names := map[string]bool{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names[name] = true
	}
	return names
}
