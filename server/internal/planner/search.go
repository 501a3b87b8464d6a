package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// search is the planner's state of looking for savings.
type search struct {
	// unsearched is set if something has changed since the last round began.
	unsearched bool
	searchedAt time.Time
	// recheckAt is when time alone may change what the last round found.
	recheckAt time.Time
	round     *round
	// verdicts holds, by name, why each node stays that nothing on it keeps. The hash stands for the reasons of all nodes.
	verdicts     map[string]*plimsollv1.Reason
	verdictsHash uint64
}

// sliceWork is the work of one slice, in units of about 50 ns. Work is counted, not timed, so results repeat.
const sliceWork = 20_000

// round is one look at every node: a survey, then removals, then replacements, then nodes that could empty by themselves.
//
// A change in the cluster ends its what-if but not the round. It goes on with the room that it has
// promised set aside, so a busy cluster cannot keep it from finishing.
type round struct {
	phase func(*Planner, *round) (work int)
	// nodes are those to survey, and next the position in the current phase.
	nodes []*model.Node
	next  int
	// movable are the nodes that nothing keeps, in the order in which to try them. Fixed are the other ready ones.
	movable []*prospect
	fixed   []*model.Node
	// finishing are neither: only pods that run to completion keep them.
	finishing []*prospect
	surveyed  map[*group]int
	// lineup is nil after an interruption.
	lineup    *model.Lineup
	receiving map[*model.Node]bool
	spare     spares
	previous  map[string]*candidate

	leaving      []*prospect
	replacements []*replacement
	// sets are the nodes to try to replace together.
	sets        [][]*prospect
	best        bargain
	verdicts    map[string]*plimsollv1.Reason
	keepersHash uint64
	recheckAt   time.Time
}

// prospect is a node that might go.
type prospect struct {
	node      *model.Node
	group     *group
	evictions int
	// place is how many of its group's movable nodes there are, up to this one.
	place int
	was   *candidate
	// closed is set if the node is cordoned or tainted, and so of no use to new pods.
	closed bool
	// finishing names a pod on it that runs to completion.
	finishing string
	// moved is where its pods would go, once it is leaving.
	moved []*batch
	gone  bool
}

func (r *round) interrupt() {
	if r != nil {
		r.lineup = nil
	}
}

// searchDue returns when the next round should begin, or zero for never.
func (p *Planner) searchDue() time.Time {
	soonest := p.searchedAt.Add(p.waits.search)
	switch {
	case p.unsearched:
		return soonest
	case p.recheckAt.IsZero():
		return time.Time{}
	case p.recheckAt.Before(soonest):
		return soonest
	}
	return p.recheckAt
}

// Search looks for savings for one slice: about a millisecond, or one trial that takes longer. It follows a Plan, with no change in between.
// Call it until it reports no more to do, and call Plan again whenever it reports a finding.
func (p *Planner) Search(now time.Time) (more, found bool) {
	if due := p.searchDue(); p.round == nil && (due.IsZero() || due.After(now)) {
		return false, false
	}
	p.restorePass()
	if p.round == nil {
		p.round = p.newRound()
		p.searchedAt = now
	}
	p.advanceRound()
	return p.round != nil, p.round == nil
}

func (p *Planner) newRound() *round {
	p.unsearched, p.searchedAt = false, p.now
	r := &round{
		phase: (*Planner).survey, nodes: p.model.Nodes(), receiving: map[*model.Node]bool{}, surveyed: map[*group]int{},
		previous: make(map[string]*candidate, len(p.timers.Candidates)), verdicts: make(map[string]*plimsollv1.Reason, len(p.verdicts)),
	}
	for _, c := range p.timers.Candidates {
		r.previous[c.Node] = c
	}
	r.spare = sparesOf(p.groups)
	return r
}

func (p *Planner) advanceRound() {
	for work := 0; work < sliceWork && p.round != nil; {
		work += p.round.phase(p, p.round)
	}
}

// current returns the node's member if it is still a ready node of the cluster.
func (p *Planner) current(node *model.Node) *member {
	if node.Wire == nil || p.census.member(node).state != ready {
		return nil
	}
	return p.census.member(node)
}

func (p *Planner) survey(r *round) int {
	if r.next == len(r.nodes) {
		slices.SortStableFunc(r.movable, compareProspects)
		slices.SortStableFunc(r.finishing, compareFinishing)
		r.phase, r.next = (*Planner).tryRemoval, 0
		return 4 * (len(r.movable) + len(r.finishing))
	}
	node := r.nodes[r.next]
	r.next++
	m := p.current(node)
	if m == nil {
		return 1
	}
	t := p.tenancy(node)
	closed := m.group() != nil && node.Closed(m.group().template)
	if closed {
		r.spare.noteClosed(m.group())
	}
	r.recheckAt = earlier(r.recheckAt, t.changes)
	if keeper := p.surveyKeeper(r, m, &t); keeper != nil {
		r.keepersHash += digest(node.Name, keeper.GetCode())
		if keeper == t.unfinished && p.restraint(m.group(), m) == nil {
			r.finishing = append(r.finishing, &prospect{node: node, group: m.group(), evictions: t.evictions, was: r.previous[node.Name], closed: closed, finishing: t.unfinishedKey})
		} else {
			r.fixed = append(r.fixed, node)
		}
		return 30 + 20*len(node.Pods)
	}
	r.surveyed[m.group()]++
	r.movable = append(r.movable, &prospect{node: node, group: m.group(), evictions: t.evictions, place: r.surveyed[m.group()], was: r.previous[node.Name], closed: closed})
	return 5 + 20*len(node.Pods)
}

func (p *Planner) surveyKeeper(r *round, m *member, t *tenancy) *plimsollv1.Reason {
	if keeper := p.keeper(m, t); keeper != nil {
		return keeper
	}
	if s := p.timers.Setbacks[m.node.Name]; s.Until.After(p.now) {
		r.recheckAt = earlier(r.recheckAt, s.Until)
	}
	if restraint := p.restraint(m.group(), m); restraint != nil {
		return restraint
	}
	// While other drains use a budget up, the nodes that are waiting their turn keep their places.
	return t.exhaustedBudget(p.pass.marks[m.id].going)
}

// compareProspects puts the drains already begun first, then the nodes that take no pods, then the greatest saving for each eviction.
func compareProspects(a, b *prospect) int {
	standing := func(x *prospect) int {
		switch {
		case x.was == nil:
			return 0
		case x.was.Started:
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
		cmp.Compare(float64(a.evictions)*b.group.cost, float64(b.evictions)*a.group.cost),
		cmp.Compare(b.group.cost, a.group.cost), standing(b)-standing(a),
		// Like groups shrink evenly.
		cmp.Compare(b.place, a.place))
}

// resume builds the round's what-if, on top of the pass's. Pods go first to the nodes least likely to leave.
func (p *Planner) resume(r *round) (work int) {
	if r.lineup != nil {
		return 0
	}
	promised := map[*model.Node]model.Amounts{}
	for _, x := range r.leaving {
		if p.current(x.node) == nil || x.node.Fenced {
			continue
		}
		p.model.Fence(x.node)
		for _, b := range x.moved {
			for _, l := range b.landings {
				amounts := promised[l.node]
				amounts.Add(b.need().Requests, int64(l.count))
				promised[l.node] = amounts
			}
		}
	}
	for node, amounts := range promised {
		p.model.Reserve(node, p.model.Requests(amounts))
	}
	targets := make([]*model.Node, 0, len(r.fixed)+len(r.finishing)+len(r.movable))
	targets = append(targets, r.fixed...)
	for _, x := range slices.Backward(r.finishing) {
		targets = append(targets, x.node)
	}
	for _, x := range slices.Backward(r.movable) {
		targets = append(targets, x.node)
	}
	r.lineup = p.model.Lineup(slices.DeleteFunc(targets, func(node *model.Node) bool { return p.current(node) == nil }))
	return 1
}

func (p *Planner) tryRemoval(r *round) int {
	if r.next == len(r.movable) {
		r.phase, r.next, r.sets = (*Planner).tryReplacement, 0, p.replacementSets(r)
		return 4 * len(r.movable)
	}
	work := p.resume(r)
	x := r.movable[r.next]
	r.next++
	if p.current(x.node) == nil {
		return work + 1
	}
	if x.node.Fenced {
		// The pass has moved its pods already, to drain or to replace it.
		if x.gone = true; x.was != nil {
			r.leaving = append(r.leaving, x)
		}
		r.spare.take(x)
		return work + 1
	}
	keeper := p.wanted(r, x)
	if keeper == nil {
		x.moved, keeper = p.pass.vacate([]*model.Node{x.node}, r.lineup)
	}
	if keeper != nil {
		r.verdicts[x.node.Name] = keeper
	} else {
		r.leave(x)
	}
	return work + 40 + 20*len(x.node.Pods)
}

// tryFinishing asks whether the cluster could do without a node once its pods have run to completion.
// It comes last, as such a node is where the pods of the others are best sent.
func (p *Planner) tryFinishing(r *round) int {
	if r.next == len(r.finishing) {
		p.finishRound(r)
		return sliceWork
	}
	work := p.resume(r)
	x := r.finishing[r.next]
	r.next++
	if p.current(x.node) == nil || x.node.Fenced || p.wanted(r, x) != nil {
		return work + 1
	}
	// Pods like the ones that finish will follow them, so those need room elsewhere too.
	var refusal *plimsollv1.Reason
	if x.moved, refusal = p.pass.vacate([]*model.Node{x.node}, r.lineup); refusal == nil {
		r.leave(x)
	}
	return work + 40 + 20*len(x.node.Pods)
}

// compareFinishing keeps the marks where they are, and then prefers the nodes that need the least to empty.
func compareFinishing(a, b *prospect) int {
	if (a.was == nil) != (b.was == nil) {
		if a.was != nil {
			return -1
		}
		return 1
	}
	return cmp.Compare(a.node.Tenants, b.node.Tenants)
}

// wanted returns why the node must stay for the sake of other pods or its group, or nil.
func (p *Planner) wanted(r *round, x *prospect) *plimsollv1.Reason {
	switch mark := &p.pass.marks[x.node.ID]; {
	case mark.nominated:
		return p.pass.nomineeReason(x.node)
	case mark.receiving || r.receiving[x.node]:
		return reason.TakesInPods.With()
	case !r.spare.allows(x):
		return x.group.minimumReason()
	case mark.needed:
		return reason.NodeNeeded.With()
	}
	return nil
}

func (r *round) leave(x *prospect) {
	x.gone, r.leaving = true, append(r.leaving, x)
	r.spare.take(x)
	r.receive(x.moved)
}

func (r *round) receive(moved []*batch) {
	for _, b := range moved {
		for _, l := range b.landings {
			r.receiving[l.node] = true
		}
	}
	r.lineup.Settle()
}

// finishRound makes the round's findings the planner's. A node that was found before keeps its timer.
func (p *Planner) finishRound(r *round) {
	candidates := make([]*candidate, 0, len(r.leaving))
	still := make(map[*candidate]bool, len(p.timers.Candidates))
	for _, c := range p.timers.Candidates {
		still[c] = true
	}
	for _, x := range r.leaving {
		c := x.was
		if !still[c] {
			c = &candidate{Node: x.node.Name, UID: x.node.Wire.GetUid(), Since: p.now}
		}
		if c.Evictions != x.evictions || c.Finishing != x.finishing {
			c.Evictions, c.Finishing, c.waiting = x.evictions, x.finishing, nil
		}
		candidates = append(candidates, c)
	}
	p.timers.Candidates = candidates
	p.lessons.Replacements = append(slices.DeleteFunc(p.lessons.Replacements, func(old *replacement) bool { return old.Stage == proposed }), r.replacements...)
	p.verdicts, p.verdictsHash, p.recheckAt, p.round = r.verdicts, r.keepersHash, r.recheckAt, nil
	for name, verdict := range r.verdicts {
		p.verdictsHash += digest(name, verdict.GetCode())
	}
	p.endPass()
}
