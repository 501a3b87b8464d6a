package model

import (
	"slices"
	"strings"
)

// roster numbers the real nodes and orders them by name. Its lists are dense, so going through them
// costs little however large the cluster, where each look at a node is a cache miss.
type roster struct {
	// nodes and outlines are by ID.
	nodes    []*Node
	outlines []outline
	// order holds the IDs of the nodes that are there, by name, and sorted those nodes once they are asked for.
	order  []int32
	sorted []*Node
	// arrivals and departures are what order has yet to take in.
	arrivals   []*Node
	departures bool
	// An ID is free again only once it is out of order.
	forgotten, free []int32
}

// outline is enough of a real node, as it is without any what-if, to rule it out for most pods that it has no room for.
type outline struct {
	room
	zone domain
	// present is set while the node has a Wire, and listed while it is in the order.
	present, listed bool
	hasDevices      bool
}

// room is free or wanted CPU and memory. Rounding keeps the order of two amounts, so it never rules out a node that fits.
type room struct{ cpu, memory float32 }

func roomOf(amounts Amounts) room {
	return room{float32(max(amounts.Of(CPU), 0)), float32(max(amounts.Of(Memory), 0))}
}

func (r room) holds(wanted room) bool { return r.cpu >= wanted.cpu && r.memory >= wanted.memory }

// ByName orders real nodes.
func ByName(a, b *Node) int { return strings.Compare(a.Name, b.Name) }

func (r *roster) enter(node *Node) {
	if last := len(r.free) - 1; last >= 0 {
		node.ID, r.free = r.free[last], r.free[:last]
	} else {
		node.ID, r.nodes, r.outlines = int32(len(r.nodes)), append(r.nodes, nil), append(r.outlines, outline{})
	}
	r.nodes[node.ID], r.outlines[node.ID] = node, outline{}
}

func (r *roster) forget(node *Node) { r.forgotten = append(r.forgotten, node.ID) }

// redraw follows any change to a node but for its room.
func (m *Model) redraw(node *Node) {
	r := &m.roster
	o, present := &r.outlines[node.ID], node.Wire != nil
	if present {
		o.zone, o.hasDevices = m.zone.domainOf(node), node.Devices != nil
	}
	if present && !o.present {
		r.arrivals = append(r.arrivals, node)
	}
	r.departures = r.departures || (o.present && !present)
	o.present = present
}

func (r *roster) noteRoom(node *Node) { r.outlines[node.ID].room = roomOf(node.Free) }

// ordered brings the order up to date, in place.
func (r *roster) ordered() []int32 {
	if r.departures {
		r.order = slices.DeleteFunc(r.order, func(id int32) bool {
			o := &r.outlines[id]
			if !o.present {
				o.listed = false
			}
			return !o.present
		})
		r.departures, r.sorted = false, nil
	}
	if len(r.arrivals) > 0 {
		r.mergeArrivals()
		r.arrivals, r.sorted = nil, nil
	}
	for _, id := range r.forgotten {
		r.nodes[id] = nil
	}
	r.free, r.forgotten = append(r.free, r.forgotten...), nil
	return r.order
}

func (r *roster) mergeArrivals() {
	var fresh []*Node
	for _, node := range r.arrivals {
		// A node may have left again, or have come back before it was taken out.
		if o := &r.outlines[node.ID]; o.present && !o.listed {
			o.listed, fresh = true, append(fresh, node)
		}
	}
	slices.SortFunc(fresh, ByName)
	end := len(r.order)
	r.order = append(r.order, make([]int32, len(fresh))...)
	for i, node := range slices.Backward(fresh) {
		at, _ := slices.BinarySearchFunc(r.order[:end], node, func(id int32, node *Node) int { return ByName(r.nodes[id], node) })
		copy(r.order[at+i+1:], r.order[at:end])
		r.order[at+i], end = node.ID, at
	}
}

// Nodes returns the real nodes, ordered by name. The caller must not change the list.
func (m *Model) Nodes() []*Node {
	r := &m.roster
	if order := r.ordered(); r.sorted == nil {
		r.sorted = make([]*Node, len(order))
		for i, id := range order {
			r.sorted[i] = r.nodes[id]
		}
	}
	return r.sorted
}

// NodeIDs returns a number that every real node's ID is below.
func (m *Model) NodeIDs() int { return len(m.roster.nodes) }
