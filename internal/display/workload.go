package display

import (
	"fmt"
	"slices"
	"strings"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func (s *sheet) workload(key string, report *plimsollv1.Report) string {
	for _, w := range report.GetWorkloads() {
		if w.GetWorkload().GetKey() == key {
			s.replicas(w)
		}
	}
	waiting := slices.DeleteFunc(slices.Clone(report.GetWaiting()), func(w *plimsollv1.WaitingPods) bool { return w.GetWorkload() != key })
	s.section("Waiting", s.waitingRows(waiting))
	for _, w := range waiting {
		s.section("A new node for "+demandWords(w)+", group by group", s.verdictRows(w.GetGroups()))
	}
	s.actions(report.GetOutcomes())
	return s.conclude("A change in its metrics or its spec.")
}

func (s *sheet) replicas(report *plimsollv1.WorkloadReport) {
	w := report.GetWorkload()
	pods := tally(Count(report.GetExistingReplicas(), "pod"), part{report.GetPendingReplicas(), "of them pending"})
	switch {
	case strings.HasPrefix(w.GetKey(), "DaemonSet/"):
		s.linef(strong, "%s has %s.", w.GetKey(), pods)
		s.linef(plain, "Why: it runs one on each node that it matches.")
		s.suggest("Change its node selector, affinity or tolerations.")
		return
	case w.GetCapacityRequest() != nil:
		s.linef(strong, "%s asks for room ahead of its pods.", w.GetKey())
	default:
		s.linef(strong, "%s asks for %s and has %s.", w.GetKey(), Count(w.GetSpecifiedReplicas(), "replica"), pods)
		s.scaler(w.GetScaler())
	}
	var rows []row
	for _, r := range report.GetReasons() {
		rows = append(rows, cells(s.why(r)))
	}
	s.section("Room for replicas to come", rows)
}

func (s *sheet) scaler(scaler *plimsollv1.Scaler) {
	if scaler == nil {
		s.linef(plain, "Why: its spec says so, and no WorkloadScaler or HPA is known to target it.")
		s.suggest("Change its spec, or give it a WorkloadScaler.")
		return
	}
	if scaler.GetForeignHpa() {
		s.foreignHPA(scaler)
		return
	}
	decider := "the backend decides"
	if scaler.GetDecider() == "HPA" {
		decider = "the stock HPA decides, and the calculation below forecasts it"
	}
	s.linef(plain, "WorkloadScaler %s keeps it between %d and %d; %s.", scaler.GetName(), scaler.GetMinReplicas(), scaler.GetMaxReplicas(), decider)
	if obstacle := scaler.GetObstacle(); obstacle != "" {
		s.linef(bad, "The scaler is held up: %s", obstacle)
		s.suggest("Clear what holds the scaler up; kubectl describe workloadscaler " + scaler.GetName() + " shows its conditions.")
	}
	s.decision(scaler.GetDecision())
	if prediction := scaler.GetPrediction(); prediction != nil {
		s.section("Prediction", stepRows(append([]string{prediction.GetSummary()}, prediction.GetSteps()...)))
	}
}

func (s *sheet) foreignHPA(hpa *plimsollv1.Scaler) {
	s.linef(plain, "HPA %s keeps it between %d and %d; Plimsoll only reads its status.", hpa.GetName(), hpa.GetMinReplicas(), hpa.GetMaxReplicas())
	if obstacle := hpa.GetObstacle(); obstacle != "" {
		s.linef(plain, "There is no forecast: %s", obstacle)
		s.suggest("A change in the HPA; kubectl describe hpa " + hpa.GetName() + " shows its annotations and conditions.")
		return
	}
	s.decision(hpa.GetDecision())
}

func (s *sheet) decision(decision *plimsollv1.GetDesiredReplicasResponse) {
	if decision == nil {
		s.linef(plain, "No count has been calculated yet.")
		return
	}
	s.linef(plain, "Why: %s", decision.GetSummary())
	for _, metric := range decision.GetMetrics() {
		s.metric(metric)
	}
	s.section("From the metrics to the count", stepRows(decision.GetSteps()))
	s.suggest(decision.GetRemedy())
}

func (s *sheet) metric(metric *plimsollv1.MetricResult) {
	title := fmt.Sprintf("Metric %s: %s against a target of %s", metric.GetName(), orDash(metric.GetCurrent()), metric.GetTarget())
	rows := stepRows(metric.GetSteps())
	if failure := metric.GetFailure(); failure != "" {
		title = "Metric " + metric.GetName() + ": failing"
		rows = append([]row{{bad, []string{failure}}}, rows...)
	}
	if metric.ProposedReplicas != nil {
		title += ", calls for " + Count(metric.GetProposedReplicas(), "replica")
	}
	s.heading(title)
	s.list(rows)
}

func stepRows(steps []string) (rows []row) {
	for _, step := range steps {
		rows = append(rows, cells(step))
	}
	return rows
}
