package release

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

var storedScalers = []string{"scaler-web.yaml", "scaler-worker.yaml"}

// stored returns a file that the first release wrote.
func stored(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "d9aea51", name))
	must(t, err)
	return content
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// leaves returns each scalar of a document as text, by its path.
func leaves(t *testing.T, document []byte) map[string]string {
	t.Helper()
	var tree any
	must(t, yaml.Unmarshal(document, &tree))
	found := map[string]string{}
	var walk func(path string, node any)
	walk = func(path string, node any) {
		switch node := node.(type) {
		case map[string]any:
			for key, child := range node {
				walk(path+"."+key, child)
			}
		case []any:
			for i, child := range node {
				walk(fmt.Sprint(path, ".", i), child)
			}
		default:
			found[path] = fmt.Sprint(node)
		}
	}
	walk("", tree)
	return found
}

// wantWhole checks that each value of a stored file is in what was read from it, as it was or as respelt.
func wantWhole[T any](t *testing.T, name string, read T, respelt map[string]string) {
	t.Helper()
	written, err := json.Marshal(read)
	must(t, err)
	got := leaves(t, written)
	for path, want := range leaves(t, stored(t, name)) {
		if got[path] != want && (respelt[want] == "" || got[path] != respelt[want]) {
			t.Errorf("%s: %s is %q, want %q", name, path, got[path], want)
		}
	}
}

func TestTheFirstReleasesConfigOpensWhole(t *testing.T) {
	file, err := config.Parse(stored(t, "config.yaml"))
	must(t, err)
	wantWhole(t, "config.yaml", file, map[string]string{"7m": "7m0s", "9m": "9m0s", "21m": "21m0s", "8h": "8h0m0s"})
}

func TestTheFirstReleasesScalersOpenWhole(t *testing.T) {
	for _, name := range storedScalers {
		var scaler v1alpha1.WorkloadScaler
		must(t, yaml.UnmarshalStrict(stored(t, name), &scaler))
		wantWhole(t, name, scaler, map[string]string{"0.05": "50m"})
	}
}

func TestTheFirstReleasesScalersAreNeitherRefusedNorPrunedByTodaysCRD(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{NoControllerManager: true, NoScheduler: true, NoKubelets: true})
	c.MustApply(t, plimsoll.Output(t, "crds"))
	for _, name := range storedScalers {
		scaler := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal(stored(t, name), &scaler.Object))
		was := scaler.DeepCopy()
		scaler.SetResourceVersion("")
		must(t, c.Objects.Create(t.Context(), scaler))
		scaler.Object["status"] = was.Object["status"]
		must(t, c.Objects.Status().Update(t.Context(), scaler))
		scaler.Object["metadata"] = was.Object["metadata"]
		wantWhole(t, name, scaler.Object, nil)
	}
}

func TestTheFirstReleasesNodesKeepTheirPlaceInARemoval(t *testing.T) {
	marked, drained := time.Date(2026, 12, 29, 23, 35, 53, 0, time.UTC), time.Date(2026, 12, 29, 23, 36, 2, 0, time.UTC)
	for sent, want := range map[plimsollv1.DrainPhase]drainrecord.Record{
		plimsollv1.DrainPhase_DRAIN_PHASE_UNSPECIFIED: {Phase: "Waiting", Started: marked},
		plimsollv1.DrainPhase_DRAIN_PHASE_EVICTING:    {Phase: "Evicting", Group: "general", Instance: "general-2", Started: drained},
		plimsollv1.DrainPhase_DRAIN_PHASE_DRAINED:     {Phase: "Drained", Group: "general", Instance: "general-2", Started: drained},
		plimsollv1.DrainPhase_DRAIN_PHASE_DELETING:    {Phase: "Deleting", Group: "general", Instance: "general-2", Started: drained},
	} {
		var node corev1.Node
		must(t, yaml.UnmarshalStrict(stored(t, "node-"+strings.ToLower(string(want.Phase))+".yaml"), &node))
		if got := drainrecord.Read(&node); !reflect.DeepEqual(got, want) {
			t.Errorf("the record is %+v, want %+v", got, want)
		}
		told := trim.Build(node.DeepCopy()).GetNodes()[0].GetDrain()
		if told.GetPhase() != sent || told.GetGroupId() != want.Group || told.GetInstanceId() != want.Instance {
			t.Errorf("%s: the backend is told %v", want.Phase, told)
		}
		drainrecord.Write(&node, drainrecord.Record{})
		if len(node.Spec.Taints) > 0 || node.Annotations[drainrecord.Annotation] != "" {
			t.Errorf("%s: given back, the node has %v and %v", want.Phase, node.Spec.Taints, node.Annotations)
		}
	}
}
