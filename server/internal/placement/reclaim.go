package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// nearEnd is how soon a pod's grace period must end for its room to be worth waiting for. Few nodes start sooner.
const nearEnd = time.Minute

// Reclaimer places pods in room that is taken now, and will be given up without an order. It serves one attempt at the demand.
type Reclaimer struct {
	Model           *model.Model
	Alarm           *timing.Alarm
	ExpendableBelow int32
	// Unusable is set, by node ID, for the nodes that are not ready.
	Unusable []bool
	// Successors counts, by workload, the replicas that are created only once a predecessor has ended, and then take its room.
	Successors map[*model.Workload]int
	// LineupsFor returns the nodes that a batch may use without an order.
	LineupsFor func(*Batch) []*model.Lineup

	// ending holds the other terminating pods whose room has not been given away yet.
	ending map[*model.Workload][]*model.Pod
	// preempted holds what was free on each node before its expendable pods were taken off.
	preempted map[*model.Node][]model.Request
}

// Reclaim places what is left of the batches in the room of terminating and expendable pods.
func (r *Reclaimer) Reclaim(batches []*Batch) {
	if r.ending == nil {
		r.ending = map[*model.Workload][]*model.Pod{}
		r.preempted = map[*model.Node][]model.Request{}
	}
	r.followPredecessors(batches)
	r.preemptExpendable(batches)
}

// Close ends the attempt. Otherwise any pod that fits nowhere would let drains count on all expendable pods' room.
func (r *Reclaimer) Close() {
	for node, free := range r.preempted {
		r.withhold(node, free)
	}
}

func (r *Reclaimer) ready(node *model.Node) bool {
	return node != nil && node.Wire != nil && !r.Unusable[node.ID]
}

// followPredecessors places what is left of each batch in the room of its own workload's terminating pods.
// Another workload's are not counted on, as they may have successors of their own.
func (r *Reclaimer) followPredecessors(batches []*Batch) {
	for _, b := range batches {
		w := b.Pods[0].Workload
		if b.Left() == 0 || w == nil || w.Terminating() == 0 {
			continue
		}
		ending, known := r.ending[w]
		if !known {
			ending = r.endingSoon(w)
		}
		for again := true; again; {
			before := b.Placed
			ending = r.succeedAll(b, ending)
			// A pod can raise a spread's minimum, and so open nodes that were passed over.
			again = b.Placed > before && b.Left() > 0 && b.Class().TopologyDependent()
			if again {
				Fill(r.Model, b, r.LineupsFor(b)...)
			}
		}
		r.ending[w] = ending
	}
}

// succeedAll offers the batch each node's pods in turn, and returns those that it had no use for.
func (r *Reclaimer) succeedAll(b *Batch, ending []*model.Pod) (unused []*model.Pod) {
	for len(ending) > 0 && b.Left() > 0 {
		neighbours := 1
		for neighbours < len(ending) && ending[neighbours].Node == ending[0].Node {
			neighbours++
		}
		used := r.succeed(b, ending[:neighbours])
		unused, ending = append(unused, ending[used:neighbours]...), ending[neighbours:]
	}
	return append(unused, ending...)
}

// endingSoon lists, node by node, the workload's pods whose room is about to be free and is no successor's.
func (r *Reclaimer) endingSoon(w *model.Workload) (pods []*model.Pod) {
	for pod := range w.Ending() {
		end := pod.Wire.GetDeleteTime().AsTime()
		if r.ready(pod.Node) && r.Alarm.DueOrWake(end.Add(-nearEnd)) && !r.Alarm.DueOrWake(end.Add(drainrule.TerminationSlack)) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *model.Pod) int { return cmp.Or(model.ByName(a.Node, b.Node), model.ByKey(a, b)) })
	return pods[:max(len(pods)-r.Successors[w], 0)]
}

// succeed takes off as few of one node's pods as make room for the batch, and returns how many that is.
func (r *Reclaimer) succeed(b *Batch, ending []*model.Pod) (used int) {
	node := ending[0].Node
	free, kept := r.Model.Requests(node.Free), r.Model.Mark()
	for i := 0; i < len(ending) && b.Left() > 0; i++ {
		r.Model.Unschedule(ending[i])
		if PlaceOn(r.Model, b, node, math.MaxInt) > 0 {
			used, kept = i+1, r.Model.Mark()
			b.Predecessor = cmp.Or(b.Predecessor, ending[i])
		}
	}
	r.Model.Rollback(kept)
	r.withhold(node, free)
	return used
}

// preemptExpendable places what is left in the room of the pods that the scheduler would preempt for it.
func (r *Reclaimer) preemptExpendable(batches []*Batch) {
	preempts := func(b *Batch) bool {
		return b.Left() > 0 && ptr.Deref(b.Class().Object.Spec.PreemptionPolicy, "") != corev1.PreemptNever
	}
	if !slices.ContainsFunc(batches, preempts) {
		return
	}
	var freed []*model.Node
	for _, c := range r.Model.ClassesBelow(r.ExpendableBelow) {
		for _, pod := range c.Pods() {
			if node := pod.Node; r.ready(node) && !pod.Daemon() {
				if _, known := r.preempted[node]; !known {
					r.preempted[node] = r.Model.Requests(node.Free)
				}
				r.Model.Unschedule(pod)
				freed = append(freed, node)
			}
		}
	}
	slices.SortFunc(freed, model.ByName)
	lineup := r.Model.Lineup(slices.Compact(freed))
	for _, b := range batches {
		if preempts(b) {
			Fill(r.Model, b, lineup)
		}
	}
}

// withhold takes the room that a node has gained since it had so much free. It is not free yet, so no drain may count on it.
func (r *Reclaimer) withhold(node *model.Node, free []model.Request) {
	gained := slices.Clone(node.Free)
	gained.Add(free, -1)
	r.Model.Reserve(node, r.Model.Requests(gained))
}
