package scaler

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

var refused = status.Error(codes.Unavailable, "connection refused")

func TestTheStockHPADecidesByDefault(t *testing.T) {
	w := newWorld(t, 4, `minReplicas: 2, headroom: 25%`)
	w.answer(8)
	equal(t, "writes", w.poll(1), "create HPA, status")
	w.expect("4, 2-20, Scaling")
	equal(t, "forecast", w.posted().GetForecastReplicas(), 16)
	equal(t, "headroom", w.posted().GetHeadroom().GetPercent(), 25)
	equal(t, "explanation", w.posted().GetScaler().GetDecision().GetSummary(), "As told.")

	h := w.hpa()
	h.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScalingActive, Status: "False", Reason: "AmbiguousSelector"}}
	must(t, w.objects.Update(t.Context(), h))
	w.poll(1)
	w.expect("4, 2-20, AmbiguousSelector")
	equal(t, "the forecast for an HPA that will not act", w.posted().ForecastReplicas, nil)

	must(t, w.objects.Delete(t.Context(), w.scaler()))
	w.poll(1)
	equal(t, "the entry of a deleted scaler", w.posted(), nil)
}

func TestASettledScalerWritesNothing(t *testing.T) {
	for _, spec := range []string{`decider: HPA`, `decider: Backend`, `paused: true`, `behavior: {scaleUp: {tolerance: 0.05}}`} {
		w := newWorld(t, 4, spec)
		w.poll(1)
		equal(t, "writes with "+spec, w.poll(30), "")
		w.restart()
		if !strings.Contains(spec, "tolerance") { // That one takes a write to learn that the field is dropped.
			equal(t, "writes after a restart with "+spec, w.poll(2), "")
		}
	}
}

func TestAnErrorThatKeepsChangingIsReportedSeldom(t *testing.T) {
	w := newWorld(t, 4, `decider: HPA`)
	writes := 0
	for port := range 20 {
		w.failure = status.Errorf(codes.Unavailable, "reset from port %d", port)
		writes += strings.Count(w.poll(1), "status")
	}
	equal(t, "writes in a minute", writes, 2)
}

func TestTheBackendsCountIsPinned(t *testing.T) {
	w := newWorld(t, 4, `decider: Backend, minReplicas: 2`)
	w.poll(1)
	w.answer(7)
	equal(t, "writes to grow", w.poll(1), "update HPA, scale, status")
	w.expect("7, 7-7, Scaling")
	w.answer(500)
	w.poll(1)
	w.expect("20, 20-20, Scaling")
	w.answer(0)
	equal(t, "writes to shrink", w.poll(1), "update HPA, status")
	w.expect("20, 2-2, Scaling")
	w.reply.DesiredReplicas = nil
	w.poll(1)
	w.expect("20, 20-20, BackendFailed")
}

func TestNoGrowthBeforeThePinIsStored(t *testing.T) {
	w := newWorld(t, 4, `decider: Backend`)
	w.poll(1)
	w.answer(7)
	w.refusal = errors.New("a webhook said no")
	w.poll(1)
	w.expect("4, 4-4, FailedUpdateHPA")
}

func TestALostBackend(t *testing.T) {
	for _, c := range []struct {
		spec       string
		replicas   int32
		held, lost string
	}{
		{`decider: Backend, minReplicas: 2`, 4, "4, 4-4, BackendFailed", "4, 2-20, BackendFailed"},
		{`selectionStrategy: OwnerReference`, 4, "4, 4-4, BackendFailed", "4, 4-4, BackendFailed"},
		{`minReplicas: 0, ` + onQueue, 0, "0, 1-20, BackendFailed", "1, 1-20, BackendFailed"},
		{`minReplicas: 0, ` + onQueue, 4, "4, 1-20, BackendFailed", "4, 1-20, BackendFailed"},
		{`minReplicas: 0, decider: Backend, ` + onQueue, 0, "0, frozen, BackendFailed", "1, 1-20, BackendFailed"},
		{`minReplicas: 0, selectionStrategy: OwnerReference, ` + onQueue, 0, "0, frozen, BackendFailed", "1, 1-1, BackendFailed"},
		{`minReplicas: 0, paused: true, ` + onQueue, 0, "0, frozen, Paused", "0, frozen, Paused"},
		{`decider: Backend`, 0, "0, frozen, BackendFailed", "0, 1-20, BackendFailed"},
		{`decider: HPA`, 4, "4, 1-20, Scaling", "4, 1-20, Scaling"},
	} {
		t.Run(c.spec, func(t *testing.T) {
			w := newWorld(t, c.replicas, c.spec)
			w.failure = refused
			w.poll(15)
			w.expect(c.held)
			w.restart()
			w.poll(6)
			w.expect(c.lost)
			equal(t, "forecast", w.posted().ForecastReplicas, nil)
		})
	}
}

func TestABackendWithoutTheRPC(t *testing.T) {
	w := newWorld(t, 4, `decider: Backend, headroom: 2`)
	w.failure = status.Error(codes.Unimplemented, "unknown method")
	w.poll(9)
	w.expect("4, 1-20, Unimplemented")
	equal(t, "calls", len(w.requests), 1)
	equal(t, "headroom", w.posted().GetHeadroom().GetReplicas(), 2)
	w.answer(5)
	w.poll(2)
	w.expect("5, 5-5, Scaling")
}

func TestZeroWithAPinnedHPA(t *testing.T) {
	w := newWorld(t, 3, `decider: Backend, minReplicas: 0, `+onQueue)
	w.poll(1)
	equal(t, "the metric's value", fmt.Sprint(w.lastRequest().GetMetrics()[0].GetExternal().GetValues()), "[60]")
	w.answer(0)
	equal(t, "writes, of which the mark must precede the zero", w.poll(2), "update HPA, status, scale, status")
	w.expect("0, frozen, Scaling")
	w.restart()
	w.edit(`{minReplicas: 2, decider: HPA}`)
	w.poll(2)
	w.expect("2, 2-20, Scaling")
	w.scaleTo(0)
	w.poll(2)
	w.expect("0, 2-20, Scaling")
	equal(t, "the cause of a zero set by hand", w.lastRequest().GetZeroCause(), plimsollv1.ZeroCause_ZERO_CAUSE_UNSPECIFIED)
}

func TestPause(t *testing.T) {
	w := newWorld(t, 4, `paused: true, headroom: 2`)
	w.poll(1)
	w.scaleTo(30)
	w.poll(1)
	w.expect("30, frozen, Paused")
	if posted := w.posted(); posted.ForecastReplicas != nil || posted.Headroom != nil || posted.GetScaler().GetObstacle() == "" {
		t.Errorf("a paused scaler posts %v", posted)
	}
	w.edit(`pausedReplicas: 25`)
	w.poll(1)
	w.expect("25, frozen, Paused")
}

func TestARestartKeepsRatePoliciesInForce(t *testing.T) {
	w := newWorld(t, 9, `decider: Backend`)
	w.answer(8)
	w.reply.History = &plimsollv1.ReplicaHistory{ScaleEvents: []*plimsollv1.ScaleEvent{{Change: -1, Time: timestamppb.New(w.clock.Now())}}}
	w.poll(1)
	w.restart()
	w.scaleTo(8) // The HPA acts while the controller is down.
	w.poll(1)
	history := w.lastRequest().GetHistory()
	equal(t, "the earlier shrink", history.GetScaleEvents()[0].GetChange(), -1)
	equal(t, "where the last one began", history.GetIntent().GetFromReplicas(), 9)
	equal(t, "the recommendation that starts the window", history.GetRecommendations()[0].GetReplicas(), 8)
}

func TestSchedules(t *testing.T) {
	w := newWorld(t, 4, `schedules: [{start: 5 14 * * *, end: 0 15 * * *, timeZone: Europe/Paris, replicas: 12}]`)
	w.reply.ForecastReplicas = nil
	w.poll(1)
	w.expect("4, 1-20, Scaling")
	rise := w.posted().GetNextRise()
	equal(t, "the next rise", fmt.Sprint(rise.GetReplicas(), " at ", rise.GetTime().AsTime().Format(time.TimeOnly)), "12 at 12:05:00")
	w.clock.Step(5 * time.Minute)
	w.poll(1)
	w.expect("4, 12-20, Scaling")
	equal(t, "the forecast until the HPA acts", w.posted().GetForecastReplicas(), 12)

	w.scaleTo(12)
	w.edit(`schedules: [{start: 0 0 30 2 *, end: 0 15 * * *, replicas: 15}]`)
	w.poll(1)
	w.expect("12, 12-20, InvalidSchedule")
}

func TestRivals(t *testing.T) {
	for metadata, says := range map[string]string{
		`{ownerReferences: [{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: so, uid: k, controller: true}]}`: "belongs to ScaledObject so",
		`{labels: {karmada.io/managed: "true"}}`: "belongs to Karmada",
	} {
		w := newWorld(t, 4, `decider: Backend, adoptHPA: true`)
		w.poll(1)
		rival := &hpa.HPA{}
		w.create(rival, "theirs", `{metadata: `+metadata+`, spec: {`+aimedAtWeb+`}}`)
		w.answer(9)
		equal(t, "writes", w.poll(3), "delete HPA, status")
		w.expect("4, no HPA, HPAConflict")
		equal(t, "the keeper is named", strings.Contains(w.posted().GetScaler().GetObstacle(), says), true)
		equal(t, "forecast", w.posted().ForecastReplicas, nil)
		must(t, w.objects.Delete(t.Context(), rival))
		w.poll(1)
		w.expect("9, 9-9, Scaling")
	}
}

func TestSteppingAsideWakesOnlyOurOwnZero(t *testing.T) {
	w := newWorld(t, 0, `minReplicas: 0, `+onQueue)
	w.poll(1)
	w.create(&hpa.HPA{}, "theirs", `spec: {`+aimedAtWeb+`}`)
	w.poll(2)
	w.expect("1, no HPA, HPAConflict")
	w.scaleTo(0)
	w.poll(2)
	w.expect("0, no HPA, HPAConflict")
}

func TestTheFirstOfTwoScalersKeepsTheTarget(t *testing.T) {
	w := newWorld(t, 4, `decider: HPA`)
	w.poll(1)
	second := &v1alpha1.WorkloadScaler{}
	w.create(second, "also", `spec: {`+aimedAtWeb+`}`)
	// As if both had created an HPA before seeing the other's.
	spec, err := hpa.Stock(second)
	must(t, err)
	w.clock.Step(time.Second)
	must(t, w.r.client.Create(t.Context(), hpa.Owned(nil, second, spec)))
	equal(t, "the first one's writes", w.poll(1), "")
	w.reconcile("also")
	equal(t, "the second one's writes", strings.Join(w.writes, ", "), "delete HPA, status")
	equal(t, "who speaks for the target", w.posted().GetScaler().GetName(), "web")
}

func TestAMissingTarget(t *testing.T) {
	w := newWorld(t, 4, `decider: Backend`)
	w.poll(1)
	w.edit(`scaleTargetRef: {name: absent}`)
	w.poll(1)
	w.expect("4, frozen, FailedGetScale")
	equal(t, "the message", w.condition(v1alpha1.ConditionReady).Message, `the scale of Deployment absent: deployments.apps "absent" not found`)
	equal(t, "the former target's entry", w.posted(), nil)
}

func TestSelection(t *testing.T) {
	for strategy, want := range map[string]string{"LabelSelector": "[bare job own] ForeignPods", "OwnerReference": "[own] ForeignPodsLeftOut"} {
		w := newWorld(t, 1, `selectionStrategy: `+strategy)
		w.create(&corev1.Pod{}, "own", `metadata: {labels: {app: web}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: Deployment web}]}`)
		w.create(&corev1.Pod{}, "job", `metadata: {labels: {app: web}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: scraper, uid: j}]}`)
		w.create(&corev1.Pod{}, "bare", `metadata: {labels: {app: web}}`)
		w.create(&corev1.Pod{}, "other", `metadata: {labels: {app: other}}`)
		w.poll(1)
		var names []string
		for _, pod := range w.lastRequest().GetPods() {
			names = append(names, pod.GetName())
		}
		equal(t, "pods and reason", fmt.Sprint(names, " ", w.condition(v1alpha1.ConditionPodsSelected).Reason), want)
		equal(t, "the first event", <-w.events.Events, "Normal CreatedHPA Created HPA web-plimsoll")
		equal(t, "a warning names the Job", strings.Contains(<-w.events.Events, "matches pods of Job scraper"), true)
	}
}

func TestADryRunWritesNothing(t *testing.T) {
	for _, desired := range []int32{0, 9} {
		w := newWorld(t, 4, `minReplicas: 0, `+onQueue)
		w.r.DryRun = true
		w.answer(desired)
		equal(t, "writes", w.poll(3), "")
		equal(t, "events", len(w.events.Events), 0)
		equal(t, "forecast", w.posted().GetForecastReplicas(), desired*2)
	}
}
