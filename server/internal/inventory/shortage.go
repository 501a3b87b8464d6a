package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

const (
	// mostFailedOfferings bounds the records that one catalogue has in the ledger.
	mostFailedOfferings = 64
	// freeBoots is how many boots in a row may fail for a cause other than stock before the fault is taken to be the group's.
	freeBoots = 2
)

// shortfall is what a group cannot get for now.
type shortfall struct {
	// shortage is the provider's word on the whole group, in the form of a back-off.
	shortage stored.Retry
	// Unavailable has a reason for each shortage or failure that hides some of its offerings.
	Unavailable []*plimsollv1.Reason
	// failed are the offerings that are marked for any of that, and hiddenUntil is when the last of them came back or will.
	failed      []*Offering
	hiddenUntil time.Time
}

// failOrder follows an order for which no instance has appeared in time.
func (inv *Inventory) failOrder(g *Group) {
	var ids []string
	for _, launch := range g.Wire.GetPendingLaunches() {
		ids = append(ids, launch.GetOfferingIds()...)
	}
	inv.failOfferings(g, ids, plimsollv1.FailureKind_FAILURE_KIND_UNSPECIFIED, g.ExpiryReason().GetMessage())
}

// failOfferings backs some offerings off. It backs their group off instead if it has none of them, and as well once
// the failures look like its own: a bad image would otherwise be tried on every offering in turn.
func (inv *Inventory) failOfferings(g *Group, ids []string, kind plimsollv1.FailureKind, message string) {
	policy := g.backoffPolicy()
	if kind == plimsollv1.FailureKind_FAILURE_KIND_OUT_OF_CAPACITY {
		// Stock can return at any moment, however long it has been out, and to ask for it again costs nothing.
		policy.Longest = policy.Pause
	}
	known, counted := false, false
	for _, id := range ids {
		if g.catalogue != nil && g.catalogue.listed[id] != nil {
			failure := stored.Retry{Action: stored.Launch, Scope: g.ID + " " + id, Time: inv.now, Message: message}
			known, counted = true, inv.retries.Fail(failure, policy) || counted
		}
	}
	whole := !known
	if counted && kind != plimsollv1.FailureKind_FAILURE_KIND_OUT_OF_CAPACITY {
		whole = inv.countFailedBoot(g)
	}
	records := inv.retries.Under(stored.Launch, g.ID+" ")
	for _, oldest := range records[:max(len(records)-mostFailedOfferings, 0)] {
		whole = whole || oldest.Until.After(inv.now)
		inv.retries.Clear(oldest.Action, oldest.Scope)
	}
	if whole {
		inv.fail(g, message)
	}
}

// countFailedBoot reports whether so many have failed in a row that the fault looks like the group's. Those that fail together count once.
func (inv *Inventory) countFailedBoot(g *Group) (tooMany bool) {
	boots := inv.retries.Get(stored.Boot, g.ID)
	if boots.Time.Before(inv.now) {
		boots = stored.Retry{Action: stored.Boot, Scope: g.ID, Count: boots.Count + 1, Time: inv.now, Expires: inv.now.Add(g.Waits.Memory)}
		inv.retries.Put(boots)
	}
	return boots.Count > freeBoots
}

// reviewShortages hides the offerings that the provider says it cannot give, and those that have failed.
func (inv *Inventory) reviewShortages(g *Group) {
	for _, o := range g.failed {
		o.Blocker, o.FailedAt, o.Missed = nil, time.Time{}, false
	}
	g.shortfall = shortfall{}
	firstSeen := g.timers.Shortages
	g.timers.Shortages = nil
	for _, s := range g.Wire.GetShortages() {
		failure := inv.timeShortage(g, s, firstSeen)
		if len(s.GetOfferingIds())+len(s.GetLabels()) > 0 {
			scope := g.scopeOf(s)
			if g.catalogue != nil || len(scope) == 0 || len(scope) < len(g.Offerings) {
				g.hide(scope, failure)
				continue
			}
		}
		if g.set.alarm.WakeAt(failure.Until); failure.Until.After(g.shortage.Until) {
			g.shortage = failure
		}
	}
	if g.catalogue == nil {
		return
	}
	for i := 0; g.Dead > 0 && i < len(g.Nodes); i++ {
		// A node from the same pool would likely be the next to go.
		if pool := inv.PoolOf(g.Nodes[i].Node); pool != nil && g.Nodes[i].Ending && g.Nodes[i].Noticed() {
			pool.Missed, g.failed = true, append(g.failed, pool)
		}
	}
	for _, failure := range inv.retries.Under(stored.Launch, g.ID+" ") {
		if o := g.catalogue.usable[strings.TrimPrefix(failure.Scope, g.ID+" ")]; o != nil {
			g.set.alarm.WakeAt(failure.Expires)
			g.hide([]*Offering{o}, failure)
		}
	}
}

// timeShortage says until when a shortage holds. Every belief ends, so one that states no time counts from when it was first seen.
func (inv *Inventory) timeShortage(g *Group, s *plimsollv1.Shortage, firstSeen map[uint64]time.Time) stored.Retry {
	since := s.GetFailure().GetTime().AsTime()
	if s.GetFailure().GetTime() == nil || since.After(inv.now) {
		key := reason.Digest(fmt.Sprint(s.GetOfferingIds(), s.GetLabels(), since.Unix()))
		if g.timers.Shortages == nil {
			g.timers.Shortages = map[uint64]time.Time{}
		}
		since = cmp.Or(firstSeen[key], inv.now)
		g.timers.Shortages[key] = since
	}
	pause := g.Waits.Backoff
	if s.GetFailure().GetKind() == plimsollv1.FailureKind_FAILURE_KIND_THROTTLED {
		pause = throttlePause
	}
	if s.GetRetryTime() != nil {
		pause = min(s.GetRetryTime().AsTime().Sub(since), g.Waits.Memory)
	}
	return stored.Retry{Action: stored.Grow, Scope: g.ID, Count: 1, Time: since, Until: since.Add(pause), Message: describe(s.GetFailure())}
}

func (g *Group) scopeOf(s *plimsollv1.Shortage) (scope []*Offering) {
	if len(s.GetLabels()) > 0 {
		selector := labels.SelectorFromValidatedSet(s.GetLabels())
		scope = slices.DeleteFunc(slices.Clone(g.Offerings), func(o *Offering) bool { return !selector.Matches(labels.Set(o.Template.Labels())) })
	}
	for i := 0; g.catalogue != nil && i < len(s.GetOfferingIds()); i++ {
		if o := g.catalogue.usable[s.GetOfferingIds()[i]]; o != nil && !slices.Contains(scope, o) {
			scope = append(scope, o)
		}
	}
	return scope
}

func (g *Group) hide(scope []*Offering, failure stored.Retry) {
	if len(scope) == 0 {
		return
	}
	var blocker *plimsollv1.Reason
	if !g.set.alarm.DueOrWake(failure.Until) {
		names := cmp.Or(scope[0].ID, "zone "+scope[0].Name)
		if len(scope) > 1 {
			names += " and " + reason.Counted(len(scope)-1, "other offering(s)")
		}
		blocker = reason.OfferingUnavailable.With("offerings", names, "group", g.ID, "until", reason.Time(failure.Until), "message", failure.Message)
		g.Unavailable = append(g.Unavailable, blocker)
	}
	for _, o := range scope {
		if o.Blocker = cmp.Or(blocker, o.Blocker); failure.Time.After(o.FailedAt) {
			o.FailedAt = failure.Time
		}
	}
	g.failed = append(g.failed, scope...)
	if failure.Until.After(g.hiddenUntil) {
		g.hiddenUntil = failure.Until
	}
}
