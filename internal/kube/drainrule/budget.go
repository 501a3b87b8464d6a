package drainrule

import "github.com/plimsoll-autoscaler/plimsoll/internal/amount"

// DefaultMaxDrains is how many nodes may be losing pods at once unless a setting says otherwise.
var DefaultMaxDrains = amount.Amount{Value: 10, Percent: true}

// emptyFloor lets small clusters shed empty nodes quickly: removing one disrupts nobody.
const emptyFloor = 10

// Budget is how many removals may be under way in a cluster.
type Budget struct {
	// Evicting caps the nodes that have pods to evict.
	Evicting int
	// Total caps all removals, those of empty nodes included.
	Total int
}

// BudgetFor applies a limit to a cluster of that many nodes. A limit of zero stops all removals.
func BudgetFor(limit amount.Amount, nodes int) Budget {
	evicting := limit.Of(nodes)
	if evicting == 0 {
		return Budget{}
	}
	return Budget{Evicting: evicting, Total: max(evicting, emptyFloor)}
}
