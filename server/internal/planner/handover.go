package planner

import (
	"encoding/json"
	"fmt"
	"slices"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Handover is all that a planner remembers, timers included, for the one that plans the same cluster next.
// It shares nothing that either of them changes.
type Handover struct {
	memory   string
	outcomes []*plimsollv1.Outcome
}

// Handover returns what the planner remembers now.
func (p *Planner) Handover() Handover {
	return Handover{memory: encode(memory{p.lessons, p.timers}), outcomes: slices.Clone(p.outcomes)}
}

// TakeOver replaces the planner's memory with a predecessor's. The cap on drains stays that of its own controller.
func (p *Planner) TakeOver(from Handover) error {
	var remembered memory
	if err := json.Unmarshal([]byte(from.memory), &remembered); err != nil {
		return fmt.Errorf("the last stream's timers: %w", err)
	}
	remembered.Timers.DrainLimit = p.timers.DrainLimit
	p.timers, p.outcomes = remembered.Timers, slices.Clone(from.outcomes)
	p.timers.complete()
	p.adopt(remembered.Lessons)
	return nil
}
