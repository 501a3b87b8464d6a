package planner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// charge counts a drain against the budgets, and remembers whose pods it evicts.
func (ps *pass) charge(m *member, t *tenancy) {
	if ps.total++; !m.dead {
		ps.noteRemoval(m)
	}
	if t.evictions+t.terminating == 0 {
		return
	}
	ps.evicting++
	for _, d := range t.debits {
		ps.debited[d.budget] += d.count
	}
	var last *model.Class
	for _, pod := range m.node.Pods {
		if pod.Daemon() || m.dead || pod.Class == last {
			continue
		}
		last = pod.Class
		ps.noteEviction(pod.Class.ID)
		ps.noteEviction(pod.Wire.GetWorkload())
	}
}

func (ps *pass) noteEviction(key string) {
	if key != "" {
		ps.timers.Evicted[key] = span{From: earlier(ps.timers.Evicted[key].From, ps.now), To: ps.now}
	}
}

// holdup returns what a drain that is due must wait for, or nil.
func (ps *pass) holdup(m *member, t *tenancy) *plimsollv1.Reason {
	if ps.total >= ps.budget.Total {
		return ps.budgetReason(ps.budget.Total)
	}
	if t.evictions+t.terminating > 0 && ps.evicting >= ps.budget.Evicting {
		return ps.budgetReason(ps.budget.Evicting)
	}
	if t.evictions == 0 {
		return nil
	}
	if pause := ps.pause(); pause != nil && !m.dead {
		return pause
	}
	for _, d := range t.debits {
		// A drain that has a budget to itself may take its pods a few at a time.
		if debited := ps.debited[d.budget]; !m.dead && (d.budget.Allowed < 1 || (debited > 0 && debited+d.count > d.budget.Allowed)) {
			return d.reason()
		}
	}
	return nil
}

// pause returns why no working node may start to lose pods, or nil.
func (ps *pass) pause() *plimsollv1.Reason {
	if !ps.reached(ps.quietUntil) {
		return reason.WaitsForQuietHours.With("until", clock(ps.quietUntil))
	}
	return cmp.Or(ps.halt, ps.caution)
}

func (ps *pass) budgetReason(limit int) *plimsollv1.Reason {
	return reason.WaitsForDrainBudget.With("limit", number(limit))
}

// strandedPod returns a reason if a pod that replaces an evicted one is refused, and another if it stays so.
func (ps *pass) strandedPod() (caution, halt *plimsollv1.Reason) {
	if len(ps.timers.Evicted) == 0 {
		return nil, nil
	}
	var fresh, stuck []*model.Pod
	stillWaiting := map[string]bool{}
	for _, pod := range ps.model.Unbound() {
		refused := pod.Wire.GetUnschedulableTime()
		if refused == nil || pod.Terminating || pod.Class.Priority < ps.settings.ExpendableBelow {
			continue
		}
		for _, key := range [...]string{pod.Class.ID, pod.Wire.GetWorkload()} {
			// Creation times are cut to whole seconds.
			evicted, known := ps.timers.Evicted[key]
			created := pod.Wire.GetCreateTime().AsTime()
			if !known || created.Before(evicted.From.Add(-time.Second)) || created.After(evicted.To.Add(ps.waits.stranded)) {
				continue
			}
			stillWaiting[key] = true
			if ps.reached(refused.AsTime().Add(ps.waits.stranded)) {
				stuck = append(stuck, pod)
			} else {
				fresh = append(fresh, pod)
			}
		}
	}
	maps.DeleteFunc(ps.timers.Evicted, func(key string, evicted span) bool {
		return !stillWaiting[key] && ps.now.After(evicted.To.Add(2*ps.waits.stranded))
	})
	return haltReason(fresh), haltReason(stuck)
}

func haltReason(pods []*model.Pod) *plimsollv1.Reason {
	if len(pods) == 0 {
		return nil
	}
	return reason.DrainsHalted.With("pod", slices.MinFunc(pods, model.ByKey).Key)
}
