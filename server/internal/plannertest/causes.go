package plannertest

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// This file holds the ways in which a node comes to be due for replacement.

// RequestReplacement annotates nodes as a user would.
func (w *World) RequestReplacement(names ...string) {
	for _, name := range names {
		w.logf("ask for %s to be replaced", name)
		w.EditNode(name, func(node *plimsollv1.Node) { node.Annotations = map[string]string{drainrule.Replace: "true"} })
	}
}

// EditInstance changes what the provider says of a node's instance, if there is one.
func (w *World) EditInstance(name string, change func(*plimsollv1.Instance)) {
	if h := w.hosts[name]; h != nil && w.instanceOf(h) != nil {
		change(w.instanceOf(h))
		w.stale = true
	}
}

// Drift has the provider call the nodes' instances out of date.
func (w *World) Drift(names ...string) {
	for _, name := range names {
		w.EditInstance(name, func(instance *plimsollv1.Instance) { instance.Drift = "its image is out of date" })
	}
}

// GiveNotice has the provider say that a node's instance will be lost after a while. Nothing comes of it.
func (w *World) GiveNotice(name string, lead time.Duration) {
	w.logf("notice of %s for %s", lead, name)
	w.EditInstance(name, func(instance *plimsollv1.Instance) {
		instance.Notice = &plimsollv1.Notice{Message: "host retirement", DeadlineTime: timestamppb.New(w.Now.Add(lead))}
	})
}

// SetCondition replaces a node's conditions, Ready aside, by one.
func (w *World) SetCondition(name, condition, status string) {
	w.logf("%s has %s=%s", name, condition, status)
	w.EditNode(name, func(node *plimsollv1.Node) {
		node.Conditions = []*plimsollv1.NodeCondition{{Type: condition, Status: status, ChangeTime: timestamppb.New(w.Now)}}
	})
}

func (w *World) instanceOf(h *host) *plimsollv1.Instance {
	for _, p := range w.pools {
		if p.ID != h.group.ID {
			continue
		}
		if m := p.machine(InstanceID(h.name)); m != nil {
			return m.instance
		}
	}
	return nil
}

// underNotice tells whether a node's end is so near that no budget on nodes holds its drain.
func (w *World) underNotice(h *host) bool {
	if slices.ContainsFunc(w.Node(h.name).GetTaints(), func(taint *plimsollv1.Taint) bool {
		return taint.GetKey() == SpotNotice || slices.Contains(w.settings.Removal.InterruptionTaints, taint.GetKey())
	}) {
		return true
	}
	notice := w.instanceOf(h).GetNotice()
	return notice != nil && notice.GetDeadlineTime().AsTime().Sub(w.Now) <= w.settings.ProvisionTimeout.Duration
}
