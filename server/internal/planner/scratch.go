package planner

import (
	"slices"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// scratch holds lists as long as the cluster, which each pass takes over from an earlier one.
// New ones would fall on pages that the heap has never touched, and faulting those in outlasts the pass.
type scratch struct {
	marks    []nodeMark
	avoided  []bool
	removals []*plimsollv1.Removal
}

// zeroed returns so many zero values, in the list's memory if that is enough.
func zeroed[T any](list []T, length int) []T {
	list = slices.Grow(list[:0], length)[:length]
	clear(list)
	return list
}
