package planner

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/explain"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// pass is one round of planning. It builds one what-if in the model: the nodes on their way, all demand in its
// place, the nodes that it orders, and the pods of the nodes that it drains in theirs.
type pass struct {
	explain.Pass
	// end is where the what-if ends, and the search's begins. Explained is set once a report has rolled it back.
	end       model.Mark
	explained bool
}

// Plan returns what should be under way now. It is quick: it never searches for savings.
// The caller fills in the ID, the sequence, the validity, the token and the note.
func (p *Planner) Plan(now time.Time) *plimsollv1.Plan {
	p.endPass()
	p.takeStock(now)

	supply := p.provisioner.ExpectArrivals()
	removals, underWay, displaced := p.disrupter.Begin()
	wanted := p.demand.List(displaced)
	p.provisioner.Provision(supply, wanted, underWay)
	p.demand.NoteDoubts(wanted)
	removals.Advance(wanted.Batches, supply)
	var resizes []*plimsollv1.Resize
	if !removals.GivesBack {
		resizes = p.provisioner.Resizes(supply, wanted)
	}

	p.last = &pass{end: p.model.Mark(), Pass: explain.Pass{
		Now: now, Model: p.model, Inventory: p.inventory, Demand: wanted, Growth: supply.Growth, Resizes: resizes, Disruption: removals, Settings: p.settings.Groups,
	}}
	p.removals = shared(p.removals, removals.Removals)
	p.finishing = shared(p.finishing, removals.Finishing)
	return &plimsollv1.Plan{
		CreateTime: timestamppb.New(now), Resizes: resizes, Steering: supply.Steering, Removals: p.removals, FinishingNodes: p.finishing, GoneNodes: removals.Gone,
		ManagedNodes: wire.Int32(p.inventory.Managed), EvictLocalStoragePods: p.settings.Removal.EvictLocalStoragePods,
		SurgeBeforeEvict: p.settings.Removal.SurgeBeforeEvict, VerdictsRevision: p.last.VerdictsRevision(), NodeLabels: p.inventory.NodeLabels,
		CapacityStatuses: wanted.Answer(),
	}
}

// takeStock brings all that is believed of the real cluster up to a time, before any what-if.
func (p *Planner) takeStock(now time.Time) {
	p.retries.Expire(now)
	recounted := p.inventory.Refresh(now)
	*p.alarm = timing.Alarm{Now: now, Next: p.inventory.Expires}
	distrusted := p.demand.ReviewTrust()
	if recounted || distrusted {
		p.disrupter.InvalidateSearch()
	}
}

// shared returns the last list if the new one has the same entries, and otherwise a copy of the new.
func shared(last, latest []*plimsollv1.Removal) []*plimsollv1.Removal {
	if slices.Equal(last, latest) {
		return last
	}
	return slices.Clip(slices.Clone(latest))
}

// rollBack makes the model the real cluster again.
func (p *Planner) rollBack() {
	p.model.Rollback(0)
	p.disrupter.InterruptSearch()
}

func (p *Planner) endPass() {
	p.rollBack()
	p.last = nil
}

// standingPass makes the last pass again if its what-if has ended. It keeps to the time of that pass,
// so that nothing falls due in a plan that nobody sees.
func (p *Planner) standingPass() *pass {
	if p.last == nil || p.last.explained {
		p.Plan(p.alarm.Now)
	}
	return p.last
}

// Wake returns when Plan and Search are next due if nothing else changes, or zero for never.
func (p *Planner) Wake() time.Time {
	alarm := *p.alarm
	if !p.disrupter.Searching() {
		alarm.WakeAt(p.disrupter.SearchDue())
	}
	return alarm.Next
}

// Search looks for savings for one slice: about a millisecond, or one trial that takes longer. It follows a Plan, with no change in between.
// Call it until it reports no more to do, and call Plan again whenever it reports a finding.
func (p *Planner) Search(now time.Time) (more, found bool) {
	if due := p.disrupter.SearchDue(); !p.disrupter.Searching() && (due.IsZero() || due.After(now)) {
		return false, false
	}
	found = p.standingPass().Disruption.Search(now)
	if found {
		p.endPass()
	}
	return !found, found
}

// Settle plans, searches to the end, and returns the final plan.
func (p *Planner) Settle(now time.Time) *plimsollv1.Plan {
	plan := p.Plan(now)
	if !p.disrupter.SearchOutdated() {
		return plan
	}
	p.disrupter.AbandonSearch()
	for ended := false; !ended; {
		ended = p.last.Disruption.Search(now)
	}
	return p.Plan(now)
}
