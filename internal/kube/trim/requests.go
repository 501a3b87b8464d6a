package trim

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func trimPodGroup(from *schedulingv1beta1.PodGroup) *schedulingv1beta1.PodGroup {
	spec := &from.Spec
	return &schedulingv1beta1.PodGroup{ObjectMeta: identity(from), Spec: schedulingv1beta1.PodGroupSpec{
		SchedulingPolicy: spec.SchedulingPolicy, SchedulingConstraints: spec.SchedulingConstraints, DisruptionMode: spec.DisruptionMode,
		ParentCompositePodGroupName: spec.ParentCompositePodGroupName, ResourceClaims: spec.ResourceClaims,
	}}
}

func trimPodTemplate(from *corev1.PodTemplate) *corev1.PodTemplate {
	template := &corev1.PodTemplate{ObjectMeta: identity(from), Template: trimTemplate(&from.Template)}
	template.Generation = from.Generation
	return template
}

// A request and a buffer keep their version and their status, which are needed to write the next status.

func trimRequest(from *capacity.Request) *capacity.Request {
	request := &capacity.Request{TypeMeta: from.TypeMeta, ObjectMeta: identity(from), Spec: from.Spec}
	request.CreationTimestamp, request.Generation, request.Status.Conditions = from.CreationTimestamp, from.Generation, from.Status.Conditions
	request.Spec.Parameters = pick(from.Spec.Parameters, capacity.NoRetry, capacity.ValidUntilSeconds, capacity.ProcessorInstance)
	return request
}

func trimBuffer(from *capacity.Buffer) *capacity.Buffer {
	buffer := &capacity.Buffer{TypeMeta: from.TypeMeta, ObjectMeta: identity(from), Spec: from.Spec, Status: from.Status}
	buffer.Generation = from.Generation
	return buffer
}

// updateRequest stores or forgets a request or a buffer.
func (c *Cluster) updateRequest(r ref, object runtime.Object, present bool) {
	c.requests = put(c.requests, r, object, present)
	c.told.requests.touch(r)
}

func (c *Cluster) updateTemplate(template *corev1.PodTemplate, present bool) {
	c.templates = put(c.templates, ref{namespace: template.Namespace, name: template.Name}, template, present)
	for r, request := range c.requests {
		if r.namespace == template.Namespace && namesTemplate(request, template.Name) {
			c.told.requests.touch(r)
		}
	}
}

func namesTemplate(object runtime.Object, name string) bool {
	if buffer, isBuffer := object.(*capacity.Buffer); isBuffer {
		return buffer.Spec.Template != nil && buffer.Spec.Template.Name == name
	}
	return slices.ContainsFunc(object.(*capacity.Request).Spec.PodSets, func(set capacity.PodSet) bool { return set.Template.Name == name })
}

// Request returns a trimmed *capacity.Request or *capacity.Buffer, or nil.
func (c *Cluster) Request(kind, namespace, name string) runtime.Object {
	return c.requests[newRef(capacity.Group, kind, namespace, name)]
}

// Template returns a trimmed PodTemplate, or nil.
func (c *Cluster) Template(namespace, name string) *corev1.PodTemplate {
	return c.templates[ref{namespace: namespace, name: name}]
}

func (c *Cluster) tellRequest(b *batch, r ref) {
	var request *plimsollv1.CapacityRequest
	var sets []capacity.PodSet
	switch o := c.requests[r].(type) {
	case *capacity.Request:
		request, sets = requestMessage(o), o.Spec.PodSets
	case *capacity.Buffer:
		if request = bufferMessage(o); o.Spec.Template != nil {
			sets = []capacity.PodSet{{Template: *o.Spec.Template}}
		}
	}
	if request == nil {
		if c.told.requests.forget(b, r) {
			b.RemovedWorkloads = append(b.RemovedWorkloads, r.key())
		}
		return
	}
	classes := c.addPodSets(b, request, r.namespace, sets)
	if message := (&plimsollv1.Workload{Key: r.key(), CapacityRequest: request}); c.told.requests.tell(b, r, message, classes...) {
		b.Workloads = append(b.Workloads, message)
	}
}

func (c *Cluster) addPodSets(b *batch, request *plimsollv1.CapacityRequest, namespace string, sets []capacity.PodSet) (classes []*toldClass) {
	for _, set := range sets {
		switch template := c.Template(namespace, set.Template.Name); {
		case template == nil:
			request.Problem = cmp.Or(request.Problem, fmt.Sprintf("the PodTemplate %q does not exist", set.Template.Name))
		case set.Count < 1 && request.GetBuffer() == nil:
			request.Problem = cmp.Or(request.Problem, fmt.Sprintf("the count of %q is %d", set.Template.Name, set.Count))
		default:
			pod := &corev1.Pod{ObjectMeta: template.Template.ObjectMeta, Spec: *template.Template.Spec.DeepCopy()}
			// The gates are lifted once there is room, and the request itself says how many must fit.
			pod.Namespace, pod.Spec.SchedulingGates, pod.Spec.SchedulingGroup = namespace, nil, nil
			c.admission.admit(pod)
			class, id := b.use(shapeOf(pod))
			classes = append(classes, class)
			request.PodSets = append(request.PodSets, &plimsollv1.PodSet{ClassId: id, Count: set.Count, VolumeClaims: namedClaims(pod)})
		}
	}
	return classes
}

func namedClaims(pod *corev1.Pod) (claims map[string]string) {
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.PersistentVolumeClaim != nil {
			claims = with(claims, volume.Name, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return claims
}

var requestClasses = map[string]plimsollv1.CapacityClass{
	capacity.CheckCapacity: plimsollv1.CapacityClass_CAPACITY_CLASS_CHECK,
	capacity.AtomicScaleUp: plimsollv1.CapacityClass_CAPACITY_CLASS_ATOMIC,
}

// requestMessage leaves the pod sets out. It returns nil for a request that is over, or is another autoscaler's.
func requestMessage(from *capacity.Request) *plimsollv1.CapacityRequest {
	holds := func(condition string) bool { return meta.IsStatusConditionTrue(from.Status.Conditions, condition) }
	if !from.Served() || from.DeletionTimestamp != nil || holds(capacity.Failed) || holds(capacity.BookingExpired) || holds(capacity.CapacityRevoked) {
		return nil
	}
	request := &plimsollv1.CapacityRequest{
		Uid: string(from.UID), Class: requestClasses[from.Spec.Class], CreateTime: timestamp(&from.CreationTimestamp),
		NoRetry: from.Spec.Class == capacity.CheckCapacity && from.Spec.Parameters[capacity.NoRetry] == "true",
	}
	if c := meta.FindStatusCondition(from.Status.Conditions, capacity.Provisioned); c != nil && c.Status == metav1.ConditionTrue {
		request.ProvisionTime = timestamppb.New(c.LastTransitionTime.Time)
	}
	validity, valid := from.Validity()
	if request.GetCreateTime() != nil {
		request.DeadlineTime = timestamppb.New(from.CreationTimestamp.Add(validity))
	}
	switch {
	case !valid:
		request.Problem = "the parameter " + capacity.ValidUntilSeconds + " is not a number of seconds"
	case len(from.Spec.PodSets) == 0:
		request.Problem = "it has no podSets"
	}
	return request
}

// bufferMessage leaves the pod set out. It returns nil for a buffer that is going, or is another autoscaler's.
func bufferMessage(from *capacity.Buffer) *plimsollv1.CapacityRequest {
	spec := &from.Spec
	if !from.Served() || from.DeletionTimestamp != nil {
		return nil
	}
	size := &plimsollv1.BufferSize{Replicas: spec.Replicas, Percent: spec.Percentage}
	for name, quantity := range spec.Limits {
		size.Limits = with(size.Limits, name, string(quantity))
	}
	request := &plimsollv1.CapacityRequest{Uid: string(from.UID), Class: plimsollv1.CapacityClass_CAPACITY_CLASS_BUFFER, Buffer: size}
	if (spec.Template == nil) == (spec.Scalable == nil) {
		request.Problem = "it needs one of podTemplateRef and scalableRef"
	} else if target := spec.Scalable; target != nil {
		size.Workload = newRef(target.APIGroup, target.Kind, from.Namespace, target.Name).key()
	}
	return request
}
