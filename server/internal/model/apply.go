package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

type objectKey struct {
	kind            plimsollv1.ObjectKind
	namespace, name string
}

// Apply ends any what-if and changes the real cluster. The model keeps the messages.
// An error names the field at fault, and leaves the changes half made.
func (m *Model) Apply(changes *plimsollv1.ClusterChanges) error {
	m.Rollback(0)
	m.platforms.forgetEvidence()
	for _, step := range []func() error{
		func() error { return each("pod_classes", changes.GetPodClasses(), m.addClass) },
		func() error { return each("nodes", changes.GetNodes(), m.setNode) },
		func() error { return each("objects", changes.GetObjects(), m.setObject) },
		func() error { return each("workloads", changes.GetWorkloads(), m.setWorkload) },
		func() error { return m.setPods(changes.GetPods()) },
		func() error { return m.remove(changes) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	m.reclassify()
	// Shapes of nodes that are gone would otherwise pile up.
	if len(m.shapes.ids) > 2*len(m.nodes)+1024 {
		m.shapes.restart()
	}
	return nil
}

func each[T any](field string, items []T, apply func(T) error) error {
	for i, item := range items {
		if err := apply(item); err != nil {
			return fmt.Errorf("%s[%d].%w", field, i, err)
		}
	}
	return nil
}

func (m *Model) remove(changes *plimsollv1.ClusterChanges) error {
	for _, key := range changes.GetRemovedPods() {
		if pod := m.pods.get(key); pod != nil {
			m.pods.remove(pod)
			m.dropPod(pod)
		}
	}
	for _, key := range changes.GetRemovedWorkloads() {
		m.changeWorkload(m.workloads[key], nil)
	}
	for _, name := range changes.GetRemovedNodes() {
		m.removeNode(name)
	}
	for _, id := range changes.GetRemovedPodClasses() {
		if err := m.removeClass(id); err != nil {
			return fmt.Errorf("removed_pod_classes: %w", err)
		}
	}
	return each("removed_objects", changes.GetRemovedObjects(), func(object *plimsollv1.Object) error {
		key := objectKey{object.GetKind(), object.GetNamespace(), object.GetName()}
		delete(m.objects, key)
		return m.changeObject(key, "")
	})
}

func (m *Model) setObject(object *plimsollv1.Object) error {
	key := objectKey{object.GetKind(), object.GetNamespace(), object.GetName()}
	switch {
	case key.kind == plimsollv1.ObjectKind_OBJECT_KIND_UNSPECIFIED:
		return errors.New("kind: is required")
	case key.name == "":
		return errors.New("name: is required")
	}
	m.objects[key] = object
	if err := Decode(object.GetJson(), func(text string) error { return m.changeObject(key, text) }); err != nil {
		return fmt.Errorf("json: %w", err)
	}
	return nil
}

// changeObject takes an empty text as a removal.
func (m *Model) changeObject(key objectKey, text string) error {
	switch key.kind {
	case plimsollv1.ObjectKind_OBJECT_KIND_NAMESPACE:
		var object metav1.PartialObjectMetadata
		err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &object)
		m.setNamespaceLabels(key.name, object.Labels)
		return err
	case plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_QUOTA:
		return m.setQuota(key, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_POD_DISRUPTION_BUDGET:
		return m.setBudget(key, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_POD_GROUP:
		return m.setPodGroup(key, text)
	default:
		m.claimsVersion++
		return m.changeClaimObject(key, text)
	}
}

func (m *Model) changeClaimObject(key objectKey, text string) error {
	switch key.kind {
	case plimsollv1.ObjectKind_OBJECT_KIND_PERSISTENT_VOLUME_CLAIM:
		return m.volumes.SetClaim(key.namespace, key.name, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_PERSISTENT_VOLUME:
		return m.volumes.SetVolume(key.name, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_STORAGE_CLASS:
		return m.volumes.SetClass(key.name, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_CSI_NODE:
		defer m.noteChange(m.Node(key.name))
		return m.volumes.SetHost(key.name, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_CSI_DRIVER:
		return m.volumes.SetDriver(key.name, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_CSI_STORAGE_CAPACITY:
		return m.volumes.SetCapacity(key.namespace, key.name, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_VOLUME_ATTACHMENT:
		return m.volumes.SetAttachment(key.name, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_DEVICE_CLASS:
		return m.devices.SetClass(key.name, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_SLICE:
		nodes, err := m.devices.SetSlice(key.name, text)
		for _, name := range nodes {
			m.noteChange(m.Node(name))
		}
		return err
	case plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_CLAIM:
		return m.devices.SetClaim(key.namespace, key.name, text)
	case plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_CLAIM_TEMPLATE:
		return m.devices.SetTemplate(key.namespace, key.name, text)
	default:
		// A newer controller's kind. UnknownKinds reports it.
		return nil
	}
}

// UnknownKinds counts the objects of kinds that this version does not know.
func (m *Model) UnknownKinds() (count int) {
	for key := range m.objects {
		if plimsollv1.ObjectKind_name[int32(key.kind)] == "" {
			count++
		}
	}
	return count
}

// Export returns changes that build the real cluster from nothing.
func (m *Model) Export() *plimsollv1.ClusterChanges {
	all := &plimsollv1.ClusterChanges{}
	for _, id := range slices.Sorted(maps.Keys(m.classes)) {
		all.PodClasses = append(all.PodClasses, m.classes[id].Wire)
	}
	for _, node := range m.Nodes() {
		all.Nodes = append(all.Nodes, node.Wire)
	}
	for _, pod := range slices.SortedFunc(m.pods.all(), ByKey) {
		all.Pods = append(all.Pods, pod.Wire)
	}
	for _, key := range slices.Sorted(maps.Keys(m.workloads)) {
		if wire := m.workloads[key].Wire; wire != nil {
			all.Workloads = append(all.Workloads, wire)
		}
	}
	all.Objects = slices.SortedFunc(maps.Values(m.objects), func(a, b *plimsollv1.Object) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all
}
