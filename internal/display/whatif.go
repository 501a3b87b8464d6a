package display

import (
	"fmt"
	"slices"
	"strings"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// WhatIf words the plan for a snapshot: the nodes to order and their price, and the pods that no node would take.
func WhatIf(reply *plimsollv1.GetPlanResponse, style Style) string {
	s, report := &sheet{Style: style}, reply.GetReport()
	s.orders(report.GetGroups())
	served := slices.DeleteFunc(slices.Clone(report.GetWaiting()), isBlocked)
	s.section("Pods that get room", s.waitingRows(served))
	s.section("Nodes that could go", s.removalRows(reply.GetPlan().GetRemovals()))
	s.bill(report)
	s.warnings(report.GetWarnings())

	s.remedies = nil
	blocked := Blocked(report)
	for _, w := range blocked {
		s.blank()
		s.linef(bad, "No node for %s (%s): %s.", demandWords(w), demandOwner(w), s.why(w.GetReason()))
		s.list(s.verdictRows(w.GetGroups()))
	}
	if len(blocked) == 0 {
		return s.text.String()
	}
	return s.conclude("A node group that these pods fit.")
}

func (s *sheet) bill(report *plimsollv1.Report) {
	t := report.GetTotals()
	if t.GetHourlyCost() == 0 {
		return
	}
	words := "The cluster costs " + price(t.GetHourlyCost()) + " an hour now" + omissionWords(report)
	if t.GetAddedHourlyCost() > 0 {
		words += ", and " + price(t.GetHourlyCost()+t.GetAddedHourlyCost()) + " with the new nodes"
	}
	if t.GetHourlySaving() > 0 {
		words += ". The nodes that could go would save " + price(t.GetHourlySaving())
	}
	s.blank()
	s.linef(plain, "%s.", words)
}

// Blocked returns the demand that no node would take.
func Blocked(report *plimsollv1.Report) []*plimsollv1.WaitingPods {
	return slices.DeleteFunc(slices.Clone(report.GetWaiting()), func(w *plimsollv1.WaitingPods) bool { return !isBlocked(w) })
}

func isBlocked(w *plimsollv1.WaitingPods) bool {
	return w.GetProspect() == plimsollv1.Prospect_PROSPECT_BLOCKED
}

func (s *sheet) orders(groups []*plimsollv1.GroupReport) {
	rows := []row{{strong, strings.Fields("GROUP NODES SIZE EACH/H ADDED/H")}}
	var nodes, unpriced int32
	var cost float64
	add := func(name, size string, each *float64, count int32) {
		nodes += count
		if each == nil {
			unpriced += count
		} else {
			cost += *each * float64(count)
		}
		rows = append(rows, cells(name, fmt.Sprintf("%+d", count), size, priceOf(each, 1), priceOf(each, count)))
	}
	for _, g := range groups {
		if added := g.GetPlannedSize() - g.GetTargetSize(); added > 0 && g.GetCatalogue() == nil {
			add(g.GetId(), sizeWords(g), g.HourlyPrice, added)
		}
		for _, o := range g.GetCatalogue().GetOfferings() {
			if has := o.GetNodes() + o.GetUpcomingNodes(); o.GetAddedNodes() > 0 {
				add(g.GetId()+": "+choiceWords(o), fmt.Sprintf("%d -> %d", has, has+o.GetAddedNodes()), addedPrice(o), o.GetAddedNodes())
			}
		}
	}
	switch {
	case nodes == 0:
		s.linef(strong, "No node would be ordered.")
		return
	case unpriced == nodes:
		s.linef(strong, "%s would be ordered, at an unknown price.", Count(nodes, "node"))
	case unpriced > 0:
		s.linef(strong, "%s would be ordered, for %s an hour and the unknown price of %d.", Count(nodes, "node"), price(cost), unpriced)
	default:
		s.linef(strong, "%s would be ordered, for %s an hour.", Count(nodes, "node"), price(cost))
	}
	s.blank()
	s.table("", rows)
}
