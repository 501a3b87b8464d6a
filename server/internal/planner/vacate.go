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
		for _, pod := range node.AppendTenants(make([]*model.Pod, 0, usualPods)) {
			if ps.model.Lift(pod); !pod.Terminating && pod.Class.Priority >= ps.settings.ExpendableBelow {
				b := ps.displace(&batches, ps.model.Successor(pod), 1)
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
	uprooted := ps.model.Mark()
	if stuck := fillAll(ps.model, moved, lineups...); stuck != nil {
		refusal = ps.noRoomReason(stuck, lineups)
	} else if len(moved) > 1 || (len(moved) > 0 && len(ps.demand) > 0) {
		ps.model.Rollback(uprooted)
		stranded := ps.strands(moved, lineups)
		if ps.model.Rollback(uprooted); stranded == nil {
			stranded = ps.crowdsOut(moved, lineups)
		}
		if stranded != nil {
			refusal = reason.CouldStrandPod.With("pod", podName(stranded))
		} else {
			refusal = ps.overtaken(moved, lineups)
		}
		for _, b := range moved {
			b.reset()
		}
		fillAll(ps.model, moved, lineups...)
	}
	if refusal != nil {
		ps.model.Rollback(start)
		return nil, refusal
	}
	return moved, nil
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

// strands returns a batch that the real scheduler might leave with no room, or nil.
//
// First fit packs, but the scheduler spreads: it sends a small pod to the emptiest node, which may be
// the only one with room for a large pod. So the pods are placed that way too, the smallest first.
// Where each has as many nodes to choose from as there are pods, no order can strand one.
func (p *Planner) strands(batches []*batch, lineups []*model.Lineup) *batch {
	pods := 0
	for _, b := range batches {
		b.reset()
		pods += b.count
	}
	if _, scarce := p.choices(batches, lineups, min(pods, mostChoices)); !scarce {
		return nil
	}
	// With fewer to choose from, the verdict would depend on the nodes' order, which changes as new ones register.
	pool, _ := p.choices(batches, lineups, mostChoices)
	p.scatter(batches, pool)
	return fillAll(p.model, batches, lineups...)
}

// mostChoices is how many nodes with room count as plenty.
const mostChoices = 32

// scatter places what it can as the scheduler would, each pod on the emptiest node and the last batch first.
func (p *Planner) scatter(batches []*batch, pool []*model.Node) {
	for _, b := range slices.Backward(batches) {
		for b.left() > 0 {
			var emptiest *model.Node
			var most float64
			for _, node := range pool {
				if share := freeShare(node, b.need()); (emptiest == nil || share > most) && p.model.Fits(b.rest()[0], node) {
					emptiest, most = node, share
				}
			}
			if emptiest == nil {
				break
			}
			placeOn(p.model, b, emptiest, 1)
		}
	}
}

// choices returns the nodes of the batches that have fewer than enough to choose from, and a few of the others'.
func (p *Planner) choices(batches []*batch, lineups []*model.Lineup, enough int) (pool []*model.Node, scarce bool) {
	var found []*model.Node
	for i, b := range batches {
		if i > 0 && b.need().Key == batches[i-1].need().Key && b.shape == batches[i-1].shape {
			continue
		}
		found = found[:0]
		for _, lineup := range lineups {
			for node := range lineup.Roomy(b.pods[0]) {
				if found = append(found, node); len(found) >= enough {
					break
				}
			}
		}
		few := len(found) < enough
		scarce = scarce || few
		if !few {
			found = found[:min(len(found), 2)]
		}
		for _, node := range found {
			if !slices.Contains(pool, node) {
				pool = append(pool, node)
			}
		}
	}
	return pool, scarce
}

// freeShare is the default scheduler's least-allocated score: what is free once the pod is there.
func freeShare(node *model.Node, need *model.Need) (share float64) {
	for _, request := range need.Requests {
		if r := request.Resource; r == model.CPU || r == model.Memory {
			share -= float64(request.Amount) / float64(max(node.Allocatable.Of(r), 1))
		}
	}
	for _, r := range [...]model.Resource{model.CPU, model.Memory} {
		share += float64(node.Free.Of(r)) / float64(max(node.Allocatable.Of(r), 1))
	}
	return share
}
