package planner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/work"
)

func (p *Planner) save() *stored.Memory {
	memory := &stored.Memory{}
	p.retries.Save(memory)
	p.inventory.Save(memory)
	p.demand.Save(memory)
	p.provisioner.Save(memory)
	p.disrupter.Save(memory)
	return memory
}

func (p *Planner) load(memory *stored.Memory) {
	p.changed()
	p.note = note{}
	p.retries.Load(memory)
	p.inventory.Load(memory)
	p.demand.Load(memory)
	p.provisioner.Load(memory)
	p.disrupter.Load(memory)
}

// note is the lessons' JSON, as of a revision.
type note struct {
	text     string
	revision uint64
}

// Learned returns, as JSON, what a restart should not lose. It is cheap while nothing new is learned.
func (p *Planner) Learned() string {
	revision := p.retries.Revision + p.inventory.Revision() + p.demand.Revision + p.disrupter.Revision
	if p.note.text == "" || p.note.revision != revision {
		p.note = note{encode(p.save().Lessons), revision}
	}
	return p.note.text
}

// Restore takes back what Learned returned, in place of all that the planner remembers.
func (p *Planner) Restore(learned string) error {
	lessons, err := stored.ReadLessons(learned)
	if err != nil {
		return fmt.Errorf("what was learned: %w", err)
	}
	p.load(&stored.Memory{Lessons: lessons})
	return nil
}

// Handover is all that a planner remembers, timers included, for the one that plans the same cluster next.
// It shares nothing that either of them changes.
type Handover struct {
	memory   string
	outcomes []*plimsollv1.Outcome
}

// Handover returns what the planner remembers now.
func (p *Planner) Handover() Handover {
	return Handover{memory: encode(p.save()), outcomes: slices.Clone(p.outcomes)}
}

// TakeOver replaces the planner's memory with a predecessor's. The cap on drains stays that of its own controller.
func (p *Planner) TakeOver(from Handover) error {
	memory, err := stored.ReadMemory(from.memory)
	if err != nil {
		return fmt.Errorf("the last stream's timers: %w", err)
	}
	memory.Timers.DrainLimit = nil
	p.load(&memory)
	p.outcomes = slices.Clone(from.outcomes)
	return nil
}

// Snapshot returns all that the last plan depends on.
func (p *Planner) Snapshot() *plimsollv1.Snapshot {
	snapshot := &plimsollv1.Snapshot{
		Version: wire.SnapshotVersion, Time: timestamppb.New(p.alarm.Now), Cluster: p.model.Export(),
		SettingsJson: encode(p.settings), MemoryJson: encode(p.save()),
	}
	for _, g := range p.inventory.Groups {
		snapshot.Groups = append(snapshot.Groups, g.Wire)
	}
	return snapshot
}

// FromSnapshot returns the planner that a snapshot describes. The defaults apply where it has no settings.
// The meter, which may be nil, counts the planner's work, reading included, and may stop it.
func FromSnapshot(snapshot *plimsollv1.Snapshot, defaults config.Planning, meter *work.Meter) (*Planner, error) {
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
	var memory stored.Memory
	if err := model.Decode(cmp.Or(snapshot.GetMemoryJson(), "{}"), func(text string) (err error) {
		memory, err = stored.ReadMemory(text)
		return err
	}); err != nil {
		return nil, fmt.Errorf("memory_json: %w", err)
	}
	p := New(settings)
	p.model.SetMeter(meter)
	p.demand.WhatIf = true
	p.load(&memory)
	if err := p.Apply(snapshot.GetCluster()); err != nil {
		return nil, fmt.Errorf("cluster.%w", err)
	}
	p.SetGroups(snapshot.GetGroups())
	return p, nil
}

func encode[T stored.Lessons | *stored.Memory | config.Planning](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		// Only a time beyond the year 9999 or a price that is no number can do this. Forgetting is safe.
		return "{}"
	}
	return string(text)
}
