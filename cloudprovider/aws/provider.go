// Package aws is the provider for Auto Scaling groups and EKS managed node groups, which it finds by Cluster Autoscaler's tags,
// and for pools, whose instances it launches through EC2 Fleet. It has been tested only against a stand-in for AWS.
package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/asg"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/fleet"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/notice"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/price"
)

// Config says which groups to scale. It needs a Cluster, Tags or both.
type Config struct {
	// SDK holds the region and the credentials. Its retry settings are replaced.
	SDK sdk.Config
	// Cluster stands for the tags k8s.io/cluster-autoscaler/enabled and k8s.io/cluster-autoscaler/<Cluster>.
	// Pools need it, and no other cluster in the account and region may have the same.
	Cluster string
	// Tags are further ones that an Auto Scaling group must have. An empty value matches any.
	Tags  map[string]string
	Pools []Pool
	// OnlyPools leaves all Auto Scaling groups alone.
	OnlyPools bool
	// Queue is the name or URL of an SQS queue for notices of interruption and maintenance, which nothing else may read.
	Queue string
	// Now defaults to time.Now, and Log to slog's default.
	Now func() time.Time
	Log *slog.Logger
}

// Provider scales the groups of one cluster in one region.
type Provider struct {
	// groups, pools and queue are nil where the config has none.
	groups *asg.Groups
	pools  *fleet.Pools
	queue  *notice.Queue

	watching  sync.Once
	stopWatch func()
}

var (
	regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
	// clusterName has none of the wildcards of EC2's filters, which would match another cluster's instances.
	clusterName = regexp.MustCompile(`^[\w.-]{1,100}$`)
)

// New checks the config, and calls nothing.
func New(config Config) (*Provider, error) {
	tags := map[string]string{}
	if config.Cluster != "" {
		tags[asg.EnabledTag], tags[asg.TagPrefix+config.Cluster] = "", ""
	}
	maps.Copy(tags, config.Tags)
	_, enabled := tags[asg.EnabledTag]
	specs, err := config.specs()
	switch {
	case err != nil:
		return nil, err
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
	machines, prices := machine.NewFacts(compute, now), price.New(shared, compute, now, log)
	p := &Provider{stopWatch: func() {}}
	if !config.OnlyPools {
		p.groups = asg.New(asg.Config{SDK: shared, Tags: tags, BesidePools: len(specs) > 0, Compute: compute, Machines: machines, Prices: prices, Now: now, Log: log})
	}
	if len(specs) > 0 {
		p.pools = fleet.New(fleet.Config{API: compute, Cluster: config.Cluster, Specs: specs, Machines: machines, Prices: prices, Now: now})
	}
	if config.Queue != "" {
		p.queue = notice.New(shared, config.Queue, now, log)
	}
	return p, nil
}

func (c Config) specs() (specs []fleet.Spec, _ error) {
	switch {
	case c.OnlyPools && len(c.Pools) == 0:
		return nil, errors.New("only pools are to be scaled, and there are none")
	case len(c.Pools) > 0 && !clusterName.MatchString(c.Cluster):
		return nil, fmt.Errorf("pools need the cluster's name, of letters, digits, hyphens, underscores or dots, and it is %q", c.Cluster)
	}
	for _, pool := range c.Pools {
		spec, err := pool.spec()
		if slices.ContainsFunc(specs, func(other fleet.Spec) bool { return other.Name == pool.Name }) {
			err = errors.New("name: another pool has it too")
		}
		if err != nil {
			return nil, fmt.Errorf("pool %q: %w", pool.Name, err)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// newRetryer bridges one mishap within a call's deadline. Longer pauses are the backend's, which needs to see the error for that.
func newRetryer() sdk.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff, o.RateLimiter = 2, time.Second, ratelimit.None
	})
}

// NodeGroups implements cloudprovider.Provider. The first call starts to read the queue, until Close.
func (p *Provider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	var (
		groups, pools []cloudprovider.NodeGroup
		err           error
		work          sync.WaitGroup
	)
	if p.queue != nil {
		p.watching.Do(p.watch)
	}
	if p.groups != nil {
		work.Go(func() { groups, err = p.groups.NodeGroups(ctx) })
	}
	if p.pools != nil {
		work.Go(func() { pools = p.pools.NodeGroups(ctx) })
	}
	work.Wait()
	if err != nil {
		return nil, err
	}
	for _, pool := range pools {
		if at := slices.IndexFunc(groups, func(g cloudprovider.NodeGroup) bool { return g.ID == pool.ID }); at >= 0 {
			groups[at] = cloudprovider.NodeGroup{ID: pool.ID, Err: failure.Misconfigured("a pool and an Auto Scaling group both have this name")}
		} else {
			groups = append(groups, pool)
		}
	}
	p.addNotices(groups)
	return groups, nil
}

func (p *Provider) watch() {
	ctx, cancel := context.WithCancel(context.Background())
	var loop sync.WaitGroup
	loop.Go(func() { p.queue.Watch(ctx) })
	p.stopWatch = func() { cancel(); loop.Wait() }
}

func (p *Provider) addNotices(groups []cloudprovider.NodeGroup) {
	if p.queue == nil {
		return
	}
	notices := p.queue.Notices()
	for _, group := range groups {
		for i := range group.Instances {
			group.Instances[i].Notice = notices[path.Base(group.Instances[i].ID)]
		}
	}
}

// Close stops reading the queue.
func (p *Provider) Close() error {
	p.watching.Do(func() {})
	p.stopWatch()
	return nil
}

func (p *Provider) isPool(group string) bool {
	return p.groups == nil || p.pools != nil && p.pools.Has(group)
}

// Resize implements cloudprovider.Provider. A launch that then fails shows as a failed instance.
func (p *Provider) Resize(ctx context.Context, group string, from, to int) error {
	if p.isPool(group) {
		return p.pools.Resize(ctx, group, from, to)
	}
	return p.groups.Resize(ctx, group, from, to)
}

// Launch implements cloudprovider.Launcher, for pools.
func (p *Provider) Launch(ctx context.Context, request cloudprovider.LaunchRequest) error {
	if p.pools == nil {
		return fmt.Errorf("%w: there is no pool %q", cloudprovider.ErrNotFound, request.Group)
	}
	return p.pools.Launch(ctx, request)
}

// Delete implements cloudprovider.Provider. In an Auto Scaling group that spans zones, it first suspends AZRebalance.
func (p *Provider) Delete(ctx context.Context, group, instance string) error {
	if p.isPool(group) {
		return p.pools.Delete(ctx, group, instance)
	}
	if p.pools != nil && p.pools.Holds(instance) {
		return fmt.Errorf("%w: instance %s is in a pool, not in group %q", cloudprovider.ErrRefused, instance, group)
	}
	return p.groups.Delete(ctx, group, instance)
}

// Check tries each permission and setting, and changes nothing.
func (p *Provider) Check(ctx context.Context, report func(subject string, err error)) {
	if p.groups != nil {
		p.groups.Check(ctx, report)
	}
	if p.pools != nil {
		p.pools.Check(ctx, report)
	}
	if p.queue != nil {
		p.queue.Check(ctx, report)
	}
}
