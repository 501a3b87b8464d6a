package disruption

import (
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// No saving may gather a workload's replicas in one spot pool, where a single interruption would take them all.

func replicated(pod *model.Pod) bool { return pod.Workload != nil && pod.Workload.Existing > 1 }

// drainUnexposed is Drain for one node that goes for a saving.
func (p *Pass) drainUnexposed(node *model.Node, lineup *model.Lineup) ([]*placement.Batch, *plimsollv1.Reason) {
	start := p.d.model.Mark()
	moved, refusal := p.simulator.Drain([]*model.Node{node}, lineup)
	if b, pool := p.exposed([]*model.Node{node}, moved); pool != nil {
		p.d.model.Rollback(start)
		return nil, reason.WouldShareOnePool.With("workload", b.WorkloadKey(), "offering", pool.String())
	}
	return moved, refusal
}

// exposed returns a batch whose workload a move off some nodes has gathered in one pool, and that pool, or nil.
func (p *Pass) exposed(from []*model.Node, moved []*placement.Batch) (*placement.Batch, *inventory.Offering) {
	inv := p.d.inventory
	for _, b := range moved {
		if len(b.Landings) == 0 || !replicated(b.Pods[0]) {
			continue
		}
		pool := inv.PoolOf(b.Landings[0].Node)
		elsewhere := func(node *model.Node) bool { return inv.PoolOf(node) != pool }
		if pool == nil || !slices.ContainsFunc(from, elsewhere) || slices.ContainsFunc(b.Landings, func(l placement.Landing) bool { return elsewhere(l.Node) }) {
			continue
		}
		if others, safe := inv.Exposure(b.Pods[0], func(*model.Node) bool { return false }); !safe && (others == nil || others == pool) {
			return b, pool
		}
	}
	return nil, nil
}

// besideSharedPool returns a lineup without the pool in which the pods of some nodes would gather a workload, and that pool or nil.
// That room cannot be used for a saving, so it is no reason to go without a cheaper node either.
func (p *Pass) besideSharedPool(nodes []*model.Node, lineup *model.Lineup) (*model.Lineup, *inventory.Offering) {
	m, inv := p.d.model, p.d.inventory
	if !slices.ContainsFunc(inv.Groups, (*inventory.Group).HasCatalogue) {
		return lineup, nil
	}
	start := m.Mark()
	moved := p.simulator.Unschedule(nodes...)
	placement.FillAll(m, moved, lineup)
	_, pool := p.exposed(nodes, moved)
	m.Rollback(start)
	if pool == nil {
		return lineup, nil
	}
	return m.Lineup(slices.DeleteFunc(lineup.AppendNodes(nil), func(node *model.Node) bool { return inv.PoolOf(node) == pool })), pool
}

// withoutExposing leaves out the pools in which a workload of some nodes could end up whole, if they took over.
func (p *Pass) withoutExposing(nodes []*model.Node, from []*inventory.Offering) []*inventory.Offering {
	inv, leaving := p.d.inventory, func(node *model.Node) bool { return slices.Contains(nodes, node) }
	first := inv.PoolOf(nodes[0])
	onePool := first != nil && !slices.ContainsFunc(nodes, func(node *model.Node) bool { return inv.PoolOf(node) != first })
	seen := map[*model.Workload]bool{}
	for i := 0; i < len(nodes) && slices.ContainsFunc(from, (*inventory.Offering).IsPool); i++ {
		for _, pod := range nodes[i].AppendReschedulable(nil) {
			if !replicated(pod) || seen[pod.Workload] {
				continue
			}
			seen[pod.Workload] = true
			switch pool, safe := inv.Exposure(pod, leaving); {
			case safe || (onePool && (pool == first || (pool == nil && !p.spreadBeyond(pod, first)))):
			case pool != nil:
				from = slices.DeleteFunc(from, func(o *inventory.Offering) bool { return o == pool })
			default:
				// Several new nodes are launched in several pools.
				from = slices.DeleteFunc(from, func(o *inventory.Offering) bool {
					return o.IsPool() && o.Template.Room.Copies(pod.Need.Requests) >= pod.Workload.Existing
				})
			}
		}
	}
	return from
}

// spreadBeyond reports whether a replica of the pod's workload runs outside a pool, be it on a node that is to go.
func (p *Pass) spreadBeyond(pod *model.Pod, pool *inventory.Offering) bool {
	return slices.ContainsFunc(pod.Class.Pods(), func(other *model.Pod) bool {
		return other.Workload == pod.Workload && other.Node != nil && other.Node.Wire != nil && p.d.inventory.PoolOf(other.Node) != pool
	})
}

// leeway returns how much more than planned each new node may cost, should the cloud give an alternative. Half of a saving must be left.
func (r *replacement) leeway(why *cause) float64 {
	if !why.forSaving {
		return math.Inf(1)
	}
	return r.saving / 2 / float64(len(r.nodes))
}
