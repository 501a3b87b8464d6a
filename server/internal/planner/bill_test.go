package planner_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// catalogue has three families of seven sizes in three zones. The bound on a price is its cores and memory at the rates below.
func catalogue() (groups []pt.Group) {
	for _, gibPerCore := range []int{2, 4, 8} {
		for _, cores := range []int{2, 4, 8, 16, 32, 48, 64} {
			for _, zone := range []string{"a", "b", "c"} {
				groups = append(groups, pt.Group{
					ID: fmt.Sprintf("x%d-%d-%s", gibPerCore, cores, zone), Zone: zone, Max: 500, Boot: hour / 6,
					CPU: fmt.Sprint(cores), Memory: fmt.Sprintf("%dGi", cores*gibPerCore), Price: atRates(float64(cores), float64(cores*gibPerCore)),
				})
			}
		}
	}
	return groups
}

func atRates(cores, gib float64) float64 { return 0.033*cores + 0.004*gib }

// everydayApps returns apps of everyday sizes, of which some spread over zones and some keep to one pod a host.
func everydayApps(random *rand.Rand, count int) (apps []pt.App, bound float64) {
	for i := range count {
		millicores := pick(random, 250, 500, 750, 1000, 2000, 4000)
		mib := millicores * pick(random, 2, 3, 4, 6)
		app := pick(random, pt.App{}, pt.App{}, pt.App{Spread: pt.Zone}, pt.App{Spread: pt.Zone}, pt.App{Apart: pt.Host})
		app.Name, app.Replicas = fmt.Sprint("app", i), 2+random.IntN(14)
		app.CPU, app.Memory = fmt.Sprintf("%dm", millicores), fmt.Sprintf("%dMi", mib)
		apps = append(apps, app)
		bound += float64(app.Replicas) * atRates(float64(millicores)/1000, float64(mib)/1024)
	}
	return apps, bound
}

func hourlyPrice(w *pt.World, groups []pt.Group) (price float64) {
	for _, g := range groups {
		price += g.Price * float64(w.Target(g.ID))
	}
	return price
}

func TestSpreadsArePackedWithTheRestInOneOrder(t *testing.T) {
	for seed := range 5 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			groups := catalogue()
			w := pt.NewWorld(t, groups...)
			apps, bound := everydayApps(rand.New(rand.NewPCG(uint64(seed), 2)), 60)
			w.Deploy(pt.App{Name: "agent", Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET})
			w.Deploy(apps...)
			var ordered []*plimsollv1.Resize
			w.OnPlan = func() {
				if ordered != nil && len(w.Plan.GetResizes()) > 0 {
					t.Errorf("with nothing booted, a later pass orders %v", w.Plan.GetResizes())
				}
				ordered = append(ordered, w.Plan.GetResizes()...)
			}
			w.Run(minute)
			w.Want("blocked pods", blocked(w), 0)
			if price := hourlyPrice(w, groups); price < bound || price > 1.06*bound {
				t.Errorf("the order costs %.2f, against a bound of %.2f", price, bound)
			}
		})
	}
}

func TestSpreadIsNotOverfilledWhereAZoneRunsOut(t *testing.T) {
	groups := zonalGroups(1)
	groups[2].Max = 2
	w := pt.NewWorld(t, groups...)
	w.Deploy(pt.App{Name: "web", Replicas: 30, CPU: "4", Spread: pt.Zone})
	w.Run(2 * boot)
	w.WantSizes(pt.Sizes{"a": 3, "b": 3, "c": 2})
}

func TestASavingIsWeighedAgainstThePodsThatItMoves(t *testing.T) {
	for name, test := range map[string]struct {
		pods     int
		percent  *float64
		replaced bool
	}{
		"few pods":                   {pods: 4, replaced: true},
		"many pods":                  {pods: 100},
		"many pods, and a low limit": {pods: 100, percent: new(5.0), replaced: true},
		"few pods, and a high limit": {pods: 4, percent: new(20.0)},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "dear", Nodes: 1, Price: 1}, pt.Group{ID: "cheap", Price: 0.9})
			w.Configure(func(s *config.Planning) { s.Removal.MinSavingPercent = test.percent })
			w.Deploy(pt.App{Name: "web", CPU: "10m", On: slices.Repeat(w.Nodes(), test.pods)})
			w.Run(hour)
			if replaced := w.Target("dear") == 0; replaced != test.replaced {
				t.Errorf("replaced is %t", replaced)
			}
		})
	}
}

func TestNoPodIsEvictedForASavingWhileABurstLands(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2}, pt.Group{ID: "batch", Taint: "batch", Boot: 5 * minute})
	w.Deploy(pt.App{Name: "web", On: w.Nodes()})
	w.Run(9 * minute)
	w.Deploy(pt.App{Name: "burst", Replicas: 20, CPU: "1", Tolerates: "batch", Selector: map[string]string{pt.GroupLabel: "batch"}})
	w.Run(4 * minute)
	w.WantReason(reason.WaitsForBurst)
	w.Want("drains", len(w.Drains), 0)
	w.Run(minute)
	w.Want("drains", len(w.Drains), 1)
}

func TestRefusalsOfManyGroupsAreSummedUpByCause(t *testing.T) {
	w := pt.NewWorld(t, catalogue()...)
	w.Deploy(pt.App{Name: "huge", Replicas: 1, CPU: "100", Selector: map[string]string{pt.Zone: "b"}})
	w.Run(0)
	var got []string
	for _, verdict := range w.Report().GetWaiting()[0].GetGroups() {
		got = append(got, fmt.Sprint(verdict.GetGroupId(), " ", verdict.GetReason().GetCode(), " ", verdict.GetUnlistedGroups()))
	}
	small, other := " "+reason.NodeTooSmall.Code, " "+reason.NodeAffinityMismatch.Code
	want := []string{
		"x2-64-b" + small + " 0", "x4-64-b" + small + " 0", "x8-64-b" + small + " 0", "x2-48-b" + small + " 17",
		"x2-16-a" + other + " 0", "x2-16-c" + other + " 0", "x2-2-a" + other + " 0", "x2-2-c" + other + " 38",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Nodes boot one by one and the scheduler fills them as it likes, so the first order leaves some pods without room.
func TestNoPodIsEvictedUntilTheLastOfABurstHasLanded(t *testing.T) {
	for seed := range 3 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 3))
			groups := slices.DeleteFunc(catalogue(), func(g pt.Group) bool { return g.CPU != "4" && g.CPU != "8" && g.CPU != "32" })
			for i := range groups {
				groups[i].Boot = time.Duration(3+random.IntN(7)) * 10 * time.Second
			}
			w := pt.NewWorld(t, groups...)
			w.Configure(func(s *config.Planning) { s.UnneededAfter.Duration = minute })
			apps, bound := everydayApps(random, 30)
			w.Deploy(pt.App{Name: "agent", CPU: "300m", Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET})
			w.Deploy(apps...)
			landed := false
			w.OnPlan = func() {
				if !landed {
					w.Want("apps that lost a pod while others waited", len(w.Evicted), 0)
					landed = w.Pending() == 0
				}
			}
			w.RunUntil(10*minute, "all pods run", func() bool { return landed })
			t.Logf("all pods run on %d nodes that cost %.0f%% over the bound", sum(w.Bought), 100*hourlyPrice(w, groups)/bound-100)
		})
	}
}
