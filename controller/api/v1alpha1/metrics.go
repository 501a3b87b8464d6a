package v1alpha1

import (
	"encoding/json"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Metric is something to scale on, with its target. Set the one source that type names.
//
// +kubebuilder:validation:XValidation:rule="has(self.resource) == (self.type == 'Resource')",message="must be set if, and only if, type is Resource",fieldPath=".resource"
// +kubebuilder:validation:XValidation:rule="has(self.containerResource) == (self.type == 'ContainerResource')",message="must be set if, and only if, type is ContainerResource",fieldPath=".containerResource"
// +kubebuilder:validation:XValidation:rule="has(self.pods) == (self.type == 'Pods')",message="must be set if, and only if, type is Pods",fieldPath=".pods"
// +kubebuilder:validation:XValidation:rule="has(self.object) == (self.type == 'Object')",message="must be set if, and only if, type is Object",fieldPath=".object"
// +kubebuilder:validation:XValidation:rule="has(self.external) == (self.type == 'External')",message="must be set if, and only if, type is External",fieldPath=".external"
type Metric struct {
	// The kind of source.
	// +kubebuilder:validation:Enum=Resource;ContainerResource;Pods;Object;External
	Type autoscalingv2.MetricSourceType `json:"type"`
	// The pods' use of a resource. Pod-level requests, where set, are what utilization is measured against.
	// +optional
	Resource *ResourceMetric `json:"resource,omitempty"`
	// One container's use of a resource, measured against that container's own request.
	// +optional
	ContainerResource *ContainerResourceMetric `json:"containerResource,omitempty"`
	// A value for each pod, from the custom metrics API.
	// +optional
	Pods *PodsMetric `json:"pods,omitempty"`
	// One value that describes a Kubernetes object, from the custom metrics API.
	// +optional
	Object *ObjectMetric `json:"object,omitempty"`
	// The sum of some series from the external metrics API.
	// +optional
	External *ExternalMetric `json:"external,omitempty"`
}

// ResourceMetric is the pods' use of a resource.
type ResourceMetric struct {
	// The resource: cpu or memory.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Name string `json:"name"`
	// The level to keep: type, and exactly one of averageUtilization and averageValue.
	Target ResourceTarget `json:"target"`
}

// ContainerResourceMetric is one container's use of a resource.
type ContainerResourceMetric struct {
	ResourceMetric `json:",inline"`

	// The name of a container or sidecar.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Container string `json:"container"`
}

// PodsMetric has a value for each pod.
type PodsMetric struct {
	// The metric to read.
	Metric MetricIdentifier `json:"metric"`
	// The level to keep.
	Target PodsTarget `json:"target"`
}

// ObjectMetric describes a Kubernetes object.
type ObjectMetric struct {
	// The object that the metric describes. A Namespace always means the scaler's own.
	DescribedObject ObjectReference `json:"describedObject"`
	// The metric to read.
	Metric MetricIdentifier `json:"metric"`
	// The level to keep: type, and exactly one of value and averageValue.
	Target ValueTarget `json:"target"`
}

// ExternalMetric comes from outside the cluster.
type ExternalMetric struct {
	// The metric to read.
	Metric MetricIdentifier `json:"metric"`
	// The level to keep: type, and exactly one of value and averageValue.
	Target ValueTarget `json:"target"`
	// The least count to run while the metric keeps failing. It never shrinks the workload.
	// +optional
	Fallback *Fallback `json:"fallback,omitempty"`
}

// Fallback is the least count to run while a metric keeps failing.
type Fallback struct {
	// The count.
	// +kubebuilder:validation:Minimum=1
	Replicas int32 `json:"replicas"`
	// How long the metric must have failed. The default is 180.
	// +kubebuilder:validation:Minimum=0
	// +optional
	FailureDurationSeconds *int32 `json:"failureDurationSeconds,omitempty"`
}

// MetricIdentifier names a custom or external metric.
type MetricIdentifier struct {
	// The metric's name.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^/%]*[^/%.][^/%]*$`
	Name string `json:"name"`
	// Narrows the metric to the series with these labels.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// TargetType names the kind of a target. As in an HPA, the field that is set beside it chooses the formula.
//
// +kubebuilder:validation:Enum=Utilization;AverageValue;Value
type TargetType string

// ResourceTarget is the level to keep a resource at.
//
// +kubebuilder:validation:MinProperties=2
// +kubebuilder:validation:MaxProperties=2
type ResourceTarget struct {
	// Utilization or AverageValue.
	Type TargetType `json:"type"`
	// Usage as a percentage of requests. It may exceed 100.
	// +kubebuilder:validation:Minimum=1
	// +optional
	AverageUtilization *int32 `json:"averageUtilization,omitempty"`
	// Usage for each pod, such as 500m or 1Gi.
	// +optional
	AverageValue Level `json:"averageValue,omitempty"`
}

// PodsTarget is the level to keep a per-pod metric at.
type PodsTarget struct {
	// AverageValue.
	Type TargetType `json:"type"`
	// The value for each pod.
	AverageValue Level `json:"averageValue"`
}

// ValueTarget is the level to keep a single value at.
//
// +kubebuilder:validation:MinProperties=2
// +kubebuilder:validation:MaxProperties=2
type ValueTarget struct {
	// Value or AverageValue.
	Type TargetType `json:"type"`
	// The value in all.
	// +optional
	Value Level `json:"value,omitempty"`
	// The value for each replica.
	// +optional
	AverageValue Level `json:"averageValue,omitempty"`
}

// Level is a quantity above zero, written as a number or a string. It stays text until it is used,
// so that no one object can keep a list of them from being read.
//
// +kubebuilder:validation:Format=positive-quantity
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$`
type Level string

// UnmarshalJSON reads a number or a string.
func (l *Level) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(l)) != nil {
		*l = Level(data)
	}
	return nil
}
