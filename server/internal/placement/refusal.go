package placement

import (
	"cmp"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// unprovenPlatform returns a reason if the scheduler could send a moved pod to a system or an architecture that it may not run on.
// Room on the right one does not help: the scheduler prefers the node that has none of the pod's like.
func unprovenPlatform(moved []*Batch, lineups []*model.Lineup) *plimsollv1.Reason {
	for _, b := range moved {
		astray := b.Pods[0].OnUnprovenPlatforms()
		for i := 0; astray != nil && i < len(lineups); i++ {
			for node := range lineups[i].Roomy(astray) {
				return reason.PlatformUnproven.With("pod", b.PodName(), "node", node.Name, "platform", node.Platform())
			}
		}
	}
	return nil
}

// NoRoomReason says why the next pod of a batch fits on none of the lineups.
func (s *Simulator) NoRoomReason(stuck *Batch, lineups ...*model.Lineup) *plimsollv1.Reason {
	pod := stuck.Rest()[0]
	explain := func(detail string) *plimsollv1.Reason {
		return reason.NoRoomElsewhere.With("pod", stuck.PodName(), "detail", detail)
	}
	if s.Model.Blocked(pod) {
		return explain(s.Model.Obstacle(pod).GetMessage())
	}
	for _, lineup := range lineups {
		for node := range lineup.Roomy(pod) {
			return explain("on " + node.Name + ", " + s.Model.Refusal(pod, node).GetMessage())
		}
	}
	if anyZone := pod.InAnyZone(); anyZone != nil {
		for _, lineup := range lineups {
			for range lineup.Fitting(anyZone) {
				return reason.WouldNarrowZones.With("pod", stuck.PodName())
			}
		}
	}
	return explain("none that it may use has " + s.describeNeed(pod) + " free")
}

func (s *Simulator) describeNeed(pod *model.Pod) string {
	var parts []string
	for _, request := range pod.Need.Requests {
		if request.Resource != model.PodSlots {
			parts = append(parts, s.Model.Format(request.Resource, request.Amount)+" "+s.Model.ResourceName(request.Resource))
		}
	}
	if count, _ := s.Model.Claimed(pod); count > 0 {
		parts = append(parts, reason.Counted(count, "device(s)"))
	}
	return cmp.Or(strings.Join(parts, " and "), "a pod slot")
}
