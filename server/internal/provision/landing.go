package provision

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// While a burst lands, a few more of its pods seem to be left over in each pass. Ordered for as they turn up, they would
// get a small node each, half of it wasted. So the top-up waits until the landing pauses, and is then one order.

const (
	// landingPause is how long no pod must have landed, and longestLanding how long beyond the hold that is waited for.
	landingPause   = time.Second
	longestLanding = 15 * time.Second
)

// deferTopUps follows the landing, and marks the pods that have had their order.
func (p *Provisioner) deferTopUps(s *Supply, batches []*placement.Batch) {
	l, now, pending := &p.landing, p.alarm.Now, 0
	for _, b := range batches {
		if b.Kind == placement.Pending {
			pending += b.Count
		}
	}
	if len(s.held) == 0 {
		l.HeldSince = time.Time{}
	} else if l.HeldSince.IsZero() {
		l.HeldSince = now
	}
	if (len(s.held) > 0 || pending < l.Pending) && (l.Awaited || !l.Since.IsZero()) {
		l.Since, l.Progress = cmp.Or(l.Since, now), now
	}
	l.Pending = pending
	if pending == 0 || (len(s.held) == 0 && !l.Since.IsZero() && p.alarm.DueOrWake(l.Progress.Add(landingPause))) {
		l.Since, l.Progress = time.Time{}, time.Time{}
	}
	// Where the cloud has failed to deliver, other nodes are ordered at once.
	nodes := 0
	for _, g := range p.inventory.Groups {
		nodes += g.Upcoming + g.States[inventory.Starting] + g.States[inventory.Ready]
	}
	if l.Since.IsZero() {
		l.Nodes = nodes
	}
	if l.Since.IsZero() || nodes < l.Nodes || p.alarm.DueOrWake(l.Since.Add(p.hold+longestLanding)) {
		return
	}
	for _, b := range batches {
		b.Deferred = b.Kind == placement.Pending && b.Gang == nil && !createdSince(b, l.Since)
	}
}

func createdSince(b *placement.Batch, since time.Time) bool {
	return slices.ContainsFunc(b.Pods, func(pod *model.Pod) bool { return pod.Created >= since.Unix() })
}
