package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// Two replicas fill a general node, and each carries one core of the load.
const cyclePod = `nodeSelector: {` + sim.GroupLabel + `: general}, containers: [{name: web, image: web, resources: {requests: {cpu: "2"}}}]`

const cycleCompanions = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: agent, image: agent, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: plimsoll.dev/v1alpha1
kind: WorkloadScaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 8
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  behavior:
    scaleUp: {policies: [{type: Pods, value: 8, periodSeconds: 1}]}
    scaleDown: {stabilizationWindowSeconds: 0}
`

// The simulated cloud lives in a backend of its own here, so that it outlasts the one that is killed.
func TestNodesFollowTheLoadWhicheverHalfRestarts(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{Metrics: true, ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s"}})
	cloud := plimsoll.Serve(t)
	machines := cloud.Machines()
	machines.LeaveNodes = true
	c.Register(t, machines)
	backend := plimsoll.NewBackend(t, "--unneeded-after=2s", "--provider=grpc", "--provider-address="+cloud.Address, "--provider-insecure")
	settles := func(what string, want cycleState) {
		t.Helper()
		await.Equal(t, what, want, func() cycleState { return readCycleState(t, c, cloud) })
	}

	controller := plimsoll.Control(t, c, backend.Address)
	c.MustApply(t, webDeployment(2, cyclePod))
	c.MustApply(t, cycleCompanions)
	c.Metrics.SetLoad("default", "app=web", cluster.Usage{CPU: "8"})
	settles("the cluster with no backend", cycleState{Replicas: 8, Ready: 4, Nodes: 2, Instances: 2})

	backend.Start()
	settles("the cluster under load", cycleState{Replicas: 8, Ready: 8, Nodes: 4, Instances: 4})

	// One pod is left on each of two nodes, so that reaching one node takes an eviction.
	backend.Kill()
	keepOnePodPerNode(t, c)
	c.Metrics.SetLoad("default", "app=web", cluster.Usage{CPU: "2"})
	settles("the idle cluster with no backend", cycleState{Replicas: 2, Ready: 2, Nodes: 4, Instances: 4})
	if err := controller.Alive(); err != nil {
		t.Fatal(err)
	}

	controller.Kill()
	backend.Start()
	controller.Start()
	settles("the idle cluster", cycleState{Replicas: 2, Ready: 2, Nodes: 1, Instances: 1})
	if evicted := strings.Join(c.Kubelets.Evicted(), " "); strings.Count(evicted, "/web-") != 1 {
		t.Errorf("evicted %q, want one replica among them", evicted)
	}

	controller.Start()
	c.Metrics.SetLoad("default", "app=web", cluster.Usage{CPU: "4"})
	settles("the cluster under load again", cycleState{Replicas: 4, Ready: 4, Nodes: 2, Instances: 2})
	controller.Stop()
	backend.Stop()
}

type cycleState struct{ Replicas, Ready, Nodes, Tainted, Instances int }

func (s cycleState) String() string {
	return fmt.Sprintf("%d of %d replicas ready, %d nodes (%d tainted), a target of %d", s.Ready, s.Replicas, s.Nodes, s.Tainted, s.Instances)
}

func readCycleState(t *testing.T, c *cluster.Cluster, cloud *plimsoll.Backend) cycleState {
	var web appsv1.Deployment
	var nodes corev1.NodeList
	listed, err := cloud.Client.ListNodeGroups(t.Context(), &plimsollv1.ListNodeGroupsRequest{})
	err = errors.Join(err, c.Objects.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "web"}, &web), c.Objects.List(t.Context(), &nodes))
	if err != nil {
		t.Fatal(err)
	}
	state := cycleState{Replicas: int(web.Status.Replicas), Ready: int(web.Status.ReadyReplicas), Nodes: len(nodes.Items)}
	for _, node := range nodes.Items {
		state.Tainted += min(1, len(node.Spec.Taints))
	}
	for _, group := range listed.Groups {
		state.Instances += int(group.TargetSize)
	}
	return state
}

// keepOnePodPerNode makes the ReplicaSet, when it shrinks, first remove the other pods.
func keepOnePodPerNode(t *testing.T, c *cluster.Cluster) {
	var pods corev1.PodList
	if err := c.Objects.List(t.Context(), &pods, client.MatchingLabels{"app": "web"}); err != nil {
		t.Fatal(err)
	}
	byNode := map[string]*corev1.Pod{}
	for _, pod := range pods.Items {
		byNode[pod.Spec.NodeName] = &pod
	}
	costly := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"1"}}}`, corev1.PodDeletionCost))
	for _, pod := range byNode {
		if err := c.Objects.Patch(t.Context(), pod, costly); err != nil {
			t.Fatal(err)
		}
	}
}
