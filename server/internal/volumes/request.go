package volumes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

const defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

// Request is one pod's volumes. It holds until the store next changes.
type Request struct {
	// Obstacle says why no node can serve the volumes.
	Obstacle string
	// Awaited is set if the claim of an ephemeral volume is yet to be made. Its template stands in for it.
	Awaited bool

	bound []*volume
	// unbound holds the claims that wait for their first consumer, smallest first.
	unbound     []*corev1.PersistentVolumeClaim
	exclusive   []claimName
	attachments []attachment
	disks       []*corev1.Volume
}

// Matter reports whether any of the pod's volumes bears on scheduling.
func Matter(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil || isDisk(&v) || translator.IsInlineMigratable(&v)
	})
}

// Resolve finds a pod's claims, given their names by volume. A pod with no UID is yet to be created,
// and gets new ephemeral volumes. One that has a node and lacks such a claim has lost it, and attaches nothing for it.
func (s *Store) Resolve(pod *corev1.Pod, uid string, hasNode bool, claims map[string]string) *Request {
	r := &Request{}
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			key := claimName{pod.Namespace, cmp.Or(claims[v.Name], v.PersistentVolumeClaim.ClaimName)}
			claim := s.claims[key]
			if claim == nil {
				r.Obstacle = "claim " + cmp.Or(key.name, "of volume "+v.Name) + " does not exist"
				continue
			}
			if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
				r.exclusive = append(r.exclusive, key)
			}
			s.addClaim(r, claim)
		case v.Ephemeral != nil:
			if existing := s.claims[claimName{pod.Namespace, claims[v.Name]}]; existing != nil || !hasNode {
				s.addEphemeral(r, v, existing, uid)
			}
		default:
			if isDisk(v) {
				r.disks = append(r.disks, v)
			}
			r.attach(inlineAttachment(v, pod.Namespace))
		}
	}
	slices.SortStableFunc(r.unbound, func(a, b *corev1.PersistentVolumeClaim) int {
		return a.Spec.Resources.Requests.Storage().Cmp(*b.Spec.Resources.Requests.Storage())
	})
	return r
}

func (s *Store) addEphemeral(r *Request, v *corev1.Volume, existing *corev1.PersistentVolumeClaim, uid string) {
	if existing != nil && uid != "" {
		if owner := metav1.GetControllerOfNoCopy(existing); owner == nil || string(owner.UID) != uid {
			r.Obstacle = "claim " + existing.Name + " belongs to another pod"
		}
		s.addClaim(r, existing)
		return
	}
	r.Awaited = true
	fresh := &corev1.PersistentVolumeClaim{}
	if template := v.Ephemeral.VolumeClaimTemplate; template != nil {
		fresh.Spec = template.Spec
	}
	if fresh.Spec.StorageClassName == nil {
		fresh.Spec.StorageClassName = new(s.defaultClass())
		if existing != nil {
			fresh.Spec.StorageClassName = existing.Spec.StorageClassName
		}
	}
	s.futureClaims++
	fresh.Name = fmt.Sprintf("future/%d", s.futureClaims)
	// A class that binds at once will have made the volume by then, in a place that cannot be foreseen.
	if class := s.classes[*fresh.Spec.StorageClassName]; class == nil {
		r.Obstacle = "volume " + v.Name + " names no storage class that exists"
	} else {
		r.unbound = append(r.unbound, fresh)
		r.attach(attachment{driverOf(class.Provisioner), fresh.Name})
	}
}

func (s *Store) defaultClass() (name string) {
	for candidate, class := range s.classes {
		if class.Annotations[defaultClassAnnotation] == "true" && (name == "" || candidate < name) {
			name = candidate
		}
	}
	return name
}

func (s *Store) addClaim(r *Request, claim *corev1.PersistentVolumeClaim) {
	v := s.volumes[claim.Spec.VolumeName]
	class := s.classes[volumehelpers.GetPersistentVolumeClaimClass(claim)]
	if v != nil {
		r.attach(v.attachment)
	} else if class != nil {
		r.attach(attachment{driverOf(class.Provisioner), "claim/" + claim.Namespace + "/" + claim.Name})
	}
	bound := claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, volumehelpers.AnnBindCompleted)
	switch {
	case claim.DeletionTimestamp != nil:
		r.Obstacle = "claim " + claim.Name + " is being deleted"
	case claim.Status.Phase == corev1.ClaimLost, bound && v == nil:
		r.Obstacle = "claim " + claim.Name + " has lost its volume"
	case bound:
		r.bound = append(r.bound, v)
	case claim.Spec.VolumeName == "" && class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer:
		r.unbound = append(r.unbound, claim)
	default:
		r.Obstacle = "claim " + claim.Name + " is not bound yet"
	}
}

func (r *Request) attach(a attachment) {
	if a.driver != "" && a.handle != "" && !slices.Contains(r.attachments, a) {
		r.attachments = append(r.attachments, a)
	}
}

// Attachments returns the number of volumes that count against attach limits.
func (r *Request) Attachments() int { return len(r.attachments) }

// HasDisks reports whether the pod names a disk that other pods on a node can clash with.
func (r *Request) HasDisks() bool { return len(r.disks) > 0 }

// Exclusive reports whether one of the claims is ReadWriteOncePod.
func (r *Request) Exclusive() bool { return len(r.exclusive) > 0 }

// Blocker says why no node can serve the volumes as things stand, or is empty.
func (s *Store) Blocker(r *Request) string {
	for _, key := range r.exclusive {
		if s.users[key] > 0 {
			return "claim " + key.name + " is ReadWriteOncePod and in use"
		}
	}
	return r.Obstacle
}

// Shape is equal for the requests of one pod class that the same empty nodes can serve.
func (r *Request) Shape() string {
	var shape strings.Builder
	shape.WriteString(r.Obstacle)
	for _, v := range r.bound {
		shape.WriteString(v.reach)
	}
	for _, claim := range r.unbound {
		shape.WriteString(claim.Spec.String())
		shape.WriteString(claim.Annotations[volumehelpers.AnnSelectedNode])
	}
	return shape.String()
}
