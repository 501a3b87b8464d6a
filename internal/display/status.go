package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// staleAfter is three missed heartbeats.
	staleAfter     = 30 * time.Second
	recentOutcomes = 8
)

// Status words a summary: totals, groups, waiting pods, nodes on their way out and recent actions.
func Status(reply *plimsollv1.GetPlanResponse, style Style) string {
	s, report := &sheet{Style: style}, reply.GetReport()
	if reply.GetPlan() == nil && reply.GetAge() == nil {
		return s.withoutPlan(report)
	}
	s.staleness(reply)
	s.totals(report)
	s.groupTable(report.GetGroups())
	s.section("Why the groups have their size", s.groupReasonRows(report.GetGroups()))
	s.section("Waiting", s.waitingRows(report.GetWaiting()))
	s.section("On their way out", s.removalRows(reply.GetPlan().GetRemovals()))
	s.section("Recent actions", s.outcomeRows(report.GetOutcomes()))
	s.warnings(report.GetWarnings())
	return s.text.String()
}

// withoutPlan words what the provider alone tells, after what is missing.
func (s *sheet) withoutPlan(report *plimsollv1.Report) string {
	for _, warning := range report.GetWarnings() {
		s.linef(bad, "Missing: %s.", s.why(warning))
	}
	rows := []row{{strong, strings.Fields("GROUP MODE SIZE BOUNDS COST/H")}}
	for _, g := range report.GetGroups() {
		rows = append(rows, cells(g.GetId(), g.GetMode(), sizeWords(g), boundsWords(g), groupCost(g)))
	}
	if len(rows) > 1 {
		s.blank()
		s.linef(plain, "Cost  %s", costWords(report))
		s.blank()
		s.table("", rows)
	}
	s.section("Why the groups have their size", s.groupReasonRows(report.GetGroups()))
	s.section("Recent actions", s.outcomeRows(report.GetOutcomes()))
	return s.conclude("A controller that is connected, and a provider that answers.")
}

// Stale reports whether the controller has gone, or has been silent for too long to trust the reply.
func Stale(reply *plimsollv1.GetPlanResponse) bool {
	return reply.GetAge().AsDuration() > staleAfter || slices.ContainsFunc(reply.GetReport().GetWarnings(), reason.ControllerAway.Is)
}

func (s *sheet) staleness(reply *plimsollv1.GetPlanResponse) {
	if Stale(reply) {
		s.linef(bad, "No word from the controller for %s: this is the cluster as it was then.", span(reply.GetAge().AsDuration()))
	}
}

func (s *sheet) totals(report *plimsollv1.Report) {
	t := report.GetTotals()
	nodes := tally(fmt.Sprint(t.GetNodes()), part{t.GetUpcomingNodes(), "coming"}, part{t.GetDrainingNodes(), "draining"})
	rows := []row{
		cells("Nodes", nodes),
		cells("Pods", tally(fmt.Sprint(t.GetPods()), part{t.GetPendingPods(), "pending"})),
		cells("Cost", costWords(report)),
	}
	s.table("", rows)
}

type part struct {
	count int32
	words string
}

// tally follows a total with those of its parts that are not zero.
func tally(total string, parts ...part) string {
	for _, p := range parts {
		if p.count > 0 {
			total += fmt.Sprintf(", %d %s", p.count, p.words)
		}
	}
	return total
}

func costWords(report *plimsollv1.Report) string {
	t := report.GetTotals()
	if t == nil || t.HourlyCost == nil {
		return "unknown: no group has a price"
	}
	words := price(t.GetHourlyCost()) + " an hour" + omissionWords(report)
	if t.GetAddedHourlyCost() > 0 {
		words += ", " + price(t.GetAddedHourlyCost()) + " being added"
	}
	if t.GetHourlySaving() > 0 {
		words += ", " + price(t.GetHourlySaving()) + " could be saved"
	}
	return words
}

func omissionWords(report *plimsollv1.Report) string {
	return without(reason.Omissions(report.GetGroups(), report.GetTotals().GetUnmanagedNodes()))
}

// without follows a cost with what it leaves out.
func without(omissions []string) string {
	if len(omissions) == 0 {
		return ""
	}
	return " (without " + strings.Join(omissions, "; ") + ")"
}

func (s *sheet) groupTable(groups []*plimsollv1.GroupReport) {
	s.blank()
	if len(groups) == 0 {
		s.linef(notable, "The provider lists no node groups.")
		return
	}
	rows := []row{{strong, strings.Fields("GROUP MODE SIZE BOUNDS READY COMING UNREADY DRAINING COST/H BACK-OFF")}}
	shown := activeGroups(groups)
	for _, g := range shown {
		r, backoff := row{}, "-"
		if end := g.GetBackoffEndTime(); end != nil {
			r.tone, backoff = notable, span(end.AsTime().Sub(s.Now))
		}
		r.cells = []string{
			g.GetId(), g.GetMode(), sizeWords(g), boundsWords(g),
			fmt.Sprint(g.GetReadyNodes()), fmt.Sprint(g.GetUpcomingNodes()), fmt.Sprint(g.GetUnreadyNodes()),
			fmt.Sprint(g.GetDrainingNodes()), groupCost(g), backoff,
		}
		rows = append(rows, r)
	}
	s.table("", rows)
	if idle := len(groups) - len(shown); idle > 0 {
		s.linef(faint, "and %s; -o yaml shows all", Count(idle, "idle group"))
	}
	for _, g := range shown {
		if g.GetCatalogue() != nil {
			s.offerings(g)
		}
	}
}

// activeGroups leaves out the groups that are empty and have nothing to report, once there are more than a screenful.
func activeGroups(groups []*plimsollv1.GroupReport) []*plimsollv1.GroupReport {
	return slices.DeleteFunc(slices.Clone(groups), func(g *plimsollv1.GroupReport) bool {
		return len(groups) > listLimit && g.GetTargetSize()+g.GetPlannedSize()+g.GetDrainingNodes() == 0 && g.GetCatalogue() == nil &&
			!slices.ContainsFunc(g.GetReasons(), func(r *plimsollv1.Reason) bool { return !reason.SizeFitsDemand.Is(r) })
	})
}

func boundsWords(g *plimsollv1.GroupReport) string {
	return fmt.Sprintf("%d-%d", g.GetMinSize(), g.GetMaxSize())
}

func sizeWords(g *plimsollv1.GroupReport) string {
	if g.GetPlannedSize() == g.GetTargetSize() {
		return fmt.Sprint(g.GetTargetSize())
	}
	return fmt.Sprintf("%d -> %d", g.GetTargetSize(), g.GetPlannedSize())
}

func (s *sheet) groupReasonRows(groups []*plimsollv1.GroupReport) (rows []row) {
	for _, g := range activeGroups(groups) {
		for _, r := range g.GetReasons() {
			rows = append(rows, cells(g.GetId(), s.why(r)))
		}
	}
	return rows
}

func (s *sheet) waitingRows(waiting []*plimsollv1.WaitingPods) (rows []row) {
	for _, w := range waiting {
		r := cells(demandWords(w), demandOwner(w), s.why(w.GetReason()))
		if isBlocked(w) {
			r.tone = bad
		}
		rows = append(rows, r)
	}
	return rows
}

var demandNouns = map[plimsollv1.DemandKind]string{
	plimsollv1.DemandKind_DEMAND_KIND_SPECIFIED: "new replica",
	plimsollv1.DemandKind_DEMAND_KIND_FORECAST:  "forecast replica",
	plimsollv1.DemandKind_DEMAND_KIND_SCHEDULED: "scheduled replica",
	plimsollv1.DemandKind_DEMAND_KIND_PREDICTED: "predicted replica",
	plimsollv1.DemandKind_DEMAND_KIND_DISPLACED: "displaced pod",
	plimsollv1.DemandKind_DEMAND_KIND_REQUESTED: "requested pod",
	plimsollv1.DemandKind_DEMAND_KIND_BOOKED:    "booked pod",
}

func demandWords(w *plimsollv1.WaitingPods) string {
	if w.GetKind() == plimsollv1.DemandKind_DEMAND_KIND_HEADROOM {
		return fmt.Sprintf("headroom for %d", w.GetCount())
	}
	return Count(w.GetCount(), cmp.Or(demandNouns[w.GetKind()], "pod"))
}

func demandOwner(w *plimsollv1.WaitingPods) string {
	if w.GetWorkload() != "" || len(w.GetPods()) == 0 {
		return orDash(w.GetWorkload())
	}
	if w.GetCount() > 1 {
		return w.GetPods()[0] + " and others"
	}
	return w.GetPods()[0]
}

func (s *sheet) removalRows(removals []*plimsollv1.Removal) (rows []row) {
	for _, r := range removals {
		stage := "waiting its turn"
		switch {
		case r.GetStage() == plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN:
			stage = "draining"
		case r.GetStage() == plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE:
			stage = "being deleted"
		case r.GetDueTime().AsTime().After(s.Now):
			stage = "due " + s.due(r.GetDueTime().AsTime())
		}
		rows = append(rows, cells(cmp.Or(r.GetNodeName(), r.GetInstanceId()), stage, s.why(r.GetReason())))
	}
	return rows
}

func (s *sheet) outcomeRows(outcomes []*plimsollv1.Outcome) (rows []row) {
	for _, o := range outcomes[:min(len(outcomes), recentOutcomes)] {
		rows = append(rows, s.outcomeRow(o, s.ago(o.GetTime().AsTime())))
	}
	return rows
}

func (s *sheet) outcomeRow(o *plimsollv1.Outcome, when string) (r row) {
	// What was done needs no remedy.
	words := wordsOf(o.GetReason())
	if result := o.GetResult(); result == plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED || result == plimsollv1.OutcomeResult_OUTCOME_RESULT_VETOED {
		r.tone, words = bad, s.why(o.GetReason())
	}
	if o.GetRepeats() > 0 {
		words += fmt.Sprintf(" (%d times in %s)", o.GetRepeats()+1, span(o.GetTime().AsTime().Sub(o.GetFirstTime().AsTime())))
	}
	r.cells = []string{
		when, enumWords(o.GetAction(), "ACTION_") + " " + cmp.Or(o.GetNodeName(), o.GetInstanceId(), o.GetGroupId()),
		enumWords(o.GetResult(), "OUTCOME_RESULT_"), words,
	}
	return r
}

func (s *sheet) warnings(warnings []*plimsollv1.Reason) {
	var rows []row
	for _, w := range warnings {
		rows = append(rows, row{notable, []string{strings.TrimSpace(wordsOf(w) + ". " + w.GetRemedy())}})
	}
	s.section("Warnings", rows)
}
