package trim

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"
)

// sharedKinships bounds those kept for reuse. Forgetting one only costs the memory of a second copy.
const sharedKinships = 8192

// PackedPod is a trimmed pod in a fraction of the memory, since even an empty corev1.Pod takes over a kilobyte.
// It never changes. An informer can hold it.
type PackedPod struct {
	*kinship
	key, version string
	created      int64
	finished     bool
	// edited is set if the spec has changed since admission.
	edited bool
	// own is all that the kinship does not tell, as an encoded corev1.Pod.
	own []byte
}

// kinship is what pods of one class and one owner have in common.
type kinship struct {
	shape      *corev1.Pod
	classID    string
	owners     []metav1.OwnerReference
	controller ref
}

// Packer trims objects for a cache. It is safe for concurrent use.
type Packer struct {
	kinships *lru.Cache
}

// NewPacker returns a Packer that has seen no pod.
func NewPacker() *Packer { return &Packer{kinships: lru.New(sharedKinships)} }

// Object is the package's Object, except that a pod comes back as a *PackedPod, which shares memory with like pods.
func (p *Packer) Object(object runtime.Object) runtime.Object {
	whole, isPod := object.(*corev1.Pod)
	if !isPod {
		return Object(object)
	}
	pod := pack(trimPod(whole))
	owners, _ := (&metav1.ObjectMeta{OwnerReferences: pod.owners}).Marshal() // Strings and flags always encode.
	key := pod.classID + string(owners)
	if known, found := p.kinships.Get(key); found {
		pod.kinship = known.(*kinship)
	} else {
		p.kinships.Add(key, pod.kinship)
	}
	return pod
}

// pack takes a trimmed pod.
func pack(pod *corev1.Pod) *PackedPod {
	own := corev1.Pod{Spec: corev1.PodSpec{NodeName: pod.Spec.NodeName}, Status: pod.Status, ObjectMeta: metav1.ObjectMeta{
		UID: pod.UID, Generation: pod.Generation, CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
		Labels: pick(pod.Labels, replicaLabels...), Annotations: pick(pod.Annotations, corev1.MirrorPodAnnotationKey),
	}}
	if slices.ContainsFunc(pod.Spec.Volumes, namesClaim) {
		own.Spec.Volumes = pod.Spec.Volumes
	}
	shape := shapeOf(pod)
	packed := &PackedPod{
		kinship: &kinship{shape, classID(shape), pod.OwnerReferences, controllerOf(pod)},
		key:     pod.Namespace + "/" + pod.Name, version: pod.ResourceVersion, created: pod.CreationTimestamp.Unix(), finished: Finished(pod),
		edited: pod.Generation > 1,
	}
	packed.own, _ = own.Marshal() // Generated code cannot fail on these fields.
	return packed
}

// Unpack fills an empty pod, which then shares maps and slices with like pods.
func (p *PackedPod) Unpack(pod *corev1.Pod) *corev1.Pod {
	_ = pod.Unmarshal(p.own) // It was encoded here.
	pod.Namespace, pod.Name, pod.ResourceVersion, pod.OwnerReferences = p.shape.Namespace, p.name(), p.version, p.owners
	pod.Labels, pod.Annotations = merge(pod.Labels, p.shape.Labels), merge(pod.Annotations, p.shape.Annotations)
	node, volumes := pod.Spec.NodeName, pod.Spec.Volumes
	pod.Spec = p.shape.Spec
	if pod.Spec.NodeName = node; volumes != nil {
		pod.Spec.Volumes = volumes
	}
	return pod
}

func merge(own, shared map[string]string) map[string]string {
	if own == nil {
		return shared
	}
	maps.Copy(own, shared)
	return own
}

func (p *PackedPod) name() string { return p.key[len(p.shape.Namespace)+1:] }

// GetObjectMeta returns what an informer needs: the namespace, name and version.
func (p *PackedPod) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.shape.Namespace, Name: p.name(), ResourceVersion: p.version}
}

// GetObjectKind implements runtime.Object.
func (*PackedPod) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object.
func (p *PackedPod) DeepCopyObject() runtime.Object { return p }
