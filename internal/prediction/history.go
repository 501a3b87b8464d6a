// Package prediction records a workload's demand, and predicts its next hour from earlier days and weeks.
// It does no I/O and reads no clock.
package prediction

import (
	"math"
	"slices"
	"time"
)

const (
	// Slot is the stretch of time for which one mean is kept.
	Slot = 5 * time.Minute
	// Kept is how far back a history reaches: far enough to judge the weekly methods over a week.
	Kept = keptSlots * Slot

	day       = slot(24 * time.Hour / Slot)
	keptSlots = 28 * 24 * 12
	// longestBridge is the longest gap between two samples that a straight line fills.
	longestBridge = slot(time.Hour / Slot)
)

// slot counts Slots from the Unix epoch.
type slot int64

func slotAt(t time.Time) slot { return slot(t.Truncate(Slot).Unix() / int64(Slot/time.Second)) }

func (s slot) start() time.Time { return time.Unix(int64(s)*int64(Slot/time.Second), 0).UTC() }

// level is a demand on a logarithmic scale, to about a quarter of a percent. Zero stands for none recorded.
type level uint16

const (
	levelsPerDoubling = 256
	// finest is the demand below which the scale is linear.
	finest = 1.0 / 16
	// highest stands for more replicas than an int32 holds.
	highest level = 36 * levelsPerDoubling
)

func levelOf(demand float64) level {
	return level(min(1+math.Round(levelsPerDoubling*math.Log2(1+demand/finest)), float64(highest)))
}

// demand is NaN if none was recorded.
func (l level) demand() float64 {
	if l == 0 {
		return math.NaN()
	}
	return finest * (math.Exp2(float64(l-1)/levelsPerDoubling) - 1)
}

// History is the mean demand in each slot, in replicas. Its zero value is empty.
type History struct {
	first slot
	// means holds NaN where nothing is known, but never at its end. Each is a level's demand, so storing loses nothing.
	means []float64

	// The samples of the slot that has yet to end.
	open    slot
	sum     float64
	samples int
}

// Record adds a sample. It ignores one that is no demand, or falls in a slot that has ended.
func (h *History) Record(t time.Time, demand float64) {
	h.Advance(t)
	if s := slotAt(t); demand >= 0 && !math.IsInf(demand, 0) && (h.Empty() || s > h.last()) {
		h.open = s
		h.sum += demand
		h.samples++
	}
}

// Advance ends the slot that is being recorded, unless t is in it.
func (h *History) Advance(t time.Time) {
	if h.samples == 0 || slotAt(t) == h.open {
		return
	}
	mean := h.sum / float64(h.samples)
	h.sum, h.samples = 0, 0
	if last := h.last(); !h.Empty() && h.open-last <= longestBridge {
		from := h.at(last)
		for s := last + 1; s < h.open; s++ {
			h.append(s, from+(mean-from)*float64(s-last)/float64(h.open-last))
		}
	}
	h.append(h.open, mean)
}

func (h *History) append(s slot, demand float64) {
	if h.Empty() || s-h.last() >= keptSlots {
		h.first, h.means = s, nil
	}
	for h.last() < s-1 {
		h.means = append(h.means, math.NaN())
	}
	h.means = append(h.means, levelOf(demand).demand())
	if surplus := len(h.means) - keptSlots; surplus > 0 {
		h.first, h.means = h.first+slot(surplus), h.means[surplus:]
	}
}

// Fill takes from another history the slots that this one lacks, and drops those of both that had not ended by now.
func (h *History) Fill(other *History, now time.Time) {
	own, end := *h, slotAt(now)
	h.means = nil
	for s := end - keptSlots; s < end; s++ {
		if demand := own.at(s); !math.IsNaN(demand) {
			h.append(s, demand)
		} else if demand := other.at(s); !math.IsNaN(demand) {
			h.append(s, demand)
		}
	}
}

// Empty tells whether no slot has been recorded.
func (h *History) Empty() bool { return len(h.means) == 0 }

// End is when the last recorded slot ended.
func (h *History) End() time.Time { return (h.last() + 1).start() }

// Recorded is the time that the recorded slots add up to.
func (h *History) Recorded() time.Duration {
	return time.Duration(len(slices.DeleteFunc(slices.Clone(h.means), math.IsNaN))) * Slot
}

func (h *History) last() slot { return h.first + slot(len(h.means)) - 1 }

// at is NaN for a slot that was not recorded.
func (h *History) at(s slot) float64 {
	if s < h.first || s > h.last() {
		return math.NaN()
	}
	return h.means[s-h.first]
}
