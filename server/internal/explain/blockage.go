package explain

import (
	"cmp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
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

// whyBlocked asks each group, and leads with the one that comes nearest to helping.
func (p *Pass) whyBlocked(pod *model.Pod) (*plimsollv1.Reason, []*plimsollv1.GroupVerdict) {
	if obstacle := p.Model.Obstacle(pod); obstacle != nil {
		return obstacle, nil
	}
	if len(p.Inventory.Groups) == 0 {
		return reason.NoGroups.With(), nil
	}
	verdicts := make([]*plimsollv1.GroupVerdict, len(p.Inventory.Groups))
	nearness := make(map[*plimsollv1.GroupVerdict]float64, len(p.Inventory.Groups))
	for i, g := range p.Inventory.Groups {
		why, near := p.groupRefusal(g, pod)
		verdicts[i] = &plimsollv1.GroupVerdict{GroupId: g.ID, Reason: why}
		nearness[verdicts[i]] = near
	}
	slices.SortStableFunc(verdicts, func(a, b *plimsollv1.GroupVerdict) int { return cmp.Compare(nearness[b], nearness[a]) })
	lead := verdicts[0]
	detail := lead.GetReason().GetMessage()
	if lead.GetReason().GetFacts()["group"] == "" {
		detail = "on a new node of " + lead.GetGroupId() + ", " + detail
	}
	return reason.NoGroupFits.With("detail", detail, "remedy", lead.GetReason().GetRemedy()), verdicts
}

// groupRefusal also scores how near the group comes: a node that would fit beats one that is only
// too small, by how little, and that beats one that the pod may not use.
func (p *Pass) groupRefusal(g *inventory.Group, pod *model.Pod) (why *plimsollv1.Reason, nearness float64) {
	if g.Template == nil {
		return p.Inventory.CannotGrow(g, p.Growth), 0.5
	}
	nearness = -1
	for _, offering := range g.Offerings {
		if refusal, near := p.offeringRefusal(offering, pod); near > nearness {
			why, nearness = refusal, near
		}
	}
	return why, nearness
}

func (p *Pass) offeringRefusal(offering *inventory.Offering, pod *model.Pod) (why *plimsollv1.Reason, nearness float64) {
	defer p.Model.Rollback(p.Model.Mark())
	g, node := offering.Group, p.Model.AddNode(offering.Template)
	refusal := p.Model.Refusal(pod, node)
	switch {
	case refusal == nil:
		return cmp.Or(p.Inventory.CannotGrow(g, p.Growth), offering.Blocker, reason.SizeFitsDemand.With("group", g.ID)), 4
	case p.Model.Admits(offering.Template, pod):
		return refusal, 3
	case !reason.NodeTooSmall.Is(refusal):
		return refusal, 0
	}
	nearness = 2
	for _, request := range pod.Need.Requests {
		nearness = min(nearness, 1+float64(max(node.Free.Of(request.Resource), 0))/float64(request.Amount))
	}
	return refusal, nearness
}
