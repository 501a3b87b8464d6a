package whatif

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// storedNode is a 4-CPU node of a pool.
func storedNode(name, pool, labels string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, spec: {providerID: "cloud://%s"},
  metadata: {name: %[1]s, uid: %[1]s, creationTimestamp: "2026-01-01T00:00:00Z", labels: {eks.amazonaws.com/nodegroup: %s, %s}},
  status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`,
		name, pool, labels)
}

// storedPod is a pod on node a, of an owner such as ReplicaSet/api-1. Its label app is the owner's name up to a dash.
func storedPod(owner, spec string) string {
	const node = "a"
	kind, name, _ := strings.Cut(owner, "/")
	app, hash, _ := strings.Cut(name, "-")
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {nodeName: %s, %s}, status: {phase: Running},
  metadata: {name: %s-%[1]s, namespace: default, uid: %[3]s-%[1]s, creationTimestamp: "2026-01-02T00:00:00Z", labels: {app: %[4]s, pod-template-hash: "%[5]s"},
    ownerReferences: [{apiVersion: apps/v1, kind: %[6]s, name: %[3]s, uid: %[3]s, controller: true}]}}`, node, spec, name, app, hash, kind)
}

func container(name, cpu string) string {
	return fmt.Sprintf("{name: %s, resources: {requests: {cpu: %s}}}", name, cpu)
}

func stored(manifest string) string {
	return strings.Replace(manifest, "metadata: {name:", "metadata: {uid: stored, name:", 1)
}

func rollout(cpu, spec string) string {
	return strings.Replace(manifest("Rollout", "api", cpu, spec, ""), "apps/v1", "argoproj.io/v1alpha1", 1)
}

func load(t *testing.T, options Options, files ...string) (*plimsollv1.Snapshot, []string) {
	t.Helper()
	options.Namespace = "default"
	snapshot, notes, err := Load(t.Context(), []string{StandardInput}, strings.NewReader("---\n"+strings.Join(files, "\n---\n")), options, testTime)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot, notes
}

func TestWhatADumpShowsOfItsPodsCounts(t *testing.T) {
	const (
		hpa        = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {kind: Rollout, name: api}, minReplicas: 3, maxReplicas: 9}}"
		pinned     = ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}}}"
		replicaSet = `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: api-r, uid: api-r}, spec: {replicas: 1,
  template: {metadata: {labels: {app: api}}, spec: {containers: [{name: app, resources: {requests: {cpu: 4}}}]}}}}`
	)
	containers := func(all ...string) string { return "containers: [" + strings.Join(all, ", ") + "]" }
	// A Rollout's pods do not have a Deployment's hash.
	rolloutPod := strings.Replace(storedPod("ReplicaSet/api-r", containers(container("app", "4"))), "pod-template-hash", "rollouts-pod-template-hash", 1)
	meshed := storedPod("ReplicaSet/api-1", containers(container("app", "1"), container("proxy", "2")))
	native := storedPod("ReplicaSet/api-1", containers(container("app", "1"))+", initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: 2}}}]")
	operated := []string{
		strings.Replace(stored(rollout("4", "replicas: 1")), "Rollout", "RunnerSet", 1), storedPod("StatefulSet/api-s", containers(container("app", "4"))),
		strings.Replace(manifest("StatefulSet", "api-s", "4", "replicas: 1", ""), "metadata: {name:",
			"metadata: {uid: api-s, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: RunnerSet, name: api, uid: stored, controller: true}], name:", 1),
	}
	agent := storedPod("DaemonSet/agent", containers(container("app", "1"))+pinned)
	before, after := stored(manifest("Deployment", "api", "1", "replicas: 1", "")), manifest("Deployment", "api", "2", "replicas: 4", "")
	for name, c := range map[string]struct {
		files   []string
		ordered int32
		note    string
	}{
		"a new Rollout":                 {files: []string{rollout("4", "replicas: 5, strategy: {canary: {}}")}, ordered: 4},
		"a Rollout with an HPA":         {files: []string{rollout("4", ""), hpa}, ordered: 2},
		"a Rollout that runs":           {files: []string{rolloutPod, replicaSet, stored(rollout("4", "replicas: 1")) + "status: {observedGeneration: '1'}"}},
		"a Rollout that runs grows":     {files: []string{rolloutPod, replicaSet, stored(rollout("4", "replicas: 1")), rollout("4", "replicas: 3")}, ordered: 2},
		"a Rollout known by its pods":   {files: []string{rolloutPod, replicaSet, rollout("2", "replicas: 4")}, ordered: 1},
		"an operator's StatefulSet":     {files: operated, note: "RunnerSet/default/api"},
		"a misspelt Rollout":            {files: []string{strings.Replace(rollout("4", "replicas: 5"), "resources", "resorces", 1)}, note: `unknown field "resorces"`},
		"a daemon known by its pod":     {files: []string{agent, after}, ordered: 3, note: "lacks DaemonSet/default/agent"},
		"a daemon and its new manifest": {files: []string{agent, manifest("DaemonSet", "agent", "0", "", ""), after}, ordered: 1},
		"a daemon of another pool": {
			files:   []string{agent, storedNode("b", "batch", ""), manifest("Deployment", "api", "2", "replicas: 6", "nodeSelector: {eks.amazonaws.com/nodegroup: batch}")},
			ordered: 2,
		},
		"a sidecar":                    {files: []string{meshed, before, after}, ordered: 3, note: "running ones: proxy"},
		"a native sidecar":             {files: []string{native, before, after}, ordered: 3},
		"a sidecar without a template": {files: []string{meshed, after}, ordered: 3},
		"a container that is dropped":  {files: []string{meshed, strings.Replace(before, "containers: [", "containers: ["+container("proxy", "2")+", ", 1), after}, ordered: 1},
		"a container that is renamed":  {files: []string{meshed, before, strings.Replace(after, "name: app", "name: server", 1)}, ordered: 3},
		"leaving the mesh":             {files: []string{meshed, before, strings.Replace(after, "{app: api}", "{app: api, sidecar.istio.io/inject: 'false'}", 1)}, ordered: 1},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot, notes := load(t, Options{}, append(c.files, storedNode("a", "workers", ""))...)
			ordered, report := planFor(t, snapshot)
			if ordered != c.ordered || len(display.Blocked(report)) > 0 || !strings.Contains(strings.Join(notes, "\n"), c.note) {
				t.Errorf("%d nodes ordered, want %d; waiting %v; notes %q", ordered, c.ordered, report.GetWaiting(), notes)
			}
		})
	}
}

func TestTheWorkForRolloutsGrowsWithTheirNumber(t *testing.T) {
	allocations := func(count int) float64 {
		var files []string
		for i := range count {
			files = append(files, strings.ReplaceAll(stored(rollout("1", "replicas: 1")), ": api", fmt.Sprint(": api", i)))
		}
		return testing.AllocsPerRun(1, func() { mustAssemble(t, files...) })
	}
	if few, many := allocations(40), allocations(200); many > 6*few {
		t.Errorf("five times the Rollouts take %.0f allocations instead of %.0f", many, few)
	}
}

func TestPodMakersThatCannotBeCountedAreNamedFirst(t *testing.T) {
	_, notes := load(t, Options{}, storedNode("a", "workers", ""),
		"{apiVersion: v1, kind: Service, metadata: {name: api}}",
		"{apiVersion: batch/v1, kind: CronJob, metadata: {name: c}, spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a}]}}}}}}",
		"{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: hello}, spec: {template: {spec: {containers: [{image: hello}]}}}}",
		"{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db, namespace: shop}, spec: {instances: 3}}",
		"{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: api}, spec: {replicas: 3, workloadRef: {kind: Deployment, name: api}}}",
		"{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {selfSigned: {}}}")
	if !strings.HasSuffix(notes[0], ": Cluster/shop/db, Rollout/default/api, Service/default/hello.") ||
		!slices.Contains(notes, "Not counted: 1 Issuer (cert-manager.io/v1), 1 Service (v1).") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestALiveConfigFitsInferredGroups(t *testing.T) {
	const instanceType = "node.kubernetes.io/instance-type: "
	nodes := []string{storedNode("a", "workers", instanceType+"m"), storedNode("b", "workers", instanceType+"r"), storedNode("c", "workers-gpu", "")}
	for match, want := range map[string]string{
		"workers":           "workers/m workers/r",
		"workers/m":         "workers/m",
		"*-gpu":             "workers-gpu",
		"aws/workers*":      "workers-gpu workers/m workers/r",
		"eks-workers-*":     "workers/m workers/r",
		"eks-workers-gpu-*": "workers-gpu",
		"hetzner/*":         "",
		"spot":              "",
	} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, fmt.Appendf(nil, "planning: {groups: [{match: %q, hourlyPrice: 2}]}", match), 0o600); err != nil {
			t.Fatal(err)
		}
		snapshot, notes := load(t, Options{ConfigFile: path}, nodes...)
		_, report := planFor(t, snapshot)
		var priced []string
		for _, group := range report.GetGroups() {
			if group.GetHourlyPrice() == 2 {
				priced = append(priced, group.GetId())
			}
		}
		listsIDs := strings.HasSuffix(notes[len(notes)-1], "none of the groups, which are workers-gpu, workers/m, workers/r.")
		if got := strings.Join(priced, " "); got != want || listsIDs != (want == "") {
			t.Errorf("%q prices %q, want %q; notes %q", match, got, want, notes)
		}
	}
}

func TestALimitCapsTheGroupsOfAnInferredPoolTogether(t *testing.T) {
	const instanceType = "node.kubernetes.io/instance-type: "
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("planning: {groups: [{match: workers, limits: {nodes: 3}}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	snapshot, _ := load(t, Options{ConfigFile: path},
		storedNode("a", "workers", instanceType+"m"), storedNode("b", "workers", instanceType+"r"), manifest("Deployment", "api", "4", "replicas: 9", ""))
	if ordered, report := planFor(t, snapshot); ordered != 1 {
		t.Errorf("%d nodes ordered, want 1; waiting %v", ordered, report.GetWaiting())
	}
}

func TestOurOwnManifestsGetNodesFromTheExampleGroups(t *testing.T) {
	snapshot, _ := load(t, Options{}, readFile(t, "../../../../examples/what-if/groups.yaml"), readFile(t, "../../../../deploy/manifests/plimsoll.yaml"))
	if ordered, report := planFor(t, snapshot); ordered == 0 || len(display.Blocked(report)) > 0 {
		t.Errorf("%d nodes ordered; waiting: %v", ordered, report.GetWaiting())
	}
}
