package disruption

import (
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// requestedNodes replaces the nodes that a user has annotated.
func requestedNodes() cause {
	return rotation(config.CauseRequest, func(s *survey) {
		var due []finding
		for _, n := range s.group.Nodes {
			if n.Requested {
				due = append(due, finding{node: n, why: func() *plimsollv1.Reason { return reason.ReplacementRequested.With() }})
			}
		}
		s.addUnlessRelapsed(due, relapses{free: coincidences})
	})
}
