package trim

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// trimOther trims the kinds that travel as an Object. For any other it returns nil.
func trimOther(object runtime.Object) (runtime.Object, plimsollv1.ObjectKind) {
	switch o := object.(type) {
	case *corev1.Namespace:
		namespace := &corev1.Namespace{ObjectMeta: identity(o)}
		namespace.Labels = o.Labels
		return namespace, plimsollv1.ObjectKind_OBJECT_KIND_NAMESPACE
	case *corev1.ResourceQuota:
		return &corev1.ResourceQuota{ObjectMeta: identity(o), Spec: o.Spec, Status: o.Status}, plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_QUOTA
	case *policyv1.PodDisruptionBudget:
		return trimBudget(o), plimsollv1.ObjectKind_OBJECT_KIND_POD_DISRUPTION_BUDGET
	case *corev1.PersistentVolumeClaim:
		return trimVolumeClaim(o), plimsollv1.ObjectKind_OBJECT_KIND_PERSISTENT_VOLUME_CLAIM
	case *corev1.PersistentVolume:
		return trimPersistentVolume(o), plimsollv1.ObjectKind_OBJECT_KIND_PERSISTENT_VOLUME
	case *storagev1.StorageClass:
		return trimStorageClass(o), plimsollv1.ObjectKind_OBJECT_KIND_STORAGE_CLASS
	case *storagev1.CSINode:
		return trimCSINode(o), plimsollv1.ObjectKind_OBJECT_KIND_CSI_NODE
	case *storagev1.CSIDriver:
		return trimCSIDriver(o), plimsollv1.ObjectKind_OBJECT_KIND_CSI_DRIVER
	case *storagev1.CSIStorageCapacity:
		return trimStorageCapacity(o), plimsollv1.ObjectKind_OBJECT_KIND_CSI_STORAGE_CAPACITY
	case *storagev1.VolumeAttachment:
		return trimAttachment(o), plimsollv1.ObjectKind_OBJECT_KIND_VOLUME_ATTACHMENT
	case *schedulingv1beta1.PodGroup:
		return trimPodGroup(o), plimsollv1.ObjectKind_OBJECT_KIND_POD_GROUP
	case *resourcev1.DeviceClass:
		spec := resourcev1.DeviceClassSpec{Selectors: o.Spec.Selectors, ExtendedResourceName: o.Spec.ExtendedResourceName}
		return &resourcev1.DeviceClass{ObjectMeta: identity(o), Spec: spec}, plimsollv1.ObjectKind_OBJECT_KIND_DEVICE_CLASS
	case *resourcev1.ResourceSlice:
		return &resourcev1.ResourceSlice{ObjectMeta: identity(o), Spec: o.Spec}, plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_SLICE
	case *resourcev1.ResourceClaim:
		return trimResourceClaim(o), plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_CLAIM
	case *resourcev1.ResourceClaimTemplate:
		spec := resourcev1.ResourceClaimTemplateSpec{Spec: trimDeviceClaim(o.Spec.Spec.Devices)}
		return &resourcev1.ResourceClaimTemplate{ObjectMeta: identity(o), Spec: spec}, plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_CLAIM_TEMPLATE
	}
	return nil, plimsollv1.ObjectKind_OBJECT_KIND_UNSPECIFIED
}

func trimBudget(from *policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: identity(from), Spec: from.Spec, Status: from.Status}
	budget.Generation, budget.Status.Conditions = from.Generation, nil
	return budget
}

func trimResourceClaim(from *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: identity(from), Spec: trimDeviceClaim(from.Spec.Devices)}
	claim.OwnerReferences, claim.Status.ReservedFor = from.OwnerReferences, from.Status.ReservedFor
	claim.Annotations = pick(from.Annotations, resourcev1.ExtendedResourceClaimAnnotation)
	if allocation := from.Status.Allocation; allocation != nil {
		claim.Status.Allocation = &resourcev1.AllocationResult{
			Devices:      resourcev1.DeviceAllocationResult{Results: allocation.Devices.Results},
			NodeSelector: allocation.NodeSelector,
		}
	}
	return claim
}

// trimDeviceClaim drops the drivers' opaque configuration.
func trimDeviceClaim(from resourcev1.DeviceClaim) resourcev1.ResourceClaimSpec {
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: from.Requests, Constraints: from.Constraints}}
}

type objectKey struct {
	kind            plimsollv1.ObjectKind
	namespace, name string
}

// message returns the Object for the key, without JSON if the object is nil.
func (k objectKey) message(object runtime.Object) *plimsollv1.Object {
	message := &plimsollv1.Object{Kind: k.kind, Namespace: k.namespace, Name: k.name}
	if trimmed, _ := trimOther(object); trimmed != nil {
		// The version changes with every write, also to fields that were trimmed away.
		trimmed.(metav1.Object).SetResourceVersion("")
		message.Json = encode(trimmed)
	}
	return message
}

func encode(object runtime.Object) string {
	text, _ := json.Marshal(object) // The trimmed API types hold nothing that can fail to encode.
	return string(text)
}
