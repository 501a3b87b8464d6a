// Package fleet runs pools: groups that offer a catalogue, launch through EC2 Fleet, and consist of the instances that have their tags.
package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/cache"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/price"
)

// Spec is a pool's settings, checked and with their defaults.
type Spec struct {
	Name                   string
	Template               machine.TemplateVersion
	Subnets                []string
	SubnetTags             map[string]string
	MinSize, MaxSize       int
	CapacityTypes, Include []string
	Selector               labels.Selector
	// Node is what the user says of every node.
	Node cloudprovider.NodeTemplate
}

// Config says which pools there are, and where to learn of their machines.
type Config struct {
	API      *ec2.Client
	Cluster  string
	Specs    []Spec
	Machines machine.Facts
	Prices   price.Prices
	Now      func() time.Time
}

// Pools are one cluster's.
type Pools struct {
	Config
	pools     map[string]*pool
	instances *instances

	region       *cache.Cache[struct{}, *region]
	reservations *cache.Cache[struct{}, []types.CapacityReservation]
	images       *cache.Cache[string, *types.Image]
	// subnets is keyed by pool.
	subnets *cache.Cache[string, subnets]
}

// pool is what is remembered of one between calls. A restart may lose all of it.
type pool struct {
	Spec
	// turn is held for the length of a write.
	turn chan struct{}

	mu        sync.Mutex
	catalogue *catalogue
	// shortages holds those that launches have met, by their scope.
	shortages map[string]cloudprovider.Shortage
	// full says when a launch last found each subnet without an address.
	full map[string]time.Time
}

func New(config Config) *Pools {
	ps := &Pools{Config: config, pools: map[string]*pool{}, instances: newInstances(config.API, config.Cluster, config.Now)}
	for _, spec := range config.Specs {
		ps.pools[spec.Name] = &pool{Spec: spec, turn: make(chan struct{}, 1), shortages: map[string]cloudprovider.Shortage{}, full: map[string]time.Time{}}
	}
	ps.region = cache.New(12*time.Hour, config.Now, ps.readRegion)
	ps.reservations = cache.New(time.Minute, config.Now, ps.readReservations)
	ps.images = cache.New(time.Hour, config.Now, ps.readImage)
	ps.subnets = cache.New(30*time.Second, config.Now, ps.readSubnets)
	return ps
}

// Has tells whether a pool has that name.
func (ps *Pools) Has(name string) bool { return ps.pools[name] != nil }

// Holds tells whether the last list had the instance.
func (ps *Pools) Holds(providerID string) bool {
	_, known := ps.instances.find(providerID)
	return known
}

// NodeGroups fails pool by pool. EC2's list fails while any zone is impaired, which need not stop other groups.
func (ps *Pools) NodeGroups(ctx context.Context) []cloudprovider.NodeGroup {
	groups := make([]cloudprovider.NodeGroup, len(ps.Specs))
	byPool, read, err := ps.instances.list(ctx)
	if err != nil {
		for i, spec := range ps.Specs {
			groups[i] = cloudprovider.NodeGroup{ID: spec.Name, Err: err}
		}
		return groups
	}
	var work sync.WaitGroup
	for i, spec := range ps.Specs {
		work.Go(func() {
			v, err := ps.view(ctx, ps.pools[spec.Name], byPool[spec.Name])
			if err != nil {
				groups[i] = cloudprovider.NodeGroup{ID: spec.Name, Err: err}
				return
			}
			if v.awaitsPrices {
				v.Hold = &cloudprovider.Hold{Message: "its prices are being read"}
			}
			v.Read = read
			groups[i] = v.NodeGroup
		})
	}
	work.Wait()
	return slices.Concat(groups, ps.abandoned(byPool, read))
}

// abandoned shows the instances of pools that the settings no longer have, so that they are not forgotten.
// They are held, since the cause may be a mistyped name.
func (ps *Pools) abandoned(byPool map[string][]instance, read time.Time) (groups []cloudprovider.NodeGroup) {
	for _, name := range slices.Sorted(maps.Keys(byPool)) {
		if ps.Has(name) {
			continue
		}
		group := cloudprovider.NodeGroup{ID: name, Read: read, Hold: &cloudprovider.Hold{
			Message: fmt.Sprintf("instances are tagged %s=%s, and there is no such pool; add it again, or terminate them", poolTag, name),
		}}
		addInstances(&group, byPool[name], nil)
		group.MaxSize = group.TargetSize
		if group.TargetSize > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// view is a pool in the contract's terms, and what it takes to launch into it.
type view struct {
	cloudprovider.NodeGroup
	design
	members   []instance
	catalogue *catalogue
	// roomy holds the subnets to launch into, by zone.
	roomy map[string][]subnet
}

func (ps *Pools) view(ctx context.Context, p *pool, members []instance) (*view, error) {
	d, err := ps.design(ctx, p)
	if err != nil {
		return nil, err
	}
	v := &view{design: d, members: members, NodeGroup: cloudprovider.NodeGroup{ID: p.Name, MinSize: p.MinSize, MaxSize: p.MaxSize, Template: d.template}}
	addInstances(&v.NodeGroup, members, &d.launch)
	p.mu.Lock()
	defer p.mu.Unlock()
	if v.catalogue, err = p.offer(d, members); err != nil {
		return nil, err
	}
	v.Catalogue = v.catalogue.Catalogue
	v.roomy = d.subnets.roomy(p.full, ps.Now())
	v.Shortages = p.currentShortages(v, ps.Now())
	return v, nil
}

// addInstances sets the target too. Nothing is ever on order: a fleet has launched all that it will when it answers.
func addInstances(group *cloudprovider.NodeGroup, members []instance, launch *machine.Launch) {
	for _, member := range members {
		if member.gone {
			continue
		}
		shown := cloudprovider.Instance{ID: member.providerID(), State: member.state, Created: member.created}
		if launch != nil {
			shown.Offering, shown.Drift = member.offering.id(), launch.Drift(member.template, member.version, member.image)
		}
		group.Instances = append(group.Instances, shown)
		if member.live() {
			group.TargetSize++
		}
	}
}

// write runs do in the pool's turn.
func (ps *Pools) write(ctx context.Context, name string, do func(*pool, *view) error) error {
	p := ps.pools[name]
	if p == nil {
		return fmt.Errorf("%w: there is no pool %q", cloudprovider.ErrNotFound, name)
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return fmt.Errorf("another write to pool %q has not ended: %w", name, ctx.Err())
	}
	byPool, _, err := ps.instances.list(ctx)
	if err != nil {
		return failure.Unwritten(err)
	}
	v, err := ps.view(ctx, p, byPool[name])
	if err != nil {
		return failure.Unwritten(err)
	}
	return do(p, v)
}

// Resize never has anything to write: a pool grows by Launch, and has no capacity without an instance.
func (ps *Pools) Resize(ctx context.Context, name string, from, to int) error {
	return ps.write(ctx, name, func(_ *pool, v *view) error {
		if needed, err := v.CheckResize(from, to); !needed {
			return err
		}
		return fmt.Errorf("%w: pool %q grows only by a launch", cloudprovider.ErrRefused, name)
	})
}

func (ps *Pools) Delete(ctx context.Context, name, providerID string) error {
	return ps.write(ctx, name, func(_ *pool, v *view) error {
		// The list may be old, or may lack a new instance, and only a tag says whose one is.
		target, exists, err := ps.instances.lookUp(ctx, providerID)
		switch {
		case err != nil:
			return failure.Unwritten(err)
		case !exists || !target.live():
			return nil
		case target.pool != name:
			return fmt.Errorf("%w: instance %s is not in pool %q", cloudprovider.ErrRefused, providerID, name)
		case !slices.ContainsFunc(v.members, func(member instance) bool { return member.id == target.id }):
			addInstances(&v.NodeGroup, []instance{target}, nil)
		}
		if needed, err := v.CheckDelete(providerID); !needed {
			return err
		}
		return ps.instances.terminate(ctx, target.id)
	})
}
