package trim

import (
	"maps"
	"slices"
	"testing"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// admitted builds a StatefulSet and one pod that differs from its template.
func admitted(t *testing.T, template, metadata, spec string) (*plimsollv1.Workload, *plimsollv1.Pod) {
	t.Helper()
	changes := Build(decode(t,
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: ns, name: db, uid: db},
			spec: {volumeClaimTemplates: [{}], template: {spec: {`+template+`}}}, status: {updateRevision: new}}`,
		podYAML("db-0", ownedBy("apps/v1", "StatefulSet", "db")+", "+metadata, spec, ""))...)
	return changes.GetWorkloads()[0], changes.GetPods()[0]
}

const (
	ofNewRevision = `labels: {controller-revision-hash: new}`
	ofOldRevision = `labels: {controller-revision-hash: old}`
)

func TestOnlyScratchThatCameWithASidecarCountsAsInjected(t *testing.T) {
	const (
		template = `containers: [{name: app}], volumes: [{name: own, emptyDir: {}}]`
		volumes  = `, volumes: [{name: envoy, emptyDir: {}}, {name: own, emptyDir: {}}, {name: host, hostPath: {path: /}}]`
	)
	for name, c := range map[string]struct {
		metadata, containers string
		want                 []string
	}{
		"sidecar":             {ofNewRevision, `containers: [{name: app}, {name: proxy}]`, []string{"envoy"}},
		"native sidecar":      {ofNewRevision, `containers: [{name: app}], initContainers: [{name: proxy, restartPolicy: Always}]`, []string{"envoy"}},
		"no sidecar":          {ofNewRevision, `containers: [{name: app}]`, nil},
		"an earlier template": {ofOldRevision, `containers: [{name: app}, {name: proxy}]`, nil},
	} {
		if _, pod := admitted(t, template, c.metadata, c.containers+volumes); !slices.Equal(pod.GetInjectedVolumes(), c.want) {
			t.Errorf("%s: got %v, want %v", name, pod.GetInjectedVolumes(), c.want)
		}
	}
}

func TestOnlyAdmissionIsTakenToLowerRequests(t *testing.T) {
	lowered := map[string]string{"cpu": "200m"}
	for name, c := range map[string]struct {
		metadata, cpu string
		want          map[string]string
	}{
		"lowered":             {ofNewRevision + ", generation: 1", "200m", lowered},
		"as written":          {ofNewRevision, "2", nil},
		"an earlier template": {ofOldRevision, "200m", nil},
		"resized in place":    {ofNewRevision + ", generation: 2", "200m", nil},
		"resized by VPA":      {ofNewRevision + ", generation: 2, annotations: {vpaUpdates: x}", "200m", lowered},
	} {
		if workload, _ := admitted(t, cpu("2"), c.metadata, cpu(c.cpu)); !maps.Equal(workload.GetAdmittedRequests(), c.want) {
			t.Errorf("%s: got %v, want %v", name, workload.GetAdmittedRequests(), c.want)
		}
	}
}

func TestABoundPodTellsItsHealth(t *testing.T) {
	for status, want := range map[string]plimsollv1.PodHealth{
		`phase: Pending`: plimsollv1.PodHealth_POD_HEALTH_NOT_STARTED,
		`phase: Running, conditions: [{type: Ready, status: "False"}]`: plimsollv1.PodHealth_POD_HEALTH_UNREADY,
		`phase: Running, conditions: [{type: Ready, status: "True"}]`:  plimsollv1.PodHealth_POD_HEALTH_UNSPECIFIED,
	} {
		if got := Build(decode(t, podYAML("web", "", "nodeName: n1", status))...).GetPods()[0].GetHealth(); got != want {
			t.Errorf("%s: got %s, want %s", status, got, want)
		}
	}
}
