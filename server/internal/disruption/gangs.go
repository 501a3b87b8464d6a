package disruption

import (
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// podGroupBlocker returns why a pod's group lets it be moved for no cause, or nil.
func (in *inspector) podGroupBlocker(pod *model.Pod) *plimsollv1.Reason {
	switch group := in.model.PodGroup(pod.Class); {
	case pod.Class.PodGroup == "":
	case group == nil:
		return reason.PodNotModelled.With("pod", pod.Key, "rule", "a pod group that is not known")
	case group.Unmodelled != "":
		return reason.PodNotModelled.With("pod", pod.Key, "rule", group.Unmodelled)
	case group.DisruptedWhole:
		return reason.GangDisruptedWhole.With("pod", pod.Key, "gang", pod.Class.PodGroup)
	}
	return nil
}

// gangBlocker returns a reason if a drain would evict a pod of a gang. The others would stall until it is back, which no saving is worth.
func (in *inspector) gangBlocker(node *model.Node) *plimsollv1.Reason {
	var first *model.Pod
	for i := 0; in.model.HasPodGroups() && i < len(node.Pods); i++ {
		pod := node.Pods[i]
		group := in.model.PodGroup(pod.Class)
		if group != nil && group.MinCount > 0 && !pod.Terminating && !pod.Daemon() && (first == nil || pod.Key < first.Key) && !in.keeps(pod) {
			first = pod
		}
	}
	if first == nil {
		return nil
	}
	return reason.PodInGang.With("pod", first.Key, "gang", first.Class.PodGroup)
}
