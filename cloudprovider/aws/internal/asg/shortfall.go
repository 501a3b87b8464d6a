package asg

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

const (
	// lookBack is how far back failures count for a shortfall that this process did not order.
	lookBack = 5 * time.Minute
	// otherZonesWait is how long a group that spans zones gets to try its other zones after a failure.
	otherZonesWait = 90 * time.Second
	// launchWait is how long a launch that has not ended, or whose instance is not listed, may still bring one.
	launchWait = 10 * time.Minute
)

// shortfall is the capacity that a group desires and lacks. A launch that fails leaves no instance,
// so each missing one gets a stand-in that carries the failure, and whose deletion cancels it.
type shortfall struct {
	// since is when, by AWS's clock, the capacity was last raised. Earlier failures say nothing of it.
	since time.Time
	// reviewed is when the activities were last read, and failing since when they have shown a failure.
	reviewed, failing time.Time
	failure           error
	// standIns are IDs that are never used again.
	standIns []string
}

func (g *Groups) reviewShortfall(ctx context.Context, v *view) {
	s, missing, now := &v.state.shortfall, max(v.desired-v.live, 0), g.Now()
	s.standIns = s.standIns[:min(len(s.standIns), missing)]
	if missing == 0 {
		s.failing = time.Time{}
	}
	if len(s.standIns) == missing || v.lagging || now.Sub(s.reviewed) < recent {
		return
	}
	s.reviewed = now
	launches, err := g.readLaunches(ctx, v)
	if err != nil {
		// The backend's timeout still ends the order.
		g.Log.Warn("failed launches cannot be seen", "group", v.ID, "error", err)
		return
	}
	if launches.failure == nil || launches.underWay {
		return
	}
	if s.failing.IsZero() {
		s.failing = now
	}
	if len(v.design.zones) > 1 && now.Sub(s.failing) < otherZonesWait {
		return
	}
	s.failure = launches.failure
	for len(s.standIns) < missing {
		s.standIns = append(s.standIns, "unlaunched-"+strings.ToLower(rand.Text()))
	}
}

// launches is what a group's recent activities say.
type launches struct {
	// failure is the latest that bears on the shortfall.
	failure error
	// underWay is set if an instance may come, or has come, that the reading lacks.
	underWay bool
}

var instanceID = regexp.MustCompile(`\bi-[0-9a-f]+\b`)

// readActivities returns at least those of the last launchWait, newest first. AWS lists those in progress first, and then the newest.
func (g *Groups) readActivities(ctx context.Context, v *view) (all []types.Activity, _ error) {
	const action = "autoscaling:DescribeScalingActivities"
	old := func(a types.Activity) bool {
		return a.EndTime != nil && v.reading.at.Sub(aws.ToTime(a.StartTime)) >= launchWait
	}
	pages := autoscaling.NewDescribeScalingActivitiesPaginator(g.api, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &v.ID})
	for pages.HasMorePages() && !slices.ContainsFunc(all, old) {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, failure.Of(action, err)
		}
		if page.Activities == nil {
			return nil, errors.New(action + ": the reply has no list of activities")
		}
		all = append(all, page.Activities...)
	}
	slices.SortStableFunc(all, func(a, b types.Activity) int { return aws.ToTime(b.StartTime).Compare(aws.ToTime(a.StartTime)) })
	return all, nil
}

func (g *Groups) readLaunches(ctx context.Context, v *view) (found launches, _ error) {
	activities, err := g.readActivities(ctx, v)
	if err != nil {
		return found, err
	}
	since := v.reading.at.Add(-lookBack)
	if v.state.since.After(since) {
		since = v.state.since
	}
	accounted := map[string]bool{}
	for _, instance := range v.reading.Instances {
		accounted[aws.ToString(instance.InstanceId)] = true
	}
	for _, activity := range activities {
		description, began := aws.ToString(activity.Description), aws.ToTime(activity.StartTime)
		id := instanceID.FindString(description)
		switch {
		case !strings.HasPrefix(description, "Launching") || strings.Contains(description, "into warm pool"):
			// An instance that was terminated or detached after its launch is rightly missing.
			accounted[id] = true
		case activity.StatusCode == types.ScalingActivityStatusCodeFailed || activity.StatusCode == types.ScalingActivityStatusCodeCancelled:
			if found.failure == nil && !began.Before(since) {
				found.failure = failure.OfLaunch(cmp.Or(aws.ToString(activity.StatusMessage), description))
			}
		case v.reading.at.Sub(began) >= launchWait:
		case id == "" && activity.StatusCode != types.ScalingActivityStatusCodeSuccessful, id != "" && !accounted[id]:
			found.underWay = true
		}
	}
	return found, nil
}
