// Package podgroup reads the pod groups of Kubernetes 1.35 to 1.37 into one form, that of scheduling.k8s.io/v1beta1.
package podgroup

import (
	"encoding/json"
	"path"

	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Workloads holds the groups in Kubernetes 1.35. From 1.36 a Workload only holds templates, from which PodGroups are made.
var Workloads = schema.GroupVersionResource{Group: schedulingv1beta1.GroupName, Version: "v1alpha1", Resource: "workloads"}

// Holds reports whether objects of a kind hold pod groups.
func Holds(kind schema.GroupVersionKind) bool {
	return kind == Workloads.GroupVersion().WithKind("Workload") || kind.GroupKind() == schema.GroupKind{Group: Workloads.Group, Kind: "PodGroup"}
}

// Read returns the groups in an object of a kind that Holds them.
func Read(kind schema.GroupVersionKind, data []byte) (groups []*schedulingv1beta1.PodGroup, err error) {
	var object struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			schedulingv1beta1.PodGroupSpec

			DisruptionMode disruptionMode `json:"disruptionMode"`
			// Groups are a Workload's.
			Groups []struct {
				Name   string                                     `json:"name"`
				Policy schedulingv1beta1.PodGroupSchedulingPolicy `json:"policy"`
			} `json:"podGroups"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(data, &object); err != nil {
		return nil, err
	}
	add := func(name string, spec schedulingv1beta1.PodGroupSpec) {
		group := &schedulingv1beta1.PodGroup{ObjectMeta: object.Metadata, Spec: spec}
		group.Name = name
		group.SetGroupVersionKind(schedulingv1beta1.SchemeGroupVersion.WithKind("PodGroup"))
		groups = append(groups, group)
	}
	if kind.Kind == "PodGroup" {
		object.Spec.PodGroupSpec.DisruptionMode = object.Spec.DisruptionMode.mode
		add(object.Metadata.Name, object.Spec.PodGroupSpec)
	}
	for _, group := range object.Spec.Groups {
		add(path.Join(object.Metadata.Name, group.Name), schedulingv1beta1.PodGroupSpec{SchedulingPolicy: group.Policy})
	}
	return groups, nil
}

// disruptionMode is a word in Kubernetes 1.36, and an object from 1.37.
type disruptionMode struct {
	mode *schedulingv1beta1.DisruptionMode
}

func (d *disruptionMode) UnmarshalJSON(data []byte) error {
	var word string
	if json.Unmarshal(data, &word) != nil {
		return json.Unmarshal(data, &d.mode)
	}
	if word == "PodGroup" {
		d.mode = &schedulingv1beta1.DisruptionMode{All: &schedulingv1beta1.AllDisruptionMode{}}
	}
	return nil
}

// Relink turns the workloadRef of a Kubernetes 1.35 pod, or of a pod template in an object, into the schedulingGroup
// that has taken its place. The Go types no longer have the field. It reports whether there was one.
func Relink(object map[string]any) bool {
	for _, at := range [][]string{{"spec"}, {"template", "spec"}, {"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}} {
		found, _, _ := unstructured.NestedFieldNoCopy(object, at...)
		spec, _ := found.(map[string]any)
		if link, _, _ := unstructured.NestedStringMap(spec, "workloadRef"); link["podGroup"] != "" {
			delete(spec, "workloadRef")
			spec["schedulingGroup"] = map[string]any{"podGroupName": path.Join(link["name"], link["podGroup"], link["podGroupReplicaKey"])}
			return true
		}
	}
	return false
}
