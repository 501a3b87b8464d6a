package planner_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func TestGroupsWithoutAPriceShareOneWarning(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "a", Price: 0.2}, pt.Group{ID: "b"}, pt.Group{ID: "c"})
	w.Run(0)
	if warnings := w.Report().GetWarnings(); len(warnings) != 1 || !strings.Contains(warnings[0].GetMessage(), "2 groups, starting with b;") {
		t.Errorf("the warnings are %v", warnings)
	}
	w.ConfigureGroups(config.Group{Match: "b", HourlyPrice: new(0.3)}, config.Group{Match: "c", HourlyPrice: new(0.0)})
	w.Run(0)
	if warnings := w.Report().GetWarnings(); slices.ContainsFunc(warnings, reason.PriceUnknown.Is) {
		t.Errorf("with prices in the settings, the warnings are %v", warnings)
	}
}
