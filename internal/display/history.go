package display

import (
	"slices"
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// History words the outcomes since a time, the latest last as in a log. It is never cut, and says how far back it knows.
func History(reply *plimsollv1.GetPlanResponse, since time.Time, style Style) string {
	s, report := &sheet{Style: style}, reply.GetReport()
	start := report.GetHistoryStartTime()
	switch {
	case start == nil:
		s.linef(notable, "The history is unknown until a controller connects, other than in a dry run.")
		return s.text.String()
	case start.AsTime().After(since):
		since = start.AsTime()
		s.linef(faint, "The history begins at %s.", s.clock(since))
	}
	if len(report.GetOutcomes()) == 0 {
		s.linef(plain, "No action since %s.", s.clock(since))
		return s.text.String()
	}
	rows := []row{{strong, []string{"TIME", "ACTION", "RESULT", "WHY"}}}
	for _, outcome := range slices.Backward(report.GetOutcomes()) {
		rows = append(rows, s.outcomeRow(outcome, s.clock(outcome.GetTime().AsTime())))
	}
	s.table("", rows)
	return s.text.String()
}

// clock gives a time in the reader's zone.
func (s *sheet) clock(t time.Time) string {
	return t.In(s.Now.Location()).Format("2006-01-02 15:04:05 MST")
}

// pastNode words what the history has on a node that the backend does not see.
func (s *sheet) pastNode(name string, outcomes []*plimsollv1.Outcome) string {
	latest := outcomes[0]
	if latest.GetAction() == plimsollv1.Action_ACTION_DELETE && latest.GetResult() == plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE {
		s.linef(strong, "Node %s was removed from group %s %s.", name, latest.GetGroupId(), s.ago(latest.GetTime().AsTime()))
		s.linef(plain, "Why: %s.", wordsOf(causeOfRemoval(outcomes)))
	} else {
		s.linef(strong, "Node %s is not in the cluster as the backend knows it, and no deletion of it is on record.", name)
	}
	s.actions(outcomes)
	return s.text.String()
}

// causeOfRemoval is the reason for the last drain, since a deletion only follows from that.
func causeOfRemoval(latestFirst []*plimsollv1.Outcome) *plimsollv1.Reason {
	for _, o := range latestFirst {
		if o.GetAction() == plimsollv1.Action_ACTION_DRAIN && o.GetResult() == plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE &&
			o.GetInstanceId() == latestFirst[0].GetInstanceId() {
			return o.GetReason()
		}
	}
	return latestFirst[0].GetReason()
}
