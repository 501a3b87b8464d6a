// Package volumes models the scheduler's four volume filters: restrictions, attach limits, binding and zones.
package volumes

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// Store holds a cluster's storage objects. Each setter takes an empty text as a removal.
type Store struct {
	claims      map[claimName]*corev1.PersistentVolumeClaim
	volumes     map[string]*volume
	classes     map[string]*storagev1.StorageClass
	drivers     map[string]*storagev1.CSIDriver
	capacities  map[claimName]*capacity
	attachments map[string]*storagev1.VolumeAttachment
	// attached lists each node's VolumeAttachments.
	attached map[string][]*storagev1.VolumeAttachment
	hosts    map[string]*Host
	// unclaimed lists, by storage class, the volumes that a waiting claim could get. Nil means not listed yet.
	unclaimed map[string][]*corev1.PersistentVolume

	homes homes

	// users counts the pods on nodes that mount each claim.
	users map[claimName]int
	// assumed and taken are the bindings made in a what-if.
	assumed map[claimName]assumption
	taken   map[string]*corev1.PersistentVolume
	// futureClaims numbers the claims that exist only in a what-if.
	futureClaims int
}

type claimName struct{ namespace, name string }

type capacity struct {
	class   string
	largest int64
	nodes   labels.Selector
}

// Host is a node's CSI drivers. A nil Host is a node with no CSINode.
type Host struct {
	// Limits holds the most volumes that can be attached, by driver.
	Limits map[string]int32
	// installed is nil for a node yet to come, which is trusted to get every driver.
	installed map[string]bool
	// migrated lists the in-tree plugins that a real node serves by CSI.
	migrated []string
}

func (h *Host) migrates(plugin string) bool {
	return h != nil && (h.installed == nil || slices.Contains(h.migrated, plugin))
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{
		claims:      map[claimName]*corev1.PersistentVolumeClaim{},
		volumes:     map[string]*volume{},
		classes:     map[string]*storagev1.StorageClass{},
		drivers:     map[string]*storagev1.CSIDriver{},
		capacities:  map[claimName]*capacity{},
		attachments: map[string]*storagev1.VolumeAttachment{},
		attached:    map[string][]*storagev1.VolumeAttachment{},
		hosts:       map[string]*Host{},
		homes:       homes{volumes: map[home]map[*corev1.PersistentVolume]struct{}{}},
		users:       map[claimName]int{},
		assumed:     map[claimName]assumption{},
		taken:       map[string]*corev1.PersistentVolume{},
	}
}

// replace decodes an object and stores what convert makes of it.
func replace[K comparable, O, V any](table map[K]V, key K, text string, convert func(*O) V) error {
	if text == "" {
		delete(table, key)
		return nil
	}
	object := new(O)
	if err := json.Unmarshal([]byte(text), object); err != nil {
		return err
	}
	table[key] = convert(object)
	return nil
}

func asIs[O any](object *O) *O { return object }

// SetClaim replaces a PersistentVolumeClaim.
func (s *Store) SetClaim(namespace, name, text string) error {
	s.unclaimed = nil
	return replace(s.claims, claimName{namespace, name}, text, func(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
		claim.Namespace, claim.Name = namespace, name
		return claim
	})
}

// SetVolume replaces a PersistentVolume.
func (s *Store) SetVolume(name, text string) error {
	s.unclaimed = nil
	if old := s.volumes[name]; old != nil {
		s.homes.remove(old.object)
	}
	return replace(s.volumes, name, text, func(object *corev1.PersistentVolume) *volume {
		object.Name = name
		s.homes.add(object)
		return newVolume(object)
	})
}

// SetClass replaces a StorageClass.
func (s *Store) SetClass(name, text string) error {
	return replace(s.classes, name, text, asIs[storagev1.StorageClass])
}

// SetDriver replaces a CSIDriver.
func (s *Store) SetDriver(name, text string) error {
	return replace(s.drivers, name, text, asIs[storagev1.CSIDriver])
}

// SetCapacity replaces a CSIStorageCapacity.
func (s *Store) SetCapacity(namespace, name, text string) error {
	return replace(s.capacities, claimName{namespace, name}, text, func(object *storagev1.CSIStorageCapacity) *capacity {
		c := &capacity{class: object.StorageClassName, largest: -1, nodes: labels.Nothing()}
		if limit := cmp.Or(object.MaximumVolumeSize, object.Capacity); limit != nil {
			c.largest = limit.Value()
		}
		if selector, err := metav1.LabelSelectorAsSelector(object.NodeTopology); err == nil {
			c.nodes = selector
		}
		return c
	})
}

// SetHost replaces a node's CSINode.
func (s *Store) SetHost(node, text string) error {
	return replace(s.hosts, node, text, func(object *storagev1.CSINode) *Host {
		host := &Host{Limits: map[string]int32{}, installed: map[string]bool{}}
		host.migrated = strings.Split(object.Annotations[corev1.MigratedPluginsAnnotationKey], ",")
		for _, driver := range object.Spec.Drivers {
			host.installed[driver.Name] = true
			if driver.Allocatable != nil && driver.Allocatable.Count != nil {
				host.Limits[driver.Name] = *driver.Allocatable.Count
			}
		}
		return host
	})
}

// Host returns a real node's drivers.
func (s *Store) Host(node string) *Host { return s.hosts[node] }

// SetAttachment replaces a VolumeAttachment.
func (s *Store) SetAttachment(name, text string) error {
	if old := s.attachments[name]; old != nil {
		node := old.Spec.NodeName
		s.attached[node] = slices.DeleteFunc(s.attached[node], func(other *storagev1.VolumeAttachment) bool { return other == old })
		if len(s.attached[node]) == 0 {
			delete(s.attached, node)
		}
	}
	return replace(s.attachments, name, text, func(object *storagev1.VolumeAttachment) *storagev1.VolumeAttachment {
		s.attached[object.Spec.NodeName] = append(s.attached[object.Spec.NodeName], object)
		return object
	})
}

// CountUser notes that a pod with these claims has come to a node, or with a negative change has left.
func (s *Store) CountUser(pod *corev1.Pod, claims map[string]string, change int) {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.PersistentVolumeClaim != nil {
			key := claimName{pod.Namespace, cmp.Or(claims[v.Name], v.PersistentVolumeClaim.ClaimName)}
			if s.users[key] += change; s.users[key] == 0 {
				delete(s.users, key)
			}
		}
	}
}

func (s *Store) unclaimedVolumes(class string) []*corev1.PersistentVolume {
	if s.unclaimed == nil {
		s.unclaimed = map[string][]*corev1.PersistentVolume{}
		for _, v := range s.volumes {
			if s.boundClaim(v.object) == nil {
				name := volumehelpers.GetPersistentVolumeClass(v.object)
				s.unclaimed[name] = append(s.unclaimed[name], v.object)
			}
		}
		for _, list := range s.unclaimed {
			slices.SortFunc(list, func(a, b *corev1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
		}
	}
	return s.unclaimed[class]
}

// boundClaim returns the claim that the volume names if that names it too, and otherwise nil.
func (s *Store) boundClaim(object *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	if ref := object.Spec.ClaimRef; ref != nil {
		if claim := s.Claim(ref.Namespace, ref.Name); claim != nil && claim.Spec.VolumeName == object.Name {
			return claim
		}
	}
	return nil
}

// Claim returns a claim, or nil.
func (s *Store) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return s.claims[claimName{namespace, name}]
}
