package planner_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

const (
	atomicClass = plimsollv1.CapacityClass_CAPACITY_CLASS_ATOMIC
	checkClass  = plimsollv1.CapacityClass_CAPACITY_CLASS_CHECK
	bufferClass = plimsollv1.CapacityClass_CAPACITY_CLASS_BUFFER
	bufferKey   = "CapacityBuffer/default/spare"
)

func wantAnswer(t *testing.T, w *pt.World, key, state string, why *reason.Kind, words ...string) {
	t.Helper()
	answer := w.Answer(key)
	if answer.GetState().String() != "CAPACITY_STATE_"+state || !why.Is(answer.GetReason()) {
		t.Fatalf("%s is answered with %v, want %s and %s", key, answer, state, why.Code)
	}
	wantWords(t, answer.GetReason().GetMessage(), words...)
}

func consuming(request string, app pt.App) pt.App {
	app.Annotations = map[string]string{capacity.Consume: request}
	return app
}

func quotaOf(name corev1.ResourceName, hard string) *plimsollv1.Object {
	return pt.Object(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: "team"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(hard)}},
	})
}

func TestRequestIsWholeOrNothingAndProvisionedOnlyWhenReady(t *testing.T) {
	group := gpuGroup(3)
	group.NotReady, group.WarmUp = 20*second, 20*second
	w := pt.NewWorld(t, group)
	w.Request("four", atomicClass, trainer("worker", 4, 0))
	w.WantRest(hour)
	wantAnswer(t, w, pt.RequestKey("four"), "UNMET", reason.GangDoesNotFit, "maximum of 3")

	three := pt.RequestKey("three")
	w.Request("three", atomicClass, trainer("worker", 3, 0))
	w.Run(boot + 39*second)
	w.Restart()
	w.Run(0)
	wantAnswer(t, w, three, "COMING", reason.CapacityComing)
	w.Run(second)
	wantAnswer(t, w, three, "MET", reason.CapacityBooked, "3 pods")

	w.Run(9 * minute)
	w.Restart()
	w.Run(59 * second)
	w.WantNone("marked nodes", softTainted(w))
	w.Run(second)
	wantAnswer(t, w, three, "EXPIRED", reason.BookingExpired)
	w.Run(11 * minute)
	w.WantSizes(pt.Sizes{})
	w.Want("nodes bought", w.Bought["gpu"], 3)
}

func TestBookingShrinksAsItsPodsComeAndDoesNotGrowWhenTheyFinish(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(9))
	key := pt.RequestKey("job")
	w.Request("job", atomicClass, pt.App{Name: "launcher", Replicas: 1}, trainer("worker", 3, 0))
	w.Run(boot)
	wantAnswer(t, w, key, "MET", reason.CapacityBooked, "4 pods")

	workers := consuming("job", trainer("worker", 2, 0))
	workers.Runs = minute
	w.Deploy(workers)
	w.Run(0)
	wantAnswer(t, w, key, "MET", reason.CapacityBooked, "2 pods")
	w.Run(2 * minute)
	w.Restart()
	w.Run(0)
	wantAnswer(t, w, key, "MET", reason.CapacityBooked, "2 pods")
	w.Want("nodes that are no longer needed", len(softTainted(w)), 2)
	w.Want("nodes bought", w.Bought["gpu"], 3)
}

func TestBookingHoldsForPodsThatAreHeldBack(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(9))
	w.Request("job", atomicClass, trainer("worker", 3, 0))
	w.Run(boot)
	w.Deploy(consuming("job", trainer("worker", 2, 3)))
	w.Run(minute)
	wantAnswer(t, w, pt.RequestKey("job"), "MET", reason.CapacityBooked, "3 pods")
	w.Scale("worker", 3)
	w.Run(minute)
	wantAnswer(t, w, pt.RequestKey("job"), "MET", reason.CapacityBooked, "0 pods")
	w.Want("nodes bought", w.Bought["gpu"], 3)
}

func TestBookedRoomThatOthersTakeIsOrderedAgain(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(9))
	w.Request("job", atomicClass, trainer("worker", 2, 0))
	w.Run(boot)
	w.Deploy(trainer("stranger", 1, 0))
	w.Run(0)
	w.WantSizes(pt.Sizes{"gpu": 3})
}

func TestPodsThatComeBeforeTheirRequestIsMetBuyNoPartOfIt(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(3))
	w.Request("job", atomicClass, trainer("worker", 4, 0))
	early := consuming("job", trainer("worker", 2, 0))
	early.Runs = hour
	w.Deploy(early)
	w.WantRest(hour)

	w.EditGroup("gpu", func(g *pt.Group) { g.Max = 9 })
	w.Run(boot)
	w.WantSizes(pt.Sizes{"gpu": 4})
	wantAnswer(t, w, pt.RequestKey("job"), "MET", reason.CapacityBooked, "2 pods")
}

func TestCheckBooksRoomAtHandOnceAndBuysNothing(t *testing.T) {
	group := gpuGroup(9)
	group.Nodes, group.Min = 3, 3
	w := pt.NewWorld(t, group)
	w.Request("first", checkClass, trainer("worker", 2, 0))
	w.Run(minute)
	wantAnswer(t, w, pt.RequestKey("first"), "MET", reason.CapacityBooked)

	urgent := trainer("urgent", 2, 0)
	urgent.Edit = priority(100)
	w.Request("second", checkClass, urgent)
	w.PutRequest(pt.RequestKey("once"), &plimsollv1.CapacityRequest{Class: checkClass, NoRetry: true}, trainer("worker", 2, 0))
	w.Run(minute)
	wantAnswer(t, w, pt.RequestKey("second"), "UNMET", reason.NoRoomAtHand, "for 1")
	wantAnswer(t, w, pt.RequestKey("once"), "FAILED", reason.NoRoomAtHand)

	w.Run(9 * minute)
	wantAnswer(t, w, pt.RequestKey("second"), "MET", reason.CapacityBooked)
	w.Deploy(trainer("stranger", 3, 0))
	w.Run(minute)
	w.Want("nodes bought", w.Bought["gpu"], 0)
}

func TestCheckDoesNotCountNodesOnTheirWay(t *testing.T) {
	group := gpuGroup(9)
	group.Min = 2
	w := pt.NewWorld(t, group)
	w.Request("job", checkClass, trainer("worker", 2, 0))
	w.Run(boot / 2)
	wantAnswer(t, w, pt.RequestKey("job"), "UNMET", reason.NoRoomAtHand)
	w.Run(boot)
	wantAnswer(t, w, pt.RequestKey("job"), "MET", reason.CapacityBooked)
}

func TestRequestsThatCannotBeServedSayWhyAndBuyNothing(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(3))
	w.Put(quotaOf("requests.cpu", "3"))
	elsewhere := pt.App{Name: "elsewhere", Replicas: 1, Edit: func(pod *corev1.Pod) { pod.Spec.SchedulerName = "volcano" }}
	w.Request("scheduler", atomicClass, trainer("worker", 1, 0), elsewhere)
	w.Request("quota", atomicClass, pt.App{Name: "a", Replicas: 1, CPU: "2"}, pt.App{Name: "b", Replicas: 2, CPU: "1"})
	w.Request("unknown", plimsollv1.CapacityClass(99), trainer("worker", 1, 0))
	w.PutRequest(pt.RequestKey("template"), &plimsollv1.CapacityRequest{Class: atomicClass, Problem: "no template"})
	w.PutRequest(pt.RequestKey("brief"), &plimsollv1.CapacityRequest{Class: atomicClass, DeadlineTime: timestamppb.New(w.Now.Add(5 * minute))}, trainer("worker", 4, 0))
	w.WantRest(30 * second)
	wantAnswer(t, w, pt.RequestKey("template"), "INVALID", reason.RequestInvalid, "no template")
	wantAnswer(t, w, pt.RequestKey("brief"), "UNMET", reason.GangDoesNotFit)
	w.WantRest(hour)
	wantAnswer(t, w, pt.RequestKey("template"), "FAILED", reason.RequestInvalid)
	wantAnswer(t, w, pt.RequestKey("brief"), "FAILED", reason.RequestTimedOut)
	wantAnswer(t, w, pt.RequestKey("scheduler"), "UNMET", reason.OtherScheduler)
	wantAnswer(t, w, pt.RequestKey("quota"), "UNMET", reason.QuotaExhausted, "team")
	if answer := w.Answer(pt.RequestKey("unknown")); answer != nil {
		t.Errorf("a request of an unknown class is answered with %v", answer)
	}
}

func TestRequestForDevicesGetsNodesThatHaveThem(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "plain", Price: 0.1}, pt.Group{ID: "dra", Devices: 2, Price: 2})
	w.Request("job", atomicClass, pt.App{Name: "worker", Replicas: 5, Device: true})
	w.Run(2 * boot)
	w.WantSizes(pt.Sizes{"dra": 3})
	wantAnswer(t, w, pt.RequestKey("job"), "MET", reason.CapacityBooked)
}

func TestBufferSizes(t *testing.T) {
	const web = "Deployment/default/web"
	for name, test := range map[string]struct {
		size     *plimsollv1.BufferSize
		replicas int
		problem  string
	}{
		"count":             {size: &plimsollv1.BufferSize{Replicas: new(int32(3))}, replicas: 3},
		"zero":              {size: &plimsollv1.BufferSize{Replicas: new(int32(0)), Limits: map[string]string{"cpu": "9"}}},
		"limits alone":      {size: &plimsollv1.BufferSize{Limits: map[string]string{"cpu": "9"}}, replicas: 2},
		"count in limits":   {size: &plimsollv1.BufferSize{Replicas: new(int32(3)), Limits: map[string]string{"cpu": "4"}}, replicas: 1},
		"share, rounded up": {size: &plimsollv1.BufferSize{Workload: web, Percent: new(int32(30))}, replicas: 2},
		"the larger":        {size: &plimsollv1.BufferSize{Workload: web, Percent: new(int32(30)), Replicas: new(int32(3))}, replicas: 3},
		"quota":             {size: &plimsollv1.BufferSize{Replicas: new(int32(1_000_000_000))}, replicas: 5},
		"no size":           {size: &plimsollv1.BufferSize{Limits: map[string]string{pt.GPU: "1"}}, problem: "no replicas"},
		"bad limit":         {size: &plimsollv1.BufferSize{Limits: map[string]string{"cpu": "lots"}}, problem: "lots"},
		"no workload":       {size: &plimsollv1.BufferSize{Workload: web + "2", Percent: new(int32(30))}, problem: "does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 4})
			w.Put(quotaOf("requests.cpu", "20"))
			w.Deploy(pt.App{Name: "web", CPU: "4", On: w.Nodes()})
			var template []pt.App
			if test.size.GetWorkload() == "" {
				template = []pt.App{{Name: "spare", CPU: "4"}}
			}
			w.PutRequest(bufferKey, &plimsollv1.CapacityRequest{Class: bufferClass, Buffer: test.size}, template...)
			w.Run(hour)
			w.WantSizes(pt.Sizes{"g": 4 + test.replicas})
			if test.problem != "" {
				wantAnswer(t, w, bufferKey, "INVALID", reason.RequestInvalid, test.problem)
				return
			}
			wantAnswer(t, w, bufferKey, "MET", reason.CapacityReady)
			if answer := w.Answer(bufferKey); int(answer.GetReplicas()) != test.replicas || (answer.GetLimitingQuota() != "") != (name == "quota") {
				t.Errorf("the answer is %v, want %d replicas", answer, test.replicas)
			}
		})
	}
}

func TestBufferYieldsToPodsAndIsRefilled(t *testing.T) {
	w := pt.NewWorld(t, gpuGroup(3))
	w.PutRequest(bufferKey, &plimsollv1.CapacityRequest{Class: bufferClass, Buffer: &plimsollv1.BufferSize{Replicas: new(int32(2))}}, trainer("spare", 0, 0))
	w.Run(hour)
	w.Deploy(trainer("train", 2, 2))
	w.Run(0)
	w.Want("pending pods", w.Pending(), 0)
	w.WantSizes(pt.Sizes{"gpu": 3})
	wantAnswer(t, w, bufferKey, "UNMET", reason.RequestShort, "1 of its 2")

	w.Withdraw(bufferKey)
	w.Run(hour)
	w.WantSizes(pt.Sizes{"gpu": 2})
}

func TestNoTrialNodeForARequestThatNoNodeCouldComplete(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Fill(w.Nodes()...)
	for _, name := range w.Nodes() {
		w.Taint(name, maintenance)
	}
	w.Request("hopeless", atomicClass, pt.App{Name: "small", Replicas: 1, CPU: "3"}, pt.App{Name: "giant", Replicas: 1, CPU: "99"})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 2})
	w.Request("possible", atomicClass, pt.App{Name: "worker", Replicas: 2, CPU: "3"})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 3})
}

// The snapshot may show a buffer before it shows the answer to a check, or a pod's binding.
func TestABufferGetsNoRoomThatACheckIsGranted(t *testing.T) {
	for _, pause := range []time.Duration{0, second} {
		group := gpuGroup(4)
		group.Nodes = 2
		w := pt.NewWorld(t, group)
		w.Request("hopeless", atomicClass, trainer("many", 5, 0))
		w.Deploy(trainer("worker", 1, 0))
		w.Request("check", checkClass, trainer("one", 1, 0))
		w.Run(pause)
		w.PutRequest(bufferKey, &plimsollv1.CapacityRequest{Class: bufferClass, Buffer: &plimsollv1.BufferSize{Replicas: new(int32(1))}}, trainer("one", 0, 0))
		w.RunUntil(minute, "the buffer is answered", func() bool { return w.Answer(bufferKey) != nil })
		wantAnswer(t, w, bufferKey, "COMING", reason.CapacityComing)
	}
}
