package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

const loneReplica = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 1
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata:
      labels: {app: %[1]s}
      annotations: {plimsoll.dev/surge-before-evict: "true", argocd.argoproj.io/sync-options: ServerSideApply=true}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 800m}}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec: {%[2]s, selector: {matchLabels: {app: %[1]s}}}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80}]}`

// Each would take a second replica away at once. The last is an HPA as KEDA makes them. KEDA itself
// writes the count only to reach or leave zero or its minimum, and goes by spec.replicas.
const replicaOwners = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: hpa}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hpa}, maxReplicas: 5, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}
---
apiVersion: plimsoll.dev/v1alpha1
kind: WorkloadScaler
metadata: {name: scaler}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scaler}, maxReplicas: 5, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: keda-hpa-keda}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: keda}
  maxReplicas: 5
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
  metrics:
    - type: External
      external:
        metric: {name: s0-queue, selector: {matchLabels: {scaledobject.keda.sh/name: keda}}}
        target: {type: AverageValue, averageValue: "10"}`

const syncOptions = "argocd.argoproj.io/sync-options"

var loneBudgets = map[string]string{"hpa": "minAvailable: 1", "scaler": "minAvailable: 1", "keda": "minAvailable: 100%", "gitops": "maxUnavailable: 0"}

type surgeStage struct {
	shrinking
	controller *plimsoll.Daemon
	addresses  int
}

// The pods fill most of a node, so room for both copies of each would take a further one.
// The scheduler is stopped wherever the second copies have to wait.
func TestLoneReplicasMoveWithNoGapInTheirEndpoints(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{Metrics: true, NoScheduler: true, ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=2s"}})
	backend := plimsoll.Serve(t, "--unneeded-after=20s")
	s := &surgeStage{shrinking: shrinking{Cluster: c, t: t}, controller: plimsoll.NewController(t, c, backend.Address)}
	s.Register(t, backend.Machines())
	await.Equal(t, "the number of nodes", 2, func() int { return len(s.nodes()) })
	s.cordon("general-2", true)
	for app, budget := range loneBudgets {
		s.MustApply(t, fmt.Sprintf(loneReplica, app, budget))
	}
	s.Metrics.SetExternal("default", "s0-queue", map[string]string{"scaledobject.keda.sh/name": "keda"}, "5")
	for _, app := range []string{"hpa", "scaler"} {
		s.Metrics.SetLoad("default", "app="+app, cluster.Usage{CPU: "200m"})
	}
	s.MustApply(t, replicaOwners)
	s.schedule(len(loneBudgets))
	first := s.settled()
	s.cordon("general-2", false)
	s.watchEndpoints()
	s.healDrift("gitops")

	s.controller.Start()
	s.awaitActiveHPAs()
	s.annotate("general-1", drainrule.Replace)
	await.Equal(t, "the drain's start", true, func() bool { return s.draining("general-1") })
	s.controller.Start()
	s.awaitSetAside()
	s.controller.Start()
	await.Throughout(t, longerThanARound, "no pod goes before its copy runs", func() error { return s.wantEvicted(nil) })
	s.controller.Kill()
	s.schedule(2 * len(loneBudgets))
	s.controller.Start()
	await.Equal(t, "the first eviction", true, func() bool { return len(s.Kubelets.Evicted()) > 0 })
	s.controller.Start()
	await.Equal(t, "the old node's presence", false, func() bool { return slices.Contains(s.nodes(), "general-1") })
	second, nodes := s.settled(), s.nodes()
	if len(nodes) != 1 {
		t.Fatalf("the nodes are %q", nodes)
	}
	s.must(s.wantEvicted(first))

	// The next move is called off while no controller runs.
	s.annotate(nodes[0], drainrule.Replace)
	s.awaitSetAside()
	s.controller.Kill()
	s.annotate(nodes[0], drainrule.ScaleDownDisabled)
	s.controller.Start()
	if third := s.settled(); !slices.Equal(third, second) {
		t.Errorf("after the undoing the pods are %q, want %q", third, second)
	}
	s.must(s.wantEvicted(first))
	var deployments appsv1.DeploymentList
	s.must(s.Objects.List(t.Context(), &deployments))
	for _, d := range deployments.Items {
		if d.Generation != 1 {
			t.Errorf("the spec of %s has changed: %+v", d.Name, d.Spec)
		}
	}
}

func (s *surgeStage) annotate(node, key string) {
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: "true"}}}`, key)
	_, err := s.Client.CoreV1().Nodes().Patch(s.t.Context(), node, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.must(err)
}

func (s *surgeStage) draining(name string) bool {
	node, err := s.Client.CoreV1().Nodes().Get(s.t.Context(), name, metav1.GetOptions{})
	s.must(err)
	return drainrecord.Read(node).Draining()
}

func (s *surgeStage) awaitSetAside() {
	s.t.Helper()
	await.Equal(s.t, "the number of pods set aside", len(loneBudgets), func() int {
		return len(s.pods(client.MatchingLabels{appsv1.DefaultDeploymentUniqueLabelKey: drainrecord.SetAside}))
	})
}

func (s *surgeStage) wantEvicted(want []string) error {
	if got := s.Kubelets.Evicted(); !slices.Equal(got, want) {
		return fmt.Errorf("the evicted pods are %q, want %q", got, want)
	}
	return nil
}

// schedule runs the scheduler until that many pods run. They get addresses first, without which they would be no endpoints.
func (s *surgeStage) schedule(pods int) {
	s.t.Helper()
	await.Equal(s.t, "the number of pods", pods, func() int { return len(s.pods()) })
	for _, pod := range s.pods(client.MatchingFields{"spec.nodeName": ""}) {
		s.addresses++
		patch := fmt.Sprintf(`{"status": {"podIP": "192.0.2.%[1]d", "podIPs": [{"ip": "192.0.2.%[1]d"}]}}`, s.addresses)
		s.must(s.Objects.Status().Patch(s.t.Context(), &pod, client.RawPatch(types.MergePatchType, []byte(patch))))
	}
	s.must(s.StartScheduler(s.t.Context(), ""))
	await.Equal(s.t, "the number of running pods", pods, func() int { return len(s.pods(client.MatchingFields{"status.phase": "Running"})) })
	s.StopScheduler()
}

// settled waits until each app has one pod, running and owned, and returns their keys in order.
func (s *surgeStage) settled() (keys []string) {
	s.t.Helper()
	await.Until(s.t, "each app has its one pod", func() error {
		keys = nil
		for _, pod := range s.pods() {
			if pod.Status.Phase != corev1.PodRunning || metav1.GetControllerOf(&pod) == nil || metav1.HasAnnotation(pod.ObjectMeta, drainrecord.SurgeAnnotation) {
				return fmt.Errorf("pod %s is %s, with %v and owners %v", pod.Name, pod.Status.Phase, pod.Annotations, pod.OwnerReferences)
			}
			keys = append(keys, "default/"+pod.Name)
		}
		if len(keys) != len(loneBudgets) {
			return fmt.Errorf("the pods are %q", keys)
		}
		return nil
	})
	slices.Sort(keys)
	return keys
}

// watchEndpoints waits until each Service has a ready endpoint, and fails the test if any later version of its slice has none.
func (s *surgeStage) watchEndpoints() {
	var served sync.Map
	see := func(object any) {
		slice := object.(*discoveryv1.EndpointSlice)
		app := slice.Labels[discoveryv1.LabelServiceName]
		if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, false) }) {
			served.Store(app, true)
		} else if _, was := served.Load(app); was {
			s.t.Errorf("%s has no ready endpoint: %v", app, slice.Endpoints)
		}
	}
	factory := informers.NewSharedInformerFactory(s.Client, 0)
	_, err := factory.Discovery().V1().EndpointSlices().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: see, UpdateFunc: func(_, slice any) { see(slice) }, DeleteFunc: func(slice any) { s.t.Errorf("a slice is gone: %v", slice) },
	})
	s.must(err)
	factory.Start(s.t.Context().Done())
	s.t.Cleanup(factory.Shutdown)
	for app := range loneBudgets {
		await.Equal(s.t, "a ready endpoint of "+app, true, func() bool { _, is := served.Load(app); return is })
	}
}

// awaitActiveHPAs makes sure that the owners of the counts are at work. The scaler has an HPA of its own.
func (s *surgeStage) awaitActiveHPAs() {
	s.t.Helper()
	await.Equal(s.t, "the number of HPAs that read their metrics", 3, func() int {
		var hpas autoscalingv2.HorizontalPodAutoscalerList
		s.must(s.Objects.List(s.t.Context(), &hpas))
		return len(slices.DeleteFunc(hpas.Items, func(hpa autoscalingv2.HorizontalPodAutoscaler) bool {
			return !slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
				return c.Type == autoscalingv2.ScalingActive && c.Status == corev1.ConditionTrue
			})
		}))
	})
}

// healDrift does what Argo CD does with self-healing and pruning on. It keeps writing the count, and deletes
// each pod that has the application's label and no owner, unless Prune=false is among its sync options.
// Flux writes the count too, and prunes only what it has applied.
func (s *surgeStage) healDrift(app string) {
	var running sync.WaitGroup
	running.Go(func() {
		// A call that fails is made again.
		wait.UntilWithContext(s.t.Context(), func(ctx context.Context) {
			_, _ = s.Client.AppsV1().Deployments("default").Patch(ctx, app, types.MergePatchType, []byte(`{"spec": {"replicas": 1}}`), metav1.PatchOptions{})
			var pods corev1.PodList
			_ = s.Objects.List(ctx, &pods, client.MatchingLabels{"app": app})
			for _, pod := range pods.Items {
				if len(pod.OwnerReferences) == 0 && !slices.Contains(strings.Split(pod.Annotations[syncOptions], ","), "Prune=false") {
					_ = s.Objects.Delete(ctx, &pod)
				}
			}
		}, time.Second)
	})
	s.t.Cleanup(running.Wait)
}
