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
func (p *Provisioner) tryTemplates(s *Supply, growable []*inventory.Group, batches []*placement.Batch) {
	doubted := slices.DeleteFunc(slices.Clone(growable), func(g *inventory.Group) bool { return g.Offerings[0].Trial == nil })
	slices.SortStableFunc(doubted, func(a, b *inventory.Group) int {
		return cmp.Or(s.toCome(b)-s.toCome(a), cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(a.Cost, b.Cost))
	})
	for _, g := range doubted {
		for _, b := range batches {
			if b.Left() == 0 || b.Trial != "" || b.Speculative() || !p.onlyBeliefRefuses(g, b.Rest()[0]) {
				continue
			}
			if !p.alarm.DueOrWake(g.Templates.TrialDue()) || s.toCome(g)+s.Growth.Available(g) == 0 {
				break
			}
			if s.toCome(g) == 0 {
				s.Growth.AddTo(g, 1)
				s.Justify(g, reason.TrialNode.With("group", g.ID, "pod", b.PodName()))
			}
			b.Trial = g.ID
			s.groups[g.Index].wanted = true
		}
	}
}

// toCome counts the group's nodes on their way, and those that the pass orders.
func (s *Supply) toCome(g *inventory.Group) int {
	return len(s.groups[g.Index].arrivals) + s.Growth.Counts[g.Index]
}

func (p *Provisioner) onlyBeliefRefuses(g *inventory.Group, pod *model.Pod) bool {
	return slices.ContainsFunc(g.Offerings, func(o *inventory.Offering) bool {
		return o.Trial != nil && o.Blocker == nil && p.wouldFit(pod, o.Trial) && !p.wouldFit(pod, o.Template)
	})
}

func (p *Provisioner) wouldFit(pod *model.Pod, t *model.Template) bool {
	if !p.model.Admits(t, pod) {
		return false
	}
	defer p.model.Rollback(p.model.Mark())
	return p.model.Fits(pod, p.model.AddNode(t))
}
