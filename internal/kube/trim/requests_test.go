package trim

import (
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func trimmedFrom[T runtime.Object](t *testing.T, object T, text string) runtime.Object {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return Object(object)
}

func atomicRequest(t *testing.T, spec, conditions string) runtime.Object {
	t.Helper()
	return trimmedFrom(t, &capacity.Request{}, `{metadata: {namespace: ml, name: job, creationTimestamp: "2026-03-02T12:00:00Z"}, status: {conditions: [`+conditions+`]},
		spec: {provisioningClassName: `+capacity.AtomicScaleUp+`, podSets: [{podTemplateRef: {name: worker}, count: 4}], `+spec+`}}`)
}

func TestRequestFollowsItsTemplateAndLeavesNoClassBehind(t *testing.T) {
	var c Cluster
	got := receiver{}
	sent := func() (*plimsollv1.CapacityRequest, string) {
		got.catchUp(t, &c, math.MaxInt)
		workload, _ := got["workload ProvisioningRequest/ml/job"].(*plimsollv1.Workload)
		var pod string
		for _, set := range workload.GetCapacityRequest().GetPodSets() {
			pod += got["class "+set.GetClassId()].(*plimsollv1.PodClass).GetPodJson()
		}
		return workload.GetCapacityRequest(), pod
	}
	c.Set(atomicRequest(t, "parameters: {token: hunter2, ValidUntilSeconds: '90'}", ""))
	if request, _ := sent(); !strings.Contains(request.GetProblem(), `"worker" does not exist`) {
		t.Errorf("without its template: %v", request)
	}

	c.Set(trimmedFrom(t, &corev1.PodTemplate{}, `{metadata: {namespace: ml, name: worker}, template: {spec: {priorityClassName: high, schedulingGates: [{name: queue}],
		volumes: [{name: data, persistentVolumeClaim: {claimName: corpus}}], containers: [{name: app, env: [{name: A, value: hunter2}], resources: {limits: {cpu: "6"}}}]}}}`))
	c.Set(trimmedFrom(t, &schedulingv1.PriorityClass{}, "{metadata: {name: high}, value: 7}"))
	request, pod := sent()
	if request.GetProblem() != "" || request.GetPodSets()[0].GetVolumeClaims()["data"] != "corpus" ||
		request.GetDeadlineTime().AsTime().Sub(request.GetCreateTime().AsTime()) != 90*time.Second {
		t.Errorf("with its template: %v", request)
	}
	if !strings.Contains(pod, `"requests":{"cpu":"6"}`) || !strings.Contains(pod, `"priority":7`) || strings.Contains(pod, "queue") || strings.Contains(pod+request.String(), "hunter2") {
		t.Errorf("its pod is %s", pod)
	}

	c.Restart()
	clear(got)
	if _, again := sent(); again != pod {
		t.Errorf("in a new snapshot its pod is %s", again)
	}

	c.Set(atomicRequest(t, "", "{type: BookingExpired, status: 'True'}"))
	if sent(); len(got) > 0 {
		t.Errorf("once it is over, this is left: %v", got)
	}
}

func TestRequestsThatAreOverOrAnothersAreNotSent(t *testing.T) {
	for name, object := range map[string]runtime.Object{
		"failed":         atomicRequest(t, "", "{type: Failed, status: 'True'}"),
		"revoked":        atomicRequest(t, "", "{type: CapacityRevoked, status: 'True'}"),
		"other instance": atomicRequest(t, "parameters: {processorInstance: blue}", ""),
		"other class":    trimmedFrom(t, &capacity.Request{}, "{metadata: {name: a}, spec: {provisioningClassName: queued-provisioning.gke.io}}"),
		"other strategy": trimmedFrom(t, &capacity.Buffer{}, "{metadata: {name: a}, spec: {provisioningStrategy: example.com/standby}}"),
	} {
		if changes := Build(object); len(changes.GetWorkloads()) > 0 {
			t.Errorf("%s: %v", name, changes)
		}
	}
}
