package display

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// offerings sums up a group's catalogue, and lists what the group has of it.
func (s *sheet) offerings(g *plimsollv1.GroupReport) {
	c := g.GetCatalogue()
	s.heading(tally(fmt.Sprintf("Offerings of %s: %d listed, %d usable", g.GetId(), c.GetListed(), c.GetUsable()), part{c.GetUnavailable(), "unavailable for now"}))
	if len(c.GetOfferings()) == 0 {
		return
	}
	rows := []row{{strong, strings.Fields("OFFERING CAPACITY NODES COMING ORDERED EACH/H COST/H")}}
	for _, o := range c.GetOfferings() {
		rows = append(rows, cells(
			cmp.Or(o.GetId(), "unknown"), o.GetCapacityType(), fmt.Sprint(o.GetNodes()), fmt.Sprint(o.GetUpcomingNodes()), fmt.Sprint(o.GetAddedNodes()),
			priceOf(o.HourlyPrice, 1), priceOf(o.HourlyPrice, o.GetNodes()+o.GetUpcomingNodes()),
		))
	}
	s.list(rows)
}

// groupCost falls back on the price of a node, for a report without a plan, which states no cost.
func groupCost(g *plimsollv1.GroupReport) string {
	if g.HourlyCost != nil {
		return priceOf(g.HourlyCost, 1)
	}
	return priceOf(g.HourlyPrice, g.GetTargetSize())
}

// addedPrice is what one more node adds to the bill. A reservation is paid for already.
func addedPrice(o *plimsollv1.OfferingReport) *float64 {
	if o.GetCapacityType() == cloudprovider.Reserved {
		return new(0.0)
	}
	return o.HourlyPrice
}

func choiceWords(o *plimsollv1.OfferingReport) string {
	if o.GetAlternatives() == 0 {
		return o.GetId()
	}
	return o.GetId() + " (or " + Count(o.GetAlternatives(), "other") + ")"
}

func originWords(node *plimsollv1.NodeReport) string {
	if node.GetOfferingId() == "" {
		return orDash(node.GetGroupId())
	}
	return node.GetGroupId() + ", as " + node.GetOfferingId()
}

func verdictWords(v *plimsollv1.GroupVerdict) string {
	words := wordsOf(v.GetReason())
	if id := v.GetOfferingId(); !strings.Contains(words, id) {
		words = "on " + id + ", " + words
	}
	if others := v.GetUnlistedOfferings(); others > 0 {
		words += "; " + Count(others, "more offering") + " refused for a like cause, and no nearer"
	}
	return words
}
