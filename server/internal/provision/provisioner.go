// Package provision finds room for the demand, and chooses the offerings to order for the rest.
package provision

import (
	"cmp"
	"maps"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// Provisioner remembers what the nodes on their way were ordered for.
type Provisioner struct {
	// WhyBlocked words a gang's refusal, which can be told only while the gang is being tried. It must be set.
	WhyBlocked WhyBlocked

	model           *model.Model
	inventory       *inventory.Inventory
	retries         *retry.Ledger
	alarm           *timing.Alarm
	expendableBelow int32
	hold            time.Duration

	// orders is by group ID, and has no entry that is empty.
	orders map[string]stored.Order
	// lowering holds the groups whose targets the last plan lowered.
	lowering map[string]bool
	landing  stored.Landing
}

// New returns a provisioner. Configure and Load come next.
func New(m *model.Model, inv *inventory.Inventory, retries *retry.Ledger, alarm *timing.Alarm) *Provisioner {
	return &Provisioner{model: m, inventory: inv, retries: retries, alarm: alarm, lowering: map[string]bool{}}
}

func (p *Provisioner) Configure(settings *config.Planning) {
	p.expendableBelow = settings.ExpendableBelow
	p.hold = timing.For(settings, &config.Group{}).Hold
}

func (p *Provisioner) Save(memory *stored.Memory) {
	memory.Timers.Orders = p.orders
	memory.Timers.Landing = p.landing
}

func (p *Provisioner) Load(memory *stored.Memory) {
	p.orders = map[string]stored.Order{}
	maps.Copy(p.orders, memory.Timers.Orders)
	p.landing = memory.Timers.Landing
}

func (p *Provisioner) keep(id string, order stored.Order) {
	if order.SurplusSince.IsZero() && len(order.Layouts) == 0 {
		delete(p.orders, id)
	} else {
		p.orders[id] = order
	}
}

// Supply is the room that one pass has: the nodes at hand, those on their way, and those that it orders.
type Supply struct {
	// Usable are the ready nodes, and Staying those of them that are not meant to be removed. Coming are on their way.
	Usable, Staying, Coming *model.Lineup
	// Growth is all that the pass orders, and Ordered the nodes of it that are for demand.
	Growth  *inventory.Growth
	Ordered []*model.Node
	// PartlyDelivered are empty nodes that came for a gang whose other nodes did not.
	PartlyDelivered []*model.Node
	// Steering is nil unless a burst's nodes are arriving.
	Steering *plimsollv1.Steering

	groups []groupSupply
	// unregistered are those of the nodes on their way that the scheduler cannot see yet.
	unregistered []*model.Node
	// standIns holds what takes the place of each node that has registered and is not up yet.
	standIns map[*model.Node]*model.Node
	// held holds those of the nodes that the controller keeps pods off, by their stand-ins.
	held map[*model.Node]*inventory.Node
	// replacing holds the nodes that are ordered to take over from others.
	replacing []replacingNode
	// arriving counts the nodes on their way towards their zones, and undecided holds those whose zone is a guess.
	arriving  *inventory.Growth
	undecided map[*model.Node]*inventory.Offering
}

type groupSupply struct {
	// arrivals are the group's nodes on their way, those that have registered first.
	arrivals []*model.Node
	// why says why the group grows, if not for demand.
	why *plimsollv1.Reason
	// padding counts the nodes that are ordered only to level its zones.
	padding int
	// wanted is set if the nodes on their way serve a purpose although no pod is meant for them.
	wanted bool
}

// Justify gives the reason for which a group grows, unless it has one.
func (s *Supply) Justify(g *inventory.Group, why *plimsollv1.Reason) {
	s.groups[g.Index].why = cmp.Or(s.groups[g.Index].why, why)
}

// Settle promises that what has been placed so far will not be rolled back.
func (s *Supply) Settle() {
	s.Staying.Settle()
	s.Usable.Settle()
	s.Coming.Settle()
}

// ExpectArrivals begins a pass. It adds a node from the template for each that is on its way. One that has
// registered and is not yet what it will be is swapped for such a node, with the pods that it already has.
func (p *Provisioner) ExpectArrivals() *Supply {
	s := &Supply{groups: make([]groupSupply, len(p.inventory.Groups)), arriving: p.inventory.NoGrowth(), undecided: map[*model.Node]*inventory.Offering{}}
	s.standIns = map[*model.Node]*model.Node{}
	s.held = map[*model.Node]*inventory.Node{}
	for _, g := range p.inventory.Groups {
		if g.Template == nil {
			continue
		}
		var arrivals []*model.Node
		for i := 0; len(arrivals) < g.States[inventory.Starting]; i++ {
			if n := g.Nodes[i]; n.State == inventory.Starting {
				arrivals = append(arrivals, p.standIn(s, n))
			}
		}
		for i := range g.Upcoming {
			if i < len(g.Arriving) && g.Arriving[i].Template != nil {
				arrivals = append(arrivals, p.model.AddNode(g.Arriving[i].Template))
			} else {
				arrivals = append(arrivals, p.expectNode(s, g))
			}
		}
		s.groups[g.Index].arrivals = arrivals
		s.unregistered = append(s.unregistered, arrivals[g.States[inventory.Starting]:]...)
	}
	return s
}

func (p *Provisioner) standIn(s *Supply, n *inventory.Node) (standIn *model.Node) {
	p.model.Hide(n.Node)
	if promised := n.Promised(); promised != nil {
		standIn = p.model.AddNode(promised)
	} else {
		standIn = p.expectNode(s, n.Group())
	}
	for _, pod := range n.AppendReschedulable(nil) {
		p.model.Assume(pod, standIn, 1)
	}
	if n.Held {
		s.held[standIn] = n
		// It has not taught its group yet. If the template overstates it, a tight packing would nominate a pod too many.
		short := func(r model.Resource) model.Request {
			return model.Request{Resource: r, Amount: max(standIn.Allocatable.Of(r)-n.Allocatable.Of(r), 0)}
		}
		p.model.Reserve(standIn, []model.Request{short(model.CPU), short(model.Memory)})
	}
	s.standIns[n.Node] = standIn
	return standIn
}
