package trim

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

// The kinds of owner that are watched.
const (
	kindDeployment            = "Deployment"
	kindReplicaSet            = "ReplicaSet"
	kindStatefulSet           = "StatefulSet"
	kindDaemonSet             = "DaemonSet"
	kindJob                   = "Job"
	kindReplicationController = "ReplicationController"
)

var ownerGroups = map[string]string{
	kindDeployment: appsv1.GroupName, kindReplicaSet: appsv1.GroupName, kindStatefulSet: appsv1.GroupName,
	kindDaemonSet: appsv1.GroupName, kindJob: batchv1.GroupName, kindReplicationController: corev1.GroupName,
}

// ref names an owner. The kind of one that is not watched has its group appended, as in "Rollout.argoproj.io".
type ref struct{ kind, namespace, name string }

func newRef(group, kind, namespace, name string) ref {
	if known, found := ownerGroups[kind]; !found || known != group {
		kind += "." + group
	}
	return ref{kind, namespace, name}
}

// controllerOf returns an object's controller. Without one, the result has only the namespace.
func controllerOf(object metav1.Object) ref {
	controller := metav1.GetControllerOfNoCopy(object)
	if controller == nil {
		return ref{namespace: object.GetNamespace()}
	}
	group := schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind).Group
	return newRef(group, controller.Kind, object.GetNamespace(), controller.Name)
}

func (r ref) watched() bool { _, found := ownerGroups[r.kind]; return found }

// key is the workload's key. A custom kind keeps its group only where it shares the name of a built-in one.
func (r ref) key() string {
	kind, _, _ := strings.Cut(r.kind, ".")
	if _, builtIn := ownerGroups[kind]; builtIn {
		kind = r.kind
	}
	return kind + "/" + r.namespace + "/" + r.name
}

// owner is what the watched kinds of owner have in common.
type owner struct {
	ref
	meta     *metav1.ObjectMeta
	parent   ref
	template *corev1.PodTemplateSpec
	// templateID tells whether two templates schedule alike, whatever ReplicaSet they belong to.
	templateID string
	replicas   int32
	failure    string
	paused     bool
	finished   bool
	// surgeObstacle is what in a Deployment's spec forbids a second copy of a pod.
	surgeObstacle string
	// ordered is set if a replica is created only once those before it are Ready.
	ordered bool
	// ownClaims is set if each replica gets volume claims of its own.
	ownClaims bool
	// revisionLabel and revision mark the pods made from the present template, for kinds that label them.
	revisionLabel, revision string
	// Pods created up to this Unix time, if it is set, were made from an earlier template.
	outdated *int64
}

// newOwner reads a trimmed object. It returns nil for one that owns no pods.
func newOwner(object runtime.Object) *owner {
	var o owner
	switch from := object.(type) {
	case *appsv1.Deployment:
		o = owner{meta: &from.ObjectMeta, template: &from.Spec.Template, replicas: ptr.Deref(from.Spec.Replicas, 1), paused: from.Spec.Paused}
		o.kind, o.surgeObstacle = kindDeployment, drainrule.SurgeObstacle(from)
	case *appsv1.ReplicaSet:
		o = owner{meta: &from.ObjectMeta, template: &from.Spec.Template, replicas: ptr.Deref(from.Spec.Replicas, 1)}
		o.kind = kindReplicaSet
		for _, c := range from.Status.Conditions {
			o.failure = c.Message
		}
	case *corev1.ReplicationController:
		o = owner{meta: &from.ObjectMeta, template: from.Spec.Template, replicas: ptr.Deref(from.Spec.Replicas, 1)}
		o.kind = kindReplicationController
		for _, c := range from.Status.Conditions {
			o.failure = c.Message
		}
	case *appsv1.StatefulSet:
		o = owner{meta: &from.ObjectMeta, template: &from.Spec.Template, replicas: ptr.Deref(from.Spec.Replicas, 1)}
		o.kind, o.ownClaims = kindStatefulSet, len(from.Spec.VolumeClaimTemplates) > 0
		o.ordered = from.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
		o.revisionLabel, o.revision = appsv1.ControllerRevisionHashLabelKey, from.Status.UpdateRevision
	case *appsv1.DaemonSet:
		o = owner{meta: &from.ObjectMeta, template: &from.Spec.Template}
		o.kind = kindDaemonSet
		o.revisionLabel, o.revision = "pod-template-generation", from.Annotations[appsv1.DeprecatedTemplateGeneration]
	case *batchv1.Job:
		o = owner{meta: &from.ObjectMeta, template: &from.Spec.Template, finished: len(from.Status.Conditions) > 0}
		o.kind = kindJob
	default:
		return nil
	}
	o.namespace, o.name, o.parent = o.meta.Namespace, o.meta.Name, controllerOf(o.meta)
	unhashed := corev1.Pod{ObjectMeta: o.template.ObjectMeta, Spec: o.template.Spec}
	unhashed.Labels = without(unhashed.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	o.templateID = classID(&unhashed)
	return &o
}

// rollout is a ReplicaSet's place among those of its Deployment.
func (o *owner) rollout() int {
	number, _ := strconv.Atoi(o.meta.Annotations[revisionAnnotation]) // One that is not numbered yet counts as the oldest.
	return number
}

// isCurrent reports whether a pod was made from the owner's present template, as far as can be told.
func (o *owner) isCurrent(pod *PackedPod) bool { return o.madeCurrent(pod.created, pod.shape.Labels) }

func (o *owner) madeCurrent(created int64, podLabels map[string]string) bool {
	return (o.outdated == nil || created > *o.outdated) && (o.revision == "" || podLabels[o.revisionLabel] == o.revision)
}
