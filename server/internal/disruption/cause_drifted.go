package disruption

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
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
		if len(drifted) == 0 || passive {
			s.d.retries.Clear(stored.CureDrift, g.ID)
		}
		var hold *plimsollv1.Reason
		if len(drifted) > 0 && !passive {
			hold = s.holdOnRelapse(drifted)
		}
		for _, f := range drifted {
			f.hold = hold
			s.add(f)
		}
	})
}

// holdOnRelapse pauses a group's rotation, for longer each time, when a node that has come since it began has
// drifted too. A provider that calls every instance drifted would otherwise have the group replaced without end.
func (s *survey) holdOnRelapse(drifted []finding) *plimsollv1.Reason {
	g, retries, now := s.group, s.d.retries, s.alarm.Now
	record := retries.Get(stored.CureDrift, g.ID)
	switch {
	case record.Action == "":
		retries.Put(stored.Retry{Action: stored.CureDrift, Scope: g.ID, Time: now, Until: now, Expires: now.Add(8 * g.Waits.Memory)})
	case slices.ContainsFunc(drifted, func(f finding) bool { return f.node.Created.After(record.Until) }):
		retries.Fail(stored.Retry{Action: stored.CureDrift, Scope: g.ID, Time: now}, retry.Policy{Pause: g.Waits.Provision, Longest: 8 * g.Waits.Memory, Memory: 8 * g.Waits.Memory})
	}
	record = retries.Get(stored.CureDrift, g.ID)
	s.alarm.WakeAt(record.Expires)
	if !s.alarm.DueOrWake(record.Until) {
		return reason.NewNodesDriftToo.With("group", g.ID, "until", reason.Time(record.Until))
	}
	return nil
}
