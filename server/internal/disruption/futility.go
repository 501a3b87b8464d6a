package disruption

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// futility finds the removals that were in vain, and bars them in the retry ledger.
//
// The planner can only guess at the scheduler's scores, and the same wrong guess would buy and remove nodes for as long
// as demand is steady. So what has proved futile is not tried again until the demand that it concerned changes.
// Other pods come and go all the time, and say nothing about it.
type futility struct {
	model   *model.Model
	retries *retry.Ledger
	alarm   *timing.Alarm
	waits   *timing.Waits

	// shrinks holds the groups that have just lost nodes, by ID.
	shrinks map[string]stored.Shrink
	// demand is the model's digest of all demand, as last seen.
	demand uint64
	// steadySince is when demand last changed, or last had nodes ordered.
	steadySince time.Time
}

func (f *futility) forget() {
	clear(f.shrinks)
	f.retries.ClearFunc(func(r *stored.Retry) bool { return r.Under != nil })
}

func (f *futility) newEvidence(node *model.Node) stored.Evidence {
	return stored.Evidence{Demand: f.model.DemandDigest, Load: f.model.Load(), NodeSize: placement.Cores(f.model.Requests(node.Allocatable)), Time: f.alarm.Now}
}

// concern adds a workload to some evidence. Nil stands for a group's headroom.
func concern(e *stored.Evidence, w *model.Workload) {
	if e.Workloads == nil {
		e.Workloads = map[string]uint64{}
	}
	if w == nil {
		e.Workloads[""] = 0
	} else if _, known := e.Workloads[w.Key]; !known {
		e.Workloads[w.Key] = w.Digest()
	}
}

func concernPodsOf(e *stored.Evidence, node *model.Node) {
	var last *model.Workload
	for _, pod := range node.Pods {
		if pod.Workload != nil && pod.Workload != last && !pod.Daemon() {
			concern(e, pod.Workload)
			last = pod.Workload
		}
	}
}

// outgrown reports whether enough new demand has come since to explain a lack of room.
func (f *futility) outgrown(e *stored.Evidence) bool {
	return e.Demand != f.model.DemandDigest && f.model.Load()-e.Load > e.NodeSize/8
}

// outdated is asked whenever any demand changes. Such changes add up, so even those elsewhere outdate evidence in time.
func (f *futility) outdated(e *stored.Evidence) bool {
	for key, digest := range e.Workloads {
		if f.model.Workload(key).Digest() != digest {
			return true
		}
	}
	return e.Load-f.model.Load() >= max(e.NodeSize, e.Load/10) || f.alarm.Now.After(e.Time.Add(f.waits.Memory))
}

func (f *futility) followsClosely(removal time.Time) bool {
	return !f.alarm.Now.After(removal.Add(f.waits.Retry / 2))
}

// review holds the nodes that a pass orders for demand against the removals just before it.
func (f *futility) review(batches []*placement.Batch, ordered []*model.Node, inv *inventory.Inventory) {
	if f.demand != f.model.DemandDigest || len(ordered) > 0 || f.steadySince.IsZero() {
		f.steadySince = f.alarm.Now
	}
	if f.demand != f.model.DemandDigest {
		f.demand = f.model.DemandDigest
		f.retries.ClearFunc(func(r *stored.Retry) bool { return r.Under != nil && f.outdated(r.Under) })
	}
	for id, shrink := range f.shrinks {
		switch {
		case !f.followsClosely(shrink.RemovedAt):
			delete(f.shrinks, id)
		case shrink.Open && len(ordered) > 0:
			if again := f.orderedAgain(&shrink.Before, ordered); len(again.Workloads) > 0 && !stillSaves(&shrink, ordered, inv) {
				f.noteUndone(stored.ShrinkGroup, id, again)
				// To remove an empty node leaves no pod without room, so only reserved room can need it back.
				if !shrink.Evicted && reservesOn(batches, ordered) {
					f.noteUndone(stored.ShrinkEmpty, id, again)
				}
			}
			f.shrinks[id] = stored.Shrink{RemovedAt: shrink.RemovedAt}
		}
	}
}

// stillSaves reports whether removals keep most of their gain despite an order. They cannot then be part of a cycle.
func stillSaves(shrink *stored.Shrink, ordered []*model.Node, inv *inventory.Inventory) bool {
	var gain, cost float64
	for _, name := range slices.Sorted(maps.Keys(shrink.Gains)) {
		gain += shrink.Gains[name]
	}
	for _, node := range ordered {
		cost += inv.OfferingOf(node).Cost
	}
	return cost < gain/2
}

// noteGain follows noteRemoval at the start of a drain.
func (f *futility) noteGain(n *inventory.Node, gain float64) {
	if shrink := f.shrinks[n.Group().ID]; shrink.Open {
		if shrink.Gains == nil {
			shrink.Gains = map[string]float64{}
		}
		shrink.Gains[n.Name] = gain
		f.shrinks[n.Group().ID] = shrink
	}
}

// noteUndone lets one failure pass. It may be a coincidence, such as a node that fails just after another was removed.
func (f *futility) noteUndone(action stored.Action, scope string, under *stored.Evidence) {
	f.retries.Fail(stored.Retry{Action: action, Scope: scope, Time: f.alarm.Now, Under: under}, retry.Policy{Free: 1})
}

// reservesOn reports whether room for speculative demand is on any of the nodes.
func reservesOn(batches []*placement.Batch, nodes []*model.Node) bool {
	_, speculative := placement.SplitSpeculative(batches)
	return slices.ContainsFunc(speculative, func(b *placement.Batch) bool {
		return slices.ContainsFunc(b.Landings, func(l placement.Landing) bool { return l.Node.Wire == nil && slices.Contains(nodes, l.Node) })
	})
}

// orderedAgain returns the part of an earlier demand that is unchanged, and that nodes are ordered for.
func (f *futility) orderedAgain(before *stored.Evidence, ordered []*model.Node) *stored.Evidence {
	again := &stored.Evidence{Load: f.model.Load(), NodeSize: before.NodeSize, Time: f.alarm.Now}
	if f.outgrown(before) {
		return again
	}
	for _, node := range ordered {
		for _, simulated := range node.Scheduled() {
			w, key := simulated.Pod.Workload, ""
			if w != nil {
				key = w.Key
			} else if simulated.Pod.Need.Group == "" {
				continue
			}
			if digest, known := before.Workloads[key]; before.Demand == f.model.DemandDigest || (known && digest == w.Digest()) {
				concern(again, w)
			}
		}
	}
	return again
}

// noteRemoval follows a drain, in each pass that lists it. An order that was placed before it began is not its doing.
func (f *futility) noteRemoval(n *inventory.Node, pods *drainability, batches []*placement.Batch, ordering bool) {
	shrink, known := f.shrinks[n.Group().ID]
	if !known {
		shrink = stored.Shrink{Open: !ordering, Before: f.newEvidence(n.Node)}
		_, speculative := placement.SplitSpeculative(batches)
		for _, b := range speculative {
			concern(&shrink.Before, b.Pods[0].Workload)
		}
	}
	if shrink.Open && n.State != inventory.Draining {
		concernPodsOf(&shrink.Before, n.Node)
	}
	shrink.Evicted = shrink.Evicted || pods.evictions > 0
	shrink.RemovedAt = f.alarm.Now
	f.shrinks[n.Group().ID] = shrink
}

// noteCalledOff remembers a node whose replacement came as ordered and had no room for its pods after all.
func (f *futility) noteCalledOff(c *command, node *model.Node, objection *plimsollv1.Reason, othersUnderWay bool) {
	if !f.outgrown(&stored.Evidence{Demand: c.Demand, Load: c.Load, NodeSize: f.newEvidence(node).NodeSize}) {
		f.noteNoRoom(node, objection, othersUnderWay || len(f.shrinks) > 0)
	}
}

// noteNoRoom bars a node's replacement if the objection is a lack of room. It also follows a drain that is given up
// half way: the same pods would strand the same one again, and new nodes would be bought for nothing each time.
// If the room was contested, other moves may have taken it, and the node has two more chances.
func (f *futility) noteNoRoom(node *model.Node, objection *plimsollv1.Reason, contested bool) {
	var policy retry.Policy
	if contested {
		policy.Free = 2
	}
	if lacksRoom(objection) {
		under := f.newEvidence(node)
		concernPodsOf(&under, node)
		f.retries.Fail(stored.Retry{Action: stored.Replace, Scope: node.Name, Time: f.alarm.Now, Message: objection.GetMessage(), Under: &under}, policy)
	}
}

func lacksRoom(objection *plimsollv1.Reason) bool {
	return slices.ContainsFunc([]*reason.Kind{
		reason.CouldStrandPod, reason.NoRoomElsewhere, reason.PlatformUnproven, reason.WouldNarrowZones, reason.SpreadCountsDrainingNode,
	}, func(kind *reason.Kind) bool { return kind.Is(objection) })
}
