package clusterapi

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// parts are a group's objects in YAML. A scalable's size annotations and replicas are added.
type parts struct{ scalable, cluster, sets, machines string }

func (p parts) group(t *testing.T) *group {
	t.Helper()
	provider := &Provider{api: &api{group: "cluster.x-k8s.io"}, config: Config{RemovablePoolKinds: []string{"AzureMachinePool"}}}
	g := &group{
		provider: provider, scalable: parse[scalable](t, p.scalable), cluster: parse[cluster](t, p.cluster),
		sets: *parse[[]*scalable](t, p.sets), machines: *parse[[]*machine](t, p.machines),
	}
	g.Kind, g.Spec.Replicas = cmp.Or(g.Kind, kindDeployment), new(2)
	metav1.SetMetaDataAnnotation(&g.ObjectMeta, g.key(minSizeKey), "0")
	metav1.SetMetaDataAnnotation(&g.ObjectMeta, g.key(maxSizeKey), "5")
	return g
}

func TestHolds(t *testing.T) {
	const revision = `metadata: {annotations: {machinedeployment.clusters.x-k8s.io/revision: `
	for _, c := range []struct {
		parts parts
		want  string
	}{
		{parts{sets: `[{` + revision + `"9"}}}, {` + revision + `"10"}}, spec: {replicas: 2}}]`}, "none"},
		{parts{scalable: `spec: {paused: true}`}, "none"},
		{parts{sets: `[{` + revision + `"9"}}, status: {replicas: 1}}, {` + revision + `"10"}}}]`}, "removals: a rollout"},
		{parts{sets: `[{spec: {replicas: 1}}, {spec: {replicas: 1}}]`}, "removals: a rollout"},
		{parts{scalable: `spec: {template: {spec: {version: v1.35.0}}}`, sets: `[{spec: {replicas: 2}}]`}, "removals: a rollout"},
		{parts{machines: `[{metadata: {name: m, annotations: {cluster.x-k8s.io/delete-machine: ""}}}]`}, `removals: Machine "m" would go first`},
		{parts{scalable: `{kind: MachinePool, spec: {template: {spec: {infrastructureRef: {kind: AWSMachinePool}}}}}`}, "removals: AWSMachinePool is not known"},
		{parts{scalable: `{kind: MachinePool, spec: {template: {spec: {infrastructureRef: {kind: AzureMachinePool}}}}}`}, "none"},
		{parts{scalable: `metadata: {annotations: {cluster.x-k8s.io/paused: ""}}`}, "all: it is paused"},
		{parts{scalable: `metadata: {annotations: {cluster.x-k8s.io/replicas-managed-by: ""}}`}, "all: something else"},
		{parts{scalable: `metadata: {annotations: {cluster.x-k8s.io/replicas-managed-by: "false"}}`}, "none"},
		{parts{cluster: `{metadata: {name: c}, spec: {paused: true}}`}, `all: Cluster "c" is paused`},
		{parts{
			scalable: `metadata: {labels: {topology.cluster.x-k8s.io/deployment-name: md}}`,
			cluster:  `spec: {topology: {workers: {machineDeployments: [{name: md, replicas: 0}]}}}`,
		}, "all: the topology"},
	} {
		got := "none"
		if hold := c.parts.group(t).view().Hold; hold != nil {
			got = map[bool]string{true: "removals: ", false: "all: "}[hold.AllowsGrowth] + hold.Message
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.parts, got, c.want)
		}
	}
}

func TestMachineStates(t *testing.T) {
	const mark = `annotations: {cluster.x-k8s.io/delete-machine: plimsoll}`
	for text, want := range map[string]struct {
		state  cloudprovider.InstanceState
		failed bool
	}{
		`{}`:                           {cloudprovider.InstanceCreating, false},
		`status: {nodeRef: {name: x}}`: {cloudprovider.InstanceRunning, false},
		`status: {phase: Failed, failureMessage: out}`:                           {cloudprovider.InstanceCreating, true},
		`status: {phase: Failed, failureMessage: out, nodeRef: {name: x}}`:       {cloudprovider.InstanceRunning, false},
		`status: {phase: Pending, deprecated: {v1beta1: {failureMessage: out}}}`: {cloudprovider.InstanceCreating, true},
		`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`:                  {cloudprovider.InstanceDeleting, false},
		`metadata: {name: recorded, ` + mark + `}`:                               {cloudprovider.InstanceDeleting, false},
		`metadata: {name: recorded}`:                                             {cloudprovider.InstanceCreating, false},
		`metadata: {name: only-marked, ` + mark + `}`:                            {cloudprovider.InstanceCreating, false},
	} {
		g := parts{scalable: `metadata: {annotations: {plimsoll.dev/deleting-machines: "other,recorded"}}`, machines: "- " + text}.group(t)
		if got := g.view().Instances[0]; got.State != want.state || (got.Failure != nil) != want.failed {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestAPoolWithoutMachinesListsItsProviderIDsAndNeverShrinks(t *testing.T) {
	for _, kind := range []string{"AWSMachinePool", "AzureMachinePool"} {
		g := parts{scalable: `{kind: MachinePool, spec: {providerIDList: [a, b], template: {spec: {infrastructureRef: {kind: ` + kind + `}}}}}`}.group(t)
		if victim, err := g.victim("a", nil); len(g.view().Instances) != 2 || victim != nil || !errors.Is(err, cloudprovider.ErrRefused) {
			t.Errorf("%s: got %+v, and a deletion gave %v", kind, g.view(), err)
		}
	}
}

func TestAWrongSizeIsAnErrorOnItsGroup(t *testing.T) {
	g := parts{}.group(t)
	g.Annotations[g.key(maxSizeKey)] = "ten"
	if err := g.view().Err; !errors.Is(err, cloudprovider.ErrMisconfigured) || !strings.Contains(err.Error(), maxSizeKey) {
		t.Errorf("got %v", err)
	}
}
