package planner_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func nodeCount(n int) *amount.Amount { return &amount.Amount{Value: n} }

// quietFromEpoch begins at noon UTC, which is 13:00 in Oslo in winter.
func quietFromEpoch(d time.Duration) []config.QuietHours {
	return []config.QuietHours{{Start: "0 13 * * *", TimeZone: "Europe/Oslo", Duration: metav1.Duration{Duration: d}}}
}

func replaceDrifted(w *pt.World) {
	w.ConfigureGroups(config.Group{Match: "*", ReplaceDrifted: new(true)})
}

func wantNoWait(t *testing.T, w *pt.World) {
	t.Helper()
	if w.Waited > 0 {
		t.Errorf("pods waited %s for a node", w.Waited)
	}
}

func TestRequestedNodesAreReplacedNewNodeFirstAcrossRestarts(t *testing.T) {
	for _, restartEvery := range []time.Duration{hour, 17 * second} {
		w := onePodEachWorld(t, pt.App{MaxUnavailable: new(1), StartUp: 20 * second}, pt.Group{ID: "g", Nodes: 3, Min: 3, Max: 6})
		old := w.Nodes()
		w.RequestReplacement(old...)
		for w.Now.Before(pt.Epoch.Add(10 * minute)) {
			w.Run(restartEvery)
			w.Restart()
		}
		w.RunUntil(0, "all are replaced", allGone(w, old...))
		w.WantRest(hour)
		w.Want("nodes ordered", w.Bought["g"], 3)
		w.Want("evictions", w.Evicted["web"], 3)
		wantNoWait(t, w)
	}
}

func TestAGroupAtItsMinimumGrowsFirstEvenForAnEmptyNode(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2, Min: 2, NotReady: minute})
	w.RequestReplacement("g-1")
	w.Run(boot + minute - second)
	w.Want("drains before the new node is Ready", len(w.Drains), 0)
	w.RunUntil(minute, "the node goes", allGone(w, "g-1"))
	w.WantRest(hour)
	w.Want("nodes ordered", w.Bought["g"], 1)
}

func TestAnUnneededNodeIsTakenBackBeforeOneIsOrdered(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Deploy(pt.App{Name: "web", CPU: "3", On: []string{"g-1"}})
	w.Run(wait / 2)
	w.Want("marks on the empty node", w.Marked["g-2"], 1)
	w.RequestReplacement("g-1")
	w.RunUntil(boot/2, "the node goes", allGone(w, "g-1"))
	w.Want("orders", len(w.Orders), 0)
}

func TestARequestThatIsTakenBackKeepsTheNode(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 1})
	w.RequestReplacement("g-1")
	w.Run(boot / 2)
	w.EditNode("g-1", func(node *plimsollv1.Node) { node.Annotations = nil })
	w.Run(hour)
	w.Want("evictions", w.Evicted["web"], 0)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestAGroupAtItsMaximumSaysWhyOrGoesOneNodeAtATime(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 3, Max: 3})
	w.Configure(func(s *config.Planning) { s.Removal.MaxDrains = *nodeCount(3) })
	old := w.Nodes()
	w.RequestReplacement(old...)
	w.WantStill(hour + second)
	if why := w.WantReason(reason.ReplacementPutOff); !strings.Contains(why.GetMessage(), "maximum of 3") || !strings.Contains(why.GetRemedy(), "drainAtMaximum") {
		t.Errorf("the reason is %v", why)
	}
	w.ConfigureGroups(config.Group{Match: "g", DrainAtMaximum: new(true)})
	w.OnPlan = func() {
		if w.Pending() > 1 {
			t.Fatalf("%d pods wait", w.Pending())
		}
	}
	w.RunUntil(10*minute, "all are replaced", func() bool { return allGone(w, old...)() && w.Pending() == 0 })
	w.Want("nodes ordered", w.Bought["g"], 3)
}

func TestAStuckGroupStarvesNoOther(t *testing.T) {
	for name, change := range map[string]func(*pt.Group){
		"at its maximum": func(g *pt.Group) { g.Max = 30 },
		"out of stock":   func(g *pt.Group) { g.Fault = pt.StockOut },
		"silent":         func(g *pt.Group) { g.Fault = pt.NeverDelivers },
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "a", Nodes: 30, Max: 40}, pt.Group{ID: "b", Nodes: 3})
			stuck, others := w.Nodes()[:30], w.Nodes()[30:]
			w.Deploy(pt.App{Name: "a", CPU: "3", On: stuck, Selector: map[string]string{pt.GroupLabel: "a"}},
				pt.App{Name: "b", CPU: "3", On: others, Selector: map[string]string{pt.GroupLabel: "b"}})
			w.EditGroup("a", change)
			w.Configure(func(s *config.Planning) { s.Removal.MaxDrains = *nodeCount(1) })
			w.RequestReplacement(w.Nodes()...)
			w.RunUntil(30*minute, "the other group is replaced", allGone(w, others...))
			w.Want("evictions in the stuck group", w.Evicted["a"], 0)
			wantNoWait(t, w)
		})
	}
}

func TestDriftIsReportedAndReplacedOnlyWhenTurnedOn(t *testing.T) {
	for name, drift := range map[string]func(*pt.World){
		"by the provider's word": func(w *pt.World) { w.Drift("g-1", "g-2") },
		"by a label":             func(w *pt.World) { w.EditGroup("g", func(g *pt.Group) { g.Labels = map[string]string{"image": "2"} }) },
		"by size":                func(w *pt.World) { w.EditGroup("g", func(g *pt.Group) { g.Memory, g.CPU = "32Gi", "5" }) },
		"by zone": func(w *pt.World) {
			w.EditGroup("g", func(g *pt.Group) { g.Zone = "b" })
			w.ConfigureGroups(config.Group{Match: "g", Template: &config.Template{Zones: []string{"b"}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 2, Zone: "a", Labels: map[string]string{"image": "1"}})
			drift(w)
			w.WantStill(hour)
			w.WantReason(reason.DriftOnlyReported)
			if cause := w.Report().GetNodes()[0].GetCause(); !reason.NodeDrifted.Is(cause) {
				t.Errorf("the node's cause is %v", cause)
			}
			replaceDrifted(w)
			w.Run(0)
			if r := w.Report().GetGroups()[0].GetRotations(); len(r) != 1 || r[0].GetCause() != "drift" || r[0].GetWaitingNodes() != 1 || r[0].GetReplacingNodes() != 1 {
				t.Errorf("the progress is %v", r)
			}
			w.RunUntil(5*minute, "both are replaced", allGone(w, "g-1", "g-2"))
			w.WantStill(5 * hour)
			wantNoWait(t, w)
		})
	}
}

func TestAStatementThatNewNodesDisproveIsNoDrift(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 5})
	w.ConfigureGroups(config.Group{Match: "g", ReplaceDrifted: new(true), Template: &config.Template{Labels: map[string]string{"never": "set"}}})
	w.Run(hour)
	w.WantRest(5 * hour)
	if w.Bought["g"] > 2 {
		t.Errorf("%d nodes were ordered", w.Bought["g"])
	}
}

func TestAProviderThatCallsEveryInstanceDriftedCausesNoEndlessRotation(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 5})
	replaceDrifted(w)
	for range 24 * 60 {
		w.Drift(w.Nodes()...)
		w.Run(minute)
	}
	w.WantReason(reason.NewNodesDueToo)
	// The pause doubles from a quarter of an hour, so a day has seven attempts, of two nodes at most.
	if w.Bought["g"] > 14 {
		t.Errorf("%d nodes were ordered", w.Bought["g"])
	}
}

func TestNodesBornTogetherAgeOutApartAndBeforeTheirDeadline(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 10})
	old, deadline := w.Nodes(), pt.LongAgo.Add(100*hour)
	w.ConfigureGroups(config.Group{Match: "g", MaxAge: &metav1.Duration{Duration: 100 * hour}})
	w.WantRest(deadline.Add(-20 * hour).Sub(w.Now))
	if got := w.Report().GetNodes()[0].GetDeadlineTime().AsTime(); !got.Equal(deadline) {
		t.Errorf("the deadline is %s, want %s", got, deadline)
	}
	w.Run(10*hour + 2*boot)
	w.RunUntil(0, "all are replaced", allGone(w, old...))
	w.Want("drains", len(w.Drains), 10)
	if spread := w.Drains[9].Time.Sub(w.Drains[0].Time); spread < 5*hour {
		t.Errorf("they went within %s", spread)
	}
	wantNoWait(t, w)
}

func TestADeadlineOverridesNothingThatKeepsAPod(t *testing.T) {
	for kind, app := range map[*reason.Kind]pt.App{
		reason.DisruptionBudget:    {MaxUnavailable: new(0)},
		reason.PodNotEvictable:     {Annotations: map[string]string{drainrule.SafeToEvict: "false"}},
		reason.PodRunsToCompletion: {Runs: 100 * hour},
	} {
		w := onePodEachWorld(t, app, pt.Group{ID: "g", Nodes: 1})
		w.ConfigureGroups(config.Group{Match: "g", MaxAge: &metav1.Duration{Duration: hour}})
		w.WantRest(10 * hour)
		w.WantReason(kind)
		if marked := w.Marked["g-1"] > 0; marked != (app.Runs > 0) {
			t.Errorf("%s: marked is %t; only a node that can empty by itself should be", kind.Code, marked)
		}
	}
}

func TestANamedConditionIsRepairedUnlessMostNodesHaveIt(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 6})
	w.Configure(func(s *config.Planning) {
		s.Removal.Repair = []config.Repair{{Condition: "GPUHealthy", Status: "False", After: metav1.Duration{Duration: 10 * minute}}}
	})
	w.SetCondition("g-1", "GPUHealthy", "False")
	w.SetCondition("g-2", "GPUHealthy", "True")
	w.SetCondition("g-3", "Other", "False")
	w.WantStill(10*minute - second)
	w.RunUntil(2*boot, "the node is replaced", allGone(w, "g-1"))
	w.WantStill(hour)
	for _, name := range w.Nodes()[:4] {
		w.SetCondition(name, "GPUHealthy", "False")
	}
	w.WantStill(hour)
	w.WantReason(reason.TooManyToRepair)
}

func TestBudgetsHoldByCauseAndByGroup(t *testing.T) {
	w := onePodEachWorld(t, pt.App{Grace: minute}, pt.Group{ID: "a", Nodes: 4}, pt.Group{ID: "b", Nodes: 4})
	replaceDrifted(w)
	w.Configure(func(s *config.Planning) {
		s.Removal.MaxDrains = *nodeCount(8)
		s.Removal.Budgets = []config.Budget{{Causes: []string{config.CauseDrift}, QuietHours: quietFromEpoch(2 * hour)}, {Match: "a", MaxDrains: nodeCount(1)}}
	})
	old := w.Nodes()
	w.Drift(old...)
	w.RequestReplacement("b-1")
	w.Run(2*hour - second)
	w.Want("drains in drift's quiet hours", len(w.Drains), 1)
	w.Want("orders in them", len(w.Orders), 1)
	w.WantReason(reason.WaitsForOwnQuietHours)
	w.Run(2 * second)
	w.WantReason(reason.WaitsForOwnBudget)
	w.RunUntil(hour, "all are replaced", allGone(w, old...))
	w.Want("the most drains at once: one of a, and the three of b", w.MostDrains, 4)
	wantNoWait(t, w)
}

func TestABudgetHoldsSavingsToo(t *testing.T) {
	w := sparseWorld(t, 3, pt.App{})
	w.Configure(func(s *config.Planning) {
		s.Removal.Budgets = []config.Budget{{Causes: []string{config.CauseUnneeded}, QuietHours: quietFromEpoch(hour)}}
	})
	w.WantRest(hour - second)
	w.Run(10 * minute)
	w.WantSizes(pt.Sizes{"g": 1})
}

func TestPodsReturnToAPreferredGroupOneNodeAtATime(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "reserved", Fault: pt.StockOut}, pt.Group{ID: "other"})
	w.ConfigureGroups(config.Group{Match: "reserved", Priority: new(int32(1))})
	w.Configure(func(s *config.Planning) { s.Removal.MaxDrains = *nodeCount(5) })
	w.Deploy(pt.App{Name: "web", CPU: "3", Replicas: 4})
	w.Run(5 * minute)
	w.WantSizes(pt.Sizes{"other": 4})
	waited, before := w.Waited, w.Bought["reserved"]
	w.Run(4 * hour)
	// The back-off lasts half an hour from its fourth time.
	if trials := w.Bought["reserved"] - before; trials < 6 || trials > 11 {
		t.Errorf("%d trial nodes in four hours", trials)
	}
	w.Want("evictions while the group fails", w.Evicted["web"], 0)
	w.EditGroup("reserved", func(g *pt.Group) { g.Fault = pt.Healthy })
	w.Restart()
	w.Run(45 * minute)
	w.WantSizes(pt.Sizes{"reserved": 4})
	w.Want("the most drains at once", w.MostDrains, 1)
	w.Want("seconds that pods waited", int((w.Waited - waited).Seconds()), 0)
	w.WantStill(30 * hour)
}

// onFallbackNodes has four pods on two nodes that were ordered while a preferred group failed. That group works again.
func onFallbackNodes(t *testing.T, preferred pt.Group) *pt.World {
	preferred.ID, preferred.Fault = "reserved", pt.StockOut
	w := pt.NewWorld(t, preferred, pt.Group{ID: "other"})
	w.ConfigureGroups(config.Group{Match: "reserved", Priority: new(int32(1))})
	w.Deploy(pt.App{Name: "web", CPU: "1500m", Replicas: 4})
	w.Run(3 * minute)
	w.WantSizes(pt.Sizes{"other": 2})
	w.EditGroup("reserved", func(g *pt.Group) { g.Fault = pt.Healthy })
	return w
}

func TestAPreferredGroupDoesNotRestartTheWaitOfAnUnneededNode(t *testing.T) {
	w := onFallbackNodes(t, pt.Group{})
	w.Scale("web", 2)
	w.Run(minute)
	w.Want("nodes marked", sum(w.Marked), 1)
	unneeded := slices.Collect(maps.Keys(w.Marked))
	w.RunUntil(11*minute, "the unneeded node has gone", allGone(w, unneeded...))
	w.Run(hour)
	w.WantSizes(pt.Sizes{"reserved": 1})
	w.Want("orders, with the two that were sold out", w.Bought["reserved"], 3)
}

func TestPodsReturnToAPreferredGroupSoonAfterItCanHoldThem(t *testing.T) {
	w := onFallbackNodes(t, pt.Group{CPU: "2", Max: 1})
	w.Run(4 * hour)
	w.WantSizes(pt.Sizes{"other": 2})
	w.EditGroup("reserved", func(g *pt.Group) { g.Max = 4 })
	w.Run(30 * minute)
	w.WantSizes(pt.Sizes{"reserved": 4})
}

func TestAThousandDriftedNodesRotateWithinTheBudgetsAndNoPodWaits(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "a", Nodes: 500, Min: 500, Max: 600}, pt.Group{ID: "b", Nodes: 500, Max: 600, Boot: 2 * minute})
	old := w.Nodes()
	w.Deploy(pt.App{Name: "web", CPU: "1500m", On: slices.Concat(old, old[:600])},
		pt.App{Name: "api", CPU: "1500m", On: old[600:], MaxUnavailable: new(40), StartUp: 10 * second})
	w.Paced = true
	replaceDrifted(w)
	w.Drift(old...)
	for w.Now.Before(pt.Epoch.Add(2*hour)) && !allGone(w, old...)() {
		w.Run(minute)
	}
	w.RunUntil(0, "all are replaced", allGone(w, old...))
	wantNoWait(t, w)
	w.Want("nodes ordered", w.Bought["a"]+w.Bought["b"], 1000)
	t.Logf("it took %s, with %d drains at once at most and evictions of %v", w.Now.Sub(pt.Epoch), w.MostDrains, w.Evicted)
}
