package e2e

import (
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// https://github.com/kedacore/keda/issues/5787
func testLateBackend(s *scalerSite, backend *plimsoll.Backend) {
	expectOnlyTheQueue := func() {
		if metrics := s.hpa("web-plimsoll").Spec.Metrics; len(metrics) != 1 || metrics[0].External == nil {
			s.Errorf("the HPA's metrics are %+v", metrics)
		}
	}
	s.deploy(4, scalerPod)
	s.Metrics.SetExternal(s.namespace, "queue", nil, "60")
	s.applyScaler(`decider: Backend, ` + scalerOnQueue)
	s.awaitCondition("Ready", "False BackendFailed")
	s.awaitCondition("AbleToScale", "True ReadyForNewScale") // The stock controller has had its turn.
	s.awaitHPAs("web-plimsoll 4-4")
	s.awaitReplicas(4)
	expectOnlyTheQueue()

	backend.Start()
	s.awaitReplicas(6)
	s.awaitCondition("Ready", "True")
	s.awaitEvent("Rescale", "Grow from 4 to 6: queue is 15 against a target of 10")
	expectOnlyTheQueue()
}

func testCustomMetric(s *scalerSite) {
	const metrics = `metrics: [
	  {type: Pods, pods: {metric: {name: sessions}, target: {type: AverageValue, averageValue: 10}}},
	  {type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: web}, metric: {name: hits}, target: {type: AverageValue, averageValue: 0.5}}}]`
	s.deploy(1, scalerPod)
	pod, err := s.Client.CoreV1().Pods(s.namespace).List(s.Context(), metav1.ListOptions{})
	s.must(err)
	// The first pod has all the sessions, so the count settles at their sum over the target.
	sessions := func(n string) { s.Metrics.SetCustom(s.namespace, "pods", pod.Items[0].Name, "sessions", n) }
	s.Metrics.SetCustom(s.namespace, "pods", "*", "sessions", "0")
	s.Metrics.SetCustom(s.namespace, "services", "web", "hits", "0")
	sessions("30")
	s.applyScaler(metrics + `, ` + scalerAtOnce)
	s.awaitReplicas(3)
	s.awaitHPAs("web-plimsoll 1-10")
	s.awaitCondition("ScalingActive", "True ValidMetricFound: the HPA was able to")

	s.applyScaler(`decider: Backend, ` + metrics + `, ` + scalerAtOnce)
	s.awaitHPAs("web-plimsoll 3-3")
	sessions("50")
	s.awaitHPAs("web-plimsoll 5-5")
	s.Metrics.SetCustom(s.namespace, "services", "web", "hits", "3500m")
	s.awaitHPAs("web-plimsoll 7-7")
	s.awaitReplicas(7)
}

func testZero(s *scalerSite) {
	s.deploy(2, scalerPod)
	s.Metrics.SetExternal(s.namespace, "queue", nil, "0")
	s.applyScaler(`minReplicas: 0, ` + scalerOnQueue + `, ` + scalerAtOnce)
	s.awaitReplicas(0)
	s.awaitCondition("ScaledToZero", "True")
	s.awaitCondition("Ready", "True")
	// Until then, a shrink of the HPA's own may still overwrite the zero for one poll.
	await.Equal(s, "the HPA's having seen the zero", true, func() bool {
		return slices.ContainsFunc(s.hpa("web-plimsoll").Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
			return c.Reason == "ScalingDisabled"
		})
	})
	s.Metrics.SetExternal(s.namespace, "queue", nil, "35")
	await.Equal(s, "the ready replicas", 4, func() int32 { return s.deployment().Status.ReadyReplicas })
	s.Metrics.SetExternal(s.namespace, "queue", nil, "11")
	s.awaitReplicas(2)
	s.awaitEvent("Rescale", "Grow from 0 to 4: queue is")
	s.awaitHPAs("web-plimsoll 1-10")
	s.awaitCondition("ScalingActive", "True ValidMetricFound: the HPA was able to")
}

func testMetricFallback(s *scalerSite) {
	s.deploy(1, scalerPod)
	s.Metrics.SetFailing(s.namespace, "queue", true)
	s.applyScaler(`metrics: [{type: External, external: {
	  metric: {name: queue}, target: {type: Value, value: 10}, fallback: {replicas: 3, failureDurationSeconds: 2}}}]`)
	s.awaitReplicas(3)
	s.awaitCondition("Ready", "False FallbackActive: queue: external.metrics.k8s.io: Internal error occurred: the source of queue is down")
	s.awaitHPAs("web-plimsoll 3-10")
	s.Metrics.SetExternal(s.namespace, "queue", nil, "10")
	s.Metrics.SetFailing(s.namespace, "queue", false)
	s.awaitHPAs("web-plimsoll 1-10")
	s.awaitCondition("Ready", "True")
}

func testPodLevelRequests(s *scalerSite) {
	s.deploy(2, `containers: [{name: app, image: app}]`)
	s.Metrics.SetLoad(s.namespace, "app=web", cluster.Usage{CPU: "6"})
	s.applyScaler(`decider: Backend, ` + scalerOnCPU + `, ` + scalerAtOnce)
	s.awaitCondition("Ready", "has no cpu request")
	s.awaitReplicas(2)
	if !cluster.AtLeast(34) {
		return // The API server drops pod-level requests.
	}

	s.applyScaler(`paused: true`)
	s.awaitCondition("Ready", "False Paused")
	s.deploy(2, `resources: {requests: {cpu: 2}}, containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]`)
	s.applyScaler(`decider: Backend, ` + scalerOnCPU + `, ` + scalerAtOnce)
	s.awaitEvent("Rescale", "to 6: cpu is 150% against a target of 50%")
	s.awaitReplicas(6)
}

// https://github.com/kubernetes/kubernetes/issues/116898
func testSelectionByOwner(s *scalerSite) {
	const goal = `metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 30}}}]`
	s.deploy(3, scalerPod)
	s.MustApply(s, s.manifest("apps/v1", "Deployment", "canary", `replicas: 2, selector: {matchLabels: {app: web, track: canary}},
	  template: {metadata: {labels: {app: web, track: canary}}, spec: {`+scalerPod+`}}`))
	await.Equal(s, "the running pods", 5, func() int {
		pods, err := s.Client.CoreV1().Pods(s.namespace).List(s.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
		s.must(err)
		return len(pods.Items)
	})
	s.Metrics.SetLoad(s.namespace, "app=web,!track", cluster.Usage{CPU: "150m"})
	s.applyScaler(goal)
	s.awaitCondition("PodsSelected", "False ForeignPods: the target's selector also matches pods of Deployment canary")
	s.awaitCondition("ScalingActive", "True")
	s.awaitReplicas(3)

	s.applyScaler(`selectionStrategy: OwnerReference, ` + goal)
	s.awaitHPAs("web-plimsoll 5-5")
	s.awaitReplicas(5)
	s.awaitEvent("ForeignPodsLeftOut", "Deployment canary")
}

const scalableKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: fleets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Fleet, plural: fleets}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .spec.selector}}
`

func testCustomKind(s *scalerSite) {
	s.Metrics.SetExternal(s.namespace, "queue", nil, "40")
	s.MustApply(s, s.manifest("plimsoll.dev/v1alpha1", "WorkloadScaler", "web",
		`scaleTargetRef: {apiVersion: example.com/v1, kind: Fleet, name: web}, maxReplicas: 10, selectionStrategy: OwnerReference, `+scalerOnQueue))
	s.awaitCondition("Ready", "False FailedGetScale: the scale of Fleet web")
	s.MustApply(s, scalableKind+"---\n"+s.manifest("example.com/v1", "Fleet", "web", `size: 2, selector: app=web`)+
		"---\n"+s.manifest("example.com/v1", "Fleet", "squad", `size: 1`))
	fleet := func(name string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Fleet"}}
		s.get(name, object)
		return object
	}
	await.Equal(s, "the fleet's size", "4", func() string { return fmt.Sprint(fleet("web").Object["spec"].(map[string]any)["size"]) })
	s.awaitHPAs("web-plimsoll 4-4")

	// The controller's role does not let it read Fleets, so it cannot tell where this pod's chain leads.
	s.MustApply(s, fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {namespace: %s, name: scout, labels: {app: web}, ownerReferences: [{apiVersion: example.com/v1, kind: Fleet, name: squad, uid: %s}]}
spec: {%s}`, s.namespace, fleet("squad").GetUID(), scalerPod))
	s.awaitCondition("PodsSelected", "False OwnersUnreadable: pods count by their labels while this owner cannot be read: Fleet squad")
}

// https://github.com/kedacore/keda/issues/5526
func testUnpause(s *scalerSite) {
	s.deploy(3, scalerPod)
	s.Metrics.SetExternal(s.namespace, "queue", nil, "5")
	for _, failing := range []bool{true, false} {
		s.applyScaler(`minReplicas: 2, paused: true, pausedReplicas: 0, ` + scalerOnQueue)
		s.awaitReplicas(0)
		s.awaitCondition("Ready", "False Paused")
		s.Metrics.SetFailing(s.namespace, "queue", failing)
		s.applyScaler(`minReplicas: 2, ` + scalerOnQueue)
		s.awaitReplicas(2)
		s.awaitHPAs("web-plimsoll 2-10")
		s.awaitCondition("Ready", map[bool]string{true: "False MetricFailed", false: "True"}[failing])
	}
}

func testSchedule(s *scalerSite) {
	hourIn := func(hours int) int { return (time.Now().UTC().Hour() + 24 + hours) % 24 }
	schedule := func(from, to int) string {
		return fmt.Sprintf(`minReplicas: 0, schedules: [{start: "0 %d * * *", end: "0 %d * * *", replicas: 3}], %s, %s`,
			hourIn(from), hourIn(to), scalerOnQueue, scalerAtOnce)
	}
	s.deploy(0, scalerPod)
	s.Metrics.SetExternal(s.namespace, "queue", nil, "0")
	s.applyScaler(schedule(-2, 2))
	s.awaitReplicas(3)
	s.applyScaler(schedule(-4, -2))
	s.awaitReplicas(0)
}

func testNightsOff(s *scalerSite) {
	hourIn := func(hours int) int { return (time.Now().UTC().Hour() + 24 + hours) % 24 }
	schedule := func(from, to int) string {
		return fmt.Sprintf(`minReplicas: 0, schedules: [{start: "0 %d * * *", end: "0 %d * * *", replicas: 2}], %s, %s`,
			hourIn(from), hourIn(to), scalerOnCPU, scalerAtOnce)
	}
	s.deploy(1, scalerPod)
	s.Metrics.SetLoad(s.namespace, "app=web", cluster.Usage{CPU: "200m"})
	s.applyScaler(schedule(-4, -2))
	s.awaitReplicas(0)
	s.awaitCondition("ScalingActive", "True OffBySchedule")
	s.awaitCondition("Ready", "True")
	s.applyScaler(schedule(-2, 2))
	s.awaitReplicas(4) // The schedule wakes it, and the HPA takes over.
	s.awaitCondition("Ready", "True")
}
