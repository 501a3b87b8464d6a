package explain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func TestSavingsLeaveOutAnUnpricedNodeThatIsOnItsWay(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "shop", Offerings: pt.Offering{Type: "m"}.Sizes([]string{"a"}, 4)})
	w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "1"})
	w.Run(10 * time.Second)
	w.Want("registered nodes", len(w.Nodes()), 0)

	snapshot := w.Planner.Snapshot()
	p, err := planner.FromSnapshot(snapshot, config.DefaultPlanning(), nil)
	if err != nil {
		t.Fatal(err)
	}
	p.Settle(snapshot.GetTime().AsTime())
	if got := strings.Join(p.Savings().GetOmissions(), "; "); got != "1 unpriced node" {
		t.Errorf("it leaves out %q", got)
	}
}
