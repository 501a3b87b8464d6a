package plannertest_test

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// unplanned returns a world that no planner acts on, so that all that happens is the world's own doing.
func unplanned(t *testing.T, groups ...pt.Group) *pt.World {
	w := pt.NewWorld(t, groups...)
	w.CutStream(1000 * time.Hour)
	return w
}

func TestCloudFillsTheEmptiestZone(t *testing.T) {
	w := unplanned(t, pt.Group{ID: "g", Nodes: 4, Zones: []string{"a", "b", "c"}})
	w.ReclaimSpot("g-3", 0, false)
	w.Run(0)
	w.Resize("g", 5)
	w.Run(2 * time.Minute)
	w.Deploy(pt.App{Name: "web", Replicas: 5, CPU: "4"})
	w.Run(0)
	if got, want := w.Spread("web", pt.Zone), map[string]int{"a": 2, "b": 2, "c": 1}; !maps.Equal(got, want) {
		t.Errorf("the nodes by zone are %v, want %v", got, want)
	}
}

func TestNodeIsReadyBeforeItIsFinished(t *testing.T) {
	const hugePages = "hugepages-2Mi"
	w := unplanned(t, pt.Group{
		ID: "g", Zone: "a", ZoneLabel: "csi/zone", Labels: map[string]string{"disk": "fast"}, Resources: map[string]string{hugePages: "1Gi"},
		Late: []string{"disk", hugePages}, NotReady: 10 * time.Second, WarmUp: 20 * time.Second,
	})
	w.Deploy(
		pt.App{Name: "plain", Replicas: 1},
		pt.App{Name: "label", Replicas: 1, Selector: map[string]string{"disk": "fast"}},
		pt.App{Name: "pages", Replicas: 1, Requests: map[string]string{hugePages: "2Mi"}},
		pt.App{Name: "volume", Replicas: 1, Volume: pt.CSIVolume(map[string]string{"csi/zone": "a"})})
	w.Resize("g", 1)
	w.Run(69 * time.Second)
	w.Want("pending pods before Ready", w.Pending(), 4)
	w.Run(20 * time.Second)
	w.Want("pending pods while it warms up", w.Pending(), 3)
	w.Run(time.Second)
	w.Want("pending pods", w.Pending(), 0)
}

func TestPodsLeaveASilentNodeAfterTheirToleration(t *testing.T) {
	w := unplanned(t, pt.Group{ID: "g", Nodes: 2})
	w.Deploy(pt.App{Name: "web", On: []string{"g-1"}}, pt.App{Name: "db", On: []string{"g-1"}, Ordered: true})
	w.Crash("g-1")
	w.Run(349 * time.Second)
	if taints := w.Node("g-1").GetTaints(); len(taints) != 2 || taints[0].GetKey() != corev1.TaintNodeUnreachable {
		t.Errorf("the taints are %v, want the two of an unreachable node", taints)
	}
	w.Want("pods still on the node", w.Spread("web", pt.Host)["g-1"], 1)
	w.Run(time.Hour)
	w.Want("replaced pods of the Deployment", w.Spread("web", pt.Host)["g-2"], 1)
	w.Want("replaced pods of the StatefulSet", w.Spread("db", pt.Host)["g-2"], 0)
}

func TestReclaimedMachineIsReplacedAndItsNodeDeleted(t *testing.T) {
	w := unplanned(t, pt.Group{ID: "g", Nodes: 1})
	w.Deploy(pt.App{Name: "web", On: []string{"g-1"}})
	w.ReclaimSpot("g-1", 2*time.Minute, true)
	w.Run(0)
	w.Want("nodes that take pods during the notice", len(w.Fitting("web")), 0)
	w.Run(3 * time.Minute)
	w.Want("nodes", len(w.Nodes()), 1)
	w.Want("pods on the new node", w.Spread("web", pt.Host)["g-2"], 1)
}

func TestOrderedPodsWaitForTheirPredecessors(t *testing.T) {
	w := unplanned(t, pt.Group{ID: "g", Nodes: 1})
	w.Deploy(
		pt.App{Name: "db", Replicas: 5, Ordered: true, StartUp: time.Minute},
		pt.App{Name: "stuck", Replicas: 5, Ordered: true, NeverReady: true},
		pt.App{Name: "refused", Replicas: 5, Ordered: true, Refused: true})
	w.Run(150 * time.Second)
	for app, want := range map[string]int{"db": 3, "stuck": 1, "refused": 0} {
		w.Want("pods of "+app, w.Spread(app, pt.Host)["g-1"], want)
	}
}

func TestJobsPodsFinish(t *testing.T) {
	w := unplanned(t, pt.Group{ID: "g", Nodes: 1})
	w.Deploy(pt.App{Name: "job", Replicas: 2, CPU: "4", Runs: time.Minute})
	w.Run(119 * time.Second)
	w.Want("pods", len(w.Cluster().GetPods()), 1)
	w.Run(time.Second)
	w.Want("pods", len(w.Cluster().GetPods()), 0)
}

func TestOnlyAPodShowsWhatAdmissionDoes(t *testing.T) {
	w := unplanned(t, pt.Group{ID: "g", Nodes: 1})
	w.Deploy(pt.App{Name: "web", Replicas: 2, CPU: "1", Lag: time.Second, Admit: func(app *pt.App) { app.CPU = "3" }})
	w.Run(0)
	if workload := w.Cluster().GetWorkloads()[0]; workload.GetClassId() != workload.GetTemplateClassId() {
		t.Errorf("with no pod the workload is %v, want the template's class", workload)
	}
	w.Run(time.Second)
	if workload := w.Cluster().GetWorkloads()[0]; workload.GetClassId() == workload.GetTemplateClassId() {
		t.Errorf("with pods the workload is %v, want their class", workload)
	}
	w.Want("pending pods", w.Pending(), 1)
}

func TestLifelikeSchedulerSpreadsReplicasByDefault(t *testing.T) {
	for lifelike, want := range map[bool]int{false: 0, true: 1} {
		w := unplanned(t, pt.Group{ID: "g", Nodes: 2})
		w.Lifelike = lifelike
		w.Deploy(pt.App{Name: "other", CPU: "1", On: []string{"g-1"}}, pt.App{Name: "web", Replicas: 2})
		w.Run(0)
		w.Want("replicas on the fuller node", w.Spread("web", pt.Host)["g-1"], want)
	}
}
