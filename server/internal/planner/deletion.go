package planner

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// DeletionBlocker returns why the instance is not known to be safe to delete, or nil.
// Dead reports that it is failed, never registered or long unready, so that no minimum protects it.
func (p *Planner) DeletionBlocker(groupID, instanceID string, now time.Time) (blocker *plimsollv1.Reason, dead bool) {
	listed := p.findInstance(groupID, instanceID, now)
	switch {
	case listed == nil:
		return reason.NotDrained.With("node", instanceID, "detail", "the planner has not seen this instance"), false
	case listed.member != nil:
		return p.undrained(listed), listed.member.dead
	case slices.Contains(listed.group.doomed, listed):
		return nil, true
	}
	if lookalike := p.census.lookalike(listed, false); lookalike != nil {
		return disputeReason(listed, lookalike), false
	}
	if listed.wire.GetState() == plimsollv1.InstanceState_INSTANCE_STATE_CREATING {
		return nil, false
	}
	until := listed.group.timers.Awaited[listed.id].Since.Add(p.waits.provision)
	return reason.MayYetRegister.With("instance", instanceID, "until", clock(until)), false
}

// NodeOf returns the instance's node, or nil.
func (p *Planner) NodeOf(groupID, instanceID string, now time.Time) *plimsollv1.Node {
	if listed := p.findInstance(groupID, instanceID, now); listed != nil && listed.member != nil {
		return listed.member.node.Wire
	}
	return nil
}

func (p *Planner) findInstance(groupID, instanceID string, now time.Time) *instance {
	if p.now.IsZero() {
		p.now = now
	}
	p.restorePass()
	g := p.group(groupID)
	if g == nil {
		return nil
	}
	for _, listed := range g.instances {
		if listed.id == instanceID || listed.providerID() == instanceID {
			return listed
		}
	}
	return nil
}

// undrained accepts a node that kubectl has drained as well as one that the controller has.
func (p *Planner) undrained(listed *instance) *plimsollv1.Reason {
	node := listed.member.node
	if listed.member.contested {
		return reason.ProviderIDShared.With("provider_id", listed.providerID())
	}
	if blocker := drainrule.NodeBlocker(node.Wire.GetAnnotations()); blocker != nil {
		return blocker
	}
	if keeper := p.volumeKeeper(node); keeper != nil {
		return keeper
	}
	if !node.Wire.GetUnschedulable() && !slices.ContainsFunc(node.Taints(), func(taint corev1.Taint) bool { return taint.Key == drainrule.DrainTaint }) {
		return reason.NotDrained.With("node", node.Name, "detail", "it is neither cordoned nor tainted, so pods can still land on it")
	}
	var remaining []string
	for _, pod := range node.Pods {
		if verdict, _, _ := p.judgePod(pod); verdict != drainrule.Ignore {
			remaining = append(remaining, pod.Key)
		}
	}
	if len(remaining) > 0 {
		return reason.NotDrained.With("node", node.Name, "detail", "it still has "+reason.Counted(len(remaining), "pod(s)")+", such as "+slices.Min(remaining))
	}
	return nil
}
