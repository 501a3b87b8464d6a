package planner_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func lasting(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

func TestEachGroupKeepsIdleNodesForItsOwnTime(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "gpu", Nodes: 1}, pt.Group{ID: "plain", Nodes: 1}, pt.Group{ID: "warm", Nodes: 1})
	w.ConfigureGroups(config.Group{Match: "gpu", UnneededAfter: lasting(minute)}, config.Group{Match: "warm", UnneededAfter: lasting(hour)})
	w.Run(2 * minute)
	w.WantSizes(pt.Sizes{"plain": 1, "warm": 1})
	w.Run(10 * minute)
	w.WantSizes(pt.Sizes{"warm": 1})
	w.Run(50 * minute)
	w.WantSizes(pt.Sizes{})
}

func TestDeadNodesGoAfterTheirOwnWait(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*config.Planning)
		want   time.Duration
	}{
		"whatever idle nodes are given": {func(s *config.Planning) { s.UnneededAfter.Duration = 24 * hour }, 20 * minute},
		"as set for the cluster":        {func(s *config.Planning) { s.UnreadyAfter = lasting(3 * minute) }, 3 * minute},
		"as set for the group": {func(s *config.Planning) {
			s.UnreadyAfter, s.Groups = lasting(3*minute), []config.Group{{Match: "g", UnreadyAfter: lasting(2 * hour)}}
		}, 2 * hour},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
			w.Configure(test.change)
			w.SetReady("g-1", false)
			w.WantRest(test.want - second)
			w.Run(second)
			w.Want("drains", len(w.Drains), 1)
		})
	}
}

func TestASlowGroupGetsItsOwnProvisionTimeout(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "metal", Price: 1, Boot: 25 * minute}, pt.Group{ID: "other", Price: 2})
	w.ConfigureGroups(config.Group{Match: "metal", ProvisionTimeout: lasting(30 * minute)})
	w.Deploy(pt.App{Name: "web", Replicas: 1})
	w.Run(26 * minute)
	w.Want("orders", len(w.Orders), 1)
	w.Want("pending pods", w.Pending(), 0)
}

func TestBackoffStartsAsSetAndDoubles(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "spot", Fault: pt.Refuses})
	w.ConfigureGroups(config.Group{Match: "spot", Backoff: lasting(minute)})
	w.Deploy(pt.App{Name: "web", Replicas: 1})
	w.Run(20 * minute)
	for i, after := range []time.Duration{0, minute, 3 * minute, 7 * minute, 13 * minute, 19 * minute} {
		if got := w.Orders[i].Time.Sub(pt.Epoch); got != after {
			t.Errorf("order %d came after %s, want %s", i+1, got, after)
		}
	}
}

func TestALabelIsAwaitedForTheSettleTimeout(t *testing.T) {
	tuned := map[string]string{"tuned": "true"}
	w := pt.NewWorld(t, pt.Group{ID: "g", Labels: tuned, Late: []string{"tuned"}, WarmUp: 8 * minute})
	w.Configure(func(s *config.Planning) { s.SettleTimeout = lasting(9 * minute) })
	w.Deploy(pt.App{Name: "web", Replicas: 1, Selector: tuned})
	w.Run(boot + 7*minute)
	w.WantReason(reason.NodeStarting)
	w.Run(hour)
	w.Want("nodes bought", sum(w.Bought), 1)
}
