package planner

import (
	"cmp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// One replacement of several nodes may take this many, with this many pods. That bounds both the disruption and a slice of the search.
const (
	mostVictims         = 16
	mostVictimEvictions = 150
)

// leading returns as many of the first nodes as one replacement may take.
func leading(nodes []*prospect) []*prospect {
	evictions := 0
	for i, x := range nodes {
		if evictions += x.evictions; i == mostVictims || evictions > mostVictimEvictions {
			return nodes[:i]
		}
	}
	return nodes
}

// replacementSets lists what the round tries to replace: what was proposed before, so that its timer
// runs on, then each group's dearest nodes together, then all groups', then each node alone.
// A set stands for its beginnings too.
func (p *Planner) replacementSets(r *round) (sets [][]*prospect) {
	var left []*prospect
	byName, excess := map[string]*prospect{}, map[*prospect]float64{}
	for _, x := range r.movable {
		_, priced := x.group.price()
		if priced && !x.gone && x.evictions > 0 && p.current(x.node) != nil && p.wanted(r, x) == nil && !p.timers.Futile.CalledOff[x.node.Name] {
			left = append(left, x)
			byName[x.node.Name], excess[x] = x, x.group.cost/usedWeight(x.node)
		}
	}
	for _, old := range p.lessons.Replacements {
		var set []*prospect
		for _, name := range old.Nodes {
			set = append(set, byName[name])
		}
		if old.Stage == proposed && len(set) > 0 && !slices.Contains(set, nil) {
			sets = append(sets, set)
		}
	}
	slices.SortStableFunc(left, func(a, b *prospect) int { return cmp.Compare(excess[b], excess[a]) })
	byGroup := make([][]*prospect, len(p.groups))
	for _, x := range left {
		byGroup[x.group.index] = append(byGroup[x.group.index], x)
	}
	byGroup = slices.DeleteFunc(byGroup, func(set []*prospect) bool { return len(set) == 0 })
	if len(byGroup) > 1 {
		byGroup = slices.Insert(byGroup, 0, left)
	}
	for _, nodes := range byGroup {
		if set := leading(nodes); len(set) > 1 {
			sets = append(sets, set)
		}
	}
	for i := range left {
		sets = append(sets, left[i:i+1])
	}
	return sets
}

// usedWeight is the size of what runs on a node, in cores.
func usedWeight(node *model.Node) float64 {
	used := func(r model.Resource) float64 { return float64(node.Allocatable.Of(r) - node.Free.Of(r)) }
	return max(used(model.CPU)/1000, used(model.Memory)/(4<<30), 0.001)
}

// bargain is the best replacement found so far among the beginnings of a set.
type bargain struct {
	victims []*prospect
	deal    *deal
	// length is how long a beginning has been tried.
	length int
}

// tryReplacement tries one beginning of one set.
func (p *Planner) tryReplacement(r *round) int {
	if r.next == len(r.sets) || len(r.replacements) >= p.pass.budget.Evicting {
		r.phase, r.next = (*Planner).tryFinishing, 0
		return 1
	}
	work := p.resume(r) + 5
	set := r.sets[r.next]
	r.best.length++
	if victims := p.replaceable(r, set[:r.best.length]); len(victims) > 0 && victims[len(victims)-1] == set[r.best.length-1] {
		if _, from := p.pass.replacingGroups(nodesOf(victims)); len(from) > 0 {
			// More evictions must earn their keep.
			d := p.pass.findDeal(nodesOf(victims), trialEffort, r.lineup)
			if d != nil && (r.best.deal == nil || d.saving > r.best.deal.saving*(1+leastSaving)) {
				r.best.victims, r.best.deal = victims, d
			}
			for _, x := range victims {
				work += 100 + 10*len(x.node.Pods)*(2+len(from))
			}
		}
	}
	if r.best.length == len(set) {
		p.propose(r)
		r.next, r.best = r.next+1, bargain{}
	}
	return work
}

// replaceable returns those of the nodes that can still go together.
func (p *Planner) replaceable(r *round, set []*prospect) (victims []*prospect) {
	spare := r.spare.clone()
	for _, x := range set {
		m := p.current(x.node)
		if !x.gone && m != nil && m.group() == x.group && !x.node.Fenced && spare.allows(x) && p.wanted(r, x) == nil {
			spare.take(x)
			victims = append(victims, x)
		}
	}
	return victims
}

func nodesOf(prospects []*prospect) []*model.Node {
	nodes := make([]*model.Node, len(prospects))
	for i, x := range prospects {
		nodes[i] = x.node
	}
	return nodes
}

func (p *Planner) propose(r *round) {
	if r.best.deal == nil || len(p.replaceable(r, r.best.victims)) < len(r.best.victims) {
		return
	}
	// The room that its pods would take on other nodes is not there for the next replacement.
	moved := p.pass.uproot(nodesOf(r.best.victims)...)
	fillAll(p.model, moved, r.lineup)
	r.receive(moved)
	found := &replacement{Stage: proposed, With: p.describeDeal(r.best.deal), Saving: r.best.deal.saving}
	for _, x := range r.best.victims {
		x.gone, found.Nodes = true, append(found.Nodes, x.node.Name)
		r.spare.take(x)
		// It has been worth replacing for as long as the last of its nodes has.
		since := p.now
		for _, old := range p.lessons.Replacements {
			if old.Stage == proposed && slices.Contains(old.Nodes, x.node.Name) {
				since = old.Since
			}
		}
		if since.After(found.Since) {
			found.Since = since
		}
	}
	slices.Sort(found.Nodes)
	r.replacements = append(r.replacements, found)
}
