package inventory

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// nodeSet is the nodes that are counted together: those of one group, or the unmanaged ones.
type nodeSet struct {
	// group is nil for the unmanaged ones.
	group *Group
	// nodes is ordered by name once counted. Until then it may hold some that have moved or left.
	nodes []*Node
	// stale is set while the set needs counting, and unsorted if it has taken in a node since the last count.
	stale, unsorted bool
	counts          int
	// outgoing are the nodes that are interrupted, draining or leaving.
	outgoing []*Node
	unready  int
	// alarm has the time of the last count, and rings when time alone may change what was found then.
	alarm timing.Alarm
}

func (s *nodeSet) due(now time.Time) bool {
	return s.stale || (!s.alarm.Next.IsZero() && !s.alarm.Next.After(now))
}

// restart brings the list up to date and clears the alarm, which the count that follows sets again.
func (s *nodeSet) restart(now time.Time) {
	s.nodes = slices.DeleteFunc(s.nodes, func(n *Node) bool { return n.set != s })
	if s.unsorted {
		slices.SortFunc(s.nodes, compareNodes)
	}
	s.stale, s.unsorted = false, false
	s.counts++
	s.alarm = timing.Alarm{Now: now}
}

// take moves a node here, and has both this set and its last counted again.
func (s *nodeSet) take(n *Node) {
	s.stale = true
	if n.set == s {
		return
	}
	if n.set != nil {
		n.set.stale = true
	}
	n.set = s
	s.nodes = append(s.nodes, n)
	s.unsorted = true
}

// Stamp tells, without a look at a node, whether its state may have changed.
type Stamp struct {
	set    *nodeSet
	counts int
}

func (n *Node) Stamp() Stamp { return Stamp{n.set, n.set.counts} }

func (g *Group) Stamp() Stamp { return Stamp{&g.set, g.set.counts} }

// Current is true until the node's group is counted again.
func (s Stamp) Current() bool { return s.set != nil && !s.set.stale && s.set.counts == s.counts }
