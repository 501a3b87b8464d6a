package disruption

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// One replacement may take this many nodes, with this many pods. That bounds both the disruption and a slice of the search.
const (
	mostReplaced          = 16
	mostReplacedEvictions = 150
)

// cheaperNodes replaces the nodes whose pods would cost less on new ones. The search finds them.
func cheaperNodes() cause {
	return cause{
		name: stored.CauseCheaper, forSaving: true, replace: (*Pass).cheaperReplacement,
		reason: func(c *command) *plimsollv1.Reason {
			return reason.NodeReplacedByCheaper.With("victims", c.names(), "nodes", c.With, "saving", reason.Money(c.Saving))
		},
		orderReason: func(c *command, g *inventory.Group, nodes int) *plimsollv1.Reason {
			return reason.CheaperNodes.With("group", g.ID, "nodes", strconv.Itoa(nodes), "victims", c.names(), "saving", reason.Money(c.Saving))
		},
	}
}

// replacementSets lists what the round tries to replace: what was proposed before, so that its timer runs on, then all
// groups' dearest nodes together, then each group's, then each node alone. Each prefix of a set is tried as well.
func (r *round) replacementSets() (sets [][]*candidate) {
	var left []*candidate
	byName, excess := map[string]*candidate{}, map[*candidate]float64{}
	for _, x := range r.movable {
		_, priced := x.offering.Price()
		if priced && !x.taken && x.evictions > 0 && r.inventory.ReadyNode(x.node) != nil && r.wanted(x) == nil && !r.pass.d.retries.Bars(stored.Replace, x.node.Name, r.now()) {
			left = append(left, x)
			byName[x.node.Name] = x
			excess[x] = x.offering.Cost / usedCores(x.node)
		}
	}
	for _, c := range r.pass.d.queue(stored.CauseCheaper).commands {
		var set []*candidate
		for _, ref := range c.Nodes {
			set = append(set, byName[ref.Name])
		}
		if !c.ordered() && len(set) > 0 && !slices.Contains(set, nil) {
			sets = append(sets, set)
		}
	}
	slices.SortStableFunc(left, func(a, b *candidate) int { return cmp.Compare(excess[b], excess[a]) })
	byGroup := make([][]*candidate, len(r.inventory.Groups))
	for _, x := range left {
		byGroup[x.group.Index] = append(byGroup[x.group.Index], x)
	}
	byGroup = slices.DeleteFunc(byGroup, func(set []*candidate) bool { return len(set) == 0 })
	if len(byGroup) > 1 {
		byGroup = slices.Insert(byGroup, 0, left)
	}
	for _, nodes := range byGroup {
		if set := longestPrefix(nodes); len(set) > 1 {
			sets = append(sets, set)
		}
	}
	for i := range left {
		sets = append(sets, left[i:i+1])
	}
	return sets
}

// longestPrefix returns as many of the first nodes as one replacement may take.
func longestPrefix(nodes []*candidate) []*candidate {
	evictions := 0
	for i, x := range nodes {
		evictions += x.evictions
		if i == mostReplaced || evictions > mostReplacedEvictions {
			return nodes[:i]
		}
	}
	return nodes
}

// usedCores is the size of what runs on a node, in cores.
func usedCores(node *model.Node) float64 {
	used := func(r model.Resource) float64 { return float64(node.Allocatable.Of(r) - node.Free.Of(r)) }
	return max(used(model.CPU)/1000, used(model.Memory)/(4<<30), 0.001)
}

// option is the best replacement found so far among the prefixes of a set.
type option struct {
	replaced []*candidate
	with     *replacement
	// length is that of the longest prefix tried.
	length int
}

// tryReplacement is a step of the search. It tries one prefix of one set.
func (r *round) tryReplacement() (work int) {
	// More may wait than may be under way, or each would begin its wait only once the last was ordered.
	if r.next == len(r.sets) || len(r.replacements) >= r.pass.budget.limit.Total {
		r.enter((*round).tryFinishing)
		return 1
	}
	work = r.resume() + 5
	set := r.sets[r.next]
	r.best.length++
	if replaced := r.replaceable(set[:r.best.length]); len(replaced) > 0 && replaced[len(replaced)-1] == set[r.best.length-1] {
		work += r.consider(replaced)
	}
	if r.best.length == len(set) {
		r.propose()
		r.best = option{}
		r.next++
	}
	return work
}

func (r *round) consider(replaced []*candidate) (work int) {
	_, from := r.pass.cheaperOfferings(nodesOf(replaced))
	if len(from) == 0 {
		return 0
	}
	// More evictions must earn their keep.
	with := r.pass.cheaperReplacement(nodesOf(replaced), r.lineup)
	if with != nil && (r.best.with == nil || with.saving > r.best.with.saving*(1+baseSaving)) {
		r.best.replaced, r.best.with = replaced, with
	}
	for _, x := range replaced {
		work += 100 + 10*len(x.node.Pods)*(2+len(from))
	}
	return work
}

// replaceable returns those of the nodes that can still go together.
func (r *round) replaceable(set []*candidate) (replaced []*candidate) {
	spare := slices.Clone(r.spare)
	for _, x := range set {
		n := r.inventory.ReadyNode(x.node)
		if !x.taken && n != nil && n.Group() == x.group && !x.node.Fenced && spare.allows(x) && r.wanted(x) == nil {
			spare.take(x)
			replaced = append(replaced, x)
		}
	}
	return replaced
}

func nodesOf(candidates []*candidate) []*model.Node {
	nodes := make([]*model.Node, len(candidates))
	for i, x := range candidates {
		nodes[i] = x.node
	}
	return nodes
}

func (r *round) propose() {
	best := r.best
	if best.with == nil || len(r.replaceable(best.replaced)) < len(best.replaced) {
		return
	}
	// The room that its pods would take on other nodes is not there for the next replacement.
	nodes := nodesOf(best.replaced)
	moved := r.pass.simulator.Unschedule(nodes...)
	placement.FillAll(r.model, moved, r.lineup)
	r.receive(moved)
	slices.SortFunc(nodes, model.ByName)
	found := newCommand(stored.CauseCheaper, time.Time{}, nodes...)
	found.With, found.Saving = best.with.describe(), best.with.saving
	for _, x := range best.replaced {
		r.take(x)
		// It has been worth replacing for as long as the last of its nodes has.
		since := r.waitBegins(x)
		for _, c := range r.pass.d.queue(stored.CauseCheaper).commands {
			if !c.ordered() && c.has(x.node.Name) {
				since = c.Since
			}
		}
		if since.After(found.Since) {
			found.Since = since
		}
	}
	r.replacements = append(r.replacements, found)
}
