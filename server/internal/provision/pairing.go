package provision

import (
	"iter"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// pairingEffort bounds the pairs of a node and a layout that are tried after those of the same offering.
const pairingEffort = 2_000_000

// offeringOf returns what a node is, real or added.
func (p *Provisioner) offeringOf(node *model.Node) *inventory.Offering {
	if node.Wire != nil {
		return p.inventory.Node(node).Offering()
	}
	return p.inventory.OfferingOf(node)
}

// pairing matches the empty nodes of a catalogue with its layouts. The cloud may have given alternatives, so it is a
// bipartite matching, which starts from the nodes that are as planned.
type pairing struct {
	model *model.Model
	// nodes says what each node is, and planned what each layout was made for. Contents is by layout.
	nodes, planned []*inventory.Offering
	contents       []contents
	// layoutOf is by node, and is -1 for a node that has none. Visited holds the layout for which a node was last tried.
	layoutOf, visited []int
	effort            int
}

// pairByOffering is pairLayouts for a group with a catalogue.
func (p *Provisioner) pairByOffering(g *inventory.Group, nodes []*model.Node, byKey map[uint64][]*placement.Batch) iter.Seq2[*model.Node, []stored.PodCount] {
	order := p.orders[g.ID]
	if len(order.Offerings) != len(order.Layouts) {
		return pairLayouts(nodes, order)
	}
	m := pairing{model: p.model, layoutOf: slices.Repeat([]int{-1}, len(nodes)), visited: slices.Repeat([]int{-1}, len(nodes)), effort: pairingEffort}
	free := map[string][]int{}
	for i, node := range nodes {
		m.nodes = append(m.nodes, p.offeringOf(node))
		free[m.nodes[i].ID] = append(free[m.nodes[i].ID], i)
	}
	var unpaired []int
	for l, id := range slices.Backward(order.Offerings) {
		if like := free[id]; len(like) > 0 {
			m.layoutOf[like[len(like)-1]], free[id] = l, like[:len(like)-1]
		} else {
			unpaired = append(unpaired, l)
		}
	}
	for l := 0; len(unpaired) > 0 && l < len(order.Layouts); l++ {
		m.planned, m.contents = append(m.planned, g.Offering(order.Offerings[l])), append(m.contents, contentsOf(p.model, podsOf(order.Layouts[l], byKey)))
	}
	for _, l := range unpaired {
		if slices.Contains(m.layoutOf, -1) {
			m.augment(l, l)
		}
	}
	return func(yield func(*model.Node, []stored.PodCount) bool) {
		for i, l := range slices.Backward(m.layoutOf) {
			if l >= 0 && !yield(nodes[i], order.Layouts[l]) {
				return
			}
		}
	}
}

func podsOf(layout []stored.PodCount, byKey map[uint64][]*placement.Batch) (pods []model.SimulatedPod) {
	for _, entry := range layout {
		if like := byKey[entry.Need]; len(like) > 0 {
			pods = append(pods, model.SimulatedPod{Pod: like[0].Pods[0], Count: entry.Count})
		}
	}
	return pods
}

// augment finds a layout a node: a free one, or one whose own layout can move on. Root is the layout that the search began with.
func (m *pairing) augment(l, root int) bool {
	for _, takingOver := range [...]bool{false, true} {
		for i, held := range m.layoutOf {
			if (held >= 0) != takingOver || m.visited[i] == root || !m.fits(l, i) {
				continue
			}
			m.visited[i] = root
			if held < 0 || m.augment(held, root) {
				m.layoutOf[i] = l
				return true
			}
		}
	}
	return false
}

func (m *pairing) fits(l, node int) bool {
	m.effort--
	planned, got := m.planned[l], m.nodes[node]
	return m.effort > 0 && planned != nil && got.Template != nil && m.contents[l].fitsInstead(m.model, planned.Template, got.Template)
}
