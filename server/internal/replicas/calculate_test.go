package replicas

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

const (
	cpuAt50  = `{resource: {name: cpu}, target: {averageUtilization: 50}}`
	unpaced  = `behavior: {scaleUp: {policies: [{pods: 1000, periodSeconds: 1}]}, scaleDown: {stabilizationWindowSeconds: 0}}`
	downed   = `{external: {name: queue}, target: {averageValue: "10"}, failure: adapter down}`
	fallback = `{external: {name: queue, fallback: {replicas: 3, failureDurationSeconds: 0}}, target: {averageValue: "10"}, failure: adapter down}`
)

// using words pods that each request one core.
func using(count int, usage string) string {
	return fmt.Sprintf(`{count: %d, containers: [{name: app, requests: {cpu: "1"}, usage: {cpu: %q}}]}`, count, usage)
}

func TestCounts(t *testing.T) {
	for _, c := range []struct {
		name, request string
		want          int32
		says          string
	}{
		{ // https://github.com/kubernetes/kubernetes/issues/72775
			"a rollout's surge does not ratchet the count",
			`currentReplicas: 100, observedReplicas: 125, maxReplicas: 200, metrics: [` + cpuAt50 + `], pods: [` + using(125, "500m") + `]`,
			100, "Stay at 100",
		},
		{ // https://github.com/kubernetes/kubernetes/issues/99394
			"a failing metric blocks a shrink",
			`currentReplicas: 3, maxReplicas: 5, metrics: [{resource: {name: cpu}, target: {averageUtilization: 70}}, ` + downed + `], pods: [` + using(3, "100m") + `]`,
			3, "queue failed: adapter down",
		},
		{ // https://github.com/kubernetes/kubernetes/issues/61007
			"a failing metric does not block growth",
			`currentReplicas: 3, maxReplicas: 5, metrics: [{resource: {name: cpu}, target: {averageUtilization: 70}}, ` + downed + `], pods: [` + using(3, "1050m") + `]`,
			5, "adapter down",
		},
		{ // https://github.com/kubernetes/kubernetes/issues/119991
			"a sidecar's request counts with its usage",
			`currentReplicas: 4, maxReplicas: 200, metrics: [` + cpuAt50 + `], pods: [{count: 4, containers: [
			  {role: CONTAINER_ROLE_SIDECAR, requests: {cpu: 100m}, usage: {cpu: 50m}}, {requests: {cpu: 100m}, usage: {cpu: 50m}}]}]`,
			4, "400m used / 800m requested = 50%",
		},
		{ // https://github.com/kedacore/keda/issues/6659
			"a fallback does not cap another metric",
			`currentReplicas: 6, maxReplicas: 200, metrics: [` + cpuAt50 + `, ` + fallback + `], pods: [` + using(6, "1") + `]`,
			12, "the fallback applies: 3",
		},
		{"a fallback grows", `currentReplicas: 1, maxReplicas: 9, metrics: [` + fallback + `]`, 3, "its fallback applies"},
		{"a fallback never shrinks", `currentReplicas: 8, maxReplicas: 9, metrics: [` + fallback + `]`, 8, "does not fall"},
		{ // https://github.com/kedacore/keda/issues/5263
			"a floor just above the count is not lost in the tolerance",
			`currentReplicas: 88, minReplicas: 89, maxReplicas: 200, metrics: [` + cpuAt50 + `], pods: [` + using(88, "500m") + `]`,
			89, "the minimum is 89",
		},
		{
			"the floor wakes a workload although its metric fails",
			`currentReplicas: 0, zeroCause: ZERO_CAUSE_AUTOSCALER, minReplicas: 2, maxReplicas: 10, metrics: [` + downed + `]`,
			2, "Grow from 0 to 2",
		},
		{
			"pod-level requests set utilization",
			`currentReplicas: 2, maxReplicas: 20, metrics: [` + cpuAt50 + `], pods: [{count: 2, requests: {cpu: "2"}, containers: [{requests: {cpu: 100m}, usage: {cpu: "3"}}]}]`,
			6, "6 used / 4 requested = 150%",
		},
		{
			"a container metric ignores pod-level requests",
			`currentReplicas: 2, maxReplicas: 20, metrics: [{resource: {name: cpu, container: app}, target: {averageUtilization: 50}}],
			 pods: [{count: 2, requests: {cpu: "8"}, containers: [{name: app, requests: {cpu: "1"}, usage: {cpu: "1"}}, {name: log, usage: {cpu: "5"}}]}]`,
			4, "cpu of container app is 100%",
		},
		{
			"memory has an average value",
			`currentReplicas: 2, maxReplicas: 20, metrics: [{resource: {name: memory}, target: {averageValue: 1Gi}}], pods: [{count: 2, containers: [{usage: {memory: 1536Mi}}]}]`,
			3, "3Gi / 2 pods = 1536Mi",
		},
		{
			"a succeeded pod without a sample counts as fully used before a shrink",
			`currentReplicas: 4, maxReplicas: 20, metrics: [` + cpuAt50 + `], pods: [` + using(4, "0") + `, {phase: REPLICA_PHASE_SUCCEEDED, containers: [{requests: {cpu: "1"}}]}]`,
			2, "1 without a sample",
		},
		{"no metrics means 80% CPU", `currentReplicas: 2, maxReplicas: 20, pods: [` + using(2, "1600m") + `]`, 4, "a target of 80%"},
		{"a missing request is named", `currentReplicas: 2, maxReplicas: 20, pods: [{name: web-1, containers: [{name: app, usage: {cpu: "0"}}]}]`, 2, `of pod web-1 has no cpu request`},
		{"a negative value asks for none", `currentReplicas: 2, maxReplicas: 20, metrics: [{external: {name: q, values: ["-5"]}, target: {averageValue: "1"}}]`, 1, "the minimum is 1"},
		{"a huge value saturates", `currentReplicas: 2, maxReplicas: 20, metrics: [{external: {name: q, values: ["1e99", 8Ei]}, target: {averageValue: 1n}}]`, 20, fmt.Sprint(math.MaxInt32)},
		{
			"a huge fleet's memory does not overflow",
			`currentReplicas: 1000000, maxReplicas: 2000000, metrics: [{resource: {name: memory}, target: {averageUtilization: 50}}],
			 pods: [{count: 1000000, containers: [{requests: {memory: 2Ti}, usage: {memory: 1Ti}}]}]`,
			1000000, "memory is 50%",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			reply := calculate(t, c.request+", "+unpaced, nil, noon)
			equal(t, "replicas", reply.GetDesiredReplicas(), c.want)
			if words := wording(reply); !strings.Contains(words, c.says) {
				t.Errorf("the reply does not say %q:\n%s", c.says, words)
			}
		})
	}
}

func TestArithmeticCanBeCheckedByHand(t *testing.T) {
	reply := calculate(t, `currentReplicas: 8, maxReplicas: 40, metrics: [`+cpuAt50+`, {object: {name: hits, value: "250"}, target: {value: "100"}}],
	  pods: [`+using(4, "5")+`, {count: 4, phase: REPLICA_PHASE_PENDING, containers: [{requests: {cpu: "1"}}]}]`, nil, noon)
	equal(t, "wording", wording(reply), `Grow from 8 to 16: cpu is 500% against a target of 50%, which calls for 40, but growth is limited to 16 (twice 8, or 4, in 15s).
pods: 4 ready, 4 unready, 0 without a sample, 0 failed or terminating
20 used / 4 requested = 500%; 500% / target 50% = 10
before growing, unready pods and those without a sample count as idle
20 used / 8 requested = 250%; 250% / target 50% = 5
5 × 8 pods, rounded up: 40
250 / target 100 = 2.5
4 of 8 pods running and ready
2.5 × 4 pods, rounded up: 10
the largest proposal is 40, from cpu
growth is limited to 16 (twice 8, or 4, in 15s)
Allow faster growth in behavior.scaleUp.`)
}

func TestASummarySaysWhyTheCountStays(t *testing.T) {
	const (
		cpu       = `metrics: [` + cpuAt50 + `], pods: `
		queue     = `metrics: [{external: {name: queue, values: ["20"]}, target: {averageValue: "10"}}]`
		pending   = `{phase: REPLICA_PHASE_PENDING, containers: [{requests: {cpu: "1"}}]}`
		unsampled = `{containers: [{requests: {cpu: "1"}}]}`
	)
	for _, c := range []struct {
		request, want string
		awaitsPods    bool
	}{
		{cpu + `[` + using(2, "520m") + `]`, "cpu is 52% against a target of 50%, which is within the tolerance", false},
		{cpu + `[` + using(2, "300m") + `]`, "cpu is 30% against a target of 50%, but fewer pods would be above the target", false},
		{cpu + `[` + using(1, "1") + `]`, "cpu is 100% against a target of 50%, but that is on only 1 pod, and 2 can carry the load", true},
		{cpu + `[` + using(1, "1") + `, ` + pending + `]`, "cpu is 100% against a target of 50%, but pods that are unready or have no sample count as idle", true},
		{cpu + `[` + using(1, "100m") + `, ` + unsampled + `]`, "cpu is 10% against a target of 50%, but pods without a sample count as fully used", true},
		{cpu + `[` + using(1, "500m") + `, ` + unsampled + `]`, "cpu is 50% against a target of 50%, which is within the tolerance", false},
		{queue + `, observedReplicas: 1`, "queue is 20 against a target of 10, but that is on only 1 pod, and 2 can carry the load", true},
	} {
		reply := calculate(t, `currentReplicas: 2, maxReplicas: 9, `+c.request, nil, noon)
		equal(t, "summary", reply.GetSummary(), "Stay at 2: "+c.want+".")
		equal(t, c.want+": awaits pods", reply.GetRemedy() == awaitPods, c.awaitsPods)
	}
}

func TestBadInputNamesItsField(t *testing.T) {
	for request, want := range map[string]string{
		`minReplicas: 9`:                                                                        "max_replicas: 5 is below the minimum of 9",
		`minReplicas: 0`:                                                                        "min_replicas: 0 needs an object or external metric",
		`pods: [{}, {count: 0}]`:                                                                "pods[1].count: 0 is not",
		`pods: [` + using(1, "lots") + `]`:                                                      `pods[0].containers[0].usage["cpu"]: "lots" is not a quantity`,
		`pods: [` + using(1, "-1") + `]`:                                                        `usage["cpu"]: -1 is below zero`,
		`pods: [` + using(1, "1e-999999999") + `]`:                                              "has an exponent beyond",
		`pods: [{containers: [{requests: {cpu: 1x}}]}]`:                                         `pods[0].containers[0].requests["cpu"]`,
		`minReplicas: 4, pods: [{requests: {cpu: ""}}]`:                                         `pods[0].requests["cpu"]`,
		`behavior: {scaleDown: {tolerance: "-1"}}`:                                              "behavior.scale_down.tolerance: -1 is below zero",
		`metrics: [{pods: {name: q}, target: {averageUtilization: 5}}]`:                         "metrics[0].target.average_utilization: only a resource",
		`metrics: [{resource: {name: cpu}, target: {value: "5"}}]`:                              "metrics[0].target.value: only an object",
		`metrics: [{pods: {name: q}, target: {averageValue: "0"}}]`:                             "metrics[0].target.average_value: 0 is not above zero",
		`metrics: [{object: {name: q, value: NaN}, target: {value: "1"}}]`:                      `metrics[0].object.value: "NaN"`,
		`metrics: [{pods: {name: q}, target: {averageValue: "1"}}], pods: [{values: {q: one}}]`: `pods[0].values["q"]`,
	} {
		if _, err := Calculate(parse(t, `currentReplicas: 1, maxReplicas: 5, `+request), noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", request, err, want)
		}
	}
}

func FuzzCalculate(f *testing.F) {
	for _, seed := range []string{
		`currentReplicas: 3, maxReplicas: 9, history: {}, metrics: [` + cpuAt50 + `, ` + fallback + `], pods: [` + using(3, "900m") + `, {}], ` + unpaced,
		`currentReplicas: 0, minReplicas: 0, maxReplicas: 9, zeroCause: ZERO_CAUSE_AUTOSCALER, metrics: [{object: {name: q, value: 5k}, target: {value: "1e3"}}],
		 history: {intent: {fromReplicas: 4}, scaleEvents: [{change: -3, time: "2026-06-01T12:00:00Z"}], recommendations: [{replicas: 7}]}`,
	} {
		data, err := proto.Marshal(parse(f, seed))
		must(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		request := &plimsollv1.GetDesiredReplicasRequest{}
		if proto.Unmarshal(data, request) != nil || protovalidate.Validate(request) != nil {
			return
		}
		before := proto.CloneOf(request)
		reply, err := Calculate(request, noon)
		if !proto.Equal(request, before) {
			t.Error("the request was changed")
		}
		if err != nil || reply.GetBasis() == plimsollv1.ReplicaBasis_REPLICA_BASIS_SWITCHED_OFF {
			return
		}
		desired := reply.GetDesiredReplicas()
		if desired < request.GetMinReplicas() || desired > request.GetMaxReplicas() {
			t.Errorf("%d is outside the bounds", desired)
		}
		if slices.ContainsFunc(reply.GetMetrics(), func(m *plimsollv1.MetricResult) bool { return m.GetFailure() != "" }) && desired < request.GetCurrentReplicas() {
			t.Errorf("shrank to %d although a metric failed", desired)
		}
	})
}

func BenchmarkCalculate(b *testing.B) {
	for _, pods := range []int32{1000, 3000, 10000} {
		request := parse(b, fmt.Sprintf(`currentReplicas: %d, maxReplicas: 100000, metrics: [%s]`, pods, cpuAt50))
		for i := range pods {
			request.Pods = append(request.Pods, &plimsollv1.Replica{
				Name: fmt.Sprint("web-", i), StartTime: ago(3600), ReadyChangeTime: ago(3590), SampleTime: ago(5),
				Containers: []*plimsollv1.ReplicaContainer{
					{Name: "app", Requests: map[string]string{"cpu": "900m", "memory": "1Gi"}, Usage: map[string]string{"cpu": fmt.Sprint(700_000_000-i, "n"), "memory": "51200Ki"}},
					{Name: "proxy", Requests: map[string]string{"cpu": "100m", "memory": "64Mi"}, Usage: map[string]string{"cpu": fmt.Sprint(50_000_000-i, "n"), "memory": "9000Ki"}},
				},
			})
		}
		b.Run(fmt.Sprint(pods, "pods"), func(b *testing.B) {
			for b.Loop() {
				if reply, err := Calculate(request, noon); err != nil || reply.GetDesiredReplicas() != pods*3/2 {
					b.Fatal(reply, err)
				}
			}
		})
	}
}

// parse reads the fields of a request, written as YAML's flow style.
func parse(t testing.TB, fields string) *plimsollv1.GetDesiredReplicasRequest {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{" + strings.ReplaceAll(fields, "\t", " ") + "}"))
	must(t, err)
	request := &plimsollv1.GetDesiredReplicasRequest{}
	must(t, protojson.Unmarshal(data, request))
	must(t, protovalidate.Validate(request))
	return request
}

func calculate(t *testing.T, fields string, history *plimsollv1.ReplicaHistory, now time.Time) *plimsollv1.GetDesiredReplicasResponse {
	t.Helper()
	request := parse(t, fields)
	request.History = history
	reply, err := Calculate(request, now)
	must(t, err)
	return reply
}

func wording(reply *plimsollv1.GetDesiredReplicasResponse) string {
	lines := []string{reply.GetSummary()}
	for _, m := range reply.GetMetrics() {
		if lines = append(lines, m.GetSteps()...); m.GetFailure() != "" {
			lines = append(lines, m.GetFailure())
		}
	}
	return strings.Join(slices.Concat(lines, reply.GetSteps(), []string{reply.GetRemedy()}), "\n")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
