// Package planner decides which nodes to order and which to remove. It calls the steps in order, and holds nothing else.
//
// A Planner is a deterministic function of the cluster, the groups, its timers, its settings and
// the time that it is given. It does no I/O, and one goroutine at a time may use it.
//
// Plan makes one pass: it places all demand, orders what is missing, and advances the removals that are
// due. Search finds the savings among those, a slice at a time.
package planner

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/demand"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/disruption"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/explain"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/provision"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// keptOutcomes is how many of the latest outcomes reports show.
const keptOutcomes = 100

// Planner plans for one cluster. It keeps the messages that it is given and shares those that it
// returns, so callers must change neither, apart from setting a plan's own fields.
type Planner struct {
	settings config.Planning
	alarm    *timing.Alarm
	retries  *retry.Ledger

	model       *model.Model
	inventory   *inventory.Inventory
	demand      *demand.Lister
	provisioner *provision.Provisioner
	disrupter   *disruption.Disrupter

	// last is the latest pass, until something changes.
	last *pass
	// removals and finishing are the last plan's. Plans share each list for as long as it stays the same.
	removals, finishing []*plimsollv1.Removal
	outcomes            []*plimsollv1.Outcome
	note                note
}

// New returns a planner for an empty cluster.
func New(settings config.Planning) *Planner {
	p := &Planner{alarm: &timing.Alarm{}, retries: &retry.Ledger{}, model: model.New()}
	p.inventory = inventory.New(p.model, p.retries)
	p.demand = demand.New(p.model, p.inventory, p.retries, p.alarm)
	p.provisioner = provision.New(p.model, p.inventory, p.retries, p.alarm)
	p.provisioner.WhyBlocked = func(pod *model.Pod, growth *inventory.Growth) *plimsollv1.Reason {
		return explain.WhyBlocked(p.model, p.inventory, growth, pod)
	}
	p.disrupter = disruption.New(p.model, p.inventory, p.retries, p.alarm)
	p.load(&stored.Memory{})
	p.Configure(settings)
	return p
}

// Configure replaces the settings.
func (p *Planner) Configure(settings config.Planning) {
	p.changed()
	p.settings = settings
	p.inventory.Configure(settings)
	p.demand.Configure(&settings)
	p.provisioner.Configure(&settings)
	p.disrupter.Configure(&settings)
}

// LimitDrains adds the controller's own cap on parallel drains to that of the settings.
func (p *Planner) LimitDrains(limit amount.Amount) {
	p.changed()
	p.disrupter.LimitDrains(limit)
}

// ForgoStages plans for a controller that can only evict all of a node's pods at once.
func (p *Planner) ForgoStages() {
	p.changed()
	p.disrupter.ForgoStages()
}

// Apply changes the cluster. An error names the field at fault, and the planner must then be dropped.
func (p *Planner) Apply(changes *plimsollv1.ClusterChanges) error {
	p.changed()
	return p.model.Apply(changes)
}

// SetGroups replaces the groups, which already show the writes that the provider has accepted.
// A group that keeps its pointer costs nothing.
func (p *Planner) SetGroups(groups []*plimsollv1.NodeGroup) {
	p.changed()
	regrouped := p.inventory.SetGroups(groups)
	if regrouped {
		p.disrupter.AbandonSearch()
	}
}

// Record notes what came of an action.
func (p *Planner) Record(outcome *plimsollv1.Outcome, now time.Time) {
	p.outcomes = slices.Insert(p.outcomes[:min(len(p.outcomes), keptOutcomes-1)], 0, outcome)
	if result := outcome.GetResult(); result != plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED && result != plimsollv1.OutcomeResult_OUTCOME_RESULT_VETOED {
		return
	}
	p.changed()
	p.alarm.Now = now
	if outcome.GetAction() == plimsollv1.Action_ACTION_RESIZE {
		p.provisioner.RecordRefusal(outcome.GetGroupId(), outcome.GetReason().GetMessage())
	} else {
		p.disrupter.RecordFailure(outcome)
	}
}

// Objects returns the number of pods, classes, nodes, workloads and other objects held.
func (p *Planner) Objects() int { return p.model.Size() }

// changed ends the last pass, and calls for another search.
func (p *Planner) changed() {
	p.endPass()
	p.disrupter.InvalidateSearch()
}
