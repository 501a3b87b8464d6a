package disruption

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// shortestNotice is the least that a cloud gives, and what a notice that names no time is taken for.
const shortestNotice = 30 * time.Second

// interruptedNodes drains the nodes that are about to be lost, whatever the budgets. Their pods are demand from the moment of the notice.
func interruptedNodes() cause {
	const name = config.CauseInterruption
	return cause{
		name: name, transient: true, reason: findingReason,
		find: func(s *survey) {
			for i := 0; s.group.Dead > 0 && i < len(s.group.Nodes); i++ {
				if n := s.group.Nodes[i]; n.Ending && n.Noticed() {
					s.add(finding{node: n, deadline: n.NoticeDeadline(), why: func() *plimsollv1.Reason { return InterruptionReason(n) }})
				}
			}
		},
		propose: func(d *Disrupter, _ []*command) (commands []*command) {
			for _, n := range d.inventory.Outgoing {
				if f := d.findingOf(n); f != nil && n.State == inventory.Interrupted && f.cause.name == name {
					f.command = newCommand(name, d.alarm.Now, n.Node)
					f.command.finding = f
					commands = append(commands, f.command)
				}
			}
			return commands
		},
	}
}

func (p *Pass) noteSuccessors(n *inventory.Node, batches []*placement.Batch) {
	if p.successors == nil {
		p.successors = map[*inventory.Node][]*placement.Batch{}
	}
	p.successors[n] = batches
}

// awaitsSuccessorsRoom lets a working node go on serving while the room for its pods is on its way. Evicted now, they
// would only be down for longer. It uses a third of the notice at most, and leaves the rest for them to stop in.
func (p *Pass) awaitsSuccessorsRoom(n *inventory.Node) *plimsollv1.Reason {
	if !slices.ContainsFunc(p.successors[n], func(b *placement.Batch) bool { return b.Placed > b.OnRealNodes() }) || !n.Wire.GetReady() {
		return nil
	}
	since, notice := noticeOf(p.d.inventory, n)
	if until := since.Add(notice / 3); !p.d.alarm.DueOrWake(until) {
		return reason.WaitsForRoom.With("until", reason.Time(until))
	}
	return nil
}

// noticeOf returns when a node was found to be about to be lost, and how long it had left then.
func noticeOf(inv *inventory.Inventory, n *inventory.Node) (since time.Time, notice time.Duration) {
	since = inv.EndingSince(n.Name)
	if deadline := n.NoticeDeadline(); !deadline.IsZero() && n.NoticeTaint == "" {
		return since, deadline.Sub(since)
	}
	return since, shortestNotice
}

// InterruptionReason says what shows that a node is about to be lost.
func InterruptionReason(n *inventory.Node) *plimsollv1.Reason {
	return reason.NodeInterrupted.With("detail", n.DescribeNotice())
}

// nodesDueForMaintenance replaces the nodes whose notice leaves time for a new node to come first, or has outlasted its time.
func nodesDueForMaintenance() cause {
	return rotation(config.CauseMaintenance, func(s *survey) {
		var due []finding
		for _, n := range s.group.Nodes {
			if n.Noticed() && !n.Ending {
				due = append(due, finding{node: n, deadline: n.NoticeDeadline(), why: func() *plimsollv1.Reason { return reason.MaintenanceDue.With("detail", n.DescribeNotice()) }})
			}
		}
		s.addUnlessRelapsed(due, relapses{free: coincidences})
	})
}
