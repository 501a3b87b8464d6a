package plannertest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// The drivers of every fixture's devices and volumes.
const (
	DeviceDriver = "gpu.example.com"
	VolumeDriver = "ebs.csi.aws.com"
)

const (
	deviceModel   = "a100"
	deviceClass   = "gpu"
	deviceRequest = "gpu"
	claimTemplate = "one-gpu"
	volumeName    = "data"
)

var objectKinds = map[string]plimsollv1.ObjectKind{
	"*v1beta1.PodGroup":         plimsollv1.ObjectKind_OBJECT_KIND_POD_GROUP,
	"*v1.Namespace":             plimsollv1.ObjectKind_OBJECT_KIND_NAMESPACE,
	"*v1.ResourceQuota":         plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_QUOTA,
	"*v1.PodDisruptionBudget":   plimsollv1.ObjectKind_OBJECT_KIND_POD_DISRUPTION_BUDGET,
	"*v1.PersistentVolumeClaim": plimsollv1.ObjectKind_OBJECT_KIND_PERSISTENT_VOLUME_CLAIM,
	"*v1.PersistentVolume":      plimsollv1.ObjectKind_OBJECT_KIND_PERSISTENT_VOLUME,
	"*v1.CSINode":               plimsollv1.ObjectKind_OBJECT_KIND_CSI_NODE,
	"*v1.DeviceClass":           plimsollv1.ObjectKind_OBJECT_KIND_DEVICE_CLASS,
	"*v1.ResourceSlice":         plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_SLICE,
	"*v1.ResourceClaim":         plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_CLAIM,
	"*v1.ResourceClaimTemplate": plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_CLAIM_TEMPLATE,
}

// Object wraps a typed Kubernetes object for the wire.
func Object(object metav1.Object) *plimsollv1.Object {
	return &plimsollv1.Object{Kind: objectKinds[fmt.Sprintf("%T", object)], Namespace: object.GetNamespace(), Name: object.GetName(), Json: marshal(object)}
}

func marshal(object metav1.Object) string {
	text, err := json.Marshal(object)
	if err != nil {
		panic(err) // Kubernetes types always marshal.
	}
	return string(text)
}

// Basics returns the namespace, device class and claim template that apps rely on.
func Basics() []*plimsollv1.Object {
	return []*plimsollv1.Object{
		Object(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}),
		Object(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: deviceClass}}),
		Object(&resourcev1.ResourceClaimTemplate{
			ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: claimTemplate},
			Spec:       resourcev1.ResourceClaimTemplateSpec{Spec: oneDevice()},
		}),
	}
}

func oneDevice() resourcev1.ResourceClaimSpec {
	selector := &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.attributes[%q].model == %q", DeviceDriver, deviceModel)}
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{
		Name: deviceRequest,
		Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: deviceClass, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1,
			Selectors: []resourcev1.DeviceSelector{{CEL: selector}},
		},
	}}}}
}

// Slice returns a node's whole pool of devices.
func Slice(node string, devices int) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec:       resourcev1.ResourceSliceSpec{Driver: DeviceDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}},
	}
	for i := range devices {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
			Name:       deviceName(i),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {StringValue: new(deviceModel)}},
		})
	}
	return slice
}

func deviceName(index int) string { return "gpu-" + strconv.Itoa(index) }

func podName(pod *plimsollv1.Pod) string { return strings.TrimPrefix(pod.GetKey(), Namespace+"/") }

// Claim returns a pod's own claim. If the pod is bound, the claim holds its node's device of that index.
func Claim(pod *plimsollv1.Pod, device int) *resourcev1.ResourceClaim {
	name, uid, node := podName(pod), types.UID(pod.GetUid()), pod.GetNodeName()
	claim := &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, Name: name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: name, UID: uid, Controller: new(true)}},
		},
		Spec: oneDevice(),
	}
	if node == "" {
		return claim
	}
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: name, UID: uid}}
	claim.Status.Allocation = &resourcev1.AllocationResult{
		Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{
			{Request: deviceRequest, Driver: DeviceDriver, Pool: node, Device: deviceName(device)},
		}},
		NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}},
	}
	return claim
}

// Budget returns an app's disruption budget while it allows that many evictions.
func Budget(app string, allowed int) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selectApp(app)},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: int32(allowed)},
	}
}

// CSIVolume returns a volume that only nodes with all of the labels can attach.
func CSIVolume(labels map[string]string) *corev1.PersistentVolumeSpec {
	spec := &corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: VolumeDriver}}}
	var term corev1.NodeSelectorTerm
	for _, key := range sortedKeys(labels) {
		term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{labels[key]}})
	}
	if len(labels) > 0 {
		spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	}
	return spec
}

// InTreeVolume returns a volume of the in-tree kind that has migrated to VolumeDriver.
func InTreeVolume() *corev1.PersistentVolumeSpec {
	return &corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{}}}
}

// boundVolume returns a claim and the volume that it is bound to.
func boundVolume(name string, like *corev1.PersistentVolumeSpec) []*plimsollv1.Object {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: *like.DeepCopy(), Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}}
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: Namespace, Name: name}
	if handle := "vol-" + name; volume.Spec.CSI != nil {
		volume.Spec.CSI.VolumeHandle = handle
	} else {
		volume.Spec.AWSElasticBlockStore.VolumeID = handle
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}},
		Status:     corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
	}
	return []*plimsollv1.Object{Object(claim), Object(volume)}
}

func csiNode(node string, limit int32) *storagev1.CSINode {
	return &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node, Annotations: map[string]string{corev1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"}},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: VolumeDriver, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}}}},
	}
}
