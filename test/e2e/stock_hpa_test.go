package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

func TestNodesComeAheadOfAStockHPA(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{Metrics: true, ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s"}})
	backend := plimsoll.Serve(t)
	plimsoll.Control(t, c, backend.Address)
	c.Register(t, backend.Machines())
	s := newScalerSite(t, c, "shop")
	s.deploy(1, `containers: [{name: app, image: app, resources: {requests: {cpu: "3"}}}]`)
	awaitForecast := func(want int32) {
		t.Helper()
		await.Until(t, fmt.Sprint("the forecast is ", want), func() error {
			reply, err := backend.Client.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL})
			for _, report := range reply.GetReport().GetWorkloads() {
				if w := report.GetWorkload(); w.GetScaler().GetForeignHpa() && w.GetForecastReplicas() == want {
					return nil
				}
			}
			return errors.Join(err, fmt.Errorf("the workloads are %v", reply.GetReport().GetWorkloads()))
		})
	}

	// The load calls for 8 replicas, and the HPA may add only one.
	s.Metrics.SetLoad(s.namespace, "app=web", cluster.Usage{CPU: "12"})
	s.applyHPA(scalerOnCPU + `, behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 1800}]}}`)
	s.awaitReplicas(2)
	awaitForecast(8)
	await.Until(t, "explain shows the HPA's arithmetic", func() error {
		answer := askBackend(t, backend, "explain", "workload", "shop/web")
		for _, words := range []string{"HPA web keeps it between 1 and 10", "cpu (% of requests)", "calls for 8 replicas", "only the rate limits hold them back"} {
			if !strings.Contains(answer, words) {
				return fmt.Errorf("it does not say %q:\n%s", words, answer)
			}
		}
		t.Log(answer)
		return nil
	})
	await.Until(t, "the nodes have room for all 8", func() error {
		nodes, err := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		s.must(err)
		var room int64
		for _, node := range nodes.Items {
			room += node.Status.Allocatable.Cpu().MilliValue() / 3000
		}
		if room < 8 {
			return fmt.Errorf("they have room for %d", room)
		}
		return nil
	})
	if replicas := s.replicas(); replicas != 2 {
		t.Errorf("the workload has %d replicas, so the nodes did not come ahead", replicas)
	}
	hpa := s.hpa("web")
	for _, writer := range hpa.ManagedFields {
		if writer.Manager == "plimsoll" {
			t.Errorf("the controller wrote to the HPA: %+v", writer)
		}
	}

	optOut := []byte(`{"metadata": {"annotations": {"plimsoll.dev/forecast": "false"}}}`)
	s.must(s.Objects.Patch(t.Context(), hpa, client.RawPatch(types.MergePatchType, optOut)))
	awaitForecast(0)
}
