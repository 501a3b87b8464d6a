package disruption

import (
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// unneededNodes removes the nodes whose pods fit on the others. The search finds them.
func unneededNodes() cause {
	return cause{
		name: stored.CauseUnneeded, forSaving: true,
		reason: func(c *command) *plimsollv1.Reason {
			switch {
			case c.Finishing != "":
				return reason.PodRunsToCompletion.With("pod", c.Finishing)
			case c.Evictions == 0:
				return reason.NodeEmpty.With()
			}
			return reason.PodsFitElsewhere.With("count", strconv.Itoa(c.Evictions))
		},
	}
}

// tryRemoval is a step of the search. It asks whether the cluster could do without the next candidate.
func (r *round) tryRemoval() (work int) {
	if r.next == len(r.movable) {
		r.sets = r.replacementSets()
		r.enter((*round).tryReplacement)
		return 4 * len(r.movable)
	}
	work = r.resume()
	x := r.movable[r.next]
	r.next++
	switch {
	case r.inventory.ReadyNode(x.node) == nil:
		return work + 1
	case x.node.Fenced:
		// The pass has moved its pods already, to drain or to replace it.
		r.take(x)
		if x.was != nil {
			r.unneeded = append(r.unneeded, x)
		}
		return work + 1
	}
	if refusal := r.vacate(x); refusal != nil {
		r.verdicts[x.node.Name] = refusal
	}
	return work + 40 + 20*len(x.node.Pods)
}

// tryFinishing asks the same of a node once its pods have run to completion. Pods like them will follow, so those
// need room elsewhere too. It comes last, as such a node is where the pods of the others are best sent.
func (r *round) tryFinishing() (work int) {
	if r.next == len(r.finishing) {
		r.enter(nil)
		return sliceWork
	}
	work = r.resume()
	x := r.finishing[r.next]
	r.next++
	if r.inventory.ReadyNode(x.node) == nil || x.node.Fenced || r.wanted(x) != nil {
		return work + 1
	}
	_ = r.vacate(x) // Its pod is the reason that a report gives.
	return work + 40 + 20*len(x.node.Pods)
}

// vacate counts a candidate as unneeded and gives its pods room, or says why it cannot.
func (r *round) vacate(x *candidate) (refusal *plimsollv1.Reason) {
	if refusal = r.wanted(x); refusal == nil {
		refusal = r.refusedAgain(x)
	}
	if refusal == nil {
		x.moved, refusal = r.pass.drainUnexposed(x.node, r.lineup)
	}
	if refusal == nil {
		r.take(x)
		r.receive(x.moved)
		r.unneeded = append(r.unneeded, x)
	}
	return refusal
}

// unneededCommands returns the round's findings. A node that was found before keeps its command, and so its timer.
func (r *round) unneededCommands(standing []*command) []*command {
	stands := make(map[*command]bool, len(standing))
	for _, c := range standing {
		stands[c] = true
	}
	commands := make([]*command, len(r.unneeded))
	for i, x := range r.unneeded {
		c := x.was
		if !stands[c] {
			c = newCommand(stored.CauseUnneeded, r.waitBegins(x), x.node)
		}
		c.setPods(x.evictions, x.finishing)
		commands[i] = c
	}
	return commands
}
