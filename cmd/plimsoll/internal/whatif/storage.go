package whatif

import (
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

// storage stands in for the provisioners. A new claim whose class waits for its first consumer steers its pod.
// Any other would be bound at once to a volume that nobody can foresee, so its pod does without it.
type storage struct {
	waitingClasses map[string]bool
	defaultClass   string
	// steers is keyed by "namespace/name", and has every claim that exists or has been created.
	steers  map[string]bool
	created []runtime.Object
}

func newStorage(cluster *plimsollv1.ClusterChanges) storage {
	s := storage{waitingClasses: map[string]bool{}, steers: map[string]bool{}}
	for _, o := range cluster.GetObjects() {
		var class storagev1.StorageClass
		if o.GetKind() == plimsollv1.ObjectKind_OBJECT_KIND_PERSISTENT_VOLUME_CLAIM {
			s.steers[o.GetNamespace()+"/"+o.GetName()] = true
		} else if o.GetKind() == plimsollv1.ObjectKind_OBJECT_KIND_STORAGE_CLASS && json.Unmarshal([]byte(o.GetJson()), &class) == nil {
			s.waitingClasses[o.GetName()] = ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
			if class.Annotations[defaultClassAnnotation] == "true" {
				s.defaultClass = o.GetName()
			}
		}
	}
	return s
}

func mountsClaims(w workload) bool {
	if set, stateful := w.object.(*appsv1.StatefulSet); stateful && len(set.Spec.VolumeClaimTemplates) > 0 {
		return true
	}
	return slices.ContainsFunc(w.template.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// create adds a claim, unless it exists.
func (s *storage) create(claim *corev1.PersistentVolumeClaim) {
	key := claim.Namespace + "/" + claim.Name
	if _, exists := s.steers[key]; exists {
		return
	}
	class := ptr.Deref(claim.Spec.StorageClassName, s.defaultClass)
	if s.steers[key] = s.waitingClasses[class] && claim.Spec.VolumeName == ""; s.steers[key] {
		claim.Spec.StorageClassName, claim.Status.Phase = &class, corev1.ClaimPending
		s.created = append(s.created, claim)
	}
}

func (s *storage) createFor(pod *corev1.Pod, name string, spec corev1.PersistentVolumeClaimSpec) corev1.VolumeSource {
	s.create(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, Spec: spec})
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

// giveOwnClaims does for a pod what the StatefulSet controller would.
func (s *storage) giveOwnClaims(pod *corev1.Pod, templates []corev1.PersistentVolumeClaim) {
	for _, template := range templates {
		source := s.createFor(pod, template.Name+"-"+pod.Name, template.Spec)
		pod.Spec.Volumes = upsert(pod.Spec.Volumes, []corev1.Volume{{Name: template.Name, VolumeSource: source}}, func(v corev1.Volume) string { return v.Name })
	}
}

// mount creates a new pod's ephemeral claims, and reports whether it dropped volumes that do not steer the pod.
func (s *storage) mount(pod *corev1.Pod) (dropped bool) {
	for i, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			pod.Spec.Volumes[i].VolumeSource = s.createFor(pod, pod.Name+"-"+volume.Name, volume.Ephemeral.VolumeClaimTemplate.Spec)
		}
	}
	before := len(pod.Spec.Volumes)
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		if v.PersistentVolumeClaim == nil {
			return false
		}
		steers, known := s.steers[pod.Namespace+"/"+v.PersistentVolumeClaim.ClaimName]
		return known && !steers
	})
	return len(pod.Spec.Volumes) < before
}
