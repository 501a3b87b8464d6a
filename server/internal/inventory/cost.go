package inventory

import (
	"cmp"
	"math"

	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
)

// The ratios that clouds commonly charge for memory and accelerators.
const coresPerGiB, coresPerAccelerator = 0.125, 20

// tieBreak lets the smaller node win among equal prices, and among free nodes.
const tieBreak = 1e-6

// Terms are what a node of an offering costs and takes. The zones of a fixed group share theirs.
type Terms struct {
	// Cost is what one more node adds to the bill, or an estimate from its size. It is above zero.
	Cost float64
	// Uses is what it takes of each limit.
	Uses []int64
	// Spot is set if the cloud may take it back.
	Spot bool
	shape

	quote   quote
	doubted bool
	// prepaid is set for a reservation, and reserved is then its count.
	prepaid  bool
	reserved int
}

// quote is a stated price.
type quote struct {
	known bool
	// hourly is base times the settings' factor. Trusted is set if base is from the settings too.
	hourly, base float64
	trusted      bool
}

// quoteFor corrects the provider's price, which may be nil, for a node with some labels.
func (g *Group) quoteFor(offered *float64, labels map[string]string) quote {
	rule := g.Settings.PriceFor(labels)
	base := cmp.Or(rule.HourlyPrice, offered, g.Settings.HourlyPrice, g.Wire.HourlyPrice)
	if base == nil || !(*base >= 0) || math.IsInf(*base, 0) {
		return quote{}
	}
	return quote{known: true, hourly: *base * ptr.Deref(rule.Factor, 1), base: *base, trusted: base == rule.HourlyPrice || base == g.Settings.HourlyPrice}
}

// quoteUsual brings the terms of a fixed group up to date.
func (inv *Inventory) quoteUsual(g *Group) {
	var labels map[string]string
	if g.Template != nil {
		labels = g.Template.Labels()
	}
	if o, latest := g.usual, g.quoteFor(nil, labels); o.Template != g.Template || o.quote != latest {
		o.Template, o.quote, o.shape, o.Spot = g.Template, latest, inv.shapeOf(g.Template), template.IsSpot(labels)
		inv.requoted = true
	}
}

// Reserved reports whether the capacity is paid for already.
func (t *Terms) Reserved() bool { return t.prepaid }

// Quoted reports whether anyone states a price, believed or not.
func (t *Terms) Quoted() bool { return t.quote.known }

// ListPrice returns the hourly price of a node, if it is known.
func (t *Terms) ListPrice() (float64, bool) {
	if !t.quote.known || t.doubted {
		return 0, false
	}
	return t.quote.hourly, true
}

// Price returns what a node adds to the hourly bill, if that is known. A reserved one adds nothing.
func (t *Terms) Price() (float64, bool) {
	if t.prepaid {
		return 0, true
	}
	return t.ListPrice()
}

// Price returns what a node adds to the hourly bill, if it is of a group and that is known.
func (n *Node) Price() (float64, bool) {
	if n.Instance == nil {
		return 0, false
	}
	return n.Offering().Price()
}

// estimateCosts gives every offering a cost. Where a price is unknown, the node's size at the others' average rate
// stands in, which makes the cheapest choice the least wasteful one. In a catalogue the highest rate does, or
// the offerings that have no price would beat most of those that have one.
func (inv *Inventory) estimateCosts() {
	inv.requoted, inv.admitted = false, nil
	var offerings []*Offering
	for _, g := range inv.Groups {
		if offerings = append(offerings, g.usual); g.catalogue != nil {
			offerings = append(offerings, g.Offerings...)
		}
	}
	doubtPrices(offerings)
	var prices, sizes float64
	highest := map[*Group]float64{}
	for _, o := range offerings {
		if price, _ := o.Price(); price > 0 && (o.ID != "" || o.Group.catalogue == nil) {
			prices, sizes = prices+price, sizes+o.size()
			highest[o.Group] = max(highest[o.Group], price/o.size())
		}
	}
	rate := 1.0
	if prices > 0 {
		rate = prices / sizes
	}
	for _, o := range offerings {
		o.Cost = o.size() * max(rate, highest[o.Group])
		if price, known := o.Price(); known {
			o.Cost = price + o.size()*rate*tieBreak
		}
	}
	for _, g := range inv.Groups {
		if g.catalogue != nil {
			g.rankOfferings()
		}
	}
}

// shape is what a node's price depends on. Cores stands for its CPU and its memory together.
type shape struct{ cores, Accelerators float64 }

func (inv *Inventory) shapeOf(t *model.Template) shape {
	if t == nil {
		return shape{}
	}
	return shape{cores: Cores(t.Allocatable), Accelerators: inv.accelerators(t)}
}

// Cores weighs a node's CPU and memory together.
func Cores(allocatable model.Amounts) float64 {
	return float64(allocatable.Of(model.CPU))/1000 + float64(allocatable.Of(model.Memory))/(1<<30)*coresPerGiB
}

// size weighs a node in cores. It is above zero.
func (s shape) size() float64 {
	const least = 0.001
	return least + s.cores + s.Accelerators*coresPerAccelerator
}
