package trim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

const longestMessage = 400

// vpaAnnotation is on the pods whose requests the Vertical Pod Autoscaler's webhook has set.
const vpaAnnotation = "vpaUpdates"

var podAnnotations = []string{
	drainrule.SafeToEvict, drainrule.SafeToEvictLocalVolumes, drainrule.DaemonSetPod,
	drainrule.EnableDaemonSetEviction, drainrule.PodScaleUpDelay, drainrule.DoNotDisrupt, drainrule.SurgeBeforeEvict,
	capacity.Consume, capacity.DeprecatedConsume,
}

// Finished reports whether a pod has ended, and so uses nothing.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func trimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{ObjectMeta: identity(pod), Spec: trimSpec(&pod.Spec), Status: trimStatus(pod)}
	trimmed.Labels, trimmed.OwnerReferences, trimmed.CreationTimestamp = pod.Labels, pod.OwnerReferences, pod.CreationTimestamp
	trimmed.Annotations = pick(pod.Annotations, podAnnotations...)
	// A pod that is set aside is as good as evicted: its successor exists, and needs the room that it would.
	if surge, aside := drainrecord.ReadSurge(pod); aside && pod.DeletionTimestamp == nil {
		trimmed.DeletionTimestamp = &metav1.Time{Time: surge.Until}
	}
	// The generation tells of a resize in place. VPA gives a new pod what it gives one in place, so its own need no telling.
	if _, byVPA := pod.Annotations[vpaAnnotation]; !byVPA {
		trimmed.Generation = pod.Generation
	}
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		trimmed.Annotations = with(trimmed.Annotations, corev1.MirrorPodAnnotationKey, "")
	}
	if unknown := unknownFields(pod); unknown != "" {
		trimmed.Annotations = with(trimmed.Annotations, unknownFieldsAnnotation, unknown)
	}
	if controllerOf(pod).kind == kindDaemonSet {
		trimmed.Spec.Affinity = withoutNodePin(pod.Spec.Affinity)
	}
	return trimmed
}

// withoutNodePin drops the term by which the DaemonSet controller ties a pod to one node.
// That term has replaced the template's required node affinity.
func withoutNodePin(affinity *corev1.Affinity) *corev1.Affinity {
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return affinity
	}
	unpinned := affinity.DeepCopy()
	nodes := unpinned.NodeAffinity
	terms := nodes.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		terms[i].MatchFields = nil
		if len(terms[i].MatchExpressions) == 0 {
			nodes.RequiredDuringSchedulingIgnoredDuringExecution = nil
		}
	}
	if nodes.Size() == 0 {
		unpinned.NodeAffinity = nil
	}
	if unpinned.Size() == 0 {
		return nil
	}
	return unpinned
}

func trimStatus(pod *corev1.Pod) corev1.PodStatus {
	from := &pod.Status
	status := corev1.PodStatus{
		Phase: from.Phase, StartTime: from.StartTime,
		NominatedNodeName: from.NominatedNodeName, ResourceClaimStatuses: from.ResourceClaimStatuses,
	}
	resized := isResized(pod)
	if resized {
		status.InitContainerStatuses = trimContainerStatuses(from.InitContainerStatuses)
		status.ContainerStatuses = trimContainerStatuses(from.ContainerStatuses)
		if pod.Spec.Resources != nil {
			status.Resources, status.AllocatedResources = requestsOf(from.Resources), from.AllocatedResources
		}
	}
	for _, c := range from.Conditions {
		kept := corev1.PodCondition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}
		switch {
		case c.Type == corev1.PodReady:
		case isUnschedulable(c):
			kept.Reason, kept.Message = c.Reason, excerpt.Of(c.Message, longestMessage)
		case c.Type == corev1.PodResizePending && resized:
			kept.Reason, kept.LastTransitionTime = c.Reason, metav1.Time{}
		default:
			continue
		}
		status.Conditions = append(status.Conditions, kept)
	}
	return status
}

func isUnschedulable(c corev1.PodCondition) bool {
	return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
}

// isResized reports whether the pod holds other resources than its spec asks for.
func isResized(pod *corev1.Pod) bool {
	if spec, status := pod.Spec.Resources, pod.Status.Resources; spec != nil && status != nil && differ(spec.Requests, status.Requests) {
		return true
	}
	return anyResized(pod.Spec.Containers, pod.Status.ContainerStatuses) ||
		anyResized(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
}

func anyResized(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	for i := range statuses {
		status := &statuses[i]
		at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name })
		if at < 0 {
			continue
		}
		wanted := containers[at].Resources.Requests
		if differ(wanted, status.AllocatedResources) || (status.Resources != nil && differ(wanted, status.Resources.Requests)) {
			return true
		}
	}
	return false
}

// differ takes an empty status to mean that the kubelet has not reported one.
func differ(spec, status corev1.ResourceList) bool {
	return len(status) > 0 && !equality.Semantic.DeepEqual(spec, status)
}

func trimContainerStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	var trimmed []corev1.ContainerStatus
	for i := range statuses {
		s := &statuses[i]
		trimmed = append(trimmed, corev1.ContainerStatus{Name: s.Name, AllocatedResources: s.AllocatedResources, Resources: requestsOf(s.Resources)})
	}
	return trimmed
}

func requestsOf(resources *corev1.ResourceRequirements) *corev1.ResourceRequirements {
	if resources == nil {
		return nil
	}
	return &corev1.ResourceRequirements{Requests: resources.Requests}
}
