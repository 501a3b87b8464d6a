package inventory

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// throttlePause is how long a group that throttles its callers is passed over. It is no mark against the group.
const throttlePause = 5 * time.Second

// Backoff returns the group's record of failing to deliver nodes.
func (inv *Inventory) Backoff(g *Group) stored.Retry {
	if failure := inv.retries.Get(stored.Grow, g.ID); !g.shortage.Until.After(failure.Until) {
		return failure
	}
	return g.shortage
}

// FailedSince reports whether a group or an offering has been out of use for a failure at any time since a moment.
func (inv *Inventory) FailedSince(moment time.Time) bool {
	return slices.ContainsFunc(inv.Groups, func(g *Group) bool { return inv.Backoff(g).Until.After(moment) || g.hiddenUntil.After(moment) })
}

// GrowthBlocker returns why the group cannot be asked for a node, bounds and limits aside, or nil.
func (inv *Inventory) GrowthBlocker(g *Group) *plimsollv1.Reason {
	if blocker := g.writeBlocker(); blocker != nil || (!inv.retries.Bars(stored.Grow, g.ID, inv.now) && !g.shortage.Until.After(inv.now)) {
		return blocker
	}
	failure := inv.Backoff(g)
	return reason.GroupBackedOff.With("group", g.ID, "until", reason.Time(failure.Until), "message", failure.Message)
}

func (g *Group) backoffPolicy() retry.Policy {
	return retry.Policy{Pause: g.Waits.Backoff, Longest: g.Waits.LongestBackoff, Memory: g.Waits.Memory}
}

// fail backs a group off, and reports whether that began a new episode.
func (inv *Inventory) fail(g *Group, message string) bool {
	counted := inv.retries.Fail(stored.Retry{Action: stored.Grow, Scope: g.ID, Time: inv.now, Message: message}, g.backoffPolicy())
	if counted {
		g.lessons.Unanswered = nil
	}
	return counted
}

// blame holds an instance's failure against its offering, or else its group, once.
func (inv *Inventory) blame(listed *Instance, message string) {
	g := listed.Group
	if entry := g.timers.Awaited[listed.ID]; !entry.Blamed {
		entry.Blamed = true
		g.timers.Awaited[listed.ID] = entry
		inv.failOfferings(g, []string{listed.Wire.GetOfferingId()}, listed.Wire.GetFailure().GetKind(), message)
	}
}

// delivered times a boot, and clears the failures after which the node was ordered.
func (inv *Inventory) delivered(o *Offering, ordered time.Time) {
	g := o.Group
	for _, failure := range [...]stored.Retry{inv.retries.Get(stored.Grow, g.ID), inv.retries.Get(stored.Launch, o.scope())} {
		if failure.Count > 0 && ordered.After(failure.Time) {
			inv.retries.Clear(failure.Action, failure.Scope)
		}
	}
	inv.retries.Clear(stored.Boot, g.ID)
	g.lessons.BootTime = inv.now.Sub(ordered).Round(time.Second)
	inv.revision++
}

func (inv *Inventory) reviewBackoff(g *Group) {
	if failure := g.Wire.GetLastGrowthFailure(); failure != nil && failure.GetTime().AsTime().After(g.lessons.Refused) {
		g.lessons.Refused = failure.GetTime().AsTime()
		inv.revision++
		inv.countRefusal(g, failure)
	}
	// Nothing is ordered during a back-off, so a target that rises shows the order carried out after all.
	if before := g.lessons.Unanswered; before != nil && g.Target() > *before && inv.retries.Bars(stored.Grow, g.ID, inv.now) {
		inv.retries.Clear(stored.Grow, g.ID)
	}
	failure := inv.retries.Get(stored.Grow, g.ID)
	if failure.Count == 0 {
		g.lessons.Unanswered = nil
	}
	g.set.alarm.WakeAt(failure.Until)
	g.set.alarm.WakeAt(failure.Expires)
}

func (inv *Inventory) countRefusal(g *Group, failure *plimsollv1.Failure) {
	switch failure.GetKind() {
	case plimsollv1.FailureKind_FAILURE_KIND_CONFLICT:
	case plimsollv1.FailureKind_FAILURE_KIND_THROTTLED:
		if entry := inv.retries.Get(stored.Grow, g.ID); !entry.Until.After(inv.now) {
			entry.Action, entry.Scope, entry.Message = stored.Grow, g.ID, describe(failure)
			entry.Until = inv.now.Add(throttlePause)
			if entry.Expires.Before(entry.Until) {
				entry.Expires = entry.Until
			}
			inv.retries.Put(entry)
		}
	default:
		counted := inv.fail(g, describe(failure))
		if counted && failure.GetKind() == plimsollv1.FailureKind_FAILURE_KIND_OUTCOME_UNKNOWN {
			g.lessons.Unanswered = new(g.Target())
		}
	}
}

func describe(failure *plimsollv1.Failure) string {
	kind := strings.TrimPrefix(failure.GetKind().String(), "FAILURE_KIND_")
	return cmp.Or(failure.GetMessage(), strings.ReplaceAll(strings.ToLower(kind), "_", " "))
}
