package display

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestANodeShowsItsAgeCauseAndDeadline(t *testing.T) {
	now := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	for left, want := range map[time.Duration]string{4 * time.Hour: "Deadline in 4h", -3 * time.Hour: "Deadline 3h ago"} {
		reply := &plimsollv1.GetPlanResponse{Report: &plimsollv1.Report{Nodes: []*plimsollv1.NodeReport{{
			Name: "n1", Reason: reason.NodeNeeded.With(), Cause: reason.NodeDrifted.With("detail", "an old image"),
			CreateTime: timestamppb.New(now.Add(-5 * time.Hour)), DeadlineTime: timestamppb.New(now.Add(left)),
		}}}}
		text := Explain(&plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Node{Node: "n1"}}, reply, Style{Now: now})
		for _, words := range []string{"Age 5h", "an old image", want} {
			if !strings.Contains(strings.Join(strings.Fields(text), " "), words) {
				t.Errorf("%q is missing from:\n%s", words, text)
			}
		}
	}
}
