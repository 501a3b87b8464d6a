package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const scrapeTimeout = 5 * time.Second

var (
	planAge      = describe("plimsoll_plan_age_seconds", "Time since the controller last vouched for the cluster that the plan rests on.")
	waitingPods  = describe("plimsoll_waiting_pods", "Pending pods, by what they can expect.", "prospect")
	longestWait  = describe("plimsoll_longest_wait_seconds", "Age of the oldest pending pod that has a node coming.")
	warnings     = describe("plimsoll_warnings", "Warnings in force.", "code")
	hourlyCost   = describe("plimsoll_hourly_cost", "The groups' targets at their prices.")
	hourlySaving = describe("plimsoll_hourly_saving", "What the removals and replacements in sight would save.")
	groupSize    = describe("plimsoll_group_size", "A group's bounds and target.", "group", "bound")
	groupNodes   = describe("plimsoll_group_nodes", "A group's nodes, by state.", "group", "state")
	readable     = describe("plimsoll_group_readable", "0 while a group cannot be read.", "group")
	backedOff    = describe("plimsoll_group_backed_off", "1 while a group is passed over after a failure.", "group")
	replacements = describe("plimsoll_group_replacements", "A group's nodes that are to be replaced, by cause, and by whether they wait or are under way.", "group", "cause", "stage")
	oldestNode   = describe("plimsoll_group_oldest_node_age_seconds", "Age of a group's oldest node.", "group")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// Plan reads the plan and the groups when it is scraped, and costs nothing in between.
type Plan struct {
	GetPlan func(context.Context, *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error)
	Groups  func() []*plimsollv1.NodeGroup
}

// Describe implements prometheus.Collector.
func (Plan) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{planAge, waitingPods, longestWait, warnings, hourlyCost, hourlySaving, groupSize, groupNodes, readable, backedOff, replacements, oldestNode,
		offerings, shortages, instances} {
		out <- desc
	}
}

// Collect implements prometheus.Collector. Without a plan, only the groups are reported.
func (p Plan) Collect(metrics chan<- prometheus.Metric) {
	out := gauges(metrics)
	for _, g := range p.Groups() {
		out.flag(readable, g.GetError() == nil, g.GetId())
		out.set(groupSize, float64(g.GetMinSize()), g.GetId(), "min")
		out.set(groupSize, float64(g.GetMaxSize()), g.GetId(), "max")
		out.set(groupSize, float64(g.GetTargetSize()), g.GetId(), "target")
		out.catalogue(g)
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	reply, err := p.GetPlan(ctx, &plimsollv1.GetPlanRequest{})
	if err != nil {
		return
	}
	out.set(planAge, reply.GetAge().AsDuration().Seconds())
	out.report(reply.GetReport())
	out.waiting(reply.GetReport().GetWaiting())
}

type gauges chan<- prometheus.Metric

func (out gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (out gauges) flag(desc *prometheus.Desc, on bool, labels ...string) {
	value := 0.0
	if on {
		value = 1
	}
	out.set(desc, value, labels...)
}

func (out gauges) report(report *plimsollv1.Report) {
	if totals := report.GetTotals(); totals != nil && totals.HourlyCost != nil {
		out.set(hourlyCost, totals.GetHourlyCost())
		out.set(hourlySaving, totals.GetHourlySaving())
	}
	for _, g := range report.GetGroups() {
		out.flag(backedOff, g.GetBackoffEndTime() != nil, g.GetId())
		out.set(groupNodes, float64(g.GetReadyNodes()), g.GetId(), "ready")
		out.set(groupNodes, float64(g.GetUpcomingNodes()), g.GetId(), "upcoming")
		out.set(groupNodes, float64(g.GetUnreadyNodes()), g.GetId(), "unready")
		out.set(groupNodes, float64(g.GetDrainingNodes()), g.GetId(), "draining")
		for _, r := range g.GetRotations() {
			out.set(replacements, float64(r.GetWaitingNodes()), g.GetId(), r.GetCause(), "waiting")
			out.set(replacements, float64(r.GetReplacingNodes()), g.GetId(), r.GetCause(), "replacing")
		}
		if oldest := g.GetOldestNodeTime(); oldest != nil {
			out.set(oldestNode, time.Since(oldest.AsTime()).Seconds(), g.GetId())
		}
	}
	byCode := map[string]float64{}
	for _, warning := range report.GetWarnings() {
		byCode[warning.GetCode()]++
	}
	for code, count := range byCode {
		out.set(warnings, count, code)
	}
}

func (out gauges) waiting(waiting []*plimsollv1.WaitingPods) {
	counts := map[plimsollv1.Prospect]float64{
		plimsollv1.Prospect_PROSPECT_FITS: 0, plimsollv1.Prospect_PROSPECT_NODE_COMING: 0, plimsollv1.Prospect_PROSPECT_BLOCKED: 0,
	}
	var longest time.Duration
	for _, pods := range waiting {
		if pods.GetKind() != plimsollv1.DemandKind_DEMAND_KIND_PENDING {
			continue
		}
		counts[pods.GetProspect()] += float64(pods.GetCount())
		if pods.GetSinceTime() != nil && pods.GetProspect() == plimsollv1.Prospect_PROSPECT_NODE_COMING {
			longest = max(longest, time.Since(pods.GetSinceTime().AsTime()))
		}
	}
	for prospect, count := range counts {
		out.set(waitingPods, count, label(prospect.String(), "PROSPECT_"))
	}
	out.set(longestWait, longest.Seconds())
}
