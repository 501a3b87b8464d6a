package planner_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

var doNotEvict = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}

func savingsOf(t *testing.T, w *pt.World) *plimsollv1.Savings {
	t.Helper()
	w.Run(0)
	snapshot := w.Planner.Snapshot()
	p, err := planner.FromSnapshot(snapshot, config.DefaultPlanning(), nil)
	if err != nil {
		t.Fatal(err)
	}
	p.Settle(snapshot.GetTime().AsTime())
	return p.Savings()
}

// wantSavings checks the two costs, and each set as "nodes saving: keeper saving, ...".
func wantSavings(t *testing.T, s *plimsollv1.Savings, want ...string) {
	t.Helper()
	got := []string{fmt.Sprintf("%.2f then %.2f", s.GetSettledHourlyCost(), s.GetLeastHourlyCost())}
	for _, set := range slices.Concat(s.GetKept(), s.GetUnderused()) {
		var keepers []string
		for _, k := range set.GetKeepers() {
			keepers = append(keepers, fmt.Sprintf("%s %.2f", strings.TrimPrefix(k.GetName(), "Deployment/default/"), k.GetSaving().GetHourly()))
		}
		got = append(got, fmt.Sprintf("%d %.2f: %s", len(set.GetNodes()), set.GetSaving().GetHourly(), strings.Join(keepers, ", ")))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// wantBill lets the planner finish, and checks what the groups then cost.
func wantBill(t *testing.T, w *pt.World, want float64) {
	t.Helper()
	w.Run(3 * hour)
	if got := w.Report().GetTotals().GetHourlyCost(); math.Abs(got-want) > 1e-9 {
		t.Errorf("the cluster came to cost %.2f, and the estimate was %.2f: %v", got, want, w.Sizes())
	}
}

func TestSavingsComeTrueOnceTheBlockersAreCleared(t *testing.T) {
	// The annotated apps are those whose names are in kept.
	build := func(kept string) *pt.World {
		w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 8, Price: 1}, pt.Group{ID: "big", Nodes: 1, CPU: "16", Price: 5, Taint: "big"},
			pt.Group{ID: "small", CPU: "2", Price: 0.6, Taint: "big"})
		for _, app := range []pt.App{
			{Name: "web", On: []string{"g-1", "g-2"}},
			{Name: "a", On: []string{"g-3", "g-4", "g-5"}},
			{Name: "b", On: []string{"g-5", "g-6"}},
			{Name: "c", On: []string{"g-7"}, CPU: "4"},
			{Name: "d", On: []string{"big-1"}, CPU: "1500m", Tolerates: "big", Edit: func(pod *corev1.Pod) {
				pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
						{Key: pt.GroupLabel, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"g"}},
					}}},
				}}}
			}},
		} {
			if strings.Contains(kept, app.Name) {
				app.Annotations = doNotEvict
			}
			w.Deploy(app)
		}
		return w
	}
	// All of web, a and b fit on one node, c fills its own, and d would do with a small one.
	wantSavings(t, savingsOf(t, build("abcd")), "10.00 then 2.60", "1 4.40: d 4.40", "4 3.00: a 2.00, b 1.00", "1 0.00: c 0.00")
	for kept, bill := range map[string]float64{"abcd": 10, "abc": 10 - 4.4, "cd": 10 - 3, "bcd": 10 - 2, "acd": 10 - 1, "abd": 10, "": 2.6} {
		wantBill(t, build(kept), bill)
	}
}

func TestEveryBlockerOnANodeIsNamed(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2, Min: 2, Price: 1})
	w.ConfigureGroups(config.Group{Match: "g", Mode: config.ModeRemoveEmpty})
	w.EditNode("g-1", func(n *plimsollv1.Node) { n.Annotations = map[string]string{drainrule.ScaleDownDisabled: "true"} })
	w.Deploy(
		pt.App{Name: "cache", On: []string{"g-1", "g-1"}, Annotations: doNotEvict, MaxUnavailable: new(0), Edit: func(pod *corev1.Pod) {
			for _, name := range []string{"one", "two"} {
				pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
			}
		}},
		pt.App{Name: "job", On: []string{"g-1"}, Runs: hour},
	)
	s := savingsOf(t, w)
	var codes []string
	for _, blocker := range s.GetKept()[0].GetNodes()[0].GetBlockers() {
		codes = append(codes, blocker.GetCode())
	}
	want := "POD_NOT_EVICTABLE POD_HAS_LOCAL_STORAGE POD_HAS_LOCAL_STORAGE DISRUPTION_BUDGET POD_RUNS_TO_COMPLETION NODE_REMOVAL_DISABLED GROUP_MODE GROUP_AT_MINIMUM"
	if got := strings.Join(codes, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	wantSavings(t, s, "2.00 then 1.00", "2 1.00: group g 1.00, cache 0.00, Job/default/job 0.00, annotations on nodes 0.00")
}

func TestNodesThatRulesKeepNearlyEmptyAreNamed(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 4, Price: 1})
	w.Deploy(pt.App{Name: "apart", On: []string{"g-1", "g-2", "g-3"}, Apart: pt.Host})
	wantSavings(t, savingsOf(t, w), "3.00 then 3.00", "3 0.00: apart 0.00")
}

func TestNoSavingIsPromisedWhileDrainsAreOff(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2, Price: 1})
	maxDrains(w, 0)
	wantSavings(t, savingsOf(t, w), "2.00 then 0.00", "2 2.00: the limit on drains 2.00")
}

func TestTheSettledCostHoldsAllTheWayThroughAReplacement(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "big", Nodes: 2, CPU: "16", Price: 5}, pt.Group{ID: "small", Price: 1, NotReady: minute})
	w.Deploy(pt.App{Name: "web", On: []string{"big-1", "big-2"}, CPU: "1"})
	for range 2 * 40 {
		if s := savingsOf(t, w); math.Abs(s.GetSettledHourlyCost()-1) > 1e-9 {
			t.Fatalf("at %s, with %v: %v", w.Now.Sub(pt.Epoch), w.Sizes(), s)
		}
		w.Run(30 * second)
	}
	wantBill(t, w, 1)
}

func TestSavingsSayWhatTheyLeaveOut(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "priced", Nodes: 1, Price: 1}, pt.Group{ID: "unpriced", Nodes: 2})
	w.AddNode("stray", pt.Group{})
	s := savingsOf(t, w)
	if got := strings.Join(s.GetOmissions(), "; "); got != "2 unpriced nodes; 1 node of no known group" || len(s.GetUnpricedGroups()) != 1 {
		t.Errorf("it leaves out %q, and would have %v priced", got, s.GetUnpricedGroups())
	}
	w.Want("nodes that can go", int(s.GetUnblocked().GetRemovedNodes()), 3)
}

func TestSavingsPriceEachNodeOfACatalogue(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "shop", Nodes: 2, Offerings: pt.Offering{Type: "m", Price: 0.1}.Sizes(zoneA, 16, 8, 2)})
	w.Deploy(pt.App{Name: "kept", On: []string{"shop-1"}, CPU: "1", Annotations: doNotEvict})
	wantSavings(t, savingsOf(t, w), "1.60 then 0.20", "1 1.40: kept 1.40")
}
