package placement

import (
	"slices"
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Gang is batches for which room is of use only if there is enough: a pod group's, or a ProvisioningRequest's.
type Gang struct {
	// Name tells a person which gang this is, and breaks ties.
	Name    string
	Batches []*Batch
	// Needed is how many of their pods must have room.
	Needed int
	// Since is when it began to wait.
	Since time.Time
}

// Placed counts the gang's pods that have room.
func (g *Gang) Placed() (count int) {
	for _, b := range g.Batches {
		count += b.Placed
	}
	return count
}

// Short reports whether too few of the gang's pods have room.
func (g *Gang) Short() bool { return g.Placed() < g.Needed }

// Incomplete reports whether the gang, which may be nil, still lacks nodes. Until then the scheduler binds none of its pods.
func (g *Gang) Incomplete() bool {
	if g == nil {
		return false
	}
	count := 0
	for _, b := range g.Batches {
		count += b.OnRealNodes()
	}
	return count < g.Needed
}

// Refuse blocks the gang's batches. It follows a rollback of what they had placed.
func (g *Gang) Refuse(why *plimsollv1.Reason) {
	for _, b := range g.Batches {
		b.Blocker = why
	}
}

// AtHand reports whether it asks only for room on the nodes that exist.
func (g *Gang) AtHand() bool {
	return slices.ContainsFunc(g.Batches, func(b *Batch) bool { return b.AtHand })
}
