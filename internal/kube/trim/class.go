package trim

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// replicaLabels differ between the replicas of one template. The last two are copied from the node on binding.
var replicaLabels = []string{
	appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, batchv1.JobCompletionIndexAnnotation,
	corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
}

// shapeOf returns what a trimmed pod has in common with the others of its class.
func shapeOf(pod *corev1.Pod) *corev1.Pod {
	shape := &corev1.Pod{Spec: pod.Spec}
	shape.Namespace, shape.Labels = pod.Namespace, without(pod.Labels, replicaLabels...)
	shape.Annotations = without(pod.Annotations, corev1.MirrorPodAnnotationKey)
	shape.Spec.NodeName = ""
	if slices.ContainsFunc(pod.Spec.Volumes, namesClaim) {
		shape.Spec.Volumes = slices.Clone(pod.Spec.Volumes)
		for i := range shape.Spec.Volumes {
			if volume := &shape.Spec.Volumes[i]; namesClaim(*volume) {
				volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ReadOnly: volume.PersistentVolumeClaim.ReadOnly}
			}
		}
	}
	shape.Status = corev1.PodStatus{
		InitContainerStatuses: pod.Status.InitContainerStatuses, ContainerStatuses: pod.Status.ContainerStatuses,
		Resources: pod.Status.Resources, AllocatedResources: pod.Status.AllocatedResources,
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodResizePending {
			shape.Status.Conditions = []corev1.PodCondition{c}
		}
	}
	return shape
}

func namesClaim(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil }

// without copies the map only if it has one of the keys.
func without(from map[string]string, keys ...string) map[string]string {
	if !slices.ContainsFunc(keys, func(key string) bool { _, found := from[key]; return found }) {
		return from
	}
	rest := maps.Clone(from)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}

// classID hashes a shape's content. At 120 bits, no two shapes can be made to collide.
func classID(shape *corev1.Pod) string {
	content, _ := shape.Marshal() // Generated code sorts maps, and cannot fail on these fields.
	sum := sha256.Sum256(content)
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

func classMessage(id string, shape *corev1.Pod) *plimsollv1.PodClass {
	shown := *shape
	shown.Annotations = without(shape.Annotations, unknownFieldsAnnotation)
	return &plimsollv1.PodClass{Id: id, PodJson: encode(&shown), UnknownFields: splitPaths(shape.Annotations[unknownFieldsAnnotation])}
}

// podMessage fills in all that a trimmed pod tells of itself.
func podMessage(key string, pod *corev1.Pod) *plimsollv1.Pod {
	message := &plimsollv1.Pod{
		Key: key, Uid: string(pod.UID), NodeName: pod.Spec.NodeName, NominatedNodeName: pod.Status.NominatedNodeName,
		CreateTime: timestamp(&pod.CreationTimestamp), DeleteTime: timestamp(pod.DeletionTimestamp),
		OwnLabels: pick(pod.Labels, replicaLabels...), Health: drainrule.Health(pod), VolumeClaims: namedClaims(pod),
	}
	for _, c := range pod.Status.Conditions {
		if isUnschedulable(c) && pod.Spec.NodeName == "" {
			message.SchedulerMessage = c.Message
			message.UnschedulableTime = cmp.Or(timestamp(&c.LastTransitionTime), message.CreateTime)
		}
	}
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.Ephemeral != nil {
			message.VolumeClaims = with(message.VolumeClaims, volume.Name, pod.Name+"-"+volume.Name)
		}
	}
	for _, claim := range pod.Status.ResourceClaimStatuses {
		if claim.ResourceClaimName != nil {
			message.ResourceClaims = with(message.ResourceClaims, claim.Name, *claim.ResourceClaimName)
		}
	}
	return message
}
