package volumes

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// homes finds the claimed volumes whose data is on a node's own disks.
//
// A volume's node affinity tells where that is, but not whether a key means a machine or a zone: each CSI driver has its own keys.
// A key means a machine if it is named like one, if its value is a node's name, or if the volume is a path on a node.
type homes struct {
	volumes map[home]map[*corev1.PersistentVolume]struct{}
	// keys holds the label keys that have been taken to mean a machine.
	keys []string
}

// home is a node's label, or with no key its name.
type home struct{ key, value string }

var machineKey = regexp.MustCompile(`(?i)(^|[/._-])(host|node|instance|machine)([_-]?(name|id))?$`)

// broadKeys are shared by many machines, whatever the volume.
var broadKeys = []string{
	corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelInstanceTypeStable,
	corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
}

func homesOf(object *corev1.PersistentVolume) (found []home) {
	spec := &object.Spec
	if spec.ClaimRef == nil || spec.NodeAffinity == nil || spec.NodeAffinity.Required == nil {
		return nil
	}
	for _, term := range spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, rule := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if rule.Operator != corev1.NodeSelectorOpIn || slices.Contains(broadKeys, rule.Key) {
				continue
			}
			var key string
			if rule.Key != metav1.ObjectNameField && (spec.Local != nil || spec.HostPath != nil || machineKey.MatchString(rule.Key)) {
				key = rule.Key
			}
			for _, value := range rule.Values {
				found = append(found, home{key, value})
			}
		}
	}
	return found
}

func (h *homes) add(object *corev1.PersistentVolume) {
	for _, at := range homesOf(object) {
		if h.volumes[at] == nil {
			h.volumes[at] = map[*corev1.PersistentVolume]struct{}{}
		}
		h.volumes[at][object] = struct{}{}
		if at.key != "" && !slices.Contains(h.keys, at.key) {
			h.keys = append(h.keys, at.key)
		}
	}
}

func (h *homes) remove(object *corev1.PersistentVolume) {
	for _, at := range homesOf(object) {
		if delete(h.volumes[at], object); len(h.volumes[at]) == 0 {
			delete(h.volumes, at)
		}
	}
}

// HeldBy returns the first by name of the bound volumes whose data would go with the node, or nil.
func (s *Store) HeldBy(node *corev1.Node) (first *corev1.PersistentVolume) {
	if len(s.homes.volumes) == 0 {
		return nil
	}
	visit := func(at home) {
		for object := range s.homes.volumes[at] {
			if (first == nil || object.Name < first.Name) && s.outlivesPods(object) {
				first = object
			}
		}
	}
	visit(home{value: node.Name})
	for _, key := range s.homes.keys {
		if value, set := node.Labels[key]; set {
			visit(home{key, value})
		}
	}
	return first
}

// outlivesPods reports whether the volume is bound, and not to the claim of an ephemeral volume, which ends with its pod.
func (s *Store) outlivesPods(object *corev1.PersistentVolume) bool {
	if claim := s.boundClaim(object); claim != nil {
		owner := metav1.GetControllerOfNoCopy(claim)
		return owner == nil || owner.Kind != "Pod"
	}
	return object.Status.Phase == corev1.VolumeBound
}
