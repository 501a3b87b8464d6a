package asg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

const (
	rebalance = "AZRebalance"
	// deniedWait is how long removals are held after AZRebalance could not be suspended, so that no more nodes are drained in vain.
	deniedWait = 15 * time.Minute
)

// once turns the SDK's retries off. A repeated termination could lower the capacity twice,
// and the refusal of any repeat would hide that the first attempt was carried out.
func once(o *autoscaling.Options) { o.Retryer = aws.NopRetryer{} }

// write runs do in the group's turn, on a new read. AWS has no conditional writes.
func (g *Groups) write(ctx context.Context, name string, do func(*view) error) error {
	s, err := g.lock(ctx, name)
	if err != nil {
		return failure.Unwritten(err)
	}
	defer s.unlock()
	r, err := g.readOne(ctx, name)
	if err != nil {
		return failure.Unwritten(err)
	}
	v, err := g.view(ctx, r, s)
	if err != nil {
		return failure.Unwritten(err)
	}
	defer func() { s.event = g.events.Add(1) }()
	return do(v)
}

func (g *Groups) Resize(ctx context.Context, name string, from, to int) error {
	return g.write(ctx, name, func(v *view) error {
		if needed, err := v.CheckResize(from, to); !needed {
			return err
		}
		if to < from {
			return g.cancel(ctx, v, to)
		}
		v.state.since, v.state.failing = v.reading.at, time.Time{}
		return g.setCapacity(ctx, v, to)
	})
}

func (g *Groups) setCapacity(ctx context.Context, v *view, to int) error {
	request := &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &v.ID, DesiredCapacity: new(int32(to)), HonorCooldown: new(false)}
	if _, err := g.api.SetDesiredCapacity(ctx, request, once); err != nil {
		return failure.Of("autoscaling:SetDesiredCapacity", err)
	}
	v.state.changes = append(v.state.changes, change{from: v.desired, to: to, at: g.Now()})
	return nil
}

// cancel lowers the capacity, but not below the instances that exist. One may still arrive between the
// read and the write. AWS then has one too many, and protection leaves it only the newcomer to terminate.
func (g *Groups) cancel(ctx context.Context, v *view, to int) error {
	switch {
	case to < v.live || to < v.MinSize:
		return fmt.Errorf("%w: group %q has %d instances and a minimum of %d", cloudprovider.ErrRefused, v.ID, v.live, v.MinSize)
	case v.lagging:
		return fmt.Errorf("%w: AWS does not show the last change to group %q yet", cloudprovider.ErrConflict, v.ID)
	}
	launches, err := g.readLaunches(ctx, v)
	if err != nil {
		return failure.Unwritten(err)
	}
	if launches.underWay {
		return fmt.Errorf("%w: group %q is launching an instance that it does not list yet", cloudprovider.ErrConflict, v.ID)
	}
	if err := g.protect(ctx, v); err != nil {
		return failure.Unwritten(err)
	}
	return g.setCapacity(ctx, v, to)
}

func (g *Groups) Delete(ctx context.Context, name, id string) error {
	return g.write(ctx, name, func(v *view) error {
		at := slices.IndexFunc(v.reading.Instances, func(i types.Instance) bool { return providerID(i) == id })
		if at < 0 && !slices.Contains(v.state.standIns, id) {
			return g.refuseStranger(ctx, name, id)
		}
		if at >= 0 {
			if _, member := stateOf(v.reading.Instances[at].LifecycleState); !member {
				return fmt.Errorf("%w: instance %s is in the state %s", cloudprovider.ErrRefused, id, v.reading.Instances[at].LifecycleState)
			}
		}
		if needed, err := v.CheckDelete(id); !needed {
			return err
		}
		if at >= 0 {
			return g.terminate(ctx, v, aws.ToString(v.reading.Instances[at].InstanceId))
		}
		// Stand-ins are dropped from the end as the shortfall shrinks, so this one goes even if the reply is lost.
		v.state.standIns = append(slices.DeleteFunc(v.state.standIns, func(other string) bool { return other == id }), id)
		return g.cancel(ctx, v, v.desired-1)
	})
}

// refuseStranger returns nil for an instance that no group has.
func (g *Groups) refuseStranger(ctx context.Context, name, id string) error {
	readings, err := g.list(ctx)
	if err != nil {
		return failure.Unwritten(err)
	}
	for _, r := range readings {
		if r.name != name && slices.ContainsFunc(r.Instances, func(i types.Instance) bool { return providerID(i) == id }) {
			return fmt.Errorf("%w: instance %s is in group %q, not %q", cloudprovider.ErrRefused, id, r.name, name)
		}
	}
	return nil
}

func (g *Groups) terminate(ctx context.Context, v *view, instance string) error {
	// Where there are more instances than desired, a decrement would have AWS remove another.
	decrement := v.live <= v.desired
	if decrement && v.desired <= v.MinSize {
		return fmt.Errorf("%w: group %q is at its minimum of %d", cloudprovider.ErrRefused, v.ID, v.MinSize)
	}
	if _, doubted := v.state.doubted[instance]; doubted {
		return fmt.Errorf("%w: the termination of %s got no answer, and AWS may not show it yet", cloudprovider.ErrOutcomeUnknown, instance)
	}
	if err := g.suspendRebalancing(ctx, v); err != nil {
		return failure.Unwritten(err)
	}
	request := &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &instance, ShouldDecrementDesiredCapacity: &decrement}
	if _, err := g.api.TerminateInstanceInAutoScalingGroup(ctx, request, once); err != nil {
		if err = failure.Of("autoscaling:TerminateInstanceInAutoScalingGroup", err); cloudprovider.LeavesOutcomeUnknown(err) {
			v.state.doubted[instance] = g.Now()
		}
		return err
	}
	v.state.terminated[instance] = g.Now()
	if decrement {
		v.state.changes = append(v.state.changes, change{from: v.desired, to: v.desired - 1, at: g.Now()})
	}
	return nil
}

// suspendRebalancing comes before a removal, which can leave the zones uneven. It stays suspended, since they stay so.
func (g *Groups) suspendRebalancing(ctx context.Context, v *view) error {
	if !rebalances(v.reading) {
		return nil
	}
	_, err := g.api.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &v.ID, ScalingProcesses: []string{rebalance}})
	switch err = failure.Of("autoscaling:SuspendProcesses", err); {
	case err == nil:
		g.Log.Info("AZRebalance has been suspended, so that AWS terminates no node that is not drained", "group", v.ID)
	case errors.Is(err, failure.ErrDenied):
		v.state.rebalanceDenied = g.Now()
	}
	return err
}
