package disruption

import (
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// driftedNodes finds the nodes that differ from what their group would launch now, and replaces them where that is turned on.
func driftedNodes() cause {
	return rotation(config.CauseDrift, func(s *survey) {
		g := s.group
		passive := !ptr.Deref(g.Settings.ReplaceDrifted, false)
		var drifted []finding
		for _, n := range g.Nodes {
			if detail := n.Drift(); detail != "" {
				drifted = append(drifted, finding{node: n, passive: passive, why: func() *plimsollv1.Reason { return reason.NodeDrifted.With("detail", detail) }})
			}
		}
		if !passive {
			s.addUnlessRelapsed(drifted, relapses{})
			return
		}
		for _, f := range drifted {
			s.add(f)
		}
	})
}
