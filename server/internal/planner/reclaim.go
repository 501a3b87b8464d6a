package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// reclaim houses what is left in room that is taken now, and will be given up without an order.
func (ps *pass) reclaim(batches []*batch) {
	ps.inherit(batches)
	ps.preemptExpendable(batches)
}

// preemptExpendable houses what is left in the room of the pods that the scheduler would preempt for it.
func (ps *pass) preemptExpendable(batches []*batch) {
	preempts := func(b *batch) bool {
		return b.left() > 0 && ptr.Deref(b.class().Object.Spec.PreemptionPolicy, "") != corev1.PreemptNever
	}
	if !slices.ContainsFunc(batches, preempts) {
		return
	}
	var freed []*model.Node
	for _, c := range ps.model.ClassesBelow(ps.settings.ExpendableBelow) {
		for _, pod := range c.Pods() {
			if node := pod.Node; node != nil && node.Wire != nil && !pod.Daemon() && ps.census.member(node).state == ready {
				if _, known := ps.preempted[node]; !known {
					ps.preempted[node] = ps.model.Requests(node.Free)
				}
				ps.model.Lift(pod)
				freed = append(freed, node)
			}
		}
	}
	slices.SortFunc(freed, model.ByName)
	lineup := ps.model.Lineup(slices.Compact(freed))
	for _, b := range batches {
		if preempts(b) {
			fill(ps.model, b, lineup)
		}
	}
}

// withholdPreempted ends an attempt. Otherwise any pod that fits nowhere would let drains count on all expendable pods' room.
func (ps *pass) withholdPreempted() {
	for node, free := range ps.preempted {
		ps.withhold(node, free)
	}
}

// withhold takes the room that a node has gained since it had so much free. It is not free yet, so no drain may count on it.
func (ps *pass) withhold(node *model.Node, free []model.Request) {
	gained := slices.Clone(node.Free)
	gained.Add(free, -1)
	ps.model.Reserve(node, ps.model.Requests(gained))
}
