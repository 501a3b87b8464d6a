// Package asg scales Auto Scaling groups, those of EKS managed node groups included, without letting AWS pick a victim.
package asg

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/cache"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/price"
)

const (
	// recent is how long a read serves lists. Writes always read anew.
	recent = 2 * time.Second
	// mostAtOnce is how many groups are described at a time.
	mostAtOnce = 8
	// allGroups is the ID that shows a failed list while no group is known.
	allGroups = "*"
)

// Config says which groups to scale, and where to learn of their machines.
type Config struct {
	SDK aws.Config
	// Tags are those that a group must all have. An empty value matches any.
	Tags map[string]string
	// BesidePools makes it no mistake if no group has them, and turns a failed list into an error on each group.
	BesidePools bool
	Compute     *ec2.Client
	Machines    machine.Facts
	Prices      price.Prices
	Now         func() time.Time
	Log         *slog.Logger
}

// Groups is a cloudprovider.Provider.
type Groups struct {
	Config
	api            *autoscaling.Client
	managed        *eks.Client
	configurations *cache.Cache[string, machine.Launch]
	nodegroups     *cache.Cache[nodegroupName, nodegroup]
	// images holds the image of each instance of a group, by their IDs.
	images *cache.Cache[string, map[string]string]
	// events orders reads and writes.
	events atomic.Int64

	listing sync.Mutex
	listed  []reading
	expires time.Time

	mu     sync.Mutex
	states map[string]*state
}

// reading is a group as one request showed it.
type reading struct {
	types.AutoScalingGroup
	name string
	tags map[string]string
	// event and asked are when the request was made. at is AWS's own time, to compare with that of activities.
	event     int64
	asked, at time.Time
}

func New(config Config) *Groups {
	g := &Groups{Config: config, api: autoscaling.NewFromConfig(config.SDK), managed: eks.NewFromConfig(config.SDK), states: map[string]*state{}}
	g.configurations = cache.New(time.Hour, config.Now, g.readConfiguration)
	g.images = cache.New(5*time.Minute, config.Now, g.readImages)
	g.nodegroups = cache.New(time.Minute, config.Now, g.readNodegroup)
	return g
}

func (g *Groups) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	readings, err := g.list(ctx)
	switch {
	case err != nil && g.BesidePools:
		return g.unreadable(err), nil
	case err != nil:
		return nil, err
	}
	pricing, cancel := context.WithTimeout(ctx, price.Wait)
	defer cancel()
	groups := make([]cloudprovider.NodeGroup, len(readings))
	var work errgroup.Group
	work.SetLimit(mostAtOnce)
	for i, r := range readings {
		work.Go(func() error {
			v, err := g.observe(ctx, r)
			if err != nil {
				groups[i] = cloudprovider.NodeGroup{ID: r.name, Err: err}
				return nil
			}
			groups[i] = v.NodeGroup
			groups[i].HourlyPrice, _ = g.price(pricing, v.design)
			return nil
		})
	}
	return groups, work.Wait()
}

// unreadable puts the error of a list on the groups of the last whole one, so that none passes for removed.
func (g *Groups) unreadable(err error) (groups []cloudprovider.NodeGroup) {
	g.listing.Lock()
	defer g.listing.Unlock()
	if len(g.listed) == 0 {
		return []cloudprovider.NodeGroup{{ID: allGroups, Err: err}}
	}
	for _, r := range g.listed {
		groups = append(groups, cloudprovider.NodeGroup{ID: r.name, Err: err})
	}
	return groups
}

// observe brings what is remembered of a group up to date.
func (g *Groups) observe(ctx context.Context, r reading) (v *view, err error) {
	s, err := g.lock(ctx, r.name)
	if err != nil {
		return nil, err
	}
	defer s.unlock()
	if r.event < s.event {
		if r, err = g.readOne(ctx, r.name); err != nil {
			return nil, err
		}
	}
	if v, err = g.view(ctx, r, s); err != nil {
		return nil, err
	}
	g.releaseProtection(ctx, v)
	g.markDrift(ctx, v)
	return v, nil
}

func (g *Groups) list(ctx context.Context) ([]reading, error) {
	g.listing.Lock()
	defer g.listing.Unlock()
	if g.Now().Before(g.expires) {
		return g.listed, nil
	}
	request := &autoscaling.DescribeAutoScalingGroupsInput{}
	var wanted []string
	for _, key := range slices.Sorted(maps.Keys(g.Tags)) {
		filter := types.Filter{Name: new("tag-key"), Values: []string{key}}
		if value := g.Tags[key]; value != "" {
			filter, key = types.Filter{Name: new("tag:" + key), Values: []string{value}}, key+"="+value
		}
		request.Filters, wanted = append(request.Filters, filter), append(wanted, key)
	}
	readings, err := g.read(ctx, request)
	switch {
	case err != nil:
		return nil, err
	case len(readings) == 0 && !g.BesidePools:
		return nil, failure.Misconfigured("no Auto Scaling group in %s has the tags %s", g.SDK.Region, strings.Join(wanted, " and "))
	}
	g.listed, g.expires = readings, g.Now().Add(recent)
	return readings, nil
}

func (g *Groups) readOne(ctx context.Context, name string) (reading, error) {
	readings, err := g.read(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	if err != nil && !errors.Is(err, cloudprovider.ErrRefused) {
		return reading{}, err
	}
	if len(readings) != 1 || readings[0].name != name {
		return reading{}, fmt.Errorf("%w: no Auto Scaling group %q has the cluster's tags", cloudprovider.ErrNotFound, name)
	}
	return readings[0], nil
}

// read returns the groups on every page that have the cluster's tags, or fails.
func (g *Groups) read(ctx context.Context, request *autoscaling.DescribeAutoScalingGroupsInput) (readings []reading, _ error) {
	const action = "autoscaling:DescribeAutoScalingGroups"
	request.MaxRecords = new(int32(100))
	event, asked := g.events.Add(1), g.Now()
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(g.api, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, failure.Of(action, err)
		}
		if page.AutoScalingGroups == nil {
			return nil, errors.New(action + ": the reply has no list of groups")
		}
		at, dated := middleware.GetServerTime(page.ResultMetadata)
		if !dated {
			at = g.Now()
		}
		for _, group := range page.AutoScalingGroups {
			r := reading{AutoScalingGroup: group, name: aws.ToString(group.AutoScalingGroupName), tags: map[string]string{}, event: event, asked: asked, at: at}
			for _, tag := range group.Tags {
				r.tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			if g.owns(r) {
				readings = append(readings, r)
			}
		}
	}
	return readings, nil
}

func (g *Groups) owns(r reading) bool {
	for key, want := range g.Tags {
		if value, tagged := r.tags[key]; !tagged || want != "" && value != want {
			return false
		}
	}
	return true
}
