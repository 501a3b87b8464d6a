package provision

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// spreadSpot narrows the choices of new spot nodes, so that whichever the cloud makes, they are not all of one pool.
// It does so for the order as a whole, since the scheduler may put a pod on any of its nodes, and then for each workload.
func (p *Provisioner) spreadSpot(purchases []*purchase) {
	spot := slices.DeleteFunc(slices.Clone(purchases), func(each *purchase) bool { return !each.choices[0].IsPool() })
	if len(spot) == 0 {
		return
	}
	split(spot)
	var samples []*model.Pod
	homes := map[*model.Workload][]*purchase{}
	for _, each := range purchases {
		for _, simulated := range each.node.Scheduled() {
			w := simulated.Pod.Workload
			if known := homes[w]; w != nil && (len(known) == 0 || known[len(known)-1] != each) {
				if homes[w] = append(known, each); len(known) == 0 {
					samples = append(samples, simulated.Pod)
				}
			}
		}
	}
	for _, pod := range samples {
		nodes := homes[pod.Workload]
		if slices.ContainsFunc(nodes, func(each *purchase) bool { return !each.choices[0].IsPool() }) {
			continue
		}
		switch pool, safe := p.inventory.Exposure(pod, noNode); {
		case pool != nil:
			avoid(nodes, pool)
		case !safe:
			split(nodes)
		}
	}
}

func noNode(*model.Node) bool { return false }

// holdsWholeWorkload reports whether an order is one spot node, for several replicas of a workload that runs nowhere else.
func (p *Provisioner) holdsWholeWorkload(o *Order, batches []*placement.Batch) bool {
	if len(o.Nodes) != 1 || !o.offerings[0].IsPool() {
		return false
	}
	return slices.ContainsFunc(batches, func(b *placement.Batch) bool {
		if b.Placed < 2 || b.Pods[0].Workload == nil || slices.ContainsFunc(b.Landings, func(l placement.Landing) bool { return l.Node != o.Nodes[0] }) {
			return false
		}
		pool, safe := p.inventory.Exposure(b.Pods[0], noNode)
		return pool == nil && !safe
	})
}

// halve attempts an order of one spot node again, on nodes too small for all of its pods. It keeps that if it costs at most SpotPremium more.
func (p *Provisioner) halve(single *Order, batches []*placement.Batch, attempt func(tooLarge []model.Request) *Order) {
	cost, left := single.cost(), placement.PodsLeft(batches)
	halved := attempt(contentsOf(p.model, single.Nodes[0].Scheduled()).requests)
	if len(halved.Nodes) < 2 || placement.PodsLeft(batches) > left || halved.cost() > cost*(1+SpotPremium) {
		attempt(nil)
	}
}

// without keeps Provide from the offerings that have room for some requests.
func (o *Order) without(requests []model.Request) {
	if from := o.from; len(requests) > 0 {
		o.from = func() []*inventory.Offering {
			return slices.DeleteFunc(from(), func(offering *inventory.Offering) bool { return offering.Template.Room.Copies(requests) > 0 })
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
