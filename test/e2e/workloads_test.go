package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

const (
	scalerOnCPU   = `metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]`
	scalerOnQueue = `metrics: [{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 10}}}]`
	scalerAtOnce  = `behavior: {scaleUp: {policies: [{type: Pods, value: 99, periodSeconds: 1}]}, scaleDown: {stabilizationWindowSeconds: 0}}`
	scalerPod     = `containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]`
)

func TestWorkloads(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{Metrics: true, ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s"}})
	room := cloudprovider.NodeTemplate{Allocatable: map[string]string{"cpu": "500", "pods": "500"}}
	if err := errors.Join(v1alpha1.AddToScheme(c.Objects.Scheme()), c.AddNode(t.Context(), "roomy", "", room)); err != nil {
		t.Fatal(err)
	}
	backend := plimsoll.NewBackend(t)
	controller := plimsoll.Control(t, c, backend.Address, "--custom-metrics-interval=1s")

	t.Run("a backend that starts late", func(t *testing.T) { testLateBackend(newScalerSite(t, c, "late"), backend) })
	// These only wait, each in its own namespace, so they run side by side whatever -parallel says.
	var running sync.WaitGroup
	for name, test := range map[string]func(*scalerSite){
		"custom-metric": testCustomMetric, "zero": testZero, "fallback": testMetricFallback, "pod-level": testPodLevelRequests,
		"by-owner": testSelectionByOwner, "custom-kind": testCustomKind, "unpause": testUnpause, "schedule": testSchedule,
		"apply-then-prune": testApplyThenPrune, "prune-then-apply": testPruneThenApply, "adopt": testAdoption,
		"nights-off": testNightsOff, "schema": testScalerSchema, "chainsaw": testHPALifeCycle,
	} {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(newScalerSite(t, c, name)) }) })
	}
	running.Wait()
	t.Run("leaving", func(t *testing.T) { testLeaving(newScalerSite(t, c, "leaving"), backend, controller) })
}

// scalerSite is a namespace in which the workload, its scaler and the user's HPA are all named web.
type scalerSite struct {
	*testing.T
	*cluster.Cluster

	namespace string
}

func newScalerSite(t *testing.T, c *cluster.Cluster, namespace string) *scalerSite {
	c.MustApply(t, "apiVersion: v1\nkind: Namespace\nmetadata: {name: "+namespace+"}")
	return &scalerSite{t, c, namespace}
}

func (s *scalerSite) manifest(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {namespace: %s, name: %s}\nspec: {%s}\n",
		apiVersion, kind, s.namespace, name, strings.NewReplacer("\t", " ", "\n", " ").Replace(spec))
}

func (s *scalerSite) deploy(replicas int, pod string) {
	s.Helper()
	s.MustApply(s, s.manifest("apps/v1", "Deployment", "web",
		fmt.Sprintf(`replicas: %d, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {%s}}`, replicas, pod)))
	await.Equal(s, "the ready replicas", int32(replicas), func() int32 { return s.deployment().Status.ReadyReplicas })
}

func (s *scalerSite) scalerManifest(spec string) string {
	return s.manifest("plimsoll.dev/v1alpha1", "WorkloadScaler", "web", `scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 10, `+spec)
}

func (s *scalerSite) applyScaler(spec string) {
	s.Helper()
	s.MustApply(s, s.scalerManifest(spec))
}

// applyHPA applies the manifest that differs from the scaler's in two lines.
func (s *scalerSite) applyHPA(spec string) {
	s.Helper()
	s.MustApply(s, strings.NewReplacer("plimsoll.dev/v1alpha1", "autoscaling/v2", "WorkloadScaler", "HorizontalPodAutoscaler").Replace(s.scalerManifest(spec)))
}

func (s *scalerSite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scalerSite) get(name string, object client.Object) {
	s.Helper()
	s.must(s.Objects.Get(s.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, object))
}

func (s *scalerSite) deployment() *appsv1.Deployment {
	deployment := &appsv1.Deployment{}
	s.get("web", deployment)
	return deployment
}

func (s *scalerSite) scaler() *v1alpha1.WorkloadScaler {
	scaler := &v1alpha1.WorkloadScaler{}
	s.get("web", scaler)
	return scaler
}

func (s *scalerSite) hpa(name string) *autoscalingv2.HorizontalPodAutoscaler {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{}
	s.get(name, hpa)
	return hpa
}

func (s *scalerSite) replicas() int32 { return *s.deployment().Spec.Replicas }

func (s *scalerSite) awaitReplicas(want int32) {
	s.Helper()
	await.Equal(s, "the replica count in "+s.namespace, want, s.replicas)
}

// awaitHPAs waits for the namespace's HPAs to be as in "web 1-10, other 2-2".
func (s *scalerSite) awaitHPAs(want string) {
	s.Helper()
	await.Equal(s, "the list of HPAs in "+s.namespace, want, func() string {
		list, err := s.Client.AutoscalingV2().HorizontalPodAutoscalers(s.namespace).List(s.Context(), metav1.ListOptions{})
		s.must(err)
		var hpas []string
		for _, hpa := range list.Items {
			hpas = append(hpas, fmt.Sprintf("%s %d-%d", hpa.Name, *hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas))
		}
		return strings.Join(hpas, ", ")
	})
}

// awaitCondition waits for a condition of the present generation whose "Status Reason: message" holds want.
func (s *scalerSite) awaitCondition(kind, want string) {
	s.Helper()
	await.Until(s, kind+" says "+want, func() error {
		scaler := s.scaler()
		c := meta.FindStatusCondition(scaler.Status.Conditions, kind)
		if c == nil || c.ObservedGeneration != scaler.Generation || !strings.Contains(fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message), want) {
			return fmt.Errorf("the status is %+v", scaler.Status)
		}
		return nil
	})
}

func (s *scalerSite) awaitEvent(reason, says string) {
	s.Helper()
	await.Until(s, "an event says "+says, func() error {
		events, err := s.Client.CoreV1().Events(s.namespace).List(s.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=WorkloadScaler,reason=" + reason})
		s.must(err)
		var messages []string
		for _, event := range events.Items {
			if messages = append(messages, event.Message); strings.Contains(event.Message, says) {
				return nil
			}
		}
		return fmt.Errorf("they say %q", messages)
	})
}

// forbidShrinking watches every change of the workload. The function that it returns fails the test if one was a shrink.
func (s *scalerSite) forbidShrinking() (check func()) {
	start := s.deployment()
	changes, err := s.Client.AppsV1().Deployments(s.namespace).Watch(s.Context(), metav1.ListOptions{ResourceVersion: start.ResourceVersion})
	s.must(err)
	return func() {
		s.Helper()
		defer changes.Stop()
		end := s.deployment().Generation
		for last := start; last.Generation < end; {
			next, ok := (<-changes.ResultChan()).Object.(*appsv1.Deployment)
			if !ok {
				s.Fatal("the watch ended early")
			}
			if next.Name != last.Name {
				continue
			}
			if *next.Spec.Replicas < *last.Spec.Replicas {
				s.Errorf("the workload shrank from %d to %d", *last.Spec.Replicas, *next.Spec.Replicas)
			}
			last = next
		}
	}
}
