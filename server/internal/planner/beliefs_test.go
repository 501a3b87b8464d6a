package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

const maintenance = "example.com/maintenance"

func TestPassingTaintIsNotLearned(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 3})
			w.Deploy(pt.App{Name: "web", Replicas: 3, CPU: "3"})
			w.Run(minute)
			for _, name := range w.Nodes() {
				w.Taint(name, maintenance)
			}
			w.Run(minute)
			if restart {
				w.Restart()
			}
			for _, name := range w.Nodes() {
				w.ReclaimSpot(name, second, false)
			}
			w.Run(3 * minute)
			w.Want("orders", len(w.Orders), 1)
			w.Want("pending pods", w.Pending(), 0)
			w.WantSizes(pt.Sizes{"g": 3})
		})
	}
}

func TestTaintOfUnknownHistoryCostsOneTrialNode(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Fill(w.Nodes()...)
	for _, name := range w.Nodes() {
		w.Taint(name, maintenance)
	}
	w.Deploy(pt.App{Name: "web", Replicas: 4, CPU: "3"})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 3})
	w.WantReason(reason.AwaitsTrialNode)
	w.Run(2 * boot)
	w.Want("pending pods", w.Pending(), 0)
	w.WantSizes(pt.Sizes{"g": 6})
}

func TestTaintInAReleasedNoteHeals(t *testing.T) {
	const spec = `"allocatable":{"cpu":"4","memory":"16Gi","pods":"110"},"labels":{"example.com/group":"g"}`
	w := pt.NewWorld(t, pt.Group{ID: "g"})
	if err := w.Planner.Restore(`{"groups":{"g":{"basis":{` + spec + `},"seen":{` + spec + `,"taints":[{"key":"upgrade","effect":"NoSchedule"}]},` +
		`"revised":["taints"],"revisedBy":"2026-03-02T11:00:00Z"}}}`); err != nil {
		t.Fatal(err)
	}
	w.Deploy(pt.App{Name: "web", Replicas: 3, CPU: "3"})
	w.Run(2 * boot)
	w.Want("pending pods", w.Pending(), 0)
	w.Want("nodes bought", sum(w.Bought), 3)
}

func untainted(template *plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate {
	template.Taints = nil
	return template
}

func TestUnstatedTaintThatNewNodesHaveIsBelievedForAWhile(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2, Taint: "dedicated", Describe: untainted})
	emptyAndRestart(w)
	w.Deploy(pt.App{Name: "web", Replicas: 5, CPU: "3"})
	w.Run(30 * minute)
	w.Want("nodes bought", sum(w.Bought), 1)
	w.Restart()
	w.EditGroup("g", func(g *pt.Group) { g.Taint = "" })
	w.WantRest(2 * hour)
	w.Run(hour)
	w.Want("pending pods", w.Pending(), 0)
}

func TestNoTrialWhereAnotherGroupServes(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "cheap", Nodes: 2, Price: 0.1, Taint: "dedicated", Describe: untainted}, pt.Group{ID: "dear", Price: 1})
	emptyAndRestart(w)
	w.Deploy(pt.App{Name: "web", Replicas: 2, CPU: "3"})
	w.Run(boot)
	w.WantSizes(pt.Sizes{"dear": 2})
}

func TestCordonedNodesTeachNothing(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Fill(w.Nodes()...)
	for _, name := range w.Nodes() {
		w.Cordon(name, true)
		w.Taint(name, maintenance)
	}
	w.Deploy(pt.App{Name: "web", Replicas: 4, CPU: "3"})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 6})
}

func TestWhatComesLateBuysNoSecondNode(t *testing.T) {
	const label, hugePages, csiZone = "example.com/tuned", "hugepages-2Mi", "disk.example.com/zone"
	labelled := pt.Group{Labels: map[string]string{label: "true"}, Late: []string{label}}
	unstated := labelled
	unstated.Describe = omits(label)
	for name, test := range map[string]lesson{
		"stated label":   {group: labelled, app: pt.App{Selector: labelled.Labels}},
		"unstated label": {group: unstated, app: pt.App{Selector: labelled.Labels}},
		"huge pages":     {group: pt.Group{Resources: map[string]string{hugePages: "4Gi"}, Late: []string{hugePages}}, app: pt.App{Requests: map[string]string{hugePages: "2Gi"}}},
		"CSI zone label": {group: pt.Group{Zone: "a", ZoneLabel: csiZone}, app: pt.App{Volume: pt.CSIVolume(map[string]string{csiZone: "a"})}},
	} {
		t.Run(name, func(t *testing.T) {
			test.group.ID, test.group.Nodes, test.group.WarmUp = "g", 1, 2*minute
			w := pt.NewWorld(t, test.group)
			w.Fill("g-1")
			test.app.Name, test.app.Replicas = "web", 1
			w.Deploy(test.app)
			w.Run(boot + minute)
			w.WantReason(reason.NodeStarting)
			w.Restart()
			w.Run(hour)
			w.Want("pending pods", w.Pending(), 0)
			w.Want("nodes bought", sum(w.Bought), 1)
		})
	}
}

func TestLabelThatGetsItsValueLateBuysNoSecondNode(t *testing.T) {
	ready := map[string]string{"example.com/state": "ready"}
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1, Labels: ready, Late: []string{"example.com/state"}, WarmUp: 2 * minute})
	w.Fill("g-1")
	w.Deploy(pt.App{Name: "web", Replicas: 1, Selector: ready})
	w.Run(boot + 10*time.Second)
	w.EditNode("g-2", func(node *plimsollv1.Node) { node.Labels["example.com/state"] = "pending" })
	w.Run(minute)
	w.WantReason(reason.NodeStarting)
	w.Want("nodes bought", sum(w.Bought), 1)
}

func TestStatedLabelThatNeverComesIsNotBoughtForAgain(t *testing.T) {
	promise := func(template *plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate {
		template.Labels["disk"] = "fast"
		return template
	}
	w := pt.NewWorld(t, pt.Group{ID: "g", Describe: promise})
	w.Deploy(pt.App{Name: "db", Replicas: 1, Selector: map[string]string{"disk": "fast"}})
	w.Run(2 * hour)
	w.Want("nodes bought: one for the pod, and one trial", sum(w.Bought), 2)
	w.WantSizes(pt.Sizes{})
}

func TestUnstatedEquipmentIsUnlearnedAndFoundAgain(t *testing.T) {
	for _, name := range []string{"extended resource", "devices"} {
		t.Run(name, func(t *testing.T) {
			l := lessons()[name]
			w := l.world(t, 1)
			emptyAndRestart(w)
			w.EditGroup("g", func(g *pt.Group) { g.Resources, g.Devices = nil, 0 })
			for replicas := 1; replicas <= 3; replicas++ {
				w.Deploy(pt.App{Name: fmt.Sprint("plain", replicas), Replicas: 1, CPU: "3"})
				w.Run(boot)
				w.Want("pending pods", w.Pending(), 0)
				w.Run(20 * minute)
				if slices.ContainsFunc(pt.Reasons(w.Report()), reason.GroupBackedOff.Is) {
					t.Fatal("a healthy node counted as failed")
				}
			}
			w.EditGroup("g", func(g *pt.Group) { g.Resources, g.Devices = l.group.Resources, l.group.Devices })
			l.app.Name = "trainer"
			w.Deploy(l.app)
			w.Run(3 * hour)
			w.Want("pending pods", w.Pending(), 0)
		})
	}
}

func TestAnyNodeTeachesACSIZoneLabel(t *testing.T) {
	const csiZone = "disk.example.com/zone"
	w := pt.NewWorld(t, pt.Group{ID: "a", Zone: "a", ZoneLabel: csiZone}, pt.Group{ID: "b", Zone: "b", ZoneLabel: csiZone})
	w.AddNode("outsider", pt.Group{Zone: "a", ZoneLabel: csiZone})
	w.Deploy(pt.App{Name: "db", Replicas: 1, Volume: pt.CSIVolume(map[string]string{csiZone: "b"})})
	w.Run(0)
	w.WantSizes(pt.Sizes{"b": 1})
}

func TestGroupReportSaysWhatWasLearnedFromWhom(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1, Labels: map[string]string{"disk": "fast"}, Resources: map[string]string{pt.GPU: "2"}, Describe: omits("disk", pt.GPU)})
	w.Fill("g-1")
	w.Run(0)
	w.EditGroup("g", func(g *pt.Group) {
		g.Taint, g.Describe = "dedicated", func(template *plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate {
			return untainted(omits("disk", pt.GPU)(template))
		}
	})
	w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "1", Tolerates: "dedicated"})
	w.Run(10 * minute)
	w.Restart()
	w.Run(0)
	report, err := w.Planner.Report(&plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Group{Group: "g"}})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, given := range report.GetGroups()[0].GetReasons() {
		if reason.TemplateLearned.Is(given) {
			got = append(got, given.GetMessage())
		}
	}
	wantSameText(t, "what was learned", strings.Join(got, "\n"),
		"learned from node g-1 at 2026-03-02T12:00:00Z: label disk=fast, resource nvidia.com/gpu=2\n"+
			"learned from node g-2 at 2026-03-02T12:06:00Z: taints dedicated:NoSchedule")
}

// Nodes that were there before a taint was believed are no trial of that belief, however late they finish starting.
func TestTaintThatReachesStartingNodesGetsATrial(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", WarmUp: 30 * second, StartupTaint: "node.cilium.io/agent-not-ready"})
	w.Resize("g", 1)
	w.Run(5 * second)
	w.Resize("g", 2)
	w.Run(boot + second)
	for _, node := range w.Nodes() {
		w.Taint(node, "example.com/upgrade")
	}
	w.Deploy(pt.App{Name: "web", Replicas: 1})
	w.Run(0)
	w.RunUntil(10*minute, "the pod runs", func() bool { return w.Pending() == 0 })
}
