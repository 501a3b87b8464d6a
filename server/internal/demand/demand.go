// Package demand lists what needs room: pending pods, replicas to come, capacity requests, and headroom.
package demand

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// Lister lists a cluster's demand, and remembers which of it has proved not to be real.
type Lister struct {
	model     *model.Model
	inventory *inventory.Inventory
	retries   *retry.Ledger
	alarm     *timing.Alarm

	schedulers      []string
	expendableBelow int32
	waits           timing.Waits
	// WhatIf is set where nothing will come of waiting, as no real cluster stands behind the model.
	WhatIf bool

	// doubted holds the classes that are pending although they seem to fit, and since when.
	doubted map[string]time.Time
	// bindings holds the last count of bindings seen for each class that is doubted or distrusted.
	bindings map[string]uint64
	// shortfalls holds the workloads that lack replicas. Those whose pods have stopped coming are also in lapsed, which outlives a restart.
	shortfalls, lapsed map[string]stored.Shortfall
	// consumed holds, by the UID of a booked request, how many pods of each set have come.
	consumed map[string][]int
	// Revision rises with each change that the note should show.
	Revision uint64
}

// New returns a lister. Configure and Load come next.
func New(m *model.Model, inv *inventory.Inventory, retries *retry.Ledger, alarm *timing.Alarm) *Lister {
	return &Lister{model: m, inventory: inv, retries: retries, alarm: alarm, bindings: map[string]uint64{}}
}

// Configure replaces the settings.
func (l *Lister) Configure(settings *config.Planning) {
	l.schedulers = settings.SchedulerNames
	l.expendableBelow = settings.ExpendableBelow
	l.waits = timing.For(settings, &config.Group{})
}

func (l *Lister) Save(memory *stored.Memory) {
	memory.Timers.Doubted = l.doubted
	memory.Timers.Shortfalls = l.shortfalls
	memory.Lessons.Lapsed = l.lapsed
	memory.Lessons.Consumed = l.consumed
}

func (l *Lister) Load(memory *stored.Memory) {
	l.doubted = memory.Timers.Doubted
	l.shortfalls = memory.Timers.Shortfalls
	l.lapsed = memory.Lessons.Lapsed
	l.consumed = memory.Lessons.Consumed
}

// Demand is what needs room in one pass.
type Demand struct {
	// Batches are those for which room is sought, the most urgent first, and Unserved those with a blocker.
	Batches, Unserved []*placement.Batch
	// Successors counts the replicas that are created only once a predecessor has ended, and then take its room.
	Successors map[*model.Workload]int

	// requests are ordered by key.
	requests []*request
}

// All returns the served and the unserved batches.
func (d *Demand) All() []*placement.Batch { return slices.Concat(d.Batches, d.Unserved) }

// List returns the demand. Displaced are the pods of drained nodes that may have new ones ordered.
func (l *Lister) List(displaced []*placement.Batch) *Demand {
	d := &Demand{Successors: map[*model.Workload]int{}}
	all := slices.Concat(l.pendingPods(), l.expectedReplicas(d.Successors), l.groupHeadroom(), displaced)
	slices.SortStableFunc(all, placement.Compare)
	l.noteObstacles(all)
	l.formGangs(all)
	if requested := l.requestedCapacity(d, all); len(requested) > 0 {
		all = append(all, requested...)
		slices.SortStableFunc(all, placement.Compare)
	}
	d.Batches = all
	d.SetAsideBlocked()
	return d
}

// SetAsideBlocked moves the batches that have a blocker to the unserved.
func (d *Demand) SetAsideBlocked() {
	served := d.Batches[:0]
	for _, b := range d.Batches {
		if b.Blocker == nil {
			served = append(served, b)
		} else {
			d.Unserved = append(d.Unserved, b)
		}
	}
	d.Batches = served
}

// noteObstacles blocks the batches whose volumes or devices no node can serve.
func (l *Lister) noteObstacles(batches []*placement.Batch) {
	for _, b := range batches {
		if b.Blocker == nil && b.Nominated == nil && l.model.Blocked(b.Pods[0]) {
			b.Blocker = l.model.Obstacle(b.Pods[0])
		}
	}
}

// classBlocker returns why no room is sought for a class's pods, or nil.
func (l *Lister) classBlocker(c *model.Class) *plimsollv1.Reason {
	switch {
	case c.Gated():
		return reason.SchedulingGated.With("gate", c.Object.Spec.SchedulingGates[0].Name)
	case !slices.Contains(l.schedulers, c.Scheduler):
		return reason.OtherScheduler.With("scheduler", c.Scheduler)
	case c.Unmodelled != "":
		return reason.RuleNotModelled.With("rule", c.Unmodelled)
	case c.Priority < l.expendableBelow:
		return reason.Expendable.With("priority", strconv.Itoa(int(c.Priority)), "limit", strconv.Itoa(int(l.expendableBelow)))
	}
	return cmp.Or(l.podGroupBlocker(c), l.distrustReason(c))
}
