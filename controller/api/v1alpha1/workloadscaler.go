package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// WorkloadScaler scales a workload on metrics and schedules, and has nodes ordered before its pods wait.
// Its spec is a superset of an autoscaling/v2 HorizontalPodAutoscaler's: change apiVersion and kind to convert one.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=wls,categories=all
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.scaleTargetRef.kind`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.scaleTargetRef.name`
// +kubebuilder:printcolumn:name="Min",type=integer,JSONPath=`.status.minReplicas`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.spec.maxReplicas`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.currentReplicas`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Decider",type=string,JSONPath=`.status.decider`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="HPA",type=string,JSONPath=`.status.hpaName`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 244",message="the name must have at most 244 characters, to leave room for its HPA's suffix"
type WorkloadScaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to scale, on what, and within which bounds.
	Spec WorkloadScalerSpec `json:"spec"`
	// What the controller last saw and did. Measured values are left out, so that steady load causes no writes:
	// `plimsoll explain workload` shows them.
	// +optional
	Status WorkloadScalerStatus `json:"status,omitzero"`
}

// WorkloadScalerList is a list of WorkloadScalers.
//
// +kubebuilder:object:root=true
type WorkloadScalerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WorkloadScaler `json:"items"`
}

// WorkloadScalerSpec says what to scale, on what, and within which bounds.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || self.minReplicas <= self.maxReplicas",message="must not be above maxReplicas",fieldPath=".minReplicas"
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || self.minReplicas > 0 || (has(self.schedules) && size(self.schedules) > 0) || (has(self.metrics) && self.metrics.exists(m, m.type in ['Object', 'External']))",message="0 needs an Object or External metric, or a schedule, since nothing else could wake the workload",fieldPath=".minReplicas"
// +kubebuilder:validation:XValidation:rule="!has(self.schedules) || self.schedules.all(s, s.replicas <= self.maxReplicas)",message="a schedule's replicas must not be above maxReplicas",fieldPath=".schedules"
// +kubebuilder:validation:XValidation:rule="!has(self.decider) || self.decider != 'HPA' || !has(self.selectionStrategy) || self.selectionStrategy != 'OwnerReference'",message="a stock HPA cannot select pods by owner; use Backend",fieldPath=".decider"
type WorkloadScalerSpec struct {
	// The workload to scale: any kind with a /scale subresource, in the same namespace.
	// +kubebuilder:validation:XValidation:rule="self.kind == 'ReplicationController' || (has(self.apiVersion) && self.apiVersion.contains('/'))",message="must name the kind's API group, as in apps/v1",fieldPath=".apiVersion"
	ScaleTargetRef ObjectReference `json:"scaleTargetRef"`
	// The fewest replicas. The default is 1. Zero needs an Object or External metric, or a schedule.
	// With no such metric, the workload is at zero whenever no schedule is active.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// The most replicas.
	// +kubebuilder:validation:Minimum=1
	MaxReplicas int32 `json:"maxReplicas"`
	// What to scale on. The metric that calls for the most replicas wins. The default is 80% CPU utilization.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Metrics []Metric `json:"metrics,omitempty"`
	// The pace of scaling. Without it the count may double, or reach 4, in 15 seconds, and shrinks to the highest
	// recommendation of the last 5 minutes.
	// +optional
	Behavior *Behavior `json:"behavior,omitempty"`
	// Which pods count. LabelSelector, the default, takes all that match the target's selector.
	// OwnerReference takes only those of them that the target owns, directly or through other objects.
	// +optional
	SelectionStrategy SelectionStrategy `json:"selectionStrategy,omitempty"`
	// Who decides the count: the stock HPA controller, or the Plimsoll backend. The default is HPA, unless
	// selectionStrategy is OwnerReference. Either way, Plimsoll scales to and from zero and applies fallbacks.
	// +optional
	Decider Decider `json:"decider,omitempty"`
	// Stretches of time in which the minimum is higher. Nodes are ordered ahead of each start.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Schedules []Schedule `json:"schedules,omitempty"`
	// Room to keep free on nodes for further replicas: a count such as 3, or a share of the replicas such as 20%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=7
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 999999 : self.matches('^[0-9]{1,6}%?$')",message="must be a count such as 3 or a percentage such as 20%"
	// +optional
	Headroom *intstr.IntOrString `json:"headroom,omitempty"`
	// Gets ready for the load that earlier days and weeks had at this time. `prediction: {}` turns it on.
	// +optional
	Prediction *Prediction `json:"prediction,omitempty"`
	// Stops all scaling. The workload keeps its count and can be scaled by hand, unless pausedReplicas is set.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// The count to hold while paused. It may be 0, or otherwise outside the bounds.
	// +kubebuilder:validation:Minimum=0
	// +optional
	PausedReplicas *int32 `json:"pausedReplicas,omitempty"`
	// Takes over an HPA that already scales the target, instead of reporting a conflict.
	// An HPA that belongs to another controller is never taken.
	// +optional
	AdoptHPA bool `json:"adoptHPA,omitempty"`
}

// ObjectReference names an object in the scaler's namespace.
type ObjectReference struct {
	// The object's API group and version, such as apps/v1.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9.-]+/)?[a-z0-9]*$`
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// The object's kind, such as Deployment.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][A-Za-z0-9-]*$`
	Kind string `json:"kind"`
	// The object's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[^/%]*[^/%.][^/%]*$`
	Name string `json:"name"`
}

// SelectionStrategy says which pods count.
//
// +kubebuilder:validation:Enum=LabelSelector;OwnerReference
type SelectionStrategy string

// The selection strategies.
const (
	SelectByLabel SelectionStrategy = "LabelSelector"
	SelectByOwner SelectionStrategy = "OwnerReference"
)

// Decider is who decides the replica count.
//
// +kubebuilder:validation:Enum=HPA;Backend
type Decider string

// The deciders.
const (
	DeciderHPA     Decider = "HPA"
	DeciderBackend Decider = "Backend"
)

// Schedule raises the minimum from each start until the next end.
//
// +kubebuilder:validation:XValidation:rule="self.start != self.end",message="must differ from start",fieldPath=".end"
type Schedule struct {
	// When the stretch begins, in cron's five fields, such as "30 6 * * Mon-Fri".
	Start Cron `json:"start"`
	// When it ends, such as "0 22 * * *".
	End Cron `json:"end"`
	// The IANA time zone of start and end, such as Europe/Paris. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self != 'Local' && !self.contains(':') && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",message="must be an IANA time zone such as Europe/Paris"
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
	// The fewest replicas during the stretch.
	// +kubebuilder:validation:Minimum=1
	Replicas int32 `json:"replicas"`
}

// Cron is minute, hour, day of month, month and day of week.
//
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:XValidation:rule=`self.matches(r'^\S+( +\S+){4}$')`,message="must have five fields: minute, hour, day of the month, month and day of the week"
// +kubebuilder:validation:XValidation:rule=`!self.matches(r'^\S+( +\S+){4}$') || self.matches(r'(?i)^(\S+ +){0}(\*|[0-5]?\d(-[0-5]?\d)?)(/[1-9]\d?)?(,(\*|[0-5]?\d(-[0-5]?\d)?)(/[1-9]\d?)?)*( |$)')`,message="the minute (first field) must be 0 to 59"
// +kubebuilder:validation:XValidation:rule=`!self.matches(r'^\S+( +\S+){4}$') || self.matches(r'(?i)^(\S+ +){1}(\*|([01]?\d|2[0-3])(-([01]?\d|2[0-3]))?)(/[1-9]\d?)?(,(\*|([01]?\d|2[0-3])(-([01]?\d|2[0-3]))?)(/[1-9]\d?)?)*( |$)')`,message="the hour (second field) must be 0 to 23"
// +kubebuilder:validation:XValidation:rule=`!self.matches(r'^\S+( +\S+){4}$') || self.matches(r'(?i)^(\S+ +){2}([*?]|(0?[1-9]|[12]\d|3[01])(-(0?[1-9]|[12]\d|3[01]))?)(/[1-9]\d?)?(,([*?]|(0?[1-9]|[12]\d|3[01])(-(0?[1-9]|[12]\d|3[01]))?)(/[1-9]\d?)?)*( |$)')`,message="the day of the month (third field) must be 1 to 31"
// +kubebuilder:validation:XValidation:rule=`!self.matches(r'^\S+( +\S+){4}$') || self.matches(r'(?i)^(\S+ +){3}(\*|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9]\d?)?(,(\*|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9]\d?)?)*( |$)')`,message="the month (fourth field) must be 1 to 12, or Jan to Dec"
// +kubebuilder:validation:XValidation:rule=`!self.matches(r'^\S+( +\S+){4}$') || self.matches(r'(?i)^(\S+ +){4}([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9]\d?)?(,([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9]\d?)?)*( |$)')`,message="the day of the week (fifth field) must be 0 to 6, or Sun to Sat"
type Cron string
