package provision

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// Left alone, the scheduler fills each node as it arrives with whichever pods are next in its queue. The first zone's nodes
// go to pods that could run anywhere, so that a spread can no longer use the other zones' room, and hosts fill up
// without the pod that needed one to itself. So the nodes of a mixed burst are held until the rest have come,
// their pods are nominated for them, and they are released together.

const (
	// A burst is steered if at least leastBurst pods wait for it. Fewer cannot waste much.
	leastBurst = 20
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
	// A top-up has room to spare, and its pods have waited twice, so it is not held.
	if toppedUp := p.landing.ToppedUp; !slices.ContainsFunc(batches, func(b *placement.Batch) bool { return b.Kind == placement.Pending && createdSince(b, toppedUp) }) {
		groups = slices.DeleteFunc(groups, func(g *inventory.Group) bool { return p.alarm.Now.Before(toppedUp.Add(g.Waits.Provision)) })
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
		p.landing.ToppedUp = p.alarm.Now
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
