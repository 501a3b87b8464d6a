package clouds

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/fakeaws"
)

func spotWarning(instance string, at time.Time) string {
	return fmt.Sprintf(`{"version": "0", "source": "aws.ec2", "detail-type": "EC2 Spot Instance Interruption Warning", "time": %q,
		"detail": {"instance-id": %q, "instance-action": "terminate"}}`, at.Format(time.RFC3339), path.Base(instance))
}

func retirement(instance, status string, at, start time.Time) string {
	return fmt.Sprintf(`{"version": "0", "source": "aws.health", "detail-type": "AWS Health Event", "time": %q, "detail": {
		"eventArn": "arn:aws:health:eu-west-1::event/EC2/X/1", "service": "EC2", "eventTypeCode": "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED",
		"eventTypeCategory": "scheduledChange", "statusCode": %q, "startTime": %q, "affectedEntities": [{"entityValue": %q}]}}`,
		at.Format(time.RFC3339), status, start.Format(http.TimeFormat), path.Base(instance))
}

func TestAWSNotices(t *testing.T) {
	t.Parallel()
	a := newPool(t)
	a.launch(some(1, spotInA))
	a.cloud.Add(fakeaws.Group{Name: "group", Type: "m5.large", Size: 1})
	queue := a.cloud.AddQueue("notices")
	a.config.OnlyPools, a.config.Queue = false, "notices"
	first, now := a.start(), a.cloud.Now().UTC().Truncate(time.Second)
	pooled, grouped := a.instance(0), a.group("group").Instances[0].ID
	notices := func() (all string) {
		for _, id := range []string{"web", "group"} {
			if notice := a.group(id).Instances[0].Notice; notice != nil {
				all += fmt.Sprintf("%s: %s in %s. ", id, notice.Message, notice.Deadline.Sub(now))
			}
		}
		return all
	}
	const both = "web: spot interruption in 2m0s. group: instance retirement scheduled in 240h0m0s. "
	queue.Send("an order of somebody's application")
	queue.Send(strings.Replace(spotWarning(grouped, now), "Spot Instance Interruption Warning", "Instance Rebalance Recommendation", 1))
	queue.Send(spotWarning(pooled, now))
	queue.Send(retirement(pooled, "upcoming", now, now.Add(time.Hour)))
	queue.Send(retirement(grouped, "upcoming", now, now.Add(240*time.Hour)))
	await.Equal(t, "the notices", both, notices)
	await.Equal(t, "the messages", 4, queue.Length)

	_ = first.Close()
	a.config.Queue = queue.URL
	a.start()
	await.Equal(t, "the notices after a restart", both, notices)

	a.cloud.Advance(4 * time.Hour)
	queue.Send(retirement(grouped, "closed", now.Add(time.Minute), now.Add(240*time.Hour)))
	await.Equal(t, "the notices once they are over or called off", "", notices)
	a.cloud.Advance(250 * time.Hour)
	await.Equal(t, "the messages", 1, queue.Length)
	made := slices.DeleteFunc(slices.Sorted(maps.Keys(a.cloud.Calls())), func(action string) bool { return !strings.HasPrefix(action, "sqs:") })
	if allowed := fakeaws.Policy(t, fakeaws.QueuePolicy); !slices.Equal(made, allowed) {
		t.Errorf("made %q\nallowed %q", made, allowed)
	}
}

// drifts gives each instance's, in order.
func (a *account) drifts() string {
	var all []string
	for _, instance := range a.group("web").Instances {
		all = append(all, instance.Drift)
	}
	slices.Sort(all)
	return strings.Join(all, "|")
}

func TestAWSDrift(t *testing.T) {
	t.Parallel()
	const (
		oldVersion = "it has version 1 of its launch template, and new instances get 2"
		oldImage   = "it has the image " + fakeaws.Image + ", and new instances get " + fakeaws.NewImage
	)
	expectLater := func(a *account, want string) {
		a.t.Helper()
		a.cloud.Advance(10 * time.Minute)
		await.Equal(a.t, "the drift", want, a.drifts)
	}
	t.Run("in a pool", func(t *testing.T) {
		t.Parallel()
		a := newPool(t, "ImageId="+fakeaws.Parameter)
		a.launch(some(1, largeInA))
		await.Equal(t, "the drift", "", a.drifts)
		a.cloud.SetParameter(fakeaws.NewImage)
		expectLater(a, oldImage)
		a.cloud.Call("ec2:CreateLaunchTemplateVersion", "LaunchTemplateName=nodes", "LaunchTemplateData.ImageId="+fakeaws.Image)
		expectLater(a, oldVersion)
		a.launch(some(1, largeInA))
		expectLater(a, "|"+oldVersion)
	})
	onAWS(t, "in a group", parametric("web", 1), func(t *testing.T, a *account) {
		await.Equal(t, "the drift", "", a.drifts)
		a.cloud.SetParameter(fakeaws.NewImage)
		expectLater(a, oldImage)
		a.cloud.Call("ec2:CreateLaunchTemplateVersion", "LaunchTemplateName=web", "LaunchTemplateData.InstanceType=m5.large")
		expectLater(a, oldVersion)
	})
	onAWS(t, "is not an instance that is newer than what was read", web(0), func(t *testing.T, a *account) {
		a.group("web")
		a.later()
		a.resize(1)
		a.cloud.Edit(func(g *fakeaws.Element) { g.At("Instances/member/LaunchTemplate/Version").Text = "2" })
		if got := a.drifts(); got != "" {
			t.Errorf("the drift is %q", got)
		}
		expectLater(a, "it has version 2 of its launch template, and new instances get 1")
	})
	onAWS(t, "is not an image that the group overrides", parametric("web", 1), func(t *testing.T, a *account) {
		a.cloud.SetParameter(fakeaws.NewImage)
		a.cloud.Edit(func(g *fakeaws.Element) {
			g.At("MixedInstancesPolicy/LaunchTemplate/Overrides/member/ImageId").Text = fakeaws.Image
		})
		if got := a.drifts(); got != "" {
			t.Errorf("the drift is %q", got)
		}
	})
	onAWS(t, "is a launch configuration that was replaced", web(1), func(_ *testing.T, a *account) {
		a.cloud.Edit(func(g *fakeaws.Element) { g.At("Instances/member/LaunchConfigurationName").Text = "old" })
		expectLater(a, "it comes from the launch configuration old, which its group no longer uses")
	})
}
