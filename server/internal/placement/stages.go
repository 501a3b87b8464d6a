package placement

import (
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// The scheduler takes pods as they come, and they come as they are evicted. So where small pods would take the only
// room of large ones, a drain can go in stages: the large pods first, and the next once those have landed.

// canStage reports whether a move's pods can be held back by size. A Deployment replaces an evicted pod at once, so the
// wait is short, unless a disruption budget draws it out.
func (s *Simulator) canStage(move []*Batch) bool {
	return s.Stages && !slices.ContainsFunc(move, func(b *Batch) bool {
		return b.Kind != Displaced || !s.spreads(b) || !strings.HasPrefix(b.WorkloadKey(), "Deployment/") ||
			slices.ContainsFunc(b.Class().Budgets(), func(budget *model.Budget) bool { return budget.Allowed < b.Count })
	})
}

func (s *Simulator) splitByPatience(moves [][]*Batch) (prompt, patient [][]*Batch) {
	for _, move := range moves {
		if s.canStage(move) {
			patient = append(patient, move)
		} else {
			prompt = append(prompt, move)
		}
	}
	return prompt, patient
}

// isSmallAmong returns a test for the pods that wait for a later stage: those of at most half the size of the largest.
func isSmallAmong(batches []*Batch) func(*Batch) bool {
	largest := 0.0
	for _, b := range batches {
		largest = max(largest, Cores(b.Need().Requests))
	}
	return func(b *Batch) bool { return largest > 0 && Cores(b.Need().Requests) <= largest/2 }
}

// playStages places the prompt pods and the first stage of the patient ones as the scheduler would, and then each further stage.
// It returns a batch that is left without room, or nil. The caller rolls back.
func (s *Simulator) playStages(prompt, patient []*Batch, pool []*model.Node, lineups []*model.Lineup) *Batch {
	for len(prompt)+len(patient) > 0 {
		small := isSmallAmong(slices.Concat(prompt, patient))
		stage := append(slices.DeleteFunc(slices.Clone(patient), small), prompt...)
		slices.SortStableFunc(stage, compareDifficulty)
		Scatter(s.Model, stage, pool)
		if stuck := FillAll(s.Model, stage, lineups...); stuck != nil {
			return stuck
		}
		prompt, patient = nil, slices.DeleteFunc(slices.Clone(patient), func(b *Batch) bool { return !small(b) })
	}
	return nil
}

// holdSmallPods lets only the first stage of the moves go.
func (s *Simulator) holdSmallPods(moves [][]*Batch, turns []Turn) {
	small := isSmallAmong(s.merge(moves))
	for i, move := range moves {
		if s.canStage(move) {
			turns[i].Held = slices.DeleteFunc(slices.Clone(move), func(b *Batch) bool { return !small(b) })
		}
	}
}
