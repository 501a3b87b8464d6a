package disruption

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// finding is a node to which a cause applies, whatever its pods and the budgets. A node has one at most.
type finding struct {
	node  *inventory.Node
	cause *cause
	// rank is the cause's place among them all.
	rank int
	why  func() *plimsollv1.Reason
	// deadline is when the node should be gone, or zero. It orders the nodes. What else it does is in overrides.go.
	deadline time.Time
	// passive is set if it is only reported. Hold is the cause's own reason not to act yet.
	passive bool
	hold    *plimsollv1.Reason

	// command is the node's in the latest pass. If there is none, waits says why.
	command *command
	waits   *plimsollv1.Reason
}

// survey is what the causes find in one group. It holds until the group is counted again or its alarm rings, so pods
// that come and go cost it nothing.
type survey struct {
	d     *Disrupter
	group *inventory.Group
	stamp inventory.Stamp
	alarm timing.Alarm
	// findings is in the order in which to act on them.
	findings []*finding
	byNode   map[*inventory.Node]*finding
	// rank is that of the cause that is looking.
	rank int
}

// add keeps the first finding for a node, unless that is only reported.
func (s *survey) add(f finding) {
	f.cause, f.rank = &s.d.queues[s.rank].cause, s.rank
	switch earlier := s.byNode[f.node]; {
	case earlier == nil:
		s.findings = append(s.findings, &f)
		s.byNode[f.node] = &f
	case earlier.passive:
		*earlier = f
	}
}

func (d *Disrupter) surveyGroups() {
	groups := d.inventory.Groups
	if changed := d.reviewSetbacks(); changed || len(d.surveys) != len(groups) {
		d.surveys = make([]*survey, len(groups))
	}
	for i, g := range groups {
		s := d.surveys[i]
		if s == nil || s.stamp != g.Stamp() || (!s.alarm.Next.IsZero() && !s.alarm.Next.After(d.alarm.Now)) {
			s = d.survey(g)
			d.surveys[i] = s
		}
		d.alarm.WakeAt(s.alarm.Next)
	}
}

func (d *Disrupter) survey(g *inventory.Group) *survey {
	s := &survey{d: d, group: g, stamp: g.Stamp(), alarm: timing.Alarm{Now: d.alarm.Now}, byNode: map[*inventory.Node]*finding{}}
	for rank, q := range d.queues {
		if s.rank = rank; q.find != nil {
			q.find(s)
		}
	}
	slices.SortStableFunc(s.findings, func(a, b *finding) int { return cmp.Or(a.rank-b.rank, compareUrgency(a, b)) })
	return s
}

func compareUrgency(a, b *finding) int {
	return cmp.Or(a.deadline.Compare(b.deadline), a.node.Created.Compare(b.node.Created))
}

// findingOf returns a node's finding, or nil.
func (d *Disrupter) findingOf(n *inventory.Node) *finding {
	if n == nil || n.Group() == nil {
		return nil
	}
	return d.surveys[n.Group().Index].byNode[n]
}

// rotationOf names the rotation that a node is due for, or returns "".
func (d *Disrupter) rotationOf(n *inventory.Node) string {
	if f := d.findingOf(n); f != nil && f.cause.rotates && !f.passive {
		return f.cause.name
	}
	return ""
}

func findingReason(c *command) *plimsollv1.Reason { return c.finding.why() }

// underWay reports whether the node has been started on.
func (f *finding) underWay() bool {
	return (f.command != nil && len(f.command.targets) > 0) || f.node.State >= inventory.Draining
}

// shown reports whether the node is to be replaced, or could be. A trial that may never be made is not.
func (f *finding) shown() bool { return f.cause.worthwhile == nil || f.underWay() }

// Cause says why a node is to be replaced, and by when it should be gone. Either may be unset.
func (p *Pass) Cause(n *inventory.Node) (why *plimsollv1.Reason, deadline time.Time) {
	if f := p.d.findingOf(n); f != nil && f.shown() {
		why, deadline = f.why(), f.deadline
	}
	return why, timing.Earlier(deadline, expiry(n))
}

// Rotations counts a group's nodes that are to be replaced, by cause, and words that.
func (p *Pass) Rotations(g *inventory.Group) (rotations []*plimsollv1.Rotation, reasons []*plimsollv1.Reason) {
	passive := map[string]bool{}
	for _, f := range p.d.surveys[g.Index].findings {
		if !f.shown() || f.node.Instance.Deleting {
			continue
		}
		if len(rotations) == 0 || rotations[len(rotations)-1].GetCause() != f.cause.name {
			rotations = append(rotations, &plimsollv1.Rotation{Cause: f.cause.name})
			passive[f.cause.name] = f.passive
		}
		if r := rotations[len(rotations)-1]; f.underWay() {
			r.ReplacingNodes++
		} else {
			r.WaitingNodes++
		}
	}
	for _, r := range rotations {
		count := strconv.Itoa(int(r.GetWaitingNodes() + r.GetReplacingNodes()))
		if passive[r.GetCause()] {
			reasons = append(reasons, reason.DriftOnlyReported.With("group", g.ID, "count", count))
		} else {
			reasons = append(reasons, reason.NodesToReplace.With("group", g.ID, "count", count, "cause", r.GetCause(), "nodes", strconv.Itoa(int(r.GetReplacingNodes()))))
		}
	}
	return rotations, reasons
}
