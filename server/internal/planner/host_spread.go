package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// To a hard spread by hostname a drained node is a host with no pod, unless the spread honours taints. No other host
// may then take a further pod, so the evicted ones wait until the Node is deleted. That is allowed where few enough wait.

// absentShare is the part of a workload that a Deployment's rollout may take away by default.
const absentShare = 4

func countsDrainingHosts(b *batch) bool { return b.class().CountsDrainingHosts() }

// vacateOnceDeleted moves the pods as they could move once the nodes are gone. Refusal is why they cannot before.
func (ps *pass) vacateOnceDeleted(nodes []*model.Node, lineups []*model.Lineup, refusal *plimsollv1.Reason) ([]*batch, *plimsollv1.Reason) {
	moved := ps.uproot(nodes...)
	for _, node := range nodes {
		ps.model.Excuse(node)
	}
	if ps.unprovenPlatform(moved, lineups) != nil || ps.rehouse(moved, lineups) != nil {
		return nil, refusal
	}
	// A pod that is slow to end or to be evicted would draw the wait out.
	brief := len(nodes) == 1 && ps.drainsAtOnce(nodes[0])
	for _, b := range moved {
		if absent, all := b.class().Absent(); countsDrainingHosts(b) && (!brief || absent*absentShare > all) {
			return nil, reason.SpreadCountsDrainingNode.With("pod", podName(b))
		}
	}
	return moved, nil
}

func (ps *pass) drainsAtOnce(node *model.Node) bool {
	t := ps.tenancy(node)
	return t.terminating == 0 && !slices.ContainsFunc(t.debits, func(d debit) bool { return d.count > d.budget.Allowed })
}

// noteExcuse remembers a drain that starts on those terms, so that no node is ordered for the pods that wait.
func (ps *pass) noteExcuse(node *model.Node) {
	if node.Excused() {
		ps.timers.Excused[node.Name] = ps.now.Add(ps.waits.provision / 3)
	}
}

// awaitsDeletion is false once the node has outstayed its time. Its pods then get a new one.
func (ps *pass) awaitsDeletion(m *member) bool {
	until, excused := ps.timers.Excused[m.node.Name]
	return excused && !ps.reached(until)
}

func (ps *pass) forgetExcuses() {
	maps.DeleteFunc(ps.timers.Excused, func(_ string, until time.Time) bool { return !until.After(ps.now) })
}
