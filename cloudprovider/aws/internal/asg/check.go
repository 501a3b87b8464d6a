package asg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

// noInstance is well formed, and the ID of none.
const noInstance = "i-00000000000000000"

// Check tries each group's settings and permissions, and changes nothing.
func (g *Groups) Check(ctx context.Context, report func(subject string, err error)) {
	readings, err := g.list(ctx)
	report(fmt.Sprintf("find the groups in %s", g.SDK.Region), err)
	if err == nil && len(readings) == 0 {
		report("groups", fmt.Errorf("%w: none has the cluster's tags", errors.ErrUnsupported))
	}
	for _, r := range readings {
		about := func(subject string, err error) { report(r.name+": "+subject, err) }
		v, err := g.view(ctx, r, &state{})
		if about("describe its nodes", err); err != nil {
			continue
		}
		if v.Hold != nil {
			about("on hold", fmt.Errorf("%w: %s", errors.ErrUnsupported, v.Hold.Message))
		}
		_, err = g.price(ctx, v.design)
		about("read its price", err)
		_, err = g.readLaunches(ctx, v)
		about("read its activities", err)
		if _, err = g.imagesOf(ctx, v); err != nil {
			about("compare its instances' images", err)
		}
		g.tryWrites(ctx, r, about)
	}
}

// tryWrites sends requests that can have no effect, since Auto Scaling has no dry run.
// One that is refused for its content, and not for its sender, shows the permission.
func (g *Groups) tryWrites(ctx context.Context, r reading, report func(string, error)) {
	judge := func(action string, err error) {
		if err = failure.Of(action, err); errors.Is(err, cloudprovider.ErrRefused) {
			err = nil
		}
		report("may call "+action, err)
	}
	_, err := g.api.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &r.name, DesiredCapacity: new(int32(math.MaxInt32))}, once)
	judge("autoscaling:SetDesiredCapacity", err)
	_, err = g.api.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		AutoScalingGroupName: &r.name, InstanceIds: []string{noInstance}, ShouldDecrementDesiredCapacity: new(false),
	}, once)
	judge("autoscaling:TerminateInstanceInAutoScalingGroup", err)
	_, err = g.api.SetInstanceProtection(ctx, &autoscaling.SetInstanceProtectionInput{
		AutoScalingGroupName: &r.name, InstanceIds: []string{noInstance}, ProtectedFromScaleIn: new(true),
	}, once)
	judge("autoscaling:SetInstanceProtection", err)
	_, err = g.api.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: protectionTags(r.name, new(strings.Repeat("x", longestTagValue+1)))}, once)
	judge("autoscaling:CreateOrUpdateTags", err)
	if _, tagged := r.tags[protectionTag]; !tagged {
		_, err = g.api.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: protectionTags(r.name, nil)}, once)
		judge("autoscaling:DeleteTags", err)
	}
	if rebalances(r) {
		report(rebalance, fmt.Errorf("%w: it will be suspended before the first removal, and stay so", errors.ErrUnsupported))
		_, err = g.api.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &r.name, ScalingProcesses: []string{"NoSuchProcess"}}, once)
		judge("autoscaling:SuspendProcesses", err)
	}
}
