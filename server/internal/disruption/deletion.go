package disruption

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
)

// DeletionBlocker returns why an instance is not known to be safe to delete, or nil.
// Dead reports that it is failed, never registered or long unready, so that no minimum protects it.
func (d *Disrupter) DeletionBlocker(listed *inventory.Instance) (blocker *plimsollv1.Reason, dead bool) {
	switch {
	case listed.Node != nil:
		return d.inspector.undrained(listed.Node), listed.Node.Dead
	case slices.Contains(listed.Group.Failed, listed):
		return nil, true
	}
	if dispute := d.inventory.Dispute(listed); dispute != nil || listed.Wire.GetState() == plimsollv1.InstanceState_INSTANCE_STATE_CREATING {
		return dispute, false
	}
	return reason.MayYetRegister.With("instance", listed.ID, "until", reason.Time(listed.Deadline())), false
}

// undrained accepts a node that kubectl has drained as well as one that the controller has.
func (in *inspector) undrained(node *inventory.Node) *plimsollv1.Reason {
	if node.Contested {
		return reason.ProviderIDShared.With("provider_id", node.Instance.ProviderID())
	}
	if blocker := cmp.Or(drainrule.NodeBlocker(node.Wire.GetAnnotations()), in.volumeBlocker(node.Node)); blocker != nil {
		return blocker
	}
	if !node.Wire.GetUnschedulable() && !slices.ContainsFunc(node.Taints(), func(taint corev1.Taint) bool { return taint.Key == drainrule.DrainTaint }) {
		return reason.NotDrained.With("node", node.Name, "detail", "it is neither cordoned nor tainted, so pods can still land on it")
	}
	var remaining []string
	for _, pod := range node.Pods {
		if verdict, _, _ := in.judge(pod); verdict != drainrule.Ignore {
			remaining = append(remaining, pod.Key)
		}
	}
	if len(remaining) > 0 {
		return reason.NotDrained.With("node", node.Name, "detail", "it still has "+reason.Counted(len(remaining), "pod(s)")+", such as "+slices.Min(remaining))
	}
	return nil
}
