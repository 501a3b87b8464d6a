package provision

import (
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// provideOnLikelyPlatforms orders for the pods that may not start on some of the offerings, from the others.
// A pod with no selector fits a Windows or an Arm node, and the lower price is no reason to try it there.
func (o *Order) provideOnLikelyPlatforms(batches []*placement.Batch, offered []*inventory.Offering) {
	var doubts []model.Doubt
	byDoubt := map[model.Doubt][]*placement.Batch{}
	for _, b := range batches {
		if b.Left() == 0 {
			continue
		}
		if doubt := o.model.PlatformDoubt(b.Rest()[0]); doubt != (model.Doubt{}) {
			if byDoubt[doubt] == nil {
				doubts = append(doubts, doubt)
			}
			byDoubt[doubt] = append(byDoubt[doubt], b)
		}
	}
	for _, doubt := range doubts {
		o.provideFrom(byDoubt[doubt], beyondDoubt(offered, doubt))
	}
}

// beyondDoubt leaves out the offerings of doubted platforms, but for those that the user has ranked above all others.
func beyondDoubt(offered []*inventory.Offering, doubt model.Doubt) []*inventory.Offering {
	highest := math.MinInt
	for _, offering := range offered {
		if !doubt.Covers(offering.Template) {
			highest = max(highest, int(offering.Group.Priority()))
		}
	}
	return slices.DeleteFunc(slices.Clone(offered), func(offering *inventory.Offering) bool {
		return doubt.Covers(offering.Template) && int(offering.Group.Priority()) <= highest
	})
}
