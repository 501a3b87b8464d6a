package planner_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// submit adds a gang, or a request whose pods come once it is met, or may never. It returns the key of a request.
func (c *rudeCluster) submit() string {
	c.serial++
	name, pods := fmt.Sprint("batch", c.serial), 2+c.random.IntN(5)
	app := pt.App{Name: name, Replicas: pods, CPU: pick(c.random, "1", "3"), Runs: pick(c.random, minute, 15*minute), Apart: pick(c.random, "", pt.Host)}
	switch c.random.IntN(4) {
	case 0:
		app.Gang = pods
		c.Deploy(app)
		return ""
	case 1:
		app.Gang, app.Runs = 1+c.random.IntN(pods), 0
		c.Deploy(app)
		c.services = append(c.services, name)
		return ""
	}
	c.Request(name, atomicClass, app)
	var admit func()
	admit = func() {
		if c.Answer(pt.RequestKey(name)).GetState() == plimsollv1.CapacityState_CAPACITY_STATE_MET {
			c.Deploy(consuming(name, app))
		} else {
			c.later(20*second, admit)
		}
	}
	if !c.oneIn(3) {
		c.later(second, admit)
	}
	c.unsettled(mostBoots*c.boot + 10*minute)
	return pt.RequestKey(name)
}

func TestRudeClusterWithGangsAndRequestsNeitherStallsNorHoards(t *testing.T) {
	t.Parallel()
	for seed := range *clusters {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			fixed := seed%2 == 0
			draw := (*rudeCluster).drawCatalogue
			if fixed {
				draw = (*rudeCluster).drawGroups
			}
			c := newRudeClusterOf(t, seed, draw)
			// No cluster has the nodes for this one, so any that came for it would be left empty.
			c.Request("hopeless", atomicClass, pt.App{Name: "hopeless", Replicas: 3, CPU: "3"}, pt.App{Name: "huge", Replicas: 1, CPU: "99"})
			var requests []string
			for range 6 {
				if !fixed {
					c.upsetMarket()
				}
				if key := c.submit(); key != "" {
					requests = append(requests, key)
				}
				c.play(2)
			}
			c.comeToRest()
			c.WantNone("pods whose work was lost", c.Lost)
			for _, key := range requests {
				if state := c.Answer(key).GetState(); state != plimsollv1.CapacityState_CAPACITY_STATE_EXPIRED {
					t.Errorf("%s is %s, want it provisioned and long over", key, state)
				}
			}
		})
	}
}

func TestGangsAndRequestsArePlannedAlikeAfterARebuild(t *testing.T) {
	eachSeries(t, func(t *testing.T, seed int) {
		c := newRudeCluster(t, seed)
		for _, g := range c.groups {
			c.EditGroup(g.ID, func(g *pt.Group) { g.Max = 4 })
		}
		c.Patience = 0
		c.OnPlan = func() {
			if c.Plans%5 != 0 {
				return
			}
			snapshot := proto.CloneOf(c.Planner.Snapshot())
			slices.Reverse(snapshot.GetCluster().GetPodClasses())
			slices.Reverse(snapshot.GetCluster().GetPods())
			slices.Reverse(snapshot.GetCluster().GetWorkloads())
			// The snapshot has the layouts that the last pass left, so it stands for the next.
			rebuilt := replay(t, snapshot).Settle(c.Now)
			c.Replan()
			wantSameText(t, "the answers", fmt.Sprint(rebuilt.GetCapacityStatuses()), fmt.Sprint(c.Plan.GetCapacityStatuses()))
		}
		for range 12 {
			c.submit()
			c.Run(pick(c.random, 0, 20*second, 2*minute))
		}
	})
}
