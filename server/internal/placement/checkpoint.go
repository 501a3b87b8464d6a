package placement

import (
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// Checkpoint is a point to which the model and some batches can return.
type Checkpoint struct {
	model   *model.Model
	mark    model.Mark
	batches []*Batch
	// placed and landings are by batch.
	placed, landings []int
}

func NewCheckpoint(m *model.Model, batches []*Batch) *Checkpoint {
	c := &Checkpoint{model: m, mark: m.Mark(), batches: batches}
	for _, b := range batches {
		c.placed = append(c.placed, b.Placed)
		c.landings = append(c.landings, len(b.Landings))
	}
	return c
}

// Restore undoes all that was placed since.
func (c *Checkpoint) Restore() {
	c.model.Rollback(c.mark)
	for i, b := range c.batches {
		b.Placed, b.Landings = c.placed[i], b.Landings[:c.landings[i]]
	}
}

// Replay restores the checkpoint, and puts the pods that were placed since on the same nodes again, as far as the rules allow.
func (c *Checkpoint) Replay() {
	wanted := make([][]Landing, len(c.batches))
	for i, b := range c.batches {
		wanted[i] = slices.Clone(b.Landings[c.landings[i]:])
	}
	c.Restore()
	for left := -1; left != PodsLeft(c.batches); {
		left = PodsLeft(c.batches)
		for i, b := range c.batches {
			for j, l := range wanted[i] {
				wanted[i][j].Count -= PlaceOn(c.model, b, l.Node, l.Count)
			}
		}
	}
}

// WaiveSpreads lets the pods with a sole spread be placed in any order, until the function that it returns is called.
// That reports whether all that were placed meanwhile are within their skews. If not, the caller restores the checkpoint.
func (c *Checkpoint) WaiveSpreads() (enforce func() bool) {
	set := func(waived bool) {
		for _, b := range c.batches {
			if spread, sole := b.Class().SoleSpread(); sole {
				spread.Waive(waived)
			}
		}
	}
	set(true)
	return func() bool {
		set(false)
		for i, b := range c.batches {
			spread, sole := b.Class().SoleSpread()
			if sole && slices.ContainsFunc(b.Landings[c.landings[i]:], func(l Landing) bool { return !spread.Holds(l.Node) }) {
				return false
			}
		}
		return true
	}
}
