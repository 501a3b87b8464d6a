package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

const ephemeralStorage = string(corev1.ResourceEphemeralStorage)

// omits makes a provider's template lack the named resources and labels, and all devices and attach limits.
func omits(names ...string) func(*plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate {
	return func(template *plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate {
		for _, name := range names {
			delete(template.Allocatable, name)
			delete(template.Labels, name)
		}
		template.Devices, template.AttachLimits = nil, nil
		return template
	}
}

// emptyAndRestart lets every group go to zero, and then restarts the planner.
func emptyAndRestart(w *pt.World) {
	w.Run(hour)
	w.WantSizes(pt.Sizes{})
	w.Want("nodes", len(w.Nodes()), 0)
	w.Restart()
}

// lesson is something that a provider's template does not tell, and pods that need two nodes once it is known.
type lesson struct {
	group  pt.Group
	app    pt.App
	stated config.Template
}

func lessons() map[string]lesson {
	const csiZone = "topology.ebs.csi.aws.com/zone"
	quantities := func(name, text string) map[string]resource.Quantity {
		return map[string]resource.Quantity{name: resource.MustParse(text)}
	}
	return map[string]lesson{
		// https://github.com/kubernetes/autoscaler/issues/1869 and https://github.com/kubernetes/autoscaler/issues/9637
		"ephemeral storage": {
			pt.Group{Resources: map[string]string{ephemeralStorage: "100Gi"}, Describe: omits(ephemeralStorage)},
			pt.App{Replicas: 3, Requests: map[string]string{ephemeralStorage: "40Gi"}},
			config.Template{Allocatable: quantities(ephemeralStorage, "100Gi")},
		},
		// https://github.com/gardener/autoscaler/issues/245
		"volume topology label": {
			pt.Group{Labels: map[string]string{csiZone: "b"}, Describe: omits(csiZone)},
			pt.App{Replicas: 2, CPU: "3", Volume: pt.CSIVolume(map[string]string{csiZone: "b"})},
			config.Template{Labels: map[string]string{csiZone: "b"}},
		},
		"extended resource": {
			pt.Group{Resources: map[string]string{pt.GPU: "2"}, Describe: omits(pt.GPU)},
			pt.App{Replicas: 3, Requests: map[string]string{pt.GPU: "1"}},
			config.Template{Allocatable: quantities(pt.GPU, "2")},
		},
		// https://github.com/kubernetes/autoscaler/issues/10277
		"devices": {
			pt.Group{Devices: 2, Describe: omits()},
			pt.App{Replicas: 3, Device: true},
			config.Template{Devices: []config.DeviceSet{{Driver: pt.DeviceDriver, Count: 2, Attributes: map[string]string{"model": "a100"}}}},
		},
		"attach limit": {
			pt.Group{AttachLimit: 3, Describe: omits()},
			pt.App{Replicas: 5, Volume: pt.CSIVolume(nil)},
			config.Template{AttachLimits: map[string]int32{pt.VolumeDriver: 3}},
		},
		"less allocatable": {
			pt.Group{CPU: "3500m", Describe: func(*plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate { return (&pt.Group{ID: "g"}).Machine() }},
			pt.App{Replicas: 4, CPU: "1"},
			config.Template{Allocatable: quantities("cpu", "3500m")},
		},
	}
}

// world has the lesson's group, and a cheaper one that never suits its pods.
func (l lesson) world(t *testing.T, nodes int) *pt.World {
	l.group.ID, l.group.Nodes, l.group.Price = "g", nodes, 1
	return pt.NewWorld(t, l.group, pt.Group{ID: "other", Price: 0.1, Taint: "dedicated"})
}

func (l lesson) wantKnown(w *pt.World) {
	l.app.Name = "web"
	w.Deploy(l.app)
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 2})
	w.WantRest(hour)
	w.Want("pending pods", w.Pending(), 0)
}

func TestWhatNodesTaughtSurvivesZeroAndARestart(t *testing.T) {
	for name, l := range lessons() {
		t.Run(name, func(t *testing.T) {
			w := l.world(t, 1)
			emptyAndRestart(w)
			l.wantKnown(w)
		})
	}
}

func TestSettingsStateWhatWasNeverSeen(t *testing.T) {
	for name, l := range lessons() {
		t.Run(name, func(t *testing.T) {
			w := l.world(t, 0)
			w.ConfigureGroups(config.Group{Match: "g", Template: &l.stated})
			l.wantKnown(w)
		})
	}
}

func TestResourceThatWasNeverSeenIsNamed(t *testing.T) {
	l := lessons()["ephemeral storage"]
	w := l.world(t, 0)
	l.app.Name = "web"
	w.Deploy(l.app)
	w.WantRest(hour)
	if !mentions(w, ephemeralStorage) {
		t.Errorf("no reason names %s: %v", ephemeralStorage, w.Report())
	}
}

// mentions tells whether one reason in the report has all the words in it.
func mentions(w *pt.World, words ...string) bool {
	return slices.ContainsFunc(pt.Reasons(w.Report()), func(r *plimsollv1.Reason) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(r.GetMessage(), word) })
	})
}

// https://github.com/gardener/autoscaler/issues/245
func TestPinnedVolumeGrowsOnlyItsOwnZone(t *testing.T) {
	const csiZone = "topology.ebs.csi.aws.com/zone"
	groups := zonalGroups(1)
	for i := range groups {
		groups[i].Labels, groups[i].Describe = map[string]string{csiZone: groups[i].Zone}, omits(csiZone)
	}
	w := pt.NewWorld(t, groups...)
	emptyAndRestart(w)
	w.Deploy(pt.App{Name: "db", Replicas: 1, Volume: pt.CSIVolume(map[string]string{csiZone: "b"})})
	w.Run(0)
	w.WantSizes(pt.Sizes{"b": 1})
}

func TestGroupWithoutATemplateGrowsOnceANodeHasBeenSeen(t *testing.T) {
	none := func(*plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate { return nil }
	w := pt.NewWorld(t, pt.Group{ID: "seen", Nodes: 1, Price: 1, Describe: none}, pt.Group{ID: "unseen", Price: 0.1, Describe: none})
	emptyAndRestart(w)
	w.Deploy(pt.App{Name: "web", Replicas: 3, CPU: "2"})
	w.Run(0)
	w.WantSizes(pt.Sizes{"seen": 2})
}

func TestDaemonPodsThatReallyLandAreLearned(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	w.Deploy(pt.App{Name: "proxy", On: []string{"g-1"}, CPU: "1", Ownership: plimsollv1.Ownership_OWNERSHIP_MIRROR, CreationFailure: "a static pod ends with its node"})
	emptyAndRestart(w)
	w.Deploy(pt.App{Name: "web", Replicas: 12, CPU: "1"})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 4})
}

func TestOneOddNodeDoesNotMisdescribeItsGroup(t *testing.T) {
	for _, odd := range []string{"g-1", "g-2", "g-3"} {
		w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 3})
		w.Fill(w.Nodes()...)
		w.EditNode(odd, func(node *plimsollv1.Node) {
			node.Labels["debug"] = "true"
			node.Taints = append(node.Taints, &plimsollv1.Taint{Key: "quarantine", Effect: "NoSchedule"})
		})
		w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "4"}, pt.App{Name: "debugger", Replicas: 1, CPU: "4", Selector: map[string]string{"debug": "true"}})
		w.Run(0)
		w.WantSizes(pt.Sizes{"g": 4})
	}
}

func TestALabelThatNewNodesLackIsNotLearnedAgainFromOldOnes(t *testing.T) {
	for _, old := range []int{1, 2} {
		w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: old})
		w.Fill(w.Nodes()...)
		for _, name := range w.Nodes() {
			w.EditNode(name, func(node *plimsollv1.Node) { node.Labels["disk"] = "fast" })
		}
		w.Deploy(pt.App{Name: "db", Replicas: 1, CPU: "4", Selector: map[string]string{"disk": "fast"}})
		w.Run(hour)
		w.Want("nodes bought in vain", len(w.Unused), 1)
		w.Restart()
		w.WantRest(6 * hour)
		w.WantSizes(pt.Sizes{"g": old})
	}
}

func TestALabelThatReachesNewNodesLateIsLearnedAgain(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	w.Fill("g-1")
	label := func(node *plimsollv1.Node) { node.Labels["disk"] = "fast" }
	w.EditNode("g-1", label)
	w.Deploy(pt.App{Name: "db", Replicas: 1, CPU: "4", Selector: map[string]string{"disk": "fast"}})
	w.Run(2 * minute)
	w.EditNode("g-2", label)
	w.Scale("db", 2)
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 3})
}

// https://github.com/kubernetes/autoscaler/issues/6452
func TestRemovedTaintIsForgotten(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1, Taint: "dedicated"})
	w.Run(hour)
	w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "1"})
	w.WantRest(minute)
	w.WantSizes(pt.Sizes{})
	w.EditGroup("g", func(g *pt.Group) { g.Taint = "" })
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestNewTemplateOutranksOlderNodes(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
			w.Fill(w.Nodes()...)
			w.Run(minute)
			w.EditGroup("g", func(g *pt.Group) { g.CPU = "16" })
			w.Run(minute)
			if restart {
				w.Restart()
			}
			w.Deploy(pt.App{Name: "web", Replicas: 2, CPU: "8"})
			w.Run(0)
			w.WantSizes(pt.Sizes{"g": 3})
		})
	}
}

func TestReadyNodeThatIsStillStartingCountsAsOnItsWay(t *testing.T) {
	gpu := map[string]string{pt.GPU: "1"}
	for name, test := range map[string]lesson{
		// https://github.com/kubernetes/autoscaler/issues/1949
		"late GPU":           {group: pt.Group{Resources: gpu}, app: pt.App{Requests: gpu}},
		"late ResourceSlice": {group: pt.Group{Devices: 1}, app: pt.App{Device: true}},
		// https://github.com/kubernetes/autoscaler/issues/7268
		"network taint":    {group: pt.Group{StartupTaint: "node.cilium.io/agent-not-ready"}},
		"prefixed taint":   {group: pt.Group{StartupTaint: drainrule.StartupTaintPrefix + "warming"}},
		"configured taint": {group: pt.Group{StartupTaint: "example.com/warming"}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := test.group, test.group
			a.ID, a.WarmUp, b.ID, b.WarmUp = "a", 4*minute, "b", 4*minute
			w := pt.NewWorld(t, a, b)
			w.Configure(func(s *config.Planning) {
				s.UnneededAfter.Duration, s.StartupTaints = minute, []string{"example.com/warming"}
			})
			test.app.Name, test.app.Replicas = "web", 1
			w.Deploy(test.app)
			w.Run(0)
			w.Want("sum of targets", w.Target("a")+w.Target("b"), 1)
			w.WantRest(3 * minute)
			w.Want("pending pods", w.Pending(), 1)
			w.Restart()
			w.WantRest(hour)
			w.Want("pending pods", w.Pending(), 0)
		})
	}
}

func TestBuyingStopsForAPodThatTheSchedulerKeepsRefusing(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "a"}, pt.Group{ID: "b"})
	w.Deploy(pt.App{Name: "odd", Replicas: 1, CPU: "3", Unschedulable: true})
	w.Run(hour)
	w.WantReason(reason.SchedulerDisagrees)
	w.Restart()
	w.WantRest(2 * hour)
	w.Want("nodes bought", sum(w.Bought), 1)
	// With no node left the scheduler cannot change its mind, so one is tried again every three hours.
	w.Run(2 * hour)
	w.Want("nodes bought", sum(w.Bought), 2)

	w.Deploy(pt.App{Name: "plain", Replicas: 3, CPU: "4"})
	w.Run(2 * boot)
	w.Want("pending pods", w.Pending(), 1)
}

func TestUnmodelledRulesAreReportedAndBlockRemoval(t *testing.T) {
	for word, app := range map[string]pt.App{
		"volcano":       {Edit: func(pod *corev1.Pod) { pod.Spec.SchedulerName = "volcano" }},
		"spec.newField": {UnknownFields: []string{"spec.newField"}},
		"gang": {Edit: func(pod *corev1.Pod) {
			pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("gang")}
		}},
	} {
		t.Run(word, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
			app.Name, app.On, app.Replicas, app.Unschedulable = "odd", w.Nodes(), 1, true
			w.Deploy(app)
			w.WantRest(hour)
			w.Want("blocked pods", blocked(w), 1)
			if message := w.Report().GetWaiting()[0].GetReason().GetMessage(); !strings.Contains(strings.ToLower(message), strings.ToLower(word)) {
				t.Errorf("the reason %q does not name %s", message, word)
			}
		})
	}
}

func TestListedSchedulerIsModelled(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g"})
	w.Configure(func(s *config.Planning) { s.SchedulerNames = []string{"default-scheduler", "packer"} })
	w.Deploy(pt.App{Name: "web", Replicas: 1, Edit: func(pod *corev1.Pod) { pod.Spec.SchedulerName = "packer" }})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 1})
}
