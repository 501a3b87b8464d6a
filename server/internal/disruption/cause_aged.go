package disruption

import (
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
)

// agedNodes replaces the nodes that near their group's maxAge.
func agedNodes() cause {
	return rotation(config.CauseAge, func(s *survey) {
		age := maxAge(s.group)
		for i := 0; age > 0 && i < len(s.group.Nodes); i++ {
			n := s.group.Nodes[i]
			// Each starts at its own moment, so that nodes born together do not go together. The last tenth is left for waits.
			const steps = 1009
			early := age / 10 / steps * time.Duration(steps+reason.Digest(n.Name)%steps)
			if deadline := expiry(n); !deadline.IsZero() && s.alarm.DueOrWake(deadline.Add(-early)) {
				s.add(finding{node: n, deadline: deadline, why: func() *plimsollv1.Reason {
					return reason.NodeAged.With("until", reason.Time(deadline), "duration", age.String())
				}})
			}
		}
	})
}

// maxAge is zero for no limit. A node is given at least the time that its successor may take.
func maxAge(g *inventory.Group) time.Duration {
	if g == nil || g.Settings.MaxAge == nil || g.Settings.MaxAge.Duration <= 0 {
		return 0
	}
	return max(g.Settings.MaxAge.Duration, 2*g.Waits.Provision)
}

// expiry returns when a node reaches its group's maxAge, or zero.
func expiry(n *inventory.Node) time.Time {
	if age := maxAge(n.Group()); age > 0 && n.Wire.GetCreateTime() != nil {
		return n.Created.Add(age)
	}
	return time.Time{}
}
