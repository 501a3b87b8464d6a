package trim

import (
	"testing"
	"time"
)

func TestAnOrderedStatefulSetStallsOnAPodThatIsNotReady(t *testing.T) {
	set := func(spec string) string {
		return `{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: ns, name: db, uid: db}, spec: {template: {spec: {` + cpu("1") + `}}, ` + spec + `}}`
	}
	member := func(name, node, ready string) string {
		return podYAML(name, `creationTimestamp: "2026-01-01T00:00:00Z", `+ownedBy("apps/v1", "StatefulSet", "db"), cpu("1")+`, nodeName: "`+node+`"`,
			`conditions: [{type: Ready, status: "`+ready+`", lastTransitionTime: "2026-01-02T00:00:00Z"}]`)
	}
	for name, c := range map[string]struct {
		objects            []string
		stalled, predicted bool
	}{
		"no pod yet":             {[]string{set("replicas: 3")}, false, true},
		"its first pod":          {[]string{set("replicas: 3"), member("db-0", "n", "False")}, true, false},
		"an older pod":           {[]string{set("replicas: 3"), member("db-0", "n", "False"), member("db-1", "n", "True")}, true, false},
		"all are Ready":          {[]string{set("replicas: 3"), member("db-0", "n", "True")}, false, false},
		"the pod needs a node":   {[]string{set("replicas: 3"), member("db-0", "", "False")}, false, false},
		"no replica is missing":  {[]string{set("replicas: 1"), member("db-0", "n", "False")}, false, false},
		"pods start in parallel": {[]string{set("replicas: 3, podManagementPolicy: Parallel"), member("db-0", "n", "False")}, false, false},
	} {
		workload := Build(decode(t, c.objects...)...).GetWorkloads()[0]
		stalled := workload.GetStallTime().AsTime().Equal(time.Date(2026, time.January, 2, 0, 0, 0, 0, time.UTC))
		if stalled != c.stalled || workload.GetClassPredicted() != c.predicted {
			t.Errorf("%s: got %v", name, workload)
		}
	}
}
