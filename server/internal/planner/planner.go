// Package planner decides which nodes to order and which to remove.
//
// A Planner is a deterministic function of the cluster, the groups, its timers, its settings and
// the time that it is given. It does no I/O, and one goroutine at a time may use it.
//
// Plan makes one pass: it houses all demand, orders what is missing, and checks the removals that are
// due. Search finds those removals, a slice at a time. It only proposes, so safety never rests on it.
package planner

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
)

// Planner plans for one cluster. It keeps the messages that it is given and shares those that it
// returns, so callers must change neither, apart from setting a plan's own fields.
type Planner struct {
	model    *model.Model
	settings config.Planning
	waits    waits
	quiet    []config.Window
	policy   drainrule.Policy

	// hypothetical is set on a planner that answers a what-if, in which nothing will come of waiting.
	hypothetical bool

	templates *template.Cluster
	groups    []*group
	// instances finds an instance by the provider ID that its node will have.
	instances map[string]*instance

	lessons lessons
	timers  timers
	// learned caches the lessons' JSON. It is empty when they have changed.
	learned  string
	outcomes []*plimsollv1.Outcome
	// bindings holds the last count of bindings seen for each class that is doubted or distrusted.
	bindings map[string]uint64

	now    time.Time
	census *census
	// pass is the last pass, while its what-if stands in the model.
	pass *pass
	// explained is the last pass once a report has ended its what-if. Further reports need no new one.
	explained *pass
	// planned is the last plan's removals. Plans share the list for as long as it stays the same.
	planned []*plimsollv1.Removal
	wake    time.Time
	scratch scratch
	search
}

// New returns a planner for an empty cluster.
func New(settings config.Planning) *Planner {
	p := &Planner{model: model.New(), instances: map[string]*instance{}, bindings: map[string]uint64{}}
	p.verdicts = map[string]*plimsollv1.Reason{}
	p.templates = template.NewCluster(p.model, nil)
	p.lessons.complete()
	p.timers.complete()
	p.Configure(settings)
	return p
}

// Configure replaces the settings.
func (p *Planner) Configure(settings config.Planning) {
	p.settings, p.waits, p.quiet = settings, waitsFor(&settings), nil
	p.policy = drainrule.Policy{EvictCustomControllerPods: settings.Removal.EvictCustomControllerPods, EvictLocalStoragePods: settings.Removal.EvictLocalStoragePods}
	for _, hours := range settings.Removal.QuietHours {
		// Loading the config file has refused those that do not parse.
		if window, err := hours.Parse(); err == nil {
			p.quiet = append(p.quiet, window)
		}
	}
	for _, g := range p.groups {
		p.configureGroup(g)
	}
	p.timers.Futile.forget()
	p.dropCensus()
	p.round = nil
	p.changed()
}

// LimitDrains adds the controller's own cap on parallel drains to that of the settings.
func (p *Planner) LimitDrains(limit amount.Amount) {
	p.timers.DrainLimit = &limit
	p.changed()
}

// Apply changes the cluster. An error names the field at fault, and the planner must then be dropped.
func (p *Planner) Apply(changes *plimsollv1.ClusterChanges) error {
	p.changed()
	return p.model.Apply(changes)
}

// Objects returns the number of pods, classes, nodes, workloads and other objects held.
func (p *Planner) Objects() int { return p.model.Size() }

// changed ends the standing what-if, and calls for another search.
func (p *Planner) changed() {
	p.endPass()
	p.unsearched = true
}

func (p *Planner) endPass() {
	p.model.Rollback(0)
	p.pass, p.explained = nil, nil
	p.round.interrupt()
}

// Plan returns what should be under way now. It is quick: it never searches for savings.
// The caller fills in the ID, the sequence, the validity, the token and the note.
func (p *Planner) Plan(now time.Time) *plimsollv1.Plan {
	p.endPass()
	p.now = now
	p.refreshCensus()
	p.wake = p.census.expires
	p.pass = p.runPass()
	return p.pass.plan()
}

// restorePass makes the last pass again if its what-if has ended. It keeps to the time of that pass,
// so that nothing falls due in a plan that nobody sees.
func (p *Planner) restorePass() {
	if p.pass == nil {
		p.Plan(p.now)
	}
}

// explainedPass returns the last pass, having asked its what-if all that reports need. The model is then the real cluster.
func (p *Planner) explainedPass() *pass {
	if p.explained == nil {
		p.restorePass()
		ps := p.pass
		p.model.Rollback(ps.end)
		ps.explainBlockages()
		p.endPass()
		p.explained = ps
	}
	return p.explained
}

// Wake returns when Plan and Search are next due if nothing else changes, or zero for never.
func (p *Planner) Wake() time.Time {
	wake := p.wake
	if p.round == nil {
		if due := p.searchDue(); due.After(p.now) {
			wake = earlier(wake, due)
		}
	}
	return wake
}

// reached reports whether a moment has come, and otherwise has the planner woken then.
func (p *Planner) reached(moment time.Time) bool {
	if moment.After(p.now) {
		p.wake = earlier(p.wake, moment)
		return false
	}
	return true
}

// Settle plans, searches to the end, and returns the final plan.
func (p *Planner) Settle(now time.Time) *plimsollv1.Plan {
	plan := p.Plan(now)
	if p.round == nil && !p.unsearched && (p.recheckAt.IsZero() || p.recheckAt.After(now)) {
		return plan
	}
	p.round = p.newRound()
	for p.round != nil {
		p.advanceRound()
	}
	return p.Plan(now)
}

const keptOutcomes = 100

// Record notes what came of an action.
func (p *Planner) Record(outcome *plimsollv1.Outcome, now time.Time) {
	p.outcomes = slices.Insert(p.outcomes[:min(len(p.outcomes), keptOutcomes-1)], 0, outcome)
	if result := outcome.GetResult(); result == plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED || result == plimsollv1.OutcomeResult_OUTCOME_RESULT_VETOED {
		p.changed()
		p.now = now
		p.recordSetback(outcome)
	}
}
