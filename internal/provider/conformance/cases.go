package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

const (
	// simultaneous is how many copies of a write the concurrent cases send.
	simultaneous = 4
	nonexistent  = "plimsoll-conformance-nonexistent"
)

type testCase struct {
	name string
	fix  string
	run  func(*Suite, context.Context) error
	// builtOn marks a case that later ones need, or that shows them to be safe.
	builtOn bool
	// catalogue marks a case that is only for a group with one.
	catalogue bool
}

// The cases tell one story, so that few machines are needed. The riskiest requests come last.
var cases = []testCase{
	{
		name: "lists well-formed groups", run: (*Suite).listsWellFormedGroups, builtOn: true,
		fix: "Give every group and instance an ID of its own, sizes that are not negative, and Kubernetes quantities such as 3900m.",
	},
	{
		name: "changes a catalogue's version when its offerings change, and only then", run: (*Suite).versionsCatalogue, catalogue: true,
		fix: "List the offerings in a fixed order, and make the version from them, as cloudprovider.NewCatalogue does.",
	},
	{
		name: "treats the target as absolute", run: (*Suite).growsOneByOne, builtOn: true,
		fix: "Set the target to the size in the request, rather than adding to it, and list each instance under an ID that never changes. " +
			"Answer without waiting for machines, or raise the provider's timeout.",
	},
	{
		name: "names the offering that each instance became", run: (*Suite).namesOfferings, catalogue: true,
		fix: "Launch only the offerings in the request, and list each instance with its offering's ID from the moment that it is listed.",
	},
	{
		name: "lists an instance as soon as it exists", run: (*Suite).listsPromptly,
		fix: "List machines from when they are created, from the same read as the target. A gap between the two looks like an order that can be " +
			"cancelled, and the cloud would then choose victims. If the server cannot be changed, keep the provider's readLag above its longest delay.",
	},
	{
		name: "lists instances by their Nodes' provider IDs", run: (*Suite).matchesNodes,
		fix: "Give each instance its Node's spec.providerID, letter for letter, as its ID or provider ID. Otherwise it looks as if it never registered.",
	},
	{
		name: "accepts a repeated resize without growing again", run: (*Suite).repeatsResize,
		fix: "When the target already has the size in the request, succeed and change nothing.",
	},
	{
		name: "removes exactly the named instance", run: (*Suite).removesNamedInstance, builtOn: true,
		fix: "Delete the machine by its ID. Lowering the size and letting the cloud choose kills a node that has not been drained.",
	},
	{
		name: "lowers the target once, however often a deletion is repeated", run: (*Suite).decrementsOnce, builtOn: true,
		fix: "Lower the target by one together with the deletion. For an instance that is gone or being deleted, succeed and change nothing.",
	},
	{
		name: "launches nothing for a request that was carried out before", run: (*Suite).repeatsLaunchLate, catalogue: true,
		fix: "Keep the request's ID with its machines, as a label or a client token, and look it up first. The target may be back where the request began.",
	},
	{
		name: "accepts the deletion of an instance that does not exist", run: (*Suite).deletesAbsentInstance,
		fix: "For an instance that no group has, succeed and change nothing. The caller may be repeating a deletion whose reply was lost.",
	},
	{
		name: "reports a resize from a stale target as a conflict", run: (*Suite).rejectsStaleResize,
		fix: "Read the target first. If it is neither from nor to, return ErrConflict. NodeGroup.CheckResize does this.",
	},
	{
		name: "grows once under concurrent resizes", run: (*Suite).growsConcurrently, builtOn: true,
		fix: "Check and change the target under one lock or one conditional write. A call that timed out may overlap with its repeat.",
	},
	{
		name: "deletes once under concurrent deletions", run: (*Suite).deletesConcurrently, builtOn: true,
		fix: "Check the instance's state and lower the target under one lock or one conditional write, and delete by ID.",
	},
	{
		name: "reports an unknown group as not found", run: (*Suite).rejectsUnknownGroup,
		fix: "Look the group up before anything else, and return ErrNotFound (over gRPC or HTTP, the code not_found).",
	},
	{
		name: "refuses another group's instance", run: (*Suite).rejectsForeignInstance,
		fix: "Check that the instance is in the named group. If another group has it, return ErrRefused (failed_precondition).",
	},
	{
		name: "refuses an offering that it does not have", run: (*Suite).rejectsUnknownOffering, catalogue: true,
		fix: "If the catalogue has none of a launch's offerings, return ErrRefused (failed_precondition). NodeGroup.CheckLaunch does this.",
	},
	{
		name: "refuses to grow without launches", run: (*Suite).rejectsPlainGrowth, catalogue: true,
		fix: "A group with a catalogue grows only by Launch. Return ErrRefused (failed_precondition) from Resize, as NodeGroup.CheckResize does.",
	},
	{
		name: "refuses a size above the maximum", run: (*Suite).rejectsAboveMaximum,
		fix: "Check the size against the group's bounds, and return ErrRefused (out_of_range).",
	},
	{
		name: "refuses to let the cloud choose a victim", run: (*Suite).rejectsAnonymousShrink, builtOn: true,
		fix: "Never lower the target below the number of instances in a resize; return ErrRefused (failed_precondition).",
	},
	{
		name: "refuses a size below the minimum", run: (*Suite).rejectsBelowMinimum,
		fix: "Check the size against the group's bounds, and return ErrRefused (out_of_range).",
	},
}

func (s *Suite) listsWellFormedGroups(ctx context.Context) error {
	groups, err := s.list(ctx)
	if err != nil {
		return err
	}
	listed, owners := map[string]bool{}, map[string]string{}
	for _, group := range groups {
		if listed[group.ID] {
			return fmt.Errorf("expected each group once, but %q is listed twice", group.ID)
		}
		if listed[group.ID] = true; group.Err != nil {
			continue
		}
		if err := groupcheck.Whole(wire.EncodeGroup(group)); err != nil {
			return fmt.Errorf("expected group %q to make sense, but got: %w", group.ID, err)
		}
		for _, instance := range group.Instances {
			if other, taken := owners[providerID(instance)]; taken {
				return fmt.Errorf("expected instance %q in one group, but both %q and %q list it", providerID(instance), other, group.ID)
			}
			owners[providerID(instance)] = group.ID
		}
	}
	return nil
}

// growsOneByOne takes two steps because, from zero, a size and a delta are the same.
func (s *Suite) growsOneByOne(ctx context.Context) error {
	for range room {
		if err := s.resize(ctx, s.target+1); err != nil {
			return err
		}
	}
	return nil
}

func (s *Suite) matchesNodes(ctx context.Context) error {
	if s.options.Nodes == nil {
		return notRunError("no cluster was given")
	}
	return s.watch(ctx, func(group cloudprovider.NodeGroup) error {
		nodes, err := s.options.Nodes(ctx)
		if err != nil {
			return err
		}
		for _, instance := range group.Instances {
			if _, found := nodes[providerID(instance)]; !found && instance.State != cloudprovider.InstanceDeleting {
				return fmt.Errorf("expected a Node with the provider ID %q, but the cluster's are like %q", providerID(instance), sample(nodes))
			}
		}
		return nil
	})
}

func sample(nodes map[string]cloudprovider.Node) []string {
	ids := slices.Sorted(maps.Keys(nodes))
	return ids[:min(len(ids), 3)]
}

func (s *Suite) repeatsResize(ctx context.Context) error {
	if err := s.sendResize(ctx, s.options.Group, s.target-1, s.target); err != nil {
		return fmt.Errorf("expected a second resize to %d to succeed, but got: %w", s.target, err)
	}
	return s.unchanged(ctx)
}

// removesNamedInstance names the older of the new instances, and deletesConcurrently the newer,
// so that no cloud's own choice of victim passes both by luck. The next case looks at the target.
func (s *Suite) removesNamedInstance(ctx context.Context) error {
	victim := s.added[0]
	if err := s.sendDeletions(ctx, victim, 1); err != nil {
		return err
	}
	staying := slices.Concat(liveIDs(s.initial), s.added[1:])
	return s.watch(ctx, func(group cloudprovider.NodeGroup) error { return checkInstances(group, staying, []string{victim}) })
}

func (s *Suite) decrementsOnce(ctx context.Context) error {
	victim := s.added[0]
	if err := s.settle(ctx, s.target-1, victim); err != nil {
		return err
	}
	return s.deleteWithoutEffect(ctx, victim)
}

func (s *Suite) deletesAbsentInstance(ctx context.Context) error {
	return s.deleteWithoutEffect(ctx, nonexistent)
}

func (s *Suite) deleteWithoutEffect(ctx context.Context, instance string) error {
	if err := s.sendDelete(ctx, s.options.Group, instance); err != nil {
		return fmt.Errorf("expected the deletion of %q, which is gone, to succeed, but got: %w", instance, err)
	}
	return s.unchanged(ctx)
}

func (s *Suite) rejectsStaleResize(ctx context.Context) error {
	request := fmt.Sprintf("a resize from %d, when the target is %d,", s.target-1, s.target)
	return s.rejectedResize(ctx, request, s.target-1, s.target+1, cloudprovider.ErrConflict)
}

func (s *Suite) growsConcurrently(ctx context.Context) error {
	s.newRequest()
	err := atOnce(simultaneous, func() error { return s.sendResize(ctx, s.options.Group, s.target, s.target+1) })
	// One copy may have been taken although another's refusal is the error.
	if s.noteOrder(s.target+1, nil); err != nil {
		return fmt.Errorf("expected %d resizes to %d at once to succeed, or some to conflict, but got: %w", simultaneous, s.target+1, err)
	}
	return s.settle(ctx, s.target+1)
}

func (s *Suite) deletesConcurrently(ctx context.Context) error {
	victim := s.added[len(s.added)-1]
	if err := s.sendDeletions(ctx, victim, simultaneous); err != nil {
		return err
	}
	return s.settle(ctx, s.target-1, victim)
}

func (s *Suite) rejectsUnknownGroup(ctx context.Context) error {
	s.newRequest()
	group := s.options.Group + "-" + nonexistent
	if err := s.rejected(ctx, "a resize of an unknown group", s.sendResize(ctx, group, 0, 1), cloudprovider.ErrNotFound); err != nil {
		return err
	}
	return s.rejected(ctx, "a deletion from an unknown group", s.sendDelete(ctx, group, nonexistent), cloudprovider.ErrNotFound)
}

// rejectsForeignInstance offers one of the suite's own instances to another group, so that no one else's is at risk.
func (s *Suite) rejectsForeignInstance(ctx context.Context) error {
	groups, err := s.list(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(groups, func(g cloudprovider.NodeGroup) bool { return g.ID != s.options.Group && g.Err == nil })
	if i < 0 {
		return notRunError("the provider has no other group")
	}
	other := groups[i]
	request := fmt.Sprintf("the deletion of %q from group %q", s.added[0], other.ID)
	if err := s.rejected(ctx, request, s.sendDelete(ctx, other.ID, s.added[0]), cloudprovider.ErrRefused); err != nil {
		return err
	}
	after, err := s.read(ctx, other.ID)
	if err == nil && after.TargetSize < other.TargetSize {
		return fmt.Errorf("expected %s to change nothing, but its target went from %d to %d", request, other.TargetSize, after.TargetSize)
	}
	return err
}

func (s *Suite) rejectsAboveMaximum(ctx context.Context) error {
	return s.rejectsSize(ctx, s.initial.MaxSize+1, "above the maximum")
}

func (s *Suite) rejectsAnonymousShrink(ctx context.Context) error {
	return s.rejectsSize(ctx, s.target-1, "one less than its instances")
}

func (s *Suite) rejectsBelowMinimum(ctx context.Context) error {
	return s.rejectsSize(ctx, s.initial.MinSize-1, "below the minimum")
}

func (s *Suite) rejectsSize(ctx context.Context, size int, why string) error {
	request := fmt.Sprintf("a resize to %d, %s,", size, why)
	return s.rejectedResize(ctx, request, s.target, size, cloudprovider.ErrRefused)
}

func (s *Suite) rejectedResize(ctx context.Context, request string, from, to int, want error) error {
	s.newRequest()
	return s.rejectedOrder(ctx, request, to, s.sendResize(ctx, s.options.Group, from, to), want)
}

// rejectedOrder notes what may be on its way if the request was wrongly taken.
func (s *Suite) rejectedOrder(ctx context.Context, request string, to int, err, want error) error {
	if err == nil || errors.Is(err, cloudprovider.ErrOutcomeUnknown) {
		s.noteOrder(to, err)
	}
	return s.rejected(ctx, request, err, want)
}
