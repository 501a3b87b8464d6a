package plannertest

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// This file holds what people and clouds do to nodes behind the planner's back.

// SpotNotice is the taint that AWS's termination handler sets on a machine that is about to be taken back.
const SpotNotice = "aws-node-termination-handler/spot-itn"

// Kubernetes' default waits.
const (
	// monitorGrace is how long a kubelet may be silent before its node is unreachable.
	monitorGrace = 50 * time.Second
	// monitorPeriod is how often the cloud controller asks whether an unready node's machine still exists.
	monitorPeriod = 5 * time.Second
	// unreachableToleration is how long pods stay on an unreachable node.
	unreachableToleration = 5 * time.Minute
)

// Taint sets a NoSchedule taint on a node, if it exists.
func (w *World) Taint(name, key string) {
	w.logf("taint %s with %s", name, key)
	w.EditNode(name, func(node *plimsollv1.Node) { setTaint(node, key, corev1.TaintEffectNoSchedule) })
}

// Untaint takes a taint off a node, if it exists.
func (w *World) Untaint(name, key string) {
	w.logf("take %s off %s", key, name)
	w.EditNode(name, func(node *plimsollv1.Node) { clearTaint(node, key) })
}

// Cordon sets a node's spec.unschedulable, and the taint that follows it.
func (w *World) Cordon(name string, cordoned bool) {
	w.logf("cordon %s: %t", name, cordoned)
	w.EditNode(name, func(node *plimsollv1.Node) {
		node.Unschedulable = cordoned
		clearTaint(node, corev1.TaintNodeUnschedulable)
		if cordoned {
			setTaint(node, corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)
		}
	})
}

// Evacuate cordons a node and evicts the pods that their budgets let go now, as kubectl drain does until it times out.
func (w *World) Evacuate(name string) {
	h := w.hosts[name]
	if h == nil {
		return
	}
	w.Cordon(name, true)
	for _, r := range h.tenants() {
		if r.evictable() {
			w.endPod(r)
		}
	}
}

// Crash stops a node's kubelet for good. The machine stays, and is billed.
func (w *World) Crash(name string) {
	h := w.hosts[name]
	if h == nil || h.silent {
		return
	}
	w.logf("%s falls silent", name)
	h.silent = true
	w.after(monitorGrace, func() {
		w.EditNode(name, func(node *plimsollv1.Node) {
			node.Ready, node.ReadyChangeTime = false, timestamppb.New(w.Now)
			clearTaint(node, corev1.TaintNodeNotReady)
			for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
				node.Taints = append(node.Taints, &plimsollv1.Taint{Key: corev1.TaintNodeUnreachable, Effect: string(effect)})
			}
		})
		for _, r := range h.pods {
			w.setPodReady(r, false)
		}
	})
	w.after(monitorGrace+unreachableToleration, func() {
		for _, r := range h.tenants() {
			if !r.ending {
				w.endPod(r)
			}
		}
	})
}

// ReclaimSpot has the cloud take a node's machine back, after a notice during which the node carries SpotNotice.
// With replace the group keeps its target and launches another, as on AWS. Otherwise its target falls, as on Azure.
func (w *World) ReclaimSpot(name string, notice time.Duration, replace bool) {
	h := w.hosts[name]
	if h == nil {
		return
	}
	if notice > 0 {
		w.Taint(name, SpotNotice)
	}
	w.after(notice, func() {
		p := w.pool(h.group.ID)
		m := p.machine(InstanceID(name))
		if m == nil || m.deleting() {
			return
		}
		w.logf("the cloud takes %s back", name)
		p.machines = slices.DeleteFunc(p.machines, func(other *machine) bool { return other == m })
		w.stale = true
		if replace && len(p.Offerings) == 0 {
			w.reachTarget(p)
		} else {
			p.target--
		}
		w.Crash(name)
		w.after(monitorGrace+monitorPeriod, func() { w.unregister(name) })
	})
}

// After has something happen later, while the world runs.
func (w *World) After(d time.Duration, do func()) { w.after(d, do) }
