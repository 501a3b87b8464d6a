package clusterapi

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// Crashes, conflicts and Cluster API's own part are tested on a real API server, in test/e2e.

// providerOf holds objects, given in YAML, on which no controller acts.
func providerOf(t *testing.T, manifests ...string) *Provider {
	t.Helper()
	version := schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}
	served := servedKinds{resources: map[string]schema.GroupVersionResource{}, expires: time.Now().Add(time.Hour)}
	lists := map[schema.GroupVersionResource]string{}
	for _, kind := range []string{kindCluster, kindDeployment, kindSet, kindMachine} {
		resource := version.WithResource(strings.ToLower(kind) + "s")
		served.resources[kind], lists[resource] = resource, kind+"List"
	}
	var objects []runtime.Object
	for _, manifest := range manifests {
		object := parse[unstructured.Unstructured](t, manifest)
		object.SetAPIVersion(version.String())
		object.SetNamespace("fleet")
		objects = append(objects, object)
	}
	client := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists, objects...)
	return &Provider{
		api:    &api{group: version.Group, dynamic: client, served: map[string]servedKinds{version.Group: served}},
		config: Config{Timeout: time.Minute}, selector: labels.Everything(), watch: &machineWatch{},
	}
}

func TestADeletionThatWasTakenBackDoesNotPayForTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const id = "MachineSet/fleet/workers"
		p := providerOf(t,
			`{kind: Cluster, metadata: {name: workload}}`,
			`{kind: MachineSet, spec: {clusterName: workload, replicas: 2}, metadata: {name: workers, uid: set, annotations: {
				cluster.x-k8s.io/`+minSizeKey+`: "0", cluster.x-k8s.io/`+maxSizeKey+`: "5", `+recordKey+`: spared}}}`,
			`{kind: Machine, metadata: {name: other, ownerReferences: [{uid: set}]}}`,
			`{kind: Machine, metadata: {name: spared, ownerReferences: [{uid: set}]}}`,
		)
		for range 2 {
			if err := p.Delete(t.Context(), id, "fleet/spared"); err != nil {
				t.Fatal(err)
			}
		}
		err := p.withGroup(t.Context(), id, func(g *group, _ []*machine) error {
			if got := g.view(); got.TargetSize != 1 || got.Instances[1].State != cloudprovider.InstanceDeleting || len(g.passedOver()) > 0 {
				t.Errorf("got %+v, want a target of 1 with spared left for Cluster API to remove", got)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
