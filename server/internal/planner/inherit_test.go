package planner_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// fallenWorld has one node, which four pods of web fill. Three of them have just begun to terminate.
func fallenWorld(t *testing.T, grace time.Duration) *pt.World {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	w.Deploy(pt.App{Name: "web", Replicas: 4, CPU: "1", Grace: grace})
	w.Run(0)
	w.Scale("web", 1)
	w.Run(0)
	return w
}

func TestReplicasThatFallAndRiseAgainBuyNoNode(t *testing.T) {
	w := fallenWorld(t, 30*second)
	w.Scale("web", 4)
	w.Run(0)
	w.Want("pending pods", w.Pending(), 3)
	if facts := w.WantReason(reason.AwaitsPredecessor).GetFacts(); facts["node"] != "g-1" || facts["pod"] != pt.Namespace+"/web-2" {
		t.Errorf("the reason names %v", facts)
	}
	w.WantRest(minute)
	w.Want("pending pods", w.Pending(), 0)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestSpreadReplicasThatFallAndRiseAgainBuyNoNode(t *testing.T) {
	for _, key := range []string{pt.Zone, pt.Host} {
		w := pt.NewWorld(t, pt.Group{ID: "a", Zone: "a", Nodes: 1}, pt.Group{ID: "b", Zone: "b", Nodes: 1}, pt.Group{ID: "c", Zone: "c", Nodes: 1})
		w.Deploy(pt.App{Name: "web", Replicas: 12, CPU: "1", Grace: 30 * second, Spread: key})
		w.Run(0)
		for _, replicas := range []int{3, 12} {
			w.Scale("web", replicas)
			w.Run(0)
		}
		w.WantRest(minute)
		w.Want("pending pods", w.Pending(), 0)
		w.WantSizes(pt.Sizes{"a": 1, "b": 1, "c": 1})
	}
}

func TestRoomOfATerminatingPodIsGivenAwayOnce(t *testing.T) {
	for replicas, nodes := range map[int]int{5: 2, 8: 2, 9: 3} {
		w := fallenWorld(t, 30*second)
		w.Scale("web", replicas)
		w.Run(0)
		w.WantSizes(pt.Sizes{"g": nodes})
	}
}

func TestForecastCountsOnTheRoomOfTerminatingReplicas(t *testing.T) {
	w := fallenWorld(t, 30*second)
	forecast(w, new(int32(4)))
	w.WantRest(minute)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestNoPodWaitsOutALongGracePeriod(t *testing.T) {
	w := fallenWorld(t, 5*minute)
	w.Scale("web", 4)
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 2})
}

func TestNoPodWaitsForAnotherWorkloadsRoom(t *testing.T) {
	w := fallenWorld(t, 30*second)
	w.Deploy(pt.App{Name: "api", Replicas: 1, CPU: "1"})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 2})
}

func TestNodeIsOrderedOnceAPredecessorOutlastsItsGracePeriod(t *testing.T) {
	w := fallenWorld(t, hour)
	for _, name := range []string{"web-2", "web-3", "web-4"} {
		w.EditPod(name, func(pod *plimsollv1.Pod) { pod.DeleteTime = timestamppb.New(w.Now.Add(10 * second)) })
	}
	w.Scale("web", 4)
	w.WantRest(39 * second)
	w.Run(second)
	w.WantSizes(pt.Sizes{"g": 2})
}

func TestNoPodWaitsForRoomThatGoesWithItsNode(t *testing.T) {
	w := fallenWorld(t, 30*second)
	w.EditNode("g-1", func(node *plimsollv1.Node) { node.Unschedulable = true })
	w.Scale("web", 4)
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 2})
}
