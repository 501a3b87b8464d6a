// Package sim is a cloud in memory, for trying Plimsoll and for tests. It starts no machines and no
// goroutines: an instance's state follows from the clock.
package sim

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// Config describes the simulated cloud. The zero value is ready to use.
type Config struct {
	// Groups defaults to DefaultGroups.
	Groups []Group
	// Now defaults to time.Now.
	Now func() time.Time
}

// Provider is the simulated cloud.
type Provider struct {
	now func() time.Time

	mu     sync.Mutex
	groups []*group
}

// New returns a cloud whose initial instances are running.
func New(config Config) *Provider {
	if config.Groups == nil {
		config.Groups = DefaultGroups()
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	p := &Provider{now: config.Now}
	for _, spec := range config.Groups {
		p.groups = append(p.groups, newGroup(spec, p.now()))
	}
	return p
}

// SetFaults replaces a group's faults. Instances that exist keep the fate they were ordered with.
func (p *Provider) SetFaults(groupID string, faults Faults) error {
	return p.editGroup(groupID, func(g *group) { g.Faults = faults })
}

func (p *Provider) editGroup(groupID string, change func(*group)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.find(groupID)
	if err == nil {
		change(g)
	}
	return err
}

// GiveNotice has an instance listed with a notice. The instance runs on until it is deleted.
func (p *Provider) GiveNotice(groupID, instanceID string, notice cloudprovider.Notice) error {
	return p.editInstance(groupID, instanceID, func(i *instance) { i.notice = &notice })
}

// SetDrift has an instance listed as drifted, or with an empty text as up to date.
func (p *Provider) SetDrift(groupID, instanceID, drift string) error {
	return p.editInstance(groupID, instanceID, func(i *instance) { i.drift = drift })
}

func (p *Provider) editInstance(groupID, instanceID string, change func(*instance)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.find(groupID)
	if err != nil {
		return err
	}
	found := g.live(instanceID)
	if found == nil {
		return fmt.Errorf("%w: no instance %q", cloudprovider.ErrNotFound, instanceID)
	}
	change(found)
	return nil
}

// Actual returns the groups as they are, whatever the faults hide from NodeGroups.
// A simulated kubelet should register a Node for each running instance.
func (p *Provider) Actual() []cloudprovider.NodeGroup {
	return p.list((*group).actual)
}

// NodeGroups implements cloudprovider.Provider.
func (p *Provider) NodeGroups(context.Context) ([]cloudprovider.NodeGroup, error) {
	return p.list((*group).reported), nil
}

// Resize implements cloudprovider.Provider.
func (p *Provider) Resize(ctx context.Context, groupID string, from, to int) error {
	return p.write(ctx, groupID, func(g *group, now time.Time) error { return g.resize(from, to, now) })
}

// Delete implements cloudprovider.Provider.
func (p *Provider) Delete(ctx context.Context, groupID, instance string) error {
	return p.write(ctx, groupID, func(g *group, now time.Time) error {
		for _, other := range p.groups {
			if other != g && other.live(instance) != nil {
				return fmt.Errorf("%w: instance %q belongs to group %q", cloudprovider.ErrRefused, instance, other.ID)
			}
		}
		return g.delete(instance, now)
	})
}

func (p *Provider) list(view func(*group, time.Time) cloudprovider.NodeGroup) []cloudprovider.NodeGroup {
	p.mu.Lock()
	defer p.mu.Unlock()
	groups := make([]cloudprovider.NodeGroup, len(p.groups))
	for i, g := range p.groups {
		groups[i] = view(g, p.now())
	}
	return groups
}

func (p *Provider) write(ctx context.Context, groupID string, change func(*group, time.Time) error) error {
	p.mu.Lock()
	g, err := p.find(groupID)
	timesOut := err == nil && g.Faults.TimesOut
	if err == nil && !timesOut {
		err = g.write(p.now(), change)
	}
	p.mu.Unlock()
	if timesOut {
		<-ctx.Done()
		return fmt.Errorf("%w: %w", cloudprovider.ErrOutcomeUnknown, ctx.Err())
	}
	return err
}

func (p *Provider) find(groupID string) (*group, error) {
	if i := slices.IndexFunc(p.groups, func(g *group) bool { return g.ID == groupID }); i >= 0 {
		return p.groups[i], nil
	}
	return nil, fmt.Errorf("%w: no group %q", cloudprovider.ErrNotFound, groupID)
}
