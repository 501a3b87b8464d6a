package disruption

import (
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
)

// nodesToRepair replaces the Ready nodes on which a condition from the settings has outlasted its allowance.
func nodesToRepair() cause {
	return rotation(config.CauseRepair, func(s *survey) {
		var due []finding
		afflicted := 0
		for i := 0; len(s.d.repair) > 0 && i < len(s.group.Nodes); i++ {
			n := s.group.Nodes[i]
			condition, until := firstToRunOut(n, s.d.repair)
			if condition == nil {
				continue
			}
			afflicted++
			if s.alarm.DueOrWake(until) {
				due = append(due, finding{node: n, why: func() *plimsollv1.Reason {
					return reason.NodeNeedsRepair.With("condition", condition.GetType()+"="+condition.GetStatus(), "since", reason.Time(condition.GetChangeTime().AsTime()))
				}})
			}
		}
		for i := 0; i < len(due) && inventory.MassFailure(afflicted, len(s.group.Nodes)); i++ {
			due[i].hold = reason.TooManyToRepair.With("count", strconv.Itoa(afflicted), "group", s.group.ID)
		}
		rule := relapses{free: coincidences}
		for _, repair := range s.d.repair {
			rule.lag = max(rule.lag, repair.After.Duration)
		}
		s.addUnlessRelapsed(due, rule)
	})
}

// firstToRunOut returns the node's bad condition whose allowance ends first, or nil.
func firstToRunOut(n *inventory.Node, rules []config.Repair) (first *plimsollv1.NodeCondition, until time.Time) {
	for _, condition := range n.Wire.GetConditions() {
		for _, rule := range rules {
			if rule.Condition != condition.GetType() || rule.Status != condition.GetStatus() {
				continue
			}
			since := condition.GetChangeTime().AsTime()
			if since.Before(n.Created) {
				since = n.Created
			}
			if end := since.Add(rule.After.Duration); first == nil || end.Before(until) {
				first, until = condition, end
			}
		}
	}
	return first, until
}
