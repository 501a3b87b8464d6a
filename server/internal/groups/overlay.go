package groups

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// unknownWait is how long reads must deny a deletion or a cancellation of unknown outcome before it counts as
	// not applied. Asking again for those does no harm.
	unknownWait = 10 * time.Second
	// deletionWait is how long a deleted instance is shown as deleting whatever reads say. It is long
	// because some providers list an instance as running until it is gone, and would decrement again.
	deletionWait = 30 * time.Minute
)

// Certainty is what is known of a write.
type Certainty string

const (
	// Accepted writes were confirmed by the provider.
	Accepted Certainty = "accepted"
	// Unknown writes were sent, and no answer came.
	Unknown Certainty = "unknown"
	// Intended writes were in a plan, and may or may not have been sent.
	Intended Certainty = "intended"
	// sending marks a write whose call has not returned.
	sending Certainty = "sending"
	// refused writes are over, and are not kept. Reads show whatever part of them was carried out.
	refused Certainty = "refused"
)

// overlay is a group's writes that no read has shown yet.
type overlay struct {
	// lag is how long reads may take to show a write.
	lag time.Duration
	// steps are the changes of target, oldest first. Each starts where the one before ends.
	steps     []step
	deletions map[string]deletion
}

type step struct {
	from, to int32
	// instance is set if a deletion lowered the target.
	instance string
	// request is the ID of the order, if launches raised the target.
	request   string
	certainty Certainty
	// at is when the write ended, or last made progress. UnderWay is set once it has made some.
	at       time.Time
	underWay bool
}

func (s step) grows() bool { return s.to > s.from }

type deletion struct {
	certainty Certainty
	at        time.Time
}

func (o *overlay) target(read int32) int32 {
	if len(o.steps) == 0 {
		return read
	}
	return o.steps[len(o.steps)-1].to
}

func (o *overlay) markDeleted(instances []*plimsollv1.Instance) []*plimsollv1.Instance {
	if len(o.deletions) == 0 {
		return instances
	}
	marked := slices.Clone(instances)
	for i, instance := range marked {
		if o.deletions[instance.GetId()].certainty == Accepted && instance.GetState() != deleting {
			marked[i] = proto.CloneOf(instance)
			marked[i].State = deleting
		}
	}
	return marked
}

// uncertain reports whether some write may or may not have taken effect. No other may start then.
func (o *overlay) uncertain() bool {
	for _, d := range o.deletions {
		if d.certainty != Accepted {
			return true
		}
	}
	return slices.ContainsFunc(o.steps, func(s step) bool { return s.certainty != Accepted })
}

// catchUp drops what a read that began at the given time shows or rules out.
// It returns the steps that were given up on because no read ever showed them.
func (o *overlay) catchUp(read *plimsollv1.NodeGroup, began time.Time) (lost []step) {
	if len(o.steps)+len(o.deletions) == 0 {
		return nil
	}
	listed := instancesByID(read)
	for id, d := range o.deletions {
		switch waited := began.Sub(d.at); {
		case d.certainty == sending || waited < 0:
		case listed[id] == nil, waited >= deletionWait:
			delete(o.deletions, id)
		case gone(listed[id]):
			o.deletions[id] = deletion{Accepted, d.at}
		case d.certainty != Accepted && waited >= min(unknownWait, o.lag):
			delete(o.deletions, id)
		}
	}
	return o.catchUpSteps(read.GetTargetSize(), listed, began)
}

func (o *overlay) catchUpSteps(target int32, listed map[string]*plimsollv1.Instance, began time.Time) (lost []step) {
	if len(o.steps) == 0 {
		return nil
	}
	shown, explained := o.stepsShown(target, listed)
	if !explained && o.advance(target, began) {
		return nil
	}
	last := o.steps[len(o.steps)-1]
	wait := o.lag
	if !last.grows() && (last.certainty != Accepted || last.instance != "" && gone(listed[last.instance])) {
		wait = min(unknownWait, o.lag)
	}
	switch waited := began.Sub(last.at); {
	case last.certainty == sending:
		o.steps = o.steps[shown:]
	case !explained && waited >= 0:
		// Someone else has set the target.
		o.steps = nil
	case waited >= wait:
		lost, o.steps = o.steps[shown:], nil
	default:
		o.steps = o.steps[shown:]
	}
	return lost
}

// advance reports whether a target is on the way to an order's, as with a provider that counts machines as they come.
// The order is then held for as long as the target keeps moving. One of unknown outcome outlasts a loss of machines, too.
func (o *overlay) advance(target int32, began time.Time) bool {
	at := slices.IndexFunc(o.steps, func(s step) bool {
		return s.grows() && target < s.to && (target > s.from || s.certainty == Unknown)
	})
	if at < 0 {
		return false
	}
	o.steps = o.steps[at:]
	first, last := &o.steps[0], &o.steps[len(o.steps)-1]
	if target > first.from {
		first.underWay = true
		if began.After(last.at) {
			last.at = began
		}
	}
	first.from = target
	return true
}

// stepsShown returns how many steps a target vouches for, and false if it is none that they pass through.
// A target that comes up twice counts as the earlier one, unless an instance's going proves the later.
func (o *overlay) stepsShown(target int32, listed map[string]*plimsollv1.Instance) (int, bool) {
	for i, s := range slices.Backward(o.steps) {
		if s.to == target && s.instance != "" && gone(listed[s.instance]) {
			return i + 1, true
		}
	}
	if o.steps[0].from == target {
		return 0, true
	}
	at := slices.IndexFunc(o.steps, func(s step) bool { return s.to == target })
	return at + 1, at >= 0
}
