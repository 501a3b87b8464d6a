package planner_test

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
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

func TestRudeClusterWithNodesToReplaceNeitherStallsNorHoards(t *testing.T) {
	t.Parallel()
	for seed := range *clusters {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := newRudeCluster(t, seed)
			replaceDrifted(c.World)
			c.Configure(func(s *config.Planning) {
				s.Removal.Repair = []config.Repair{{Condition: "KernelDeadlock", Status: "True", After: metav1.Duration{Duration: 5 * minute}}}
			})
			for range 4 {
				c.play(4)
				c.makeDue()
			}
			c.comeToRest()
			c.WantNone("pods whose work was lost", c.Lost)
		})
	}
}
