package display_test

import (
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Another implementation of the API may leave any field out.
func TestSavingsAreWordedFromAReplyWithGaps(t *testing.T) {
	hollow := []*plimsollv1.KeptNodes{{}, {Keepers: []*plimsollv1.Keeper{{}}}}
	for _, report := range []*plimsollv1.Report{nil, {Savings: &plimsollv1.Savings{Kept: hollow, Underused: hollow}}} {
		text := display.Savings(&plimsollv1.GetPlanResponse{Report: report}, true, display.Style{})
		if !strings.Contains(text, "no node can go") {
			t.Errorf("for %v, got:\n%s", report, text)
		}
	}
}
