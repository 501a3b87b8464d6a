package disruption

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// overrides is what no longer keeps a node's pods, because the settings let its deadline come first.
type overrides struct {
	safeToEvict, budgets bool
	// urgent is set if there is no time left to wait for a disruption budget.
	urgent bool
	// changes is when more will be overridden, or zero.
	changes time.Time
}

func (o overrides) inForce() bool { return o.safeToEvict || o.budgets }

func (in *inspector) overridesOf(node *model.Node) (o overrides) {
	if len(in.overrides) == 0 || node == nil || node.Wire == nil {
		return o
	}
	n := in.inventory.Node(node)
	for _, rule := range in.overrides {
		switch from := in.overrideBegins(rule, n); {
		case from.IsZero():
		case from.After(in.alarm.Now):
			o.changes = timing.Earlier(o.changes, from)
		default:
			budgets := slices.Contains(rule.Override, config.OverrideDisruptionBudget)
			o.safeToEvict = o.safeToEvict || slices.Contains(rule.Override, config.OverrideSafeToEvict)
			o.budgets = o.budgets || budgets
			o.urgent = o.urgent || (budgets && rule.Cause == config.CauseInterruption)
		}
	}
	return o
}

// overrideBegins returns zero if the rule is not for the node. The second half of a notice is left for pods to stop in.
func (in *inspector) overrideBegins(rule config.DeadlineOverride, n *inventory.Node) time.Time {
	switch {
	case n.Group() == nil || !rule.Matches(n.Group().ID):
	case rule.Cause == config.CauseAge:
		return expiry(n)
	case n.Ending && n.Noticed():
		since, notice := noticeOf(in.inventory, n)
		return since.Add(notice / 2)
	}
	return time.Time{}
}

// terms returns what the plan says of the overrides, or nil.
//
// A node can be past its age before any drain has been tried, as when maxAge has just been set. So a
// budget that would let the pods go one by one still gets the time to.
func (o overrides) terms(g *inventory.Group) *plimsollv1.Overrides {
	if !o.inForce() {
		return nil
	}
	terms := &plimsollv1.Overrides{SafeToEvict: o.safeToEvict}
	if o.urgent {
		terms.DisruptionBudgetsAfter = durationpb.New(0)
	} else if o.budgets {
		terms.DisruptionBudgetsAfter = durationpb.New(g.Waits.Provision / 3)
	}
	return terms
}
