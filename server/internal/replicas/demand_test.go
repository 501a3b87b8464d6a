package replicas

import (
	"fmt"
	"testing"
)

func TestDemandIsTheTotalLoadHoweverManyPodsCarryIt(t *testing.T) {
	const queue = `{external: {name: queue, values: ["45"]}, target: {averageValue: "10"}}`
	const starting = `{count: 6, phase: REPLICA_PHASE_PENDING, containers: [{name: app, requests: {cpu: "1"}}]}`
	for request, want := range map[string]string{
		`currentReplicas: 4, metrics: [` + cpuAt50 + `], pods: [` + using(4, "1200m") + `]`:                    "9.6",
		`currentReplicas: 10, metrics: [` + cpuAt50 + `], pods: [` + using(10, "480m") + `]`:                   "9.6",
		`currentReplicas: 10, metrics: [` + cpuAt50 + `], pods: [` + using(4, "1200m") + `, ` + starting + `]`: "9.6",
		`currentReplicas: 2, metrics: [` + cpuAt50 + `, ` + queue + `], pods: [` + using(2, "500m") + `]`:      "4.5",

		`currentReplicas: 0, minReplicas: 0, zeroCause: ZERO_CAUSE_AUTOSCALER, metrics: [` + cpuAt50 + `, ` + queue + `]`: "4.5",
		`currentReplicas: 0, minReplicas: 0, zeroCause: ZERO_CAUSE_AUTOSCALER, metrics: [` + fallback + `]`:               "none",
		`currentReplicas: 2, metrics: [` + cpuAt50 + `, ` + downed + `], pods: [` + using(2, "1") + `]`:                   "none",
	} {
		got := "none"
		if reply := calculate(t, `maxReplicas: 10, `+request, nil, noon); reply.Demand != nil {
			got = fmt.Sprintf("%.4g", reply.GetDemand())
		}
		equal(t, "the demand for "+request, got, want)
	}
}
