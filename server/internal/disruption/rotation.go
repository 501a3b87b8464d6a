package disruption

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// A rotation replaces working nodes for a cause other than their price. Thousands may be due, so only as many get a
// command as the budgets would let drain together: new nodes for more would stand idle. The rest stay ordinary nodes.

// rotation returns a cause that replaces the nodes that it finds.
func rotation(name string, find func(*survey)) cause {
	return cause{
		name: name, find: find, rotates: true, replace: (*Pass).anyReplacement, reason: findingReason,
		orderReason: func(c *command, g *inventory.Group, nodes int) *plimsollv1.Reason {
			return reason.ReplacementNodes.With("group", g.ID, "nodes", strconv.Itoa(nodes), "victims", c.names(), "cause", name)
		},
	}
}

// line is a group's nodes that wait for a turn.
type line struct {
	waiting  []*finding
	underWay int
	// stalled names a node of the group whose command is taking long.
	stalled string
}

// turns hands out the commands of all rotations.
type turns struct {
	p *Pass
	// budget counts each command as if it were draining already.
	budget budget
	// trying is set while a rotation that can be done without is under way.
	trying bool
	// saving names the nodes that wait to go for a saving.
	saving map[string]bool
}

// rotate drops the commands whose cause has gone, and gives the turns that are free to the nodes that are due.
func (p *Pass) rotate() {
	d := p.d
	due := false
	for _, s := range d.surveys {
		for _, f := range s.findings {
			f.command, f.waits = nil, nil
			due = due || (f.cause.rotates && !f.passive)
		}
	}
	for _, q := range d.queues {
		if q.rotates {
			q.commands = slices.DeleteFunc(q.commands, func(c *command) bool { return !d.stands(q, c) })
		}
	}
	if !due {
		return
	}
	t := turns{p: p, budget: d.newBudget(), saving: d.goingForSavings()}
	var lines []*line
	for _, s := range d.surveys {
		if l := t.lineUp(s); len(l.waiting) > 0 {
			lines = append(lines, l)
		}
	}
	for len(lines) > 0 {
		l := slices.MinFunc(lines, func(a, b *line) int {
			return cmp.Or(a.waiting[0].rank-b.waiting[0].rank, a.underWay-b.underWay, compareUrgency(a.waiting[0], b.waiting[0]))
		})
		t.offer(l, l.waiting[0])
		if l.waiting = l.waiting[1:]; len(l.waiting) == 0 {
			lines = slices.DeleteFunc(lines, func(other *line) bool { return other == l })
		}
	}
}

func (d *Disrupter) goingForSavings() map[string]bool {
	names := map[string]bool{}
	for _, q := range d.queues {
		for i := 0; q.forSaving && i < len(q.commands); i++ {
			for _, n := range q.commands[i].Nodes {
				names[n.Name] = q.commands[i].Finishing == ""
			}
		}
	}
	return names
}

// stands ties a command to its finding, and reports whether there still is one.
func (d *Disrupter) stands(q *queue, c *command) bool {
	var f *finding
	if len(c.Nodes) == 1 {
		f = d.findingOf(d.inventory.NodeNamed(c.Nodes[0].Name))
	}
	if f == nil || f.cause != &q.cause || f.passive || f.command != nil || f.node.State != inventory.Ready || f.node.Dead {
		if c.ordered() {
			d.Revision++
		}
		return false
	}
	c.finding, f.command = f, c
	return true
}

// lineUp counts what a group has under way, and returns the rest.
func (t *turns) lineUp(s *survey) *line {
	d, g, l := t.p.d, s.group, &line{}
	var failed []*finding
	for _, f := range s.findings {
		switch n := f.node; {
		case !f.cause.rotates || f.passive || n.Instance.Deleting:
		case f.command != nil && d.alarm.DueOrWake(f.command.Since.Add(2*g.BootTime()+g.Waits.Surplus)):
			// It gives its turn up to other groups, and its own waits for it.
			l.stalled = n.Name
			t.trying = t.trying || f.cause.worthwhile != nil
		case f.command != nil || n.State == inventory.Draining:
			pods := d.inspector.inspect(n.Node)
			t.take(l, f, &pods)
		case n.State != inventory.Ready:
		case f.cause.worthwhile != nil && t.saving[n.Name]:
			// It goes at no cost. A trial, of this node or another, would restart its wait or take the room of its pods.
			t.trying = true
		case d.retries.Get(stored.Rotate, n.Name).Count > 0:
			failed = append(failed, f)
		default:
			l.waiting = append(l.waiting, f)
		}
	}
	l.waiting = append(l.waiting, failed...)
	return l
}

func (t *turns) take(l *line, f *finding, pods *drainability) {
	t.budget.charge(f.cause.name, f.node, pods)
	t.trying = t.trying || f.cause.worthwhile != nil
	l.underWay++
}

// offer gives a node a command, or notes why it gets none.
func (t *turns) offer(l *line, f *finding) {
	d, n := t.p.d, f.node
	if worthwhile := f.cause.worthwhile; worthwhile != nil && (t.trying || d.retries.Bars(stored.Replace, n.Name, d.alarm.Now) || !worthwhile(d, n)) {
		return
	}
	pods := d.inspector.inspect(n.Node)
	d.alarm.WakeAt(pods.changes)
	if f.waits = cmp.Or(f.hold, d.inspector.blocker(n, &pods)); f.waits != nil {
		if f.waits == pods.unfinished && f.cause.growsFirst() {
			t.p.unfinished = append(t.p.unfinished, f)
		}
		return
	}
	if f.waits = t.delay(l, f, &pods); f.waits == nil {
		t.take(l, f, &pods)
		f.command = newCommand(f.cause.name, d.alarm.Now, n.Node)
		f.command.finding = f
		q := d.queues[f.rank]
		q.commands = append(q.commands, f.command)
	}
}

func (t *turns) delay(l *line, f *finding, pods *drainability) *plimsollv1.Reason {
	d, n, g := t.p.d, f.node, f.node.Group()
	if failed := d.inspector.failedLately(n); failed != nil {
		d.alarm.WakeAt(d.inspector.barredUntil(n.Name))
		return failed
	}
	for _, failure := range [...]stored.Retry{d.retries.Get(stored.Rotate, n.Name), d.retries.Get(stored.RotateGroup, g.ID)} {
		if !d.alarm.DueOrWake(failure.Until) {
			return reason.ReplacementPutOff.With("message", failure.Message, "remedy", failure.Remedy)
		}
	}
	switch {
	case l.stalled != "":
		return reason.WaitsForEarlierNode.With("node", l.stalled)
	case d.drainsFirst(n) && (l.underWay > 0 || changing(g)):
		return reason.OneNodeAtATime.With("group", g.ID)
	}
	if queued := t.budget.queued(n, pods.evictions); queued != nil {
		return queued
	}
	return t.budget.delay(f.cause.name, n, pods)
}

// overdue returns a reason once a rotation's command has waited so long that another node should have its turn.
func (p *Pass) overdue(why *cause, c *command) *plimsollv1.Reason {
	if patience := 2 * c.targets[0].group.Waits.Provision; why.rotates && p.d.alarm.DueOrWake(c.Since.Add(patience)) {
		return reason.ReplacementOverdue.With("timeout", patience.String())
	}
	return nil
}

// putOffRotation follows a command that is called off. Its group pauses briefly too, so that the next turn is another's.
func (d *Disrupter) putOffRotation(c *command, objection *plimsollv1.Reason) {
	n, now := c.finding.node, d.alarm.Now
	c.finding.waits = reason.ReplacementPutOff.With("message", objection.GetMessage(), "remedy", objection.GetRemedy())
	if c.With != "" && !d.inventory.FailedSince(c.Since) {
		// Nodes were bought in vain.
		d.putOff(n.Name, d.waits.Retry, objection)
		if c.finding.cause.worthwhile != nil {
			d.futility.noteNoRoom(n.Node, objection, false)
		}
	}
	pause := max(d.waits.Surplus, time.Second)
	policy := retry.Policy{Pause: pause, Longest: max(d.waits.Retry, pause), Memory: d.waits.Memory}
	if c.finding.cause.worthwhile != nil && !c.ordered() {
		// The try cost nothing, and any move since may have made room. So it is not in a hurry, but its pause does not grow.
		policy.Pause = policy.Longest
	}
	failure := stored.Retry{Action: stored.Rotate, Scope: n.Name, Time: now, Message: objection.GetMessage(), Remedy: objection.GetRemedy()}
	d.retries.Fail(failure, policy)
	failure.Action, failure.Scope = stored.RotateGroup, n.Group().ID
	d.retries.Fail(failure, retry.Policy{Pause: pause / 6})
	d.alarm.WakeAt(now.Add(pause / 12))
}
