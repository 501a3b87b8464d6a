package groups

import (
	"errors"
	"fmt"
	"maps"
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// How long reads must agree that running instances have vanished before they are believed.
const (
	someVanishedWait = time.Minute
	allVanishedWait  = 5 * time.Minute
	// emptiedWait applies when the target is zero too, as after someone else has emptied the group.
	emptiedWait = 10 * time.Second
	// confirmWait applies to any other absence. A server that is refilling its cache can show anything for a moment.
	confirmWait = time.Second
)

// oldestRead is the age past which a provider's cached list is an error.
const oldestRead = 15 * time.Minute

// asOf returns the moment that a read tells of: the given one, or when the cloud was asked if that was earlier.
func asOf(read *plimsollv1.NodeGroup, moment time.Time) time.Time {
	if asked := read.GetReadTime(); asked != nil && asked.AsTime().Before(moment) {
		return asked.AsTime()
	}
	return moment
}

// checkAge refuses a list from a cache that has stopped following the cloud, and passes over one older than the last.
func (g *group) checkAge(read *plimsollv1.NodeGroup, now time.Time) error {
	asked, oldest := asOf(read, now), max(oldestRead, g.lag)
	if now.Sub(asked) > oldest {
		return fmt.Errorf("the provider last asked its cloud at %s, more than %s ago by the backend's clock", asked.UTC().Format(time.RFC3339), oldest)
	}
	if g.read.GetReadTime() != nil && asked.Before(g.readAt) {
		return errUnconfirmed
	}
	return nil
}

// errUnconfirmed leaves a group as it was until another read agrees.
var errUnconfirmed = errors.New("an absence is not confirmed yet")

// doubt guards against a listing that is cut short. The missing machines would look like capacity
// that never came, and cancelling that would have the cloud remove nodes of its own choice.
//
// A list that has turned empty is an error. One that lacks only some instances, as also happens when
// a cloud takes back spot machines, keeps them for a while and holds removals, so that the group can still grow.
func (g *group) doubt(read *plimsollv1.NodeGroup, now time.Time) error {
	vanished := g.vanished(read, now)
	empty := len(read.GetInstances()) == 0
	var wait time.Duration
	switch {
	case len(vanished) == 0:
	case empty && read.GetTargetSize() > 0:
		wait = allVanishedWait
	case empty && len(vanished) > 1:
		wait = emptiedWait
	case liveInstances(read) < read.GetTargetSize():
		wait = someVanishedWait
	default:
		wait = confirmWait
	}
	if g.doubted.IsZero() && wait > 0 {
		g.doubted, g.stirred = asOf(read, now), now
	}
	// The same cached list, read again, confirms nothing.
	if wait == 0 || asOf(read, now).Sub(g.doubted) >= wait {
		g.doubted = time.Time{}
		return nil
	}
	if wait == confirmWait {
		return errUnconfirmed
	}
	if empty {
		return nonsense(fmt.Errorf("it lists no instances, where %d were running", len(vanished)))
	}
	read.Instances = append(read.Instances, vanished...)
	if read.GetHold() == nil {
		read.Hold = &plimsollv1.Hold{
			Scope:   plimsollv1.HoldScope_HOLD_SCOPE_REMOVALS,
			Message: fmt.Sprintf("the provider has stopped listing %d running instances, such as %q, and the target still counts them", len(vanished), vanished[0].GetId()),
		}
	}
	return nil
}

// vanished returns the instances that were running, that nobody was seen to delete, and that a read lacks.
// It notes the departure of all that the read lacks.
func (g *group) vanished(read *plimsollv1.NodeGroup, now time.Time) (vanished []*plimsollv1.Instance) {
	maps.DeleteFunc(g.departed, func(_ string, at time.Time) bool { return now.Sub(at) > deletionWait })
	listed := instancesByID(read)
	for _, instance := range g.read.GetInstances() {
		if listed[instance.GetId()] != nil {
			continue
		}
		g.departed[instance.GetId()], g.departed[providerID(instance)] = now, now
		_, deleted := g.deletions[instance.GetId()]
		if !deleted && instance.GetFailure() == nil && instance.GetState() != creating && instance.GetState() != deleting {
			vanished = append(vanished, instance)
		}
	}
	return vanished
}

// mayLackInstances reports whether machines may exist that the last read does not show. Some providers show a new
// target at once and its instances much later. A backend that has just started cannot know when the last order was.
func (g *group) mayLackInstances() bool {
	return !g.doubted.IsZero() || liveInstances(g.shown) < g.shown.GetTargetSize() && g.readAt.Sub(g.grew) < g.lag
}
