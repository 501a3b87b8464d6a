// Package conformance checks a provider against the contract, by growing and shrinking one real group.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/source"
)

// room is how many instances the cases add at most.
const room = 2

// The defaults suit a real cloud.
const (
	DefaultPatience = 15 * time.Minute
	DefaultQuiet    = 5 * time.Second
)

// Options say what to test, and how slow it may be.
type Options struct {
	// Group is the ID of the group to grow and shrink.
	Group string
	// Offering is what to launch, if the group has a catalogue. Without it, that is the cheapest that can be had.
	Offering string
	// Patience is how long a change may take to show, a boot included.
	Patience time.Duration
	// Quiet is how long the group is watched for late effects after each step.
	Quiet time.Duration
	// Nodes, if set, returns the cluster's Nodes by provider ID.
	Nodes func(context.Context) (map[string]cloudprovider.Node, error)
	// BeforeDelete, if set, readies a Node for the deletion of its instance. The deletion is tried either way.
	BeforeDelete func(context.Context, cloudprovider.Node) error
}

// Result is the outcome of one case. It passed if neither Failure nor NotRun is set.
type Result struct {
	Case string
	// Failure says what was expected and what happened, and Fix what to do about it.
	Failure error
	Fix     string
	// NotRun says why the case could not be tried.
	NotRun string
}

// notRunError is the error of a case that does not apply.
type notRunError string

func (n notRunError) Error() string { return string(n) }

// Suite is one run on one group.
type Suite struct {
	provider source.Set
	options  Options
	initial  cloudprovider.NodeGroup
	// target and added are what the group should look like now. The newest instance comes last.
	target  int
	added   []string
	ordered order
	listing listWatch
	// offerings is what each launch asks for, if the group has a catalogue. requestID is the ID of the latest order.
	offerings []string
	requestID string
	// callLimit is the deadline of one call, which is the same as in a backend.
	callLimit time.Duration
}

// New reads the group, changes nothing, and fails unless the cases can run on it.
func New(ctx context.Context, provider cloudprovider.Provider, options Options) (*Suite, error) {
	options.Patience = cmp.Or(options.Patience, DefaultPatience)
	options.Quiet = cmp.Or(options.Quiet, DefaultQuiet)
	s := &Suite{provider: source.Of(provider), options: options, listing: listWatch{tolerance: max(options.Quiet, leastLateness)}}
	for _, part := range s.provider {
		s.callLimit = max(s.callLimit, part.Limit())
	}
	group, err := s.read(ctx, options.Group)
	if err != nil {
		return nil, err
	}
	s.initial, s.target = group, group.TargetSize
	switch live := len(liveIDs(group)); {
	case group.Hold != nil:
		return nil, fmt.Errorf("group %q is on hold: %s", group.ID, group.Hold.Message)
	case group.TargetSize < group.MinSize || group.TargetSize+room > group.MaxSize:
		return nil, fmt.Errorf("group %q has a target of %d and bounds of %d to %d, but must be within them with room for %d more",
			group.ID, group.TargetSize, group.MinSize, group.MaxSize, room)
	case live != group.TargetSize:
		return nil, fmt.Errorf("group %q lists %d instances for a target of %d; let it settle, and list every instance, booting ones too",
			group.ID, live, group.TargetSize)
	}
	if s.offerings, err = chooseOfferings(group, options.Offering); err != nil {
		return nil, err
	}
	return s, nil
}

// Notice says what Run will do, and what a faulty provider could make of it.
func (s *Suite) Notice() string {
	g := s.initial
	return fmt.Sprintf(`This creates 3 machines in group %q, at most %d at a time, and deletes them again without draining them.
The target goes from %d to %d and back. Nothing else may scale the group meanwhile.
It also makes requests that must be refused. A faulty provider could answer them by growing the group to %d,
deleting any of its machines, or lowering another group's target. Use a small group made for the test.
`, g.ID, room, g.TargetSize, g.TargetSize+room, g.MaxSize+1) + s.launchNotice()
}

// Run reports each case in turn, and last of all puts the group back, even if ctx has ended.
// Once a failure has left the group in an unexpected state, the cases after it are not run.
func (s *Suite) Run(ctx context.Context, report func(Result)) {
	var stopped notRunError
	for _, c := range cases {
		if c.catalogue && s.initial.Catalogue == nil {
			continue
		}
		if ctx.Err() != nil {
			stopped = "interrupted"
		}
		if stopped != "" {
			report(c.result(stopped))
			continue
		}
		err := c.run(s, ctx)
		if err != nil && ctx.Err() != nil {
			err = notRunError("interrupted")
		}
		result := c.result(err)
		if result.Failure != nil && (c.builtOn || s.settle(ctx, s.target) != nil) {
			stopped = notRunError(fmt.Sprintf("not safe after the failure of %q", c.name))
		}
		report(result)
	}
	report(restoration.result(s.restore(context.WithoutCancel(ctx))))
}

func (c testCase) result(err error) Result {
	if why, skipped := errors.AsType[notRunError](err); skipped {
		return Result{Case: c.name, NotRun: string(why)}
	}
	if err != nil {
		return Result{Case: c.name, Failure: err, Fix: c.fix}
	}
	return Result{Case: c.name}
}

func (s *Suite) read(ctx context.Context, id string) (cloudprovider.NodeGroup, error) {
	groups, err := s.list(ctx)
	if err != nil {
		return cloudprovider.NodeGroup{}, err
	}
	var ids []string
	for _, group := range groups {
		if group.ID == id && group.Err != nil {
			return group, fmt.Errorf("cannot read group %q: %w", id, group.Err)
		}
		if group.ID == id {
			return group, nil
		}
		ids = append(ids, group.ID)
	}
	return cloudprovider.NodeGroup{}, fmt.Errorf("the provider has no group %q, only %q", id, ids)
}

func (s *Suite) list(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	ctx, cancel := context.WithTimeout(ctx, s.callLimit)
	defer cancel()
	groups, err := s.provider.NodeGroups(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the groups: %w", err)
	}
	return groups, nil
}

func liveIDs(group cloudprovider.NodeGroup) (ids []string) {
	for _, instance := range group.Instances {
		if instance.State != cloudprovider.InstanceDeleting {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}

// missing returns the wanted IDs that are not present.
func missing(wanted, present []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(id string) bool { return slices.Contains(present, id) })
}
