package scaler

import (
	"fmt"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	onLatency    = `metrics: [{type: External, external: {metric: {name: latency}, target: {type: Value, value: 10}}}]`
	withFallback = `metrics: [{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 10}, fallback: {replicas: 8}}}]`
)

func TestTheStockHPADecidesFromOneUp(t *testing.T) {
	w := newWorld(t, 2, `minReplicas: 0, `+onQueue)
	w.answer(15)
	equal(t, "writes while the HPA is to grow it", w.poll(2), "create HPA, status")
	w.expect("2, 1-20, Scaling")
	equal(t, "decider", w.scaler().Status.Decider, v1alpha1.DeciderHPA)

	w.answer(0)
	equal(t, "writes, of which the mark must precede the zero", w.poll(2), "status, scale, status")
	h := w.hpa()
	h.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScalingActive, Status: "False", Reason: "ScalingDisabled"}}
	must(t, w.objects.Update(t.Context(), h))
	w.poll(1)
	w.restart()
	equal(t, "writes at zero", w.poll(5), "")
	w.expect("0, 1-20, Scaling")

	w.answer(6)
	w.poll(2)
	w.expect("6, 1-20, Scaling") // Although the HPA still says that it is disabled.
}

func TestAValueTargetWakesToOne(t *testing.T) {
	w := newWorld(t, 0, `minReplicas: 0, `+onLatency)
	w.answer(6)
	w.poll(2)
	w.expect("1, 1-20, Scaling")
}

func TestAnUpgradeReleasesThePin(t *testing.T) {
	w := newWorld(t, 2, `decider: Backend, minReplicas: 0, `+onQueue)
	w.poll(1)
	w.expect("2, 2-2, Scaling")
	w.edit(`decider: ""`)
	w.poll(1)
	w.expect("2, 1-20, Scaling")
}

func TestAFallbackRaisesOnlyTheFloor(t *testing.T) {
	w := newWorld(t, 2, withFallback)
	for _, step := range []struct {
		failure  string
		proposed *int32
		desired  int32
		want     string
	}{
		{"down", nil, 2, "2, 1-20, MetricFailed"},
		{"down", new(int32(8)), 4, "4, 4-20, FallbackActive"}, // A rate policy holds it back.
		{"down", new(int32(8)), 8, "8, 8-20, FallbackActive"},
		{"down", new(int32(8)), 16, "8, 8-20, FallbackActive"}, // Another metric's growth is the HPA's to make.
		{"", new(int32(3)), 3, "8, 1-20, Scaling"},
	} {
		w.answer(step.desired)
		w.reply.Metrics = []*plimsollv1.MetricResult{{Name: "queue", Failure: step.failure, ProposedReplicas: step.proposed}}
		w.poll(1)
		w.expect(step.want)
	}
}

func TestOneValueGrowsAPinnedCountOnce(t *testing.T) {
	w := newWorld(t, 2, `decider: Backend, `+onLatency)
	var counts []int32
	for range 6 {
		w.answer(2 * w.replicas())
		w.poll(1)
		counts = append(counts, w.replicas())
	}
	equal(t, "counts", fmt.Sprint(counts), "[4 4 4 4 4 8]")
}

func TestAnAdapterThatHangsIsAFailingMetric(t *testing.T) {
	w := newWorld(t, 2, onQueue)
	w.adapterHangs.Store(true)
	equal(t, "writes while it may still answer", w.poll(4), "")
	equal(t, "writes after that", w.poll(1), "create HPA, status")
	equal(t, "the failure names the API", strings.HasPrefix(w.lastRequest().GetMetrics()[0].GetFailure(), "external.metrics.k8s.io: "), true)
}
