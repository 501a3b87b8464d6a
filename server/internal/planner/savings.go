package planner

import plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"

// Savings estimates what the cluster could do without, and names what keeps the rest. It follows a Plan, with no change
// in between. It takes as long as several searches, so it is for a planner of a snapshot and not for the live one.
func (p *Planner) Savings() *plimsollv1.Savings {
	defer p.endPass()
	return p.standingPass().Savings()
}
