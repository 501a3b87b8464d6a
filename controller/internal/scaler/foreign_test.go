package scaler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/target"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	onCPU       = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}`
	cpuAt500    = `{type: Resource, resource: {name: cpu, current: {averageUtilization: 500, averageValue: 5}}}`
	working     = `{type: AbleToScale, status: "True"}, {type: ScalingActive, status: "True"}`
	rateLimited = working + `, {type: ScalingLimited, status: "True", reason: ScaleUpLimit}`
	unlimited   = working + `, {type: ScalingLimited, status: "False", reason: DesiredWithinRange}`
)

// foreignWorld has an HPA named web in place of the scaler.
type foreignWorld struct {
	*world

	observer *observer
}

func newForeignWorld(t *testing.T) *foreignWorld {
	w := newWorld(t, 8, `decider: HPA`)
	w.create(&hpa.HPA{}, "web", `spec: {`+aimedAtWeb+`, metrics: [`+onCPU+`]}`)
	w.reply.History = &plimsollv1.ReplicaHistory{ForecastReplicas: 16}
	return &foreignWorld{w, &observer{scalers: w.r}}
}

// look edits the HPA and has it observed, and returns the forecast.
func (w *foreignWorld) look(edit string) int32 {
	w.t.Helper()
	h := &hpa.HPA{}
	must(w.t, w.objects.Get(w.t.Context(), web, h))
	must(w.t, yaml.UnmarshalStrict([]byte(edit), h))
	must(w.t, w.objects.Update(w.t.Context(), h))
	w.observe()
	return w.posted().GetForecastReplicas()
}

func (w *foreignWorld) observe() {
	w.t.Helper()
	w.writes = nil
	w.clock.Step(syncPeriod)
	_, err := w.observer.Reconcile(w.t.Context(), reconcile.Request{NamespacedName: web})
	must(w.t, err)
	equal(w.t, "writes", len(w.writes), 0)
}

func statusWith(conditions string) string {
	return `status: {currentReplicas: 4, desiredReplicas: 8, currentMetrics: [` + cpuAt500 + `], conditions: [` + conditions + `]}`
}

func TestAForeignForecastRisesOnlyWhileARatePolicyHoldsTheHPA(t *testing.T) {
	w := newForeignWorld(t)
	equal(t, "the forecast while the HPA has all that it wants", w.look(statusWith(unlimited)), 0)
	equal(t, "the same again", w.look(statusWith(unlimited)), 0)
	equal(t, "the forecast while it is held back", w.look(statusWith(rateLimited)), 16)
	equal(t, "the entry is an HPA's", w.posted().GetScaler().GetForeignHpa(), true)
	w.reply.ForecastReplicas = new(int32(19))
	equal(t, "the forecast while its proposal dips", w.look(statusWith(unlimited)), 16)
	equal(t, "the history that went back", w.lastRequest().GetHistory().GetForecastReplicas(), 16)
	w.reply.ForecastReplicas = new(int32(500))
	equal(t, "the forecast beyond the maximum", w.look(statusWith(rateLimited)), 20)
	w.reply.ForecastReplicas = new(int32(8))
	equal(t, "the forecast once the load has gone", w.look(statusWith(unlimited)), 0)
}

func TestAForeignHPAsOwnChangesUseUpItsRatePolicies(t *testing.T) {
	w := newForeignWorld(t)
	w.reply.History.Intent = &plimsollv1.ScaleIntent{FromReplicas: 8, ToReplicas: 16}
	w.look(strings.Replace(statusWith(rateLimited), "{", `{lastScaleTime: "2026-06-01T12:00:00Z", `, 1))
	history := w.lastRequest().GetHistory()
	if events := history.GetScaleEvents(); len(events) != 1 || events[0].GetChange() != 4 {
		t.Errorf("the changes are %v, want the HPA's from 4 to 8", events)
	}
	equal(t, "the count that the windows start from", history.GetRecommendations()[0].GetReplicas(), 8)
	w.observe()
	equal(t, "changes added for the same status", len(w.lastRequest().GetHistory().GetScaleEvents()), 0)
	equal(t, "the backend's own intent", w.lastRequest().GetHistory().GetIntent(), nil)
}

func TestWhatEndsAForeignForecast(t *testing.T) {
	for edit, want := range map[string]string{
		`metadata: {annotations: {plimsoll.dev/forecast: "false"}}`:                                               "annotated plimsoll.dev/forecast=false",
		`metadata: {annotations: {plimsoll.dev/forecast: "Off"}}`:                                                 "annotated plimsoll.dev/forecast=Off",
		statusWith(`{type: AbleToScale, status: "False", message: denied}`):                                       "denied",
		statusWith(`{type: AbleToScale, status: "True"}, {type: ScalingActive, status: "False", message: blind}`): "blind",
		statusWith(``): "yet to read",
	} {
		w := newForeignWorld(t)
		equal(t, "the forecast before", w.look(statusWith(rateLimited)), 16)
		equal(t, "the forecast with "+edit, w.look(edit), 0)
		if got := w.posted().GetScaler().GetObstacle(); !strings.Contains(got, want) {
			t.Errorf("with %s the obstacle is %q, want %q", edit, got, want)
		}
	}
	w := newForeignWorld(t)
	w.look(statusWith(rateLimited))
	w.failure = refused
	equal(t, "the forecast without a backend", w.look(`{}`), 0)
}

func TestAForeignEntryGoesWithItsHPA(t *testing.T) {
	for _, edit := range []string{
		`spec: {scaleTargetRef: {name: missing}}`,
		`metadata: {ownerReferences: [{apiVersion: plimsoll.dev/v1alpha1, kind: WorkloadScaler, name: web, uid: a}]}`,
	} {
		w := newForeignWorld(t)
		w.look(statusWith(rateLimited))
		w.look(edit)
		equal(t, "the entry with "+edit, w.posted(), nil)
	}
	w := newForeignWorld(t)
	w.look(statusWith(rateLimited))
	equal(t, "the forecast for KEDA's", w.look(`metadata: {ownerReferences: [{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: web, uid: a}]}`), 16)
	w.poll(1)
	w.observe()
	equal(t, "a scaler's conflict shows", strings.Contains(w.posted().GetScaler().GetObstacle(), "already scales the target"), true)
	must(t, w.objects.Delete(t.Context(), w.scaler()))
	w.poll(1)
	equal(t, "the forecast once the scaler has gone", w.posted().GetForecastReplicas(), 16)
	must(t, w.objects.Delete(t.Context(), &hpa.HPA{ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: web.Name}}))
	w.observe()
	equal(t, "the entry of a deleted HPA", w.posted(), nil)
}

// podsReadyFor makes a pod for each number of seconds. A negative one is pending.
func podsReadyFor(now time.Time, seconds ...int) (pods []*corev1.Pod) {
	for _, age := range seconds {
		pod := &corev1.Pod{}
		if age >= 0 {
			since := metav1.NewTime(now.Add(-time.Duration(age) * time.Second))
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: since}}
		}
		pods = append(pods, pod)
	}
	return pods
}

func TestAnAverageIsMultipliedOnlyByPodsThatItSurelyCovers(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		before int32
		ages   []int
		want   string
	}{
		"settled":                    {3, []int{900, 300, 60}, "[3]"},
		"pending":                    {4, []int{900, 900, -1, -1}, "[2 2]"},
		"ready but not yet scraped":  {4, []int{900, 900, 20, 20}, "[2 2]"},
		"a new workload":             {4, []int{30, 28, 5, -1}, "[2 2]"},
		"added since the HPA's sync": {2, []int{5, 5, 0, 0}, "[2 2]"},
	} {
		h := &hpa.HPA{}
		h.Status.CurrentReplicas = c.before
		var counts []int32
		for _, pods := range requestFromStatus(h, target.Scale{}, podsReadyFor(now, c.ages...), now).GetPods() {
			counts = append(counts, pods.GetCount())
		}
		equal(t, "measured and other pods when "+name, fmt.Sprint(counts), c.want)
	}
}

func TestReadingsComeFromTheStatus(t *testing.T) {
	const queue = `{type: External, external: {metric: {name: s0-queue}, target: {type: AverageValue, averageValue: 10}}}`
	for _, c := range []struct {
		spec, current string
		observed      int32
		want          string
	}{
		{onCPU, cpuAt500, 6, "500 of 50"},
		{onCPU, `{type: ""}`, 6, noReading},
		{onCPU, ``, 6, noReading},
		{onCPU, `{type: Resource, resource: {name: memory, current: {averageUtilization: 90}}}`, 6, noReading},
		{
			`{type: ContainerResource, containerResource: {name: memory, container: app, target: {type: AverageValue, averageValue: 1Gi}}}`,
			`{type: ContainerResource, containerResource: {name: memory, container: app, current: {averageValue: 3Gi}}}`, 6, "3Gi of 1Gi",
		},
		{
			`{type: Pods, pods: {metric: {name: sessions}, target: {type: AverageValue, averageValue: 10}}}`,
			`{type: Pods, pods: {metric: {name: sessions}, current: {averageValue: 35}}}`, 6, "35 of 10",
		},
		{
			`{type: Object, object: {metric: {name: hits}, target: {type: Value, value: 10}}}`,
			`{type: Object, object: {metric: {name: hits}, current: {value: 70}}}`, 6, "70 of 10",
		},
		// 100 over the three replicas that there were, and not the six that there are.
		{queue, `{type: External, external: {metric: {name: s0-queue}, current: {averageValue: 33334m}}}`, 6, "100 of 10"},
		// A quota admits only one of the three.
		{queue, `{type: External, external: {metric: {name: s0-queue}, current: {averageValue: 100}}}`, 1, "100 of 10"},
	} {
		h, now := &hpa.HPA{}, time.Now()
		must(t, yaml.UnmarshalStrict(fmt.Appendf(nil, `{spec: {metrics: [%s]}, status: {currentReplicas: 3, currentMetrics: [%s]}}`, c.spec, c.current), h))
		request := requestFromStatus(h, target.Scale{Specified: 6, Observed: c.observed}, podsReadyFor(now, 900), now)
		metric := request.GetMetrics()[0]
		got := metric.GetFailure()
		if got == "" {
			got = request.GetPods()[0].GetValues()[metric.GetPods().GetName()] + strings.Join(metric.GetExternal().GetValues(), "") +
				" of " + metric.GetTarget().GetAverageValue() + metric.GetTarget().GetValue()
		}
		equal(t, "the reading from "+c.current, got, c.want)
	}
}
