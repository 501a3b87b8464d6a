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
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// makeRoomInTurn is makeRoom for a rotation, whose node has had its turn given to it already.
func (p *Pass) makeRoomInTurn(why *cause, c *command) (delay, objection *plimsollv1.Reason) {
	t := &c.targets[0]
	switch {
	case p.owes(t.group):
		delay, objection = p.orderReplacement(why, c, p.supply.Staying, t.group.MinimumReason())
	case why.worthwhile != nil && !c.ordered() && p.fits(t.node, p.supply.Usable, p.supply.Coming):
		// Whether it is unneeded is for the search to say, and for its wait. Even a node that is meant to go would take the pods from a new one.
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

// takeBackUnneeded gives the pods room on nodes that only wait to be removed, if that saves an order. Those then stay.
func (p *Pass) takeBackUnneeded(nodes []*model.Node) bool {
	var unneeded []*model.Node
	for _, c := range p.d.queue(stored.CauseUnneeded).commands {
		if n := c.targets[0].node; c.Phase != stored.Draining && c.Finishing == "" && !n.Fenced && p.d.rotationOf(n) == "" {
			unneeded = append(unneeded, n.Node)
		}
	}
	if len(unneeded) == 0 {
		return false
	}
	moved, refusal := p.simulator.Drain(nodes, p.supply.Staying, p.supply.Coming, p.d.model.Lineup(unneeded))
	p.receive(moved)
	return refusal == nil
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
		next := p.d.model.Lineup([]*model.Node{p.d.model.AddNode(cmp.Or(t.node.Promised(), g.Template))})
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
	from, n := inv.Orderable(groups, p.supply.Growth), inv.Node(nodes[0])
	own, least, most := p.successor(n, from), 0, 0
	if p.owes(n.Group()) {
		least = 1
	}
	if own != nil {
		most = least + 1
		if own.Group.SpansZones() {
			most = least + len(own.Group.Offerings)
		}
		most = min(most, p.supply.Growth.Available(own))
	}
	for count := least; count <= most && len(from) > 0; count++ {
		if chosen := p.complete(slices.Repeat([]*inventory.Offering{own}, count), from, nodes, lineups); p.suffices(chosen, nodes, lineups) {
			return &replacement{nodes: chosen}
		}
	}
	return nil
}

// successor returns the offering of a node's own group that is most like it, or nil if the group has none among those given.
// Of a catalogue that is the node's own, or else the cheapest that is as large and suits its pods.
func (p *Pass) successor(n *inventory.Node, from []*inventory.Offering) (like *inventory.Offering) {
	if slices.Contains(from, n.Offering()) {
		return n.Offering()
	}
	pods := n.AppendReschedulable(nil)
	for _, o := range from {
		if o.Group != n.Group() {
			continue
		}
		like = cmp.Or(like, o)
		if !o.Group.HasCatalogue() || (inventory.Cores(o.Template.Allocatable) >= inventory.Cores(n.Allocatable) &&
			!slices.ContainsFunc(pods, func(pod *model.Pod) bool { return !p.d.model.Admits(o.Template, p.d.model.Successor(pod)) })) {
			return o
		}
	}
	return like
}

// complete adds to some new nodes those that the pods need besides.
func (p *Pass) complete(chosen, from []*inventory.Offering, nodes []*model.Node, lineups []*model.Lineup) []*inventory.Offering {
	defer p.d.model.Rollback(p.d.model.Mark())
	order := p.trialOrder(lineups)
	order.Add(chosen)
	batches := p.simulator.Unschedule(nodes...)
	placement.FillAll(p.d.model, batches, order.Lineups...)
	order.From(from, provision.TrialEffort, p.d.alarm.Now)
	order.Provide(batches)
	return order.Offerings()
}

func (p *Pass) suffices(chosen []*inventory.Offering, nodes []*model.Node, lineups []*model.Lineup) bool {
	defer p.d.model.Rollback(p.d.model.Mark())
	order := p.trialOrder(lineups)
	order.Add(chosen)
	return len(order.Nodes) > 0 && p.fits(p.d.inventory.Node(nodes[0]), order.Lineups...)
}
