package cluster_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

// Other tests trust the harness to notice wrong deletions and missing permissions, so it is tested too.
func TestCluster(t *testing.T) {
	c := cluster.New(t, cluster.Options{Metrics: true, ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s"}})
	for name, test := range map[string]func(*testing.T, *cluster.Cluster){
		"the stock HPA reads every metrics API":    testMetrics,
		"a service account has only its own roles": testServiceAccount,
		"the registrar notes pods that are killed": testRegistrar,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

const scaledWorkload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {kubernetes.io/hostname: fixed}
      containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
  metrics:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 100}}}
  - {type: Pods, pods: {metric: {name: sessions}, target: {type: AverageValue, averageValue: 10}}}
  - type: Object
    object:
      describedObject: {apiVersion: v1, kind: Service, name: web}
      metric: {name: hits}
      target: {type: AverageValue, averageValue: 10}
  - type: External
    external:
      metric: {name: backlog, selector: {matchLabels: {queue: mail}}}
      target: {type: AverageValue, averageValue: 10}
`

func testMetrics(t *testing.T, c *cluster.Cluster) {
	must(t, c.AddNode(t.Context(), "fixed", "", cloudprovider.NodeTemplate{}))
	c.MustApply(t, scaledWorkload)
	ready := func() int32 {
		web, err := c.Client.AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{})
		must(t, err)
		return web.Status.ReadyReplicas
	}
	c.Metrics.SetLoad("default", "app=web", cluster.Usage{CPU: "200m"})
	await.Equal(t, "replicas for the CPU load", 2, ready)
	c.Metrics.SetCustom("default", "services", "web", "hits", "30")
	await.Equal(t, "replicas for the object's metric", 3, ready)
	c.Metrics.SetExternal("default", "backlog", map[string]string{"queue": "other"}, "500")
	c.Metrics.SetExternal("default", "backlog", map[string]string{"queue": "mail"}, "40")
	await.Equal(t, "replicas for the external metric", 4, ready)
	c.Metrics.SetCustom("default", "pods", "*", "sessions", "20")
	await.Equal(t, "replicas for the pods' metric", 5, ready)
}

func testServiceAccount(t *testing.T, c *cluster.Cluster) {
	c.MustApply(t, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: viewer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, namespace: default, name: viewer}]`)
	path, err := c.KubeconfigFor(t.Context(), "default", "viewer")
	must(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", path)
	must(t, err)
	viewer := kubernetes.NewForConfigOrDie(config).CoreV1()
	await.Until(t, "the viewer lists pods", func() error {
		_, err := viewer.Pods("default").List(t.Context(), metav1.ListOptions{})
		return err
	})
	if _, err := viewer.Nodes().List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing nodes gave %v, want Forbidden", err)
	}
}

func testRegistrar(t *testing.T, c *cluster.Cluster) {
	var state atomic.Int32
	state.Store(int32(cloudprovider.InstanceRunning))
	registrar := c.StartRegistrar(t.Context(), cluster.Machines{List: func(context.Context) ([]cloudprovider.NodeGroup, error) {
		return []cloudprovider.NodeGroup{{
			ID: "gpu",
			Template: &cloudprovider.NodeTemplate{
				Devices:      []cloudprovider.DeviceSet{{Driver: "gpu.example.com", Count: 2, Capacity: map[string]string{"memory": "80Gi"}}},
				AttachLimits: map[string]int{"disk.example.com": 3},
			},
			Instances: []cloudprovider.Instance{{ID: "cloud://zone/I_1", State: cloudprovider.InstanceState(state.Load())}},
		}}, nil
	}}, t.Errorf)
	defer registrar.Stop()

	pods := c.Client.CoreV1().Pods("default")
	for _, name := range []string{"evicted", "left"} {
		c.MustApply(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s},
  spec: {nodeSelector: {%s: gpu}, containers: [{name: app, image: app}]}}`, name, cluster.GroupLabel))
		await.Equal(t, "the pod's phase", corev1.PodRunning, func() corev1.PodPhase {
			pod, err := pods.Get(t.Context(), name, metav1.GetOptions{})
			must(t, err)
			return pod.Status.Phase
		})
	}
	c.Kubelets.SetStopDelay(time.Second)
	must(t, pods.EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "evicted"}}))
	await.Equal(t, "the evicted pod's absence", true, func() bool {
		_, err := pods.Get(t.Context(), "evicted", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	state.Store(int32(cloudprovider.InstanceDeleting))
	await.Equal(t, "the node's absence", true, func() bool {
		_, err := c.Client.CoreV1().Nodes().Get(t.Context(), "gpu-i-1", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	if got, want := registrar.Killed(), []string{"default/left on gpu-i-1"}; !slices.Equal(got, want) {
		t.Errorf("killed %q, want %q", got, want)
	}
	if got, want := c.Kubelets.Evicted(), []string{"default/evicted"}; !slices.Equal(got, want) {
		t.Errorf("evicted %q, want %q", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
