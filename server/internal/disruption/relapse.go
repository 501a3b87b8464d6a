package disruption

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// A relapse is a node that is born during a rotation and is soon due for the same cause: its launch template has the
// annotation, say, or its provider calls every instance drifted. Unchecked, the group would be replaced without end.

// coincidences is how many relapses pass where people or single machines give the cause. A user may well ask for a successor to go too.
const coincidences = 2

// relapses says what counts as one for a cause.
type relapses struct {
	// free is how many pause nothing.
	free int
	// lag is how long the cause takes to make a node due.
	lag time.Duration
}

// addUnlessRelapsed adds all that a cause has found in the group, and pauses their rotation after a relapse, for longer each time.
func (s *survey) addUnlessRelapsed(due []finding, rule relapses) {
	hold := s.holdOnRelapse(due, rule)
	for _, f := range due {
		if f.hold == nil {
			f.hold = hold
		}
		s.add(f)
	}
}

func (s *survey) holdOnRelapse(due []finding, rule relapses) *plimsollv1.Reason {
	g, retries, now, cause := s.group, s.d.retries, s.alarm.Now, s.d.queues[s.rank].name
	if len(due) == 0 && retries.Empty() {
		return nil
	}
	scope, soon, longest := cause+"/"+g.ID, 2*g.Waits.Provision+rule.lag, 8*g.Waits.Memory
	record := retries.Get(stored.Cure, scope)
	relapsed := func(f finding) bool { return f.node.Created.After(record.Until) && now.Sub(f.node.Created) < soon }
	switch {
	case len(due) == 0:
		// The record stays for a while, as the last node may have gone before its successor is due.
		if record.Expires.After(now.Add(soon)) {
			record.Expires = now.Add(soon)
			retries.Put(record)
		}
		return nil
	case record.Action == "":
		retries.Put(stored.Retry{Action: stored.Cure, Scope: scope, Time: now, Until: now, Expires: now.Add(longest)})
	case slices.ContainsFunc(due, relapsed):
		retries.Fail(stored.Retry{Action: stored.Cure, Scope: scope, Time: now}, retry.Policy{Free: rule.free, Pause: g.Waits.Provision, Longest: longest, Memory: longest})
	}
	record = retries.Get(stored.Cure, scope)
	s.alarm.WakeAt(record.Expires)
	if s.alarm.DueOrWake(record.Until) {
		return nil
	}
	return reason.NewNodesDueToo.With("group", g.ID, "cause", cause, "until", reason.Time(record.Until))
}
