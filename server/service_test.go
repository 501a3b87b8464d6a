package server_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

// slowCloud takes five seconds over a resize, and can be down.
type slowCloud struct {
	*sim.Provider
	down atomic.Bool
}

func (c *slowCloud) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	if c.down.Load() {
		return nil, errors.New("the cloud is down")
	}
	return c.Provider.NodeGroups(ctx)
}

func (c *slowCloud) Resize(ctx context.Context, group string, from, to int) error {
	time.Sleep(5 * time.Second)
	return c.Provider.Resize(ctx, group, from, to)
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadRequestsNameTheFieldAndChangeNothing(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, cloud *sim.Provider) {
		ctx := t.Context()
		whatIf := func(snapshot *plimsollv1.Snapshot) error {
			return errorOf(b.GetPlan(ctx, &plimsollv1.GetPlanRequest{Snapshot: snapshot}))
		}
		badMetric := []*plimsollv1.Metric{{
			Source: &plimsollv1.Metric_Resource{Resource: &plimsollv1.ResourceMetric{Name: "cpu"}},
			Target: &plimsollv1.MetricTarget{Level: &plimsollv1.MetricTarget_AverageValue{AverageValue: "much"}},
		}}
		for field, err := range map[string]error{
			"current_replicas":   errorOf(b.GetDesiredReplicas(ctx, &plimsollv1.GetDesiredReplicasRequest{})),
			"metrics[0].target":  errorOf(b.GetDesiredReplicas(ctx, &plimsollv1.GetDesiredReplicasRequest{CurrentReplicas: new(int32(1)), MaxReplicas: 2, Metrics: badMetric})),
			"group_id":           errorOf(b.ScaleNodeGroup(ctx, &plimsollv1.ScaleNodeGroupRequest{})),
			"target_size: value": errorOf(b.ScaleNodeGroup(ctx, &plimsollv1.ScaleNodeGroupRequest{GroupId: "general"})),
			"target_size: must":  b.scale(-1, ""),
			"execution":          errorOf(b.ScaleNodeGroup(ctx, &plimsollv1.ScaleNodeGroupRequest{GroupId: "general", TargetSize: new(int32(3)), Execution: 7})),
			"instance_id":        b.remove("", plimsollv1.DrainCheck_DRAIN_CHECK_FORCE),
			"drain_check":        b.remove("general-1", 7),
			"pod":                errorOf(b.GetPlan(ctx, &plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Pod{Pod: "no-namespace"}})),
			"snapshot.version":   whatIf(&plimsollv1.Snapshot{Version: 2}),
			"groups[0].target":   whatIf(&plimsollv1.Snapshot{Groups: []*plimsollv1.NodeGroup{{Id: "a", TargetSize: -1}}}),
			"groups[1].id":       whatIf(&plimsollv1.Snapshot{Groups: []*plimsollv1.NodeGroup{{Id: "a"}, {Id: "a"}}}),
			"settings_json: not": whatIf(&plimsollv1.Snapshot{SettingsJson: `{startupTaints: [&a x, *a]}`}),
			"resources[cpu]":     whatIf(&plimsollv1.Snapshot{SettingsJson: `{"limits": {"resources": {"cpu": "1e-999999999"}}}`}),
			"pod_json":           whatIf(&plimsollv1.Snapshot{Cluster: &plimsollv1.ClusterChanges{PodClasses: []*plimsollv1.PodClass{{Id: "a", PodJson: "{"}}}}),
		} {
			wantError(t, err, wire.InvalidArgument, field)
		}
		if target := cloud.Actual()[0].TargetSize; target != 2 {
			t.Errorf("the target is %d", target)
		}
	})
}

func TestAReplicaPolicyReplacesTheStockOneAndCannotCrashTheServer(t *testing.T) {
	policy := func(ctx context.Context, request *plimsollv1.GetDesiredReplicasRequest) (*plimsollv1.GetDesiredReplicasResponse, error) {
		switch request.GetMaxReplicas() {
		case 1:
			panic("private details")
		case 2:
			return nil, nil
		}
		response, err := server.StockReplicaPolicy(ctx, request)
		response.DesiredReplicas = new(response.GetDesiredReplicas() + 1)
		return response, err
	}
	synctest.Test(t, func(t *testing.T) {
		b := serveInsecure(t, newCloud(sim.Faults{}), server.WithReplicaPolicy(policy))
		ask := func(most int32) (*plimsollv1.GetDesiredReplicasResponse, error) {
			return b.GetDesiredReplicas(t.Context(), &plimsollv1.GetDesiredReplicasRequest{CurrentReplicas: new(int32(20)), MaxReplicas: most})
		}
		for _, most := range []int32{1, 2} {
			if _, err := ask(most); status.Code(err) != codes.Internal || wire.ReasonOf(err) != "INTERNAL" || strings.Contains(err.Error(), "private") {
				t.Errorf("got %v", err)
			}
		}
		if response, err := ask(10); err != nil || response.GetDesiredReplicas() != 11 {
			t.Errorf("got %v, %v", response, err)
		}
	})
}

func TestReadinessAndPlansWaitForTheProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &slowCloud{Provider: newCloud(sim.Faults{})}
		cloud.down.Store(true)
		b := serveInsecure(t, cloud)
		wantReady := func(code int, state healthv1.HealthCheckResponse_ServingStatus) {
			t.Helper()
			got, _, _ := b.get("/readyz", nil, "")
			checked, err := healthv1.NewHealthClient(b.Conn()).Check(t.Context(), &healthv1.HealthCheckRequest{})
			if got != code || checked.GetStatus() != state {
				t.Errorf("got %d, %v, %v", got, checked, err)
			}
		}
		c := b.join(hello(1), 1)
		c.idle(5 * time.Second)
		wantReady(http.StatusServiceUnavailable, healthv1.HealthCheckResponse_NOT_SERVING)
		wantError(t, errorOf(b.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{})), wire.ProviderUnavailable, "the cloud is down")
		if plans := c.received(); len(plans) > 0 {
			t.Errorf("planned without groups: %v", plans)
		}
		cloud.down.Store(false)
		c.idle(10 * time.Second)
		wantReady(http.StatusOK, healthv1.HealthCheckResponse_SERVING)
		c.wantOrder(3)
	})
}

func TestShutdownLetsAWriteFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serveInsecure(t, &slowCloud{Provider: newCloud(sim.Faults{})})
		c := b.join(hello(1), 0)
		scaled := make(chan error)
		go func() { scaled <- b.scale(3, "") }()
		pass(time.Second)
		go b.stop()
		wantError(t, c.failure(), wire.ShuttingDown, "")
		if code, _, _ := b.get("/readyz", nil, ""); code != http.StatusServiceUnavailable {
			t.Errorf("got %d", code)
		}
		must(t, <-scaled)
	})
}

func TestProfilesAreServedOnlyOnRequest(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		if code, _, _ := b.get("/debug/pprof/", nil, ""); code != http.StatusNotFound {
			t.Errorf("got %d", code)
		}
	})
}

func TestRequestsPastTheSizeLimitsAreRefused(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		_, err := b.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{Snapshot: &plimsollv1.Snapshot{MemoryJson: strings.Repeat(" ", 64<<20)}})
		if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "67108864") {
			t.Errorf("got %v", err)
		}
		_, err = b.ListNodeGroups(metadata.AppendToOutgoingContext(t.Context(), "padding", strings.Repeat("x", 64<<10)), &plimsollv1.ListNodeGroupsRequest{})
		if err == nil || !strings.Contains(err.Error(), "65536") {
			t.Errorf("got %v", err)
		}
		for words, text := range map[string]string{
			"limit of 4194304":    strings.Repeat(" ", 4<<20+1),
			"limit of 100 levels": strings.Repeat(`{"a":`, 101),
		} {
			c := b.greet(hello(1))
			c.change(&plimsollv1.ClusterChanges{Objects: []*plimsollv1.Object{{Json: text}}})
			wantError(t, c.failure(), wire.LimitExceeded, words)
		}
	})
}

func TestTheConfigFileChangesWithoutARestart(t *testing.T) {
	const observe = "planning: {groups: [{match: '*', mode: Observe}]}"
	synctest.Test(t, func(t *testing.T) {
		file := writeFile(t, observe)
		b := serveInsecure(t, newCloud(sim.Faults{}), server.WithConfigFile(file), server.WithUnneededAfter(7*time.Second))
		c := b.join(hello(1), 1)
		c.wantOrder(0)

		// An editor empties the file before it writes it.
		rewrite(t, file, "")
		c.idle(time.Second)
		rewrite(t, file, "planning: {group: []}")
		c.idle(5 * time.Second)
		for _, plan := range c.received() {
			if len(plan.GetResizes()) > 0 {
				t.Fatalf("the settings were lost: %v", plan)
			}
		}
		b.wantWarnings("FILE_NOT_APPLIED")
		b.wantMetrics(`plimsoll_file_valid{file="config"} 0`)
		if b.log.count("WARN", "unknown key") != 1 {
			t.Errorf("want one warning in:\n%s", &b.log)
		}

		rewrite(t, file, "providers: [{type: sim}]\nplanning: {unneededAfter: 1h, provisionTimeout: 2h}")
		c.idle(2 * time.Second)
		c.wantOrder(3)
		b.wantWarnings("PROVIDERS_CHANGED")
		saved, err := b.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_SNAPSHOT})
		if settings := saved.GetSnapshot().GetSettingsJson(); err != nil || !strings.Contains(settings, `"7s"`) || !strings.Contains(settings, `"2h0m0s"`) {
			t.Errorf("want the option's wait and the file's timeout, got %s, %v", settings, err)
		}

		rewrite(t, file, "clusterUID: theirs")
		c.idle(2 * time.Second)
		wantError(t, c.failure(), wire.WrongCluster, `serves cluster "theirs"`)
	})
}

func TestMetricsShowThePlanAndTheProvider(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		b.wantMetrics("plimsoll_controller_connected 0", `plimsoll_actions_total{action="delete",result="failed"} 0`)
		c := b.join(hello(1), 2)
		must(t, b.scale(4, ""))
		c.send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Outcome{Outcome: &plimsollv1.Outcome{
			Action: plimsollv1.Action_ACTION_RESIZE, Result: plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE, GroupId: "general",
		}}})
		pass(2 * time.Second)
		b.wantMetrics(
			"plimsoll_controller_connected 1", "plimsoll_plan_age_seconds 2", "plimsoll_hourly_cost 0.8",
			`plimsoll_actions_total{action="resize",result="done"} 1`, `plimsoll_provider_calls_total{method="resize",result="ok"} 1`,
			`plimsoll_waiting_pods{prospect="node_coming"} 2`, `plimsoll_group_nodes{group="general",state="upcoming"} 2`,
			`plimsoll_group_size{bound="target",group="general"} 4`, `plimsoll_group_readable{group="general"} 1`,
		)
	})
}
