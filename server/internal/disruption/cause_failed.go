package disruption

import plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"

// failedInstances deletes the instances that failed, and those that never registered.
func failedInstances() cause {
	return cause{
		name: "failed", transient: true,
		propose: func(d *Disrupter, _ []*command) (commands []*command) {
			for _, g := range d.inventory.Groups {
				for _, listed := range g.Failed {
					commands = append(commands, &command{instance: listed})
				}
			}
			return commands
		},
		reason: func(c *command) *plimsollv1.Reason { return c.instance.FailureReason() },
	}
}
