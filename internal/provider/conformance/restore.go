package conformance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

var restoration = testCase{name: "returns to its first size", fix: "Put the group back by hand, and mend the first failure before this one."}

// order is a rise of the target that has, or may have, been taken, and whose instances have not all been seen.
type order struct {
	target int
	at     time.Time
}

// restore deletes the instances that were not there at first. It stops as soon as a deletion misbehaves.
func (s *Suite) restore(ctx context.Context) error {
	outstanding := s.awaitOrder(ctx)
	group, err := s.read(ctx, s.options.Group)
	if err != nil {
		return err
	}
	s.target, s.added = group.TargetSize, missing(liveIDs(group), liveIDs(s.initial))
	if lost := missing(liveIDs(s.initial), liveIDs(group)); len(lost) > 0 {
		return fmt.Errorf("instances %q were lost, so nothing more was deleted; the target is %d, not %d, and %q are left over",
			lost, s.target, s.initial.TargetSize, s.added)
	}
	switch live := len(liveIDs(group)); {
	case outstanding != nil && s.target > live && time.Since(s.ordered.at) < cloudprovider.DefaultReadLag:
		err = errors.New("lowering it now could have the cloud remove a machine of its own choice")
	case s.target != live:
		// Deleting from a target that is too low would take it lower still. One that is too high is an order, which this cancels.
		if s.target >= s.ordered.target {
			outstanding = nil
		}
		err = s.resize(ctx, live)
	}
	for err == nil && len(s.added) > 0 {
		last := s.added[len(s.added)-1]
		if err = s.sendDeletions(ctx, last, 1); err == nil || errors.Is(err, cloudprovider.ErrOutcomeUnknown) {
			err = s.settle(ctx, s.target-1, last)
		}
	}
	if err = errors.Join(outstanding, err); err != nil {
		return fmt.Errorf("could not get back to a target of %d for certain, and %q may be left over: %w", s.initial.TargetSize, s.added, err)
	}
	return nil
}

// awaitOrder waits for the machines of an outstanding order, which can be deleted only once they are listed.
func (s *Suite) awaitOrder(ctx context.Context) error {
	if s.ordered.at.IsZero() {
		return nil
	}
	return s.watch(ctx, func(group cloudprovider.NodeGroup) error {
		if live := len(liveIDs(group)); live < max(s.ordered.target, group.TargetSize) {
			return fmt.Errorf("a target of %d was sent and %d instances are listed, so more may still come", s.ordered.target, live)
		}
		return nil
	})
}
