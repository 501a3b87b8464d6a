package disruption

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/provision"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// mostTopUps bounds how often a command orders more, so as not to waste the nodes that it has ordered.
const mostTopUps = 2

// advance takes a command as far as it can go now, and reports whether it stands. Whatever its cause, a command goes
// through the same steps in each pass: claim its nodes, wait until due, inspect the pods, make room, and drain.
func (p *Pass) advance(why *cause, c *command) bool {
	if c.instance != nil {
		p.deleteInstance(why, c)
		return true
	}
	objection := p.claim(why, c)
	if objection == nil {
		objection = p.proceed(why, c)
	}
	for objection != nil && len(c.targets) > 0 {
		p.callOff(c, 0, objection)
	}
	return objection == nil
}

// claim counts a command's nodes against their groups' minimums, or none of them if one must stay.
// It does not look at their pods, as thousands may be waiting.
func (p *Pass) claim(why *cause, c *command) *plimsollv1.Reason {
	for i := range c.targets {
		t := &c.targets[i]
		if objection := p.objection(why, t); objection != nil {
			p.release(c.targets[:i])
			return objection
		}
		if !t.lost {
			p.spare[t.group.Index]--
		}
	}
	return nil
}

func (p *Pass) release(targets []target) {
	for i := range targets {
		if !targets[i].lost {
			p.spare[targets[i].group.Index]++
		}
	}
}

// objection returns why a node must stay after all, or nil.
func (p *Pass) objection(why *cause, t *target) *plimsollv1.Reason {
	if !t.lost {
		if awaited := p.awaited(t.id); awaited != nil {
			return awaited
		}
		if p.spare[t.group.Index] <= 0 && !why.growsFirst() {
			return t.group.MinimumReason()
		}
	}
	if !t.vetted || p.d.inventory.Unhealthy() {
		if blocker := p.d.inspector.blocker(t.node, &drainability{}); blocker != nil {
			return blocker
		}
		t.vetted = true
	}
	barred := p.d.inspector.barred(t.group, t.node)
	if barred != nil && !why.forSaving {
		barred = p.d.inspector.failedLately(t.node)
	}
	if barred != nil {
		p.d.alarm.WakeAt(p.d.inspector.barredUntil(t.node.Name))
		return barred
	}
	if p.marks[t.id].needed && why.replace == nil && !t.node.Ending {
		return reason.NodeNeeded.With()
	}
	return nil
}

// proceed takes a claimed command on. If it returns an objection, it has released the claim.
func (p *Pass) proceed(why *cause, c *command) *plimsollv1.Reason {
	if c.Phase == stored.Draining {
		c.Phase = stored.Proposed
	}
	if c.Finishing != "" {
		p.release(c.targets)
		p.Finishing = append(p.Finishing, c.targets[0].entry(why, c, time.Time{}))
		return nil
	}
	if overdue := p.overdue(why, c); overdue != nil {
		p.release(c.targets)
		return overdue
	}
	due := dueTime(why, c)
	if !p.d.alarm.DueOrWake(due) {
		p.wait(why, c, due, nil)
		return nil
	}
	if why.replace == nil {
		if queued := p.budget.queued(c.targets[0].node, c.Evictions); queued != nil {
			p.wait(why, c, due, queued)
			return nil
		}
	}
	pods := make([]drainability, len(c.targets))
	for i := range c.targets {
		pods[i] = p.d.inspector.inspect(c.targets[i].node.Node)
		blocker := p.d.inspector.blocker(c.targets[i].node, &pods[i])
		if blocker == nil && (why.forSaving || why.worthwhile != nil) {
			blocker = p.d.inspector.gangBlocker(c.targets[i].node.Node)
		}
		if blocker != nil {
			p.release(c.targets)
			return blocker
		}
	}
	c.moved = nil
	delay, objection := p.makeRoom(why, c, pods)
	switch {
	case objection != nil:
		return p.retreat(why, c, objection)
	case delay != nil:
		p.wait(why, c, due, delay)
	default:
		p.drain(why, c, pods, due)
	}
	return nil
}

func dueTime(why *cause, c *command) time.Time {
	var wait time.Duration
	for i := 0; i < len(c.targets) && why.forSaving; i++ {
		wait = max(wait, c.targets[i].group.Waits.Unneeded)
	}
	return c.Since.Add(wait)
}

// makeRoom finds room for a command's pods: on ready nodes, which lets the drains start, or on nodes that are on
// their way, or on nodes that it orders. It returns what the drains wait for, or why the command cannot go on.
func (p *Pass) makeRoom(why *cause, c *command, pods []drainability) (delay, objection *plimsollv1.Reason) {
	first := &c.targets[0]
	switch {
	case first.lost:
		// Its pods stop in any case, so they need not fit elsewhere.
		return nil, nil
	case why.replace == nil:
		// Room is taken only for a drain that has its turn.
		delay = p.budget.delay(why.name, first.node, &pods[0])
	case why.rotates:
		return p.makeRoomInTurn(why, c)
	case !c.ordered():
		delay = p.budget.replacementDelay()
		for i := range c.targets {
			delay = cmp.Or(delay, p.budget.shareDelay(why.name, c.targets[i].node))
		}
	}
	if delay != nil {
		return delay, nil
	}
	return p.findRoom(why, c)
}

func (p *Pass) findRoom(why *cause, c *command) (delay, objection *plimsollv1.Reason) {
	first, nodes := &c.targets[0], c.modelNodes()
	staying := p.supply.Staying
	if why.forSaving && why.replace != nil {
		staying, _ = p.besideSharedPool(nodes, staying)
	}
	moved, refusal := p.simulator.Drain(nodes, staying)
	if refusal != nil && why.replace == nil {
		// The search would find it again at once, and the mark on the node would flap.
		p.d.putOff(first.node.Name, p.d.waits.Retry, refusal)
		return nil, refusal
	}
	if refusal != nil {
		moved, refusal = p.simulator.Drain(nodes, staying, p.supply.Coming)
		if refusal != nil && why.growsFirst() && !c.ordered() && p.takeBackUnneeded(nodes) {
			return reason.WaitsForReplacement.With("nodes", "a node that was unneeded"), nil
		}
		if refusal != nil {
			return p.orderReplacement(why, c, staying, refusal)
		}
		delay = reason.WaitsForReplacement.With("nodes", cmp.Or(c.With, "a new node"))
	}
	if why.replace != nil {
		p.beginReplacing(c, stored.Ordered)
	}
	// New nodes are paid for. The move that they are for may not pass without any of the nodes that it was played on.
	for i := 0; i < len(moved) && c.With != ""; i++ {
		p.markReceiving(moved[i].Likely)
	}
	p.receive(moved)
	c.moved = moved
	return delay, nil
}

// orderReplacement adds the nodes that a command's cause chooses to the pass's order. Refusal is why its pods have no room without.
func (p *Pass) orderReplacement(why *cause, c *command, staying *model.Lineup, refusal *plimsollv1.Reason) (delay, objection *plimsollv1.Reason) {
	d, nodes := p.d, c.modelNodes()
	if (c.Phase == stored.Ordered && c.TopUps >= mostTopUps) || p.budget.limit.Evicting == 0 {
		return nil, refusal
	}
	chosen := why.replace(p, nodes, p.supply.Staying, p.supply.Coming)
	if chosen == nil {
		return nil, refusal
	}
	if why.forSaving && !c.ordered() && !p.outlastsEndingPods(chosen, nodes, staying) {
		return reason.WaitsForOtherMoves.With(), nil
	}
	if c.Phase == stored.Ordered {
		c.TopUps++
	}
	if !c.ordered() || c.With == "" {
		c.With, c.Saving = chosen.describe(), chosen.saving
		c.Demand, c.Load = d.model.DemandDigest, d.model.Load()
		c.reword()
	}
	p.beginReplacing(c, stored.Ordering)
	order := provision.NewOrder(d.model, d.inventory, p.supply.Growth, staying, p.supply.Coming)
	order.Add(chosen.nodes)
	p.supply.Replacing(order.Nodes, chosen.leeway(why))
	moved, _ := p.simulator.Drain(nodes, order.Lineups...)
	for _, node := range order.Nodes {
		// The commands that follow it in this pass share what is left, as those of later passes will.
		p.supply.Coming.Append(node)
	}
	p.receive(moved)
	counts := map[*inventory.Group]int{}
	for _, o := range chosen.nodes {
		counts[o.Group]++
	}
	for g, count := range counts {
		p.supply.Justify(g, why.orderReason(c, g, count))
	}
	return reason.WaitsForReplacement.With("nodes", c.With), nil
}

// beginReplacing moves a command to a phase in which it counts on new nodes, and against the budget.
func (p *Pass) beginReplacing(c *command, phase stored.Phase) {
	if !c.ordered() {
		p.budget.replacing++
	}
	p.d.setPhase(c, phase)
}

// retreat follows a lack of room. New nodes that are paid for replace as many of the old as they still can.
func (p *Pass) retreat(why *cause, c *command, objection *plimsollv1.Reason) *plimsollv1.Reason {
	p.release(c.targets)
	if c.Phase != stored.Ordered || len(c.targets) == 1 {
		return objection
	}
	p.callOff(c, len(c.targets)-1, objection)
	if objection := p.claim(why, c); objection != nil {
		return objection
	}
	return p.proceed(why, c)
}

// callOff keeps one of a command's nodes. If new ones were ordered for it, it is left alone for a while.
func (p *Pass) callOff(c *command, i int, objection *plimsollv1.Reason) {
	d, n := p.d, c.targets[i].node
	p.marks[n.ID].going = false
	switch {
	case n.Lost():
		p.delay(n, objection)
	case c.finding != nil:
		d.putOffRotation(c, objection)
		d.drop(c, i)
		return
	default:
		d.search.verdicts[n.Name] = objection
		d.InvalidateSearch()
		// An order that came to nothing may be the cloud's doing, and has its own records below.
		if !c.ordered() {
			d.noteWithdrawal(n.Node, objection, d.search.situation)
		}
	}
	if c.ordered() {
		d.putOff(n.Name, d.waits.Retry, objection)
		if !d.inventory.FailedSince(c.Since) {
			d.futility.noteCalledOff(c, n.Node, objection, p.budget.replacing > 1)
		}
	}
	d.drop(c, i)
}

// drain starts on each of a command's nodes that the budget has a turn for.
func (p *Pass) drain(why *cause, c *command, pods []drainability, due time.Time) {
	from, begun := len(p.Removals), false
	for i := range c.targets {
		t := &c.targets[i]
		if delay := cmp.Or(p.budget.delay(why.name, t.node, &pods[i]), p.awaitsGrowth(t), p.awaitsSuccessorsRoom(t.node)); delay != nil {
			p.waitOne(why, c, t, due, delay)
			continue
		}
		if t.lost {
			p.retired[t.group.Index]++
		}
		if t.node.Excused() {
			p.d.excused[t.node.Name] = p.d.alarm.Now.Add(t.group.Waits.Deletion)
		}
		if !c.ordered() {
			c.Phase = stored.Draining
			c.setPods(pods[i].evictions, "")
		}
		p.charge(t.node, &pods[i])
		p.list(t.node, plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN, why.reason(c))
		if begun = true; why.forSaving {
			p.d.futility.noteGain(t.node, c.gain(t))
		}
	}
	if begun && len(c.moved) > 0 && !slices.ContainsFunc(c.targets, func(t target) bool { return t.lost }) {
		p.starts = append(p.starts, start{why, c, due, from, len(p.Removals)})
	}
}

// awaitsGrowth holds a lost node back while its group is at its minimum and about to grow, as a provider may not let it dip below.
func (p *Pass) awaitsGrowth(t *target) *plimsollv1.Reason {
	g := t.group
	if t.lost && p.supply.Growth.Counts[g.Index] > 0 && g.Target()-g.States[inventory.Draining]-p.retired[g.Index] <= g.Minimum() {
		return g.MinimumReason()
	}
	return nil
}

// deleteInstance needs no drain. One that the provider says has failed takes no turn in the budget.
func (p *Pass) deleteInstance(why *cause, c *command) {
	listed := c.instance
	if listed.Group.RemovalBlocker() != nil || !p.d.alarm.DueOrWake(p.d.inspector.barredUntil(listed.ID)) {
		return
	}
	if listed.Wire.GetFailure() == nil {
		if p.budget.unregistered >= p.budget.limit.Total || p.d.inventory.Unhealthy() {
			return
		}
		p.budget.unregistered++
	}
	p.Removals = append(p.Removals, &plimsollv1.Removal{
		GroupId: listed.Group.ID, InstanceId: listed.ID, ProviderId: listed.Wire.GetProviderId(),
		Stage: plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE, Reason: why.reason(c),
	})
}
