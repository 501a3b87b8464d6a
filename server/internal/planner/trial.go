package planner

import (
	"cmp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// tryTemplates finds the pods that wait only because of what a group's nodes have taught, and orders one node to see
// whether that still holds. Any node that is on its way will tell as much, so none is ordered beside one.
func (o *order) tryTemplates(batches []*batch) {
	doubted := slices.DeleteFunc(slices.Clone(o.from), func(g *group) bool { return g.offerings[0].Trial == nil })
	slices.SortStableFunc(doubted, func(a, b *group) int {
		return cmp.Or(o.onItsWay(b)-o.onItsWay(a), cmp.Compare(b.priority(), a.priority()), cmp.Compare(a.cost, b.cost))
	})
	for _, g := range doubted {
		for _, b := range batches {
			if b.left() == 0 || b.trial != nil || b.onlyKept() || !o.onlyBeliefRefuses(g, b) {
				continue
			}
			if !o.reached(g.templates.TrialDue()) || (o.onItsWay(g) == 0 && o.basket.available(g) == 0) {
				break
			}
			if o.onItsWay(g) == 0 {
				o.basket.add(g, 1)
				o.causes[g.index] = reason.TrialNode.With("group", g.id, "pod", podName(b))
			}
			b.trial = g
			o.keepsOrder[g.index] = true
		}
	}
}

// onItsWay counts the group's nodes to come, this order's included.
func (o *order) onItsWay(g *group) int { return len(o.arrivals[g.index]) + o.basket.counts[g.index] }

func (o *order) onlyBeliefRefuses(g *group, b *batch) bool {
	pod := b.rest()[0]
	return slices.ContainsFunc(g.offerings, func(kind *offering) bool {
		return kind.Trial != nil && !kind.givenUp() && o.wouldFit(pod, kind.Trial) && !o.wouldFit(pod, kind.Template)
	})
}

func (o *order) wouldFit(pod *model.Pod, template *model.Template) bool {
	if !o.model.Admits(template, pod) {
		return false
	}
	defer o.model.Rollback(o.model.Mark())
	return o.model.Fits(pod, o.model.AddNode(template))
}
