package explain

import (
	"cmp"
	"iter"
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
	// Pods to which only a node's size and labels matter share an answer.
	byNeed := map[*model.Need]blockage{}
	for _, b := range p.Demand.Batches {
		if b.Left() == 0 {
			continue
		}
		pod := b.Rest()[0]
		if obstacle := p.Model.Obstacle(pod); obstacle != nil {
			p.blockages[b] = blockage{reason: obstacle}
			continue
		}
		answer, known := byNeed[pod.Need]
		if !known || !selfContained(pod) {
			answer.reason, answer.groups = p.whyBlocked(pod)
		}
		if p.blockages[b] = answer; selfContained(pod) {
			byNeed[pod.Need] = answer
		}
	}
}

func selfContained(pod *model.Pod) bool {
	return pod.Class.FreeOfInterPodRules() && !pod.Class.HasClaims()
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
	// others counts the group's further offerings that refuse for the same cause.
	others int
}

// The causes of refusal, from the farthest. Too small counts up to nearly the next, by how little.
const (
	unsuitable = iota
	unknown
	tooSmall
	refusedByPods
	unavailable
)

// WhyBlocked says why no group adds a node for a pod, in the what-if as it stands and with so much ordered.
func WhyBlocked(m *model.Model, inv *inventory.Inventory, growth *inventory.Growth, pod *model.Pod) *plimsollv1.Reason {
	why, _ := (&Pass{Model: m, Inventory: inv, Growth: growth}).whyBlocked(pod)
	return why
}

// whyBlocked asks each group, and leads with the one that comes nearest to helping.
func (p *Pass) whyBlocked(pod *model.Pod) (*plimsollv1.Reason, []*plimsollv1.GroupVerdict) {
	if len(p.Inventory.Groups) == 0 {
		return reason.NoGroups.With(), nil
	}
	var byCause [unavailable + 1][]miss
	var unlisted [unavailable + 1]int
	most := listedGroups
	if len(p.Inventory.Groups) > listedGroups {
		most = nearestGroups
	}
	for m := range p.misses(pod) {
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
			verdict := &plimsollv1.GroupVerdict{GroupId: m.group.ID, Reason: p.refusal(m, pod)}
			if m.offering != nil && m.group.HasCatalogue() {
				verdict.OfferingId, verdict.UnlistedOfferings = m.offering.ID, wire.Int32(m.others)
			}
			verdicts = append(verdicts, verdict)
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

// misses yields the nearest miss of each fixed group, and of each catalogue the nearest for each cause.
func (p *Pass) misses(pod *model.Pod) iter.Seq[miss] {
	return func(yield func(miss) bool) {
		for _, g := range p.Inventory.Groups {
			if len(g.Offerings) == 0 && !yield(miss{group: g, nearness: unknown}) {
				return
			}
			for _, m := range slices.Backward(p.missesByCause(g, pod)) {
				if !yield(m) {
					return
				}
				if !g.HasCatalogue() {
					break
				}
			}
		}
	}
}

// missesByCause returns the nearest of a group's offerings for each cause that applies, the farthest first.
func (p *Pass) missesByCause(g *inventory.Group, pod *model.Pod) []miss {
	var byCause [unavailable + 1]miss
	var tried []miss
	for _, offering := range g.Offerings {
		nearness := p.nearness(offering.Template, pod)
		if nearness == unavailable && !selfContained(pod) {
			nearness, tried = p.nearnessAmongPods(offering, pod, tried)
		}
		switch m := &byCause[int(nearness)]; {
		case m.offering == nil:
			*m = miss{group: g, offering: offering, nearness: nearness}
		case nearness > m.nearness:
			m.offering, m.nearness = offering, nearness
			fallthrough
		default:
			m.others++
		}
	}
	var misses []miss
	for _, m := range byCause {
		if m.offering != nil {
			misses = append(misses, m)
		}
	}
	return misses
}

// nearnessAmongPods adds a node, unless one has been tried that other pods' rules cannot tell from it.
func (p *Pass) nearnessAmongPods(offering *inventory.Offering, pod *model.Pod, tried []miss) (float64, []miss) {
	t := offering.Template
	for _, earlier := range tried {
		if other := earlier.offering.Template; t.SameDaemons(other) && p.Model.SameDomains(t, other) {
			return earlier.nearness, tried
		}
	}
	defer p.Model.Rollback(p.Model.Mark())
	m := miss{offering: offering, nearness: refusedByPods}
	if p.Model.Fits(pod, p.Model.AddNode(t)) {
		m.nearness = unavailable
	}
	const mostRemembered = 16
	if !pod.Class.HasClaims() && len(tried) < mostRemembered {
		tried = append(tried, m)
	}
	return m.nearness, tried
}

// nearness words nothing, and goes by the template alone.
func (p *Pass) nearness(t *model.Template, pod *model.Pod) float64 {
	if p.Model.Admits(t, pod) {
		return unavailable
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
