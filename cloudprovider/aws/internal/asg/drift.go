package asg

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/paging"
)

func (g *Groups) markDrift(ctx context.Context, v *view) {
	// Without the images, versions are still compared. Check says why there are none.
	images, _ := g.imagesOf(ctx, v)
	seen, drifts := map[string]time.Time{}, map[string]string{}
	for _, instance := range v.reading.Instances {
		id := aws.ToString(instance.InstanceId)
		seen[id] = cmp.Or(v.state.seen[id], v.reading.asked)
		drifts[providerID(instance)] = drift(v, instance, images[id], seen[id])
	}
	v.state.seen = seen
	for i := range v.Instances {
		v.Instances[i].Drift = drifts[v.Instances[i].ID]
	}
}

// drift is empty if any of the group's launch templates could have given the instance.
func drift(v *view, instance types.Instance, image string, seen time.Time) (difference string) {
	current := aws.ToString(v.reading.LaunchConfigurationName)
	if from := aws.ToString(instance.LaunchConfigurationName); from != "" && from != current {
		return "it comes from the launch configuration " + from + ", which its group no longer uses"
	}
	from := machine.OrZero(instance.LaunchTemplate)
	for _, m := range v.design.machines {
		found := m.Launch.Drift(aws.ToString(from.LaunchTemplateId), aws.ToString(from.Version), image)
		// What was read before the instance came may be the one that is out of date.
		if found == "" || !m.Launch.Read.IsZero() && m.Launch.Read.Before(seen) {
			return ""
		}
		if difference == "" || m.Launch.TemplateID == aws.ToString(from.LaunchTemplateId) {
			difference = found
		}
	}
	return difference
}

// imagesOf asks only where a parameter names the image. Any other changes with the launch template's version.
func (g *Groups) imagesOf(ctx context.Context, v *view) (map[string]string, error) {
	at := slices.IndexFunc(v.design.machines, func(m machine.Machine) bool { return m.Launch.Parameter != "" })
	if at < 0 {
		return nil, nil
	}
	if err := v.design.machines[at].Launch.Unresolved; err != nil {
		return nil, err
	}
	return g.images.Get(ctx, v.ID)
}

func (g *Groups) readImages(ctx context.Context, group string) (map[string]string, error) {
	instances, err := paging.Instances(ctx, g.Compute, paging.Filter("tag:aws:autoscaling:groupName", group))
	images := map[string]string{}
	for _, instance := range instances {
		images[aws.ToString(instance.InstanceId)] = aws.ToString(instance.ImageId)
	}
	return images, err
}
