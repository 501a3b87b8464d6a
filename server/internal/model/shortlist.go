package model

// shortlist is the nodes that may have room for one kind of pod, among the first examined nodes of a lineup.
type shortlist struct {
	lineup   *Lineup
	entries  []shortlisted
	examined int
	// full counts the leading entries that have no room until a rollback, or until the model's count of freed nodes passes freed.
	full, freed int
	// wanted and wantsOwnDevices are what a node's outline must offer.
	wanted          room
	wantsOwnDevices bool
}

type shortlisted struct {
	// index is the node's among the lineup's nodes.
	index int32
	zone  domain
}

func (l *Lineup) newShortlist(pod *Pod) *shortlist {
	var backing [builtInResources]int64
	wanted := Amounts(backing[:])
	wanted.Add(pod.Need.Requests, 1)
	return &shortlist{lineup: l, wanted: roomOf(wanted), wantsOwnDevices: l.m.outOfReach(pod, nil)}
}

func (s *shortlist) at(i int) *Node { return s.lineup.nodes[s.entries[i].index] }

// first is next from the start. It remembers a long run of nodes that the what-if has filled, or an order
// that is made node by node would look at all of its nodes again for each.
func (s *shortlist) first(pod *Pod) int {
	const longRun = 32
	m := s.lineup.m
	if s.freed != m.freed {
		s.full, s.freed = 0, m.freed
	}
	i := s.next(pod, s.full)
	if i-s.full >= longRun {
		s.full = i
		m.onRollback(func() { s.full = 0 })
	}
	return i
}

// next returns the first position from i on whose node has room, or the list's length.
// It drops the nodes on the way that no rollback can give room again.
func (s *shortlist) next(pod *Pod, i int) int {
	kept := i
	for ; i < len(s.entries) || s.extend(pod); i++ {
		node := s.at(i)
		if s.lineup.m.hasRoom(pod, node) {
			break
		}
		if node.touched > s.lineup.firm {
			s.entries[kept] = s.entries[i]
			kept++
		}
	}
	if kept < i {
		s.cut(kept, i)
	}
	return kept
}

// cut takes some entries out, by moving the fewer of those before and those after.
func (s *shortlist) cut(from, to int) {
	if from < len(s.entries)-to {
		copy(s.entries[to-from:], s.entries[:from])
		s.entries = s.entries[to-from:]
	} else {
		s.entries = append(s.entries[:from], s.entries[to:]...)
	}
}

// lastOfZone returns where a run of nodes in one zone ends. Nodes are often named after their groups, and so
// lined up by zone: a pod that a zone refuses would otherwise ask each node of a group in turn.
func (s *shortlist) lastOfZone(pod *Pod, i int) int {
	zone := s.entries[i].zone
	for (i+1 < len(s.entries) || s.extend(pod)) && s.entries[i+1].zone == zone {
		s.lineup.m.meter.Spend(1)
		i++
	}
	return i
}

// extend adds the next node that may have room, now or after a rollback.
func (s *shortlist) extend(pod *Pod) bool {
	l := s.lineup
	if l.ofCluster {
		return s.extendByOutline()
	}
	for s.examined < len(l.nodes) {
		node := l.nodes[s.examined]
		s.examined++
		if node.touched > l.firm || l.m.hasRoom(pod, node) {
			s.entries = append(grown(s.entries), shortlisted{int32(s.examined - 1), l.m.zone.domainOf(node)})
			return true
		}
	}
	return false
}

func (s *shortlist) extendByOutline() bool {
	l := s.lineup
	outlines := l.m.roster.outlines
	for i, id := range l.order[s.examined:] {
		if o := &outlines[id]; o.holds(s.wanted) && (o.hasDevices || !s.wantsOwnDevices) && !l.omitted[id] {
			s.entries, s.examined = append(grown(s.entries), shortlisted{id, o.zone}), s.examined+i+1
			return true
		}
	}
	s.examined = len(l.order)
	return false
}
