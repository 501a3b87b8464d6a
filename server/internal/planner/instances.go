package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"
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
	for _, listed := range g.instances {
		switch {
		case !listed.deleting:
			built++
			if listed.member == nil && p.stillExpected(listed) {
				expected++
			}
		case listed.member == nil:
			g.dying++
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
	g.unbuilt = max(g.target()-built, 0)
	p.timeUnbuilt(g, built)
	g.upcoming = min(expected+g.unbuilt-g.timers.Expired, mostNodes)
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

// lookalike returns a node that matches no instance and could be this one. A machine that the
// provider failed to create can be no node, unless one is named like it.
func (c *census) lookalike(listed *instance, stillborn bool) *member {
	id := strings.ToLower(listed.providerID())
	var doubtful *member
	for _, stray := range c.strays.members {
		other := strings.ToLower(stray.node.Wire.GetProviderId())
		if sameMachine(id, other) || sameMachine(id, strings.ToLower(stray.node.Name)) || sameMachine(strings.ToLower(listed.id), other) {
			return stray
		}
		if _, controlPlane := stray.node.Labels()["node-role.kubernetes.io/control-plane"]; controlPlane || stillborn || doubtful != nil {
			continue
		}
		// Another ID is another machine if it is written in the same way, or if this group's IDs are known to match.
		if other == "" || (scheme(other) != scheme(id) && len(listed.group.members) == 0) {
			doubtful = stray
		}
	}
	return doubtful
}

// sameMachine compares the last parts of two IDs, which is where clouds put the machine's own name.
func sameMachine(a, b string) bool {
	last := func(id string) string {
		id = strings.TrimRight(id, "/")
		return id[strings.LastIndexAny(id, "/:")+1:]
	}
	return last(a) != "" && last(a) == last(b)
}

func scheme(id string) string {
	if name, _, found := strings.Cut(id, "://"); found {
		return name
	}
	return ""
}

func disputeReason(listed *instance, lookalike *member) *plimsollv1.Reason {
	return reason.InstanceMayBeNode.With(
		"instance", listed.providerID(), "node", lookalike.node.Name, "provider_id", lookalike.node.Wire.GetProviderId())
}
