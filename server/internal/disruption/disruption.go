// Package disruption removes and replaces nodes.
//
// A cause proposes commands, and nothing more. One life cycle (lifecycle.go) checks each command again in every pass,
// finds or orders room for its pods, and starts its drains within one budget. Each cause has a file named cause_*.go.
package disruption

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// Disrupter holds the commands, and what past removals have shown.
type Disrupter struct {
	// Revision rises with each change that the note should show.
	Revision uint64

	model     *model.Model
	inventory *inventory.Inventory
	retries   *retry.Ledger
	alarm     *timing.Alarm

	waits timing.Waits
	quiet []config.Window
	// shares are the budgets by cause and group.
	shares []share
	repair []config.Repair
	// maxDrains is the settings' cap on parallel drains, and drainLimit the controller's.
	maxDrains  amount.Amount
	drainLimit *amount.Amount
	// wholeDrainsOnly is set if the controller cannot hold some of a node's pods back.
	wholeDrainsOnly bool
	// minSavingPercent is nil for the default.
	minSavingPercent *float64

	// queues has the commands of each cause, in the order in which causes get the budget.
	queues    []*queue
	inspector inspector
	evictions evictions
	futility  futility
	search    search
	// surveys has what the causes last found, by group index.
	surveys []*survey
	// setbacks are the periods in which preferred groups were failing, as of the last surveys.
	setbacks []setback
	// excused holds the draining nodes, by name, whose pods wait for the Node to be deleted, and until when.
	excused map[string]time.Time
	// lastBurst is when many pods were last seen waiting for nodes, or zero once they have all landed.
	lastBurst time.Time
	// replacingSince is when the earliest replacement began whose pods have yet to move, or zero.
	replacingSince time.Time
	// spent is the last pass, whose slices the next reuses. They are as long as the cluster, and allocating
	// them anew would take longer than the pass itself.
	spent *Pass
}

// causes lists why nodes go. The earlier of two causes gets a node, and the budget, first.
func causes() []cause {
	return []cause{
		interruptedNodes(), deadNodes(),
		requestedNodes(), nodesDueForMaintenance(), nodesToRepair(), driftedNodes(), agedNodes(), fallbackNodes(),
		cheaperNodes(), unneededNodes(), failedInstances(),
	}
}

type queue struct {
	cause
	commands []*command
}

// New returns a disrupter. Configure and Load come next.
func New(m *model.Model, inv *inventory.Inventory, retries *retry.Ledger, alarm *timing.Alarm) *Disrupter {
	d := &Disrupter{model: m, inventory: inv, retries: retries, alarm: alarm, spent: &Pass{}}
	d.inspector = inspector{model: m, inventory: inv, retries: retries, alarm: alarm}
	d.futility = futility{model: m, retries: retries, alarm: alarm, waits: &d.waits}
	d.search.verdicts = map[string]*plimsollv1.Reason{}
	for _, c := range causes() {
		d.queues = append(d.queues, &queue{cause: c})
	}
	return d
}

// queue returns that of a cause, or nil.
func (d *Disrupter) queue(name string) *queue {
	for _, q := range d.queues {
		if q.name == name {
			return q
		}
	}
	return nil
}

// Configure replaces the settings. What proved futile under the old ones may be tried again.
func (d *Disrupter) Configure(settings *config.Planning) {
	d.waits = timing.For(settings, &config.Group{})
	d.maxDrains = settings.Removal.MaxDrains
	d.minSavingPercent = settings.Removal.MinSavingPercent
	d.quiet = parseQuietHours(settings.Removal.QuietHours)
	d.shares = newShares(settings.Removal.Budgets)
	d.repair = settings.Removal.Repair
	d.retries.ClearFunc(func(r *stored.Retry) bool { return r.Action == stored.Rotate || r.Action == stored.RotateGroup })
	d.inspector.configure(settings)
	d.futility.forget()
	d.AbandonSearch()
}

// LimitDrains adds the controller's own cap on parallel drains to that of the settings.
func (d *Disrupter) LimitDrains(limit amount.Amount) { d.drainLimit = &limit }

// ForgoStages plans no move that is safe only if its large pods are evicted first.
func (d *Disrupter) ForgoStages() { d.wholeDrainsOnly = true }

func (d *Disrupter) Save(memory *stored.Memory) {
	timers := &memory.Timers
	for _, q := range d.queues {
		for i := 0; i < len(q.commands) && !q.transient; i++ {
			timers.Commands = append(timers.Commands, q.commands[i].Command)
			if q.commands[i].ordered() {
				memory.Lessons.Commands = append(memory.Lessons.Commands, q.commands[i].Command)
			}
		}
	}
	timers.DrainLimit = d.drainLimit
	timers.Evicted = d.evictions
	timers.Excused = d.excused
	timers.LastBurst = d.lastBurst
	timers.ReplacingSince = d.replacingSince
	timers.Shrinks = d.futility.shrinks
	timers.Demand = d.futility.demand
	timers.SteadySince = d.futility.steadySince
}

func (d *Disrupter) Load(memory *stored.Memory) {
	timers := &memory.Timers
	for _, q := range d.queues {
		q.commands = nil
	}
	commands := timers.Commands
	if len(commands) == 0 {
		commands = memory.Lessons.Commands
	}
	for _, saved := range commands {
		// A newer backend may have causes that this one does not know.
		if q := d.queue(saved.Cause); q != nil && !q.transient {
			saved.Nodes = slices.Clone(saved.Nodes)
			q.commands = append(q.commands, &command{Command: saved})
		}
	}
	d.drainLimit = cmp.Or(d.drainLimit, timers.DrainLimit)
	d.evictions = maps.Collect(maps.All(timers.Evicted))
	d.excused = maps.Collect(maps.All(timers.Excused))
	d.lastBurst = timers.LastBurst
	d.replacingSince = timers.ReplacingSince
	d.futility.shrinks = maps.Collect(maps.All(timers.Shrinks))
	d.futility.demand = timers.Demand
	d.futility.steadySince = timers.SteadySince
	d.AbandonSearch()
}

// RecordFailure notes that the controller vetoed a removal, or that it failed.
func (d *Disrupter) RecordFailure(outcome *plimsollv1.Outcome) {
	switch why, name := outcome.GetReason(), outcome.GetNodeName(); {
	case reason.DrainCalledOff.Is(why) || reason.DrainLimitReached.Is(why) || reason.DeletionUnconfirmed.Is(why):
		// The node is not at fault.
	case name == "":
		d.putOff(outcome.GetInstanceId(), d.waits.Surplus, why)
	case d.inventory.Ending(name):
		// The node will be lost within minutes, so the next try comes within seconds.
		d.putOff(name, d.waits.Surplus/12, why)
	default:
		d.putOff(name, d.waits.Retry, why)
	}
}

// putOff leaves a node or an instance alone for a while, twice as long for each failure in a row.
func (d *Disrupter) putOff(scope string, pause time.Duration, why *plimsollv1.Reason) {
	pause = max(pause, time.Second)
	failure := stored.Retry{Action: stored.Remove, Scope: scope, Time: d.alarm.Now, Message: why.GetMessage()}
	if d.retries.Fail(failure, retry.Policy{Pause: pause, Longest: 16 * pause, Memory: d.waits.Memory}) {
		d.InvalidateSearch()
	}
}
