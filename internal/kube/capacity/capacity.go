// Package capacity has the kinds of autoscaling.x-k8s.io by which room is asked for ahead of pods.
// Their own module would bring its code generators and test frameworks along.
//
// An object is never changed once it has been read, so it serves as its own copy.
package capacity

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API group and its kinds.
const (
	Group       = "autoscaling.x-k8s.io"
	RequestKind = "ProvisioningRequest"
	BufferKind  = "CapacityBuffer"
)

// The classes of request and the strategy of buffer that Plimsoll serves.
const (
	CheckCapacity  = "check-capacity." + Group
	AtomicScaleUp  = "best-effort-atomic-scale-up." + Group
	ActiveCapacity = "buffer.x-k8s.io/active-capacity"
)

// The annotations by which a pod names the request that it was made for.
const (
	Consume           = Group + "/consume-provisioning-request"
	DeprecatedConsume = "cluster-autoscaler.kubernetes.io/consume-provisioning-request"
)

// The conditions of a request.
const (
	Accepted        = "Accepted"
	Provisioned     = "Provisioned"
	BookingExpired  = "BookingExpired"
	Failed          = "Failed"
	CapacityRevoked = "CapacityRevoked"
)

// The conditions of a buffer.
const (
	ReadyForProvisioning = "ReadyForProvisioning"
	Provisioning         = "Provisioning"
	LimitedByQuotas      = "LimitedByQuotas"
)

// The parameters of a request that Plimsoll reads.
const (
	NoRetry           = "noRetry"
	ValidUntilSeconds = "ValidUntilSeconds"
	// ProcessorInstance addresses a check to one instance of Cluster Autoscaler.
	ProcessorInstance = "processorInstance"
)

// longestValidity is how long a request that sets no shorter time is tried. Kueue rejects a Job after a few failures,
// so to give up soon would turn a full cluster into lost work.
const longestValidity = 7 * 24 * time.Hour

// New returns an empty Request or Buffer, or nil for another kind. Their versions differ in nothing that is read here.
func New(kind schema.GroupVersionKind) runtime.Object {
	switch kind.GroupKind() {
	case schema.GroupKind{Group: Group, Kind: RequestKind}:
		return &Request{}
	case schema.GroupKind{Group: Group, Kind: BufferKind}:
		return &Buffer{}
	}
	return nil
}

// Request is a ProvisioningRequest.
type Request struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		PodSets    []PodSet          `json:"podSets"`
		Class      string            `json:"provisioningClassName"`
		Parameters map[string]string `json:"parameters,omitempty"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
		// Details is never read. It lets a manifest that has it be decoded strictly.
		Details map[string]string `json:"provisioningClassDetails,omitempty"`
	} `json:"status"`
}

// PodSet is a number of pods of one PodTemplate.
type PodSet struct {
	Template corev1.LocalObjectReference `json:"podTemplateRef"`
	Count    int32                       `json:"count"`
}

// DeepCopyObject implements runtime.Object.
func (r *Request) DeepCopyObject() runtime.Object { return r }

// Served reports whether the request is for Plimsoll, and not for another autoscaler.
func (r *Request) Served() bool {
	return (r.Spec.Class == CheckCapacity || r.Spec.Class == AtomicScaleUp) && r.Spec.Parameters[ProcessorInstance] == ""
}

// Validity returns for how long after its creation the request is tried, and false if its parameter is no number of seconds.
func (r *Request) Validity() (time.Duration, bool) {
	text, set := r.Spec.Parameters[ValidUntilSeconds]
	seconds, err := strconv.ParseUint(text, 10, 31)
	if !set || err != nil {
		return longestValidity, !set
	}
	return min(time.Duration(seconds)*time.Second, longestValidity), true
}

// Buffer is a CapacityBuffer.
type Buffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Strategy   string                       `json:"provisioningStrategy,omitempty"`
		Template   *corev1.LocalObjectReference `json:"podTemplateRef,omitempty"`
		Scalable   *ScalableRef                 `json:"scalableRef,omitempty"`
		Replicas   *int32                       `json:"replicas,omitempty"`
		Percentage *int32                       `json:"percentage,omitempty"`
		Limits     map[string]Quantity          `json:"limits,omitempty"`
	} `json:"spec"`
	Status BufferStatus `json:"status"`
}

// BufferStatus has no omitempty where a merge patch must be able to clear the field.
type BufferStatus struct {
	Template           *corev1.LocalObjectReference `json:"podTemplateRef"`
	TemplateGeneration *int64                       `json:"podTemplateGeneration"`
	Replicas           *int32                       `json:"replicas"`
	Strategy           string                       `json:"provisioningStrategy,omitempty"`
	Conditions         []metav1.Condition           `json:"conditions,omitempty"`
}

// ScalableRef names a workload in the buffer's namespace.
type ScalableRef struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// DeepCopyObject implements runtime.Object.
func (b *Buffer) DeepCopyObject() runtime.Object { return b }

// Served reports whether the buffer is for Plimsoll, and not for another autoscaler.
func (b *Buffer) Served() bool { return b.Spec.Strategy == "" || b.Spec.Strategy == ActiveCapacity }

// Quantity is a quantity as it was written. The backend parses it, and guards against those that take minutes to.
type Quantity string

// UnmarshalJSON takes a number or a string.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	*q = Quantity(strings.Trim(string(data), `"`))
	return nil
}

// ConsumedBy returns the workload key of the request that a pod was made for, or "".
func ConsumedBy(pod *corev1.Pod) string {
	name := cmp.Or(pod.Annotations[Consume], pod.Annotations[DeprecatedConsume])
	if name == "" {
		return ""
	}
	return RequestKind + "/" + pod.Namespace + "/" + name
}
