package disruption

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// round is one look at every node: a survey, then removals, then replacements, then nodes that could empty by themselves.
//
// A change in the cluster ends its what-if but not the round. It goes on with the room that it has
// promised set aside, so a busy cluster cannot keep it from finishing.
type round struct {
	model     *model.Model
	inventory *inventory.Inventory
	// pass is the latest.
	pass *Pass

	// step does the next piece of work, at position next. It is nil once the round has ended.
	step func(*round) (work int)
	next int
	// nodes are those to survey.
	nodes []*model.Node
	// movable are the nodes that nothing keeps, in the order in which to try them. Finishing are kept only by
	// pods that run to completion. Fixed are the other ready ones.
	movable, finishing []*candidate
	fixed              []*model.Node
	surveyed           map[*inventory.Group]int
	// previous holds the commands for unneeded nodes, by name, as the round began.
	previous map[string]*command

	// lineup is nil after an interruption.
	lineup    *model.Lineup
	receiving map[*model.Node]bool
	spare     spares
	// sets are the nodes to try to replace together.
	sets [][]*candidate
	best option

	unneeded     []*candidate
	replacements []*command
	verdicts     map[string]*plimsollv1.Reason
	// digest stands for the blockers that the survey found.
	digest uint64
	// situation stands for the demand, and for the nodes that take pods.
	situation uint64
	recheckAt time.Time
}

// candidate is a node that might go.
type candidate struct {
	node      *model.Node
	group     *inventory.Group
	offering  *inventory.Offering
	evictions int
	// place is how many of its group's movable nodes there are, up to this one.
	place int
	was   *command
	// closed is set if the node is cordoned or tainted, and so of no use to new pods.
	closed bool
	// finishing names a pod on it that runs to completion.
	finishing string
	// taken is set once the round counts it as going. Moved is then where its pods would go.
	taken bool
	moved []*placement.Batch
}

func (d *Disrupter) newRound() *round {
	standing := d.queue(stored.CauseUnneeded).commands
	r := &round{
		model: d.model, inventory: d.inventory, step: (*round).survey, nodes: d.model.Nodes(), spare: sparesOf(d.inventory.Groups),
		situation: d.model.DemandDigest + uint64(len(d.model.Unbound())),
		receiving: map[*model.Node]bool{}, surveyed: map[*inventory.Group]int{},
		previous: make(map[string]*command, len(standing)), verdicts: make(map[string]*plimsollv1.Reason, len(d.search.verdicts)),
	}
	for _, c := range standing {
		r.previous[c.Nodes[0].Name] = c
	}
	return r
}

func (r *round) now() time.Time { return r.pass.d.alarm.Now }

func (r *round) enter(step func(*round) int) { r.step, r.next = step, 0 }

func (r *round) survey() (work int) {
	if r.next == len(r.nodes) {
		slices.SortStableFunc(r.movable, compareCandidates)
		slices.SortStableFunc(r.finishing, compareFinishing)
		r.forgetWithdrawals()
		r.enter((*round).tryRemoval)
		return 4 * (len(r.movable) + len(r.finishing))
	}
	node := r.nodes[r.next]
	r.next++
	n := r.inventory.ReadyNode(node)
	if n == nil {
		return 1
	}
	in, g := &r.pass.d.inspector, n.Group()
	pods := in.inspect(node)
	r.recheckAt = timing.Earlier(r.recheckAt, pods.changes)
	x := candidate{node: node, group: g, evictions: pods.evictions, was: r.previous[node.Name]}
	if g != nil {
		x.offering = n.Offering()
		x.closed = node.Closed(cmp.Or(x.offering.Template, g.Template))
	}
	if x.closed {
		r.spare.noteClosed(g)
	} else {
		r.situation += reason.Digest(node.Name)
	}
	blocker := r.blocker(n, &pods)
	switch {
	case blocker == nil:
		r.surveyed[g]++
		x.place = r.surveyed[g]
		r.movable = append(r.movable, new(x))
		return 5 + 20*len(node.Pods)
	case blocker == pods.unfinished && in.barred(g, n) == nil:
		x.finishing = pods.unfinishedKey
		r.finishing = append(r.finishing, new(x))
	default:
		r.fixed = append(r.fixed, node)
	}
	r.digest += reason.Digest(node.Name, blocker.GetCode())
	return 30 + 20*len(node.Pods)
}

func (r *round) blocker(n *inventory.Node, pods *drainability) *plimsollv1.Reason {
	in := &r.pass.d.inspector
	if blocker := cmp.Or(in.gangBlocker(n.Node), in.blocker(n, pods)); blocker != nil {
		return blocker
	}
	if f := r.pass.d.findingOf(n); f != nil && in.overridesOf(n.Node).inForce() {
		// A saving overrides nothing, so the node goes for its own cause, and within that cause's budgets.
		return f.why()
	}
	if barred := in.barred(n.Group(), n); barred != nil {
		if until := in.barredUntil(n.Name); until.After(r.now()) {
			r.recheckAt = timing.Earlier(r.recheckAt, until)
		}
		return barred
	}
	// While other drains use a disruption budget up, the nodes that are waiting their turn keep their places.
	return pods.exhaustedBudget(r.pass.marks[n.ID].going)
}

// compareCandidates puts the drains already begun first, then the nodes that take no pods, then the greatest saving for each eviction.
func compareCandidates(a, b *candidate) int {
	standing := func(x *candidate) int {
		switch {
		case x.was == nil:
			return 0
		case x.was.Phase == stored.Draining:
			return 2
		}
		return 1
	}
	if x, y := standing(a), standing(b); x != y && max(x, y) == 2 {
		return y - x
	}
	if a.closed != b.closed {
		if a.closed {
			return -1
		}
		return 1
	}
	return cmp.Or(
		cmp.Compare(float64(a.evictions)*b.offering.Cost, float64(b.evictions)*a.offering.Cost),
		cmp.Compare(b.offering.Cost, a.offering.Cost), standing(b)-standing(a),
		// Like groups shrink evenly.
		cmp.Compare(b.place, a.place))
}

// compareFinishing keeps the marks where they are, and then prefers the nodes that need the least to empty.
func compareFinishing(a, b *candidate) int {
	if (a.was == nil) != (b.was == nil) {
		if a.was != nil {
			return -1
		}
		return 1
	}
	return cmp.Compare(a.node.Reschedulable, b.node.Reschedulable)
}

// resume builds the round's what-if, on top of the pass's. Pods go first to the nodes least likely to leave.
func (r *round) resume() (work int) {
	if r.lineup != nil {
		return 0
	}
	promised := map[*model.Node]model.Amounts{}
	for _, x := range r.unneeded {
		if r.inventory.ReadyNode(x.node) == nil || x.node.Fenced {
			continue
		}
		r.model.Fence(x.node)
		for _, b := range x.moved {
			for _, l := range b.Landings {
				amounts := promised[l.Node]
				amounts.Add(b.Need().Requests, int64(l.Count))
				promised[l.Node] = amounts
			}
		}
	}
	for node, amounts := range promised {
		r.model.Reserve(node, r.model.Requests(amounts))
	}
	targets := make([]*model.Node, 0, len(r.fixed)+len(r.finishing)+len(r.movable))
	targets = append(targets, r.fixed...)
	for _, x := range slices.Backward(r.finishing) {
		targets = append(targets, x.node)
	}
	for _, x := range slices.Backward(r.movable) {
		targets = append(targets, x.node)
	}
	r.lineup = r.model.Lineup(slices.DeleteFunc(targets, func(node *model.Node) bool { return r.inventory.ReadyNode(node) == nil }))
	return 1
}

// wanted returns why the node must stay for the sake of other pods or its group, or nil.
func (r *round) wanted(x *candidate) *plimsollv1.Reason {
	switch awaited := r.pass.awaited(x.node.ID); {
	case awaited != nil:
		return awaited
	case r.receiving[x.node] || r.mayBeAwaited(x):
		return reason.TakesInPods.With()
	case !r.spare.allows(x):
		return x.group.MinimumReason()
	case r.pass.marks[x.node.ID].needed:
		return reason.NodeNeeded.With()
	}
	return r.flapping(x)
}

func (r *round) take(x *candidate) {
	x.taken = true
	r.spare.take(x)
}

func (r *round) receive(moved []*placement.Batch) {
	for _, b := range moved {
		for _, l := range b.Landings {
			r.receiving[l.Node] = true
		}
	}
	r.lineup.Settle()
}
