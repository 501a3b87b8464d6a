package e2e

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

var defaultWaits = flag.Bool("default-waits", false, "shorten no wait in TestAClusterShrinksWithNoWorkLost, which then takes half an hour")

const localVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/archive}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [general-3]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: archive}
spec: {volumeName: archive, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`

const (
	besideCache = `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
      {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}},`
	withArchive = `volumes: [{name: data, persistentVolumeClaim: {claimName: archive}}], tolerations: [{key: storage, operator: Exists}],`
)

func deploymentOf(name string, replicas int, cpu, spec string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {%[4]s containers: [{name: app, image: app, resources: {requests: {cpu: %[3]q}}}]}
`, name, replicas, cpu, spec)
}

func jobOf(name, cpu string) string {
	return fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: job}}
    spec: {restartPolicy: Never, containers: [{name: job, image: job, resources: {requests: {cpu: %q}}}]}
`, name, cpu)
}

// Each node has 4 CPUs. The Jobs would fit on other nodes, and the volume's node is empty.
// Each of the pair fits beside a Job, but not both beside one.
func TestAClusterShrinksWithNoWorkLost(t *testing.T) {
	t.Parallel()
	flags, patience, rest := []string{"--unneeded-after=2s"}, await.Patience, 10*time.Second
	if *defaultWaits {
		flags, patience, rest = nil, time.Hour, 3*time.Minute
	}
	s := &shrinking{Cluster: cluster.New(t, cluster.Options{}), t: t}
	backend := plimsoll.Serve(t, flags...)
	s.Register(t, backend.Machines())
	if _, err := backend.Client.ScaleNodeGroup(t.Context(), &plimsollv1.ScaleNodeGroupRequest{GroupId: "general", TargetSize: new(int32(7))}); err != nil {
		t.Fatal(err)
	}
	await.Equal(t, "the number of nodes", 7, func() int { return len(s.nodes()) })
	s.MustApply(t, localVolume)
	s.patchNode("general-3", `{"taints": [{"key": "storage", "effect": "NoSchedule"}]}`)
	s.place("general-1", jobOf("training", "2500m"))
	s.place("general-2", jobOf("report", "2500m"))
	s.place("general-3", deploymentOf("archive", 1, "100m", withArchive))
	s.place("general-4", deploymentOf("cache", 1, "1", ""), deploymentOf("api", 1, "1", besideCache))
	s.place("general-5", deploymentOf("web", 2, "100m", ""))
	s.place("general-6", deploymentOf("blog", 1, "100m", ""))
	s.MustApply(t, deploymentOf("archive", 0, "100m", withArchive))
	for _, node := range s.nodes() {
		s.cordon(node, false)
	}
	jobPods := s.pods(client.MatchingLabels{"app": "job"})

	plimsoll.Control(t, s.Cluster, backend.Address, "--leader-elect")
	s.shrinksTo(patience, 4, jobPods[0].Spec.NodeName, jobPods[1].Spec.NodeName, "general-3")
	await.Throughout(t, rest, "all keeps running on four nodes", func() error {
		if nodes := s.nodes(); len(nodes) != 4 {
			return fmt.Errorf("the nodes are %q", nodes)
		}
		return s.allRunning()
	})

	for _, pod := range jobPods {
		s.must(s.Objects.Status().Patch(t.Context(), &pod, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`))))
	}
	s.shrinksTo(patience, 2, "general-3")

	s.MustApply(t, deploymentOf("archive", 1, "100m", withArchive))
	await.Until(t, "the volume's pod is back", s.allRunning)
	for _, job := range s.jobs() {
		if job.Status.Succeeded != 1 {
			t.Errorf("Job %s: %+v", job.Name, job.Status)
		}
	}
	t.Logf("evicted %q", s.Kubelets.Evicted())
}

type shrinking struct {
	*cluster.Cluster
	t *testing.T
}

func (s *shrinking) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shrinking) nodes() (names []string) {
	var list corev1.NodeList
	s.must(s.Objects.List(s.t.Context(), &list))
	for _, node := range list.Items {
		names = append(names, node.Name)
	}
	return names
}

func (s *shrinking) pods(options ...client.ListOption) []corev1.Pod {
	var list corev1.PodList
	s.must(s.Objects.List(s.t.Context(), &list, options...))
	return list.Items
}

func (s *shrinking) jobs() []batchv1.Job {
	var list batchv1.JobList
	s.must(s.Objects.List(s.t.Context(), &list))
	return list.Items
}

func (s *shrinking) patchNode(name, spec string) {
	_, err := s.Client.CoreV1().Nodes().Patch(s.t.Context(), name, types.MergePatchType, []byte(`{"spec": `+spec+`}`), metav1.PatchOptions{})
	s.must(err)
}

func (s *shrinking) cordon(node string, cordoned bool) {
	s.patchNode(node, fmt.Sprintf(`{"unschedulable": %t}`, cordoned))
}

// place has the scheduler put workloads on a node, with nothing in their specs to tie them to it.
func (s *shrinking) place(node string, manifests ...string) {
	for _, other := range s.nodes() {
		if other != node {
			s.cordon(other, true)
		}
	}
	s.cordon(node, false)
	s.MustApply(s.t, strings.Join(manifests, "---"))
	await.Until(s.t, "the pods run on "+node, s.allRunning)
}

func (s *shrinking) allRunning() error {
	var deployments appsv1.DeploymentList
	err := s.Objects.List(s.t.Context(), &deployments)
	for _, d := range deployments.Items {
		if d.Status.ObservedGeneration != d.Generation || d.Status.ReadyReplicas != *d.Spec.Replicas {
			err = errors.Join(err, fmt.Errorf("%s has %d of %d replicas", d.Name, d.Status.ReadyReplicas, *d.Spec.Replicas))
		}
	}
	for _, job := range s.jobs() {
		if job.Status.Succeeded == 0 && ptr.Deref(job.Status.Ready, 0) == 0 {
			err = errors.Join(err, fmt.Errorf("Job %s does not run", job.Name))
		}
	}
	return err
}

// shrinksTo waits until that many nodes run everything. It fails at once if work is lost, or one of the named nodes.
func (s *shrinking) shrinksTo(patience time.Duration, most int, keep ...string) {
	s.t.Helper()
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		nodes, evicted := s.nodes(), s.Kubelets.Evicted()
		if slices.ContainsFunc(keep, func(name string) bool { return !slices.Contains(nodes, name) }) {
			s.t.Fatalf("only %q are left, and %q must stay", nodes, keep)
		}
		for _, job := range s.jobs() {
			if job.Status.Failed > 0 {
				s.t.Fatalf("Job %s has failed, after the evictions %q", job.Name, evicted)
			}
		}
		waiting := s.allRunning()
		if waiting == nil && len(nodes) <= most {
			s.t.Logf("%q are left after %s", nodes, time.Since(start).Round(time.Second))
			return
		}
		if time.Since(start) > patience {
			s.t.Fatalf("%q are left, want %d of them: %v", nodes, most, waiting)
		}
	}
}
