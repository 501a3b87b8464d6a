// Package aws is the provider for Auto Scaling groups and EKS managed node groups, which it finds by
// Cluster Autoscaler's tags. It has been tested only against a stand-in for AWS.
package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/asg"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/price"
)

// Config says which groups to scale. It needs a Cluster, Tags or both.
type Config struct {
	// SDK holds the region and the credentials. Its retry settings are replaced.
	SDK sdk.Config
	// Cluster stands for the tags k8s.io/cluster-autoscaler/enabled and k8s.io/cluster-autoscaler/<Cluster>.
	Cluster string
	// Tags are further ones that a group must have. An empty value matches any.
	Tags map[string]string
	// Now defaults to time.Now, and Log to slog's default.
	Now func() time.Time
	Log *slog.Logger
}

// Provider scales the groups of one cluster in one region.
type Provider struct {
	groups *asg.Groups
}

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// New checks the config, and calls nothing.
func New(config Config) (*Provider, error) {
	tags := map[string]string{}
	if config.Cluster != "" {
		tags[asg.EnabledTag], tags[asg.TagPrefix+config.Cluster] = "", ""
	}
	maps.Copy(tags, config.Tags)
	_, enabled := tags[asg.EnabledTag]
	switch {
	case len(tags) == 0 || len(tags) == 1 && enabled:
		// Another cluster's instances would look as if they had never registered, and be terminated.
		return nil, errors.New("name the cluster, or give a tag that only its groups have")
	case config.SDK.Region == "":
		return nil, errors.New("no region is set: set AWS_REGION")
	case !regionName.MatchString(config.SDK.Region):
		return nil, fmt.Errorf("AWS_REGION: %q is not a region such as eu-west-1", config.SDK.Region)
	case config.SDK.Credentials == nil:
		return nil, errors.New("no source of credentials is set")
	}
	now, log, shared := config.Now, cmp.Or(config.Log, slog.Default()), config.SDK
	if now == nil {
		now = time.Now
	}
	shared.Credentials, shared.Retryer, shared.RetryMaxAttempts = failure.Marking(shared.Credentials), newRetryer, 0
	compute := ec2.NewFromConfig(shared)
	return &Provider{groups: asg.New(asg.Config{
		SDK: shared, Tags: tags, Machines: machine.NewFacts(compute, now), Prices: price.New(shared, compute, now, log), Now: now, Log: log,
	})}, nil
}

// newRetryer bridges one mishap within a call's deadline. Longer pauses are the backend's, which needs to see the error for that.
func newRetryer() sdk.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff, o.RateLimiter = 2, time.Second, ratelimit.None
	})
}

// NodeGroups implements cloudprovider.Provider.
func (p *Provider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	return p.groups.NodeGroups(ctx)
}

// Resize implements cloudprovider.Provider. A launch that then fails shows as a failed instance.
func (p *Provider) Resize(ctx context.Context, group string, from, to int) error {
	return p.groups.Resize(ctx, group, from, to)
}

// Delete implements cloudprovider.Provider. In a group that spans zones, it first suspends AZRebalance.
func (p *Provider) Delete(ctx context.Context, group, instance string) error {
	return p.groups.Delete(ctx, group, instance)
}

// Check tries each permission and setting, and changes nothing.
func (p *Provider) Check(ctx context.Context, report func(subject string, err error)) {
	p.groups.Check(ctx, report)
}
