// Package scheduler compares Plimsoll's scheduling rules with the real kube-scheduler's, on random clusters.
package scheduler

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

var (
	probeCount = flag.Int("probes", 500, "how many pods to compare")
	seed       = flag.Uint64("seed", 1, "the seed of the random clusters")
)

// featureGates turns on what newer versions have on. Consumable capacity stays off: with it,
// kube-scheduler 1.34 panics on a prioritised list.
func featureGates() string {
	if hasDevices() {
		return "--feature-gates=DRADeviceTaints=true"
	}
	return "--feature-gates="
}

func TestAgreesWithKubeScheduler(t *testing.T) {
	// Without the first two plugins, a pod may state its priority and overhead itself.
	flags := []string{"--disable-admission-plugins=Priority,RuntimeClass,StorageObjectInUseProtection", featureGates(), "--watch-cache=false"}
	if hasDevices() && !cluster.AtLeast(36) {
		flags = append(flags, "--runtime-config=resource.k8s.io/v1alpha3=true")
	}
	c := cluster.New(t, cluster.Options{NoControllerManager: true, NoScheduler: true, NoKubelets: true, APIServerFlags: flags})
	c.MustApply(t, namespaces)
	backend := startBackend(t)
	counts := newTally()
	worlds := (*probeCount + probesPerWorld - 1) / probesPerWorld
	for number := range worlds {
		t.Run(fmt.Sprint("world", number), func(t *testing.T) {
			compare(t, c, backend, newWorld(*seed, number), counts)
		})
	}
	t.Log("\n" + counts.String())
	// A world that was picked out with -run cannot exercise everything.
	if idle := counts.idleRules(); counts.worlds == worlds && len(idle) > 0 {
		t.Errorf("these rules never changed the scheduler's verdict: %q", idle)
	}
}

func compare(t *testing.T, c *cluster.Cluster, backend plimsollv1.AutoscalerServiceClient, w *world, counts *tally) {
	ctx := t.Context()
	storeErr := store(ctx, c.Objects, w)
	theirs, askErr := askScheduler(ctx, c)
	objects, err := load(ctx, c.Objects)
	must(t, errors.Join(storeErr, askErr, err, erase(ctx, c.Objects, objects)))
	ours, err := askBackend(ctx, backend, objects, w.probes)
	must(t, err)

	pods := map[string]*corev1.Pod{}
	for _, object := range objects {
		if pod, isPod := object.(*corev1.Pod); isPod {
			pods[pod.Name] = pod
		}
	}
	for _, made := range w.pods {
		reason, message := schedulerWords(pods[made.Name])
		if reason == corev1.PodReasonSchedulerError || pods[made.Name].Status.NominatedNodeName != made.Status.NominatedNodeName {
			t.Errorf("the scheduler's verdicts cannot be trusted: it failed on %s or dropped its nomination: %s", made.Name, message)
		}
	}
	counts.worlds++
	for _, p := range w.probes {
		problem := disagreement(theirs[p.Name], ours[p.Name])
		counts.add(p, theirs, ours[p.Name], problem == "")
		if problem != "" {
			_, message := schedulerWords(pods[p.Name])
			t.Errorf("%s/%s, with %q:%s\nkube-scheduler: %s", p.Namespace, p.Name, p.rules, problem, message)
		}
	}
	if t.Failed() {
		save(t, c.Objects.Scheme(), objects)
	}
}

func disagreement(theirs []string, ours *plimsollv1.WaitingPods) (problem string) {
	for _, node := range ours.FittingNodes {
		if !slices.Contains(theirs, node) {
			problem += fmt.Sprintf("\nonly we accept %s", node)
		}
	}
	for _, node := range theirs {
		if slices.Contains(ours.FittingNodes, node) {
			continue
		}
		why := ours.Reason
		for _, refusal := range ours.Refusals {
			if slices.Contains(refusal.Nodes, node) {
				why = refusal.Reason
			}
		}
		problem += fmt.Sprintf("\nonly we refuse %s: %s: %s", node, why.GetCode(), why.GetMessage())
	}
	return problem
}

// save writes the world as manifests, which `plimsoll plan` reads.
func save(t *testing.T, scheme *runtime.Scheme, objects []runtime.Object) {
	var manifests []byte
	for _, object := range objects {
		kind, err := apiutil.GVKForObject(object, scheme)
		must(t, err)
		object.GetObjectKind().SetGroupVersionKind(kind)
		object.(metav1.Object).SetManagedFields(nil)
		text, err := yaml.Marshal(object)
		must(t, err)
		manifests = fmt.Appendf(manifests, "---\n%s", text)
	}
	must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), "cluster.yaml"), manifests, 0o600))
	t.Logf("To repeat this and keep the cluster's manifests: go test ./test/scheduler -artifacts -run '%s$' -seed %d -probes %d", t.Name(), *seed, *probeCount)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
