package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// uproot fences nodes and lifts their pods and guests. It returns what then needs room elsewhere.
func (ps *pass) uproot(nodes ...*model.Node) (batches []*batch) {
	for _, node := range nodes {
		successor := ps.model.SpreadSuccessor
		if ps.census.member(node).dead {
			successor = ps.model.Successor
		}
		for _, pod := range node.AppendTenants(make([]*model.Pod, 0, usualPods)) {
			if ps.model.Lift(pod); !pod.Terminating && pod.Class.Priority >= ps.settings.ExpendableBelow {
				b := ps.displace(&batches, successor(pod), 1)
				b.evicted = spokesman(b.evicted, pod)
			}
		}
		for _, guest := range ps.model.LiftGuests(node) {
			ps.displace(&batches, guest.Pod, guest.Count)
		}
		ps.model.Fence(node)
	}
	for _, b := range batches {
		if b.shape = ps.model.ClaimShape(b.pods[0]); b.evicted != nil {
			b.name = b.evicted.Key
		} else {
			b.name = guestName(b.pods[0])
		}
	}
	slices.SortFunc(batches, func(a, b *batch) int {
		if order := cmp.Or(cmp.Compare(b.constraint(), a.constraint()), compareSizes(b, a)); order != 0 {
			return order
		}
		if order := strings.Compare(a.name, b.name); order != 0 {
			return order
		}
		return strings.Compare(a.class().ID, b.class().ID)
	})
	return batches
}

// displace adds pods to the batch of their like, or to a new one, and returns that batch.
func (ps *pass) displace(batches *[]*batch, pod *model.Pod, count int) *batch {
	for _, b := range *batches {
		if b.class() == pod.Class && b.need() == pod.Need && !pod.Class.HasClaims() && ps.keptFor(b.pods[0]) == ps.keptFor(pod) {
			b.count += count
			return b
		}
	}
	b := &batch{kind: displaced, pods: []*model.Pod{pod}, count: count, since: ps.now}
	*batches = append(*batches, b)
	return b
}

func guestName(pod *model.Pod) string {
	switch {
	case pod.Workload != nil:
		return "a new replica of " + pod.Workload.Key
	case pod.Need.Group != "":
		return "the headroom of " + pod.Need.Group
	}
	return "a pod that is waiting for room"
}

// vacate moves the pods of some nodes onto the lineups. If it cannot, it changes nothing and says why.
func (ps *pass) vacate(nodes []*model.Node, lineups ...*model.Lineup) (moved []*batch, refusal *plimsollv1.Reason) {
	start := ps.model.Mark()
	moved = ps.uproot(nodes...)
	if refusal = ps.unprovenPlatform(moved, lineups); refusal == nil {
		refusal = ps.rehouse(moved, lineups)
	}
	if refusal != nil && slices.ContainsFunc(moved, countsDrainingHosts) {
		ps.model.Rollback(start)
		moved, refusal = ps.vacateOnceDeleted(nodes, lineups, refusal)
	}
	if refusal != nil {
		ps.model.Rollback(start)
		return nil, refusal
	}
	return moved, nil
}

// rehouse places uprooted pods, and says why not if that cannot be counted on. The caller then rolls back.
func (ps *pass) rehouse(moved []*batch, lineups []*model.Lineup) (refusal *plimsollv1.Reason) {
	uprooted := ps.model.Mark()
	if stuck := fillAll(ps.model, moved, lineups...); stuck != nil {
		return ps.noRoomReason(stuck, lineups)
	}
	if len(moved) == 0 || (len(moved) == 1 && len(ps.demand) == 0 && !entangled(moved)) {
		return nil
	}
	ps.model.Rollback(uprooted)
	stranded := ps.strands(moved, lineups)
	if ps.model.Rollback(uprooted); stranded == nil {
		stranded = ps.crowdsOut(moved, lineups)
	}
	if stranded != nil {
		return reason.CouldStrandPod.With("pod", podName(stranded))
	}
	if refusal = ps.overtaken(moved, lineups); refusal != nil {
		return refusal
	}
	for _, b := range moved {
		b.reset()
	}
	fillAll(ps.model, moved, lineups...)
	return nil
}

// unprovenPlatform returns a reason if the scheduler could send a moved pod to a system or an architecture that it may not run on.
// Room on the right one does not help: the scheduler prefers the node that has none of the pod's like.
func (ps *pass) unprovenPlatform(moved []*batch, lineups []*model.Lineup) *plimsollv1.Reason {
	for _, b := range moved {
		astray := b.pods[0].OnUnprovenPlatforms()
		for i := 0; astray != nil && i < len(lineups); i++ {
			for node := range lineups[i].Roomy(astray) {
				return reason.PlatformUnproven.With("pod", podName(b), "node", node.Name, "platform", node.Platform())
			}
		}
	}
	return nil
}

// overtaken returns a reason if pods that wait already would take the moved pods' places. It changes nothing.
// A pod that another keeps out of a zone, say, is let in as soon as that one is evicted.
func (ps *pass) overtaken(moved []*batch, lineups []*model.Lineup) *plimsollv1.Reason {
	if !slices.ContainsFunc(moved, func(b *batch) bool { return !b.class().Aloof() }) {
		return nil
	}
	var rivals []*batch
	for _, b := range ps.demand {
		if b.left() > 0 && !b.onlyKept() && !b.class().Aloof() {
			rivals = append(rivals, &batch{pods: b.rest(), count: b.left()})
		}
	}
	if len(rivals) == 0 {
		return nil
	}
	defer ps.model.Rollback(ps.model.Mark())
	fillAll(ps.model, rivals, lineups...)
	for _, b := range moved {
		b.reset()
	}
	if stuck := fillAll(ps.model, moved, lineups...); stuck != nil {
		return ps.noRoomReason(stuck, lineups)
	}
	return nil
}

func podName(b *batch) string {
	if strings.Contains(b.name, " ") {
		return b.name
	}
	return "pod " + b.name
}

func (p *Planner) noRoomReason(stuck *batch, lineups []*model.Lineup) *plimsollv1.Reason {
	pod := stuck.rest()[0]
	explain := func(detail string) *plimsollv1.Reason {
		return reason.NoRoomElsewhere.With("pod", podName(stuck), "detail", detail)
	}
	if p.model.Blocked(pod) {
		return explain(p.model.Obstacle(pod).GetMessage())
	}
	for _, lineup := range lineups {
		for node := range lineup.Roomy(pod) {
			return explain("on " + node.Name + ", " + p.model.Refusal(pod, node).GetMessage())
		}
	}
	if anyZone := pod.InAnyZone(); anyZone != nil {
		for _, lineup := range lineups {
			for range lineup.Fitting(anyZone) {
				return reason.WouldNarrowZones.With("pod", podName(stuck))
			}
		}
	}
	return explain("none that it may use has " + p.describeNeed(pod) + " free")
}

func (p *Planner) describeNeed(pod *model.Pod) string {
	var parts []string
	for _, request := range pod.Need.Requests {
		if request.Resource != model.PodSlots {
			parts = append(parts, p.model.Format(request.Resource, request.Amount)+" "+p.model.ResourceName(request.Resource))
		}
	}
	if count, _ := p.model.Claimed(pod); count > 0 {
		parts = append(parts, reason.Counted(count, "device(s)"))
	}
	return cmp.Or(strings.Join(parts, " and "), "a pod slot")
}
