package demand

import (
	"slices"
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// podGroupBlocker returns why a class's pod group keeps room from being sought for its pods, or nil.
func (l *Lister) podGroupBlocker(c *model.Class) *plimsollv1.Reason {
	switch group := l.model.PodGroup(c); {
	case c.PodGroup == "":
	case group == nil:
		return reason.PodGroupMissing.With("gang", c.PodGroup)
	case group.Unmodelled != "":
		return reason.RuleNotModelled.With("rule", group.Unmodelled)
	}
	return nil
}

// formGangs joins the batches of each pod group that has fewer pods bound than its minimum. It follows the batches' own blockers.
func (l *Lister) formGangs(batches []*placement.Batch) {
	members := map[string][]*placement.Batch{}
	for _, b := range batches {
		if c := b.Class(); c.PodGroup != "" && b.Kind != placement.Displaced && l.model.PodGroup(c) != nil {
			members[c.PodGroup] = append(members[c.PodGroup], b)
		}
	}
	for key, all := range members {
		gang := &placement.Gang{Name: "gang " + key, Needed: l.model.PodGroup(all[0].Class()).MinCount - l.boundMembers(key)}
		if gang.Needed <= 0 {
			continue
		}
		// Replicas to come make up no minimum: they may name another group, or never be created.
		pending := slices.DeleteFunc(slices.Clone(all), func(b *placement.Batch) bool { return b.Kind != placement.Pending || b.Blocker != nil })
		count := placement.PodsLeft(pending)
		if count >= gang.Needed {
			enlist(gang, pending)
		}
		for _, b := range all {
			switch {
			case b.Gang != nil || b.Blocker != nil:
			case count >= gang.Needed:
				b.Blocker = reason.ReplicaUnknown.With("count", strconv.Itoa(b.Count))
			default:
				b.Blocker = reason.GangIncomplete.With("gang", gang.Name, "needed", strconv.Itoa(gang.Needed), "count", strconv.Itoa(count))
			}
		}
	}
}

func (l *Lister) boundMembers(key string) (count int) {
	for _, c := range l.model.Members(key) {
		count += boundPods(c)
	}
	return count
}

// boundPods includes those of a node that is being emptied: their successors are demand of their own.
func boundPods(c *model.Class) (count int) {
	for _, pod := range c.Pods() {
		if pod.Node != nil && !pod.Terminating {
			count++
		}
	}
	return count
}

func enlist(gang *placement.Gang, batches []*placement.Batch) {
	gang.Batches = batches
	for _, b := range batches {
		b.Gang = gang
		gang.Since = timing.Earlier(gang.Since, b.Since)
	}
}
