package disruption

import (
	"cmp"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// budget paces one pass's drains, of all causes.
type budget struct {
	limit drainrule.Budget
	// evicting and total count drains against the limit, and unregistered the deletions of instances that have no node.
	evicting, total, unregistered int
	// replacing counts the commands that have new nodes ordered.
	replacing int
	// debited counts evictions against each disruption budget.
	debited map[*model.Budget]int
	// caution is set as soon as an evicted pod is refused, and starts no further drain. Halt is set once it has stayed pending.
	caution, halt *plimsollv1.Reason
	// burst is set while many pods wait for new nodes.
	burst *plimsollv1.Reason
	// quietUntil is set during quiet hours.
	quietUntil time.Time
	shares     []share
	alarm      *timing.Alarm
	// noTurn is the reason that all who wait share once the limit is reached.
	noTurn *plimsollv1.Reason
}

func (d *Disrupter) newBudget() budget {
	// A share of no nodes would be no budget, and failed instances must go from a cluster that has none.
	nodes := max(d.inventory.Managed, 1)
	b := budget{limit: drainrule.BudgetFor(d.maxDrains, nodes), debited: map[*model.Budget]int{}, alarm: d.alarm}
	if d.drainLimit != nil {
		if own := drainrule.BudgetFor(*d.drainLimit, nodes); own.Evicting < b.limit.Evicting {
			b.limit = own
		}
	}
	for _, g := range d.inventory.Groups {
		b.unregistered += g.Terminating
	}
	for _, q := range d.queues {
		for i := 0; i < len(q.commands) && q.replace != nil; i++ {
			if q.commands[i].ordered() {
				b.replacing++
			}
		}
	}
	b.quietUntil = quietUntil(d.quiet, d.alarm.Now)
	b.shares = d.measureShares()
	b.caution, b.halt = d.evictions.stranded(d.model.Unbound(), d.inspector.expendableBelow, d.waits.Stranded, d.alarm)
	return b
}

// charge counts a drain. Its cause is empty if it is one for a saving, which the controller's record does not tell apart.
func (b *budget) charge(cause string, n *inventory.Node, pods *drainability) {
	for i := range b.shares {
		if s := &b.shares[i]; s.covers(cause, n) {
			s.used++
		}
	}
	b.total++
	if pods.evictions+pods.terminating > 0 {
		b.evicting++
	}
	for _, d := range pods.debits {
		b.debited[d.budget] += d.count
	}
}

// queued returns a reason if a node has no turn, going by the evictions last counted on it.
// Thousands may be waiting, and they need no closer look while there is none to be had.
func (b *budget) queued(n *inventory.Node, evictions int) *plimsollv1.Reason {
	if n.Ending || (b.total < b.limit.Total && (evictions == 0 || b.evicting < b.limit.Evicting || n.Reschedulable == 0)) {
		return nil
	}
	if b.noTurn == nil {
		b.noTurn = b.delay("", n, &drainability{evictions: evictions})
	}
	return b.noTurn
}

// delay returns what a drain that is due must wait for, or nil.
func (b *budget) delay(cause string, n *inventory.Node, pods *drainability) *plimsollv1.Reason {
	switch {
	case n.Ending && b.limit.Total > 0:
		// The cloud's clock does not wait.
		return nil
	case b.total >= b.limit.Total:
		return reason.WaitsForDrainBudget.With("limit", strconv.Itoa(b.limit.Total))
	case pods.evictions+pods.terminating > 0 && b.evicting >= b.limit.Evicting:
		return reason.WaitsForDrainBudget.With("limit", strconv.Itoa(b.limit.Evicting))
	case pods.evictions == 0 || n.Dead:
		return b.shareDelay(cause, n)
	}
	if pause := cmp.Or(b.pause(), b.shareDelay(cause, n)); pause != nil {
		return pause
	}
	for _, d := range pods.debits {
		// A drain that has a disruption budget to itself may take its pods a few at a time.
		if debited := b.debited[d.budget]; d.exhausted() || (debited > 0 && debited+d.count > d.budget.Allowed) {
			return d.reason()
		}
	}
	return nil
}

// replacementDelay returns why no further command may order new nodes, or nil. They would stand idle until its drains had a turn.
func (b *budget) replacementDelay() *plimsollv1.Reason {
	if b.replacing > 0 && b.replacing >= b.limit.Evicting {
		return reason.WaitsForDrainBudget.With("limit", strconv.Itoa(b.limit.Evicting))
	}
	return b.pause()
}

// pause returns why no working node may start to lose pods, or nil.
func (b *budget) pause() *plimsollv1.Reason {
	if !b.alarm.DueOrWake(b.quietUntil) {
		return reason.WaitsForQuietHours.With("until", reason.Time(b.quietUntil))
	}
	return cmp.Or(b.halt, b.caution, b.burst)
}
