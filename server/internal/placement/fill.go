package placement

import (
	"cmp"
	"math"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// PlaceOn puts up to most of the batch's pods on a node, and returns how many fitted.
func PlaceOn(m *model.Model, b *Batch, node *model.Node, most int) (count int) {
	most = min(most, b.Left())
	for count < most && m.Fits(b.Rest()[0], node) {
		step := 1
		if b.Class().Plain() {
			step = min(most-count, node.Free.Copies(b.Need().Requests))
		}
		m.Place(b.Rest()[0], node, step)
		b.Placed += step
		count += step
	}
	if count > 0 {
		b.Landings = append(b.Landings, Landing{node, count})
	}
	return count
}

// Fill places what it can of a batch on the first nodes that fit.
func Fill(m *model.Model, b *Batch, lineups ...*model.Lineup) {
	for again := true; again; {
		before := b.Placed
		for _, lineup := range lineups {
			sweep(m, b, lineup)
		}
		// A pod can raise a spread's minimum, and so open nodes that were passed over.
		again = b.Placed > before && b.Left() > 0 && b.Class().TopologyDependent()
	}
}

func sweep(m *model.Model, b *Batch, lineup *model.Lineup) {
	for restart := true; restart && b.Left() > 0; {
		restart = false
		for node := range lineup.Fitting(b.Rest()[0]) {
			PlaceOn(m, b, node, math.MaxInt)
			// A pod with claims of its own cannot stand for the next one once it has been placed.
			restart = b.Class().HasClaims()
			if restart || b.Left() == 0 {
				break
			}
		}
	}
}

// FillAll fills each batch, and goes round again while a placed pod may have opened a node for another batch.
// It returns the first batch that is not done, or nil.
func FillAll(m *model.Model, batches []*Batch, lineups ...*model.Lineup) (stuck *Batch) {
	for first := true; ; first = false {
		stuck = nil
		hopeful, retry := false, false
		for _, b := range batches {
			before := b.Placed
			if b.Left() > 0 && (first || b.Class().TopologyDependent()) {
				Fill(m, b, lineups...)
			}
			retry = retry || (b.Placed > before && (hopeful || !first))
			if b.Left() > 0 {
				stuck, hopeful = cmp.Or(stuck, b), hopeful || b.Class().TopologyDependent()
			}
		}
		if !retry || stuck == nil {
			return stuck
		}
	}
}

// PlaceSome puts up to count pods of like batches on a node, and returns the batches from the first that is not done.
func PlaceSome(m *model.Model, batches []*Batch, node *model.Node, count int) []*Batch {
	for i := 0; i < len(batches) && count > 0; i++ {
		count -= PlaceOn(m, batches[i], node, count)
	}
	for len(batches) > 0 && batches[0].Left() == 0 {
		batches = batches[1:]
	}
	return batches
}

// AssumeNominated puts a batch on the node that the scheduler has chosen for it, if any, whether or not it fits yet.
func AssumeNominated(m *model.Model, b *Batch) {
	for b.Nominated != nil && b.Left() > 0 {
		m.Assume(b.Rest()[0], b.Nominated, 1)
		b.Placed++
		b.Landings = append(b.Landings[:0], Landing{b.Nominated, b.Placed})
	}
}
