package disruption

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/provision"
)

// Pass is one pass's account of removals.
type Pass struct {
	// Removals, Finishing and Gone are the plan's. The next pass reuses their memory.
	Removals, Finishing []*plimsollv1.Removal
	Gone                []string
	// Halt is set once an evicted pod has stayed pending. It ends the drains under way.
	Halt *plimsollv1.Reason
	// GivesBack is set for a moment after a drain has run out of room. The pods that wait may fit on its node once that is open again.
	GivesBack bool

	d         *Disrupter
	simulator *placement.Simulator
	supply    *provision.Supply
	drains    []*drain
	starts    []start
	// marks is by node ID, as is avoided, which is set for the nodes that are not ready or were meant to go when the pass began.
	marks   []mark
	avoided []bool
	budget  budget
	// spare is how many working nodes each group can still lose, and retired how many dead ones the pass has begun to drain.
	spare, retired []int
	delays         []delay
	// unfinished are the nodes that are due for replacement, and kept only by pods that run to completion.
	unfinished []*finding
	// successors holds the pods of each node that is about to be lost and is not being drained yet.
	successors map[*inventory.Node][]*placement.Batch
	// fates is the removals and delays by node name. It is nil until a report needs it.
	fates map[string]Fate
}

// mark is kept small and free of pointers, as every pass clears one for each node.
type mark struct {
	// going is set on the nodes of commands.
	going bool
	// needed is set if pods are about to land on the node, and receiving if they come from a drain.
	needed, receiving bool
	// nominated is set if the scheduler has chosen the node for a pod.
	nominated bool
}

// delay is what a node waits for although it is due.
type delay struct {
	node *inventory.Node
	why  *plimsollv1.Reason
}

// Begin has the causes propose, marks the nodes that are meant to go, and takes the pods off those that are being drained.
// It returns what that means for the rest of the pass, and the displaced pods for which nodes may be ordered.
func (d *Disrupter) Begin() (p *Pass, removals provision.Removals, displaced []*placement.Batch) {
	nodes := len(d.inventory.Unusable)
	p = &Pass{
		d: d, Removals: d.spent.Removals[:0], Finishing: d.spent.Finishing[:0],
		marks: slices.Grow(d.spent.marks[:0], nodes)[:nodes], avoided: append(d.spent.avoided[:0], d.inventory.Unusable...),
	}
	clear(p.marks)
	d.spent = p
	p.simulator = &placement.Simulator{
		Model: d.model, Now: d.alarm.Now, ExpendableBelow: d.inspector.expendableBelow, DrainsAtOnce: d.inspector.drainsAtOnce, Stages: !d.wholeDrainsOnly,
		Dead: func(node *model.Node) bool { return d.inventory.Node(node).Lost() },
	}
	d.surveyGroups()
	p.rotate()
	for _, q := range d.queues {
		if q.propose != nil {
			q.commands = q.propose(d, q.commands)
		}
		q.commands = slices.DeleteFunc(q.commands, func(c *command) bool { return !p.track(c) })
	}
	displaced = p.unscheduleDraining()
	removals.Avoided = p.avoided
	for _, dr := range p.drains {
		removals.Moving = append(removals.Moving, dr.moving)
	}
	return p, removals, displaced
}

// track drops a command's nodes that have changed their state or that an earlier command has, and marks the rest.
// It reports whether anything is left.
func (p *Pass) track(c *command) bool {
	if len(c.targets) != len(c.Nodes) {
		c.targets = make([]target, len(c.Nodes))
	}
	for i := 0; i < len(c.targets); {
		t := &c.targets[i]
		if !t.follow(p.d.inventory, c.Nodes[i]) || p.marks[t.id].going {
			p.d.drop(c, i)
			continue
		}
		p.marks[t.id].going = true
		p.avoided[t.id] = true
		i++
	}
	return len(c.targets) > 0 || c.instance != nil
}

// Advance follows the placing of the demand. It checks the drains under way, and takes each command as far as it can go.
func (p *Pass) Advance(batches []*placement.Batch, supply *provision.Supply) {
	d := p.d
	p.supply = supply
	p.simulator.Demand = batches
	p.markLandings(batches)
	d.futility.review(batches, supply.Ordered, d.inventory)
	p.budget = d.newBudget()
	p.budget.burst = p.burstReason()
	p.Halt = p.budget.halt
	p.spare, p.retired = make([]int, len(d.inventory.Groups)), make([]int, len(d.inventory.Groups))
	for _, g := range d.inventory.Groups {
		p.spare[g.Index] = g.Spare
	}
	for _, dr := range p.drains {
		// Pods that wait already can wait for a deletion, but none is evicted to do so.
		d.model.Overlook(dr.node.Node, false)
	}
	supply.Settle()
	for _, dr := range p.drains {
		p.continueDrain(dr)
	}
	for _, q := range d.queues {
		q.commands = slices.DeleteFunc(q.commands, func(c *command) bool { return !p.advance(&q.cause, c) })
	}
	p.takeTurns()
	p.reviewReplacing()
	for _, f := range p.unfinished {
		if !p.marks[f.node.ID].going {
			p.Finishing = append(p.Finishing, newEntry(f.node, plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT, f.why()))
		}
	}
}

func (p *Pass) markLandings(batches []*placement.Batch) {
	for _, b := range batches {
		for _, l := range b.Landings {
			if l.Node.Wire != nil && !b.Speculative() {
				p.marks[l.Node.ID].needed = true
			}
		}
		if b.Nominated != nil {
			p.marks[b.Nominated.ID].nominated = true
		}
	}
}

// receive notes where moved pods land, so that those nodes are not drained next.
func (p *Pass) receive(moved []*placement.Batch) {
	for _, b := range moved {
		p.markReceiving(b.Landings)
	}
	p.supply.Settle()
}

func (p *Pass) markReceiving(landings []placement.Landing) {
	for _, l := range landings {
		if l.Node.Wire != nil {
			p.marks[l.Node.ID].receiving = true
		}
	}
}

// awaited returns a reason if the node is where the scheduler or a drain means pods to go, or nil.
func (p *Pass) awaited(id int32) *plimsollv1.Reason {
	if p.marks[id].nominated {
		for _, b := range slices.Backward(p.simulator.Demand) {
			if b.Nominated != nil && b.Nominated.ID == id {
				return reason.NominatedPodComing.With("pod", b.Name)
			}
		}
	}
	if p.marks[id].receiving {
		return reason.TakesInPods.With()
	}
	return nil
}

func (p *Pass) delay(n *inventory.Node, why *plimsollv1.Reason) {
	if why != nil {
		p.delays = append(p.delays, delay{n, why})
	}
}
