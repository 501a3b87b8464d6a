package planner_test

import (
	"fmt"
	"slices"
	"testing"

	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// drawCatalogue gives the cluster a catalogue whose cloud often picks alternatives, and now and then a fixed group beside it.
func (c *rudeCluster) drawCatalogue() {
	g := pt.Group{ID: "shop", Nodes: 3, Min: c.random.Int32N(3), Astray: pick(c.random, 0, 0.5, 1)}
	g.Offerings = slices.Concat(
		pt.Offering{Type: "m", Price: 0.05}.Sizes(threeZones, 4, 2, 16), pt.Offering{Type: "n", Price: 0.05}.Sizes(threeZones, 4),
		pt.Offering{Type: "g", Price: 0.5, Resources: map[string]string{pt.GPU: "2"}}.Sizes([]string{"c"}, 4))
	for _, family := range []string{"s", "t", "u"}[:c.random.IntN(4)] {
		g.Offerings = append(g.Offerings, pt.Offering{Type: family, Price: 0.02 + 0.004*c.random.Float64(), Spot: true}.Sizes(threeZones, 4, 8)...)
	}
	if c.oneIn(3) {
		g.Offerings = append(g.Offerings, pt.Offering{Type: "r", Price: 0.04, Reserved: 2}.Sizes(zoneA, 4)...)
	}
	c.addGroup(g)
	if c.oneIn(2) {
		c.addGroup(pt.Group{ID: "fast", Zone: "b", Price: 0.3, Labels: map[string]string{"disk": "fast"}, Late: []string{"disk"}})
	}
}

// upsetMarket has some offerings run out or leave the catalogue for a while, or has spot prices move.
func (c *rudeCluster) upsetMarket() {
	like := pick(c.random, c.groups[0].Offerings...)
	hit := pick(c.random,
		func(o *pt.Offering) bool { return o.Type == like.Type },
		func(o *pt.Offering) bool { return o.Zone == like.Zone && o.Spot == like.Spot },
		func(o *pt.Offering) bool { return o.Spot })
	fault, dropped, factor := pick(c.random, pt.Refuses, pt.StockOut, pt.Healthy), c.oneIn(4), pick(c.random, 1, 0.8, 1.3)
	c.EditOfferings("shop", func(o *pt.Offering) {
		if hit(o) {
			o.Fault, o.Dropped = fault, dropped
		}
		if hit(o) && o.Spot {
			o.Price *= factor
		}
	})
	lasts := pick(c.random, minute, 8*minute, 20*minute)
	c.later(lasts, func() {
		c.EditOfferings("shop", func(o *pt.Offering) {
			if hit(o) {
				o.Fault, o.Dropped = pt.Healthy, false
			}
		})
	})
}

func TestRudeClusterWithACatalogueNeitherStallsNorHoards(t *testing.T) {
	t.Parallel()
	for seed := range *clusters {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := newRudeClusterOf(t, seed, (*rudeCluster).drawCatalogue)
			replaceDrifted(c.World)
			repairDeadlocks(c.World)
			for range 5 {
				c.upsetMarket()
				c.services = append(c.services, c.deploy(pt.App{Selector: map[string]string{pt.CapacityType: pick(c.random, "spot", "on-demand")}}))
				c.play(3)
				pick(c.random, c.makeDue, c.expire, func() {}, func() {})()
			}
			c.comeToRest()
			c.WantNone("pods whose work was lost", c.Lost)
			c.wantNoneLeftDue()
		})
	}
}
