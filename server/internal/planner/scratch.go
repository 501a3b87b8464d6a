package planner

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// scratch holds lists as long as the cluster, which each pass or census takes over from an earlier one.
// New ones would fall on pages that the heap has never touched, and faulting those in outlasts the pass.
type scratch struct {
	marks   []nodeMark
	staying []*model.Node
	// members belongs to the census before last, as each census reads the last.
	members []member
}

// zeroed returns so many zero values, in the list's memory if that is enough.
func zeroed[T any](list []T, length int) []T {
	list = slices.Grow(list[:0], length)[:length]
	clear(list)
	return list
}
