package planner

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// pendingKey is what the pending pods of a batch share.
type pendingKey struct {
	class     *model.Class
	workload  *model.Workload
	shape     model.ClaimShape
	nominated *model.Node
	daemon    bool
	delayed   bool
}

// surelyHolds is a quick test for the usual case: a run of pods with nothing of their own.
func (k *pendingKey) surelyHolds(pod *model.Pod) bool {
	c := pod.Class
	return c == k.class && pod.Workload == k.workload && !pod.Terminating && !pod.Nominated && k.nominated == nil &&
		pod.Daemon() == k.daemon && !c.HasClaims() && c.Delay <= 0
}

// pendingDemand batches the pods that have no node.
func (p *Planner) pendingDemand() (batches []*batch) {
	found := map[pendingKey]*batch{}
	for rest := p.model.Unbound(); len(rest) > 0; {
		pod, run := rest[0], 1
		if pod.Terminating {
			rest = rest[1:]
			continue
		}
		key := pendingKey{class: pod.Class, workload: pod.Workload, shape: p.model.ClaimShape(pod), daemon: pod.Daemon()}
		if pod.Nominated {
			key.nominated = p.model.Node(pod.Wire.GetNominatedNodeName())
		}
		if delay := pod.Class.Delay; delay > 0 {
			key.delayed = !p.reached(pod.Wire.GetCreateTime().AsTime().Add(delay))
		}
		b := found[key]
		if b == nil {
			b = &batch{kind: pending, shape: key.shape, nominated: key.nominated, blocker: p.pendingBlocker(pod, &key)}
			found[key], batches = b, append(batches, b)
		}
		for run < len(rest) && key.surelyHolds(rest[run]) {
			run++
		}
		b.pods, rest = append(b.pods, rest[:run]...), rest[run:]
	}
	for _, b := range batches {
		b.summarize()
	}
	return batches
}

// summarize describes a batch of real pods in a way that their order of arrival has no part in.
func (b *batch) summarize() {
	named, oldest := b.pods[0], b.pods[0].Created
	for _, pod := range b.pods {
		named, oldest = spokesman(named, pod), min(oldest, pod.Created)
	}
	b.count, b.name, b.since = len(b.pods), named.Key, time.Unix(oldest, 0)
	if b.class().HasClaims() {
		slices.SortFunc(b.pods, model.ByKey)
	}
}

// spokesman picks which of two like pods to name, whatever their order and without reading their keys.
func spokesman(a, b *model.Pod) *model.Pod {
	if a == nil || b.Digest < a.Digest {
		return b
	}
	return a
}

func (p *Planner) pendingBlocker(pod *model.Pod, key *pendingKey) *plimsollv1.Reason {
	switch blocker := p.classBlocker(pod.Class); {
	case key.nominated != nil && !pod.Class.Gated():
		return nil
	case key.daemon:
		return reason.DaemonPod.With()
	case blocker != nil:
		return blocker
	case key.delayed:
		return reason.GrowthDelayed.With("delay", pod.Class.Delay.String())
	}
	return nil
}

// classBlocker returns why no room is sought for a class's pods, or nil.
func (p *Planner) classBlocker(c *model.Class) *plimsollv1.Reason {
	switch {
	case c.Gated():
		return reason.SchedulingGated.With("gate", c.Object.Spec.SchedulingGates[0].Name)
	case !p.knowsScheduler(c):
		return reason.OtherScheduler.With("scheduler", c.Scheduler)
	case c.Unmodelled != "":
		return reason.RuleNotModelled.With("rule", c.Unmodelled)
	case c.Priority < p.settings.ExpendableBelow:
		return reason.Expendable.With("priority", number(int(c.Priority)), "limit", number(int(p.settings.ExpendableBelow)))
	}
	return p.distrustReason(c)
}

func (p *Planner) knowsScheduler(c *model.Class) bool {
	return slices.Contains(p.settings.SchedulerNames, c.Scheduler)
}

// piecesPerNode is how finely a group's headroom may be spread. Were it whole nodes, the scheduler
// would put the next pod on the empty one, and each pod would cost another node.
const piecesPerNode = 4

// groupHeadroom returns the spare room that the groups' settings ask for.
func (p *Planner) groupHeadroom() (batches []*batch) {
	for _, g := range p.groups {
		if g.settings.Headroom == nil || g.template == nil {
			continue
		}
		inUse := 0
		for _, m := range g.members {
			if m.node.Tenants > 0 && m.state != draining {
				inUse++
			}
		}
		pieces := int64(piecesPerNode)
		if p.accelerators(g) > 0 {
			pieces = 1
		}
		piece := make(model.Amounts, len(g.template.Room))
		for r, room := range g.template.Room {
			piece[r] = room / pieces
		}
		piece[model.PodSlots] = 1
		if nodes := min(g.settings.Headroom.Of(inUse), g.maximum()); nodes > 0 {
			batches = append(batches, &batch{
				kind: headroom, name: "the headroom of " + g.id, since: p.now, count: nodes * int(pieces),
				pods: []*model.Pod{p.model.Spare(g.id, p.model.Requests(piece))},
			})
		}
	}
	return batches
}
