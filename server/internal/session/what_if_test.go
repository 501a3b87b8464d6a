package session

import (
	"context"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	zoneSpread = `"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone",
		"whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}}],`
	onePerHost = `"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
		{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}]}},`
)

// manyReplicas asks, in about a kilobyte, for replicas of which 100 fit a node.
func manyReplicas(count int32, rules string) *plimsollv1.GetPlanRequest {
	snapshot := &plimsollv1.Snapshot{Cluster: &plimsollv1.ClusterChanges{
		PodClasses: []*plimsollv1.PodClass{{Id: "web", PodJson: `{"metadata": {"namespace": "shop", "labels": {"app": "web"}}, "spec": {` + rules +
			`"schedulerName": "default-scheduler", "containers": [{"name": "app", "resources": {"requests": {"cpu": "80m"}}}]}}`}},
		Workloads: []*plimsollv1.Workload{{Key: "Deployment/shop/web", ClassId: "web", SpecifiedReplicas: count}},
	}}
	for _, zone := range []string{"a", "b", "c"} {
		snapshot.Groups = append(snapshot.Groups, &plimsollv1.NodeGroup{Id: zone, MaxSize: 100_000, Template: &plimsollv1.NodeTemplate{
			Labels:      map[string]string{"topology.kubernetes.io/zone": zone},
			Allocatable: map[string]string{"cpu": "8", "memory": "32Gi", "pods": "110"},
		}})
	}
	return &plimsollv1.GetPlanRequest{Snapshot: snapshot}
}

func wantNextWhatIfAnswered(t *testing.T, h *Hub) {
	t.Helper()
	if _, err := h.GetPlan(t.Context(), manyReplicas(3, zoneSpread)); err != nil || len(h.whatIfs.turns) > 0 || h.whatIfs.pooled != 0 {
		t.Errorf("afterwards: %v, with %d turns and %d bytes held", err, len(h.whatIfs.turns), h.whatIfs.pooled)
	}
}

func TestAWhatIfStopsAtItsDeadline(t *testing.T) {
	h := newHub()
	h.whatIfs.base.steps = math.MaxInt64 / 2
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := h.GetPlan(ctx, manyReplicas(math.MaxInt32, zoneSpread)); status.Code(err) != codes.DeadlineExceeded {
		t.Errorf("got %v", err)
	}
	wantNextWhatIfAnswered(t, h)
}

func TestAWhatIfStopsAtItsLimitOfWork(t *testing.T) {
	h := newHub()
	h.whatIfs.base.steps = 1
	for _, rules := range []string{zoneSpread, onePerHost} {
		if _, err := h.GetPlan(t.Context(), manyReplicas(math.MaxInt32, rules)); wire.ReasonOf(err) != wire.LimitExceeded || !strings.Contains(err.Error(), "limit of work") {
			t.Errorf("got %v", err)
		}
	}
	wantNextWhatIfAnswered(t, h)
}

func TestAWhatIfStopsAtItsLimitOfMemory(t *testing.T) {
	h := newHub()
	h.whatIfs.base.bytes = 16 << 20
	request := manyReplicas(0, "")
	// Each node that is on its way is one more in the model.
	for _, group := range request.GetSnapshot().GetGroups() {
		group.TargetSize = group.GetMaxSize()
	}
	runtime.GC()
	if _, err := h.GetPlan(t.Context(), request); wire.ReasonOf(err) != wire.LimitExceeded || !strings.Contains(err.Error(), "limit of memory, 16 MiB") {
		t.Errorf("got %v", err)
	}
	wantNextWhatIfAnswered(t, h)
}

func TestEveryReplicaIsPlannedForOrReportedAsLeftOut(t *testing.T) {
	for _, test := range []struct {
		replicas, nodes, leftOut int32
		rules                    string
		why                      *reason.Kind
	}{
		{replicas: 1_000_000, nodes: 10_000},
		{replicas: 1_000_007, nodes: 10_000, leftOut: 7, why: reason.TooManyReplicas},
		{replicas: 100_007, rules: onePerHost, nodes: 100_000, leftOut: 7, why: reason.TooManyNodes},
	} {
		response, err := newHub().GetPlan(t.Context(), manyReplicas(test.replicas, test.rules))
		if err != nil {
			t.Fatal(err)
		}
		var nodes, reported, leftOut int32
		for _, resize := range response.GetPlan().GetResizes() {
			nodes += resize.GetTargetSize()
		}
		for _, waiting := range response.GetReport().GetWaiting() {
			reported += waiting.GetCount()
			why := waiting.GetReason()
			if verdicts := waiting.GetGroups(); len(verdicts) > 0 {
				why = verdicts[0].GetReason()
			}
			if waiting.GetProspect() == plimsollv1.Prospect_PROSPECT_BLOCKED && test.why != nil && test.why.Is(why) {
				leftOut += waiting.GetCount()
			}
		}
		if nodes != test.nodes || reported != test.replicas || leftOut != test.leftOut {
			t.Errorf("%d replicas: %d nodes, %d reported, %d left out", test.replicas, nodes, reported, leftOut)
		}
	}
}

func TestASnapshotThatIsTooNewIsRefused(t *testing.T) {
	_, err := newHub().GetPlan(t.Context(), &plimsollv1.GetPlanRequest{Snapshot: &plimsollv1.Snapshot{Version: wire.SnapshotVersion + 1}})
	if wire.ReasonOf(err) != wire.InvalidArgument || !strings.Contains(err.Error(), "snapshot.version") {
		t.Errorf("got %v", err)
	}
}
