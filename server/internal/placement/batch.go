// Package placement fits pods onto nodes in the model's what-if, and simulates a drain as the scheduler would play it.
// It keeps nothing from one pass to the next.
package placement

import (
	"strings"
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// The kinds of demand, from the most urgent.
const (
	Pending   = plimsollv1.DemandKind_DEMAND_KIND_PENDING
	Specified = plimsollv1.DemandKind_DEMAND_KIND_SPECIFIED
	Forecast  = plimsollv1.DemandKind_DEMAND_KIND_FORECAST
	Scheduled = plimsollv1.DemandKind_DEMAND_KIND_SCHEDULED
	Predicted = plimsollv1.DemandKind_DEMAND_KIND_PREDICTED
	Headroom  = plimsollv1.DemandKind_DEMAND_KIND_HEADROOM
	Displaced = plimsollv1.DemandKind_DEMAND_KIND_DISPLACED
	Requested = plimsollv1.DemandKind_DEMAND_KIND_REQUESTED
	Booked    = plimsollv1.DemandKind_DEMAND_KIND_BOOKED
)

// Batch is pods that need room and can stand in for each other.
type Batch struct {
	Kind plimsollv1.DemandKind
	// Pods holds one for each if they have claims. Otherwise the first stands for all.
	Pods  []*model.Pod
	Count int
	Shape model.ClaimShape
	// Name tells a person which pod this is, and breaks ties.
	Name string
	// Since is when the oldest of the pods was created.
	Since time.Time
	// Nominated is the node that the scheduler has chosen already.
	Nominated *model.Node
	// Hinted is set if no pod is being preempted for that nomination. It may then be wrong, and promises no room.
	Hinted bool
	// Blocker is set if no room is sought for the batch.
	Blocker *plimsollv1.Reason
	// AtHand is set if the pods ask only for room on the nodes that exist.
	AtHand bool
	// Gang is set if the pods need room together with others.
	Gang *Gang

	Placed   int
	Landings []Landing
	// Likely is where the scheduler would rather put moved pods, if their move had to be played through to be trusted.
	Likely []Landing
	// Predecessor is a terminating pod in whose room some have been placed.
	Predecessor *model.Pod
	// Deferred is set if no node is ordered for the pods that are left until their burst has landed.
	Deferred bool
	// Trial names a group that has a node on its way which may turn out to suit the pods that are left.
	Trial string

	// evicted is the real pod after which a batch of displaced pods is named.
	evicted *model.Pod
	// needsStages is set on the first batch of a move that is safe only if its large pods go first.
	needsStages bool
}

// Landing is some of a batch's pods on one node.
type Landing struct {
	Node  *model.Node
	Count int
}

func (b *Batch) Class() *model.Class { return b.Pods[0].Class }
func (b *Batch) Need() *model.Need   { return b.Pods[0].Need }
func (b *Batch) Left() int           { return b.Count - b.Placed }

// Rest returns the pods that have no room yet.
func (b *Batch) Rest() []*model.Pod {
	if b.Class().HasClaims() {
		return b.Pods[b.Placed:]
	}
	return b.Pods
}

// Remainder returns a new batch of the pods that have no room yet.
func (b *Batch) Remainder() *Batch { return &Batch{Pods: b.Rest(), Count: b.Left()} }

func (b *Batch) WorkloadKey() string {
	if w := b.Pods[0].Workload; w != nil {
		return w.Key
	}
	return ""
}

// PodName words the batch's pod for a sentence.
func (b *Batch) PodName() string {
	if strings.Contains(b.Name, " ") {
		return b.Name
	}
	return "pod " + b.Name
}

// OnRealNodes returns how many of the pods have room on nodes that exist. The other placed ones are on nodes to come.
func (b *Batch) OnRealNodes() (count int) {
	for _, l := range b.Landings {
		if l.Node.Wire != nil {
			count += l.Count
		}
	}
	return count
}

// Speculative reports whether the batch reserves room for pods that may never be created.
func (b *Batch) Speculative() bool {
	return b.Kind == Forecast || b.Kind == Scheduled || b.Kind == Predicted || b.Kind == Headroom
}

// Reset forgets where the pods were placed. It follows a rollback of the model.
func Reset(batches []*Batch) {
	for _, b := range batches {
		b.Placed, b.Landings, b.Predecessor = 0, b.Landings[:0], nil
	}
}

func PodsLeft(batches []*Batch) (count int) {
	for _, b := range batches {
		count += b.Left()
	}
	return count
}

// Representative picks which of two like pods to name, whatever their order and without reading their keys.
func Representative(a, b *model.Pod) *model.Pod {
	if a == nil || b.Digest < a.Digest {
		return b
	}
	return a
}
