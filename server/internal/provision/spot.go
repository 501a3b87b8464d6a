package provision

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// A cloud takes spot machines back by the pool: one type in one zone, which is one offering.

// spreadSpot narrows the choices of new spot nodes, so that whichever the cloud makes, they are not all of one pool.
// It does so for the order as a whole, since the scheduler may put a pod on any of its nodes, and then for each workload.
func (p *Provisioner) spreadSpot(purchases []*purchase) {
	var spot []*purchase
	var workloads []*model.Workload
	byWorkload, sheltered := map[*model.Workload][]*purchase{}, map[*model.Workload]bool{}
	for _, each := range purchases {
		if each.choices[0].Spot {
			spot = append(spot, each)
		}
		for _, simulated := range each.node.Scheduled() {
			w := simulated.Pod.Workload
			if homes := byWorkload[w]; w != nil && (len(homes) == 0 || homes[len(homes)-1] != each) {
				if len(homes) == 0 {
					workloads = append(workloads, w)
				}
				byWorkload[w], sheltered[w] = append(homes, each), sheltered[w] || !each.choices[0].Spot
			}
		}
	}
	if len(spot) == 0 {
		return
	}
	split(spot)
	running := p.inventory.SpotPools(workloads)
	for _, w := range workloads {
		switch pool, known := running[w]; {
		case sheltered[w] || (known && pool == nil):
		case known:
			avoid(byWorkload[w], pool)
		default:
			split(byWorkload[w])
		}
	}
}

// split deals the pools out to two halves of some nodes, if one pool could otherwise supply them all.
func split(nodes []*purchase) {
	common := slices.DeleteFunc(slices.Clone(nodes[0].choices), func(o *inventory.Offering) bool {
		return slices.ContainsFunc(nodes, func(each *purchase) bool { return !slices.Contains(each.choices, o) })
	})
	for i := 0; i < len(common) && len(nodes) > 1; i++ {
		// Each pool is kept from every other node, starting with the second for the best.
		for at := (i + 1) % 2; at < len(nodes); at += 2 {
			nodes[at].drop(common[i])
		}
		avoid(nodes, common[i])
	}
}

// avoid sees to it that at least one of some nodes cannot come from a pool, if any of them has another choice.
func avoid(nodes []*purchase, pool *inventory.Offering) {
	if slices.ContainsFunc(nodes, func(each *purchase) bool { return !slices.Contains(each.choices, pool) }) {
		return
	}
	for _, each := range nodes {
		if each.drop(pool) {
			return
		}
	}
}

// drop takes a choice away, unless it is the last, and reports whether it did.
func (each *purchase) drop(o *inventory.Offering) bool {
	at := slices.Index(each.choices, o)
	if at < 0 || len(each.choices) == 1 {
		return false
	}
	each.choices = slices.Delete(each.choices, at, at+1)
	return true
}
