package demand

import (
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
		inUse := 0
		for _, n := range g.Nodes {
			if n.Reschedulable > 0 && n.State != inventory.Draining {
				inUse++
			}
		}
		pieces := int64(piecesPerNode)
		if g.Accelerators > 0 {
			pieces = 1
		}
		piece := make(model.Amounts, len(g.Template.Room))
		for r, room := range g.Template.Room {
			piece[r] = room / pieces
		}
		piece[model.PodSlots] = 1
		if nodes := min(g.Settings.Headroom.Of(inUse), g.Maximum()); nodes > 0 {
			batches = append(batches, &placement.Batch{
				Kind: placement.Headroom, Name: "the headroom of " + g.ID, Since: l.alarm.Now, Count: nodes * int(pieces),
				Pods: []*model.Pod{l.model.Spare(g.ID, l.model.Requests(piece))},
			})
		}
	}
	return batches
}
