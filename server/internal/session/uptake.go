package session

import (
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// longestUptake is how long a plan's orders may take to show. Each call may first wait two seconds for a read of its provider.
const longestUptake = 3 * time.Second

// uptake holds, by group, the orders of the last plan that the groups do not show yet.
//
// They are one purchase, made in a call for each group, and a revision guards only its own group. A plan that saw some of
// them, or none, could choose other groups for the same pods, and both would be bought. So the next plan waits for them.
type uptake map[string]awaitedOrder

type awaitedOrder struct {
	revision string
	until    time.Time
}

// after returns what is awaited once a plan has been sent. An order that the controller has let pass is not waited for twice.
func (u uptake) after(plan *plimsollv1.Plan, now time.Time) uptake {
	next := uptake{}
	for _, resize := range plan.GetResizes() {
		order, known := u[resize.GetGroupId()]
		if !known || order.revision != resize.GetExpectedRevision() {
			order = awaitedOrder{resize.GetExpectedRevision(), now.Add(longestUptake)}
		}
		if resize.GetTargetSize() > resize.GetFromSize() {
			next[resize.GetGroupId()] = order
		}
	}
	return next
}

// review drops the orders whose groups have moved on, as they have been made or no longer can be.
func (u uptake) review(groups []*plimsollv1.NodeGroup) {
	for _, g := range groups {
		if order, known := u[g.GetId()]; known && order.revision != g.GetRevision() {
			delete(u, g.GetId())
		}
	}
}

// end returns when the wait is over at the latest, or zero if there is none.
func (u uptake) end() (last time.Time) {
	for _, order := range u {
		if order.until.After(last) {
			last = order.until
		}
	}
	return last
}
