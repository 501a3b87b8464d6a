package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/volumes"
)

// Class is what pods that schedule alike have in common.
type Class struct {
	// What is asked of every pod in a search comes first, to share as few cache lines as it can.
	Need     *Need
	Priority int32
	// Selective is set if the class has a node selector or any affinity.
	Selective  bool
	hasVolumes bool
	hasDevices bool
	// hasStatus is set if the class may hold other room than its spec asks for.
	hasStatus bool
	// sets are the selectors that match the class.
	sets  []*podSet
	ports []hostPort
	Marks drainrule.Marks
	// Unmodelled names a rule of the class that the model cannot judge, if it has one.
	Unmodelled string
	Scheduler  string
	removed    bool
	rules

	// ID is the wire's, extended for a variant by the labels that set it apart.
	ID     string
	Wire   *plimsollv1.PodClass
	Object *corev1.Pod
	// PodGroup is the "namespace/name" of the pods' group, and Request the key of the request that they were made for. Most have neither.
	PodGroup, Request string
	// Delay is how long a pending pod asks to wait before a node is ordered for it.
	Delay time.Duration
	// Bindings counts the pods of the class that were seen to get a node.
	Bindings uint64

	pods []*Pod
	// zonePeers are the pods with which it prefers not to share a zone, its own among them. It is nil for most.
	zonePeers *podSet
	// variants are the class with a pod's own labels added, where some selector reads them.
	variants map[string]*Class
	base     *Class
	// moved caches the Need of a pod that is created again, by the need of its workload's next pod.
	moved   map[unique.Handle[string]]*Need
	replica *Pod
}

// Need is the room that a pod takes and the nodes that it may take it on.
type Need struct {
	// Key is equal for equal needs.
	Key       unique.Handle[string]
	Requests  []Request
	placement *placement
	// Group, if set, confines the pod to the nodes of that group.
	Group string
	// size is the CPU in thousandths of a core, plus a core for each 4 GiB of memory.
	size int64
	// narrowing is set on the need of a moved pod that may not use all the nodes that its spec allows.
	narrowing *narrowing
	// narrowed caches the needs that were made of this one, by their rules.
	narrowed map[string]*Need
}

func (m *Model) newNeed(p *placement, requests []Request, group string) *Need {
	var key strings.Builder
	var size int64
	for _, request := range requests {
		switch request.Resource {
		case CPU:
			size += request.Amount
		case Memory:
			size += request.Amount / (4 << 30 / 1000)
		default:
		}
		key.WriteString(m.ResourceName(request.Resource) + "=" + strconv.FormatInt(request.Amount, 10) + ",")
	}
	key.WriteString(group + "," + p.key)
	return &Need{Key: unique.Make(key.String()), Requests: requests, placement: p, Group: group, size: size}
}

// Gated reports whether the class's pods are held back by scheduling gates.
func (c *Class) Gated() bool { return len(c.Object.Spec.SchedulingGates) > 0 }

// MayPreempt reports whether the scheduler looks for victims when one of the class's pods fits nowhere.
func (c *Class) MayPreempt() bool {
	return ptr.Deref(c.Object.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

// Pods returns the class's pods, in no order.
func (c *Class) Pods() []*Pod { return c.pods }

// ToleratesDrain reports whether an evicted pod could land on the draining node again.
func (c *Class) ToleratesDrain() bool { return c.Need.placement.toleratesDrain }

// HasClaims reports whether pods of the class can differ in their volumes or devices.
func (c *Class) HasClaims() bool { return c.hasVolumes || c.hasDevices }

// Plain reports whether nothing but resources limits how many of the class's pods share a node that takes one.
func (c *Class) Plain() bool { return !c.HasClaims() && len(c.ports) == 0 && c.hasNoRules() }

// FreeOfInterPodRules reports whether other pods matter to the class only through the room that they take.
func (c *Class) FreeOfInterPodRules() bool {
	return len(c.ports) == 0 && c.hasNoRules() && !c.repelled()
}

// BoundOnlyBySpread reports whether its spread is the class's only inter-pod rule, and no other pod's keeps it away.
func (c *Class) BoundOnlyBySpread() bool {
	return len(c.ports)+len(c.attracts)+len(c.avoids) == 0 && !c.repelled()
}

func (c *Class) repelled() bool {
	return slices.ContainsFunc(c.sets, func(set *podSet) bool { return len(set.repellers) > 0 })
}

func (m *Model) addClass(wire *plimsollv1.PodClass) error {
	if wire.GetId() == "" {
		return errors.New("id: is required")
	}
	if known := m.classes[wire.GetId()]; known != nil {
		if known.Wire.GetPodJson() != wire.GetPodJson() {
			return fmt.Errorf("id: %q already stands for other content", wire.GetId())
		}
		return nil
	}
	var object *corev1.Pod
	if err := Decode(wire.GetPodJson(), func(text string) error {
		object = &corev1.Pod{}
		return json.Unmarshal([]byte(text), object)
	}); err != nil {
		return fmt.Errorf("pod_json: %w", err)
	}
	c := m.newClass(wire.GetId(), wire, object)
	m.classes[c.ID] = c
	m.byPriority[c.Priority] = withEntry(m.byPriority[c.Priority], c, struct{}{})
	return nil
}

func (m *Model) newClass(id string, wire *plimsollv1.PodClass, object *corev1.Pod) *Class {
	requests := heldRequests(object)
	c := &Class{
		ID: id, Wire: wire, Object: object,
		Need:      m.newNeed(m.acquirePlacement(object), m.requestsOf(requests), ""),
		Priority:  ptr.Deref(object.Spec.Priority, 0),
		Selective: len(object.Spec.NodeSelector) > 0 || object.Spec.Affinity != nil,
		hasStatus: !reflect.ValueOf(&object.Status).Elem().IsZero(),
		Scheduler: cmp.Or(object.Spec.SchedulerName, corev1.DefaultSchedulerName),
		Marks:     drainrule.ReadMarks(object),
		ports:     hostPorts(object), hasVolumes: volumes.Matter(object), hasDevices: len(object.Spec.ResourceClaims) > 0,
	}
	c.Delay, _ = time.ParseDuration(object.Annotations[drainrule.PodScaleUpDelay])
	c.Unmodelled = unmodelled(wire, requests)
	c.PodGroup, c.Request = podGroupOf(object), capacity.ConsumedBy(object)
	for _, key := range [...]string{c.PodGroup, c.Request} {
		if key != "" {
			m.members = withEntry(m.members, key, withEntry(m.members[key], c, true))
		}
	}
	m.linkClass(c)
	m.acquireZonePeers(c)
	if err := m.acquireRules(c); err != nil {
		c.Unmodelled = "a selector that is not valid (" + err.Error() + ")"
	}
	return c
}

func unmodelled(wire *plimsollv1.PodClass, requests corev1.ResourceList) string {
	if fields := wire.GetUnknownFields(); len(fields) > 0 {
		return "the field " + strings.Join(fields, ", ")
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix) {
			return "the DRA-backed resource " + string(name)
		}
	}
	return ""
}

func (m *Model) removeClass(id string) error {
	c := m.classes[id]
	if c == nil {
		return nil
	}
	if len(c.pods) > 0 || len(c.variants) > 0 {
		return fmt.Errorf("class %q still has pods", id)
	}
	delete(m.classes, id)
	dropEntry(m.byPriority, c.Priority, c)
	c.removed = true
	m.releaseClass(c)
	return nil
}

func (m *Model) releaseClass(c *Class) {
	m.releaseRules(c)
	if c.zonePeers != nil {
		m.releaseSet(c.zonePeers)
	}
	m.unlinkClass(c)
	dropEntry(m.members, c.PodGroup, c)
	dropEntry(m.members, c.Request, c)
	m.placements.release(c.Need.placement.key)
}

// variantMark parts a variant's ID from its base's.
const variantMark = " with "

// variant returns the class of a pod with labels of its own. Most such labels are read by no selector.
func (m *Model) variant(base *Class, own map[string]string) *Class {
	var read []string
	for key, value := range own {
		m.index.ownKeys[key] = true
		if m.index.readKeys[key] {
			read = append(read, key+"="+value)
		}
	}
	if len(read) == 0 {
		return base
	}
	slices.Sort(read)
	id := base.ID + variantMark + strings.Join(read, ",")
	if base.variants[id] == nil {
		object := *base.Object
		object.Labels = maps.Clone(own)
		maps.DeleteFunc(object.Labels, func(key, _ string) bool { return !m.index.readKeys[key] })
		maps.Copy(object.Labels, base.Object.Labels)
		base.variants = withEntry(base.variants, id, m.newClass(id, base.Wire, &object))
		base.variants[id].base = base
	}
	return base.variants[id]
}

// ClassesBelow returns the classes whose priority is below a limit, in no order.
func (m *Model) ClassesBelow(priority int32) (found []*Class) {
	for level, classes := range m.byPriority {
		if level >= priority {
			continue
		}
		for c := range classes {
			found = slices.AppendSeq(append(found, c), maps.Values(c.variants))
		}
	}
	return found
}
