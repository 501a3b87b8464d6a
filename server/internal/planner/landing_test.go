package planner_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

var bootSpread = flag.Duration("boot-spread", 14*time.Second, "by how much the boots of a landing burst's nodes differ")

// fleetApps returns apps whose pods are mostly small, and whose replica counts have a long tail.
func fleetApps(random *rand.Rand, pods int) (apps []pt.App, bound float64) {
	for pods > 0 {
		millicores := pick(random, 100, 200, 300, 500, 500, 800, 1000, 1000, 1500, 2000, 3000)
		mib := millicores * pick(random, 1, 2, 3, 4, 4, 6, 8)
		app := pick(random, pt.App{}, pt.App{}, pt.App{}, pt.App{Spread: pt.Zone}, pt.App{Spread: pt.Zone}, pt.App{Apart: pt.Host})
		app.Name, app.Replicas = fmt.Sprint("app", len(apps)), min(pods, 2+int(8*random.ExpFloat64()))
		app.CPU, app.Memory = fmt.Sprintf("%dm", millicores), fmt.Sprintf("%dMi", mib)
		apps = append(apps, app)
		pods -= app.Replicas
		bound += float64(app.Replicas) * atRates(float64(millicores)/1000, float64(mib)/1024)
	}
	return apps, bound
}

// landBurst plays a burst of 400 pods on a busy control plane. Nodes take a minute to be Ready, and up to a spread more,
// half of which is their group's. It returns by how many percent they cost more than the bound once all pods run.
func landBurst(t *testing.T, seed int, spread time.Duration, hold *metav1.Duration) float64 {
	random := rand.New(rand.NewPCG(uint64(seed), 4))
	apps, bound := fleetApps(random, 400)
	groups := slices.DeleteFunc(catalogue(), func(g pt.Group) bool { return g.CPU != "4" && g.CPU != "8" && g.CPU != "32" })
	for i := range groups {
		groups[i].Boot = 45*second + time.Duration(random.Int64N(int64(spread/2))).Truncate(second)
		groups[i].BootSpread, groups[i].NotReady = spread/2, 15*second
	}
	w := pt.NewWorld(t, groups...)
	w.Paced, w.Lifelike, w.Pace = true, true, &pt.BusyControlPlane
	w.Configure(func(s *config.Planning) { s.BurstHold = hold })
	w.Deploy(pt.App{Name: "agent", CPU: "300m", Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET})
	w.Deploy(apps...)
	took := w.RunUntil(10*minute, "all pods run", func() bool { return w.Pending() == 0 })
	over := 100*hourlyPrice(w, groups)/bound - 100
	t.Logf("seed %d: after %d nominations and %s, all pods run on %d nodes, %.1f%% over the bound", seed, w.Nominated, took, sum(w.Bought), over)
	w.Want("apps that lost a pod", len(w.Evicted), 0)
	w.Want("held nodes", heldNodes(w), 0)
	return over
}

// The bound leaves out the DaemonSet and the hosts that anti-affinity needs, so no order comes within several percent of it.
func TestABurstLandsNearTheBound(t *testing.T) {
	t.Parallel()
	const seeds = 4
	var steered, unsteered float64
	for seed := range seeds {
		steered += landBurst(t, seed, *bootSpread, nil) / seeds
		unsteered += landBurst(t, seed, *bootSpread, &metav1.Duration{}) / seeds
	}
	t.Logf("on average %.1f%% over the bound, and %.1f%% with steering off", steered, unsteered)
	if steered > min(22, unsteered-3) {
		t.Error("want at most 22%, and 3 points less than with steering off")
	}
}

func heldNodes(w *pt.World) (count int) {
	for _, name := range w.Nodes() {
		if slices.ContainsFunc(w.Node(name).GetTaints(), func(taint *plimsollv1.Taint) bool { return taint.GetKey() == drainrule.HeldTaint }) {
			count++
		}
	}
	return count
}

// twoSpeeds has a mixed burst that exactly fills two nodes of each of two groups, of which one is late.
func twoSpeeds(t *testing.T, late pt.Group, others ...pt.Group) *pt.World {
	late.ID, late.Max, late.Price = "late", 2, 1
	w := pt.NewWorld(t, append(others, pt.Group{ID: "early", Max: 2, Price: 1}, late)...)
	w.Deploy(pt.App{Name: "small", Replicas: 24, CPU: "250m"}, pt.App{Name: "large", Replicas: 4, CPU: "1500m"}, pt.App{Name: "apart", Replicas: 4, CPU: "1", Apart: pt.Host})
	return w
}

func TestNodesAreHeldForTheRestOfTheirBurstAndFilledAsPlanned(t *testing.T) {
	w := twoSpeeds(t, pt.Group{Boot: minute + 10*second}, pt.Group{ID: "dear", Price: 2})
	w.Run(minute + 9*second)
	w.Want("held nodes", heldNodes(w), 2)
	w.Run(second)
	w.Want("pending pods", w.Pending(), 0)
	w.Want("nodes bought", sum(w.Bought), 4)
}

// The nodes have a core less than stated, so four cores' worth of pods are left over. That would exactly fill one further node.
func TestHeldNodesThatAreSmallerThanStatedGetOneTopUpWithRoomToSpare(t *testing.T) {
	overstated := pt.Group{ID: "g", CPU: "3", Max: 4, Price: 1, Describe: func(template *plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate {
		template.Allocatable["cpu"] = "4"
		return template
	}}
	overstated.WarmUp, overstated.StartupTaint = second, "node.cilium.io/agent-not-ready"
	w := pt.NewWorld(t, overstated, pt.Group{ID: "dear", Price: 2})
	w.Deploy(
		pt.App{Name: "large", Replicas: 4, CPU: "2500m"},
		pt.App{Name: "lean", Replicas: 12, CPU: "250m"}, pt.App{Name: "stout", Replicas: 12, CPU: "250m", Memory: "128Mi"})
	w.RunUntil(3*minute, "all pods run", func() bool { return w.Pending() == 0 })
	w.WantSizes(pt.Sizes{"g": 4, "dear": 2})
}

func TestNoNodeIsHeldForLong(t *testing.T) {
	for name, test := range map[string]struct {
		after func(*pt.World)
		wait  time.Duration
	}{
		"the others are late": {func(*pt.World) {}, 15 * second},
		"the stream is cut":   {func(w *pt.World) { w.CutStream(hour) }, 0},
		"the burst is over":   {func(w *pt.World) { w.Scale("small", 0) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := twoSpeeds(t, pt.Group{Fault: pt.NeverRegisters})
			w.Run(minute)
			w.Want("held nodes", heldNodes(w), 2)
			test.after(w)
			w.Run(test.wait)
			w.Want("held nodes", heldNodes(w), 0)
		})
	}
}

func TestNoNodeIsHeldForPodsThatAreAllAlike(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", BootSpread: 10 * second})
	w.Deploy(pt.App{Name: "web", Replicas: 40, CPU: "1"})
	w.OnPlan = func() { w.Want("nodes to hold", len(w.Plan.GetSteering().GetHeldProviderIds()), 0) }
	w.Run(2 * minute)
	w.Want("pending pods", w.Pending(), 0)
}

func TestANewPodGetsItsNodeWhileABurstLands(t *testing.T) {
	w := twoSpeeds(t, pt.Group{Boot: 5 * minute}, pt.Group{ID: "batch", Taint: "batch"})
	w.Run(minute + 2*second)
	w.Deploy(pt.App{Name: "job", Replicas: 1, Tolerates: "batch", Selector: map[string]string{pt.GroupLabel: "batch"}})
	w.Run(0)
	w.Want("held nodes", heldNodes(w), 2)
	w.Want("nodes for the job", w.Target("batch"), 1)
}

func TestAWrongNominationKeepsNoPodFromANode(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	w.Fill("g-1")
	w.ConfigureGroups(config.Group{Match: "*", Mode: config.ModeObserve})
	w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "3"})
	w.Run(0)
	w.EditPod("web-1", func(pod *plimsollv1.Pod) { pod.NominatedNodeName = "g-1" })
	w.ConfigureGroups(config.Group{Match: "*", Mode: config.ModeFull})
	w.Run(0)
	w.WantSizes(pt.Sizes{"g": 2})
}

func TestZonesOfOnePriceGetEqualShares(t *testing.T) {
	groups := catalogue()
	w := pt.NewWorld(t, groups...)
	apps, _ := everydayApps(rand.New(rand.NewPCG(1, 5)), 120)
	w.Deploy(apps...)
	w.Run(0)
	for _, zone := range []string{"a", "b", "c"} {
		local := slices.DeleteFunc(slices.Clone(groups), func(g pt.Group) bool { return g.Zone != zone })
		if share := hourlyPrice(w, local) / hourlyPrice(w, groups); share < 0.27 {
			t.Errorf("zone %s has %.0f%% of the order", zone, 100*share)
		}
	}
}

// The pods that wait for the top-up have no node on its way, but are part of the burst all the same.
func TestNothingIsEvictedWhileATopUpIsDeferred(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "new"}, pt.Group{ID: "old", Nodes: 2, Taint: "old"})
	w.Configure(func(s *config.Planning) { s.UnneededAfter.Duration = 30 * second })
	w.Deploy(pt.App{Name: "idle", Tolerates: "old", Selector: map[string]string{pt.GroupLabel: "old"}, On: []string{"old-1", "old-2"}})
	// These pods get no nominations, and the scheduler spreads the small ones over both new nodes.
	polite := func(pod *corev1.Pod) { pod.Spec.PreemptionPolicy = new(corev1.PreemptNever) }
	w.Deploy(pt.App{Name: "small", Replicas: 20, CPU: "200m", Edit: polite}, pt.App{Name: "whole", Replicas: 1, CPU: "4", Edit: polite})
	w.Run(minute + 10*second)
	w.Want("new nodes, with the top-up", w.Target("new"), 3)
	w.Want("apps that lost a pod", len(w.Evicted), 0)
	w.Run(5 * minute)
	w.Want("old nodes", w.Target("old"), 1)
}

// Each spread has one pod for each node, and together they leave no room to spare.
func TestSpreadsLandWhereTheyAreNominated(t *testing.T) {
	var groups []pt.Group
	for _, zone := range threeZones {
		groups = append(groups, pt.Group{ID: zone, Zone: zone, Max: 4, NotReady: 15 * second})
	}
	w := pt.NewWorld(t, groups...)
	// A scheduler that is still refusing pods at the release clears some nominations, whatever their order.
	pace := pt.BusyControlPlane
	pace.Refusal = time.Millisecond
	w.Paced, w.Lifelike, w.Pace = true, true, &pace
	w.Deploy(pt.App{Name: "small", Replicas: 48, CPU: "250m"})
	w.Deploy(pt.App{Name: "medium", Replicas: 12, CPU: "1", Spread: pt.Zone}, pt.App{Name: "large", Replicas: 12, CPU: "2", Spread: pt.Zone})
	w.Run(boot + 30*second)
	w.Want("pending pods", w.Pending(), 0)
	w.Want("nodes bought", sum(w.Bought), 12)
}
