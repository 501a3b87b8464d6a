package provision

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// replacingNode is a node that is ordered to take over from others.
type replacingNode struct {
	*model.Node
	leeway float64
}

// Replacing notes nodes that a removal has added to the pass's order, and how much more each may cost than planned.
func (s *Supply) Replacing(nodes []*model.Node, leeway float64) {
	for _, node := range nodes {
		s.replacing = append(s.replacing, replacingNode{node, leeway})
	}
}

// purchase is one node to launch.
type purchase struct {
	node *model.Node
	// choices are the offerings that would do, the best first.
	choices []*inventory.Offering
}

// launches says what a group with a catalogue grows by. Nodes with the same choices make one launch.
func (p *Provisioner) launches(s *Supply, g *inventory.Group, batches []*placement.Batch) []*plimsollv1.Launch {
	if !g.HasCatalogue() || s.Growth.Counts[g.Index] <= 0 {
		return nil
	}
	left, chooser := s.Growth.Launches(g), p.newChooser(s, g, batches)
	var purchases []*purchase
	add := func(node *model.Node, leeway float64) {
		if planned := p.inventory.OfferingOf(node); left[planned] > 0 {
			left[planned]--
			purchases = append(purchases, &purchase{node, chooser.choices(planned, node, leeway)})
		}
	}
	for _, node := range s.Ordered {
		add(node, math.Inf(1))
	}
	for _, node := range s.replacing {
		add(node.Node, node.leeway)
	}
	p.spreadSpot(purchases)

	byChoices := map[string]*plimsollv1.Launch{}
	launch := func(count int, choices ...*inventory.Offering) {
		ids := make([]string, len(choices))
		for i, o := range choices {
			ids[i] = o.ID
		}
		key := strings.Join(ids, "\x00")
		byChoices[key] = &plimsollv1.Launch{Count: byChoices[key].GetCount() + wire.Int32(count), OfferingIds: ids}
	}
	for _, each := range purchases {
		launch(1, each.choices...)
	}
	// The rest is for a minimum or a trial.
	for o, count := range left {
		if count > 0 {
			launch(count, o)
		}
	}
	return slices.SortedFunc(maps.Values(byChoices), func(a, b *plimsollv1.Launch) int {
		return cmp.Or(cmp.Compare(b.GetCount(), a.GetCount()), slices.Compare(a.GetOfferingIds(), b.GetOfferingIds()))
	})
}
