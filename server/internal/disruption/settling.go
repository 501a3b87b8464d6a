package disruption

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// This file brings a cluster whose demand is steady to rest: it stops marks that flap, and shortens chains of removals.

// followUpShare is the part of unneededAfter that a node waits if only the last removal has freed it.
const followUpShare = 5

// waitBegins returns from when a node that has just been found counts as unneeded.
//
// The wait is there in case demand returns. One removal often opens the way for another, and
// where demand has stood still through one wait, a whole one for each step would add only hours.
func (r *round) waitBegins(x *candidate) time.Time {
	f, wait, now := &r.pass.d.futility, x.group.Waits.Unneeded, r.now()
	if slices.Contains(r.pass.supply.PartlyDelivered, x.node) {
		// What it was ordered for cannot use it before the back-off ends.
		return now.Add(-wait)
	}
	young := now.Sub(x.node.Wire.GetCreateTime().AsTime()) < wait
	followsOn := len(f.shrinks) > 0 || r.pass.budget.replacing > 0
	if !followsOn || now.Sub(f.steadySince) < wait || x.closed || young {
		return now
	}
	return now.Add(wait/followUpShare - wait)
}

// refusedAgain tries a node whose removal has failed as a pass would, before it is marked anew. It leaves the model as it was.
func (r *round) refusedAgain(x *candidate) *plimsollv1.Reason {
	d := r.pass.d
	if x.was != nil || d.retries.Get(stored.Remove, x.node.Name).Count+d.retries.Get(stored.Mark, x.node.Name).Count == 0 {
		return nil
	}
	try := func(lineup *model.Lineup) *plimsollv1.Reason {
		defer r.model.Rollback(r.model.Mark())
		_, refusal := r.pass.simulator.Drain([]*model.Node{x.node}, lineup)
		return refusal
	}
	if refusal := try(r.lineup); refusal != nil {
		return refusal
	}
	refusal := try(r.pass.supply.Staying)
	d.noteWithdrawal(x.node, refusal, r.situation)
	return refusal
}

// noteWithdrawal counts a mark that is taken back for lack of room.
//
// A mark changes where pods are expected to land, and a pass packs them in another order than the search does. So a node
// can be found unneeded, and then needed, again and again. After the second time it is left until the situation changes.
func (d *Disrupter) noteWithdrawal(node *model.Node, why *plimsollv1.Reason, situation uint64) {
	if lacksRoom(why) || reason.TakesInPods.Is(why) {
		under := &stored.Evidence{Demand: situation, Time: d.alarm.Now}
		d.retries.Fail(stored.Retry{Action: stored.Mark, Scope: node.Name, Time: d.alarm.Now, Message: why.GetMessage(), Under: under}, retry.Policy{Free: 1})
	}
}

// noteWithdrawn counts the marks that the round takes back.
func (r *round) noteWithdrawn() {
	for _, x := range slices.Concat(r.movable, r.finishing) {
		if !x.taken && r.inventory.ReadyNode(x.node) != nil && r.pass.marks[x.node.ID].going {
			r.pass.d.noteWithdrawal(x.node, r.verdicts[x.node.Name], r.situation)
		}
	}
}

func (r *round) forgetWithdrawals() {
	r.pass.d.retries.ClearFunc(func(failure *stored.Retry) bool {
		return failure.Action == stored.Mark && (failure.Under == nil || failure.Under.Demand != r.situation)
	})
}

// flapping returns a reason if the node's mark has been taken back too often.
func (r *round) flapping(x *candidate) *plimsollv1.Reason {
	retries := r.pass.d.retries
	if !retries.Bars(stored.Mark, x.node.Name, r.now()) {
		return nil
	}
	return reason.MarkWithdrawn.With("message", retries.Get(stored.Mark, x.node.Name).Message)
}
