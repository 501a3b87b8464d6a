package disruption

import (
	"cmp"
	"slices"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// Estimate plays removals and replacements to their end on top of a pass's what-if, by the search's rules but
// with no wait and no budget. It proposes nothing. The caller rolls the model back afterwards.
type Estimate struct {
	// Unblocked is what goes with no blocker cleared. Kept and Underused are the nodes that stay after that.
	Unblocked       *plimsollv1.Saving
	Kept, Underused []Staying

	round *round
	// ready are the nodes that can take pods, and free those of them that could go if there were room.
	ready      []*model.Node
	free       []*candidate
	candidates map[*inventory.Node]*candidate
}

// Staying is a node, and why it stays.
type Staying struct {
	*inventory.Node
	Blockers []Blocker
}

// Estimate lets all go that nothing keeps, and finds what keeps the rest.
func (p *Pass) Estimate() *Estimate {
	r := p.d.newRound()
	r.pass = p
	// The estimate's replacements count against the limits, but are no orders of the pass.
	p.supply.Growth = p.supply.Growth.Clone()
	e := &Estimate{round: r, candidates: map[*inventory.Node]*candidate{}}
	blocked, leaving := e.survey()
	first := e.newTrial(nil)
	first.shrink(e.free)
	e.Unblocked, e.ready, r.spare = first.saving, first.targets, first.spare
	for _, n := range leaving {
		price, _ := n.Price()
		e.Unblocked.Hourly += price
		e.Unblocked.RemovedNodes++
	}
	e.free = nil
	for _, node := range r.nodes {
		n := r.inventory.Node(node)
		x, all := e.candidates[n], blocked[n]
		if x == nil || node.Fenced {
			continue
		}
		if !r.spare.allows(x) && x.group.Minimum() > 0 {
			all.add(keeperOfGroup(x.group), x.group.MinimumReason())
		}
		if len(all) > 0 {
			e.Kept = append(e.Kept, Staying{n, all})
			continue
		}
		e.free = append(e.free, x)
		if refusal := first.refusals[x]; refusal != nil && underHalfFull(node) {
			e.Underused = append(e.Underused, Staying{n, []Blocker{{r.keeperNamedBy(refusal, "pods that would move or come"), refusal}}})
		}
	}
	return e
}

// survey sorts the nodes. Leaving are those that are still paid for, and whose pods the pass has already moved.
func (e *Estimate) survey() (blocked map[*inventory.Node]blockers, leaving []*inventory.Node) {
	r := e.round
	blocked = map[*inventory.Node]blockers{}
	for _, node := range r.nodes {
		r.model.Meter().Spend(100 * (1 + len(node.Pods)))
		n := r.inventory.Node(node)
		g := n.Group()
		// A starting node is fenced too, as a template stands in for it.
		if node.Fenced && g != nil && n.State != inventory.Starting && !n.Instance.Deleting {
			leaving = append(leaving, n)
		}
		if n.State != inventory.Ready {
			continue
		}
		e.ready = append(e.ready, node)
		if g == nil {
			continue
		}
		x := &candidate{node: node, group: g, offering: n.Offering(), evictions: node.Reschedulable}
		if x.closed = node.Closed(cmp.Or(x.offering.Template, g.Template)); x.closed {
			r.spare.noteClosed(g)
		}
		if node.Fenced {
			r.spare.take(x)
			continue
		}
		e.candidates[n] = x
		if blocked[n] = r.everyBlocker(n); len(blocked[n]) == 0 {
			e.free = append(e.free, x)
		}
	}
	return blocked, leaving
}

func underHalfFull(node *model.Node) bool {
	for r, allocatable := range node.Allocatable {
		if allocatable > 0 && 2*node.Free.Of(model.Resource(r)) <= allocatable {
			return false
		}
	}
	used, total := node.Devices.Use()
	return total == 0 || 2*used < total
}

// IfCleared returns the further saving if nothing kept some of the kept nodes. It changes nothing.
func (e *Estimate) IfCleared(nodes []Staying) *plimsollv1.Saving { return e.try(nodes, nil) }

// IfAllCleared is IfCleared for them all, with another try at the others, whose pods might then fit.
func (e *Estimate) IfAllCleared() *plimsollv1.Saving { return e.try(e.Kept, e.free) }

func (e *Estimate) try(cleared []Staying, others []*candidate) *plimsollv1.Saving {
	if len(cleared) == 0 {
		return &plimsollv1.Saving{}
	}
	r, supply := e.round, e.round.pass.supply
	defer r.model.Rollback(r.model.Mark())
	growth := supply.Growth
	supply.Growth = growth.Clone()
	defer func() { supply.Growth = growth }()

	t := e.newTrial(cleared)
	candidates := slices.Clone(others)
	for _, n := range cleared {
		candidates = append(candidates, e.candidates[n.Node])
	}
	t.shrink(candidates)
	return t.saving
}
