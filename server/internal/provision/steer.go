package provision

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// Left alone, the scheduler fills each node as it arrives with whichever pods are next in its queue. The first zone's nodes
// go to pods that could run anywhere, so that a spread can no longer use the other zones' room, and hosts fill up
// without the pod that needed one to itself. So the nodes of a mixed burst are held until the rest have come,
// the pods that are hard to place are nominated for them, and they are released together.

const (
	// A burst is steered if at least leastBurst pods wait for it. Fewer cannot waste much.
	leastBurst = 20
	// mostNominations is about what a controller can write for one release.
	mostNominations = 1000
	// releaseTime is what the controller allows beyond the hold, so that the plan's nominations come first.
	releaseTime = 5 * time.Second
	// taintTime is how long a controller may take to hold a node that is up.
	taintTime = 2 * time.Second
)

// steer follows a first attempt, and says which nodes to hold. It reports whether to nominate pods for those that it releases.
func (p *Provisioner) steer(s *Supply, batches []*placement.Batch) (release bool) {
	groups := p.steeredGroups(s, batches)
	p.landing.Awaited = len(groups) > 0
	if p.hold == 0 {
		return false
	}
	awaited := p.listArrivals(groups) || s.heldNodeStarts()
	ids := slices.Collect(maps.Keys(p.landing.Listed))
	switch {
	case len(s.held) == 0:
	case awaited && !p.alarm.DueOrWake(p.landing.HeldSince.Add(p.hold)):
		for _, n := range s.held {
			ids = append(ids, n.Instance.ProviderID())
		}
	default:
		// The controller takes its nominations from one plan.
		release = !slices.ContainsFunc(batches, func(b *placement.Batch) bool { return b.Hinted && s.standIns[b.Nominated] != nil })
	}
	// With the last nodes of the order there, what they will leave over can be told, and is ordered once.
	if release && !awaited && !slices.ContainsFunc(p.inventory.Groups, func(g *inventory.Group) bool { return g.Upcoming > 0 }) {
		for _, b := range batches {
			b.Deferred = false
		}
	}
	s.Steering = nil
	if len(ids) > 0 || release {
		slices.Sort(ids)
		s.Steering = &plimsollv1.Steering{HeldProviderIds: ids, LongestHold: durationpb.New(p.hold + releaseTime)}
	}
	return release
}

// listArrivals lists the groups' nodes that are neither up nor held, and reports whether the held ones should wait for any.
// What was ordered after the first was held takes too long.
func (p *Provisioner) listArrivals(groups []*inventory.Group) (awaited bool) {
	listed := map[string]time.Time{}
	for _, g := range groups {
		awaited = awaited || (g.Unfulfilled > 0 && g.UnfulfilledSince().Before(p.landing.HeldSince))
		for _, instance := range g.Instances {
			since, expected := instance.Expected()
			if n := instance.Node; expected && (n == nil || (n.State == inventory.Starting && !n.Held)) {
				listed[instance.ProviderID()] = time.Time{}
				awaited = awaited || since.Before(p.landing.HeldSince)
			}
		}
	}
	// A node may be seen up before its taint is. Off the list, it would be released at once.
	for id, upSince := range p.landing.Listed {
		if n := p.inventory.NodeOfInstance(id); n != nil && n.State == inventory.Ready {
			if upSince = cmp.Or(upSince, p.alarm.Now); !p.alarm.DueOrWake(upSince.Add(taintTime)) {
				listed[id], awaited = upSince, true
			}
		}
	}
	p.landing.Listed = nil
	if len(listed) > 0 {
		p.landing.Listed = listed
	}
	return awaited
}

// steeredGroups returns the groups whose nodes on their way a burst waits for. Pods that are all alike fill any node equally well.
func (p *Provisioner) steeredGroups(s *Supply, batches []*placement.Batch) (groups []*inventory.Group) {
	pods := 0
	var waiting []*placement.Batch
	awaited := map[string]bool{}
	for _, b := range batches {
		if b.Kind != placement.Pending || b.OnRealNodes() == b.Placed {
			continue
		}
		waiting = append(waiting, b)
		for _, l := range b.Landings {
			if l.Node.Wire == nil {
				pods += l.Count
				awaited[l.Node.GroupID] = true
			}
		}
	}
	if pods < leastBurst || !mixed(waiting) {
		return nil
	}
	for _, g := range p.inventory.Groups {
		if awaited[g.ID] && len(s.groups[g.Index].arrivals) > 0 {
			groups = append(groups, g)
		}
	}
	return groups
}

func mixed(batches []*placement.Batch) bool {
	return slices.ContainsFunc(batches, func(b *placement.Batch) bool { return layoutKey(b) != layoutKey(batches[0]) })
}

// heldNodeStarts reports whether a held node has yet to shed some other taint.
func (s *Supply) heldNodeStarts() bool {
	for standIn, n := range s.held {
		if len(n.Taints()) > len(standIn.Taints())+1 {
			return true
		}
	}
	return false
}

// nominate names the held nodes' pods, the hardest to place first.
func nominate(s *Supply, batches []*placement.Batch) (nominations []*plimsollv1.Nomination) {
	for _, b := range batches {
		if !nominable(b) {
			continue
		}
		pods := slices.SortedFunc(slices.Values(b.Pods), model.ByKey)
		named := map[*model.Node]bool{}
		for _, l := range b.Landings {
			if s.held[l.Node] == nil || !needsNomination(b, l.Node) {
				continue
			}
			count := l.Count
			if b.Class().TopologyDependent() {
				// The scheduler counts a node's other nominees against a spread, so a second would fail both.
				if named[l.Node] {
					continue
				}
				count, named[l.Node] = 1, true
			}
			for _, pod := range pods[:count] {
				nominations = append(nominations, &plimsollv1.Nomination{PodKey: pod.Key, PodUid: pod.Wire.GetUid(), NodeName: s.held[l.Node].Name})
			}
			pods = pods[count:]
		}
		if len(nominations) >= mostNominations {
			return nominations[:mostNominations]
		}
	}
	return nominations
}

// needsNomination spares the writes for pods that are small enough to find a gap by themselves.
// One with a spread loses its nomination about half the time, so it has to be larger to be worth one.
func needsNomination(b *placement.Batch, node *model.Node) bool {
	c, least := b.Class(), 0.02
	if !c.BoundOnlyBySpread() || (c.Selective && !c.TopologyDependent()) {
		return true
	}
	if c.TopologyDependent() {
		least = 0.06
	}
	share := 0.0
	for _, request := range b.Need().Requests {
		share = max(share, float64(request.Amount)/float64(max(node.Allocatable.Of(request.Resource), 1)))
	}
	return share >= least
}

// nominable reports whether a nomination would keep room for the batch's pods, and go away if it is wrong. The scheduler
// keeps no volumes or devices for a nominated pod, and clears a nomination only when it looks for pods to preempt.
func nominable(b *placement.Batch) bool {
	return b.Kind == placement.Pending && b.Nominated == nil && b.Gang == nil && b.Placed > b.OnRealNodes() &&
		!b.Class().HasClaims() && b.Class().MayPreempt()
}

// placeNominated puts a batch on the node that it is nominated for, if any. A mere hint is followed only as far as it fits.
func (s *Supply) placeNominated(m *model.Model, b *placement.Batch) {
	if !b.Hinted {
		placement.AssumeNominated(m, b)
	} else if standIn := s.standIns[b.Nominated]; standIn != nil {
		placement.PlaceOn(m, b, standIn, math.MaxInt)
	} else {
		placement.PlaceOn(m, b, b.Nominated, math.MaxInt)
	}
}
