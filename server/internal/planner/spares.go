package planner

import "slices"

// spares is how many nodes each group can still lose in a search. A node that takes no pods counts
// towards its group's minimum for the provider, but is no stand-in for one that does.
type spares []spare

type spare struct {
	// all is the nodes above the minimum, and unusable the nodes that stay so far and take no pods.
	all, unusable int
}

func sparesOf(groups []*group) spares {
	s := make(spares, len(groups))
	for _, g := range groups {
		s[g.index].all = g.spare
		// With no minimum to keep, there is nothing to stand in for.
		for i := 0; g.minimum() > 0 && g.states[unready] > 0 && i < len(g.members); i++ {
			if m := g.members[i]; m.state == unready && !m.dead {
				s[g.index].unusable++
			}
		}
	}
	return s
}

func (s spares) clone() spares { return slices.Clone(s) }

func (s spares) noteClosed(g *group) {
	if g.minimum() > 0 {
		s[g.index].unusable++
	}
}

func (s spares) allows(x *prospect) bool {
	left := s[x.group.index]
	return left.all > 0 && (x.closed || left.all > left.unusable)
}

func (s spares) take(x *prospect) {
	left := &s[x.group.index]
	if left.all--; x.closed && left.unusable > 0 {
		left.unusable--
	}
}
