package disruption

import (
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
)

// deadNodes removes the nodes that have long been unready.
func deadNodes() cause {
	const name = "dead"
	return cause{
		name: name, transient: true,
		propose: func(d *Disrupter, _ []*command) (commands []*command) {
			for _, g := range d.inventory.Groups {
				for i := 0; g.Dead > 0 && i < len(g.Nodes); i++ {
					if n := g.Nodes[i]; n.Dead && n.State == inventory.Unready {
						d.alarm.WakeAt(d.inspector.inspect(n.Node).changes)
						commands = append(commands, newCommand(name, d.alarm.Now, n.Node))
					}
				}
			}
			return commands
		},
		reason: func(c *command) *plimsollv1.Reason {
			return reason.LongUnready.With("since", reason.Time(c.targets[0].node.UnreadySince()))
		},
	}
}
