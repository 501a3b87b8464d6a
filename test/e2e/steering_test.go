package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

const agentTaint = "example.com/agent-not-ready"

func generalApp(name string, replicas int, cpu, rules string) string {
	pod := fmt.Sprintf("%snodeSelector: {%s: general}, containers: [{name: app, image: app, resources: {requests: {cpu: %q}}}]", rules, sim.GroupLabel, cpu)
	return strings.ReplaceAll(webDeployment(replicas, pod), "web", name)
}

// The pods fill four nodes exactly, and the small ones are first in the queue. Left alone they would take the first node whole.
func TestABurstFillsItsNodesAsPlanned(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	settings := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(settings, []byte("planning: {burstHold: 45s}"), 0o600); err != nil {
		t.Fatal(err)
	}
	backend := plimsoll.Serve(t, "--config="+settings)
	var agents atomic.Bool
	c.Register(t, cluster.Machines{List: func(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
		groups, err := backend.Machines().List(ctx)
		for i := 0; i < len(groups) && agents.Load(); i++ {
			groups[i].Template.Taints = []cloudprovider.Taint{{Key: agentTaint, Effect: "NoSchedule"}}
		}
		return groups, err
	}})
	c.MustApply(t, generalApp("filler", 2, "4", ""))
	await.Equal(t, "the running pods", 2, func() int { return countRunning(t, c) })
	agents.Store(true)

	// As a controller that was killed leaves it.
	leftOver := cloudprovider.NodeTemplate{Taints: []cloudprovider.Taint{{Key: drainrule.HeldTaint, Effect: "NoSchedule"}}}
	if err := c.AddNode(t.Context(), "left-over", "", leftOver); err != nil {
		t.Fatal(err)
	}
	c.MustApply(t, generalApp("small", 24, "250m", ""))
	await.Equal(t, "the refused pods", 24, func() int { return countRefused(t, c) })
	c.MustApply(t, generalApp("large", 4, "1500m", ""))
	c.MustApply(t, generalApp("apart", 4, "1", "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}, "))
	await.Equal(t, "the refused pods", 32, func() int { return countRefused(t, c) })

	plimsoll.Control(t, c, backend.Address)
	var held []string
	await.Until(t, "just the four new nodes are held", func() error {
		if held = heldNodes(t, c); len(held) != 4 || slices.Contains(held, "left-over") {
			return fmt.Errorf("%q are", held)
		}
		return nil
	})
	// A scheduler that tries a pod between its nomination and the release clears the nomination, which costs a node here.
	// Whether it does is a race, so it is stopped for that moment.
	c.StopScheduler()
	for _, name := range held {
		shedAgentTaint(t, c, name)
	}
	await.Equal(t, "the held nodes", 0, func() int { return len(heldNodes(t, c)) })
	if err := c.StartScheduler(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	await.Equal(t, "the running pods", 34, func() int { return countRunning(t, c) })
	if nodes, _ := countMarked(t, c, map[string]bool{}); nodes != 7 || len(heldNodes(t, c)) > 0 {
		t.Errorf("there are %d nodes and %q are held, want 7 and none", nodes, heldNodes(t, c))
	}
}

func heldNodes(t *testing.T, c *cluster.Cluster) (names []string) {
	var list corev1.NodeList
	if err := c.Objects.List(t.Context(), &list); err != nil {
		t.Fatal(err)
	}
	for _, node := range list.Items {
		if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == drainrule.HeldTaint }) {
			names = append(names, node.Name)
		}
	}
	return names
}

func shedAgentTaint(t *testing.T, c *cluster.Cluster, name string) {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var node corev1.Node
		if err := c.Objects.Get(t.Context(), client.ObjectKey{Name: name}, &node); err != nil {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == agentTaint })
		return c.Objects.Update(t.Context(), &node)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func countRefused(t *testing.T, c *cluster.Cluster) (refused int) {
	var list corev1.PodList
	if err := c.Objects.List(t.Context(), &list); err != nil {
		t.Fatal(err)
	}
	for _, pod := range list.Items {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
			refused++
		}
	}
	return refused
}
