package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

const spreadOverHosts = `containers: [{name: web, image: web, resources: {requests: {cpu: 100m}}}],
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]`

const jobOnEachHost = `
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 2
  backoffLimit: 0
  template: {spec: {restartPolicy: Never, containers: [{name: train, image: train, resources: {requests: {cpu: "2"}}}]}}`

// To the real scheduler a drained node is a host with no replica, so each evicted one waits until that Node is deleted.
func TestHostSpreadShrinksAndAJobsNodeIsOnlyMarked(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	backend := plimsoll.Serve(t, "--unneeded-after=2s")
	c.Register(t, backend.Machines())
	if _, err := backend.Client.ScaleNodeGroup(t.Context(), &plimsollv1.ScaleNodeGroupRequest{GroupId: "general", TargetSize: new(int32(4))}); err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	settles := func(nodes, marked, running int) {
		t.Helper()
		const state = "%d nodes, %d marked, %d pods running"
		await.Equal(t, "the cluster", fmt.Sprintf(state, nodes, marked, running), func() string {
			nodes, marked := countMarked(t, c, seen)
			return fmt.Sprintf(state, nodes, marked, countRunning(t, c))
		})
	}
	settles(4, 0, 0)
	c.MustApply(t, webDeployment(4, spreadOverHosts))
	settles(4, 0, 4)

	// Emptying one of the last two would take half of the replicas down.
	plimsoll.Control(t, c, backend.Address)
	settles(2, 0, 4)

	c.MustApply(t, jobOnEachHost)
	settles(2, 0, 6)
	c.MustApply(t, webDeployment(0, spreadOverHosts))
	settles(2, 1, 2)
	if evicted := c.Kubelets.Evicted(); len(seen) != 4 || len(evicted) != 2 {
		t.Errorf("there have been %d nodes and the evictions %q, want no new node and two replicas", len(seen), evicted)
	}
}

// countMarked also notes the nodes' names.
func countMarked(t *testing.T, c *cluster.Cluster, seen map[string]bool) (nodes, marked int) {
	var list corev1.NodeList
	if err := c.Objects.List(t.Context(), &list); err != nil {
		t.Fatal(err)
	}
	for _, node := range list.Items {
		seen[node.Name] = true
		for _, taint := range node.Spec.Taints {
			if taint.Key == drainrule.CandidateTaint {
				marked++
			}
		}
	}
	return len(list.Items), marked
}

func countRunning(t *testing.T, c *cluster.Cluster) (running int) {
	var list corev1.PodList
	if err := c.Objects.List(t.Context(), &list); err != nil {
		t.Fatal(err)
	}
	for _, pod := range list.Items {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			running++
		}
	}
	return running
}
