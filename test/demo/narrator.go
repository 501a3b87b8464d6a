package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

// An act sets the load, and ends when the cluster has settled.
type act struct {
	title    string
	cores    string
	replicas int32
	// interrupts has the cloud take a node back. The act goes on until it has gone.
	interrupts bool
	// saves has the cloud bring out a cheaper type. The act goes on until the cluster costs less than after the first.
	saves bool
}

var acts = []act{
	{title: "A quiet shop: its pods use 1 core, and each asks for 1 with a target of 50%.", cores: "1", replicas: 2},
	{title: "The load rises to 14 cores.", cores: "14", replicas: 28},
	{title: "The cloud takes a spot machine back, with two minutes' notice.", cores: "14", replicas: 28, interrupts: true},
	{title: "The load falls to 1 core, and the cloud brings out a cheaper type.", cores: "1", replicas: 2, saves: true},
}

const (
	longestAct = 3 * time.Minute
	pause      = 200 * time.Millisecond
)

// A narrator prints what has changed in the backend's report.
type narrator struct {
	out   io.Writer
	stage *stage
	began time.Time
	// latest holds the last line on each topic, and told the outcomes that have been printed.
	latest map[string]string
	told   map[string]bool
	// settled holds the report at the end of each act so far.
	settled []*plimsollv1.Report
}

func newNarrator(out io.Writer, s *stage) *narrator {
	return &narrator{out: out, stage: s, began: time.Now(), latest: map[string]string{}, told: map[string]bool{}}
}

func (n *narrator) play(ctx context.Context, a act) (err error) {
	fmt.Fprintf(n.out, "\n%s\n", a.title)
	n.stage.cluster.Metrics.SetLoad("default", "app=shop", cluster.Usage{CPU: a.cores})
	ctx, cancel := context.WithTimeout(ctx, longestAct)
	defer cancel()
	var doomed string
	if a.interrupts {
		doomed, err = n.stage.takeBack(n.settled[len(n.settled)-1])
	} else if a.saves {
		err = n.stage.addCheaperType()
	}
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		report, err := n.tell(ctx)
		if err != nil {
			return err
		}
		lingers := slices.ContainsFunc(report.GetNodes(), func(node *plimsollv1.NodeReport) bool { return node.GetName() == doomed })
		if !a.over(report) || lingers || a.saves && cost(report) >= cost(n.settled[0]) {
			continue
		}
		if a.saves {
			before := cost(n.settled[len(n.settled)-1])
			n.say("saving", fmt.Sprintf("the bill has fallen from %.2f to %.2f an hour", before, cost(report)))
		}
		n.settled = append(n.settled, report)
		return nil
	}
	return errors.New("the cluster did not settle")
}

func cost(report *plimsollv1.Report) float64 { return report.GetTotals().GetHourlyCost() }

func (a act) over(report *plimsollv1.Report) bool {
	t := report.GetTotals()
	decided := slices.ContainsFunc(report.GetWorkloads(), func(w *plimsollv1.WorkloadReport) bool {
		return decision(w).GetDesiredReplicas() == a.replicas
	})
	return decided && t.GetReplicas() == a.replicas && t.GetPods() == a.replicas &&
		t.GetPendingPods()+t.GetUpcomingNodes()+t.GetDrainingNodes() == 0
}

// decision returns a scaler's latest calculation, once its pods have metrics.
func decision(w *plimsollv1.WorkloadReport) *plimsollv1.GetDesiredReplicasResponse {
	made := w.Workload.GetScaler().GetDecision()
	if slices.ContainsFunc(made.GetMetrics(), func(m *plimsollv1.MetricResult) bool { return m.Failure != "" }) {
		return nil
	}
	return made
}

// tell waits a moment and prints the news. The report is nil until the controller has connected.
func (n *narrator) tell(ctx context.Context) (*plimsollv1.Report, error) {
	time.Sleep(pause)
	reply, _ := n.stage.backend.GetPlan(ctx, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL})
	report := reply.GetReport()
	if report == nil {
		return nil, n.stage.alive()
	}
	for _, w := range report.Workloads {
		if summary := decision(w).GetSummary(); summary != "" {
			n.update(w.Workload.Key, "replicas", summary)
		}
	}
	for _, outcome := range slices.Backward(report.Outcomes) {
		if key := outcome.String(); !n.told[key] {
			n.told[key] = true
			n.say(headline(outcome), cmp.Or(outcome.NodeName, outcome.InstanceId, outcome.GroupId)+": "+outcome.Reason.GetMessage())
		}
	}
	n.update("", "cluster", overview(report))
	return report, n.stage.alive()
}

func (n *narrator) update(topic, label, text string) {
	if n.latest[topic] != text {
		n.latest[topic] = text
		n.say(label, text)
	}
}

func (n *narrator) say(label, text string) {
	fmt.Fprintf(n.out, "%4.0fs  %-8s  %s\n", time.Since(n.began).Seconds(), label, display.Escape(text))
}

func headline(outcome *plimsollv1.Outcome) string {
	action := strings.TrimPrefix(outcome.Action.String(), "ACTION_")
	if outcome.Result != plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE {
		action += " " + strings.TrimPrefix(outcome.Result.String(), "OUTCOME_RESULT_")
	}
	return action
}

func overview(report *plimsollv1.Report) string {
	var kinds []string
	for _, group := range report.Groups {
		for _, offering := range group.GetCatalogue().GetOfferings() {
			if offering.Nodes > 0 {
				kinds = append(kinds, fmt.Sprint(offering.Nodes, " ", offering.Id))
			}
		}
	}
	slices.Sort(kinds)
	// A pod that has room is pending only for the moment that the scheduler takes.
	var pending int32
	for _, w := range report.Waiting {
		if w.Kind == plimsollv1.DemandKind_DEMAND_KIND_PENDING && w.Prospect != plimsollv1.Prospect_PROSPECT_FITS {
			pending += w.Count
		}
	}
	t := report.Totals
	return fmt.Sprintf("replicas %d, pending pods %d | nodes %d (%s), coming %d, draining %d | %.2f an hour",
		t.Replicas, pending, t.Nodes, cmp.Or(strings.Join(kinds, ", "), "none"), t.UpcomingNodes, t.DrainingNodes, t.GetHourlyCost())
}
