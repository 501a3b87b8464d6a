package replicas

import (
	"fmt"
	"testing"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestOnlyLoadAboveTheTargetRaisesTheCount(t *testing.T) {
	peak := &plimsollv1.ReplicaHistory{Recommendations: []*plimsollv1.Recommendation{{Replicas: 150, Time: ago(120)}}}
	cpu := func(pods int, usage string) string {
		return `metrics: [` + cpuAt50 + `], pods: [` + using(pods, usage) + `]`
	}
	queue := func(length int, target string) string {
		return fmt.Sprintf(`observedReplicas: 110, pods: [{count: 110}], metrics: [{external: {name: q, values: ["%d"]}, target: {%s}}]`, length, target)
	}
	for name, c := range map[string]struct {
		request string
		want    int32
	}{
		"canaries under the target":           {unpaced + ", " + cpu(200, "300m"), 100},
		"canaries far under it":               {unpaced + ", " + cpu(200, "100m"), 40},
		"canaries above it":                   {unpaced + ", " + cpu(110, "1"), 220},
		"a surge at the average":              {unpaced + ", " + queue(1100, `averageValue: "10"`), 100},
		"a surge within the tolerance":        {unpaced + ", " + queue(1150, `averageValue: "10"`), 100},
		"a surge above the average":           {unpaced + ", " + queue(1300, `averageValue: "10"`), 130},
		"a surge under a value":               {`behavior: {scaleDown: {tolerance: "0", stabilizationWindowSeconds: 0}}, ` + queue(99, `value: "100"`), 100},
		"a surge above a value":               {unpaced + ", " + queue(200, `value: "100"`), 220},
		"an earlier peak, under the target":   {cpu(100, "300m"), 100},
		"an earlier peak, in the tolerance":   {cpu(100, "520m"), 100},
		"an earlier peak, still above target": {cpu(100, "600m"), 150},
	} {
		t.Run(name, func(t *testing.T) {
			reply := calculate(t, `currentReplicas: 100, maxReplicas: 999, `+c.request, peak, noon)
			equal(t, "replicas", reply.GetDesiredReplicas(), c.want)
			if c.want <= 100 {
				equal(t, "forecast", reply.GetForecastReplicas(), c.want)
			}
		})
	}
}

func TestPodsThatAreStillLeavingDoNotKeepAWorkloadAtZero(t *testing.T) {
	reply := calculate(t, `currentReplicas: 0, observedReplicas: 3, minReplicas: 0, maxReplicas: 9, zeroCause: ZERO_CAUSE_AUTOSCALER,
	  metrics: [{external: {name: q, values: ["5"]}, target: {averageValue: "10"}}]`, nil, noon)
	equal(t, "replicas", reply.GetDesiredReplicas(), 1)
}
