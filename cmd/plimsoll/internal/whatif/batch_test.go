package whatif

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
)

func TestGangsRequestsAndBuffersCountInManifestsAndDumps(t *testing.T) {
	const (
		groups   = `{groups: [{id: g, maxSize: 3, template: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}}]}`
		template = "{apiVersion: v1, kind: PodTemplate, metadata: {name: worker}, template: {spec: {containers: [{name: a, resources: {requests: {cpu: 3}}}]}}}"
		request  = `{apiVersion: autoscaling.x-k8s.io/v1, kind: ProvisioningRequest, metadata: {name: job},
  spec: {provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io, podSets: [{podTemplateRef: {name: worker}, count: SIZE}]}}`
		podGroup = "{apiVersion: scheduling.k8s.io/%s, kind: PodGroup, metadata: {name: job}, spec: {schedulingPolicy: {gang: {minCount: SIZE}}}}"
		workload = "{apiVersion: scheduling.k8s.io/v1alpha1, kind: Workload, metadata: {name: job}, spec: {podGroups: [{name: a, policy: {gang: {minCount: SIZE}}}]}}"
	)
	dumped := func(text string) string { return strings.Replace(text, "metadata: {", "metadata: {uid: u, ", 1) }
	job := manifest("Job", "job", "3", "parallelism: SIZE", "schedulingGroup: {podGroupName: job}")
	for name, files := range map[string][]string{
		"1.35":                   {workload, manifest("Job", "job", "3", "parallelism: SIZE", "workloadRef: {name: job, podGroup: a, podGroupReplicaKey: '0'}")},
		"1.36":                   {fmt.Sprintf(podGroup, "v1alpha2"), job},
		"1.37":                   {fmt.Sprintf(podGroup, "v1beta1"), job},
		"a dumped group":         {dumped(fmt.Sprintf(podGroup, "v1beta1")), job},
		"a Job that asks to be":  {manifest("Job", "job", "3", "parallelism: SIZE, scheduling: {schedulingPolicy: {gang: {}}}", "")},
		"a request":              {request, template},
		"a dumped request":       {dumped(request), dumped(template)},
		"only a dumped template": {request, dumped(template)},
	} {
		for size, want := range map[string]int32{"3": 3, "4": 0} {
			t.Run(name+" of "+size, func(t *testing.T) {
				text := strings.ReplaceAll(strings.Join(files, "\n---\n"), "SIZE", size)
				ordered, report := planFor(t, mustAssemble(t, groups, text))
				blocked := display.Blocked(report)
				if ordered != want || (want == 0 && (len(blocked) != 1 || blocked[0].GetReason().GetCode() != "GANG_DOES_NOT_FIT")) {
					t.Errorf("%d nodes ordered, want %d: %v", ordered, want, report.GetWaiting())
				}
			})
		}
	}

	const buffer = "{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare}, spec: {%s}}"
	for spec, want := range map[string]int32{
		"podTemplateRef: {name: worker}, limits: {cpu: 7}":                           3,
		"scalableRef: {apiGroup: apps, kind: Deployment, name: web}, percentage: 10": 2,
	} {
		if ordered, report := planFor(t, mustAssemble(t, groups, template, manifest("Deployment", "web", "3", "", ""), fmt.Sprintf(buffer, spec))); ordered != want {
			t.Errorf("%s: %d nodes ordered, want %d: %v", spec, ordered, want, report.GetWaiting())
		}
	}
	if _, report := planFor(t, mustAssemble(t, groups, strings.Replace(request, "SIZE", "1", 1))); !strings.Contains(fmt.Sprint(report.GetWarnings()), "does not exist") {
		t.Errorf("a request without its template gives the warnings %v", report.GetWarnings())
	}
	if _, _, err := assemble(fmt.Sprintf(buffer, "replica: 2")); err == nil || !strings.Contains(err.Error(), "spec.replica") {
		t.Errorf("a misspelt field gives the error %v", err)
	}
	if _, notes, _ := assemble(fmt.Sprintf(buffer, "provisioningStrategy: other")); len(notes) != 1 || !strings.Contains(notes[0], "spare is not counted") {
		t.Errorf("another's buffer gives the notes %q", notes)
	}
}
