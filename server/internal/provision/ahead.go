package provision

import (
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
)

// Await keeps a group's nodes on their way from being cancelled, although no pod is meant for them.
func (s *Supply) Await(g *inventory.Group) { s.groups[g.Index].wanted = true }
