package execute

import (
	"cmp"
	"context"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
)

// budgetPatience covers the moments in which the backend has seen a drain end and the controller has not.
const budgetPatience = 5 * time.Second

// awaitTurn counts a drain against the budget until its job ends, or vetoes it.
func (in *inspector) awaitTurn(ctx context.Context, evicting bool) error {
	// The clock of a node's termination does not wait. Only the backend can see a provider's notice,
	// so its word is taken. A limit of zero holds even so.
	if in.interrupted && in.MaxDrains.Value > 0 {
		return nil
	}
	if in.await(ctx, budgetPatience, func() bool { return in.admit(in.node, evicting) }) {
		return nil
	}
	return cmp.Or(ctx.Err(), veto(reason.DrainLimitReached.With("limit", in.MaxDrains.String())))
}

// endEvictions lets another node lose pods. The drain keeps its place in the total.
func (e *Executor) endEvictions(node string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.evicting.Delete(node)
}

// admit reports whether there was room. The caller holds the lock.
func (e *Executor) admit(node string, evicting bool) bool {
	// Only the backend knows which nodes are in a group. Its count can lower the budget, and never raise it.
	nodes := len(e.nodes)
	if managed := int(e.plan.GetManagedNodes()); managed > 0 {
		nodes = min(nodes, managed)
	}
	budget := drainrule.BudgetFor(e.MaxDrains, nodes)
	if evicting && !e.evicting.Has(node) && len(e.evicting) >= budget.Evicting {
		return false
	}
	// A drain that has begun keeps its place in the total, unless the limit now stops all removals.
	begun := e.admitted.Has(node) || e.nodes[node].record.Draining()
	if budget.Total == 0 || (!begun && (len(e.admitted) >= budget.Total || e.underWay() >= budget.Total)) {
		return false
	}
	e.admitted.Insert(node)
	if evicting {
		e.evicting.Insert(node)
	}
	return true
}

// underWay counts removals. Nodes that are being deleted have stopped being capacity, and do not count.
func (e *Executor) underWay() int {
	count := len(e.admitted)
	for name, phase := range e.marked {
		if (phase == drainrecord.Evicting || phase == drainrecord.Drained) && !e.admitted.Has(name) {
			count++
		}
	}
	return count
}
