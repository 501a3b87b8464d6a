package explain

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/disruption"
)

// Savings estimates what the cluster could do without. It builds on the pass's what-if, which the caller then rolls back.
func (p *Pass) Savings() *plimsollv1.Savings {
	totals, groups, estimate := p.totals(), p.groupReports(), p.Disruption.Estimate()
	savings := &plimsollv1.Savings{
		Unblocked: estimate.Unblocked, Blocked: estimate.IfAllCleared(),
		Omissions: reason.Omissions(groups, totals.GetUnmanagedNodes()), UnpricedGroups: p.groupsToPrice(),
	}
	for _, set := range setsByKeeper(estimate.Kept) {
		kept := keptNodes(set)
		kept.Saving = estimate.IfCleared(set)
		weighKeepers(kept, set, estimate)
		savings.Kept = append(savings.Kept, kept)
		// Both are found greedily, and the whole can do whatever a part can.
		savings.Blocked = slices.MinFunc([]*plimsollv1.Saving{savings.GetBlocked(), kept.GetSaving()}, greaterFirst)
	}
	for _, set := range setsByKeeper(estimate.Underused) {
		savings.Underused = append(savings.Underused, keptNodes(set))
	}
	for _, sets := range [][]*plimsollv1.KeptNodes{savings.GetKept(), savings.GetUnderused()} {
		slices.SortStableFunc(sets, func(a, b *plimsollv1.KeptNodes) int {
			return cmp.Or(greaterFirst(a.GetSaving(), b.GetSaving()), cmp.Compare(b.GetHourlyCost(), a.GetHourlyCost()), len(b.GetNodes())-len(a.GetNodes()))
		})
	}
	if totals.HourlyCost != nil {
		settled := max(totals.GetHourlyCost()+totals.GetAddedHourlyCost()-savings.GetUnblocked().GetHourly(), 0)
		savings.SettledHourlyCost, savings.LeastHourlyCost = &settled, new(max(settled-savings.GetBlocked().GetHourly(), 0))
	}
	return savings
}

func greaterFirst(a, b *plimsollv1.Saving) int {
	return cmp.Or(cmp.Compare(b.GetHourly(), a.GetHourly()), cmp.Compare(b.GetRemovedNodes(), a.GetRemovedNodes()))
}

// setsByKeeper puts two nodes in one set if a keeper, or a chain of keepers, holds both.
func setsByKeeper(nodes []disruption.Staying) (sets [][]disruption.Staying) {
	held := map[string][]int{}
	for i, n := range nodes {
		for _, b := range n.Blockers {
			held[b.Keeper] = append(held[b.Keeper], i)
		}
	}
	placed := make([]bool, len(nodes))
	for first := range nodes {
		var set []disruption.Staying
		for queue := []int{first}; len(queue) > 0; queue = queue[1:] {
			if i := queue[0]; !placed[i] {
				placed[i] = true
				set = append(set, nodes[i])
				for _, b := range nodes[i].Blockers {
					queue = append(queue, held[b.Keeper]...)
					delete(held, b.Keeper)
				}
			}
		}
		if len(set) > 0 {
			slices.SortFunc(set, func(a, b disruption.Staying) int { return cmp.Compare(a.Name, b.Name) })
			sets = append(sets, set)
		}
	}
	return sets
}

func keepersOf(n disruption.Staying) (names []string) {
	for _, b := range n.Blockers {
		names = append(names, b.Keeper)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func keptNodes(set []disruption.Staying) *plimsollv1.KeptNodes {
	kept, counts, examples := &plimsollv1.KeptNodes{}, map[string]int32{}, map[string][]disruption.Blocker{}
	for _, n := range set {
		node := &plimsollv1.KeptNode{Name: n.Name, GroupId: n.GroupID}
		if price, known := n.Price(); known {
			node.HourlyPrice = &price
		}
		for _, b := range n.Blockers {
			node.Blockers = append(node.Blockers, b.Why)
			if !slices.ContainsFunc(examples[b.Keeper], b.Like) {
				examples[b.Keeper] = append(examples[b.Keeper], b)
			}
		}
		for _, name := range keepersOf(n) {
			counts[name]++
		}
		kept.Nodes, kept.HourlyCost = append(kept.Nodes, node), kept.GetHourlyCost()+node.GetHourlyPrice()
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		keeper := &plimsollv1.Keeper{Name: name, Nodes: counts[name]}
		for _, b := range examples[name] {
			keeper.Blockers = append(keeper.Blockers, b.Why)
		}
		kept.Keepers = append(kept.Keepers, keeper)
	}
	return kept
}

// weighKeepers finds what each keeper is worth alone, which is by the nodes that it shares with no other.
func weighKeepers(kept *plimsollv1.KeptNodes, set []disruption.Staying, estimate *disruption.Estimate) {
	if len(kept.GetKeepers()) == 1 {
		kept.Keepers[0].Saving = kept.GetSaving()
		return
	}
	alone := map[string][]disruption.Staying{}
	for _, n := range set {
		if names := keepersOf(n); len(names) == 1 {
			alone[names[0]] = append(alone[names[0]], n)
		}
	}
	for _, keeper := range kept.GetKeepers() {
		keeper.Saving = estimate.IfCleared(alone[keeper.GetName()])
		kept.Saving = slices.MinFunc([]*plimsollv1.Saving{kept.GetSaving(), keeper.GetSaving()}, greaterFirst)
	}
	slices.SortStableFunc(kept.Keepers, func(a, b *plimsollv1.Keeper) int {
		return cmp.Or(greaterFirst(a.GetSaving(), b.GetSaving()), cmp.Compare(b.GetNodes(), a.GetNodes()))
	})
}

// groupsToPrice lists the fixed groups that have no price. One that has never been read may yet have one.
func (p *Pass) groupsToPrice() (entries []*plimsollv1.UnpricedGroup) {
	for _, g := range p.Inventory.Groups {
		if _, known := g.Usual().Price(); known || g.HasCatalogue() || (!g.Readable() && g.Target() == 0) {
			continue
		}
		entry := &plimsollv1.UnpricedGroup{Id: g.ID, Nodes: wire.Int32(g.Target())}
		if g.Template != nil {
			entry.InstanceType = g.Template.Labels()[corev1.LabelInstanceTypeStable]
		}
		entries = append(entries, entry)
	}
	return entries
}
