package planner_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// busyWorld has one node, which four replicas of web fill.
func busyWorld(t *testing.T, group pt.Group) *pt.World {
	group.ID, group.Nodes = "g", 1
	w := pt.NewWorld(t, group)
	w.Deploy(pt.App{Name: "web", Replicas: 4, CPU: "1"})
	w.Run(0)
	return w
}

func forecast(w *pt.World, replicas *int32) {
	w.Edit("web", func(app *pt.App) { app.Forecast = replicas })
}

func TestForecastOrdersNodesBeforePodsExistAndCountsEachReplicaOnce(t *testing.T) {
	w := busyWorld(t, pt.Group{Boot: 30 * second})
	forecast(w, new(int32(40)))
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 10})
	for _, replicas := range []int{8, 16, 32, 40} {
		w.Scale("web", replicas)
		w.WantRest(15 * second)
	}
	w.Want("pending pods", w.Pending(), 0)
	forecast(w, nil)
	w.WantRest(hour)
}

func TestReplicasThatWaitForTheirPredecessorsToEndBuyNoNode(t *testing.T) {
	w := busyWorld(t, pt.Group{})
	for _, name := range []string{"web-1", "web-2", "web-3", "web-4"} {
		w.EditPod(name, func(pod *plimsollv1.Pod) { pod.DeleteTime = timestamppb.New(w.Now.Add(30 * second)) })
	}
	w.Run(20 * second)
	w.WantSizes(pt.Sizes{"g": 1})
	forecast(w, new(int32(8)))
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 2})
}

func TestLapsedForecastCancelsWhatIsUnbuilt(t *testing.T) {
	w := busyWorld(t, pt.Group{Fault: pt.NeverDelivers})
	forecast(w, new(int32(40)))
	w.Run(10 * second)
	w.WantSizes(pt.Sizes{"g": 10})
	forecast(w, new(int32(8)))
	// Until the list has had time to catch up, the order's machines may exist.
	w.WantRest(2 * minute)
	w.WantSizes(pt.Sizes{"g": 10})
	w.Run(20 * second)
	w.WantSizes(pt.Sizes{"g": 2})
}

func TestLapsedForecastsNodesLeaveAfterTheWait(t *testing.T) {
	w := busyWorld(t, pt.Group{})
	forecast(w, new(int32(12)))
	w.Run(hour)
	w.WantSizes(pt.Sizes{"g": 3})
	forecast(w, nil)
	w.Run(wait + minute)
	w.WantSizes(pt.Sizes{"g": 1})
	w.Want("evictions", w.Evicted["web"], 0)
}

func TestPendingPodsGoAheadOfForecastsUnderACap(t *testing.T) {
	w := pt.NewWorld(t, zonalGroups(0)...)
	w.Configure(func(s *config.Planning) { s.Limits.Nodes = new(2) })
	w.Deploy(
		pt.App{Name: "hoped", CPU: "4", Forecast: new(int32(5)), Selector: map[string]string{pt.Zone: "a"}},
		pt.App{Name: "real", CPU: "1", Replicas: 5, Selector: map[string]string{pt.Zone: "b"}},
	)
	w.Run(0)
	w.WantSizes(pt.Sizes{"b": 2})
}

func TestNothingIsOrderedForPodsThatCannotBeCreated(t *testing.T) {
	w := busyWorld(t, pt.Group{})
	w.Edit("web", func(app *pt.App) {
		app.Replicas, app.Forecast, app.CreationFailure = 20, new(int32(40)), "a webhook denied the request"
	})
	w.WantRest(hour)
	w.WantReason(reason.CreationFails)
}

func TestQuotaCapsWhatIsOrderedAhead(t *testing.T) {
	for _, name := range []corev1.ResourceName{corev1.ResourceRequestsCPU, corev1.ResourceCPU, corev1.ResourcePods, "count/pods"} {
		t.Run(string(name), func(t *testing.T) {
			w := busyWorld(t, pt.Group{})
			hard := corev1.ResourceList{name: resource.MustParse("12")}
			w.Put(pt.Object(&corev1.ResourceQuota{
				ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: "team"},
				Spec:       corev1.ResourceQuotaSpec{Hard: hard},
				Status:     corev1.ResourceQuotaStatus{Hard: hard, Used: corev1.ResourceList{name: resource.MustParse("4")}},
			}))
			forecast(w, new(int32(40)))
			w.Deploy(pt.App{Name: "other", CPU: "1", Forecast: new(int32(40))})
			w.Run(0)
			w.WantReason(reason.QuotaExhausted)
			w.WantSizes(pt.Sizes{"g": 3})
		})
	}
}

func TestWorkloadHeadroomIsKeptAndRefilled(t *testing.T) {
	for name, test := range map[string]struct {
		headroom     *plimsollv1.Headroom
		first, later int
	}{
		"count":      {&plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Replicas{Replicas: 5}}, 3, 4},
		"percentage": {&plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Percent{Percent: 110}}, 3, 5},
	} {
		t.Run(name, func(t *testing.T) {
			w := busyWorld(t, pt.Group{})
			w.Edit("web", func(app *pt.App) { app.Headroom = test.headroom })
			w.Run(0)
			w.WantSizes(pt.Sizes{"g": test.first})
			w.WantRest(hour)
			w.Scale("web", 8)
			w.Run(0)
			w.Want("pending pods", w.Pending(), 0)
			w.WantSizes(pt.Sizes{"g": test.later})
			w.WantRest(hour)
			w.Edit("web", func(app *pt.App) { app.Headroom = nil })
			w.Run(hour)
			w.WantSizes(pt.Sizes{"g": 2})
		})
	}
}

func TestGroupHeadroomKeepsEmptyNodes(t *testing.T) {
	for _, headroom := range []amount.Amount{{Value: 2}, {Value: 50, Percent: true}} {
		t.Run(headroom.String(), func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 4})
			w.Fill(w.Nodes()...)
			w.ConfigureGroups(config.Group{Match: "g", Headroom: &headroom})
			w.Run(0)
			w.WantSizes(pt.Sizes{"g": 6})
			w.WantRest(hour)
			w.Deploy(pt.App{Name: "web", Replicas: 2, CPU: "4"})
			w.Run(0)
			w.Want("pending pods", w.Pending(), 0)
			w.WantSizes(pt.Sizes{"g": 6 + headroom.Of(6)})
			w.WantRest(hour)
		})
	}
}

func TestHeadroomLeavesTheRoomThatASpreadWillOpen(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "dear", Zone: "a", Nodes: 2, Price: 2}, pt.Group{ID: "cheap", Zone: "b", Nodes: 1, Price: 1})
	w.Deploy(
		pt.App{Name: "web", CPU: "2", Spread: pt.Zone, On: []string{"dear-1", "dear-1", "cheap-1"}},
		pt.App{Name: "api", CPU: "2", On: []string{"dear-2", "cheap-1"}, Headroom: &plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Replicas{Replicas: 1}}})
	w.Run(0)
	// Once two new pods run in the cheap zone, the third takes the room on dear-2.
	w.Scale("web", 6)
	w.Run(2 * minute)
	w.Want("pending pods", w.Pending(), 0)
	w.WantSizes(pt.Sizes{"dear": 2, "cheap": 3})
}

func TestADrainThatCostsTheHeadroomIsNotRepeated(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2}, pt.Group{ID: "shunned", Nodes: 1, Min: 1, CPU: "16"})
	// The emptiest node seems to be where an evicted pod goes, but the scheduler avoids it.
	w.EditNode("shunned-1", func(node *plimsollv1.Node) {
		node.Taints = append(node.Taints, &plimsollv1.Taint{Key: "spare", Effect: "PreferNoSchedule"})
	})
	w.Deploy(pt.App{Name: "web", CPU: "1", On: []string{"g-1"}}, pt.App{
		Name: "batch", CPU: "4", Selector: map[string]string{pt.GroupLabel: "g"},
		Headroom: &plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Replicas{Replicas: 1}},
	})
	w.Run(hour)
	w.Want("evictions", w.Evicted["web"], 2)
	w.WantRest(24 * hour)
	w.WantReason(reason.RemovalsUndone)
	w.Edit("batch", func(app *pt.App) { app.Headroom = nil })
	w.Run(hour)
	w.WantSizes(pt.Sizes{"shunned": 1})
}

func riseAt(w *pt.World, at time.Time, replicas int32) {
	w.Edit("web", func(app *pt.App) {
		app.NextRise = &plimsollv1.ScheduledRise{Time: timestamppb.New(at), Replicas: replicas}
	})
}

func TestScheduledRiseIsProvisionedABootTimeAhead(t *testing.T) {
	w := busyWorld(t, pt.Group{Boot: 19 * minute})
	w.Configure(func(s *config.Planning) { s.ProvisionTimeout.Duration = 30 * minute })
	w.ConfigureGroups(config.Group{Match: "g", BootTime: &metav1.Duration{Duration: 20 * minute}})
	riseAt(w, w.Now.Add(2*hour), 12)
	w.WantRest(90 * minute)
	w.Run(10 * minute)
	w.WantSizes(pt.Sizes{"g": 3})
	w.WantRest(20 * minute)
	w.Edit("web", func(app *pt.App) { app.Replicas, app.NextRise = 12, nil })
	w.WantRest(hour)
	w.Want("seconds that pods waited", int(w.Waited.Seconds()), 0)
}

func TestEachPredictedRiseIsProvisionedABootTimeAheadAndGivenBackIfWrong(t *testing.T) {
	w := busyWorld(t, pt.Group{Boot: 4 * minute})
	w.Edit("web", func(app *pt.App) {
		app.PredictedRises = []*plimsollv1.ScheduledRise{
			{Time: timestamppb.New(w.Now.Add(20 * minute)), Replicas: 8}, {Time: timestamppb.New(w.Now.Add(50 * minute)), Replicas: 16},
		}
	})
	w.WantRest(14 * minute)
	w.Run(6 * minute)
	w.WantSizes(pt.Sizes{"g": 2})
	w.WantRest(24 * minute)
	w.Run(6 * minute)
	w.WantSizes(pt.Sizes{"g": 4})
	w.Edit("web", func(app *pt.App) { app.PredictedRises = nil })
	w.Run(20 * minute)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestTimedBootReplacesTheDefaultLeadAcrossARestart(t *testing.T) {
	w := busyWorld(t, pt.Group{Boot: 12 * minute})
	w.Scale("web", 8)
	w.Run(hour)
	w.Restart()
	riseAt(w, w.Now.Add(hour), 16)
	w.WantRest(30 * minute)
	w.Run(30 * minute)
	w.Edit("web", func(app *pt.App) { app.Replicas, app.NextRise = 16, nil })
	w.Run(0)
	w.Want("pending pods", w.Pending(), 0)
}
