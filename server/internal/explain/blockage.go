package explain

import (
	"cmp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// blockage says why a batch has pods left, in all and by group.
type blockage struct {
	reason *plimsollv1.Reason
	groups []*plimsollv1.GroupVerdict
}

// AskWhatIf finds out why pods are left, while the pass's what-if still stands.
func (p *Pass) AskWhatIf() {
	p.blockages = map[*placement.Batch]blockage{}
	for _, b := range p.Demand.Batches {
		if b.Left() > 0 {
			why, groups := p.whyBlocked(b.Rest()[0])
			p.blockages[b] = blockage{why, groups}
		}
	}
}

// With more groups than listedGroups, only the nearestGroups of each cause of refusal are listed. Thousands of
// groups for each of hundreds of pods would take gigabytes to word, and nobody would read them.
const listedGroups, nearestGroups = 24, 4

// miss is how near a group comes to taking a pod. The whole part of nearness stands for the cause.
type miss struct {
	group *inventory.Group
	// offering is the nearest of the group's, and nil if it has no template.
	offering *inventory.Offering
	nearness float64
}

// The causes of refusal, from the farthest. Too small counts up to nearly the next, by how little.
const (
	unsuitable = iota
	unknown
	tooSmall
	refusedByPods
	unavailable
)

// whyBlocked asks each group, and leads with the one that comes nearest to helping.
func (p *Pass) whyBlocked(pod *model.Pod) (*plimsollv1.Reason, []*plimsollv1.GroupVerdict) {
	if obstacle := p.Model.Obstacle(pod); obstacle != nil {
		return obstacle, nil
	}
	if len(p.Inventory.Groups) == 0 {
		return reason.NoGroups.With(), nil
	}
	var byCause [unavailable + 1][]miss
	var unlisted [unavailable + 1]int
	most := listedGroups
	if len(p.Inventory.Groups) > listedGroups {
		most = nearestGroups
	}
	for _, g := range p.Inventory.Groups {
		m := p.nearestMiss(g, pod)
		cause := int(m.nearness)
		at := len(byCause[cause])
		for at > 0 && byCause[cause][at-1].nearness < m.nearness {
			at--
		}
		byCause[cause] = slices.Insert(byCause[cause], at, m)
		if len(byCause[cause]) > most {
			byCause[cause] = byCause[cause][:most]
			unlisted[cause]++
		}
	}
	var verdicts []*plimsollv1.GroupVerdict
	for cause, misses := range slices.Backward(byCause[:]) {
		for _, m := range misses {
			verdicts = append(verdicts, &plimsollv1.GroupVerdict{GroupId: m.group.ID, Reason: p.refusal(m, pod)})
		}
		if unlisted[cause] > 0 {
			verdicts[len(verdicts)-1].UnlistedGroups = wire.Int32(unlisted[cause])
		}
	}
	lead := verdicts[0]
	detail := lead.GetReason().GetMessage()
	if lead.GetReason().GetFacts()["group"] == "" {
		detail = "on a new node of " + lead.GetGroupId() + ", " + detail
	}
	return reason.NoGroupFits.With("detail", detail, "remedy", lead.GetReason().GetRemedy()), verdicts
}

func (p *Pass) nearestMiss(g *inventory.Group, pod *model.Pod) miss {
	nearest := miss{group: g, nearness: unknown}
	for _, offering := range g.Offerings {
		if nearness := p.nearness(offering.Template, pod); nearest.offering == nil || nearness > nearest.nearness {
			nearest.offering, nearest.nearness = offering, nearness
		}
	}
	return nearest
}

// nearness words nothing, and adds a node only where the template alone cannot tell.
func (p *Pass) nearness(t *model.Template, pod *model.Pod) float64 {
	if p.Model.Admits(t, pod) {
		defer p.Model.Rollback(p.Model.Mark())
		if p.Model.Fits(pod, p.Model.AddNode(t)) {
			return unavailable
		}
		return refusedByPods
	}
	if !p.Model.Suits(t, pod) {
		return unsuitable
	}
	share := 1.0
	for _, request := range pod.Need.Requests {
		if t.Allocatable.Of(request.Resource) == 0 {
			return unsuitable
		}
		share = min(share, float64(max(t.Room.Of(request.Resource), 0))/float64(request.Amount))
	}
	return tooSmall + min(share, 0.999999)
}

func (p *Pass) refusal(m miss, pod *model.Pod) *plimsollv1.Reason {
	if m.offering == nil {
		return p.Inventory.CannotGrow(m.group, p.Growth)
	}
	defer p.Model.Rollback(p.Model.Mark())
	return cmp.Or(p.Model.Refusal(pod, p.Model.AddNode(m.offering.Template)), p.Inventory.CannotOrder(m.offering, p.Growth), reason.SizeFitsDemand.With("group", m.group.ID))
}
