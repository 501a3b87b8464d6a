package plannertest

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// host is a registered node and what runs on it.
type host struct {
	name  string
	group Group
	// node is the scheduler's view of it.
	node *corev1.Node
	// room is its allocatable, in thousandths.
	room     map[corev1.ResourceName]int64
	equipped bool
	pods     []*replica
	// nominees are the waiting pods that are nominated for it.
	nominees []*replica
	// held is set once it has had its hold, and releasing once that is being ended.
	held, releasing bool
	// silent is set once its kubelet has stopped.
	silent bool
	// balanced is until when load balancers may still send it traffic, once its drain has begun.
	balanced time.Time
}

func (w *World) addHost(group *Group, node *plimsollv1.Node) *host {
	h := &host{name: node.GetName(), group: *group}
	w.hosts[h.name] = h
	w.names = sortedKeys(w.hosts)
	w.cluster.nodes.put(h.name, node)
	h.see(node)
	w.queue.nodeChanges++
	return h
}

func (h *host) see(node *plimsollv1.Node) {
	h.node = &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: node.GetUnschedulable()}}
	h.node.Name, h.node.Labels = node.GetName(), node.GetLabels()
	for _, taint := range node.GetTaints() {
		h.node.Spec.Taints = append(h.node.Spec.Taints, corev1.Taint{Key: taint.GetKey(), Value: taint.GetValue(), Effect: corev1.TaintEffect(taint.GetEffect())})
	}
	h.room = map[corev1.ResourceName]int64{}
	for name, text := range node.GetAllocatable() {
		quantity := resource.MustParse(text)
		h.room[corev1.ResourceName(name)] = quantity.MilliValue()
	}
}

// AddNode registers a node that belongs to no group.
func (w *World) AddNode(name string, like Group) {
	w.addHost(&like, like.Node(name, LongAgo))
	w.equip(name)
}

// register brings a new node up: first registered, then Ready, and after its warm-up finished.
func (w *World) register(group *Group, name string) {
	node := group.Node(name, w.Now)
	switch group.Fault {
	case EmptyProviderID:
		node.ProviderId = ""
	case MisspeltProviderID:
		node.ProviderId = "test:///zone/" + name
	default:
	}
	if group.StartupTaint != "" {
		setTaint(node, group.StartupTaint, corev1.TaintEffectNoSchedule)
	}
	for _, late := range append([]string{GPU, group.ZoneLabel}, group.Late...) {
		delete(node.Allocatable, late)
		delete(node.Labels, late)
	}
	h := w.addHost(group, node)
	w.logf("%s registers in zone %q", name, group.Zone)
	if group.NotReady > 0 {
		w.SetReady(name, false)
		w.after(group.NotReady, func() {
			if !h.silent {
				w.SetReady(name, true)
				w.holdIfListed(name)
			}
		})
	} else {
		w.holdIfListed(name)
	}
	if group.NotReady+group.WarmUp == 0 {
		w.equip(name)
		return
	}
	w.after(group.NotReady+group.WarmUp, func() { w.equip(name) })
}

func (w *World) equip(name string) {
	h := w.hosts[name]
	if h == nil || h.silent {
		return
	}
	h.equipped = true
	w.Put(h.group.Equipment(name)...)
	w.EditNode(name, func(node *plimsollv1.Node) {
		machine := h.group.Machine()
		node.Allocatable = machine.GetAllocatable()
		maps.Copy(node.Labels, machine.GetLabels())
		clearTaint(node, h.group.StartupTaint)
	})
}

// Node returns a node, or nil.
func (w *World) Node(name string) *plimsollv1.Node { return w.cluster.nodes.live[name] }

// Nodes returns the names of all nodes, in order.
func (w *World) Nodes() []string { return slices.Clone(w.names) }

// EditNode changes a node, if it exists.
func (w *World) EditNode(name string, change func(*plimsollv1.Node)) {
	if h := w.hosts[name]; h != nil {
		w.cluster.nodes.edit(name, change)
		h.see(w.Node(name))
		w.queue.nodeChanges++
	}
}

// SetReady changes a node's Ready condition, and the taint that follows it.
func (w *World) SetReady(name string, ready bool) {
	w.EditNode(name, func(node *plimsollv1.Node) {
		node.Ready, node.ReadyChangeTime = ready, timestamppb.New(w.Now)
		clearTaint(node, corev1.TaintNodeNotReady)
		if !ready {
			setTaint(node, corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule)
		}
	})
}

func (w *World) unregister(name string) {
	h := w.hosts[name]
	if h == nil {
		return
	}
	for _, r := range slices.Clone(h.pods) {
		w.removePod(r)
	}
	w.Remove(h.group.Equipment(name)...)
	w.cluster.nodes.remove(name)
	delete(w.hosts, name)
	w.names = sortedKeys(w.hosts)
}

func hasTaint(node *plimsollv1.Node, key string) bool {
	return slices.ContainsFunc(node.GetTaints(), func(taint *plimsollv1.Taint) bool { return taint.GetKey() == key })
}

func setTaint(node *plimsollv1.Node, key string, effect corev1.TaintEffect) {
	if !hasTaint(node, key) {
		node.Taints = append(node.Taints, &plimsollv1.Taint{Key: key, Effect: string(effect)})
	}
}

func clearTaint(node *plimsollv1.Node, key string) {
	node.Taints = slices.DeleteFunc(node.Taints, func(taint *plimsollv1.Taint) bool { return taint.GetKey() == key })
}
