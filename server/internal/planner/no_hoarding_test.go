package planner_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func TestScratchKeepsNoNodeIfInjectedOrByTheSetting(t *testing.T) {
	scratch := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "envoy", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	w := sparseWorld(t, 3, pt.App{Edit: scratch})
	w.EditPod("web-2", func(pod *plimsollv1.Pod) { pod.InjectedVolumes = []string{"envoy"} })
	w.Run(hour)
	wantDeleted(t, w, "g-2")
	w.Configure(func(s *config.Planning) { s.Removal.EvictLocalStoragePods = true })
	w.Run(hour)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestBudgetKeepsNoPodThatTheEvictionAPIWouldRelease(t *testing.T) {
	const unready, notStarted = plimsollv1.PodHealth_POD_HEALTH_UNREADY, plimsollv1.PodHealth_POD_HEALTH_NOT_STARTED
	for name, c := range map[string]struct {
		health  plimsollv1.PodHealth
		policy  policyv1.UnhealthyPodEvictionPolicyType
		healthy int32
		gone    int
	}{
		"ready":                        {policy: policyv1.AlwaysAllow, healthy: 1},
		"unready, always allowed":      {health: unready, policy: policyv1.AlwaysAllow, gone: 1},
		"unready, the budget is met":   {health: unready, policy: policyv1.IfHealthyBudget, healthy: 1, gone: 1},
		"unready, the budget is short": {health: unready, policy: policyv1.IfHealthyBudget},
		"not started":                  {health: notStarted, policy: policyv1.IfHealthyBudget, gone: 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "base", Nodes: 1, Min: 1}, pt.Group{ID: "g", Nodes: 1})
			w.Deploy(pt.App{Name: "web", On: []string{"g-1"}})
			w.EditPod("web-1", func(pod *plimsollv1.Pod) { pod.Health = c.health })
			budget := pt.Budget("web", 0)
			budget.Spec.UnhealthyPodEvictionPolicy, budget.Status.DesiredHealthy, budget.Status.CurrentHealthy = &c.policy, 1, c.healthy
			w.Put(pt.Object(budget))
			w.Run(hour)
			w.Want("deletions", len(w.Deleted), c.gone)
		})
	}
}

func TestMovesAreJudgedByTheRequestsThatAdmissionGives(t *testing.T) {
	for admitted, removals := range map[string]int{"": 0, "200m": 3, "1900m": 2} {
		w := sparseWorld(t, 4, pt.App{CPU: "200m"})
		w.Run(0)
		written := pt.App{Name: "web", CPU: "3900m"}
		workload := w.Cluster().GetWorkloads()[0]
		edited := &plimsollv1.Workload{Key: workload.GetKey(), ClassId: workload.GetClassId(), TemplateClassId: written.Class().GetId(), SpecifiedReplicas: 4}
		if admitted != "" {
			edited.AdmittedRequests = map[string]string{"cpu": admitted, "memory": "64Mi"}
		}
		if err := w.Planner.Apply(&plimsollv1.ClusterChanges{PodClasses: []*plimsollv1.PodClass{written.Class()}, Workloads: []*plimsollv1.Workload{edited}}); err != nil {
			t.Fatal(err)
		}
		w.Want("removals with "+admitted+" admitted", len(w.Planner.Settle(w.Now).GetRemovals()), removals)
	}
}

func TestNoPodThatCouldNotMoveKeepsADeadNode(t *testing.T) {
	tolerant := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	for name, app := range map[string]pt.App{
		"tolerates every taint": {Edit: tolerant},
		"runs to completion":    {Edit: runsOnce},
		"is not modelled":       {UnknownFields: []string{"spec.novelty"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "base", Nodes: 1, Min: 1}, pt.Group{ID: "g", Nodes: 1})
			app.Name, app.On = "agent", []string{"g-1"}
			w.Deploy(app)
			w.WantRest(hour)
			w.SetReady("g-1", false)
			w.Run(hour)
			wantDeleted(t, w, "g-1")
		})
	}
}

func TestHostSpreadThatIgnoresTaintsShrinksWhileFewPodsWait(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 8, Shutdown: 3 * minute})
	maxDrains(w, 10)
	w.Deploy(pt.App{Name: "web", On: w.Nodes(), Spread: pt.Host})
	mostPending := 0
	for range 4 * 60 * 6 {
		w.Run(10 * second)
		mostPending = max(mostPending, w.Pending())
	}
	w.WantRest(6 * hour)
	w.Want("orders", len(w.Orders), 0)
	w.Want("nodes given back", w.GivenBack, 0)
	w.Want("pending pods", w.Pending(), 0)
	if pods := slices.Sorted(maps.Values(w.Spread("web", pt.Host))); mostPending > 2 || len(pods) > 3 {
		t.Errorf("pods by node: %v, with up to %d pending", pods, mostPending)
	}
}

func TestHostSpreadOfFewReplicasKeepsItsNodesAndNamesThePolicy(t *testing.T) {
	w := sparseWorld(t, 3, pt.App{Spread: pt.Host})
	w.WantRest(hour)
	w.WantReason(reason.SpreadCountsDrainingNode)
}

func TestHostSpreadBesideATaintedNodeKeepsItsNodesAndNamesThePolicy(t *testing.T) {
	w := sparseWorld(t, 8, pt.App{Spread: pt.Host})
	w.AddNode("control-plane", pt.Group{ID: "none", Taint: "control-plane"})
	w.WantRest(hour)
	w.WantReason(reason.SpreadCountsDrainingNode)
}

func TestOtherPodsThatComeAndGoDoNotRestartAFutileDrain(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2}, pt.Group{ID: "shunned", Nodes: 1, Min: 1, CPU: "16"})
	// The emptiest node seems to be where an evicted pod goes, but the scheduler avoids it.
	w.EditNode("shunned-1", func(node *plimsollv1.Node) {
		node.Taints = append(node.Taints, &plimsollv1.Taint{Key: "spare", Effect: "PreferNoSchedule"})
	})
	elsewhere := map[string]string{pt.GroupLabel: "shunned"}
	w.Deploy(pt.App{Name: "web", CPU: "1", On: []string{"g-1"}}, pt.App{Name: "api", Selector: elsewhere}, pt.App{
		Name: "batch", CPU: "4", Selector: map[string]string{pt.GroupLabel: "g"},
		Headroom: &plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Replicas{Replicas: 1}},
	})
	for i := range 150 {
		name := "cron-" + strconv.Itoa(i)
		w.Deploy(pt.App{Name: name, Replicas: 1, Selector: elsewhere, Ownership: plimsollv1.Ownership_OWNERSHIP_NONE})
		w.Scale("api", i%3)
		w.Run(minute)
		w.Undeploy(name)
	}
	w.Want("evictions", w.Evicted["web"], 2)
	w.WantReason(reason.RemovalsUndone)
}
