package disruption

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
)

func newEntry(n *inventory.Node, stage plimsollv1.RemovalStage, why *plimsollv1.Reason) *plimsollv1.Removal {
	return &plimsollv1.Removal{GroupId: n.Group().ID, InstanceId: n.Instance.ID, NodeName: n.Name, NodeUid: n.Wire.GetUid(), Stage: stage, Reason: why}
}

// list puts a node in the plan to be drained or deleted. The entry names the pods that it was judged by,
// so that the controller can tell if the node has others.
func (p *Pass) list(n *inventory.Node, stage plimsollv1.RemovalStage, why *plimsollv1.Reason) {
	entry := newEntry(n, stage, why)
	if n.Ending && stage == plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN {
		pods := p.d.inspector.inspect(n.Node)
		entry.Partial = pods.kept() || (n.State != inventory.Draining && pods.exhaustedBudget(false) != nil)
	}
	entry.Interrupted, entry.Overrides = n.Ending, p.d.inspector.overridesOf(n.Node).terms(n.Group())
	entry.LoadBalancerWait = durationpb.New(n.Group().Waits.LoadBalancer)
	entry.ExpectedPods = &plimsollv1.ExpectedPods{}
	for _, pod := range n.AppendReschedulable(nil) {
		if !entry.GetPartial() || !p.d.inspector.keeps(pod) {
			entry.ExpectedPods.Uids = append(entry.ExpectedPods.Uids, pod.Wire.GetUid())
		}
	}
	slices.Sort(entry.ExpectedPods.Uids)
	p.Removals = append(p.Removals, entry)
}

// wait lists a command's nodes as marked and not drained yet. Delay is what they wait for although they are due, if anything.
func (p *Pass) wait(why *cause, c *command, due time.Time, delay *plimsollv1.Reason) {
	for i := range c.targets {
		p.waitOne(why, c, &c.targets[i], due, delay)
	}
}

func (p *Pass) waitOne(why *cause, c *command, t *target, due time.Time, delay *plimsollv1.Reason) {
	p.delay(t.node, delay)
	// No pod is meant for a lost node, so it needs no mark.
	if !t.lost {
		p.Removals = append(p.Removals, t.entry(why, c, due))
	}
}

// entry returns the node's entry while it waits, which is the same message for as long as it says the same.
func (t *target) entry(why *cause, c *command, due time.Time) *plimsollv1.Removal {
	if t.waiting == nil || !t.due.Equal(due) {
		t.waiting = newEntry(t.node, plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT, why.reason(c))
		t.due = due
		if !due.IsZero() {
			t.waiting.DueTime = timestamppb.New(due)
		}
	}
	return t.waiting
}
