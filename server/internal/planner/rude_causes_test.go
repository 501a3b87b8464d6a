package planner_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// makeDue gives one node, or all of a group's, a cause to be replaced.
func (c *rudeCluster) makeDue() {
	cause := pick(c.random,
		func(node string) { c.RequestReplacement(node) },
		func(node string) { c.Drift(node) },
		func(node string) { c.GiveNotice(node, 48*hour) },
		func(node string) { c.SetCondition(node, "KernelDeadlock", "True") },
		func(node string) {
			c.GiveNotice(node, 2*minute)
			c.later(2*minute, func() { c.ReclaimSpot(node, 0, false) })
		})
	nodes := pick(c.random, []string{c.anyNode()}, c.nodesOfAGroup())
	for _, node := range slices.DeleteFunc(nodes, func(name string) bool { return name == "" }) {
		cause(node)
	}
	c.unsettled(10 * minute)
}

// expire has the nodes that a group started with reach their age soon. Later ones do not before the test ends.
func (c *rudeCluster) expire() {
	const soon = 30 * minute
	c.ConfigureGroups(config.Group{Match: pick(c.random, c.groups...).ID, MaxAge: &metav1.Duration{Duration: c.Now.Add(soon).Sub(pt.LongAgo)}})
	c.unsettled(soon + 10*minute)
}

// failPreferred has a group outrank the others and be out of stock for a while, so that nodes come to move back to it.
func (c *rudeCluster) failPreferred() {
	id := c.groups[0].ID
	c.ConfigureGroups(config.Group{Match: id, Priority: new(int32(1))})
	c.EditGroup(id, func(g *pt.Group) { g.Fault = pt.StockOut })
	c.After(4*minute, func() { c.EditGroup(id, func(g *pt.Group) { g.Fault = pt.Healthy }) })
	c.services = append(c.services, c.deploy(pt.App{Apart: pt.Host}))
	c.unsettled(hour)
}

// deploySurging adds pods that no eviction alone can move.
func (c *rudeCluster) deploySurging() {
	app := pt.App{Annotations: surging("true"), MaxUnavailable: new(0), StartUp: pick(c.random, 0, 20*second), Apart: pick(c.random, "", pt.Host)}
	c.services = append(c.services, c.deploy(app))
}

func repairDeadlocks(w *pt.World) {
	w.Configure(func(s *config.Planning) {
		s.Removal.Repair = []config.Repair{{Condition: "KernelDeadlock", Status: "True", After: metav1.Duration{Duration: 5 * minute}}}
	})
}

// wantNoneLeftDue allows only the nodes that a brake or one of their pods keeps.
func (c *rudeCluster) wantNoneLeftDue() {
	keeps := []*reason.Kind{reason.TooManyToRepair, reason.DisruptionBudget, reason.ReplacementPutOff}
	var left []string
	for _, node := range c.Report().GetNodes() {
		if node.GetCause() != nil && !slices.ContainsFunc(keeps, func(kind *reason.Kind) bool { return kind.Is(node.GetReason()) }) {
			left = append(left, node.GetName())
		}
	}
	c.WantNone("nodes that are still due", left)
}

func TestRudeClusterWithNodesToReplaceNeitherStallsNorHoards(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	played := map[string]int{}
	t.Cleanup(func() { t.Logf("drains by cause, and surges: %v", played) })
	for seed := range *clusters {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := newRudeCluster(t, seed)
			replaceDrifted(c.World)
			repairDeadlocks(c.World)
			if c.oneIn(3) {
				budgets := []string{config.OverrideDisruptionBudget}
				overrideAtDeadline(c.World, config.DeadlineOverride{Cause: config.CauseAge, Override: budgets}, config.DeadlineOverride{Cause: config.CauseInterruption, Override: budgets})
			}
			c.deploySurging()
			for range 4 {
				c.play(4)
				c.makeDue()
				pick(c.random, c.expire, c.failPreferred, c.deploySurging, func() {})()
			}
			c.comeToRest()
			c.WantNone("pods whose work was lost", c.Lost)
			c.wantNoneLeftDue()
			mu.Lock()
			defer mu.Unlock()
			played["surges"] += c.Surges
			for _, drain := range c.Drains {
				played[drain.Code]++
			}
		})
	}
}
