package disruption

import (
	"cmp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// trial is one play of removals and replacements.
type trial struct {
	pass    *Pass
	spare   spares
	targets []*model.Node
	lineup  *model.Lineup

	saving *plimsollv1.Saving
	// refusals holds why a node could not simply go.
	refusals map[*candidate]*plimsollv1.Reason
}

// newTrial lifts the minimum of each group for which that is among the cleared blockers.
func (e *Estimate) newTrial(cleared []Staying) *trial {
	t := &trial{
		pass: e.round.pass, spare: slices.Clone(e.round.spare), targets: slices.Clone(e.ready),
		saving: &plimsollv1.Saving{}, refusals: map[*candidate]*plimsollv1.Reason{},
	}
	for _, n := range cleared {
		if g := n.Group(); slices.ContainsFunc(n.Blockers, func(b Blocker) bool { return reason.GroupAtMinimum.Is(b.Why) }) {
			t.spare[g.Index] = spare{all: len(g.Nodes)}
		}
	}
	return t
}

// shrink removes what can simply go, and then replaces what it pays to.
func (t *trial) shrink(candidates []*candidate) {
	m := t.pass.d.model
	m.Meter().Spend(len(t.targets))
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(x *candidate) bool { return x.node.Fenced })
	slices.SortStableFunc(candidates, compareCandidates)
	// Pods go first to the nodes least likely to leave.
	mayLeave := make(map[*model.Node]bool, len(candidates))
	for _, x := range candidates {
		mayLeave[x.node] = true
	}
	t.targets = slices.DeleteFunc(t.targets, func(node *model.Node) bool { return mayLeave[node] || node.Fenced })
	for _, x := range slices.Backward(candidates) {
		t.targets = append(t.targets, x.node)
	}
	t.lineup = m.Lineup(slices.Clone(t.targets))

	t.remove(candidates)
	t.replace(candidates)
	if t.saving.GetAddedNodes() > 0 {
		t.remove(candidates)
	}
}

func (t *trial) remove(candidates []*candidate) {
	for _, x := range candidates {
		if x.node.Fenced || !t.spare.allows(x) {
			continue
		}
		if _, t.refusals[x] = t.pass.drainUnexposed(x.node, t.lineup); t.refusals[x] == nil {
			t.count(x)
		}
	}
}

func (t *trial) replace(candidates []*candidate) {
	dearest := slices.DeleteFunc(slices.Clone(candidates), func(x *candidate) bool {
		_, priced := x.offering.Price()
		return x.node.Fenced || !priced || t.pass.budget.forbids(config.CauseCheaper, t.pass.d.inventory.Node(x.node)) != nil
	})
	slices.SortStableFunc(dearest, func(a, b *candidate) int {
		return cmp.Compare(b.offering.Cost/usedCores(b.node), a.offering.Cost/usedCores(a.node))
	})
	// As in the search: all groups' dearest together, then each group's, then each node alone.
	sets := make([][]*candidate, 1+len(t.pass.d.inventory.Groups))
	for _, x := range dearest {
		sets[0], sets[1+x.group.Index] = append(sets[0], x), append(sets[1+x.group.Index], x)
	}
	for _, set := range sets {
		for replaced := true; replaced; {
			set = slices.DeleteFunc(set, func(x *candidate) bool { return x.node.Fenced || !t.spare.allows(x) })
			replaced = len(set) > 1 && t.replaceSome(longestPrefix(set))
		}
	}
	for _, x := range dearest {
		t.replaceSome([]*candidate{x})
	}
}

// replaceSome replaces the first few of a set, and reports whether that paid.
func (t *trial) replaceSome(set []*candidate) bool {
	var best option
	spare := slices.Clone(t.spare)
	for i, x := range set {
		if x.node.Fenced || !spare.allows(x) {
			break
		}
		spare.take(x)
		if with := t.pass.cheaperReplacement(nodesOf(set[:i+1]), t.lineup); with != nil && (best.with == nil || with.saving > best.with.saving) {
			best.replaced, best.with = set[:i+1], with
		}
	}
	if best.with == nil {
		return false
	}
	m := t.pass.d.model
	start, order := m.Mark(), t.pass.trialOrder([]*model.Lineup{t.lineup})
	order.Add(best.with.nodes)
	if _, refusal := t.pass.simulator.Drain(nodesOf(best.replaced), order.Lineups...); refusal != nil {
		m.Rollback(start)
		return false
	}
	for i, o := range order.Offerings() {
		price, _ := o.Price()
		t.saving.Hourly -= price
		t.saving.AddedNodes++
		t.pass.supply.Growth.Add(o, 1)
		t.targets = append(t.targets, order.Nodes[i])
		t.lineup.Append(order.Nodes[i])
	}
	for _, x := range best.replaced {
		t.count(x)
	}
	return true
}

// count books a node whose pods have been moved.
func (t *trial) count(x *candidate) {
	price, _ := x.offering.Price()
	t.saving.Hourly += price
	t.saving.RemovedNodes++
	t.spare.take(x)
	t.lineup.Settle()
}
