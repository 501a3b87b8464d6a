package model

import (
	"iter"
	"unique"
)

// Lineup finds nodes for pods, in a fixed order of preference.
//
// For each kind of pod it remembers which nodes have no room, and does not look at them again. So it
// holds only while the what-if takes room, or gives back what it took after the mark passed to Settle.
type Lineup struct {
	m *Model
	// nodes is in the lineup's order, except in a lineup of the cluster. There it is by ID, as omitted is, and order holds the IDs.
	nodes     []*Node
	ofCluster bool
	order     []int32
	omitted   []bool
	// firm is the mark before which nothing will be rolled back while the lineup is in use.
	firm       Mark
	shortlists map[shortlistKey]*shortlist
}

type shortlistKey struct{ need, devices unique.Handle[string] }

// Lineup lines the nodes up. It takes the list over.
func (m *Model) Lineup(nodes []*Node) *Lineup {
	return &Lineup{m: m, nodes: nodes, firm: m.Mark()}
}

// ClusterLineup lines up the real nodes by name, less those omitted by ID. It costs nothing to make and little to
// search. It offers no room that the what-if has made by unscheduling real pods, and holds until the cluster changes.
func (m *Model) ClusterLineup(omitted []bool) *Lineup {
	return &Lineup{m: m, nodes: m.roster.nodes, ofCluster: true, order: m.roster.ordered(), omitted: omitted, firm: m.Mark()}
}

// Append adds a node at the end of a lineup that was made from a list.
func (l *Lineup) Append(node *Node) { l.nodes = append(l.nodes, node) }

// AppendNodes appends all the lineup's nodes to a list.
func (l *Lineup) AppendNodes(list []*Node) []*Node {
	if !l.ofCluster {
		return append(list, l.nodes...)
	}
	for _, id := range l.order {
		if !l.omitted[id] {
			list = append(list, l.nodes[id])
		}
	}
	return list
}

// Settle promises that what has been done so far will not be rolled back.
func (l *Lineup) Settle() { l.firm = l.m.Mark() }

// Fitting yields the nodes that the pod fits, in order. The caller may place pods as it goes.
func (l *Lineup) Fitting(pod *Pod) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		if len(l.nodes) == 0 || l.m.Blocked(pod) {
			return
		}
		list, spread := l.shortlist(pod), pod.Class.spreadBy(l.m.zone)
		for i := list.first(pod); i < len(list.entries); i = list.next(pod, i+1) {
			switch node := list.at(i); {
			case spread != nil && spread.refuses(node):
				i = list.lastOfZone(pod, i)
			case l.m.getsAlong(pod, node) && !yield(node):
				return
			}
		}
	}
}

// Roomy yields the nodes that the pod may use and that have the room, whatever other pods are near.
func (l *Lineup) Roomy(pod *Pod) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		list := l.shortlist(pod)
		for i := list.first(pod); i < len(list.entries); i = list.next(pod, i+1) {
			if !yield(list.at(i)) {
				return
			}
		}
	}
}

func (l *Lineup) shortlist(pod *Pod) *shortlist {
	key := shortlistKey{need: pod.Need.Key}
	if pod.Class.hasDevices {
		var fresh bool
		if key.devices, fresh = l.m.resolve(pod).devices.Shape(); !fresh {
			return l.newShortlist(pod)
		}
	}
	list := l.shortlists[key]
	if list == nil {
		list = l.newShortlist(pod)
		l.shortlists = withEntry(l.shortlists, key, list)
	}
	return list
}
