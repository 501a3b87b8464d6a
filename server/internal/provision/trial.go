package provision

import (
	"cmp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// tryTemplates finds the pods that wait only because of what a group's nodes have taught, and orders one node to see
// whether that still holds. Any node that is on its way will tell as much, so none is ordered beside one.
func (p *Provisioner) tryTemplates(s *Supply, batches []*placement.Batch) {
	var doubted []*inventory.Group
	for _, g := range p.inventory.Groups {
		if len(g.Doubted) > 0 && p.inventory.GrowthBlocker(g) == nil {
			doubted = append(doubted, g)
		}
	}
	slices.SortStableFunc(doubted, func(a, b *inventory.Group) int {
		return cmp.Or(s.toCome(b)-s.toCome(a), cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(a.Doubted[0].Cost, b.Doubted[0].Cost))
	})
	hopeless := map[*placement.Gang]bool{}
	for _, g := range doubted {
		for _, b := range batches {
			if b.Left() == 0 || b.Deferred || b.Trial != "" || b.Speculative() || hopeless[b.Gang] {
				continue
			}
			offering := p.trialFor(s, g, b.Rest()[0])
			if offering == nil {
				continue
			}
			if _, judged := hopeless[b.Gang]; !judged && b.Gang != nil {
				hopeless[b.Gang] = p.beyondTrials(s, b.Gang, doubted)
			}
			if hopeless[b.Gang] {
				continue
			}
			if s.toCome(g) == 0 {
				s.Growth.Add(offering, 1)
				s.Justify(g, reason.TrialNode.With("group", g.ID, "pod", b.PodName()))
			}
			b.Trial = g.ID
			s.groups[g.Index].wanted = true
		}
	}
}

// beyondTrials reports whether a gang would have too few pods with room whatever the trials showed.
func (p *Provisioner) beyondTrials(s *Supply, gang *placement.Gang, doubted []*inventory.Group) bool {
	hopeful := 0
	for _, b := range gang.Batches {
		pod := b.Pods[0]
		fitsTrial := func(o *inventory.Offering) bool { return o.Trial != nil && p.wouldFit(pod, o.Trial) }
		if p.inventory.AnyAdmits(pod) || len(roomyNodes([]*placement.Batch{b}, s.lineupsFor(b))) > 0 ||
			slices.ContainsFunc(doubted, func(g *inventory.Group) bool { return slices.ContainsFunc(g.Doubted, fitsTrial) }) {
			hopeful += b.Count
		}
	}
	return hopeful < gang.Needed
}

// toCome counts the group's nodes on their way, and those that the pass orders.
func (s *Supply) toCome(g *inventory.Group) int {
	return len(s.groups[g.Index].arrivals) + s.Growth.Counts[g.Index]
}

// trialFor returns an offering on which only a belief refuses the pod, and that may be tried now, or nil.
func (p *Provisioner) trialFor(s *Supply, g *inventory.Group, pod *model.Pod) *inventory.Offering {
	for _, o := range g.Doubted {
		if o.Trial != nil && o.Blocker == nil && p.wouldFit(pod, o.Trial) && !p.wouldFit(pod, o.Template) &&
			p.alarm.DueOrWake(o.TrialDue()) && s.toCome(g)+s.Growth.Available(o) > 0 {
			return o
		}
	}
	return nil
}

func (p *Provisioner) wouldFit(pod *model.Pod, t *model.Template) bool {
	if !p.model.Admits(t, pod) {
		return false
	}
	defer p.model.Rollback(p.model.Mark())
	return p.model.Fits(pod, p.model.AddNode(t))
}
