package provision

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/packing"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// While a burst lands, a few more of its pods seem to be left over in each pass. Ordered for as they turn up, they would
// get a small node each, half of it wasted. So the top-up waits until the landing pauses, and is then one order.

const (
	// landingPause is how long no pod must have landed, and longestLanding how long beyond the hold that is waited for.
	landingPause   = time.Second
	longestLanding = 15 * time.Second
)

// deferTopUps follows the landing, and marks the pods that have had their order.
func (p *Provisioner) deferTopUps(s *Supply, batches []*placement.Batch) {
	l, now, pending := &p.landing, p.alarm.Now, 0
	for _, b := range batches {
		if b.Kind == placement.Pending {
			pending += b.Count
		}
	}
	if len(s.held) == 0 {
		l.HeldSince = time.Time{}
	} else if l.HeldSince.IsZero() {
		l.HeldSince = now
	}
	if (len(s.held) > 0 || pending < l.Pending) && (l.Awaited || !l.Since.IsZero()) {
		l.Since, l.Progress = cmp.Or(l.Since, now), now
	}
	l.Pending = pending
	if pending == 0 || (len(s.held) == 0 && !l.Since.IsZero() && p.alarm.DueOrWake(l.Progress.Add(landingPause))) {
		l.Since, l.Progress = time.Time{}, time.Time{}
	}
	// Where the cloud has failed to deliver, other nodes are ordered at once.
	nodes := 0
	for _, g := range p.inventory.Groups {
		nodes += g.Upcoming + g.States[inventory.Starting] + g.States[inventory.Ready]
	}
	if l.Since.IsZero() {
		l.Nodes = nodes
	}
	if l.Since.IsZero() || nodes < l.Nodes || p.alarm.DueOrWake(l.Since.Add(p.hold+longestLanding)) {
		return
	}
	for _, b := range batches {
		b.Deferred = b.Kind == placement.Pending && b.Gang == nil &&
			!slices.ContainsFunc(b.Pods, func(pod *model.Pod) bool { return pod.Created >= l.Since.Unix() })
	}
}

// land places a tier's pods as they will land once the held nodes are released.
//
// Nominations do little for pods with a spread, which fail while their zone is ahead. They share the room
// that the other pods leave, and on each node that has any they waste up to a pod's worth. So it is left on few nodes.
func (o *Order) land(tier []*placement.Batch, s *Supply) {
	lineups := s.lineupsFor(tier[0])
	free, spreads := o.placeUnpackable(tier, lineups)
	nodes := roomyNodes(slices.Concat(free, spreads), lineups)
	if len(nodes) == 0 || len(nodes)*placement.PodsLeft(tier) > mostRefitPairs {
		return
	}
	if items := itemize(wholeLots(free)); len(items) > 0 {
		mark := o.model.Mark()
		reserveForSpreads(o.model, o.sharedLots(spreads), nodes)
		problem := o.refitProblem(items, nodes)
		o.model.Rollback(mark)
		o.placeShares(packing.Refit(problem, effortFor(free)), items, nodes)
	}
	placement.FillAll(o.model, free, lineups...)
	pool := slices.DeleteFunc(nodes, func(node *model.Node) bool { return node.Wire == nil && s.held[node] == nil })
	// The scheduler's queue knows nothing of sizes, and nor does this order.
	slices.SortStableFunc(spreads, func(a, b *placement.Batch) int { return cmp.Compare(a.Class().ID, b.Class().ID) })
	placement.Scatter(o.model, spreads, pool)
}

// reserveForSpreads takes the room for each domain's share of the spreads from the roomiest of its nodes.
func reserveForSpreads(m *model.Model, lots []*lot, nodes []*model.Node) {
	// What is not reserved of a node goes to the pods that need many hosts.
	const mostOfNode = 0.9
	var firsts []*lot
	needs := map[model.Domain]*model.Amounts{}
	for _, l := range lots {
		if needs[l.domain] == nil {
			needs[l.domain] = &model.Amounts{}
			firsts = append(firsts, l)
		}
		needs[l.domain].Add(l.batch.Need().Requests, int64(l.count))
	}
	nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b *model.Node) int { return cmp.Compare(placement.FreeCores(b), placement.FreeCores(a)) })
	for _, l := range firsts {
		need, left := needs[l.domain], 1.0
		for _, node := range nodes {
			if left <= 0 || !l.admits(node) {
				continue
			}
			share := left
			for _, r := range [...]model.Resource{model.CPU, model.Memory} {
				share = min(share, mostOfNode*float64(max(node.Free.Of(r), 0))/float64(max(need.Of(r), 1)))
			}
			left -= share
			m.Reserve(node, []model.Request{
				{Resource: model.CPU, Amount: int64(share * float64(need.Of(model.CPU)))},
				{Resource: model.Memory, Amount: int64(share * float64(need.Of(model.Memory)))},
			})
		}
	}
}
