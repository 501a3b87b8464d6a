package reason

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Omissions words what the cost of some groups leaves out, so that a partial cost does not pass for the whole.
func Omissions(groups []*plimsollv1.GroupReport, unmanagedNodes int32) (omitted []string) {
	var unpriced int32
	var unread []string
	for _, g := range groups {
		unpriced += unpricedNodes(g)
		// A group that has been read before counts as it was then.
		if g.GetTargetSize() == 0 && slices.ContainsFunc(g.GetReasons(), GroupUnreadable.Is) {
			unread = append(unread, g.GetId())
		}
	}
	if len(unread) > 0 {
		omitted = append(omitted, excerpt.List(unread, 3)+", which cannot be read")
	}
	if unpriced > 0 {
		omitted = append(omitted, Counted(int(unpriced), "unpriced node(s)"))
	}
	if unmanagedNodes > 0 {
		omitted = append(omitted, Counted(int(unmanagedNodes), "node(s) of no known group"))
	}
	return omitted
}

func unpricedNodes(g *plimsollv1.GroupReport) (count int32) {
	if g.GetCatalogue() == nil && g.HourlyPrice == nil {
		return g.GetTargetSize()
	}
	for _, o := range g.GetCatalogue().GetOfferings() {
		if o.HourlyPrice == nil {
			count += o.GetNodes() + o.GetUpcomingNodes()
		}
	}
	return count
}
