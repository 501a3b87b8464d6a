package planner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// awaited is an instance that has no working node yet.
type awaited struct {
	// Since is when it was first seen so. Deletion counts from here, so a restart can only delay it.
	Since time.Time `json:"since"`
	// Untimed is set if it was ordered well before then, so that it tells nothing of boot times.
	Untimed bool `json:"untimed,omitempty"`
	// Blamed is set once its failure has been held against its group.
	Blamed bool `json:"blamed,omitempty"`
	// Outside is set while the target seems not to count it, as with a machine on standby.
	Outside bool `json:"outside,omitempty"`
}

func (p *Planner) blame(g *group, id, message string) {
	if entry := g.timers.Awaited[id]; !entry.Blamed {
		entry.Blamed = true
		g.timers.Awaited[id] = entry
		p.fail(g, message)
	}
}

// countInstances counts each ordered node once, as it goes from target to instance to node.
func (p *Planner) countInstances(g *group) {
	built, expected := 0, 0
	var nodeless []*instance
	for _, listed := range g.instances {
		switch {
		case !listed.deleting:
			if built++; listed.member == nil {
				nodeless = append(nodeless, listed)
			}
		case listed.member == nil:
			g.dying++
		}
	}
	p.markOutside(g, nodeless, max(built-g.target(), 0))
	for _, listed := range nodeless {
		if g.timers.Awaited[listed.id].Outside {
			g.outside = append(g.outside, listed)
		} else if p.stillExpected(listed) {
			expected++
		}
	}
	if len(g.timers.Awaited) > 0 && g.readable() {
		present := make(map[string]bool, len(g.instances))
		for _, listed := range g.instances {
			present[listed.id] = true
		}
		maps.DeleteFunc(g.timers.Awaited, func(id string, _ awaited) bool { return !present[id] })
	}
	byID := func(a, b *instance) int { return cmp.Compare(a.id, b.id) }
	slices.SortFunc(g.doomed, byID)
	slices.SortFunc(g.disputed, byID)
	g.unbuilt = max(g.target()-built+len(g.outside), 0)
	p.awaitFreshList(g, built)
	p.timeUnbuilt(g, built)
	g.upcoming = min(expected+g.unbuilt-g.timers.Expired, mostNodes)
}

// markOutside picks out the instances that turn up without a node just as the list outgrows the target. No node is
// expected of them. Nor are they deleted: that would lower the target, and have the cloud take a working machine too.
func (p *Planner) markOutside(g *group, nodeless []*instance, excess int) {
	t := g.timers
	unexplained := excess - t.Excess
	t.Excess = excess
	for _, listed := range nodeless {
		switch entry, known := t.Awaited[listed.id]; {
		case entry.Outside && excess == 0 && t.Expired > 0:
			// Nothing has come in its place, so the target counts it after all.
			delete(t.Awaited, listed.id)
		case !known && unexplained > 0 && listed.wire.GetState() != plimsollv1.InstanceState_INSTANCE_STATE_CREATING:
			t.Awaited[listed.id] = awaited{Since: p.now, Untimed: true, Outside: true}
			unexplained--
		}
	}
}

// awaitFreshList holds cancellations back while the list may lack machines that exist, of which the cloud would
// then choose its own victims: for a while after any growth, and until the order expires if an unknown node has joined.
func (p *Planner) awaitFreshList(g *group, built int) {
	t := g.timers
	if g.unbuilt <= t.Expired {
		return
	}
	var fresh time.Time
	if g.unbuilt > t.Unbuilt || built > t.Built {
		fresh = p.now.Add(p.waits.listLag)
	}
	since := t.UnbuiltSince
	if since.IsZero() || built > t.Built {
		since = p.now
	}
	if slices.ContainsFunc(p.census.strays.members, func(m *member) bool { return m.created.After(since.Add(-p.waits.provision)) }) {
		fresh = since.Add(p.waits.provision)
	}
	if fresh.After(t.CancelAfter) {
		t.CancelAfter = fresh
	}
}

// stillExpected judges an instance that has no node, and files it as doomed or disputed if its time is up.
func (p *Planner) stillExpected(listed *instance) bool {
	g, wire := listed.group, listed.wire
	entry, known := g.timers.Awaited[wire.GetId()]
	ordered := p.now
	if known {
		ordered = entry.Since
	}
	if created := wire.GetCreateTime(); created != nil && created.AsTime().Before(ordered) {
		ordered = created.AsTime()
	}
	if !known {
		// An instance that has run for long and lost its node says nothing about ordering more.
		age := p.now.Sub(ordered)
		entry = awaited{Since: p.now, Untimed: age > time.Minute, Blamed: age > 2*p.waits.provision}
		g.timers.Awaited[wire.GetId()] = entry
	}
	failure := wire.GetFailure()
	switch {
	case failure != nil:
		p.blame(g, wire.GetId(), describe(failure))
	case !g.roll.reached(ordered.Add(p.waits.provision)):
		return true
	default:
		p.blame(g, wire.GetId(), p.doomReason(listed).GetMessage())
		if !g.roll.reached(entry.Since.Add(p.waits.provision)) {
			return false
		}
	}
	stillborn := failure != nil && wire.GetState() == plimsollv1.InstanceState_INSTANCE_STATE_CREATING
	if lookalike := p.census.lookalike(listed, stillborn); lookalike != nil {
		g.disputed = append(g.disputed, listed)
	} else {
		g.doomed = append(g.doomed, listed)
	}
	return false
}

func (p *Planner) doomReason(listed *instance) *plimsollv1.Reason {
	if failure := listed.wire.GetFailure(); failure != nil {
		return reason.InstanceFailed.With("instance", listed.id, "message", describe(failure))
	}
	return reason.NeverRegistered.With("instance", listed.id, "timeout", p.waits.provision.String())
}

// timeUnbuilt gives up on capacity for which no instance has appeared in a whole timeout.
func (p *Planner) timeUnbuilt(g *group, built int) {
	t := g.timers
	// A cancellation takes the expired capacity first. What has been ordered since is not expired in its place.
	cancelled := max(t.Unbuilt-g.unbuilt-max(built-t.Built, 0), 0)
	t.Expired = min(max(t.Expired-cancelled, 0), g.unbuilt)
	switch {
	case g.unbuilt == t.Expired:
		t.UnbuiltSince = time.Time{}
	case t.UnbuiltSince.IsZero() || built > t.Built:
		t.UnbuiltSince = p.now
	}
	t.Built, t.Unbuilt = built, g.unbuilt
	if !t.UnbuiltSince.IsZero() && g.roll.reached(t.UnbuiltSince.Add(p.waits.provision)) {
		t.Expired, t.UnbuiltSince = g.unbuilt, time.Time{}
		p.fail(g, p.expiryReason(g).GetMessage())
	}
}

func (p *Planner) expiryReason(g *group) *plimsollv1.Reason {
	return reason.OrderExpired.With("group", g.id, "nodes", number(g.timers.Expired), "timeout", p.waits.provision.String())
}
