package plannertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Ledger is what has happened in a world.
type Ledger struct {
	// Nominated counts the nominations that the controller has written.
	Nominated int
	Plans     int
	// Orders holds every attempt to grow a group, and Bought the nodes of those that were accepted.
	Orders []Order
	Bought map[string]int
	Drains []Drain
	// MostDrains is the most nodes that had pods to evict at once.
	MostDrains int
	GivenBack  int
	// Marked counts, by node, how often the soft taint was set.
	Marked map[string]int
	// Lost names the pods whose work an eviction threw away: those of Jobs, those with no controller, and those that forbid it.
	Lost []string
	// Evicted counts evictions by app.
	Evicted map[string]int
	// Surges counts the pods that were set aside, and Overridden those that were deleted despite their disruption budget.
	Surges, Overridden int
	// Deleted names the machines that were deleted, and Unused those among them that registered and never ran a pod.
	Deleted, Unused []string

	NodeHours, Cost float64
	// Waited sums the time that pods spent without a node.
	Waited time.Duration
	// LongestWait is the longest that a pod has waited while some group could run it. It is timed only under a Patience.
	LongestWait time.Duration
}

// Order is an attempt to grow a group.
type Order struct {
	Time   time.Time
	Group  string
	Reason *plimsollv1.Reason
	// Machines names the instances that it created.
	Machines []string
}

// Drain is the start of a drain.
type Drain struct {
	Time time.Time
	Node string
	Pods int
	// Code is that of its reason.
	Code string
}

// Actions returns the number of orders, drains and deletions so far.
func (l *Ledger) Actions() int { return len(l.Orders) + len(l.Drains) + len(l.Deleted) }

func (w *World) bill(d time.Duration) {
	for _, p := range w.pools {
		hours := float64(len(p.machines)) * d.Hours()
		w.NodeHours += hours
		w.Cost += hours * p.Price
		for _, m := range p.machines {
			w.Cost += d.Hours() * m.price
		}
	}
	w.Waited += time.Duration(w.Pending()) * d
}

// Pending returns the number of pods without a node.
func (w *World) Pending() int {
	pending := 0
	for _, d := range w.apps {
		pending += count(d.pods, (*replica).waiting)
	}
	return pending
}

// Spread returns the number of an app's running pods for each value of a node label.
func (w *World) Spread(app, label string) map[string]int {
	counts := map[string]int{}
	for _, r := range w.app(app).pods {
		if r.running() {
			counts[r.host.node.Labels[label]]++
		}
	}
	return counts
}

// Sizes are target sizes by group. A group that is left out has none.
type Sizes map[string]int

// Sizes returns the groups' targets.
func (w *World) Sizes() Sizes {
	sizes := Sizes{}
	for _, p := range w.pools {
		if p.target > 0 {
			sizes[p.ID] = int(p.target)
		}
	}
	return sizes
}

// WantSizes ends the test unless the groups have these targets.
func (w *World) WantSizes(want Sizes) {
	w.t.Helper()
	if got := w.Sizes(); !maps.Equal(got, want) {
		w.t.Fatalf("at %s the targets are %v, want %v\n%s", w.Now.Sub(Epoch), got, want, w.describe())
	}
}

// Want ends the test unless a count is as expected.
func (w *World) Want(what string, got, want int) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("at %s, %s: %d, want %d\n%s", w.Now.Sub(Epoch), what, got, want, w.describe())
	}
}

// WantNone ends the test unless a list is empty.
func (w *World) WantNone(what string, names []string) {
	w.t.Helper()
	if len(names) > 0 {
		w.t.Fatalf("at %s, %s: %v, want none\n%s", w.Now.Sub(Epoch), what, names, w.describe())
	}
}

// WantStill is WantRest, and also ends the test if a node is marked for removal meanwhile.
func (w *World) WantStill(d time.Duration) {
	w.t.Helper()
	before := maps.Clone(w.Marked)
	w.WantRest(d)
	w.WantNone("nodes marked while nothing should happen", slices.DeleteFunc(sortedKeys(w.Marked), func(name string) bool { return w.Marked[name] == before[name] }))
}

// WantRest lets time pass, and ends the test if anything is ordered, drained, deleted or cancelled meanwhile.
func (w *World) WantRest(d time.Duration) {
	w.t.Helper()
	actions, sizes := w.Actions(), w.Sizes()
	w.Run(d)
	w.Want("actions while nothing should happen", w.Actions()-actions, 0)
	w.WantSizes(sizes)
}

// WantReason ends the test unless the full report gives a reason of that kind, and returns it.
func (w *World) WantReason(kind *reason.Kind) *plimsollv1.Reason {
	w.t.Helper()
	reasons := Reasons(w.Report())
	at := slices.IndexFunc(reasons, kind.Is)
	if at < 0 {
		w.t.Fatalf("at %s the report lacks %s\n%s", w.Now.Sub(Epoch), kind.Code, w.describe())
	}
	return reasons[at]
}

// Report returns the full report on the latest plan, having checked that every verdict in it has its reason.
func (w *World) Report() *plimsollv1.Report {
	w.t.Helper()
	report, err := w.Planner.Report(&plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL})
	if err != nil {
		w.t.Fatalf("Report: %v", err)
	}
	for _, given := range Reasons(report) {
		if fault := reasonFault(given); fault != "" {
			w.t.Fatalf("a verdict is unexplained: %v\nin %v", given, report)
		}
	}
	return report
}

// Reasons returns every reason in a report, with nil for each that should be there and is not.
func Reasons(report *plimsollv1.Report) []*plimsollv1.Reason {
	reasons := slices.Clone(report.GetWarnings())
	for _, group := range report.GetGroups() {
		if reasons = append(reasons, group.GetReasons()...); len(group.GetReasons()) == 0 {
			reasons = append(reasons, nil)
		}
	}
	for _, waiting := range report.GetWaiting() {
		reasons = append(reasons, waiting.GetReason())
		for _, verdict := range waiting.GetGroups() {
			reasons = append(reasons, verdict.GetReason())
		}
	}
	for _, node := range report.GetNodes() {
		reasons = append(reasons, node.GetReason())
	}
	for _, workload := range report.GetWorkloads() {
		reasons = append(reasons, workload.GetReasons()...)
	}
	return reasons
}

// describe gives the planner's own account, for a failure message.
func (w *World) describe() string {
	var text strings.Builder
	report, _ := w.Planner.Report(&plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL})
	for _, node := range report.GetNodes() {
		fmt.Fprintf(&text, "%s (%d pods, %.0f%% CPU): %s\n", node.GetName(), node.GetPods(), 100*node.GetCpuShare(), node.GetReason().GetMessage())
	}
	for _, waiting := range report.GetWaiting() {
		fmt.Fprintf(&text, "%d %s of %s: %s\n", waiting.GetCount(), waiting.GetKind(), waiting.GetWorkload(), waiting.GetReason().GetMessage())
	}
	for _, given := range Reasons(&plimsollv1.Report{Groups: report.GetGroups(), Warnings: report.GetWarnings()}) {
		fmt.Fprintln(&text, given.GetMessage())
	}
	return text.String()
}
