package planner_test

import (
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// twoZones has a spread on a node each in the zones a and b, with room for as much again.
func twoZones(t *testing.T, c pt.Group) *pt.World {
	c.ID, c.Zone = "c", "c"
	w := pt.NewWorld(t, pt.Group{ID: "a", Zone: "a", Nodes: 1, Min: 1}, pt.Group{ID: "b", Zone: "b", Nodes: 1, Min: 1}, c)
	w.Deploy(pt.App{Name: "web", CPU: "1", Spread: pt.Zone, On: []string{"a-1", "a-1", "b-1", "b-1"}})
	return w
}

func TestAZoneThatOnlyANodeOnItsWayWillOpenGetsNoNodesForPodsThatFitNow(t *testing.T) {
	w := twoZones(t, pt.Group{})
	w.Deploy(pt.App{Name: "job", Replicas: 1, CPU: "4", Selector: map[string]string{pt.Zone: "c"}})
	w.Run(10 * second)
	w.Scale("web", 6)
	w.Run(5 * minute)
	w.Want("pending pods", w.Pending(), 0)
	w.Want("nodes bought", sum(w.Bought), 1)
}

func TestAPodWaitsForTheLastNodeOfAZoneToGoButNotForLong(t *testing.T) {
	for shutdown, want := range map[string]struct {
		group  pt.Group
		bought int
	}{"brief": {pt.Group{Nodes: 1, Shutdown: 2 * minute}, 0}, "endless": {pt.Group{Nodes: 1, Shutdown: 24 * hour}, 1}} {
		t.Run(shutdown, func(t *testing.T) {
			w := twoZones(t, want.group)
			w.RunUntil(hour, "the empty node is being deleted", func() bool { return len(w.Deleted) > 0 })
			w.Scale("web", 5)
			w.Run(7 * minute)
			w.Want("pending pods", w.Pending(), 0)
			w.Want("nodes bought", sum(w.Bought), want.bought)
		})
	}
}

func TestPodsDoNotWaitOutTheTimeoutOfANodeThatDiesWhileItStarts(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "cheap", Price: 1, NotReady: minute}, pt.Group{ID: "dear", Price: 2})
	w.Deploy(pt.App{Name: "web", Replicas: 1})
	w.Run(boot + 10*second)
	w.Crash("cheap-1")
	w.Run(4 * minute)
	w.Want("nodes bought while it may be rebooting", sum(w.Bought), 1)
	w.Run(4 * minute)
	w.Want("pending pods", w.Pending(), 0)
	w.WantReason(reason.GroupBackedOff)
}
