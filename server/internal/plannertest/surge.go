package plannertest

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// This file holds what the controller does about a pod that its disruption budget will not let go.

// drainTimeout is the controller's default. The world applies it to surges only.
const drainTimeout = 5 * time.Minute

// overridden tells whether a drain has come so far that it deletes the pods which their budgets hold.
func (w *World) overridden(removal *plimsollv1.Removal) bool {
	after := removal.GetOverrides().GetDisruptionBudgetsAfter()
	if after == nil {
		return false
	}
	left := w.Node(removal.GetNodeName()).GetDrain().GetStartTime().AsTime().Add(after.AsDuration()).Sub(w.Now)
	if left > 0 {
		w.after(left, func() { w.stale = true })
	}
	return left <= 0
}

// canSurge tells whether only a further replica would let the pod go, and it may have one.
func (w *World) canSurge(r *replica) bool {
	d := r.app
	allowed := w.Plan.GetSurgeBeforeEvict()
	if value, stated := d.Annotations[drainrule.SurgeBeforeEvict]; stated {
		allowed = value == "true"
	}
	return allowed && r.ready && !r.ending && d.kind() == "Deployment" && d.Volume == nil && d.healthy() >= d.Replicas &&
		!slices.ContainsFunc(d.pods, (*replica).setAside)
}

// setAside tells whether the pod serves on, while its ReplicaSet no longer counts it.
func (r *replica) setAside() bool { return r.aside && !r.ending }

// surge sets a pod aside, unless the drain is out of time. The backend is told of it as of one that is terminating, and has no owner.
func (w *World) surge(r *replica, removal *plimsollv1.Removal) (begun bool) {
	until := w.Node(r.host.name).GetDrain().GetStartTime().AsTime().Add(drainTimeout)
	if !until.After(w.Now) {
		return false
	}
	w.logf("set %s aside", r.key)
	w.Surges++
	r.aside = true
	w.cluster.pods.edit(r.key, func(pod *plimsollv1.Pod) {
		pod.Ownership, pod.Workload, pod.DeleteTime = plimsollv1.Ownership_OWNERSHIP_NONE, "", timestamppb.New(until)
	})
	w.after(until.Sub(w.Now), func() {
		if r.setAside() && !r.gone && !w.Node(r.host.name).GetDrain().GetStartTime().AsTime().Add(drainTimeout).After(w.Now) {
			w.failDrain(removal)
		}
	})
	return true
}

func (w *World) failDrain(removal *plimsollv1.Removal) {
	w.giveBack(removal.GetNodeName())
	w.recordRemoval(removal, plimsollv1.Action_ACTION_DRAIN, plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED)
}

// putBack undoes the surges on a node.
func (w *World) putBack(h *host) {
	for _, r := range h.pods {
		if r.setAside() {
			r.aside = false
			w.cluster.pods.edit(r.key, func(pod *plimsollv1.Pod) {
				pod.Ownership, pod.Workload, pod.DeleteTime = r.app.ownership(), r.app.Key(), nil
			})
		}
	}
}
