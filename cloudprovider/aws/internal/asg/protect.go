package asg

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

const (
	// protectionTag is on a group while its instances are protected for a cancellation, so that the protection ends
	// even after a restart. It holds the time in Unix seconds, and then a mark for each instance that someone else had protected.
	protectionTag = "plimsoll.dev/protected"
	// protectionWait is how long after a cancellation a late launch is expected to have shown.
	protectionWait = 3 * time.Minute

	// markLength is how much of an ID its mark is. Two that end alike only leave one more instance protected.
	markLength          = 5
	longestTagValue     = 256
	instancesPerRequest = 50
)

// protect keeps AWS from choosing any instance that is in service. It cannot protect those that are pending.
func (g *Groups) protect(ctx context.Context, v *view) error {
	protected, exposed := inService(v.reading)
	since, others, tagged := protection(v.reading)
	if !tagged {
		for _, id := range protected {
			others = append(others, mark(id))
		}
	}
	value := strings.Join(append([]string{strconv.FormatInt(v.reading.at.Unix(), 10)}, others...), " ")
	// A group in which protection is the rule keeps ours too, as the two could not be told apart.
	temporary := !aws.ToBool(v.reading.NewInstancesProtectedFromScaleIn)
	if temporary && len(exposed) > 0 && len(value) > longestTagValue {
		return fmt.Errorf("%d instances of group %q are protected from scale-in already, too many to tell from those that a cancellation protects", len(others), v.ID)
	}
	if temporary && (tagged || len(exposed) > 0) && v.reading.at.Sub(since) > protectionWait/3 {
		if _, err := g.api.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: protectionTags(v.ID, &value)}); err != nil {
			return failure.Of("autoscaling:CreateOrUpdateTags", err)
		}
	}
	return g.setProtection(ctx, v.ID, exposed, true)
}

// releaseProtection undoes protect once the group has no instance too many. A failure is tried again at the next read.
func (g *Groups) releaseProtection(ctx context.Context, v *view) {
	since, others, tagged := protection(v.reading)
	if !tagged || v.reading.at.Sub(since) < protectionWait || v.lagging || v.live > v.desired {
		return
	}
	v.state.event = g.events.Add(1)
	protected, _ := inService(v.reading)
	err := g.setProtection(ctx, v.ID, slices.DeleteFunc(protected, func(id string) bool { return slices.Contains(others, mark(id)) }), false)
	if err == nil {
		_, err = g.api.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: protectionTags(v.ID, nil)})
		err = failure.Of("autoscaling:DeleteTags", err)
	}
	if err != nil {
		g.Log.Warn("protection from scale-in could not be ended", "group", v.ID, "error", err)
	}
}

func (g *Groups) setProtection(ctx context.Context, group string, instances []string, on bool) error {
	for some := range slices.Chunk(instances, instancesPerRequest) {
		request := &autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: &group, InstanceIds: some, ProtectedFromScaleIn: &on}
		if _, err := g.api.SetInstanceProtection(ctx, request); err != nil {
			return failure.Of("autoscaling:SetInstanceProtection", err)
		}
	}
	return nil
}

func mark(id string) string { return id[max(len(id)-markLength, 0):] }

func protection(r reading) (since time.Time, others []string, tagged bool) {
	stamp, rest, _ := strings.Cut(r.tags[protectionTag], " ")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	return time.Unix(seconds, 0), strings.Fields(rest), err == nil
}

func protectionTags(group string, value *string) []types.Tag {
	return []types.Tag{{ResourceType: new("auto-scaling-group"), ResourceId: &group, Key: new(protectionTag), Value: value, PropagateAtLaunch: new(false)}}
}

func inService(r reading) (protected, exposed []string) {
	for _, instance := range r.Instances {
		switch {
		case instance.LifecycleState != types.LifecycleStateInService:
		case aws.ToBool(instance.ProtectedFromScaleIn):
			protected = append(protected, aws.ToString(instance.InstanceId))
		default:
			exposed = append(exposed, aws.ToString(instance.InstanceId))
		}
	}
	return protected, exposed
}
