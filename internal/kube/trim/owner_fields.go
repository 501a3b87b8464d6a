package trim

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	failedCreate       = "FailedCreate"
)

func ownerMeta(from metav1.Object) metav1.ObjectMeta {
	meta := identity(from)
	meta.OwnerReferences, meta.Generation = from.GetOwnerReferences(), from.GetGeneration()
	meta.Annotations = pick(from.GetAnnotations(), revisionAnnotation, appsv1.DeprecatedTemplateGeneration)
	return meta
}

func trimTemplate(from *corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: from.Labels, Annotations: pick(from.Annotations, podAnnotations...)},
		Spec:       trimSpec(&from.Spec),
	}
}

// creationFailure passes on what a quota says. Admission webhooks may quote any part of a pod, so their words stay behind.
func creationFailure(message string) string {
	for _, start := range []string{"exceeded quota:", "failed quota:"} {
		if at := strings.Index(message, start); at >= 0 && !strings.Contains(message[:at], "webhook") {
			return excerpt.Of(message[at:], longestMessage)
		}
	}
	return "the API server refuses its pods; its ReplicaFailure condition says why"
}

func trimDeployment(from *appsv1.Deployment) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: ownerMeta(from), Spec: appsv1.DeploymentSpec{
		Replicas: from.Spec.Replicas, Selector: from.Spec.Selector, Paused: from.Spec.Paused, Template: trimTemplate(&from.Spec.Template),
		Strategy: from.Spec.Strategy,
	}, Status: appsv1.DeploymentStatus{Replicas: from.Status.Replicas}}
}

func trimReplicaSet(from *appsv1.ReplicaSet) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{ObjectMeta: ownerMeta(from), Spec: appsv1.ReplicaSetSpec{
		Replicas: from.Spec.Replicas, Selector: from.Spec.Selector, Template: trimTemplate(&from.Spec.Template),
	}, Status: appsv1.ReplicaSetStatus{Replicas: from.Status.Replicas}}
	for _, c := range from.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == failedCreate {
			c.Message = creationFailure(c.Message)
			set.Status.Conditions = []appsv1.ReplicaSetCondition{c}
		}
	}
	return set
}

func trimReplicationController(from *corev1.ReplicationController) *corev1.ReplicationController {
	set := &corev1.ReplicationController{ObjectMeta: ownerMeta(from), Spec: corev1.ReplicationControllerSpec{
		Replicas: from.Spec.Replicas, Selector: from.Spec.Selector, Template: &corev1.PodTemplateSpec{},
	}}
	if from.Spec.Template != nil {
		*set.Spec.Template = trimTemplate(from.Spec.Template)
	}
	for _, c := range from.Status.Conditions {
		if c.Type == corev1.ReplicationControllerReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == failedCreate {
			c.Message = creationFailure(c.Message)
			set.Status.Conditions = []corev1.ReplicationControllerCondition{c}
		}
	}
	return set
}

func trimStatefulSet(from *appsv1.StatefulSet) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{
		ObjectMeta: ownerMeta(from),
		Spec:       appsv1.StatefulSetSpec{Replicas: from.Spec.Replicas, Selector: from.Spec.Selector, Template: trimTemplate(&from.Spec.Template)},
		Status:     appsv1.StatefulSetStatus{Replicas: from.Status.Replicas, UpdateRevision: from.Status.UpdateRevision},
	}
	set.Spec.PodManagementPolicy = from.Spec.PodManagementPolicy
	if len(from.Spec.VolumeClaimTemplates) > 0 {
		set.Spec.VolumeClaimTemplates = make([]corev1.PersistentVolumeClaim, 1) // Only that there are some matters.
	}
	return set
}

func trimDaemonSet(from *appsv1.DaemonSet) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: ownerMeta(from), Spec: appsv1.DaemonSetSpec{Template: trimTemplate(&from.Spec.Template)}}
}

func trimJob(from *batchv1.Job) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: ownerMeta(from)}
	for _, c := range from.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			job.Status.Conditions = []batchv1.JobCondition{{Type: c.Type, Status: c.Status}}
			return job
		}
	}
	job.Spec.Template = trimTemplate(&from.Spec.Template)
	return job
}
