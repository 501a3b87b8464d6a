package externalgrpc

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// excessLags is for how many read lags instances beyond the target hold removals up.
const excessLags = 3

// size is a group's target with its instances.
type size struct {
	target    int
	instances []cloudprovider.Instance
	// hold is set while an instance may be on its way out and not look it.
	hold *cloudprovider.Hold
}

func (s size) live() (count int) {
	for _, instance := range s.instances {
		if instance.State != cloudprovider.InstanceDeleting {
			count++
		}
	}
	return count
}

func indexOf(instances []cloudprovider.Instance, id string) int {
	return slices.IndexFunc(instances, func(i cloudprovider.Instance) bool { return i.ID == id })
}

// ledger remembers what was written to a group, and with that turns what a server says into what the contract means.
type ledger struct {
	lag time.Duration
	// target is the server's, as last read, and grew when it was first read or last rose.
	target int
	grew   time.Time
	// deleted holds the instances that were deleted and are still listed, by some servers as running.
	// The value is set while the server's target counts the instance too.
	deleted    map[string]bool
	unanswered unansweredWrite
	// tolerated is how many instances beyond the target have proved to stay, and excessSince since when there are more.
	tolerated   int
	excessSince time.Time
}

// unansweredWrite blocks further writes while the server may be working on it, since a repeat would add up.
type unansweredWrite struct {
	// from follows the target as it moves towards to.
	from, to int
	instance string
	until    time.Time
}

// correct takes a size as the server gave it.
func (l *ledger) correct(s size, now time.Time) size {
	if l.grew.IsZero() || s.target > l.target {
		l.grew = now
	}
	l.target = s.target
	l.markDeleted(s)
	s.target -= l.countedInError(s)
	l.followUnanswered(s, now)
	s.hold = l.holdForExcess(s, now)
	return s
}

func (l *ledger) markDeleted(s size) {
	live := 0
	for _, instance := range s.instances {
		if _, deleted := l.deleted[instance.ID]; !deleted && instance.State != cloudprovider.InstanceDeleting {
			live++
		}
	}
	stillDeleted := map[string]bool{}
	for i, instance := range s.instances {
		switch counted, deleted := l.deleted[instance.ID]; {
		case !deleted:
		// Servers that reuse IDs, as those for fixed machines do, may bring one back before it has left the list.
		case !counted && instance.State == cloudprovider.InstanceCreating && instance.Failure == nil && live < s.target:
			live++
		default:
			s.instances[i].State, stillDeleted[instance.ID] = cloudprovider.InstanceDeleting, counted
		}
	}
	l.deleted = stillDeleted
}

// countedInError returns how many deleted instances the server's target still counts. They would pass for nodes on their way.
func (l *ledger) countedInError(s size) (count int) {
	gap := s.target - s.live()
	for _, id := range slices.Sorted(maps.Keys(l.deleted)) {
		if l.deleted[id] = l.deleted[id] && count < gap; l.deleted[id] {
			count++
		}
	}
	return count
}

// followUnanswered ends the wait for a write once it shows, and prolongs it while the target moves towards it.
func (l *ledger) followUnanswered(s size, now time.Time) {
	w := &l.unanswered
	switch {
	case !now.Before(w.until) || s.target == w.from:
	case w.from < w.to && s.target < w.to:
		if s.target > w.from {
			w.until = now.Add(l.lag)
		}
		w.from = s.target
	default:
		// With a server that shows no deleting state, the lower target is all that a deletion shows.
		at := indexOf(s.instances, w.instance)
		if at >= 0 && s.target == w.to && s.live()-s.target > l.tolerated {
			s.instances[at].State, l.deleted[w.instance] = cloudprovider.InstanceDeleting, false
		}
		*w = unansweredWrite{}
	}
}

// holdForExcess holds removals while there are more instances than the target counts. That may be the only trace of
// a deletion sent before a restart, whose repeat would lower the target twice. An excess that lasts is no such thing.
func (l *ledger) holdForExcess(s size, now time.Time) *cloudprovider.Hold {
	excess := max(s.live()-s.target, 0)
	if excess <= l.tolerated {
		// Just after an order, the instances that are not listed yet hide the excess.
		if l.excessSince = (time.Time{}); !l.mayLackInstances(now) {
			l.tolerated = excess
		}
		return nil
	}
	if l.excessSince.IsZero() {
		l.excessSince = now
	}
	until := l.excessSince.Add(excessLags * l.lag)
	if !now.Before(until) {
		l.tolerated, l.excessSince = excess, time.Time{}
		return nil
	}
	return &cloudprovider.Hold{AllowsGrowth: true, Message: fmt.Sprintf(
		"it lists %d instances for a target of %d, so one may be on its way out; removals resume by %s",
		s.live(), s.target, until.UTC().Format(time.RFC3339))}
}

// mayLackInstances reports whether machines may exist that the server does not list yet.
func (l *ledger) mayLackInstances(now time.Time) bool { return now.Sub(l.grew) < l.lag }

// checkUnanswered refuses a write while the server may be working on an earlier one.
// Nothing is sent, so the outcome is unknown only for a repeat of a deletion.
func (l *ledger) checkUnanswered(instance string, now time.Time) error {
	wait := l.unanswered.until.Sub(now)
	if wait <= 0 {
		return nil
	}
	kind := cloudprovider.ErrConflict
	if instance != "" && instance == l.unanswered.instance {
		kind = cloudprovider.ErrOutcomeUnknown
	}
	return fmt.Errorf("%w: the server may still be working on an earlier write to this group, which gets %s more", kind, wait.Round(time.Second))
}
