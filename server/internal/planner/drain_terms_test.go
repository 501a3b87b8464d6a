package planner_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func firstDrain(w *pt.World) (drain *plimsollv1.Removal) {
	w.RunUntil(25*hour, "a drain is planned", func() bool {
		for _, removal := range w.Plan.GetRemovals() {
			if removal.GetStage() == plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN {
				drain = removal
			}
		}
		return drain != nil
	})
	return drain
}

func TestADrainNamesThePodsThatItWasJudgedBy(t *testing.T) {
	w := sparseWorld(t, 2, pt.App{})
	w.Deploy(pt.App{Name: "agent", Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET})
	drain := firstDrain(w)
	var want []string
	for _, pod := range w.Cluster().GetPods() {
		if pod.GetNodeName() == drain.GetNodeName() && pod.GetOwnership() != plimsollv1.Ownership_OWNERSHIP_DAEMON_SET {
			want = append(want, pod.GetUid())
		}
	}
	if got := drain.GetExpectedPods().GetUids(); len(got) != 1 || !slices.Equal(got, want) {
		t.Errorf("the drain expects %q, and the node has %q", got, want)
	}
}

func TestLoadBalancersGetAShareOfTheUnneededWaitUnlessItIsSet(t *testing.T) {
	for want, change := range map[time.Duration]func(*config.Planning){
		30 * second: func(*config.Planning) {},
		3 * second:  func(s *config.Planning) { s.UnneededAfter.Duration = minute },
		minute:      func(s *config.Planning) { s.UnneededAfter.Duration = hour },
		5 * minute:  func(s *config.Planning) { s.Removal.LoadBalancerWait = &metav1.Duration{Duration: 5 * minute} },
		0:           func(s *config.Planning) { s.Removal.LoadBalancerWait = &metav1.Duration{} },
	} {
		w := sparseWorld(t, 2, pt.App{})
		w.Configure(change)
		if got := firstDrain(w).GetLoadBalancerWait(); got == nil || got.AsDuration() != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
