package demand

import (
	"math"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// piecesPerNode is how finely a group's headroom may be spread. Were it whole nodes, the scheduler
// would put the next pod on the empty one, and each pod would cost another node.
const piecesPerNode = 4

// groupHeadroom returns the spare room that the groups' settings ask for.
func (l *Lister) groupHeadroom() (batches []*placement.Batch) {
	for _, g := range l.inventory.Groups {
		if g.Settings.Headroom == nil || g.Template == nil {
			continue
		}
		pieces := int64(piecesPerNode)
		if g.Offerings[0].Accelerators > 0 {
			pieces = 1
		}
		piece := make(model.Amounts, len(g.Template.Room))
		for r, room := range g.Template.Room {
			piece[r] = room / pieces
		}
		piece[model.PodSlots] = 1
		most := g.Maximum()
		if g.HasCatalogue() {
			most = inventory.MostNodes
		}
		if nodes := min(g.Settings.Headroom.Of(nodesInUse(g)), most); nodes > 0 {
			batches = append(batches, &placement.Batch{
				Kind: placement.Headroom, Name: "the headroom of " + g.ID, Since: l.alarm.Now, Count: nodes * int(pieces),
				Pods: []*model.Pod{l.model.Spare(g.ID, l.model.Requests(piece))},
			})
		}
	}
	return batches
}

// nodesInUse counts the group's nodes that have pods. Those of a catalogue count by size, in nodes of its cheapest offering.
func nodesInUse(g *inventory.Group) int {
	var nodes float64
	for _, n := range g.Nodes {
		switch {
		case n.Reschedulable == 0 || n.State == inventory.Draining:
		case g.HasCatalogue():
			nodes += inventory.Cores(n.Allocatable) / max(inventory.Cores(g.Template.Allocatable), 0.1)
		default:
			nodes++
		}
	}
	return int(math.Round(nodes))
}
