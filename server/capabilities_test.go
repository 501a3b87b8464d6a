package server_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

// planFor returns the plan for a cluster whose second node has one small pod, once that node could be drained.
func (b *backend) planFor(capabilities []plimsollv1.Capability, spec string) *plimsollv1.Plan {
	b.t.Helper()
	cluster := fullCluster(0)
	cluster.PodClasses = append(cluster.PodClasses, &plimsollv1.PodClass{Id: "small", PodJson: `{"metadata": {"namespace": "default"},
		"spec": {` + spec + `"schedulerName": "default-scheduler", "containers": [{"name": "app"}]}}`})
	cluster.Pods[0].Ownership = plimsollv1.Ownership_OWNERSHIP_NONE
	cluster.Pods[1].ClassId = "small"
	cluster.Nodes[1].CreateTime = timestamppb.New(time.Now().Add(-2 * time.Hour))
	c := b.greet(&plimsollv1.Hello{ClusterUid: "ours", Capabilities: capabilities})
	c.change(cluster)
	c.endSnapshot()
	c.idle(11 * time.Minute)
	return c.plan()
}

func TestAPlanAsksOnlyForWhatItsControllerCanDo(t *testing.T) {
	for capability, test := range map[plimsollv1.Capability]struct {
		removal, groups, spec string
		asks                  func(*plimsollv1.Plan) bool
		warnings              []string
	}{
		plimsollv1.Capability_CAPABILITY_EVICT_LOCAL_STORAGE_PODS: {
			removal: "evictLocalStoragePods: true", spec: `"volumes": [{"name": "cache", "emptyDir": {}}],`, warnings: []string{"CONTROLLER_LACKS"},
			asks: func(plan *plimsollv1.Plan) bool {
				return plan.GetEvictLocalStoragePods() || len(plan.GetRemovals()) > 0
			},
		},
		plimsollv1.Capability_CAPABILITY_SURGE: {
			removal: "surgeBeforeEvict: true", warnings: []string{"CONTROLLER_LACKS"}, asks: (*plimsollv1.Plan).GetSurgeBeforeEvict,
		},
		plimsollv1.Capability_CAPABILITY_OVERRIDES: {
			removal: "deadlineOverrides: [{cause: age, override: [safeToEvict]}]", groups: `{match: "*", maxAge: 1h}`, warnings: []string{"OVERRIDES_NOT_ALLOWED"},
			asks: func(plan *plimsollv1.Plan) bool {
				return slices.ContainsFunc(plan.GetRemovals(), func(r *plimsollv1.Removal) bool { return r.GetOverrides() != nil })
			},
		},
		plimsollv1.Capability_CAPABILITY_FINISHING_NODES: {
			spec: `"restartPolicy": "Never",`,
			asks: func(plan *plimsollv1.Plan) bool { return len(plan.GetFinishingNodes()) > 0 },
		},
		plimsollv1.Capability_CAPABILITY_DRAIN_TERMS: {
			removal: "loadBalancerWait: 45s", warnings: []string{"CONTROLLER_LACKS"},
			asks: func(plan *plimsollv1.Plan) bool {
				drain := plan.GetRemovals()[0]
				return drain.GetExpectedPods() != nil || drain.GetLoadBalancerWait() != nil
			},
		},
	} {
		t.Run(capability.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := serveInsecure(t, newCloud(sim.Faults{}), server.WithConfigFile(writeFile(t, "planning: {removal: {"+test.removal+"}, groups: ["+test.groups+"]}")))
				const ofALaterRelease = 99
				if plan := b.planFor([]plimsollv1.Capability{capability, ofALaterRelease}, test.spec); !test.asks(plan) {
					t.Errorf("a controller that can gets %v", plan)
				}
				b.wantWarnings()

				others := slices.DeleteFunc(wire.Capabilities(), func(c plimsollv1.Capability) bool { return c == capability })
				if plan := b.planFor(others, test.spec); test.asks(plan) {
					t.Errorf("a controller that cannot gets %v", plan)
				}
				b.wantWarnings(test.warnings...)
			})
		})
	}
}

func TestTheWelcomeListsEveryCapability(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		c := dial(t, b.Client)
		c.greet(hello(1))
		response, err := c.stream.Recv()
		must(t, err)
		for number, name := range plimsollv1.Capability_name {
			if listed := slices.Contains(response.GetWelcome().GetCapabilities(), plimsollv1.Capability(number)); listed != (number != 0) {
				t.Errorf("%s is listed: %t", name, listed)
			}
		}
	})
}
