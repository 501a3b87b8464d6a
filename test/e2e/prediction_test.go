package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// rushSeed returns the patch for three days of 3 cores, with 9 for an hour from the slot after this one.
func rushSeed(t *testing.T) []byte {
	rush := time.Now().Truncate(prediction.Slot).Add(prediction.Slot)
	rows := []string{"time,cores"}
	for at := rush.Add(-72 * time.Hour); at.Before(rush); at = at.Add(prediction.Slot) {
		cores := 3
		if at.Add(72*time.Hour).Sub(rush)%(24*time.Hour) < time.Hour {
			cores = 9
		}
		rows = append(rows, fmt.Sprintf("%s,%d", at.Format(time.RFC3339), cores))
	}
	file := filepath.Join(t.TempDir(), "cores.csv")
	if err := os.WriteFile(file, []byte(strings.Join(rows, "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	patch, err := yaml.YAMLToJSON([]byte(plimsoll.Output(t, "seed", file, "--per-replica=1.5")))
	if err != nil {
		t.Fatal(err)
	}
	return patch
}

func TestASeededPredictionOrdersNodesAheadAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{Metrics: true, ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s"}})
	backend := plimsoll.Serve(t)
	controller := plimsoll.Control(t, c, backend.Address)
	c.Register(t, backend.Machines())
	s := newScalerSite(t, c, "shop")
	s.must(v1alpha1.AddToScheme(c.Objects.Scheme()))
	s.deploy(2, `containers: [{name: app, image: app, resources: {requests: {cpu: "3"}}}]`)
	s.Metrics.SetLoad(s.namespace, "app=web", cluster.Usage{CPU: "3"})
	awaitExplained := func(says ...string) {
		t.Helper()
		await.Until(t, "explain shows the prediction", func() error {
			answer := plimsoll.Run(t, "explain", "workload", "shop/web", "--insecure", "--backend", backend.Address).Stdout
			for _, words := range says {
				if !strings.Contains(strings.Join(strings.Fields(answer), " "), words) {
					return fmt.Errorf("it does not say %q:\n%s", words, answer)
				}
			}
			t.Log(answer)
			return nil
		})
	}

	s.applyScaler(scalerOnCPU + `, prediction: {}`)
	awaitExplained("Nothing is predicted: judging a method takes 36 hours")
	patch := rushSeed(t)
	s.must(s.Objects.Patch(t.Context(), s.scaler(), client.RawPatch(types.MergePatchType, patch)))
	predicted := []string{"6 replicas should be needed", "the daily profile has lately erred by 0.0%"}
	awaitExplained(append(predicted, "earlier days or weeks needed them")...)
	await.Until(t, "the nodes have room for all 6", func() error {
		nodes, err := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		var room int64
		for _, node := range nodes.Items {
			room += node.Status.Allocatable.Cpu().MilliValue() / 3000
		}
		if room < 6 {
			return errors.Join(err, fmt.Errorf("they have room for %d", room))
		}
		return nil
	})
	if replicas := s.replicas(); replicas != 2 {
		t.Errorf("the workload has %d replicas, so the nodes did not come ahead", replicas)
	}

	// Recording one slot takes five minutes, so the seed becomes the recorded history. The next controller has only the status.
	controller.Kill()
	scaler := s.scaler()
	scaler.Status.DemandHistory = scaler.Spec.Prediction.Seed
	s.must(s.Objects.Status().Update(t.Context(), scaler))
	scaler.Spec.Prediction.Seed = ""
	s.must(s.Objects.Update(t.Context(), scaler))
	backend.Start()
	controller.Start()
	awaitExplained(append(predicted, "the history covers 3.0 days")...)
}
