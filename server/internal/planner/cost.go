package planner

import "github.com/plimsoll-autoscaler/plimsoll/server/internal/model"

// The ratios that clouds commonly charge for memory and accelerators.
const coresPerGiB, coresPerAccelerator = 0.125, 20

// estimateCosts gives every group a cost. Where a price is unknown, the node's size at the others'
// average rate stands in, which makes the cheapest choice the least wasteful one.
func (p *Planner) estimateCosts() {
	shapes := make([]shape, len(p.groups))
	for i, g := range p.groups {
		shapes[i] = p.shapeOf(g)
	}
	doubtPrices(p.groups, shapes)
	var prices, sizes float64
	for i, g := range p.groups {
		g.cost = shapes[i].size()
		if price, known := g.price(); known && price > 0 {
			prices, sizes = prices+price, sizes+g.cost
		}
	}
	rate := 1.0
	if prices > 0 {
		rate = prices / sizes
	}
	// Among equal prices, and among free nodes, the smaller node wins.
	const tieBreak = 1e-6
	for _, g := range p.groups {
		g.cost *= rate
		if price, known := g.price(); known {
			g.cost = price + g.cost*tieBreak
		}
	}
}

// shape is what a node's price depends on. Cores stands for its CPU and its memory together.
type shape struct{ cores, accelerators float64 }

func (p *Planner) shapeOf(g *group) shape {
	if g.template == nil {
		return shape{}
	}
	allocatable := g.template.Allocatable
	return shape{
		cores:        float64(allocatable.Of(model.CPU))/1000 + float64(allocatable.Of(model.Memory))/(1<<30)*coresPerGiB,
		accelerators: p.accelerators(g),
	}
}

// size weighs a node in cores. It is above zero.
func (s shape) size() float64 {
	const least = 0.001
	return least + s.cores + s.accelerators*coresPerAccelerator
}
