package display

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// setsListed and keepersListed keep the answer to a few screens.
const setsListed, keepersListed = 10, 8

// Savings words what the cluster costs, what it could cost, and what stands between. With everyNode it also lists each blocker on each node.
func Savings(reply *plimsollv1.GetPlanResponse, everyNode bool, style Style) string {
	s, report := &sheet{Style: style}, reply.GetReport()
	savings := cmp.Or(report.GetSavings(), &plimsollv1.Savings{})
	s.costs(report.GetTotals(), savings)
	// The price file says the same, and what to do.
	s.warnings(slices.DeleteFunc(slices.Clone(report.GetWarnings()), reason.PriceUnknown.Is))

	worthwhile := slices.DeleteFunc(slices.Clone(savings.GetKept()), func(set *plimsollv1.KeptNodes) bool { return set.GetSaving().GetRemovedNodes() == 0 })
	for i, set := range worthwhile[:min(len(worthwhile), setsListed)] {
		s.keptSet(i+1, set)
	}
	s.remarks(savings, worthwhile, everyNode)
	var rows []row
	for _, set := range savings.GetUnderused() {
		for _, keeper := range set.GetKeepers() {
			if blockers := keeper.GetBlockers(); len(blockers) > 0 {
				rows = append(rows, cells(nodesAndCost(set), keeper.GetName(), wordsOf(blockers[0])))
				break
			}
		}
	}
	s.section("Under half full, with no blocker, and needed all the same", rows)
	if everyNode {
		s.keptNodes(savings.GetKept())
	}
	if len(savings.GetUnpricedGroups()) > 0 {
		s.heading("Some groups have no price. Fill this in and pass it to --prices; --print-prices prints it alone.")
		s.blank()
		s.text.WriteString(PriceFile(savings))
	}
	return s.text.String()
}

func (s *sheet) costs(totals *plimsollv1.Totals, savings *plimsollv1.Savings) {
	nodes := Count(totals.GetNodes(), "node")
	if totals == nil || totals.HourlyCost == nil {
		s.linef(strong, "The cluster has %s. No group has a price, so savings are counted in nodes, and no cheaper ones are sought.", nodes)
	} else {
		s.linef(strong, "The cluster has %s and costs %s an hour%s. It could cost %s.", nodes, price(totals.GetHourlyCost()), without(savings.GetOmissions()), price(savings.GetLeastHourlyCost()))
	}
	rows := []row{{strong, []string{"", "COST/H", "HOW"}}}
	if added := totals.GetAddedHourlyCost(); added > 0 {
		rows = append(rows, cells("With what is being ordered", price(totals.GetHourlyCost()+added), "plimsoll status says what for"))
	}
	rows = append(rows,
		cells("Once Plimsoll has shrunk it", priceOf(savings.SettledHourlyCost, 1), savingWords(savings.GetUnblocked())),
		cells("With every blocker cleared too", priceOf(savings.LeastHourlyCost, 1), "beyond that, "+savingWords(savings.GetBlocked())))
	s.blank()
	s.table("", rows)
}

func savingWords(saving *plimsollv1.Saving) string {
	if saving.GetRemovedNodes() == 0 {
		return "no node can go"
	}
	words := Count(saving.GetRemovedNodes(), "node") + " can go"
	if added := saving.GetAddedNodes(); added > 0 {
		words += fmt.Sprintf(" for %d cheaper", added)
	}
	if saving.GetHourly() > 0 {
		words += ", saving " + price(saving.GetHourly()) + " an hour"
	}
	return words
}

func nodesAndCost(set *plimsollv1.KeptNodes) string {
	words := Count(len(set.GetNodes()), "node")
	if set.GetHourlyCost() == 0 {
		return words
	}
	words += ", " + price(set.GetHourlyCost()) + " an hour"
	if slices.ContainsFunc(set.GetNodes(), func(n *plimsollv1.KeptNode) bool { return n.HourlyPrice == nil }) {
		words += " without the unpriced"
	}
	return words
}

func (s *sheet) keptSet(rank int, set *plimsollv1.KeptNodes) {
	var names []string
	for _, keeper := range set.GetKeepers() {
		names = append(names, keeper.GetName())
	}
	s.heading(fmt.Sprintf("%d. %s, kept by %s", rank, nodesAndCost(set), some(names)))
	s.linef(good, "   Once cleared, %s.", savingWords(set.GetSaving()))
	for _, keeper := range set.GetKeepers()[:min(len(names), keepersListed)] {
		indent := "   "
		if len(names) > 1 {
			indent += "  "
			s.linef(plain, "   %s, on %s. If only this is cleared, %s.", keeper.GetName(), Count(keeper.GetNodes(), "node"), savingWords(keeper.GetSaving()))
		}
		for _, blocker := range keeper.GetBlockers() {
			s.linef(plain, "%s- %s.", indent, wordsOf(blocker))
			s.linef(faint, "%s  %s", indent, blocker.GetRemedy())
		}
	}
	if len(names) > keepersListed {
		s.linef(faint, "   and %d more; -o yaml shows all", len(names)-keepersListed)
	}
}

func (s *sheet) remarks(savings *plimsollv1.Savings, worthwhile []*plimsollv1.KeptNodes, everyNode bool) {
	var remarks []string
	if len(worthwhile) > setsListed {
		remarks = append(remarks, fmt.Sprintf("%d more with smaller savings; -o yaml shows all.", len(worthwhile)-setsListed))
	}
	var removed int32
	needed := 0
	for _, set := range savings.GetKept() {
		if removed += set.GetSaving().GetRemovedNodes(); set.GetSaving().GetRemovedNodes() == 0 {
			needed += len(set.GetNodes())
		}
	}
	if removed > savings.GetBlocked().GetRemovedNodes() {
		remarks = append(remarks, "Some of these count on the same free room, so they add up to more than the total.")
	}
	if needed > 0 {
		remarks = append(remarks, fmt.Sprintf("Clearing the blockers on %s would not save anything by itself.", Count(needed, "other node")))
	}
	if len(savings.GetKept()) > 0 && !everyNode {
		remarks = append(remarks, "--nodes lists every blocker on each node.")
	}
	for i, remark := range remarks {
		if i == 0 {
			s.blank()
		}
		s.linef(faint, "%s", remark)
	}
}

// keptNodes is never cut.
func (s *sheet) keptNodes(sets []*plimsollv1.KeptNodes) {
	rows := []row{{strong, []string{"NODE", "GROUP", "PRICE/H", "BLOCKERS"}}}
	for _, set := range sets {
		for _, n := range set.GetNodes() {
			about := []string{n.GetName(), n.GetGroupId(), priceOf(n.HourlyPrice, 1)}
			for _, blocker := range n.GetBlockers() {
				rows = append(rows, row{cells: append(about, wordsOf(blocker))})
				about = []string{"", "", ""}
			}
		}
	}
	if len(rows) > 1 {
		s.blank()
		s.table("", rows)
	}
}

// PriceFile returns the part of a config file that would price the groups that have none. It is valid as it is, and with only some filled in.
func PriceFile(savings *plimsollv1.Savings) string {
	var text strings.Builder
	text.WriteString("# The price of one node for one hour, in any one currency.\nplanning:\n  groups:\n")
	for _, g := range savings.GetUnpricedGroups() {
		about := strings.TrimSuffix(Count(g.GetNodes(), "node")+" of "+g.GetInstanceType(), " of ")
		fmt.Fprintf(&text, "  # %s\n  - match: %s\n    hourlyPrice: \n", Escape(about), strconv.Quote(g.GetId()))
	}
	return text.String()
}
