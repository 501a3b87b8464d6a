package release

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/client"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

func newBackend(t *testing.T, groups ...sim.Group) *server.Server {
	t.Helper()
	backend, err := server.New(sim.New(sim.Config{Groups: groups}), server.WithInsecure(), server.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	return backend
}

// statements words a reply as short lines, so that a test names only what it is about.
func statements(reply *plimsollv1.GetPlanResponse) (lines []string) {
	say := func(words ...any) { lines = append(lines, strings.TrimSpace(fmt.Sprintln(words...))) }
	sayReason := func(subject string, why *plimsollv1.Reason) {
		say(subject, why.GetCode())
		if until := why.GetFacts()["until"]; until != "" {
			say(subject, why.GetCode(), "until", until)
		}
	}
	for _, resize := range reply.GetPlan().GetResizes() {
		say("resize", resize.GetGroupId(), "to", resize.GetTargetSize())
	}
	for _, removal := range reply.GetPlan().GetRemovals() {
		say(removal.GetNodeName(), removal.GetStage())
		say(removal.GetNodeName(), "is due at", removal.GetDueTime().AsTime().Format(time.TimeOnly))
	}
	report := reply.GetReport()
	for _, group := range report.GetGroups() {
		say("group", group.GetId(), "has a target of", group.GetTargetSize())
		say("a new node of", group.GetId(), "has", group.GetNewNodeRoom()["cpu"], "cpu")
		for _, why := range group.GetReasons() {
			sayReason("group "+group.GetId(), why)
		}
	}
	for _, node := range report.GetNodes() {
		sayReason("node "+node.GetName(), node.GetReason())
	}
	for _, waiting := range report.GetWaiting() {
		sayReason("a pod", waiting.GetReason())
	}
	return lines
}

func wantStatements(t *testing.T, reply *plimsollv1.GetPlanResponse, wanted ...string) {
	t.Helper()
	got := statements(reply)
	for _, want := range wanted {
		if !slices.Contains(got, want) {
			t.Errorf("want %q among:\n%s", want, strings.Join(got, "\n"))
		}
	}
}

// Each statement is what the first release made of the snapshot, and only with the memory in it.
func TestTheFirstReleasesSnapshotsStillHoldWhatItRemembered(t *testing.T) {
	for name, want := range map[string][]string{
		"awaited-instance": {"group g INSTANCE_MAY_BE_NODE"},
		"backoff":          {"group g GROUP_BACKED_OFF until 2026-03-02T12:20:00Z"},
		"boot-time":        {"resize g to 4"},
		"changed-template": {"a new node of g has 16 cpu"},
		"distrusted-pod":   {"a pod SCHEDULER_DISAGREES until 2026-03-02T15:03:00Z"},
		"evicted-pods":     {"node g-8 DRAINS_HALTED"},
		"failed-drain":     {"node g-1 RECENTLY_FAILED until 2026-03-02T13:00:00Z"},
		"learned-template": {"a new node of seen has 4 cpu"},
		"live-cluster":     {"general-2 REMOVAL_STAGE_WAIT", "general-2 is due at 23:36:02"},
		"replacement":      {"resize small to 1", "node large-1 WAITS_FOR_REPLACEMENT"},
		"revised-label":    {"a pod NO_GROUP_FITS"},
		"surplus-order":    {"resize g to 2"},
		"undone-removals":  {"node g-3 REMOVALS_UNDONE"},
		"unneeded-node":    {"seen-1 REMOVAL_STAGE_DRAIN"},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := &plimsollv1.Snapshot{}
			must(t, protojson.Unmarshal(stored(t, "snapshots/"+name+".json"), snapshot))
			reply, err := newBackend(t).GetPlan(t.Context(), &plimsollv1.GetPlanRequest{Snapshot: snapshot, View: plimsollv1.PlanView_PLAN_VIEW_FULL})
			must(t, err)
			wantStatements(t, reply, want...)
		})
	}
}

// restartWith serves the groups, and opens a stream with the note and a cluster that has no node to learn from.
func restartWith(t *testing.T, note string, cluster *plimsollv1.ClusterChanges, groups ...sim.Group) *plimsollv1.GetPlanResponse {
	t.Helper()
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	backend, listener := newBackend(t, groups...), bufconn.Listen(1<<16)
	serving.Go(func() { _ = backend.Serve(ctx, listener, nil) })
	dialer := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })
	c, err := client.New("backend.test:9090", client.WithInsecure(), client.WithDialOptions(dialer))
	must(t, err)
	defer c.Close()

	stream, err := c.Sync(ctx)
	must(t, err)
	hello := &plimsollv1.Hello{ClusterUid: "ours", Note: &plimsollv1.Note{Version: 1, Json: note}}
	must(t, stream.Send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Hello{Hello: hello}}))
	must(t, stream.Send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Changes{Changes: cluster}}))
	must(t, stream.Send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_SnapshotEnd{SnapshotEnd: &plimsollv1.SnapshotEnd{}}}))
	time.Sleep(time.Second)
	reply, err := c.GetPlan(ctx, &plimsollv1.GetPlanRequest{})
	must(t, err)
	if warnings := reply.GetReport().GetWarnings(); len(warnings) > 0 {
		t.Errorf("the warnings are %v", warnings)
	}
	return reply
}

func podThatSelects(label, value string) *plimsollv1.ClusterChanges {
	const class = `{"metadata": {"namespace": "default"}, "spec": {"schedulerName": "default-scheduler", "nodeSelector": {%q: %q}, "containers": [{"name": "app"}]}}`
	return &plimsollv1.ClusterChanges{
		PodClasses: []*plimsollv1.PodClass{{Id: "picky", PodJson: fmt.Sprintf(class, label, value)}},
		Pods:       []*plimsollv1.Pod{{Key: "default/picky", ClassId: "picky"}},
	}
}

func TestTheFirstReleasesNoteStillHoldsItsLessonsAndWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The note dates from this far into the fake clock. The cloud shows neither of its writes yet.
		time.Sleep(4 * time.Second)
		groups := sim.DefaultGroups()
		groups[0].InitialSize = 3
		wantStatements(t, restartWith(t, string(stored(t, "note.json")), podThatSelects("disk", "ssd"), groups...),
			"a new node of general has 3920m cpu", "a pod NODE_ON_ITS_WAY",
			"group gpu GROUP_BACKED_OFF until 2000-01-01T00:05:02Z",
			"group general has a target of 2", "group large has a target of 2")
	})
}

func TestTheFirstReleasesConfigMapStillHoldsALabelThatOnlyNodesShowed(t *testing.T) {
	var saved corev1.ConfigMap
	must(t, yaml.UnmarshalStrict(stored(t, "note-configmap.yaml"), &saved))
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(saved.CreationTimestamp.Add(time.Hour)))
		general := sim.DefaultGroups()[0]
		general.MinSize, general.InitialSize = 0, 0
		reply := restartWith(t, saved.Data["note.json"], podThatSelects("test.plimsoll.dev/group", "general"), general)
		wantStatements(t, reply, "resize general to 1")
	})
}
