// Package hpa compares GetDesiredReplicas with the stock HPA controller, on a real control plane.
package hpa

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

var (
	cases = flag.Int("cases", 250, "how many workloads to compare")
	seed  = flag.Uint64("seed", 1, "the seed of the workloads")
)

// batch is small enough for young pods to stay young until the stock controller has seen them.
const batch = 125

func hasTolerance() bool { return cluster.AtLeast(33) }

func TestAgreesWithTheStockController(t *testing.T) {
	gate := "--feature-gates="
	if hasTolerance() {
		gate += "HPAConfigurableTolerance=true"
	}
	c := cluster.New(t, cluster.Options{
		Metrics: true, NoScheduler: true, NoKubelets: true, APIServerFlags: []string{gate},
		ControllerManagerFlags: []string{
			gate, "--horizontal-pod-autoscaler-sync-period=2s", "--horizontal-pod-autoscaler-downscale-stabilization=0s",
			// The pods must stay as they are written.
			"--controllers=-replicaset-controller,-pod-garbage-collector-controller",
		},
	})
	backend := plimsoll.Serve(t)
	outcomes := map[string]int{}
	for first := 0; first < *cases; first += batch {
		var workloads []*workload
		for i := first; i < min(first+batch, *cases); i++ {
			workloads = append(workloads, generate(fmt.Sprint("case-", i), rand.New(rand.NewPCG(*seed, uint64(i)))))
		}
		verdicts := firstVerdicts(t, c, workloads)
		for _, w := range workloads {
			reply, err := backend.Client.GetDesiredReplicas(t.Context(), w.request)
			must(t, err)
			stock, ours := describeStock(verdicts[w.name], w.request), describeOurs(reply, w.request)
			if stock != ours && growsWithoutLoad(verdicts[w.name], w.request, reply) {
				outcomes["only the stock controller grows"]++
			} else if stock != ours {
				t.Errorf("%s: the stock controller says %s, we say %s\nstock: %+v\nrequest: %v\nreply: %v", w.name, stock, ours, verdicts[w.name], w.request, reply)
			}
			count(outcomes, w.request, reply)
		}
	}
	t.Log(outcomes)
	for _, outcome := range []string{"grow", "stay", "shrink", "REPLICA_BASIS_METRIC_FAILURE", "REPLICA_BASIS_BOUNDS", "REPLICA_LIMIT_SCALE_UP_RATE", "REPLICA_LIMIT_SCALE_DOWN_RATE"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no case came to %s", outcome)
		}
	}
}

// growsWithoutLoad recognises the one difference that is meant: the stock count is what a metric would ask for,
// had we not held it because it is not above its target.
func growsWithoutLoad(stock autoscalingv2.HorizontalPodAutoscalerStatus, request *plimsollv1.GetDesiredReplicasRequest, reply *plimsollv1.GetDesiredReplicasResponse) bool {
	current, desired := request.GetCurrentReplicas(), reply.GetDesiredReplicas()
	return slices.ContainsFunc(reply.GetMetrics(), func(metric *plimsollv1.MetricResult) bool {
		steps := metric.GetSteps()
		if len(steps) < 2 || !strings.HasPrefix(steps[len(steps)-1], "only load above the target") {
			return false
		}
		before := steps[len(steps)-2]
		unheld, err := strconv.ParseInt(before[strings.LastIndex(before, " ")+1:], 10, 32)
		return err == nil && current <= desired && desired <= stock.DesiredReplicas && stock.DesiredReplicas <= int32(unheld)
	})
}

// firstVerdicts returns each HPA's status after its first sync. Later ones see the count that it has set.
func firstVerdicts(t *testing.T, c *cluster.Cluster, workloads []*workload) map[string]autoscalingv2.HorizontalPodAutoscalerStatus {
	each := func(do func(*workload, context.Context, *cluster.Cluster) error) {
		var group errgroup.Group
		group.SetLimit(8)
		for _, w := range workloads {
			group.Go(func() error { return do(w, t.Context(), c) })
		}
		must(t, group.Wait())
	}
	each((*workload).create)
	awaitCaches(t, c, "after-"+workloads[0].name)

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	hpas := c.Client.AutoscalingV2().HorizontalPodAutoscalers(namespace)
	changes, err := hpas.Watch(ctx, metav1.ListOptions{ResourceVersion: "0", LabelSelector: "!sentinel"})
	must(t, err)
	defer changes.Stop()
	each((*workload).createHPA)
	verdicts := map[string]autoscalingv2.HorizontalPodAutoscalerStatus{}
	for len(verdicts) < len(workloads) {
		change := <-changes.ResultChan()
		hpa, ok := change.Object.(*autoscalingv2.HorizontalPodAutoscaler)
		if !ok {
			t.Fatalf("the watch ended after %d verdicts: %v", len(verdicts), change.Object)
		}
		ours := slices.ContainsFunc(workloads, func(w *workload) bool { return w.name == hpa.Name })
		if _, known := verdicts[hpa.Name]; ours && !known && change.Type == watch.Modified && len(hpa.Status.Conditions) > 0 {
			verdicts[hpa.Name] = hpa.Status
			must(t, hpas.Delete(ctx, hpa.Name, metav1.DeleteOptions{}))
		}
	}
	return verdicts
}

// awaitCaches returns once the controller and the metrics API know every pod, by way of one created last.
func awaitCaches(t *testing.T, c *cluster.Cluster, name string) {
	c.MustApply(t, fmt.Sprintf(`
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: app}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec: {containers: [{name: app, image: app}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s, labels: {sentinel: "yes"}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: %[1]s}
  maxReplicas: 1
  metrics: [{type: Pods, pods: {metric: {name: seen}, target: {type: AverageValue, averageValue: 1}}}]`, name))
	pod, err := c.Client.CoreV1().Pods(namespace).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	pod.Status.Phase = corev1.PodRunning
	must(t, c.Objects.Status().Update(t.Context(), pod))
	c.Metrics.SetCustom(namespace, "pods", name, "seen", "1")
	await.Equal(t, "the sentinel's count", 1, func() int32 {
		hpa, err := c.Client.AutoscalingV2().HorizontalPodAutoscalers(namespace).Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		return hpa.Status.DesiredReplicas
	})
}

func describeStock(status autoscalingv2.HorizontalPodAutoscalerStatus, request *plimsollv1.GetDesiredReplicasRequest) string {
	replicas, why := status.DesiredReplicas, "out of bounds"
	for _, condition := range status.Conditions {
		if condition.Type == autoscalingv2.ScalingLimited {
			why = condition.Reason
		} else if condition.Type == autoscalingv2.ScalingActive && condition.Status == corev1.ConditionFalse {
			replicas, why = request.GetCurrentReplicas(), "a metric failed"
		}
	}
	var utilizations []string
	for _, metric := range status.CurrentMetrics {
		if metric.Resource != nil && metric.Resource.Current.AverageUtilization != nil {
			utilizations = append(utilizations, fmt.Sprint(*metric.Resource.Current.AverageUtilization, "%"))
		} else if metric.ContainerResource != nil && metric.ContainerResource.Current.AverageUtilization != nil {
			utilizations = append(utilizations, fmt.Sprint(*metric.ContainerResource.Current.AverageUtilization, "%"))
		}
	}
	return describe(replicas, why, utilizations)
}

func describeOurs(reply *plimsollv1.GetDesiredReplicasResponse, request *plimsollv1.GetDesiredReplicasRequest) string {
	why := "DesiredWithinRange"
	switch limit := reply.GetLimit(); {
	case reply.GetBasis() == plimsollv1.ReplicaBasis_REPLICA_BASIS_BOUNDS:
		why = "out of bounds"
	case reply.GetBasis() == plimsollv1.ReplicaBasis_REPLICA_BASIS_METRIC_FAILURE:
		why = "a metric failed"
	case limit >= plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_UP_RATE:
		why = []string{"ScaleUpLimit", "ScaleDownLimit", "TooManyReplicas", "TooFewReplicas"}[limit-plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_UP_RATE]
	}
	var utilizations []string
	for i, metric := range reply.GetMetrics() {
		if metric.GetFailure() == "" && request.GetMetrics()[i].GetTarget().GetAverageUtilization() > 0 {
			utilizations = append(utilizations, metric.GetCurrent())
		}
	}
	return describe(reply.GetDesiredReplicas(), why, utilizations)
}

func describe(replicas int32, why string, utilizations []string) string {
	if why == "a metric failed" {
		utilizations = nil // The stock controller then reports none.
	}
	return fmt.Sprintf("%d (%s) at %v", replicas, why, utilizations)
}

func count(outcomes map[string]int, request *plimsollv1.GetDesiredReplicasRequest, reply *plimsollv1.GetDesiredReplicasResponse) {
	change := min(max(reply.GetDesiredReplicas()-request.GetCurrentReplicas(), -1), 1)
	outcomes[[]string{"shrink", "stay", "grow"}[change+1]]++
	outcomes[reply.GetBasis().String()]++
	outcomes[reply.GetLimit().String()]++
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
