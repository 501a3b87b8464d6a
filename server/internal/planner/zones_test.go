package planner_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func spanning(nodes int) pt.Group {
	return pt.Group{ID: "g", Nodes: nodes, Max: 100, Zones: []string{"a", "b", "c"}}
}

func volumeIn(zone string) pt.App {
	return pt.App{Name: "db", Replicas: 1, CPU: "3", Volume: pt.CSIVolume(map[string]string{pt.Zone: zone})}
}

func TestSpreadOverASpanningGroupTakesOneOrder(t *testing.T) {
	for _, spread := range []int{0, 50} {
		t.Run(fmt.Sprint("boots vary by ", spread, "s"), func(t *testing.T) {
			g := spanning(3)
			g.BootSpread = time.Duration(spread) * second
			w := pt.NewWorld(t, g)
			w.Deploy(pt.App{Name: "web", Replicas: 24, CPU: "2", Spread: pt.Zone})
			w.Run(2 * boot)
			w.Want("pending pods", w.Pending(), 0)
			w.Want("orders", len(w.Orders), 1)
			w.WantSizes(pt.Sizes{"g": 12})
		})
	}
}

func TestVolumeGetsANodeAfterItsZoneWasEmptied(t *testing.T) {
	for zone, bought := range map[string]int{"a": 1, "b": 3, "c": 3} {
		t.Run(zone, func(t *testing.T) {
			w := pt.NewWorld(t, spanning(3))
			emptyAndRestart(w)
			w.Deploy(volumeIn(zone))
			w.Run(2 * boot)
			w.Want("pending pods", w.Pending(), 0)
			w.Want("nodes bought", sum(w.Bought), bought)
			w.Run(hour)
			w.WantSizes(pt.Sizes{"g": 1})
		})
	}
}

func TestFullestZoneIsReachedByLevellingTheOthers(t *testing.T) {
	w := pt.NewWorld(t, spanning(12))
	w.Fill("g-1", "g-4", "g-7", "g-10")
	w.Run(hour)
	w.WantSizes(pt.Sizes{"g": 4})
	w.Deploy(volumeIn("a"))
	w.Run(boot)
	if got := w.Orders[len(w.Orders)-1].Reason; !reason.ZonesLevelled.Is(got) {
		t.Errorf("the second order is for %v", got)
	}
	w.Run(boot)
	w.Want("pending pods", w.Pending(), 0)
	w.Run(hour)
	w.WantSizes(pt.Sizes{"g": 5})
}

func TestZoneThatNeverDeliversIsGivenUpAndTriedAgain(t *testing.T) {
	w := pt.NewWorld(t, spanning(3))
	emptyAndRestart(w)
	w.EditGroup("g", func(g *pt.Group) { g.Zones = []string{"a", "b"} })
	w.Deploy(volumeIn("c"))
	w.Run(40 * minute)
	w.WantReason(reason.ZoneNotDelivered)
	w.Want("nodes bought", sum(w.Bought), 6)
	w.WantSizes(pt.Sizes{})
	w.EditGroup("g", func(g *pt.Group) { g.Zones = []string{"a", "b", "c"} })
	w.Restart()
	w.WantRest(2 * hour)
	w.Run(hour)
	w.Want("pending pods", w.Pending(), 0)
}

func TestAfterAMissAGroupOfThatZoneAloneIsPreferred(t *testing.T) {
	cheap := spanning(3)
	cheap.Price = 0.1
	w := pt.NewWorld(t, cheap, pt.Group{ID: "only-c", Zone: "c", Price: 0.2})
	emptyAndRestart(w)
	w.Deploy(volumeIn("c"))
	w.Run(boot)
	w.WantSizes(pt.Sizes{"g": 1, "only-c": 1})
}

func TestStatedZonesNeedNoNode(t *testing.T) {
	w := pt.NewWorld(t, spanning(0))
	w.Deploy(volumeIn("c"))
	w.WantRest(minute)
	w.ConfigureGroups(config.Group{Match: "g", Template: &config.Template{Zones: []string{"a", "b", "c"}}})
	w.Run(2 * boot)
	w.Want("pending pods", w.Pending(), 0)
}

func TestPodsThatRunAnywhereDoNotCareWhereNodesComeUp(t *testing.T) {
	g := spanning(3)
	g.Astray = 1
	w := pt.NewWorld(t, g)
	w.Deploy(pt.App{Name: "web", CPU: "3"})
	for replicas := 4; replicas <= 20; replicas++ {
		w.Scale("web", replicas)
		w.Run(boot)
		w.WantSizes(pt.Sizes{"g": replicas})
	}
}

// With a node in each zone, a vote on each label alone can pair one zone with another's driver label.
func TestDriversZoneLabelFollowsTheZoneWhateverTheVote(t *testing.T) {
	const driverZone = "topology.ebs.csi.aws.com/zone"
	for _, zone := range []string{"a", "b", "c"} {
		w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 3, Zones: []string{"a", "b", "c"}, ZoneLabel: driverZone})
		w.Fill(w.Nodes()...)
		w.Deploy(pt.App{Name: "db", Replicas: 1, Volume: pt.CSIVolume(map[string]string{driverZone: zone})})
		w.RunUntil(4*boot, "the pod runs in zone "+zone, func() bool { return w.Spread("db", pt.Zone)[zone] == 1 })
	}
}

func TestOneMissDoesNotSendAZonesPodsToADearerGroupForHours(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "cheap", Nodes: 3, Zones: []string{"a", "b"}, Price: 0.1}, pt.Group{ID: "dear", Zone: "a", Price: 0.3})
	w.Fill(w.Nodes()...)
	w.Deploy(pt.App{Name: "db", Replicas: 1, Volume: pt.CSIVolume(map[string]string{pt.Zone: "a"})})
	w.Run(2 * boot)
	w.WantSizes(pt.Sizes{"cheap": 4, "dear": 1})
	w.Fill("cheap-4")
	w.Scale("db", 0)
	w.Run(20 * minute)
	w.Scale("db", 1)
	w.Run(boot)
	w.WantSizes(pt.Sizes{"cheap": 5})
}
