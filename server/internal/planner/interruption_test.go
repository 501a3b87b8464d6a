package planner_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// onePodEachWorld has one pod of web on each node, and no room for a second.
func onePodEachWorld(t *testing.T, web pt.App, groups ...pt.Group) *pt.World {
	w := pt.NewWorld(t, groups...)
	web.Name, web.CPU, web.On = "web", "3", w.Nodes()
	w.Deploy(web)
	w.Run(0)
	return w
}

func allGone(w *pt.World, names ...string) func() bool {
	return func() bool { return !slices.ContainsFunc(names, func(name string) bool { return w.Node(name) != nil }) }
}

func TestANoticeOrdersAtOnceAndDrainsWhateverTheBudgets(t *testing.T) {
	for name, give := range map[string]func(w *pt.World, node string){
		"a well-known taint": func(w *pt.World, node string) { w.Taint(node, pt.SpotNotice) },
		"a configured taint": func(w *pt.World, node string) { w.Taint(node, "example.com/doomed") },
		"the provider's":     func(w *pt.World, node string) { w.GiveNotice(node, 2*minute) },
	} {
		t.Run(name, func(t *testing.T) {
			w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 4, Min: 4})
			w.Configure(func(s *config.Planning) {
				s.Removal.InterruptionTaints, s.Removal.QuietHours = []string{"example.com/doomed"}, quietFromEpoch(hour)
				s.Removal.Budgets = []config.Budget{{MaxDrains: nodeCount(0)}}
			})
			give(w, "g-1")
			give(w, "g-2")
			w.Run(0)
			w.Want("nodes ordered at once", w.Bought["g"], 2)
			w.WantReason(reason.NodesToReplace)
			w.RunUntil(41*second, "both drains begin", func() bool { return len(w.Drains) == 2 })
			w.RunUntil(boot, "the nodes go, and the pods run", func() bool { return allGone(w, "g-1", "g-2")() && w.Pending() == 0 })
			w.WantRest(2 * hour)
			w.Want("nodes ordered in all", w.Bought["g"], 2)
		})
	}
}

func TestPodsUnderNoticeRunOnWhileTheirRoomIsOnItsWay(t *testing.T) {
	for name, c := range map[string]struct {
		// A notice of zero is a taint.
		notice, drainsAfter time.Duration
		spare               int
	}{
		"a taint, and room":    {spare: 1},
		"a notice, and room":   {notice: 2 * minute, spare: 1},
		"a taint":              {drainsAfter: 10 * second},
		"two minutes":          {notice: 2 * minute, drainsAfter: 40 * second},
		"longer than one boot": {notice: 10 * minute, drainsAfter: boot},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1 + c.spare})
			w.Deploy(pt.App{Name: "web", CPU: "3", On: []string{"g-1"}})
			w.Run(0)
			if c.notice == 0 {
				w.Taint("g-1", pt.SpotNotice)
			} else {
				w.GiveNotice("g-1", c.notice)
			}
			if c.drainsAfter > 0 {
				w.Run(c.drainsAfter - second)
				w.WantReason(reason.WaitsForRoom)
				w.Want("drains before then", len(w.Drains), 0)
			}
			w.Run(min(c.drainsAfter, second))
			w.Want("drains", len(w.Drains), 1)
		})
	}
}

func TestATaintThatEveryNodeIsBornWithIsNoNotice(t *testing.T) {
	w := onePodEachWorld(t, pt.App{Tolerates: "spot"}, pt.Group{ID: "g", Nodes: 2, Taint: "spot"})
	w.Configure(func(s *config.Planning) { s.Removal.InterruptionTaints = []string{"spot"} })
	w.WantStill(hour)
}

func TestAnUnreadyNodeUnderNoticeCountsTowardsTheBrakeOnMassFailure(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 6})
	for _, name := range w.Nodes()[:4] {
		w.SetReady(name, false)
	}
	w.GiveNotice("g-1", 2*minute)
	w.Run(boot / 2)
	w.Want("drains", len(w.Drains), 0)
	w.Want("nodes ordered", w.Bought["g"], 1)
}

func TestANoticeDrainsButNeverDeletesBelowTheMinimum(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 3, Min: 2, Fault: pt.Refuses})
	w.GiveNotice("g-1", 2*minute)
	w.GiveNotice("g-2", 2*minute)
	w.Run(minute)
	w.Want("evictions", w.Evicted["web"], 2)
	w.Want("deletions while the group cannot grow", len(w.Deleted), 1)
	w.EditGroup("g", func(g *pt.Group) { g.Fault = pt.Healthy })
	w.RunUntil(6*minute, "the other goes", allGone(w, "g-1", "g-2"))
	w.Want("drains given up", w.GivenBack, 0)
}

func TestANoticeEvictsOnlyThePodsThatMayGo(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1})
	on := []string{"g-1"}
	w.Deploy(
		pt.App{Name: "web", CPU: "1", On: on}, pt.App{Name: "job", CPU: "500m", On: on, Runs: 9 * hour},
		pt.App{Name: "custom", CPU: "500m", On: on, Ownership: plimsollv1.Ownership_OWNERSHIP_CUSTOM},
		pt.App{Name: "held", CPU: "500m", On: on, MaxUnavailable: new(0)},
		pt.App{Name: "kept", CPU: "500m", On: on, Annotations: map[string]string{drainrule.SafeToEvict: "false"}})
	w.Run(0)
	w.Taint("g-1", pt.SpotNotice)
	w.Run(2 * hour)
	w.Want("evictions of web", w.Evicted["web"], 1)
	w.Want("apps that lost a pod", len(w.Evicted), 1)
	w.WantNone("deleted", w.Deleted)
	w.Want("nodes ordered", w.Bought["g"], 1)
	if w.Node("g-1").GetDrain() != nil {
		t.Error("a notice that came to nothing still holds a drain")
	}
}

func TestADistantNoticeGetsItsNewNodeFirst(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 2})
	w.Configure(func(s *config.Planning) { s.Removal.QuietHours = quietFromEpoch(3 * hour) })
	w.GiveNotice("g-1", 48*hour)
	w.GiveNotice("g-2", 2*hour)
	w.WantRest(hour + 44*minute)
	w.RunUntil(5*minute, "the nearer deadline ends the wait", allGone(w, "g-2"))
	w.Run(5 * minute)
	waited := w.Waited
	w.RunUntil(2*hour, "the other goes after the quiet hours", allGone(w, "g-1"))
	if w.Now.Before(pt.Epoch.Add(3*hour)) || w.Waited != waited {
		t.Errorf("it went at %s, and pods waited %s for it", w.Now, w.Waited-waited)
	}
}

func TestPodsOnANodeThatSomeoneElseDeletesGetRoomAheadForAWhile(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 1})
	w.Deploy(pt.App{Name: "bare", CPU: "500m", Memory: "15Gi", On: []string{"g-1"}, Ownership: plimsollv1.Ownership_OWNERSHIP_NONE})
	w.EditNode("g-1", func(node *plimsollv1.Node) { node.DeleteTime = timestamppb.New(w.Now) })
	w.Run(25 * minute)
	w.Want("nodes ordered", w.Bought["g"], 1)
	w.Want("drains", len(w.Drains), 0)
	w.RunUntil(20*minute, "the room is given up", allGone(w, "g-2"))
	w.WantRest(2 * hour)
}

func TestAPodThatNothingWouldCreateAgainGetsNoRoomAhead(t *testing.T) {
	w := onePodEachWorld(t, pt.App{Ownership: plimsollv1.Ownership_OWNERSHIP_NONE}, pt.Group{ID: "g", Nodes: 1})
	w.Taint("g-1", pt.SpotNotice)
	w.Run(hour)
	w.Want("nodes ordered", w.Bought["g"], 0)
}

func TestAWaveThatTakesAThirdOfTheSpotNodesKeepsPodsWaitingOneBootAtMost(t *testing.T) {
	const nodes, slowBoot, notice = 60, 3 * minute, 2 * minute
	for _, apart := range []time.Duration{0, second, 10 * second} {
		for name, reclaim := range map[string]func(*pt.World, string){
			"a taint":                 func(w *pt.World, node string) { w.ReclaimSpot(node, notice, false) },
			"a taint, and a relaunch": func(w *pt.World, node string) { w.ReclaimSpot(node, notice, true) },
			"the provider's notice": func(w *pt.World, node string) {
				w.GiveNotice(node, notice)
				w.After(notice, func() { w.ReclaimSpot(node, 0, false) })
			},
		} {
			t.Run(name+" every "+apart.String(), func(t *testing.T) {
				w := pt.NewWorld(t, pt.Group{ID: "spot", Nodes: nodes, Max: 200, Boot: slowBoot})
				all := w.Nodes()
				w.Deploy(pt.App{Name: "web", CPU: "1", On: slices.Concat(all, all, all), Grace: 30 * second},
					pt.App{Name: "api", CPU: "1", On: all, MaxUnavailable: new(6)})
				w.Patience, w.OldestFirst = slowBoot, true
				w.Run(0)
				for i := range nodes / 3 {
					w.After(time.Duration(i)*apart, func() { reclaim(w, all[3*i]) })
				}
				w.Run(hour)
				w.Want("pending pods", w.Pending(), 0)
				w.WantSizes(pt.Sizes{"spot": nodes})
				t.Logf("the longest wait was %s, and %d nodes were ordered", w.LongestWait, w.Bought["spot"])
			})
		}
	}
}
