package planner

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// ErrUnknownSubject is wrapped by Report when the cluster has no such pod, node, group or workload.
var ErrUnknownSubject = errors.New("not found")

// Report explains the last plan. It follows a Plan, with no change in between.
func (p *Planner) Report(request *plimsollv1.GetPlanRequest) (*plimsollv1.Report, error) {
	ps := p.explainedPass()
	// The reasons look at timers, and asking for them must not have the planner woken.
	defer func(wake time.Time) { p.wake = wake }(p.wake)
	report := &plimsollv1.Report{Totals: ps.totals(), Warnings: ps.warnings()}
	var err error
	switch subject := request.GetSubject().(type) {
	case *plimsollv1.GetPlanRequest_Pod:
		err = ps.reportPod(report, subject.Pod)
	case *plimsollv1.GetPlanRequest_Node:
		err = ps.reportNode(report, subject.Node)
	case *plimsollv1.GetPlanRequest_Group:
		err = ps.reportGroup(report, subject.Group)
	case *plimsollv1.GetPlanRequest_Workload:
		err = ps.reportWorkload(report, subject.Workload)
	default:
		ps.reportCluster(report, request.GetView() == plimsollv1.PlanView_PLAN_VIEW_FULL)
	}
	if err != nil {
		return nil, err
	}
	return report, nil
}

func (ps *pass) reportCluster(report *plimsollv1.Report, full bool) {
	for _, g := range ps.groups {
		report.Groups = append(report.Groups, ps.groupReport(g))
	}
	report.Waiting, report.Outcomes = ps.waiting(func(*batch) bool { return true }, full), slices.Clone(ps.outcomes)
	for _, node := range ps.model.Nodes() {
		if m := ps.census.member(node); full || ps.fateOf(m).removal != nil || m.state == draining {
			report.Nodes = append(report.Nodes, ps.nodeReport(m))
		}
	}
	if full {
		byWorkload := map[*model.Workload][]*batch{}
		for _, b := range slices.Concat(ps.demand, ps.unserved) {
			byWorkload[b.pods[0].Workload] = append(byWorkload[b.pods[0].Workload], b)
		}
		workloads := slices.DeleteFunc(slices.Collect(ps.model.Workloads()), func(w *model.Workload) bool { return w.Wire == nil })
		model.SortWorkloads(workloads)
		for _, w := range workloads {
			report.Workloads = append(report.Workloads, workloadReport(w, byWorkload[w]))
		}
	}
	ps.measureNodes(report)
}

func (ps *pass) reportNode(report *plimsollv1.Report, name string) error {
	m := ps.memberNamed(name)
	if m == nil {
		return fmt.Errorf("node %q: %w", name, ErrUnknownSubject)
	}
	report.Nodes = []*plimsollv1.NodeReport{ps.nodeReport(m)}
	if g := m.group(); g != nil {
		report.Groups = []*plimsollv1.GroupReport{ps.groupReport(g)}
	}
	report.Outcomes = ps.outcomesWhere(func(o *plimsollv1.Outcome) bool { return o.GetNodeName() == name })
	ps.measureNodes(report)
	return nil
}

func (ps *pass) reportGroup(report *plimsollv1.Report, id string) error {
	g := ps.group(id)
	if g == nil {
		return fmt.Errorf("group %q: %w", id, ErrUnknownSubject)
	}
	report.Groups = []*plimsollv1.GroupReport{ps.groupReport(g)}
	report.Groups[0].Reasons = append(report.Groups[0].Reasons, lessonReasons(g)...)
	for _, m := range g.members {
		report.Nodes = append(report.Nodes, ps.nodeReport(m))
	}
	report.Waiting = ps.waiting(func(b *batch) bool {
		return b.left() > 0 || slices.ContainsFunc(b.landings, func(l landing) bool { return l.node.Group == id })
	}, false)
	report.Outcomes = ps.outcomesWhere(func(o *plimsollv1.Outcome) bool { return o.GetGroupId() == id })
	ps.measureNodes(report)
	return nil
}

func (ps *pass) reportWorkload(report *plimsollv1.Report, key string) error {
	w := ps.model.Workload(key)
	if w == nil {
		return fmt.Errorf("workload %q: %w", key, ErrUnknownSubject)
	}
	owned := func(b *batch) bool { return b.pods[0].Workload == w }
	batches := slices.DeleteFunc(slices.Concat(ps.demand, ps.unserved), func(b *batch) bool { return !owned(b) })
	report.Workloads, report.Waiting = []*plimsollv1.WorkloadReport{workloadReport(w, batches)}, ps.waiting(owned, false)
	return nil
}

func (ps *pass) outcomesWhere(concerns func(*plimsollv1.Outcome) bool) []*plimsollv1.Outcome {
	return slices.DeleteFunc(slices.Clone(ps.outcomes), func(o *plimsollv1.Outcome) bool { return !concerns(o) })
}

var roomCauses = map[plimsollv1.DemandKind]string{
	specified: "they are specified and not yet created",
	forecast:  "the metrics call for them, and only the rate limits hold them back",
	scheduled: "a schedule is about to ask for them",
	headroom:  "they are the workload's headroom",
}

func workloadReport(w *model.Workload, batches []*batch) *plimsollv1.WorkloadReport {
	report := &plimsollv1.WorkloadReport{Workload: w.Wire, ExistingReplicas: wire.Int32(w.Existing), PendingReplicas: wire.Int32(w.Pending)}
	for _, b := range batches {
		switch cause, expected := roomCauses[b.kind]; {
		case !expected:
		case b.blocker != nil:
			report.Reasons = append(report.Reasons, b.blocker)
		default:
			report.Reasons = append(report.Reasons, reason.RoomForReplicas.With("count", number(b.count), "cause", cause))
		}
	}
	if len(report.Reasons) == 0 && !w.IsDaemonSet() {
		report.Reasons = []*plimsollv1.Reason{reason.AllReplicasExist.With("count", number(w.Existing))}
	}
	return report
}

func (ps *pass) totals() *plimsollv1.Totals {
	var upcoming, replicas, waiting int
	var cost, added, saving float64
	priced := false
	for _, g := range ps.groups {
		upcoming += g.upcoming + g.states[starting]
		price, known := g.price()
		cost, added, priced = cost+price*float64(g.target()), added+price*float64(ps.basket.counts[g.index]), priced || known
	}
	for w := range ps.model.Workloads() {
		replicas += int(w.Wire.GetSpecifiedReplicas())
	}
	for _, b := range slices.Concat(ps.demand, ps.unserved) {
		if b.kind == pending {
			waiting += b.count
		}
	}
	for _, c := range ps.timers.Candidates {
		price, _ := c.member.group().price()
		saving += price
	}
	for _, d := range ps.underWay {
		if price, _ := d.group().price(); ps.fateOf(d.member).removal != nil {
			saving += price
		}
	}
	for _, r := range ps.lessons.Replacements {
		saving += r.Saving
	}
	totals := &plimsollv1.Totals{
		Nodes: wire.Int32(ps.census.nodes), UpcomingNodes: wire.Int32(upcoming), DrainingNodes: wire.Int32(len(ps.underWay)),
		Pods: wire.Int32(ps.model.PodCount()), PendingPods: wire.Int32(waiting), Replicas: wire.Int32(replicas),
		UnmanagedNodes: wire.Int32(len(ps.census.strays.members)),
	}
	if priced {
		totals.HourlyCost, totals.AddedHourlyCost, totals.HourlySaving = proto.Float64(cost), proto.Float64(added), proto.Float64(saving)
	}
	return totals
}

func (ps *pass) warnings() (warnings []*plimsollv1.Reason) {
	if ps.census.unhealthy() {
		warnings = append(warnings, ps.unhealthyReason())
	}
	if ps.halt != nil {
		warnings = append(warnings, ps.halt)
	}
	for _, g := range ps.groups {
		warnings = append(warnings, ps.disputes(g)...)
	}
	for _, entry := range ps.settings.Groups {
		// With no groups at all, the fault is the provider's.
		if len(ps.groups) > 0 && !slices.ContainsFunc(ps.groups, func(g *group) bool { return entry.Matches(g.id) }) {
			warnings = append(warnings, reason.SettingsMatchNoGroup.With("match", entry.Match))
		}
	}
	for _, name := range ps.model.DeviceBackedResources() {
		warnings = append(warnings, reason.ExtendedResourceByDRA.With("resource", name))
	}
	if count := ps.model.UnknownKinds(); count > 0 {
		warnings = append(warnings, reason.UnknownObjects.With("count", number(count)))
	}
	return warnings
}

// disputes says what is not believed of the provider's list: a price, and the first few instances that are not deleted.
func (ps *pass) disputes(g *group) (reasons []*plimsollv1.Reason) {
	const named = 3
	if g.doubtedPrice != nil {
		reasons = append(reasons, g.doubtedPrice)
	}
	for _, listed := range g.outside[:min(len(g.outside), named)] {
		reasons = append(reasons, reason.InstanceOutsideTarget.With("group", g.id, "instance", listed.id))
	}
	for _, listed := range g.disputed[:min(len(g.disputed), named)] {
		reasons = append(reasons, disputeReason(listed, ps.census.lookalike(listed, false)))
	}
	return reasons
}
