package demand

import (
	"maps"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// The scheduler may refuse a class of pods for a reason that the model does not see. A class is doubted while its pods are
// pending although they seem to fit, and distrusted once that has lasted: no more nodes are then ordered for it.

func (l *Lister) distrustReason(c *model.Class) *plimsollv1.Reason {
	if !l.retries.Bars(stored.Place, c.ID, l.alarm.Now) {
		return nil
	}
	d := l.retries.Get(stored.Place, c.ID)
	return reason.SchedulerDisagrees.With("node", d.Node, "message", d.Message, "until", reason.Time(d.Until))
}

// refusedPod returns the first of the pods that the scheduler has marked Unschedulable, or nil.
func refusedPod(pods []*model.Pod) (first *model.Pod) {
	for _, pod := range pods {
		if pod.Node == nil && pod.Wire.GetUnschedulableTime() != nil && pod.Wire.GetNominatedNodeName() == "" && (first == nil || model.ByKey(pod, first) < 0) {
			first = pod
		}
	}
	return first
}

// ReviewTrust runs on the real cluster, before the what-if, and reports whether a class has come to be distrusted.
// Any pod of a class that gets a node clears the class.
func (l *Lister) ReviewTrust() (distrusted bool) {
	l.retries.ClearFunc(func(d *stored.Retry) bool {
		return d.Action == stored.Place && (l.progressed(d.Scope) || l.alarm.DueOrWake(d.Until))
	})
	for id, since := range l.doubted {
		switch {
		case l.progressed(id):
			delete(l.doubted, id)
		case l.alarm.DueOrWake(since.Add(l.waits.Disagreement)):
			delete(l.doubted, id)
			distrusted = l.confirmDisagreement(l.model.Class(id)) || distrusted
		}
	}
	maps.DeleteFunc(l.bindings, func(id string, _ uint64) bool {
		return !l.retries.Bars(stored.Place, id, l.alarm.Now) && l.doubted[id].IsZero()
	})
	return distrusted
}

// progressed reports whether a class is gone, or has had a pod bound since the last call.
func (l *Lister) progressed(id string) bool {
	c := l.model.Class(id)
	if c == nil {
		return true
	}
	before, known := l.bindings[id]
	l.bindings[id] = c.Bindings
	return known && before != c.Bindings
}

// confirmDisagreement asks again without the what-if, in which other pods may have made the room.
func (l *Lister) confirmDisagreement(c *model.Class) bool {
	pod := refusedPod(c.Pods())
	if pod == nil {
		return false
	}
	for i, refusal := range l.model.Verdicts(pod) {
		if n := l.inventory.ReadyNode(l.model.Nodes()[i]); refusal == nil && n != nil {
			failure := stored.Retry{Action: stored.Place, Scope: c.ID, Time: l.alarm.Now, Node: n.Name, Message: pod.Wire.GetSchedulerMessage()}
			l.retries.Fail(failure, retry.Policy{Pause: l.waits.Memory})
			l.alarm.WakeAt(l.alarm.Now.Add(l.waits.Memory))
			return true
		}
	}
	return false
}

// NoteDoubts times the classes whose pods the scheduler has refused and the pass has put on real nodes.
func (l *Lister) NoteDoubts(d *Demand) {
	doubted := map[string]time.Time{}
	for _, b := range d.Batches {
		if b.Kind != placement.Pending || b.Nominated != nil || b.OnRealNodes() == 0 || b.Gang.Incomplete() || refusedPod(b.Pods) == nil {
			continue
		}
		c := b.Class()
		since := l.doubted[c.ID]
		if since.IsZero() {
			since = l.alarm.Now
			l.bindings[c.ID] = c.Bindings
		}
		doubted[c.ID] = since
		l.alarm.WakeAt(since.Add(l.waits.Disagreement))
	}
	l.doubted = doubted
}
