package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// Instance is a machine in a provider's list.
type Instance struct {
	Wire  *plimsollv1.Instance
	Group *Group
	// Node is nil until one has registered.
	Node *Node
	// These repeat the message, as every count asks for them.
	ID                         string
	Deleting, Noticed, Drifted bool
	// delisted is set once the instance has left its group's list, or lost its place in it.
	delisted bool
	bought   purchase
}

func (i *Instance) ProviderID() string { return cmp.Or(i.Wire.GetProviderId(), i.ID) }

func (i *Instance) is(message *plimsollv1.Instance) bool {
	return i.ID == message.GetId() && i.Wire.GetProviderId() == message.GetProviderId()
}

func (i *Instance) update(message *plimsollv1.Instance) {
	i.Wire = message
	i.ID = message.GetId()
	i.Noticed, i.Drifted = message.GetNotice() != nil, message.GetDrift() != ""
	i.Deleting = message.GetState() == plimsollv1.InstanceState_INSTANCE_STATE_DELETING
}

// Deadline returns until when an instance that has no node may still register.
func (i *Instance) Deadline() time.Time {
	return i.Group.timers.Awaited[i.ID].Since.Add(i.Group.Waits.Provision)
}

// NodeOfInstance returns the node of the instance that has a provider ID, or nil.
func (inv *Inventory) NodeOfInstance(providerID string) *Node {
	if listed := inv.instances[providerID]; listed != nil {
		return listed.Node
	}
	return nil
}

// Expected reports whether the instance is still to become a working node, and since when.
func (i *Instance) Expected() (since time.Time, expected bool) {
	entry, awaited := i.Group.timers.Awaited[i.ID]
	return entry.Since, awaited && !entry.Blamed && !entry.Outside && !i.Deleting
}

// FailureReason says why an instance will never be a node.
func (i *Instance) FailureReason() *plimsollv1.Reason {
	if failure := i.Wire.GetFailure(); failure != nil {
		return reason.InstanceFailed.With("instance", i.ID, "message", describe(failure))
	}
	return reason.NeverRegistered.With("instance", i.ID, "timeout", i.Group.Waits.Provision.String())
}

// countInstances counts each ordered node once, as it goes from target to instance to node.
func (inv *Inventory) countInstances(g *Group) {
	existing := 0
	var nodeless, expected []*Instance
	for _, listed := range g.Instances {
		switch {
		case !listed.Deleting:
			existing++
			if listed.Node == nil {
				nodeless = append(nodeless, listed)
			}
		case listed.Node == nil:
			g.Terminating++
		}
	}
	inv.markOutside(g, nodeless, max(existing-g.Target(), 0))
	for _, listed := range nodeless {
		if g.timers.Awaited[listed.ID].Outside {
			g.outside = append(g.outside, listed)
		} else if inv.stillExpected(listed) {
			expected = append(expected, listed)
		}
	}
	if len(g.timers.Awaited) > 0 && g.Readable() {
		present := make(map[string]bool, len(g.Instances))
		for _, listed := range g.Instances {
			present[listed.ID] = true
		}
		maps.DeleteFunc(g.timers.Awaited, func(id string, _ stored.Awaited) bool { return !present[id] })
	}
	byID := func(a, b *Instance) int { return cmp.Compare(a.ID, b.ID) }
	slices.SortFunc(g.Failed, byID)
	slices.SortFunc(g.disputed, byID)
	g.Unfulfilled = max(g.Target()-existing+len(g.outside), 0)
	g.recountExpired(existing)
	inv.awaitFreshList(g, existing)
	inv.timeUnfulfilled(g, existing)
	g.Upcoming = min(len(expected)+g.Unfulfilled-g.timers.Expired, MostNodes)
	if g.catalogue != nil {
		g.countOfferings(expected)
	}
}

// markOutside picks out the instances that turn up without a node just as the list outgrows the target. No node is
// expected of them. Nor are they deleted: that would lower the target, and have the cloud take a working machine too.
func (inv *Inventory) markOutside(g *Group, nodeless []*Instance, excess int) {
	t := &g.timers
	unexplained := excess - t.Excess
	t.Excess = excess
	for _, listed := range nodeless {
		if t.Awaited[listed.ID].Outside {
			excess--
		}
	}
	for _, listed := range nodeless {
		entry, known := t.Awaited[listed.ID]
		// An order under way can hide the excess when it is first seen, so an instance is looked at again when its time is up.
		suspect := !known && unexplained > 0 || known && !entry.Outside && excess > 0 && g.set.alarm.DueOrWake(entry.Since.Add(g.Waits.Provision))
		switch {
		case entry.Outside && t.Excess == 0 && t.Expired > 0:
			// Nothing has come in its place, so the target counts it after all.
			delete(t.Awaited, listed.ID)
		case suspect && listed.Wire.GetState() != plimsollv1.InstanceState_INSTANCE_STATE_CREATING:
			t.Awaited[listed.ID] = stored.Awaited{Since: inv.now, Untimed: true, Outside: true}
			unexplained, excess = unexplained-1, excess-1
		}
	}
}

// MayBeOutsideTarget reports whether the node is out of use in a group that lists more machines than its target and
// its instances with no node explain. It is then likely the one that the target does not count.
func (n *Node) MayBeOutsideTarget() bool {
	g := n.Group()
	return g.timers.Excess > len(g.outside) && n.State != Draining && (n.State == Unready || n.Wire.GetUnschedulable())
}

// awaitFreshList holds cancellations back while the list may lack machines that exist, of which the cloud would
// then choose its own victims: for a while after any growth, and until the order expires if an unknown node has joined.
func (inv *Inventory) awaitFreshList(g *Group, existing int) {
	t := &g.timers
	if g.Unfulfilled <= t.Expired {
		return
	}
	var fresh time.Time
	if g.Unfulfilled > t.Unfulfilled || existing > t.Instances {
		fresh = inv.now.Add(g.Waits.ListLag)
	}
	since := t.UnfulfilledSince
	if since.IsZero() || existing > t.Instances {
		since = inv.now
	}
	if slices.ContainsFunc(inv.unmanaged.nodes, func(n *Node) bool { return n.Created.After(since.Add(-g.Waits.Provision)) }) {
		fresh = since.Add(g.Waits.Provision)
	}
	if fresh.After(t.CancelAfter) {
		t.CancelAfter = fresh
	}
}

// stillExpected judges an instance that has no node, and files it as failed or disputed if its time is up.
func (inv *Inventory) stillExpected(listed *Instance) bool {
	g, message := listed.Group, listed.Wire
	entry, known := g.timers.Awaited[message.GetId()]
	ordered := inv.now
	if known {
		ordered = entry.Since
	}
	if created := message.GetCreateTime(); created != nil && created.AsTime().Before(ordered) {
		ordered = created.AsTime()
	}
	if !known {
		// An instance that has run for long and lost its node says nothing about ordering more.
		age := inv.now.Sub(ordered)
		entry = stored.Awaited{Since: inv.now, Untimed: age > time.Minute, Blamed: age > 2*g.Waits.Provision}
		g.timers.Awaited[message.GetId()] = entry
	}
	failure := message.GetFailure()
	switch {
	case failure != nil:
		inv.blame(listed, describe(failure))
	case !g.set.alarm.DueOrWake(ordered.Add(g.Waits.Provision)):
		return true
	default:
		inv.blame(listed, listed.FailureReason().GetMessage())
		if !g.set.alarm.DueOrWake(entry.Since.Add(g.Waits.Provision)) {
			return false
		}
	}
	neverCreated := failure != nil && message.GetState() == plimsollv1.InstanceState_INSTANCE_STATE_CREATING
	if inv.lookalike(listed, neverCreated) != nil {
		g.disputed = append(g.disputed, listed)
	} else {
		g.Failed = append(g.Failed, listed)
	}
	return false
}

// recountExpired takes a cancellation from the expired capacity first. What has been ordered since is not expired in its place.
func (g *Group) recountExpired(existing int) {
	t := &g.timers
	cancelled := max(t.Unfulfilled-g.Unfulfilled-max(existing-t.Instances, 0), 0)
	t.Expired = min(max(t.Expired-cancelled, 0), g.Unfulfilled)
}

// timeUnfulfilled gives up on capacity for which no instance has appeared in a whole timeout.
func (inv *Inventory) timeUnfulfilled(g *Group, existing int) {
	t := &g.timers
	switch {
	case g.Unfulfilled == t.Expired:
		t.UnfulfilledSince = time.Time{}
	case t.UnfulfilledSince.IsZero() || existing > t.Instances:
		t.UnfulfilledSince = inv.now
	}
	if t.Instances == 0 && existing > 0 {
		// The note now needs the template that they were made from.
		inv.revision++
	}
	t.Instances, t.Unfulfilled = existing, g.Unfulfilled
	if !t.UnfulfilledSince.IsZero() && g.set.alarm.DueOrWake(t.UnfulfilledSince.Add(g.Waits.Provision)) {
		t.Expired, t.UnfulfilledSince = g.Unfulfilled, time.Time{}
		inv.failOrder(g)
	}
}

// UnfulfilledSince returns since when the part of the target that has no instance has been waited for.
func (g *Group) UnfulfilledSince() time.Time { return g.timers.UnfulfilledSince }

// Cancellable returns how much of the unfulfilled target is past the timeout, and from when the list is fresh enough to lower the target.
func (g *Group) Cancellable() (expired int, from time.Time) {
	return g.timers.Expired, g.timers.CancelAfter
}

func (g *Group) ExpiryReason() *plimsollv1.Reason {
	return reason.OrderExpired.With("group", g.ID, "nodes", strconv.Itoa(g.timers.Expired), "timeout", g.Waits.Provision.String())
}
