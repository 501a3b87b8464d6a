package disruption

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// setback is a spell in which a group that outranks others failed, so that nodes came from those instead.
type setback struct {
	group    *inventory.Group
	from, to time.Time
}

// fallbackNodes moves back to a group of higher priority once it may work again. Each move is a trial, and the
// group's back-off sets the pace of those that fail. A group that is only cheaper is the search's business.
func fallbackNodes() cause {
	c := rotation(config.CausePreferred, func(s *survey) {
		for _, failed := range s.d.setbacks {
			for i := 0; failed.group.Priority() > s.group.Priority() && i < len(s.group.Nodes); i++ {
				if n := s.group.Nodes[i]; failed.explains(n) && s.alarm.DueOrWake(n.Created.Add(s.group.Waits.Unneeded)) {
					s.add(finding{node: n, why: func() *plimsollv1.Reason { return reason.PreferredGroupBack.With("group", failed.group.ID) }})
				}
			}
		}
	})
	c.worthwhile = func(d *Disrupter, n *inventory.Node) bool {
		pods := n.AppendReschedulable(nil)
		return len(pods) > 0 && n.Group().Spare > 0 && slices.ContainsFunc(d.preferredTo(n), func(g *inventory.Group) bool {
			return d.inventory.CannotGrow(g, d.inventory.NoGrowth()) == nil && !changing(g) &&
				!slices.ContainsFunc(pods, func(pod *model.Pod) bool { return !d.inventory.Admits(g, pod) })
		})
	}
	c.replace = func(p *Pass, nodes []*model.Node, lineups ...*model.Lineup) *replacement {
		return p.replacementFrom(p.d.preferredTo(p.d.inventory.Node(nodes[0])), nodes, lineups)
	}
	return c
}

// explains allows for creation times being cut to whole seconds.
func (s setback) explains(n *inventory.Node) bool {
	return s.group.Priority() > n.Group().Priority() && !n.Created.Before(s.from.Truncate(time.Second)) && n.Created.Before(s.to)
}

// preferredTo returns the groups in whose place a node was ordered.
func (d *Disrupter) preferredTo(n *inventory.Node) (groups []*inventory.Group) {
	for _, failed := range d.setbacks {
		if failed.explains(n) {
			groups = append(groups, failed.group)
		}
	}
	return groups
}

// reviewSetbacks records the failures of groups that outrank others, as a delivery clears their back-off. It reports a change.
func (d *Disrupter) reviewSetbacks() (changed bool) {
	var setbacks []setback
	for _, g := range d.inventory.Groups {
		failure, spell := d.inventory.Backoff(g), d.retries.Get(stored.Prefer, g.ID)
		outranked := func(other *inventory.Group) bool { return other.Priority() < g.Priority() }
		// A provider may go on listing a shortage for longer than its spell is kept.
		memory := 8 * g.Waits.Memory
		if failure.Count > 0 && failure.Time.After(spell.Until) && d.alarm.Now.Sub(failure.Time) < memory && slices.ContainsFunc(d.inventory.Groups, outranked) {
			spell = stored.Retry{Action: stored.Prefer, Scope: g.ID, Time: timing.Earlier(spell.Time, failure.Time), Until: failure.Time, Expires: failure.Time.Add(memory)}
			d.retries.Put(spell)
		}
		if spell.Action != "" {
			setbacks = append(setbacks, setback{g, spell.Time, spell.Until.Add(g.Waits.LongestBackoff + g.Waits.Provision)})
			d.alarm.WakeAt(spell.Expires)
		}
	}
	changed = !slices.Equal(setbacks, d.setbacks)
	d.setbacks = setbacks
	return changed
}
