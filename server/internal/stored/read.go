package stored

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// ReadLessons decodes a note's lessons, from this release or any earlier one.
func ReadLessons(text string) (Lessons, error) {
	var lessons Lessons
	var first firstMemory
	if err := cmp.Or(json.Unmarshal([]byte(text), &lessons), json.Unmarshal([]byte(text), &first.Lessons)); err != nil {
		return Lessons{}, err
	}
	first.migrateLessons(&lessons)
	return lessons, nil
}

// ReadMemory decodes a snapshot's memory, from this release or any earlier one.
func ReadMemory(text string) (memory Memory, err error) {
	var first firstMemory
	if err := cmp.Or(json.Unmarshal([]byte(text), &memory), json.Unmarshal([]byte(text), &first)); err != nil {
		return Memory{}, err
	}
	first.migrateLessons(&memory.Lessons)
	first.migrateTimers(&memory)
	return memory, nil
}

// firstMemory has the fields of the first release that retries and commands have taken over.
type firstMemory struct {
	Lessons struct {
		Groups map[string]struct {
			Backoff struct {
				Failures                 int
				FailedAt, Until, Refused time.Time
				Message                  string
			}
		}
		Distrusted   map[string]Retry
		Replacements []struct {
			Command
			Nodes []string `json:"nodes"`
			Stage Phase
		}
	}
	Timers struct {
		Groups     map[string]Order
		Candidates []struct {
			Command
			Node, UID string
			Started   bool
		}
		Setbacks map[string]Retry
		Futile   struct {
			Demand uint64
			Groups map[string]struct {
				Shrink
				Count int
			}
			CalledOff map[string]bool
		}
	}
}

// firstMemorySpan is how long the first release remembered a failure, on its defaults.
const firstMemorySpan = 3 * time.Hour

// Never stands for a time that does not come.
var Never = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

func (first *firstMemory) migrateLessons(lessons *Lessons) {
	for id, group := range first.Lessons.Groups {
		b, current := group.Backoff, lessons.Groups[id]
		if !b.Refused.IsZero() {
			current.Refused = b.Refused
			lessons.Groups[id] = current
		}
		if !b.Until.IsZero() {
			lessons.Retries = append(lessons.Retries, Retry{
				Action: Grow, Scope: id, Count: b.Failures, Time: b.FailedAt, Until: b.Until, Expires: b.Until.Add(firstMemorySpan), Message: b.Message,
			})
		}
	}
	for id, r := range first.Lessons.Distrusted {
		r.Action, r.Scope, r.Count, r.Expires = Place, id, 1, r.Until
		lessons.Retries = append(lessons.Retries, r)
	}
	for _, r := range first.Lessons.Replacements {
		command := r.Command
		command.Cause, command.Phase = CauseCheaper, r.Stage
		for _, name := range r.Nodes {
			command.Nodes = append(command.Nodes, NodeRef{Name: name})
		}
		lessons.Commands = append(lessons.Commands, command)
	}
}

func (first *firstMemory) migrateTimers(memory *Memory) {
	timers, futile := &memory.Timers, &first.Timers.Futile
	maps.DeleteFunc(first.Timers.Groups, func(_ string, o Order) bool { return o.SurplusSince.IsZero() && len(o.Layouts) == 0 })
	if len(first.Timers.Groups) > 0 {
		timers.Orders = first.Timers.Groups
	}
	if len(timers.Commands) == 0 {
		timers.Commands = slices.Clone(memory.Lessons.Commands)
	}
	for _, c := range first.Timers.Candidates {
		command := c.Command
		command.Cause, command.Phase, command.Nodes = CauseUnneeded, Proposed, []NodeRef{{c.Node, c.UID}}
		if c.Started {
			command.Phase = Draining
		}
		timers.Commands = append(timers.Commands, command)
	}
	for scope, r := range first.Timers.Setbacks {
		r.Action, r.Scope, r.Expires = Remove, scope, r.Until.Add(firstMemorySpan)
		timers.Retries = append(timers.Retries, r)
	}
	// The first release forgot these at any change of demand, as evidence that is long out of date does.
	timers.Demand = cmp.Or(timers.Demand, futile.Demand)
	for name := range futile.CalledOff {
		timers.Retries = append(timers.Retries, Retry{Action: Replace, Scope: name, Count: 1, Until: Never, Expires: Never, Under: &Evidence{}})
	}
	if len(futile.Groups) > 0 {
		timers.Shrinks = map[string]Shrink{}
	}
	for id, group := range futile.Groups {
		group.Before.Demand = futile.Demand
		timers.Shrinks[id] = group.Shrink
		r := Retry{Action: ShrinkGroup, Scope: id, Count: group.Count, Expires: Never, Under: &Evidence{}}
		if r.Count > 1 {
			r.Until = Never
		}
		timers.Retries = append(timers.Retries, r)
	}
}
