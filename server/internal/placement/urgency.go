package placement

import (
	"cmp"
	"iter"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// urgency ranks demand where there is not room for all.
type urgency int

const (
	waiting urgency = iota
	// Pods would take the room that a check has booked, and no node is ordered to keep it.
	bookedAtHand
	// A request is granted only room that no pod waits for and no other request has booked.
	requested
	forecast
	scheduled
	headroom
)

func (b *Batch) urgency() urgency {
	switch {
	case b.Kind == Headroom:
		return headroom
	case b.Kind == Scheduled || b.Kind == Predicted:
		return scheduled
	case b.Kind == Forecast:
		return forecast
	case b.Kind == Requested:
		return requested
	case b.AtHand:
		return bookedAtHand
	}
	return waiting
}

// CompareUrgency puts real pods first, and then the higher priority. Requests of one priority go by their age.
func CompareUrgency(a, b *Batch) int {
	order := cmp.Or(cmp.Compare(a.urgency(), b.urgency()), cmp.Compare(b.Class().Priority, a.Class().Priority))
	if order == 0 && a.Kind == Requested {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name))
	}
	return order
}

// Compare puts the most urgent first, then the most constrained, then the largest.
func Compare(a, b *Batch) int {
	if order := cmp.Or(CompareUrgency(a, b), compareDifficulty(a, b)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Class().ID, b.Class().ID), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.WorkloadKey(), b.WorkloadKey()), cmp.Compare(a.Name, b.Name))
}

func compareDifficulty(a, b *Batch) int {
	return cmp.Or(cmp.Compare(b.constraint(), a.constraint()), cmp.Compare(Cores(b.Need().Requests), Cores(a.Need().Requests)))
}

func (b *Batch) constraint() int {
	switch c := b.Class(); {
	case b.Nominated != nil:
		return 3
	case !c.Plain():
		return 2
	case c.Selective:
		return 1
	}
	return 0
}

// Cores sizes requests in cores, with memory at the ratio of a common node.
func Cores(requests []model.Request) (cores float64) {
	for _, request := range requests {
		switch request.Resource {
		case model.CPU:
			cores += float64(request.Amount) / 1000
		case model.Memory:
			cores += float64(request.Amount) / (4 << 30)
		default:
		}
	}
	return cores
}

// SplitSpeculative parts sorted demand into that for real pods and the speculative rest.
func SplitSpeculative(sorted []*Batch) (actual, speculative []*Batch) {
	first, _ := slices.BinarySearchFunc(sorted, forecast, func(b *Batch, u urgency) int { return cmp.Compare(b.urgency(), u) })
	return sorted[:first], sorted[first:]
}

// Tiers yields the runs of equally urgent batches.
func Tiers(batches []*Batch) iter.Seq[[]*Batch] {
	return func(yield func([]*Batch) bool) {
		for len(batches) > 0 {
			end := 1
			for end < len(batches) && CompareUrgency(batches[0], batches[end]) == 0 {
				end++
			}
			if !yield(batches[:end]) {
				return
			}
			batches = batches[end:]
		}
	}
}
