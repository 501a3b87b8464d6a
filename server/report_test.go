package server_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire/history"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

// partialReport returns a report that may lack a plan, and its warnings in one line.
func (b *backend) partialReport() (_ *plimsollv1.GetPlanResponse, warnings string) {
	b.t.Helper()
	reply, err := b.GetPlan(b.t.Context(), &plimsollv1.GetPlanRequest{AllowPartial: true})
	must(b.t, err)
	for _, warning := range reply.GetReport().GetWarnings() {
		warnings += warning.GetCode() + " " + warning.GetFacts()["provider"] + ";"
	}
	return reply, warnings
}

type switchedProvider struct {
	cloudprovider.Provider
	down atomic.Bool
}

func (p *switchedProvider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	if p.down.Load() {
		return nil, errors.New("connection refused")
	}
	return p.Provider.NodeGroups(ctx)
}

func TestWithoutAControllerTheGroupsAreReportedOnRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := writeFile(t, "planning: {groups: [{match: general, mode: GrowOnly, hourlyPrice: 0.5}]}")
		b := serveInsecure(t, newCloud(sim.Faults{}), server.WithConfigFile(settings))
		_, err := b.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{})
		wantError(t, err, wire.NoSnapshot, "no controller")
		reply, warnings := b.partialReport()
		report := reply.GetReport()
		if reply.GetPlan() != nil || warnings != "NO_CONTROLLER ;" || report.GetTotals().GetHourlyCost() != 1 || report.GetGroups()[0].GetMode() != "GrowOnly" {
			t.Errorf("got %v", reply)
		}
	})
}

func TestAnOutageIsLaidAtItsProvidersDoor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &switchedProvider{Provider: newCloud(sim.Faults{})}
		cloud.down.Store(true)
		b := serveInsecure(t, cloud, server.WithProviderNames("aws"))
		want := func(wanted string) {
			t.Helper()
			if _, got := b.partialReport(); got != wanted {
				t.Errorf("the warnings are %q, want %q", got, wanted)
			}
		}
		want("PROVIDER_DOWN aws;NO_CONTROLLER ;")
		c := b.join(hello(1), 0)
		want("PROVIDER_DOWN aws;")
		cloud.down.Store(false)
		c.idle(5 * time.Minute)
		want("")
		cloud.down.Store(true)
		c.idle(5 * time.Minute)
		want("PROVIDER_DOWN aws;")
	})
}

func TestOneUnreadGroupIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unread := sim.Faults{Unreadable: true}
		cloud := sim.New(sim.Config{Groups: []sim.Group{{ID: "aws/a", MaxSize: 1}, {ID: "aws/b", MaxSize: 1, Faults: unread}, {ID: "metal/a", MaxSize: 1, Faults: unread}}})
		if _, got := serveInsecure(t, cloud, server.WithProviderNames("aws", "metal")).partialReport(); got != "PROVIDER_DOWN metal;NO_CONTROLLER ;" {
			t.Errorf("the warnings are %q", got)
		}
	})
}

func TestTheHistoryIsWhatLiveControllersStoredAndReported(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		deleted := func(node string) *plimsollv1.Outcome {
			time.Sleep(time.Second)
			return &plimsollv1.Outcome{
				Action: plimsollv1.Action_ACTION_DELETE, Result: plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE, GroupId: "general", NodeName: node, Time: timestamppb.Now(),
			}
		}
		join := func(greeting *plimsollv1.Hello, stored, reported string) {
			var h history.History
			h.Add(deleted(stored), time.Now())
			var err error
			greeting.History, err = h.Encode(time.Now())
			must(t, err)
			b.join(greeting, 0).send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Outcome{Outcome: deleted(reported)}})
			synctest.Wait()
		}
		join(hello(1), "a", "b")
		join(dryHello(hello(1).GetClusterUid()), "dry", "dry")
		since := timestamppb.New(time.Now().Add(time.Millisecond))
		join(hello(2), "c", "d")

		const view = plimsollv1.PlanView_PLAN_VIEW_HISTORY
		for request, want := range map[*plimsollv1.GetPlanRequest]string{
			{}:                             "d c b a",
			{View: view}:                   "d c b a",
			{View: view, SinceTime: since}: "d c",
			{View: view, Subject: &plimsollv1.GetPlanRequest_Node{Node: "a"}}: "a",
		} {
			reply, err := b.GetPlan(t.Context(), request)
			must(t, err)
			var nodes []string
			for _, outcome := range reply.GetReport().GetOutcomes() {
				nodes = append(nodes, outcome.GetNodeName())
			}
			if got := strings.Join(nodes, " "); got != want {
				t.Errorf("%v: got %q, want %q", request, got, want)
			}
		}
	})
}
