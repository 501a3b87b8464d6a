package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// brokenError is a finding that no waiting can mend.
type brokenError struct{ error }

func brokenf(format string, args ...any) error { return brokenError{fmt.Errorf(format, args...)} }

// watch reads the group until check has held for the quiet period.
func (s *Suite) watch(ctx context.Context, check func(cloudprovider.NodeGroup) error) error {
	start, holdingSince := time.Now(), time.Time{}
	for {
		group, err := s.read(ctx, s.options.Group)
		if err == nil {
			s.listing.see(group, time.Now())
			err = check(group)
		}
		switch {
		case errors.As(err, new(brokenError)):
			return err
		case err != nil && time.Since(start) > s.options.Patience:
			return fmt.Errorf("after %s: %w", s.options.Patience, err)
		case err != nil:
			holdingSince = time.Time{}
		case holdingSince.IsZero():
			holdingSince = time.Now()
		case time.Since(holdingSince) >= s.options.Quiet:
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(s.options.Quiet/4, time.Second)):
		}
	}
}

// settle waits for a target and as many booted instances. A lagging read may still show the old target, but no other.
// The instances that the group had, except those leaving, must stay throughout.
func (s *Suite) settle(ctx context.Context, target int, leaving ...string) error {
	staying := missing(slices.Concat(liveIDs(s.initial), s.added), leaving)
	var arrived []string
	err := s.watch(ctx, func(group cloudprovider.NodeGroup) error {
		if group.TargetSize != target && group.TargetSize != s.target {
			return brokenf("expected a target of %d, but it went from %d to %d", target, s.target, group.TargetSize)
		}
		if err := checkInstances(group, staying, leaving); err != nil {
			return err
		}
		live := liveIDs(group)
		if arrived = missing(live, staying); group.TargetSize != target || len(live) != target {
			return fmt.Errorf("expected a target of %d and as many instances, but got a target of %d and %q", target, group.TargetSize, live)
		}
		return checkBooted(group, arrived)
	})
	if err == nil {
		s.target, s.added = target, append(missing(s.added, leaving), arrived...)
		if target >= s.ordered.target {
			s.ordered = order{}
		}
	}
	return err
}

func checkInstances(group cloudprovider.NodeGroup, staying, leaving []string) error {
	live := liveIDs(group)
	if lost := missing(staying, live); len(lost) > 0 {
		return brokenf("expected instances %q to stay, but they are gone or being deleted", lost)
	}
	if len(missing(leaving, live)) < len(leaving) {
		return fmt.Errorf("expected instances %q to be gone or listed as being deleted", leaving)
	}
	return nil
}

func checkBooted(group cloudprovider.NodeGroup, arrived []string) error {
	for _, instance := range group.Instances {
		switch {
		case !slices.Contains(arrived, instance.ID):
		case instance.Failure != nil:
			return brokenf("expected instance %q to boot, but it failed: %w", instance.ID, instance.Failure)
		case instance.State == cloudprovider.InstanceCreating:
			return fmt.Errorf("expected instance %q to become running, but it is still being created", instance.ID)
		}
	}
	return nil
}

// unchanged watches that a call had no effect.
func (s *Suite) unchanged(ctx context.Context) error { return s.settle(ctx, s.target) }

// resize expects a change of the target to succeed.
func (s *Suite) resize(ctx context.Context, to int) error {
	s.newRequest()
	err := s.sendResize(ctx, s.options.Group, s.target, to)
	if s.noteOrder(to, err); err != nil {
		return fmt.Errorf("expected a resize from %d to %d to succeed, but got: %w", s.target, to, err)
	}
	return s.settle(ctx, to)
}

// noteOrder remembers a rise of the target, unless its error promises that nothing changed.
func (s *Suite) noteOrder(to int, err error) {
	if to > s.target && (err == nil || cloudprovider.LeavesOutcomeUnknown(err)) {
		s.ordered = order{target: to, at: time.Now()}
	}
}

// sendDeletions goes ahead even if the Node cannot be readied: few providers care, and the machine must not be left over.
func (s *Suite) sendDeletions(ctx context.Context, instance string, times int) error {
	node, unready := s.readyNode(ctx, instance)
	if node.Name != "" {
		ctx = cloudprovider.WithNode(ctx, node)
	}
	if err := atOnce(times, func() error { return s.sendDelete(ctx, s.options.Group, instance) }); err != nil {
		return fmt.Errorf("expected the deletion of %q to succeed, but got: %w", instance, errors.Join(err, unready))
	}
	return nil
}

// readyNode gives the provider what it would get from a backend: a tainted Node, and its name.
func (s *Suite) readyNode(ctx context.Context, id string) (cloudprovider.Node, error) {
	if s.options.Nodes == nil {
		return cloudprovider.Node{}, nil
	}
	group, readErr := s.read(ctx, s.options.Group)
	nodes, nodesErr := s.options.Nodes(ctx)
	for _, instance := range group.Instances {
		if node, found := nodes[providerID(instance)]; found && instance.ID == id {
			if s.options.BeforeDelete == nil {
				return node, nil
			}
			return node, s.options.BeforeDelete(ctx, node)
		}
	}
	return cloudprovider.Node{}, cmp.Or(readErr, nodesErr)
}

func providerID(instance cloudprovider.Instance) string {
	return cmp.Or(instance.ProviderID, instance.ID)
}

// sendResize grows a group with a catalogue by a launch, under the ID of the latest request.
func (s *Suite) sendResize(ctx context.Context, group string, from, to int) error {
	if s.initial.Catalogue != nil && to > from {
		return s.sendLaunch(ctx, group, from, to, s.offerings)
	}
	return s.sendPlainResize(ctx, group, from, to)
}

func (s *Suite) sendPlainResize(ctx context.Context, group string, from, to int) error {
	ctx, cancel := context.WithTimeout(ctx, s.callLimit)
	defer cancel()
	return s.provider.Resize(ctx, group, from, to)
}

func (s *Suite) sendDelete(ctx context.Context, group, instance string) error {
	ctx, cancel := context.WithTimeout(ctx, s.callLimit)
	defer cancel()
	return s.provider.Delete(ctx, group, instance)
}

// atOnce needs one call to succeed. The others may also be turned away as conflicting or too frequent.
func atOnce(times int, call func() error) error {
	results := make([]error, times)
	var calls sync.WaitGroup
	for i := range results {
		calls.Go(func() { results[i] = call() })
	}
	calls.Wait()
	if slices.Contains(results, nil) {
		results = slices.DeleteFunc(results, func(err error) bool {
			return errors.Is(err, cloudprovider.ErrConflict) || errors.Is(err, cloudprovider.ErrThrottled)
		})
	}
	return cmp.Or(results...)
}

// rejected expects a request to have failed with that kind of error, and to have changed nothing.
func (s *Suite) rejected(ctx context.Context, request string, got, want error) error {
	if got == nil {
		// The effect may be slow to show, and the group can only be put back once it has.
		_ = s.unchanged(ctx)
		return fmt.Errorf("expected %s to fail as %q, but it succeeded", request, want.Error())
	}
	if !errors.Is(got, want) {
		return fmt.Errorf("expected %s to fail as %q, but got: %w", request, want.Error(), got)
	}
	return s.unchanged(ctx)
}
