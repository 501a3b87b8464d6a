package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
)

// All pods are one size, and all nodes one size and price, so a load has exactly one right number of nodes.
// There are two groups because a cloud cannot tell that an order repeats one placed with another group.
const (
	podsPerNode        = 2
	groupMin, groupMax = 1, 3
	minNodes, maxNodes = 2 * groupMin, 2 * groupMax
)

// The anchor may never be evicted. It takes one pod's room.
const workloads = `
apiVersion: v1
kind: Pod
metadata:
  name: anchor
  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
spec:
  containers: [{name: main, image: app, resources: {requests: {cpu: 1800m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: load}
spec:
  replicas: 0
  selector: {matchLabels: {app: load}}
  template:
    metadata: {labels: {app: load}}
    spec:
      nodeSelector: {example.com/tuned: "true"}
      containers: [{name: main, image: app, resources: {requests: {cpu: 1800m}, limits: {example.com/widget: 1}}}]
`

const configFile = `
clusterUID: %s
providers:
  - {address: %q, insecure: true, readLag: 8s, %s}
planning:
  unneededAfter: 200ms
  provisionTimeout: 24s # A group that fails is passed over for a third of this.
  removal:
    maxDrains: 3
    surgeBeforeEvict: true
    repair: [{condition: KernelDeadlock, status: "True", after: 1s}]
    budgets: [{causes: [age], maxDrains: 1}]
  groups:
    - {match: "*", replaceDrifted: true, template: {zones: [a, b, c]}}
`

func nodesFor(replicas int) int {
	pods := replicas + 1
	return min(max((pods+podsPerNode-1)/podsPerNode, minNodes), maxNodes)
}

func groups() []sim.Group {
	var groups []sim.Group
	for _, id := range []string{"east", "west"} {
		groups = append(groups, sim.Group{
			ID: id, MinSize: groupMin, MaxSize: groupMax, InitialSize: groupMin, HourlyPrice: new(0.2), BootDelay: 200 * time.Millisecond,
			Template: &cloudprovider.NodeTemplate{
				Labels:      map[string]string{tunedLabel: "true"},
				Allocatable: map[string]string{"cpu": "4", "memory": "16Gi", "pods": "110", widgets: "4"},
			},
		})
	}
	return groups
}

// rig is one cluster with its cloud and Plimsoll's processes. The spares run only during a fault.
type rig struct {
	t         *testing.T
	random    *rand.Rand
	cluster   *cluster.Cluster
	registrar *cluster.Registrar
	cloud     *cloud
	machines  *machines
	service   *service
	// configPath is that of both backends' config file.
	configPath string

	backend, spareBackend                          *plimsoll.Backend
	controller, spareController, foreignController *plimsoll.Daemon

	replicas int
	// ends holds the end of each condition that has begun.
	ends []func()
}

// newRig's backend reaches the cloud through an externalgrpc server, or else through Plimsoll's own three calls.
func newRig(t *testing.T, foreign *cluster.Cluster, random *rand.Rand, external bool) *rig {
	r := &rig{t: t, random: random, cluster: cluster.New(t, cluster.Options{})}
	r.cluster.Kubelets.SetStopDelay(200 * time.Millisecond)
	r.cloud = startCloud(t, groups(), r.unevicted)
	r.machines = &machines{cluster: r.cluster, cloud: r.cloud.sim, random: rand.New(rand.NewPCG(random.Uint64(), 0)), byID: map[string]*machine{}}
	r.registrar = r.cluster.Register(t, cluster.Machines{List: r.machines.list, LeaveNodes: true})
	r.cluster.MustApply(t, workloads)

	provider := "type: grpc"
	if external {
		provider = fmt.Sprintf("type: externalgrpc, timeout: %s, refreshInterval: %[1]s", slowCall*2/3)
	}
	r.configPath = r.writeConfig(provider)
	serve := []string{"--config=" + r.configPath}
	r.backend, r.spareBackend = plimsoll.Serve(t, serve...), plimsoll.NewBackend(t, serve...)
	r.service = startService(t, r.backend.Address)

	control := []string{"--leader-elect", "--lease-duration=3s", "--max-drains=3"}
	r.controller = plimsoll.Control(t, r.cluster, r.service.address, control...)
	r.spareController = plimsoll.NewController(t, r.cluster, r.service.address, control...)
	r.foreignController = plimsoll.NewController(t, foreign, r.service.address)

	r.awaitSettled()
	return r
}

func (r *rig) writeConfig(provider string) string {
	system, err := r.cluster.Client.CoreV1().Namespaces().Get(r.t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
	r.must(err)
	path := filepath.Join(r.t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, configFile, system.UID, r.cloud.address, provider), 0o600); err != nil {
		r.t.Fatal(err)
	}
	return path
}

// scale sets the load, and lets the cloud sell the nodes that a rise needs.
func (r *rig) scale(replicas int) {
	r.cloud.allow(max(0, nodesFor(replicas)-nodesFor(r.replicas)))
	r.replicas = replicas
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	_, err := r.cluster.Client.AppsV1().Deployments(corev1.NamespaceDefault).Patch(r.t.Context(), "load", types.MergePatchType, patch, metav1.PatchOptions{})
	r.must(err)
}

// await waits on a condition.
// Like a kubelet, it restarts a controller that has ended, as one does when it loses its Lease.
func (r *rig) await(what string, check func() error) {
	r.t.Helper()
	await.Until(r.t, what, func() error {
		if err := r.backend.Alive(); err != nil {
			r.t.Fatal(err)
		}
		if err := r.controller.Alive(); err != nil {
			r.t.Log("restarting the controller after:", process.Tail(err.Error(), 1))
			r.controller.Start()
		}
		return check()
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) lease() coordinationv1.LeaseSpec {
	lease, err := r.cluster.Client.CoordinationV1().Leases(plimsoll.Namespace).Get(r.t.Context(), "plimsoll-controller", metav1.GetOptions{})
	r.must(err)
	return lease.Spec
}
