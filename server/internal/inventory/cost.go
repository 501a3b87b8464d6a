package inventory

import (
	"cmp"
	"math"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// The ratios that clouds commonly charge for memory and accelerators.
const coresPerGiB, coresPerAccelerator = 0.125, 20

// estimateCosts gives every group a cost. Where a price is unknown, the node's size at the others'
// average rate stands in, which makes the cheapest choice the least wasteful one.
func (inv *Inventory) estimateCosts() {
	shapes := make([]shape, len(inv.Groups))
	for i, g := range inv.Groups {
		shapes[i] = inv.shapeOf(g)
	}
	doubtPrices(inv.Groups, shapes)
	var prices, sizes float64
	for i, g := range inv.Groups {
		g.Cost = shapes[i].size()
		g.Accelerators = shapes[i].accelerators
		if price, known := g.Price(); known && price > 0 {
			prices, sizes = prices+price, sizes+g.Cost
		}
	}
	rate := 1.0
	if prices > 0 {
		rate = prices / sizes
	}
	// Among equal prices, and among free nodes, the smaller node wins.
	const tieBreak = 1e-6
	for _, g := range inv.Groups {
		g.Cost *= rate
		if price, known := g.Price(); known {
			g.Cost = price + g.Cost*tieBreak
		}
	}
}

// shape is what a node's price depends on. Cores stands for its CPU and its memory together.
type shape struct{ cores, accelerators float64 }

func (inv *Inventory) shapeOf(g *Group) shape {
	if g.Template == nil {
		return shape{}
	}
	allocatable := g.Template.Allocatable
	return shape{
		cores:        float64(allocatable.Of(model.CPU))/1000 + float64(allocatable.Of(model.Memory))/(1<<30)*coresPerGiB,
		accelerators: inv.accelerators(g),
	}
}

// size weighs a node in cores. It is above zero.
func (s shape) size() float64 {
	const least = 0.001
	return least + s.cores + s.accelerators*coresPerAccelerator
}

// Price returns the hourly price of a node, if it is known.
func (g *Group) Price() (float64, bool) {
	if g == nil || g.doubtedPrice != nil {
		return 0, false
	}
	price := cmp.Or(g.Settings.HourlyPrice, g.Wire.HourlyPrice)
	if price == nil || !(*price >= 0) || math.IsInf(*price, 0) {
		return 0, false
	}
	return *price, true
}
