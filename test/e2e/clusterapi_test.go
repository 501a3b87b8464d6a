package e2e

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/transport"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/clusterapi"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/providertest"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/kubeconfig"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/capi"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

var realClusterAPI = flag.Bool("real-cluster-api", false, "build and run Cluster API's own controllers instead of a stand-in")

func TestClusterAPI(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	start, apis, kinds := capi.WithStandIn, []schema.GroupVersion{capi.Current, capi.Old}, []string{"MachineDeployment", "MachineSet", "MachinePool"}
	if *realClusterAPI {
		// A pool's Machines are an infrastructure provider's work, and today's controllers know only v1beta2.
		start, apis, kinds = capi.WithControllers, apis[:1], kinds[:2]
	}
	management := start(t, c)
	// These mostly wait, so they run side by side without taking places from other tests.
	var running sync.WaitGroup
	defer running.Wait()
	run := func(name string, api schema.GroupVersion, test func(capiFleet)) {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(capiFleet{management.NewFleet(t, api), t}) }) })
	}
	for _, api := range apis {
		for _, kind := range kinds {
			run(kind+" "+api.Version+" conforms", api, func(f capiFleet) { f.conforms(kind) })
		}
	}
	run("scales the cluster up from zero and down", capi.Current, capiFleet.scalesTheCluster)
	run("decrements once wherever it crashes", capi.Current, capiFleet.survivesCrashes)
	run("clears a mark that a crash left on another Machine", capi.Current, capiFleet.clearsStaleMarks)
	run("finishes a deletion that a remediation absorbs", capi.Current, capiFleet.finishesAbsorbedDeletion)
	run("holds back during pauses and rollouts", capi.Current, capiFleet.holdsBack)
	run("refuses to mix clusters", capi.Current, capiFleet.refusesToMixClusters)
}

type capiFleet struct {
	*capi.Fleet
	t *testing.T
}

// provider runs under the chart's permissions. Its requests pass through any wrappers.
func (f capiFleet) provider(wrappers ...transport.WrapperFunc) *clusterapi.Provider {
	connection, _, err := kubeconfig.Load(f.BackendKubeconfig)
	if err != nil {
		f.t.Fatal(err)
	}
	connection.Wrap(transport.Wrappers(wrappers...))
	provider, err := clusterapi.New(connection, clusterapi.Config{
		Namespace: f.Namespace, APIGroup: f.API.Group, RemovablePoolKinds: []string{"TestMachineTemplate"}, Timeout: time.Minute,
	})
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = provider.Close() })
	return provider
}

// crashingProvider dies at one of its writes, either before sending it or before reading the reply.
func (f capiFleet) crashingProvider(write int32, sent bool) *clusterapi.Provider {
	var writes atomic.Int32
	return f.provider(func(next http.RoundTripper) http.RoundTripper {
		return capiTransport(func(request *http.Request) (*http.Response, error) {
			if request.Method == http.MethodGet || writes.Add(1) < write {
				return next.RoundTrip(request)
			}
			if sent && writes.Load() == write {
				if response, err := next.RoundTrip(request); err == nil {
					_ = response.Body.Close()
				}
			}
			return nil, errors.New("crashed")
		})
	})
}

type capiTransport func(*http.Request) (*http.Response, error)

func (c capiTransport) RoundTrip(request *http.Request) (*http.Response, error) { return c(request) }

func (f capiFleet) expectDelete(provider *clusterapi.Provider, group, machine string, want error) {
	f.t.Helper()
	if err := provider.Delete(f.t.Context(), group, f.Namespace+"/"+machine); !errors.Is(err, want) {
		f.t.Fatalf("deleting %s: got %v, want %v", machine, err, want)
	}
}

func (f capiFleet) read(provider *clusterapi.Provider) cloudprovider.NodeGroup {
	f.t.Helper()
	groups, err := provider.NodeGroups(f.t.Context())
	if err != nil || len(groups) != 1 || groups[0].Err != nil {
		f.t.Fatalf("got %+v and %v, want one readable group", groups, err)
	}
	return groups[0]
}

// awaitExactly waits until these Machines are all that the group has and wants.
func (f capiFleet) awaitExactly(provider *clusterapi.Provider, machines []string) {
	f.t.Helper()
	await.Equal(f.t, "the target and the Machines", fmt.Sprint(len(machines), len(machines), machines), func() string {
		group := f.read(provider)
		return fmt.Sprint(group.TargetSize, len(group.Instances), f.Running(f.t, "workers"))
	})
}

func (f capiFleet) conforms(kind string) {
	f.AddGroup(f.t, "MachineSet", "other", 0)
	group, provider := f.AddGroup(f.t, kind, "workers", 1), f.provider()
	providertest.Run(f.t, provider, providertest.Options{Group: group, Quiet: 300 * time.Millisecond})
	groups, err := provider.NodeGroups(f.t.Context())
	if err != nil || len(groups) != 2 || groups[0].Template == nil || groups[0].Template.Allocatable["memory"] != "16Gi" {
		f.t.Errorf("got %+v and %v, want two groups with the infrastructure template's capacity", groups, err)
	}
}

func (f capiFleet) scalesTheCluster() {
	f.AddGroup(f.t, "MachineDeployment", "workers", 0)
	f.RegisterNodes(f.t)
	settings := fmt.Sprintf("{type: clusterapi, clusterAPI: {kubeconfig: %q, namespace: %s}}", f.BackendKubeconfig, f.Namespace)
	providerScalesUpAndDown(f.t, f.Cluster, settings, capi.FleetLabel+": "+f.Namespace)
	f.awaitExactly(f.provider(), nil)
}

func (f capiFleet) survivesCrashes() {
	group := f.AddGroup(f.t, "MachineDeployment", "workers", 5)
	machines := f.Running(f.t, "workers")
	for _, write := range []int32{1, 2} {
		for _, sent := range []bool{false, true} {
			// Left to itself, Cluster API would take the first by name.
			victim := machines[len(machines)-1]
			if err := f.crashingProvider(write, sent).Delete(f.t.Context(), group, f.Namespace+"/"+victim); !cloudprovider.LeavesOutcomeUnknown(err) {
				f.t.Fatalf("a crash at write %d gave %v", write, err)
			}
			restarted := f.provider()
			f.expectDelete(restarted, group, victim, nil)
			f.expectDelete(restarted, group, victim, nil)
			machines = machines[:len(machines)-1]
			f.awaitExactly(restarted, machines)
		}
	}
}

func (f capiFleet) clearsStaleMarks() {
	group, provider := f.AddGroup(f.t, "MachineDeployment", "workers", 2), f.provider()
	machines := f.Running(f.t, "workers")
	_ = f.crashingProvider(1, true).Delete(f.t.Context(), group, f.Namespace+"/"+machines[0])
	f.expectDelete(provider, group, machines[1], nil)
	f.awaitExactly(provider, machines[:1])
}

// linger keeps a Machine from going once it is deleted, as a slow drain would.
func (f capiFleet) linger(machine string) {
	f.Patch(f.t, "Machine", machine, `{"metadata": {"finalizers": ["machine.cluster.x-k8s.io", "test.plimsoll.dev/linger"]}}`)
}

func (f capiFleet) finishesAbsorbedDeletion() {
	group, provider := f.AddGroup(f.t, "MachineDeployment", "workers", 3), f.provider()
	machines := f.Running(f.t, "workers")
	bystander, remediated, victim := machines[0], machines[1], machines[2]
	f.linger(remediated)
	if err := f.Objects.Delete(f.t.Context(), f.Object("Machine", remediated)); err != nil {
		f.t.Fatal(err)
	}
	f.expectDelete(provider, group, victim, nil)
	await.Equal(f.t, "the target and the running Machines", fmt.Sprint(2, []string{bystander}), func() string {
		return fmt.Sprint(f.read(provider).TargetSize, f.Running(f.t, "workers"))
	})
	f.Patch(f.t, "Machine", remediated, `{"metadata": {"finalizers": null}}`)
	await.Equal(f.t, "the number of running Machines", 2, func() int { return len(f.Running(f.t, "workers")) })
	if running := f.Running(f.t, "workers"); !slices.Contains(running, bystander) {
		f.t.Errorf("%s is gone: %q are left", bystander, running)
	}
}

func (f capiFleet) holdsBack() {
	group, provider := f.AddGroup(f.t, "MachineDeployment", "workers", 2), f.provider()
	machines := f.Running(f.t, "workers")
	f.Patch(f.t, "Cluster", "workload", `{"spec": {"paused": true}}`)
	f.expectDelete(provider, group, machines[1], cloudprovider.ErrRefused)
	if err := provider.Resize(f.t.Context(), group, 2, 3); !errors.Is(err, cloudprovider.ErrRefused) {
		f.t.Errorf("growing while paused gave %v", err)
	}
	f.Patch(f.t, "Cluster", "workload", `{"spec": {"paused": false}}`)

	// Without this template, the rollout starts and cannot end.
	f.Patch(f.t, "MachineDeployment", "workers", `{"spec": {"template": {"spec": {"infrastructureRef": {"name": "second"}}}}}`)
	f.expectDelete(provider, group, machines[1], cloudprovider.ErrRefused)
	if err := provider.Resize(f.t.Context(), group, 2, 3); err != nil {
		f.t.Errorf("growing during a rollout gave %v", err)
	}
	if hold := f.read(provider).Hold; hold == nil || !strings.Contains(hold.Message, "rollout") {
		f.t.Errorf("the hold is %+v", hold)
	}
}

func (f capiFleet) refusesToMixClusters() {
	f.AddGroup(f.t, "MachineSet", "workers", 0)
	f.AddGroup(f.t, "MachineSet", "foreign", 0)
	f.Patch(f.t, "MachineSet", "foreign", `{"spec": {"clusterName": "another"}}`)
	if _, err := f.provider().NodeGroups(f.t.Context()); !errors.Is(err, cloudprovider.ErrMisconfigured) || !strings.Contains(err.Error(), "clusterName") {
		f.t.Errorf("got %v", err)
	}
}
