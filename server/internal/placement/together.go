package placement

import (
	"slices"
	"sort"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// Moves that each pass alone can still collide. First fit tucks the small pods of one into gaps, while the
// scheduler spreads those of all over the emptiest nodes, which the large pods of the others were counting on.

const (
	// mostPlayedTogether bounds the pods, and mostWatched the kinds of pod, for which a pass pays to play that through.
	mostPlayedTogether = 1024
	mostWatched        = 16
)

// Turn is what a move may do now.
type Turn struct {
	// Waits is set if it must not begin yet.
	Waits bool
	// Held are those of its pods that stay until larger ones have landed.
	Held []*Batch
}

// Together returns the turns of some placed moves, of which the first few have begun. It changes nothing.
func (s *Simulator) Together(moves [][]*Batch, begun int, lineups ...*model.Lineup) []Turn {
	turns := make([]Turn, len(moves))
	played := 0
	for pods := 0; played < len(moves); played++ {
		for _, b := range moves[played] {
			pods += b.Placed
		}
		if pods > mostPlayedTogether {
			break
		}
	}
	going := len(moves)
	if played >= begun {
		count, staged := s.playTogether(moves[:played], max(begun, 1), lineups)
		if count < played {
			going = count
		}
		if staged {
			s.holdSmallPods(moves[:count], turns)
		}
	}
	for i := begun; i < len(moves); i++ {
		turns[i].Waits = i >= going || (i >= played && moves[i][0].needsStages)
	}
	return turns
}

// playTogether returns how many of the moves can go on, which is at least a few, and whether only in stages.
func (s *Simulator) playTogether(moves [][]*Batch, few int, lineups []*model.Lineup) (count int, staged bool) {
	all := s.merge(moves)
	if len(all) < 2 {
		return len(moves), false
	}
	defer s.Model.Rollback(s.Model.Mark())
	landed := s.lift(moves)
	pool, scarce := choices(all[:min(len(all), mostWatched)], lineups, mostChoices+len(moves))
	doubted := slices.ContainsFunc(moves, func(move []*Batch) bool { return move[0].needsStages })
	if !scarce && !doubted {
		return len(moves), false
	}
	for _, node := range landed {
		if !slices.Contains(pool, node) {
			pool = append(pool, node)
		}
	}
	collide := func(count int, staged bool) bool {
		defer s.Model.Rollback(s.Model.Mark())
		prompt, patient := moves[:count], [][]*Batch(nil)
		if staged {
			prompt, patient = s.splitByPatience(prompt)
		}
		return s.playStages(s.merge(prompt), s.merge(patient), pool, lineups) != nil
	}
	switch {
	case !doubted && !collide(len(moves), false):
		return len(moves), false
	case len(moves) <= few || !collide(len(moves), true):
		return len(moves), true
	}
	return few + sort.Search(len(moves)-few-1, func(i int) bool { return collide(few+i+1, true) }), true
}

// spreads picks the pods whose node only the scheduler's scores decide. The others stay where their own move has put them.
func (s *Simulator) spreads(b *Batch) bool {
	return !b.Class().HasClaims() && b.Class().FreeOfInterPodRules() && s.reservation(b.Pods[0]) == nil
}

// merge returns new batches of the moves' pods, like with like and the hardest first.
func (s *Simulator) merge(moves [][]*Batch) (merged []*Batch) {
	type kind struct {
		class *model.Class
		need  *model.Need
	}
	byKind := map[kind]*Batch{}
	for _, move := range moves {
		for _, b := range move {
			if !s.spreads(b) {
				continue
			}
			k := kind{b.Class(), b.Need()}
			if byKind[k] == nil {
				byKind[k] = &Batch{Kind: Displaced, Pods: b.Pods, Shape: b.Shape}
				merged = append(merged, byKind[k])
			}
			byKind[k].Count += b.Placed
		}
	}
	slices.SortStableFunc(merged, compareDifficulty)
	return merged
}

// lift takes the moves' pods off the nodes where they have landed, and returns those nodes.
func (s *Simulator) lift(moves [][]*Batch) (nodes []*model.Node) {
	lifted := map[*model.Node]map[*model.Pod]int{}
	for _, b := range slices.Concat(moves...) {
		for i := 0; i < len(b.Landings) && s.spreads(b); i++ {
			l := b.Landings[i]
			if lifted[l.Node] == nil {
				lifted[l.Node] = map[*model.Pod]int{}
				nodes = append(nodes, l.Node)
			}
			lifted[l.Node][b.Pods[0]] += l.Count
		}
	}
	for _, node := range nodes {
		for _, simulated := range s.Model.UnscheduleSimulated(node) {
			off := min(simulated.Count, lifted[node][simulated.Pod])
			lifted[node][simulated.Pod] -= off
			if off < simulated.Count {
				s.Model.Place(simulated.Pod, node, simulated.Count-off)
			}
		}
	}
	return nodes
}
