package planner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/work"
)

// lessons is what a restart should not lose. Its JSON is stored in clusters, so fields may only be added.
type lessons struct {
	Groups map[string]*groupLessons `json:"groups,omitempty"`
	// Distrusted holds the pod classes that the scheduler refuses although they seem to fit.
	Distrusted   map[string]distrust `json:"distrusted,omitempty"`
	Replacements []*replacement      `json:"replacements,omitempty"`
	// ZoneLabels are the other names of the zone label that nodes have shown.
	ZoneLabels []string `json:"zoneLabels,omitempty"`
	// Lapsed holds the workloads whose missing replicas did not come.
	Lapsed map[string]shortfall `json:"lapsed,omitempty"`
}

type groupLessons struct {
	stored.Template
	BootTime time.Duration `json:"bootTime,omitempty"`
	Backoff  backoff       `json:"backoff,omitzero"`
	// ZoneOrders is set for a group that spans zones.
	ZoneOrders map[string]zoneRecord `json:"zoneOrders,omitempty"`
}

// timers is the rest of the planner's memory. Losing it can only delay or repeat something. It travels in snapshots.
type timers struct {
	DrainLimit *amount.Amount          `json:"drainLimit,omitempty"`
	Groups     map[string]*groupTimers `json:"groups,omitempty"`
	// Started holds the young nodes that have been seen fully up, by name.
	Started    map[string]bool `json:"started,omitempty"`
	Candidates []*candidate    `json:"candidates,omitempty"`
	// Setbacks holds the nodes, by name, and the instances, by ID, whose removal failed.
	Setbacks map[string]setback `json:"setbacks,omitempty"`
	// Evicted holds the classes and workloads whose pods drains have evicted lately.
	Evicted map[string]span `json:"evicted,omitempty"`
	// Doubted holds the classes that are pending although they seem to fit, and since when.
	Doubted map[string]time.Time `json:"doubted,omitempty"`
	// Shortfalls holds the workloads that lack replicas.
	Shortfalls map[string]shortfall `json:"shortfalls,omitempty"`
	// Excused holds the draining nodes, by name, whose pods wait for the Node to be deleted, and until when.
	Excused map[string]time.Time `json:"excused,omitempty"`
	Futile  futility             `json:"futile,omitzero"`
}

type span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

type groupTimers struct {
	// Awaited holds the instances that have no working node yet.
	Awaited map[string]awaited `json:"awaited,omitempty"`
	// UnbuiltSince is when capacity with no instance last saw progress. Built and Unbuilt are the
	// instances and that capacity, as last seen.
	UnbuiltSince time.Time `json:"unbuiltSince,omitzero"`
	Built        int       `json:"built,omitempty"`
	Unbuilt      int       `json:"unbuilt,omitempty"`
	// Expired is how much of that capacity is past the timeout.
	Expired      int       `json:"expired,omitempty"`
	SurplusSince time.Time `json:"surplusSince,omitzero"`
	// Excess is by how many the instances outnumbered the target, as last seen.
	Excess int `json:"excess,omitempty"`
	// CancelAfter holds back lowering the target, while the list may be stale or after the provider refused it.
	CancelAfter time.Time `json:"cancelAfter,omitzero"`
	Layouts     []layout  `json:"layouts,omitempty"`
}

func ensure[K comparable, V any](table *map[K]V) {
	if *table == nil {
		*table = map[K]V{}
	}
}

// complete makes decoded lessons safe to use.
func (l *lessons) complete() {
	ensure(&l.Groups)
	ensure(&l.Distrusted)
	l.Replacements = slices.DeleteFunc(l.Replacements, func(r *replacement) bool { return r == nil })
}

func (t *timers) complete() {
	ensure(&t.Groups)
	ensure(&t.Started)
	ensure(&t.Setbacks)
	ensure(&t.Evicted)
	ensure(&t.Futile.Groups)
	ensure(&t.Futile.CalledOff)
	ensure(&t.Futile.CalledOffUnder)
	ensure(&t.Excused)
	ensure(&t.Doubted)
	t.Candidates = slices.DeleteFunc(t.Candidates, func(c *candidate) bool { return c == nil })
}

// Learned returns, as JSON, what a restart should not lose. It is cheap while nothing new is learned.
func (p *Planner) Learned() string {
	if p.learned == "" {
		kept := p.lessons
		kept.Replacements = slices.DeleteFunc(slices.Clone(kept.Replacements), func(r *replacement) bool { return r.Stage == proposed })
		p.learned = encode(kept)
	}
	return p.learned
}

// Restore takes back what Learned returned.
func (p *Planner) Restore(learned string) error {
	var restored lessons
	if err := json.Unmarshal([]byte(learned), &restored); err != nil {
		return fmt.Errorf("what was learned: %w", err)
	}
	p.adopt(restored)
	return nil
}

func (p *Planner) adopt(restored lessons) {
	restored.complete()
	p.changed()
	p.dropCensus()
	p.lessons, p.learned, p.round = restored, "", nil
	p.templates = template.NewCluster(p.model, restored.ZoneLabels)
	for _, g := range p.groups {
		p.attachMemory(g)
	}
}

type memory struct {
	Lessons lessons `json:"lessons"`
	Timers  timers  `json:"timers"`
}

// Snapshot returns all that the last plan depends on.
func (p *Planner) Snapshot() *plimsollv1.Snapshot {
	snapshot := &plimsollv1.Snapshot{
		Version: wire.SnapshotVersion, Time: timestamppb.New(p.now), Cluster: p.model.Export(),
		SettingsJson: encode(p.settings), MemoryJson: encode(memory{p.lessons, p.timers}),
	}
	for _, g := range p.groups {
		snapshot.Groups = append(snapshot.Groups, g.wire)
	}
	return snapshot
}

// FromSnapshot returns the planner that a snapshot describes. The defaults apply where it has no settings.
func FromSnapshot(snapshot *plimsollv1.Snapshot, defaults config.Planning) (*Planner, error) {
	return FromSnapshotMetered(snapshot, defaults, nil)
}

// FromSnapshotMetered is FromSnapshot for a planner whose work, reading included, the meter counts and may stop.
func FromSnapshotMetered(snapshot *plimsollv1.Snapshot, defaults config.Planning, meter *work.Meter) (*Planner, error) {
	settings := defaults
	if text := snapshot.GetSettingsJson(); text != "" {
		settings = config.DefaultPlanning()
		if err := model.Decode(text, func(text string) error { return json.Unmarshal([]byte(text), &settings) }); err != nil {
			return nil, fmt.Errorf("settings_json: %w", err)
		}
		if settings.ProvisionTimeout.Duration <= 0 || settings.UnneededAfter.Duration < 0 {
			return nil, errors.New("settings_json: a wait is out of range")
		}
	}
	var remembered memory
	if err := model.Decode(cmp.Or(snapshot.GetMemoryJson(), "{}"), func(text string) error {
		remembered = memory{}
		return json.Unmarshal([]byte(text), &remembered)
	}); err != nil {
		return nil, fmt.Errorf("memory_json: %w", err)
	}
	p := New(settings)
	p.model.SetMeter(meter)
	p.hypothetical = true
	p.adopt(remembered.Lessons)
	p.timers = remembered.Timers
	p.timers.complete()
	if err := p.Apply(snapshot.GetCluster()); err != nil {
		return nil, fmt.Errorf("cluster.%w", err)
	}
	p.SetGroups(snapshot.GetGroups())
	return p, nil
}

func encode[T lessons | memory | config.Planning](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		// Only a time beyond the year 9999 or a price that is no number can do this. Forgetting is safe.
		return "{}"
	}
	return string(text)
}
