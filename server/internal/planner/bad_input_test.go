package planner_test

import (
	"errors"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// sampleChanges returns a small cluster with one of everything.
func sampleChanges(t testing.TB) (*plimsollv1.ClusterChanges, []*plimsollv1.NodeGroup) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2, Zone: "a", Devices: 1, AttachLimit: 2, Price: 1})
	w.Deploy(
		pt.App{Name: "db", On: []string{"g-1"}, Volume: pt.CSIVolume(map[string]string{pt.Zone: "a"}), Apart: pt.Host, MaxUnavailable: new(1)},
		pt.App{Name: "train", On: []string{"g-2"}, Replicas: 2, Device: true, Spread: pt.Zone, Near: "db", Forecast: new(int32(5))},
	)
	w.Run(0)
	return proto.CloneOf(w.Cluster()), w.Groups()
}

func TestBadChangesAreRefusedByName(t *testing.T) {
	type changes = plimsollv1.ClusterChanges
	class := func(json string) func(*changes) { return func(c *changes) { c.PodClasses[0].PodJson = json } }
	requests := func(cpu string) func(*changes) {
		return class(`{"spec":{"containers":[{"resources":{"requests":{"cpu":"` + cpu + `"}}}]}}`)
	}
	for name, test := range map[string]struct {
		spoil func(*changes)
		named string
	}{
		"class that is not JSON":    {class(`{"spec":`), "pod_json"},
		"class of the wrong type":   {class(`{"spec":{"containers":7}}`), "pod_json"},
		"request that is no number": {requests("lots"), "pod_json"},
		"request with a vast power": {requests("1e-999999999"), "pod_json"},
		"pod of an unknown class":   {func(c *changes) { c.Pods[0].ClassId = "nowhere" }, "class_id"},
		"workload of unknown class": {func(c *changes) { c.Workloads[0].ClassId = "nowhere" }, "class_id"},
		"pod without a key":         {func(c *changes) { c.Pods[0].Key = "" }, "key"},
		"node without a name":       {func(c *changes) { c.Nodes[0].Name = "" }, "name"},
		"allocatable that is wrong": {func(c *changes) { c.Nodes[0].Allocatable["cpu"] = "four" }, "allocatable"},
		"allocatable of vast power": {func(c *changes) { c.Nodes[0].Allocatable["cpu"] = "1e-999999999" }, "allocatable"},
		"object that is not JSON":   {func(c *changes) { c.Objects[0].Json = "[" }, "json"},
		"removal of a class in use": {func(c *changes) { c.RemovedPodClasses = []string{c.GetPods()[0].GetClassId()} }, "removed_pod_classes"},
	} {
		t.Run(name, func(t *testing.T) {
			spoilt, _ := sampleChanges(t)
			test.spoil(spoilt)
			if err := planner.New(config.DefaultPlanning()).Apply(spoilt); err == nil || !strings.Contains(err.Error(), test.named) {
				t.Errorf("the error is %v, want one that names %s", err, test.named)
			}
		})
	}
}

// Watches deliver each kind on its own, so any part of a cluster can arrive or leave before the rest.
func TestChangesOutOfOrderAreAccepted(t *testing.T) {
	whole, groups := sampleChanges(t)
	var removals plimsollv1.ClusterChanges
	for _, node := range whole.GetNodes() {
		removals.RemovedNodes = append(removals.RemovedNodes, node.GetName())
	}
	for _, workload := range whole.GetWorkloads() {
		removals.RemovedWorkloads = append(removals.RemovedWorkloads, workload.GetKey())
	}
	removals.RemovedObjects, removals.RemovedPods = whole.GetObjects(), []string{"default/never-seen"}
	final := func(steps ...*plimsollv1.ClusterChanges) string {
		p := planner.New(config.DefaultPlanning())
		p.SetGroups(groups)
		for _, step := range steps {
			if err := p.Apply(step); err != nil {
				t.Fatal(err)
			}
			p.Settle(pt.Epoch)
		}
		return account(t, p, p.Settle(pt.Epoch))
	}
	pods := &plimsollv1.ClusterChanges{PodClasses: whole.GetPodClasses(), Pods: whole.GetPods()}
	nodes, objects := &plimsollv1.ClusterChanges{Nodes: whole.GetNodes()}, &plimsollv1.ClusterChanges{Objects: whole.GetObjects()}
	workloads := &plimsollv1.ClusterChanges{Workloads: whole.GetWorkloads()}
	wantSameText(t, "pods first", final(pods, nodes, workloads, objects), final(whole))
	wantSameText(t, "sent twice", final(whole, whole), final(whole))
	wantSameText(t, "removed and sent again", final(whole, &removals, objects, workloads, nodes), final(whole))
}

func TestVastCountsAreBoundedByTheGroups(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Max: 3})
	w.Deploy(
		pt.App{Name: "web", CPU: "1", Spread: pt.Host, Forecast: new(int32(math.MaxInt32))},
		pt.App{Name: "api", CPU: "1", Replicas: 2, Headroom: &plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Percent{Percent: math.MaxInt32}}},
		pt.App{Name: "negative", Forecast: new(int32(-5))},
	)
	w.Run(2 * boot)
	w.WantSizes(pt.Sizes{"g": 3})
}

func TestReportNamesAnUnknownSubject(t *testing.T) {
	w := sparseWorld(t, 1, pt.App{})
	w.Run(0)
	for _, request := range []*plimsollv1.GetPlanRequest{
		{Subject: &plimsollv1.GetPlanRequest_Pod{Pod: "default/absent"}},
		{Subject: &plimsollv1.GetPlanRequest_Node{Node: "absent"}},
		{Subject: &plimsollv1.GetPlanRequest_Group{Group: "absent"}},
		{Subject: &plimsollv1.GetPlanRequest_Workload{Workload: "Deployment/default/absent"}},
	} {
		if _, err := w.Planner.Report(request); !errors.Is(err, planner.ErrUnknownSubject) || !strings.Contains(err.Error(), "absent") {
			t.Errorf("%v: the error is %v", request, err)
		}
	}
}

func TestBadSnapshotsAreRefusedByName(t *testing.T) {
	for named, snapshot := range map[string]*plimsollv1.Snapshot{
		"settings_json": {Version: 1, SettingsJson: `{"unneededAfter":7}`},
		"memory_json":   {Version: 1, MemoryJson: "{"},
		"class_id":      {Version: 1, Cluster: &plimsollv1.ClusterChanges{Pods: []*plimsollv1.Pod{{Key: "default/web", ClassId: "nowhere"}}}},
	} {
		if _, err := planner.FromSnapshot(snapshot, config.DefaultPlanning(), nil); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("the error is %v, want one that names %s", err, named)
		}
	}
}

// exercise takes a planner through everything that a backend asks of it, and checks the bounds of its plans.
func exercise(t *testing.T, p *planner.Planner, groups []*plimsollv1.NodeGroup) {
	p.SetGroups(groups)
	for _, now := range []time.Time{pt.Epoch, pt.Epoch.Add(hour)} {
		for _, resize := range p.Settle(now).GetResizes() {
			if target := resize.GetTargetSize(); target < 0 || target > groups[0].GetMaxSize() {
				t.Fatalf("the plan has %v", resize)
			}
		}
		if _, err := p.Report(&plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL}); err != nil {
			t.Fatal(err)
		}
	}
	if err := planner.New(config.DefaultPlanning()).Restore(p.Learned()); err != nil {
		t.Fatalf("what was learned cannot be restored: %v", err)
	}
	if _, err := planner.FromSnapshot(p.Snapshot(), config.DefaultPlanning(), nil); err != nil {
		t.Fatalf("the snapshot cannot be read: %v", err)
	}
}

func FuzzApply(f *testing.F) {
	whole, groups := sampleChanges(f)
	for _, seed := range []*plimsollv1.ClusterChanges{
		whole, {PodClasses: whole.GetPodClasses(), Pods: whole.GetPods()}, {Objects: whole.GetObjects()}, {Nodes: whole.GetNodes()},
		{RemovedNodes: []string{"g-1"}, RemovedPods: []string{"default/train-1"}, RemovedObjects: whole.GetObjects()[:3]},
	} {
		wire, err := proto.Marshal(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(wire)
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		changes := &plimsollv1.ClusterChanges{}
		if proto.Unmarshal(wire, changes) != nil {
			return
		}
		for _, standing := range []*plimsollv1.ClusterChanges{{}, whole} {
			p := planner.New(config.DefaultPlanning())
			if err := p.Apply(standing); err != nil {
				t.Fatal(err)
			}
			if p.Apply(changes) == nil {
				exercise(t, p, groups)
			}
		}
	})
}

func FuzzRestore(f *testing.F) {
	whole, groups := sampleChanges(f)
	f.Add("{}")
	f.Add("null")
	f.Add(firstVersionNote(f))
	f.Fuzz(func(t *testing.T, learned string) {
		p := planner.New(config.DefaultPlanning())
		// A backend goes on without a note that it cannot read.
		_ = p.Restore(learned)
		if err := p.Apply(whole); err != nil {
			t.Fatal(err)
		}
		exercise(t, p, groups)
	})
}

// firstVersionNote returns what the first release learned. Later ones must read it, so it is never regenerated.
func firstVersionNote(t testing.TB) string {
	text, err := os.ReadFile("testdata/learned-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// notedWorld has the groups that the note was learned from, an instant after it was written.
func notedWorld(t *testing.T, nodes int) *pt.World {
	return pt.NewWorld(t,
		pt.Group{ID: "spot", Price: 0.1, Devices: 2, Resources: map[string]string{ephemeralStorage: "100Gi"}, Fault: pt.Refuses},
		pt.Group{
			ID: "g", Nodes: nodes, Price: 1, Devices: 2, AttachLimit: 3, Resources: map[string]string{ephemeralStorage: "100Gi"},
			Labels: map[string]string{"disk": "fast"}, Describe: omits(ephemeralStorage, "disk"),
		})
}

func TestFirstVersionOfTheNoteIsRead(t *testing.T) {
	for name, app := range map[string]pt.App{
		"devices":     {Replicas: 3, Device: true},
		"allocatable": {Replicas: 3, Requests: map[string]string{ephemeralStorage: "40Gi"}},
		"labels":      {Replicas: 2, CPU: "3", Selector: map[string]string{"disk": "fast"}},
		"attachments": {Replicas: 5, Volume: pt.CSIVolume(nil)},
	} {
		t.Run(name, func(t *testing.T) {
			w := notedWorld(t, 0)
			if err := w.Planner.Restore(firstVersionNote(t)); err != nil {
				t.Fatal(err)
			}
			app.Name = "web"
			w.Deploy(app)
			w.Run(0)
			w.WantSizes(pt.Sizes{"g": 2})
			w.Want("orders from the group that is backed off", len(ordersFrom(w, "spot")), 0)
		})
	}
}

func TestSettingsThatMatchNoGroupAreWarnedOf(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "general", Price: 0.2})
	w.ConfigureGroups(config.Group{Match: "gen*", Priority: new(int32(1))}, config.Group{Match: "General", Mode: config.ModeObserve})
	w.Run(0)
	if warnings := w.Report().GetWarnings(); len(warnings) != 1 || !strings.Contains(warnings[0].GetMessage(), `"General"`) {
		t.Errorf("the warnings are %v", warnings)
	}
}
