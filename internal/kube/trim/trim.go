// Package trim turns Kubernetes objects into the messages of Sync.
//
// Everything is copied by allow-list, so no environment value, command, image, secret name or
// arbitrary annotation can leave the cluster. Trimming twice gives the same as trimming once, so a
// cache may trim what it is given without asking where it came from. Results share memory with
// their input, and neither may be changed afterwards.
package trim

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
)

// Object returns the fields of an object that Plimsoll reads, or nil if it reads no object of that type.
func Object(object runtime.Object) runtime.Object {
	switch o := object.(type) {
	case *corev1.Pod:
		return trimPod(o)
	case *corev1.Node:
		return trimNode(o)
	case *appsv1.Deployment:
		return trimDeployment(o)
	case *appsv1.ReplicaSet:
		return trimReplicaSet(o)
	case *appsv1.StatefulSet:
		return trimStatefulSet(o)
	case *appsv1.DaemonSet:
		return trimDaemonSet(o)
	case *corev1.ReplicationController:
		return trimReplicationController(o)
	case *batchv1.Job:
		return trimJob(o)
	case *corev1.PodTemplate:
		return trimPodTemplate(o)
	case *capacity.Request:
		return trimRequest(o)
	case *capacity.Buffer:
		return trimBuffer(o)
	case *corev1.LimitRange:
		return &corev1.LimitRange{ObjectMeta: identity(o), Spec: o.Spec}
	case *nodev1.RuntimeClass:
		return &nodev1.RuntimeClass{ObjectMeta: identity(o), Overhead: o.Overhead, Scheduling: o.Scheduling}
	case *schedulingv1.PriorityClass:
		return &schedulingv1.PriorityClass{
			ObjectMeta: identity(o), Value: o.Value, GlobalDefault: o.GlobalDefault, PreemptionPolicy: o.PreemptionPolicy,
		}
	}
	trimmed, _ := trimOther(object)
	return trimmed
}

// Quantities returns resources as the API's messages have them, or nil for none.
func Quantities(resources corev1.ResourceList) (texts map[string]string) {
	for name, quantity := range resources {
		texts = with(texts, string(name), quantity.String())
	}
	return texts
}

// identity keeps the metadata that every cached object needs.
func identity(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: o.GetName(), Namespace: o.GetNamespace(), UID: o.GetUID(),
		ResourceVersion: o.GetResourceVersion(), DeletionTimestamp: o.GetDeletionTimestamp(),
	}
}

// pick returns the entries with the given keys, or nil.
func pick[K comparable, V any](from map[K]V, keys ...K) map[K]V {
	var picked map[K]V
	for _, key := range keys {
		if value, found := from[key]; found {
			picked = with(picked, key, value)
		}
	}
	return picked
}

// with sets an entry in a map that may be nil.
func with[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	if entries == nil {
		entries = map[K]V{}
	}
	entries[key] = value
	return entries
}
