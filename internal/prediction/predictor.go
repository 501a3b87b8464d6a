package prediction

import (
	"math"
	"time"
)

const (
	// horizonSlots is how far past the last recorded slot a prediction reaches.
	horizonSlots = 12
	// StaleAfter is how long a prediction outlasts the last recorded slot. It covers a restart.
	StaleAfter = 15 * time.Minute
	// Learning is the least history on which a method can be judged: a day to go by, and half a day of trials.
	Learning = time.Duration(day+leastJudged) * Slot

	judgedOver  = 7 * day
	leastJudged = day / 2
	// halfLife is the age at which a method's error counts half.
	halfLife = 2 * day
	// clearWin is the share of the naive error to stay below. A narrower win is often luck, and costs more than headroom.
	clearWin = 0.9
	// negligible is an error too small to tell methods apart by, as under a steady load.
	negligible = 0.001
)

// Step is the prediction for one slot.
type Step struct {
	// Start is when the slot begins.
	Start time.Time
	// Method has lately been the best at looking this far ahead. It is empty while the history is too short to judge any.
	Method string
	// Error is the method's recent mean error as a share of the demand, and NaiveError that of "the same as now".
	Error, NaiveError float64
	// Trusted is set if the method has clearly beaten "the same as now". Only then is there a Demand.
	Trusted bool
	// Demand is the prediction with a margin for its error.
	Demand float64
}

// Predictor predicts from a history. The result depends on nothing else: it keeps profiles only to save time.
type Predictor struct {
	history *History
	zone    *time.Location

	from     slot
	profiles [len(seasons)][]float64
}

// NewPredictor returns a predictor for the local times of a zone. The history may grow, but a Fill calls for a new predictor.
func NewPredictor(history *History, zone *time.Location) *Predictor {
	return &Predictor{history: history, zone: zone}
}

// Predict returns the demand in the last recorded slot, and the steps that follow it. There are none if that slot is stale.
func (p *Predictor) Predict(now time.Time) Outlook {
	h := p.history
	if age := now.Sub(h.End()); h.Empty() || age > StaleAfter || age < 0 {
		return Outlook{}
	}
	last := h.last()
	p.keepProfiles(max(h.first, last-judgedOver+1), last+horizonSlots)
	demands := h.means[p.from-h.first:]
	at := len(demands) - 1
	var steps []Step
	for ahead := 1; ahead <= horizonSlots; ahead++ {
		step, best := Step{Start: (last + slot(ahead)).start()}, math.Inf(1)
		for _, m := range methods {
			profile := p.profiles[m.season]
			predicted := m.predict(demands[at], profile[at], profile[at+ahead])
			own, naive, judged := m.judge(demands, profile, ahead)
			// The methods may have been judged on different slots, so each is measured against the naive error on its own.
			if against := (own + negligible) / (naive + negligible); judged && !math.IsNaN(predicted) && against < best {
				best = against
				step = Step{Start: step.Start, Method: m.name, Error: own, NaiveError: naive, Trusted: against < clearWin}
				if step.Trusted {
					// A method that barely wins says little more than "the same as now". A full margin on that would be
					// headroom that comes and goes, which buys less than steady headroom of the same cost.
					step.Demand = predicted * (1 + own*(1-against))
				}
			}
		}
		steps = append(steps, step)
	}
	return Outlook{Present: demands[at], Steps: steps}
}

// judge returns the method's mean error and the naive one, as shares of the demand. Recent slots weigh more.
func (m method) judge(demands, profile []float64, ahead int) (own, naive float64, judged bool) {
	var total float64
	var count slot
	weight, fading := 1.0, math.Exp2(-1/float64(halfLife))
	for then := len(demands) - 1; then >= ahead; then-- {
		before := demands[then-ahead]
		miss := math.Abs(m.predict(before, profile[then-ahead], profile[then]) - demands[then])
		if !math.IsNaN(miss + before) {
			own += weight * miss
			naive += weight * math.Abs(before-demands[then])
			total += weight * demands[then]
			count++
		}
		weight *= fading
	}
	return own / total, naive / total, count >= leastJudged && total > 0
}

// keepProfiles makes the profiles cover the slots from first to last.
func (p *Predictor) keepProfiles(first, last slot) {
	for i, known := range p.profiles {
		known = known[min(max(first-p.from, 0), slot(len(known))):]
		for s := first + slot(len(known)); s <= last; s++ {
			known = append(known, p.history.profile(seasons[i], s, p.zone))
		}
		p.profiles[i] = known
	}
	p.from = first
}
