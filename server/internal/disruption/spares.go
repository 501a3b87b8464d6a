package disruption

import "github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"

// spares is how many nodes each group can still lose in a search. A node that takes no pods counts
// towards its group's minimum for the provider, but is no stand-in for one that does.
type spares []spare

type spare struct {
	// all is the nodes above the minimum, and unusable the nodes that stay so far and take no pods.
	all, unusable int
}

func sparesOf(groups []*inventory.Group) spares {
	s := make(spares, len(groups))
	for _, g := range groups {
		s[g.Index].all = g.Spare
		// With no minimum to keep, there is nothing to stand in for.
		for i := 0; g.Minimum() > 0 && g.States[inventory.Unready] > 0 && i < len(g.Nodes); i++ {
			if n := g.Nodes[i]; n.State == inventory.Unready && !n.Dead {
				s[g.Index].unusable++
			}
		}
	}
	return s
}

func (s spares) noteClosed(g *inventory.Group) {
	if g.Minimum() > 0 {
		s[g.Index].unusable++
	}
}

func (s spares) allows(x *candidate) bool {
	left := s[x.group.Index]
	return left.all > 0 && (x.closed || left.all > left.unusable)
}

func (s spares) take(x *candidate) {
	left := &s[x.group.Index]
	left.all--
	if x.closed && left.unusable > 0 {
		left.unusable--
	}
}
