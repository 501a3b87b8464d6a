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
	m     *Model
	nodes []*Node
	// firm is the mark before which nothing will be rolled back while the lineup is in use.
	firm       Mark
	shortlists map[shortlistKey]*shortlist
}

type shortlistKey struct{ need, devices unique.Handle[string] }

// shortlist is the nodes that may have room, among the first examined nodes of the lineup.
type shortlist struct {
	nodes    []*Node
	examined int
}

// Lineup lines the nodes up. It takes the list over.
func (m *Model) Lineup(nodes []*Node) *Lineup {
	return &Lineup{m: m, nodes: nodes, firm: m.Mark()}
}

// Append adds a node at the end.
func (l *Lineup) Append(node *Node) { l.nodes = append(l.nodes, node) }

// Nodes returns all the nodes.
func (l *Lineup) Nodes() []*Node { return l.nodes }

// Settle promises that what has been done so far will not be rolled back.
func (l *Lineup) Settle() { l.firm = l.m.Mark() }

// Fitting yields the nodes that the pod fits, in order. The caller may place pods as it goes.
func (l *Lineup) Fitting(pod *Pod) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		if len(l.nodes) == 0 || l.m.Blocked(pod) {
			return
		}
		for node := range l.Roomy(pod) {
			if l.m.getsAlong(pod, node) && !yield(node) {
				return
			}
		}
	}
}

// Roomy yields the nodes that the pod may use and that have the room, whatever other pods are near.
func (l *Lineup) Roomy(pod *Pod) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		list := l.shortlist(pod)
		for i := 0; i < len(list.nodes) || l.extend(list, pod); {
			node := list.nodes[i]
			switch {
			case l.m.hasRoom(pod, node):
				if !yield(node) {
					return
				}
				i++
			case node.touched <= l.firm:
				copy(list.nodes[1:], list.nodes[:i])
				list.nodes = list.nodes[1:]
			default:
				i++
			}
		}
	}
}

// extend adds the next node that has room, or may have it again after a rollback.
func (l *Lineup) extend(list *shortlist, pod *Pod) bool {
	for list.examined < len(l.nodes) {
		node := l.nodes[list.examined]
		list.examined++
		if node.touched > l.firm || l.m.hasRoom(pod, node) {
			list.nodes = append(list.nodes, node)
			return true
		}
	}
	return false
}

func (l *Lineup) shortlist(pod *Pod) *shortlist {
	key := shortlistKey{need: pod.Need.Key}
	if pod.Class.hasDevices {
		var fresh bool
		if key.devices, fresh = l.m.resolve(pod).devices.Shape(); !fresh {
			return &shortlist{}
		}
	}
	list := l.shortlists[key]
	if list == nil {
		if l.shortlists == nil {
			l.shortlists = map[shortlistKey]*shortlist{}
		}
		list = &shortlist{}
		l.shortlists[key] = list
	}
	return list
}
