package scaler

import (
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// predict works out the rises to order nodes for and, if the spec asks, raises the minimum for those that are due.
// A history stays in the status when prediction is turned off, so that turning it on again loses nothing.
func (p *pass) predict() {
	spec := p.scaler.Spec.Prediction
	if spec == nil {
		p.demand = nil
		p.unset(v1alpha1.ConditionPredicting)
		return
	}
	if p.demand == nil {
		if p.demand, p.predictionErr = openDemandRecord(p.status.DemandHistory, p.now); p.predictionErr != nil {
			p.notPredicting("HistoryIsNewer", p.predictionErr.Error())
			return
		}
	}
	p.demand.configure(p.scaler, p.now)
	p.demand.advance(p.now)
	p.status.DemandHistory, p.predictionErr = p.demand.stored, p.demand.specErr

	switch steps := p.demand.outlook.Steps; {
	case !p.isInCharge() || p.isOffBySchedule():
		p.notPredicting("NotScaling", "the metrics do not decide the count at present")
	case slices.ContainsFunc(steps, func(s prediction.Step) bool { return s.Trusted }):
		p.set(v1alpha1.ConditionPredicting, true, "PatternFound", `a method has lately beaten "the same as now"`)
		p.raise(spec)
	case slices.ContainsFunc(steps, func(s prediction.Step) bool { return s.Method != "" }):
		p.notPredicting("NoPattern", `no method has lately been clearly better than "the same as now"`)
	case len(steps) == 0 && p.demand.covered >= prediction.Learning:
		p.notPredicting("NoRecentDemand", fmt.Sprintf("no demand was recorded in the last %.0f minutes", prediction.StaleAfter.Minutes()))
	default:
		p.notPredicting("Learning", fmt.Sprintf("judging a method takes %.0f hours of recent demand, recorded or seeded", prediction.Learning.Hours()))
	}
	p.explained.Steps = p.demand.describe()
}

func (p *pass) notPredicting(reason, message string) {
	p.set(v1alpha1.ConditionPredicting, false, reason, message)
	p.explained = &plimsollv1.Prediction{Summary: "Nothing is predicted: " + message + "."}
}

func (p *pass) raise(spec *v1alpha1.Prediction) {
	var limit *amount.Amount
	if spec.MaxRise != nil {
		parsed, _ := amount.Parse(spec.MaxRise.String()) // The CRD refuses what does not parse.
		limit = &parsed
	}
	p.rises = p.demand.outlook.Rises(p.status.MinReplicas, limit)
	if len(p.rises) == 0 {
		p.explained = &plimsollv1.Prediction{Summary: "Nothing is raised: the next hour should need no more replicas than now, or maxRise is 0."}
		return
	}
	peak := p.rises[len(p.rises)-1]
	summary := fmt.Sprintf("%d replicas should be needed from %s", min(peak.Replicas, p.scaler.Spec.MaxReplicas), peak.Time.In(p.demand.zone).Format("15:04 MST"))
	if peak.Replicas > p.scaler.Spec.MaxReplicas {
		summary += ", or more than maxReplicas allows"
	} else if peak.Capped {
		summary += ", or more than prediction.maxRise allows"
	}
	summary += fmt.Sprintf(". Nodes are ordered one boot and a pod's start of %s ahead.", p.demand.podStart)
	for i, rise := range p.rises {
		p.rises[i].Time, p.rises[i].Replicas = rise.Time.Add(-p.demand.podStart), min(rise.Replicas, p.scaler.Spec.MaxReplicas)
	}
	if due := prediction.Due(p.rises, p.now); spec.Mode == v1alpha1.PredictReplicas && due > p.status.MinReplicas {
		summary += fmt.Sprintf(" The minimum is raised from %d to %d.", p.status.MinReplicas, due)
		p.status.MinReplicas = due
	}
	p.explained = &plimsollv1.Prediction{Summary: summary}
}

// describe words the history, and the best method at a few distances.
func (d *demandRecord) describe() []string {
	lines := []string{fmt.Sprintf("the history covers %.1f days", d.covered.Hours()/24)}
	if len(d.outlook.Steps) > 0 {
		lines[0] += fmt.Sprintf(", and ends with a demand of %.1f replicas", d.outlook.Present)
	}
	for i, step := range d.outlook.Steps {
		ahead := time.Duration(i+1) * prediction.Slot
		if step.Method == "" || (i > 0 && ahead%(15*time.Minute) != 0) {
			continue
		}
		verdict := "not used"
		if step.Trusted {
			verdict = fmt.Sprintf("it expects %.1f, with a margin", step.Demand)
		}
		lines = append(lines, fmt.Sprintf(`%.0f min ahead: the %s has lately erred by %.1f%%, and "the same as now" by %.1f%%; %s`,
			ahead.Minutes(), step.Method, 100*step.Error, 100*step.NaiveError, verdict))
	}
	return lines
}
