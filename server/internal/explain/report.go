// Package explain words a finished pass, on demand. It keeps nothing from one pass to the next.
package explain

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/demand"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/disruption"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// ErrUnknownSubject is wrapped by Report when the cluster has no such pod, node, group or workload.
var ErrUnknownSubject = errors.New("not found")

// Pass is a finished pass. Explaining it changes none of its parts, and sets no alarm.
type Pass struct {
	Now        time.Time
	Model      *model.Model
	Inventory  *inventory.Inventory
	Demand     *demand.Demand
	Growth     *inventory.Growth
	Resizes    []*plimsollv1.Resize
	Disruption *disruption.Pass
	// Settings are the config file's entries for groups.
	Settings []config.Group
	// Outcomes are the latest, the newest first.
	Outcomes []*plimsollv1.Outcome

	blockages map[*placement.Batch]blockage
}

// Report answers a question. It follows AskWhatIf, and needs the model to be the real cluster again.
func (p *Pass) Report(request *plimsollv1.GetPlanRequest) (*plimsollv1.Report, error) {
	report := &plimsollv1.Report{Totals: p.totals(), Warnings: p.warnings()}
	var err error
	switch subject := request.GetSubject().(type) {
	case *plimsollv1.GetPlanRequest_Pod:
		err = p.reportPod(report, subject.Pod)
	case *plimsollv1.GetPlanRequest_Node:
		err = p.reportNode(report, subject.Node)
	case *plimsollv1.GetPlanRequest_Group:
		err = p.reportGroup(report, subject.Group)
	case *plimsollv1.GetPlanRequest_Workload:
		err = p.reportWorkload(report, subject.Workload)
	default:
		p.reportCluster(report, request.GetView() == plimsollv1.PlanView_PLAN_VIEW_FULL)
	}
	if err != nil {
		return nil, err
	}
	p.measureNodes(report)
	return report, nil
}

func (p *Pass) reportCluster(report *plimsollv1.Report, full bool) {
	report.Groups = p.groupReports()
	report.Waiting, report.Outcomes = p.waiting(func(*placement.Batch) bool { return true }, full), slices.Clone(p.Outcomes)
	for _, node := range p.Model.Nodes() {
		if n := p.Inventory.Node(node); full || p.Disruption.Fate(n).Removal != nil || n.State == inventory.Draining {
			report.Nodes = append(report.Nodes, p.nodeReport(n))
		}
	}
	if full {
		byWorkload := map[*model.Workload][]*placement.Batch{}
		for _, b := range p.Demand.All() {
			byWorkload[b.Pods[0].Workload] = append(byWorkload[b.Pods[0].Workload], b)
		}
		workloads := slices.DeleteFunc(slices.Collect(p.Model.Workloads()), func(w *model.Workload) bool { return w.Wire == nil })
		model.SortWorkloads(workloads)
		for _, w := range workloads {
			report.Workloads = append(report.Workloads, p.workloadReport(w, byWorkload[w]))
		}
	}
}

func (p *Pass) reportNode(report *plimsollv1.Report, name string) error {
	n := p.Inventory.NodeNamed(name)
	if n == nil {
		return fmt.Errorf("node %q: %w", name, ErrUnknownSubject)
	}
	report.Nodes = []*plimsollv1.NodeReport{p.nodeReport(n)}
	if g := n.Group(); g != nil {
		report.Groups = []*plimsollv1.GroupReport{p.groupReport(g)}
	}
	report.Outcomes = p.outcomesWhere(func(o *plimsollv1.Outcome) bool { return o.GetNodeName() == name })
	return nil
}

func (p *Pass) reportGroup(report *plimsollv1.Report, id string) error {
	g := p.Inventory.Group(id)
	if g == nil {
		return fmt.Errorf("group %q: %w", id, ErrUnknownSubject)
	}
	report.Groups = []*plimsollv1.GroupReport{p.groupReport(g)}
	report.Groups[0].Reasons = append(report.Groups[0].Reasons, lessonReasons(g)...)
	for _, n := range g.Nodes {
		report.Nodes = append(report.Nodes, p.nodeReport(n))
	}
	report.Waiting = p.waiting(func(b *placement.Batch) bool {
		return b.Left() > 0 || slices.ContainsFunc(b.Landings, func(l placement.Landing) bool { return l.Node.GroupID == id })
	}, false)
	report.Outcomes = p.outcomesWhere(func(o *plimsollv1.Outcome) bool { return o.GetGroupId() == id })
	return nil
}

func (p *Pass) reportWorkload(report *plimsollv1.Report, key string) error {
	w := p.Model.Workload(key)
	if w == nil {
		return fmt.Errorf("workload %q: %w", key, ErrUnknownSubject)
	}
	owned := func(b *placement.Batch) bool { return b.Pods[0].Workload == w }
	batches := slices.DeleteFunc(p.Demand.All(), func(b *placement.Batch) bool { return !owned(b) })
	report.Workloads, report.Waiting = []*plimsollv1.WorkloadReport{p.workloadReport(w, batches)}, p.waiting(owned, false)
	return nil
}

func (p *Pass) outcomesWhere(concerns func(*plimsollv1.Outcome) bool) []*plimsollv1.Outcome {
	return slices.DeleteFunc(slices.Clone(p.Outcomes), func(o *plimsollv1.Outcome) bool { return !concerns(o) })
}

var roomCauses = map[plimsollv1.DemandKind]string{
	placement.Specified: "they are specified and not yet created",
	placement.Forecast:  "the metrics call for them, and only the rate limits hold them back",
	placement.Scheduled: "a schedule is about to ask for them",
	placement.Predicted: "earlier days or weeks needed them at this time",
	placement.Headroom:  "they are the workload's headroom",
}

func (p *Pass) workloadReport(w *model.Workload, batches []*placement.Batch) *plimsollv1.WorkloadReport {
	report := &plimsollv1.WorkloadReport{Workload: w.Wire, ExistingReplicas: wire.Int32(w.Existing), PendingReplicas: wire.Int32(w.Pending)}
	if answer := p.Demand.Answered(w); answer != nil {
		report.Reasons = []*plimsollv1.Reason{answer}
		return report
	}
	for _, b := range batches {
		switch cause, expected := roomCauses[b.Kind]; {
		case !expected:
		case b.Blocker != nil:
			report.Reasons = append(report.Reasons, b.Blocker)
		default:
			report.Reasons = append(report.Reasons, reason.RoomForReplicas.With("count", strconv.Itoa(b.Count), "cause", cause))
		}
	}
	if len(report.Reasons) == 0 && !w.IsDaemonSet() {
		report.Reasons = []*plimsollv1.Reason{reason.AllReplicasExist.With("count", strconv.Itoa(w.Existing))}
	}
	return report
}
