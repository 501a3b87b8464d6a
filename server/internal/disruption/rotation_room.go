package disruption

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/provision"
)

// makeRoomInTurn is makeRoom for a rotation, whose node has had its turn given to it already.
func (p *Pass) makeRoomInTurn(why *cause, c *command) (delay, objection *plimsollv1.Reason) {
	t := &c.targets[0]
	switch {
	case p.owes(t.group):
		delay, objection = p.orderReplacement(why, c, t.group.MinimumReason())
	case why.worthwhile != nil && !c.ordered() && p.fits(t.node, p.supply.Staying, p.supply.Coming):
		// Whether it is unneeded is for the search to say, and for its wait.
		return nil, reason.PodsFitElsewhere.With("count", strconv.Itoa(t.node.Reschedulable))
	default:
		delay, objection = p.findRoom(why, c)
	}
	if objection != nil {
		return nil, p.withoutReplacement(t, objection)
	}
	if p.spare[t.group.Index] < t.group.States[inventory.Starting] {
		p.supply.Await(t.group)
		delay = cmp.Or(delay, reason.WaitsForReplacement.With("nodes", cmp.Or(c.With, "a new node")))
	}
	return delay, nil
}

// owes reports whether the nodes claimed so far would take a group below its minimum, even with those that are ordered.
func (p *Pass) owes(g *inventory.Group) bool {
	return p.spare[g.Index]+g.Upcoming+p.supply.Growth.Counts[g.Index] < 0
}

// fits reports whether a node's pods could move to the lineups. It changes nothing.
func (p *Pass) fits(n *inventory.Node, lineups ...*model.Lineup) bool {
	defer p.d.model.Rollback(p.d.model.Mark())
	_, refusal := p.simulator.Drain([]*model.Node{n.Node}, lineups...)
	return refusal == nil
}

// withoutReplacement returns why no new node could be had, or nil if the node may be drained first.
func (p *Pass) withoutReplacement(t *target, refusal *plimsollv1.Reason) *plimsollv1.Reason {
	g := t.group
	cannot := p.d.inventory.CannotGrow(g, p.supply.Growth)
	if !reason.GroupAtMaximum.Is(cannot) {
		return cmp.Or(cannot, refusal)
	}
	// Under a disruption budget that lets only some go, the rest would wait for pods that wait for them.
	if p.d.drainsFirst(t.node) && p.spare[g.Index] >= 0 && !changing(g) && p.d.inspector.drainsAtOnce(t.node.Node) {
		defer p.d.model.Rollback(p.d.model.Mark())
		next := p.d.model.Lineup([]*model.Node{p.d.model.AddNode(cmp.Or(g.OfferingIn(t.node.Zone), g.Offerings[0]).Template)})
		if p.fits(t.node, p.supply.Staying, next) {
			return nil
		}
	}
	return reason.AtMaximumForReplacement.With("group", g.ID, "maximum", strconv.Itoa(g.Maximum()))
}

// drainsFirst reports whether a node is due for replacement in a full group that lets it go before the new one comes.
func (d *Disrupter) drainsFirst(n *inventory.Node) bool {
	f := d.findingOf(n)
	if f == nil || f.passive || !f.cause.growsFirst() {
		return false
	}
	g := n.Group()
	return ptr.Deref(g.Settings.DrainAtMaximum, false) && g.Target() >= g.Maximum() && g.Maximum() > g.Minimum()
}

// changing reports whether a node of the group is coming or going.
func changing(g *inventory.Group) bool {
	return g.Upcoming+g.States[inventory.Starting]+g.States[inventory.Interrupted]+g.States[inventory.Draining] > 0
}

func (p *Pass) anyReplacement(nodes []*model.Node, lineups ...*model.Lineup) *replacement {
	return p.replacementFrom(p.d.inventory.Groups, nodes, lineups)
}

// replacementFrom chooses new nodes as for pending pods. Where the scheduler could not be trusted to pack the pods
// so tightly, or the cloud to choose the zone, it adds nodes of the old one's own group. It changes nothing.
func (p *Pass) replacementFrom(groups []*inventory.Group, nodes []*model.Node, lineups []*model.Lineup) *replacement {
	inv := p.d.inventory
	from := slices.DeleteFunc(slices.Clone(groups), func(g *inventory.Group) bool { return inv.CannotGrow(g, p.supply.Growth) != nil })
	own, least, most := inv.Node(nodes[0]).Group(), 0, 0
	if p.owes(own) {
		least = 1
	}
	if slices.Contains(from, own) {
		most = min(least+len(own.Offerings), p.supply.Growth.Available(own))
	}
	for count := least; count <= most && len(from) > 0; count++ {
		counts := make([]int, len(inv.Groups))
		counts[own.Index] = count
		if counts = p.complete(counts, from, nodes, lineups); p.suffices(counts, nodes, lineups) {
			return &replacement{counts: counts}
		}
	}
	return nil
}

// complete adds to some new nodes those that the pods need besides.
func (p *Pass) complete(counts []int, from []*inventory.Group, nodes []*model.Node, lineups []*model.Lineup) []int {
	defer p.d.model.Rollback(p.d.model.Mark())
	order := p.trialOrder(lineups)
	order.Add(counts)
	batches := p.simulator.Unschedule(nodes...)
	placement.FillAll(p.d.model, batches, order.Lineups...)
	order.From(from, provision.TrialEffort, p.d.alarm.Now)
	order.Provide(batches)
	return order.Counts()
}

func (p *Pass) suffices(counts []int, nodes []*model.Node, lineups []*model.Lineup) bool {
	defer p.d.model.Rollback(p.d.model.Mark())
	order := p.trialOrder(lineups)
	order.Add(counts)
	return len(order.Nodes) > 0 && p.fits(p.d.inventory.Node(nodes[0]), order.Lineups...)
}
