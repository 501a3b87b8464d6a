package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// mostTopUps bounds how often a replacement orders more, so as not to waste the nodes that it has ordered.
const mostTopUps = 2

// replacement is nodes whose pods would cost less on new ones.
type replacement struct {
	Nodes []string         `json:"nodes"`
	Stage replacementStage `json:"stage"`
	// Since is when it was first proposed.
	Since time.Time `json:"since"`
	// With describes the new nodes, and Saving is by the hour.
	With   string  `json:"with,omitempty"`
	Saving float64 `json:"saving,omitempty"`
	// TopUps counts the further orders that new pods have made necessary since the first.
	TopUps int `json:"topUps,omitempty"`
	// Demand is the digest of the demand at the first order.
	Demand uint64 `json:"demand,omitempty"`
	// Load is the cluster's at the first order.
	Load float64 `json:"load,omitempty"`

	// victims has an entry for each of the nodes, from the first pass on.
	victims []listing
}

type replacementStage string

const (
	proposed replacementStage = "proposed"
	// ordering lasts until the groups show the order.
	ordering replacementStage = "ordering"
	ordered  replacementStage = "ordered"
)

func (r *replacement) reason() *plimsollv1.Reason {
	return reason.NodeReplacedByCheaper.With("victims", strings.Join(r.Nodes, ", "), "nodes", r.With, "saving", money(r.Saving))
}

// reword follows a change to what the reason says.
func (r *replacement) reword() {
	for i := range r.victims {
		r.victims[i].waiting = nil
	}
}

func (r *replacement) spareVictim(i int) {
	r.Nodes, r.victims = slices.Delete(r.Nodes, i, i+1), slices.Delete(r.victims, i, i+1)
	r.reword()
}

func (ps *pass) advanceReplacements() {
	ps.lessons.Replacements = slices.DeleteFunc(ps.lessons.Replacements, func(r *replacement) bool {
		stage := r.Stage
		objection := ps.advanceReplacement(r)
		over := objection != nil || len(r.Nodes) == 0
		if stage != r.Stage || (over && stage != proposed) {
			ps.learned = ""
		}
		for i := 0; objection != nil && i < len(r.victims); i++ {
			ps.callOff(r, r.victims[i].member, objection)
		}
		return over
	})
}

// callOff keeps a victim after all. If nodes were ordered for it, it is left alone for a while.
func (ps *pass) callOff(r *replacement, m *member, objection *plimsollv1.Reason) {
	if ps.withdraw(m, objection); r.Stage != proposed {
		ps.setBack(m.node.Name, ps.waits.unneeded, objection)
		ps.noteCalledOff(r, m, objection)
	}
}

// advanceReplacement returns why the replacement is off, or nil.
func (ps *pass) advanceReplacement(r *replacement) *plimsollv1.Reason {
	if len(r.victims) == 0 {
		return nil
	}
	due := r.Since.Add(ps.waits.unneeded)
	isDue := ps.reached(due)
	tenancies, objection := ps.claimVictims(r.victims, isDue)
	if objection != nil {
		return objection
	}
	var holdup *plimsollv1.Reason
	drainable := false
	if isDue {
		if holdup = ps.pause(); holdup == nil || r.Stage != proposed {
			drainable, objection = ps.provide(r)
			holdup = reason.WaitsForReplacement.With("nodes", r.With)
		}
	}
	if objection != nil {
		last := len(r.victims) - 1
		if ps.returnVictims(r.victims); r.Stage != ordered || last == 0 {
			return objection
		}
		// The new nodes are paid for, so they replace as many of the old as they still can.
		ps.callOff(r, r.victims[last].member, objection)
		r.spareVictim(last)
		ps.learned = ""
		return ps.advanceReplacement(r)
	}
	for i := range r.victims {
		m := r.victims[i].member
		if drainable {
			holdup = ps.holdup(m, &tenancies[i])
		}
		if ps.hold(m, holdup); drainable && holdup == nil {
			ps.noteExcuse(m.node)
			ps.charge(m, &tenancies[i])
			ps.list(m, stageDrain, r.reason())
		} else {
			ps.listWaiting(&r.victims[i], due, r.reason)
		}
	}
	return nil
}

// claimVictims counts the victims against their groups' minimums, or none of them if one must stay.
// It looks at their pods only once they are due.
func (ps *pass) claimVictims(victims []listing, due bool) (tenancies []tenancy, objection *plimsollv1.Reason) {
	for i := range victims {
		l := &victims[i]
		if objection = ps.inUse(l); due {
			tenancies = append(tenancies, ps.tenancy(l.member.node))
			objection = cmp.Or(objection, ps.keeper(l.member, &tenancies[i]))
		}
		if objection != nil {
			ps.returnVictims(victims[:i])
			return nil, objection
		}
		ps.spare[l.roll.group.index]--
	}
	return tenancies, nil
}

func (ps *pass) returnVictims(victims []listing) {
	for i := range victims {
		ps.spare[victims[i].roll.group.index]++
	}
}

// provide finds room for the victims' pods: on ready nodes, which lets the drains start, or on nodes
// that are on their way, or on nodes that it orders.
func (ps *pass) provide(r *replacement) (drainable bool, objection *plimsollv1.Reason) {
	victims := make([]*model.Node, len(r.victims))
	for i := range victims {
		victims[i] = r.victims[i].member.node
	}
	moved, objection := ps.vacate(victims, ps.staying)
	drainable = objection == nil
	lineups := []*model.Lineup{ps.staying, ps.coming}
	if !drainable {
		moved, objection = ps.vacate(victims, lineups...)
	}
	if objection == nil {
		r.Stage = ordered
		ps.receive(moved)
		return drainable, nil
	}
	if (r.Stage == ordered && r.TopUps >= mostTopUps) || ps.budget.Evicting == 0 {
		return false, objection
	}
	d := ps.findDeal(victims, trialEffort, lineups...)
	if d == nil {
		return false, objection
	}
	switch r.Stage {
	case proposed:
		r.With, r.Saving, r.Demand, r.Load = ps.describeDeal(d), d.saving, ps.model.DemandDigest, ps.model.Load()
		r.reword()
	case ordered:
		r.TopUps++
	case ordering:
	}
	r.Stage = ordering
	o := ps.newOrder(&ps.basket, nil, 0, lineups...)
	o.presume(d.counts)
	moved, _ = ps.vacate(victims, o.lineups...)
	ps.receive(moved)
	for i, count := range d.counts {
		if count > 0 && ps.causes[i] == nil {
			ps.causes[i] = reason.CheaperNodes.With(
				"group", ps.groups[i].id, "nodes", number(count), "victims", strings.Join(r.Nodes, ", "), "saving", money(r.Saving))
		}
	}
	return false, nil
}
