// Package hetzner is the provider for Hetzner Cloud. A pool is the servers that carry one value of
// Cluster Autoscaler's label, and has one kind of server or a catalogue of them.
// It has been tested only against a fake of the API.
package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const requestTimeout = 20 * time.Second

// Provider answers from what it last read. It reads, and creates servers, in the background.
type Provider struct {
	config Config
	api    *hcloud.Client
	meter  *meter
	log    *slog.Logger

	// start begins the polling, and read is closed once the first poll has ended.
	start func()
	read  chan struct{}
	// background ends with Close.
	background context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup

	mu    sync.Mutex
	pools []*pool
	// listed is when the last whole list was begun, and unlisted why the latest failed.
	listed    time.Time
	unlisted  error
	launchers int
	refusals  refusals
	// answered is signalled whenever a launch has got its answer.
	answered *sync.Cond
}

// New checks the config, and calls nothing until the provider is used.
func New(config Config) (*Provider, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	p := &Provider{
		config: config, log: cmp.Or(config.Log, slog.Default()), read: make(chan struct{}),
		meter: &meter{next: cmp.Or(config.Transport, http.DefaultTransport)},
	}
	p.api = hcloud.NewClient(
		hcloud.WithToken(config.Token), hcloud.WithEndpoint(cmp.Or(config.Endpoint, hcloud.Endpoint)), hcloud.WithApplication("plimsoll", ""),
		hcloud.WithHTTPClient(&http.Client{Transport: p.meter, Timeout: requestTimeout}),
		// The SDK's retries would spend requests unseen, and hide a lost reply behind the refusal of its repeat.
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	)
	for _, settings := range config.Pools {
		p.pools = append(p.pools, &pool{Pool: settings, deleted: map[int64]time.Time{}, orders: map[string]*order{}})
	}
	p.answered = sync.NewCond(&p.mu)
	p.background, p.stop = context.WithCancel(context.Background())
	p.start = sync.OnceFunc(func() { p.running.Go(func() { p.poll(p.background) }) })
	return p, nil
}

// Close stops the background work. Servers that were ordered and not yet asked for are not created.
func (p *Provider) Close() error {
	p.stop()
	p.running.Wait()
	return nil
}

func (p *Provider) awaitFirstPoll(ctx context.Context) error {
	p.start()
	select {
	case <-p.read:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the servers have not been listed yet: %w", ctx.Err())
	}
}

// NodeGroups implements cloudprovider.Provider. It costs no request.
func (p *Provider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	if err := p.awaitFirstPoll(ctx); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var groups []cloudprovider.NodeGroup
	for _, pool := range p.pools {
		groups = append(groups, p.group(pool))
	}
	return groups, nil
}

func (p *Provider) group(pool *pool) cloudprovider.NodeGroup {
	if p.unlisted != nil {
		return cloudprovider.NodeGroup{ID: pool.Name, Err: p.unlisted}
	}
	group := pool.group(time.Now())
	group.Read = p.listed
	if group.Catalogue != nil {
		group.Shortages = slices.Concat(group.Shortages, p.refusals.shortages(pool, time.Now()))
	}
	return group
}

// withPool runs do under the lock, if the pool exists and can be read.
func (p *Provider) withPool(ctx context.Context, name string, do func(*pool, cloudprovider.NodeGroup) error) error {
	if err := p.awaitFirstPoll(ctx); err != nil {
		return cloudprovider.Unwritten(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.pools, func(pool *pool) bool { return pool.Name == name })
	if at < 0 {
		return fmt.Errorf("%w: there is no pool %q", cloudprovider.ErrNotFound, name)
	}
	group := p.group(p.pools[at])
	if group.Err != nil {
		return cloudprovider.Unwritten(group.Err)
	}
	return do(p.pools[at], group)
}

// Resize implements cloudprovider.Provider. A server that Hetzner then refuses shows as a failed instance.
func (p *Provider) Resize(ctx context.Context, name string, from, to int) error {
	return p.withPool(ctx, name, func(pool *pool, group cloudprovider.NodeGroup) error {
		if needed, err := group.CheckResize(from, to); !needed {
			return err
		}
		if to < from {
			unsent := pool.unsent()
			if len(unsent) < from-to {
				return fmt.Errorf("%w: pool %q has already asked for those servers", cloudprovider.ErrRefused, name)
			}
			pool.forget(unsent[len(unsent)-(from-to):]...)
			return nil
		}
		for range to - from {
			pool.launches = append(pool.launches, &launch{name: pool.nextName(time.Now()), offering: pool.recipe.offerings[0]})
		}
		p.startLaunchers(to - from)
		return nil
	})
}

// Delete implements cloudprovider.Provider.
func (p *Provider) Delete(ctx context.Context, name, instance string) error {
	number, isServer := strings.CutPrefix(instance, idPrefix)
	id, err := strconv.ParseInt(number, 10, 64)
	if !isServer || err != nil || id <= 0 {
		return p.withPool(ctx, name, func(pool *pool, _ cloudprovider.NodeGroup) error {
			pool.launches = slices.DeleteFunc(pool.launches, func(l *launch) bool { return l.failure != nil && l.instanceID() == instance })
			return nil
		})
	}
	// The list may be old, and a label that was taken off since means that the server is no longer ours.
	server, _, err := p.api.Server.GetByID(ctx, id)
	if err != nil {
		return cloudprovider.Unwritten(classify("read server "+number, err))
	}
	var owner *pool
	err = p.withPool(ctx, name, func(pool *pool, group cloudprovider.NodeGroup) error {
		owner = pool
		return checkDelete(pool, group, server)
	})
	if err != nil {
		return err
	}
	if server != nil && server.Status != hcloud.ServerStatusDeleting {
		if _, _, err := p.api.Server.DeleteWithResult(ctx, server); err != nil && !hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
			return classify("delete server "+server.Name, err)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	owner.deleted[id] = time.Now()
	if server != nil {
		p.refusals.forgetLimits()
	}
	owner.launches = slices.DeleteFunc(owner.launches, func(l *launch) bool { return l.instanceID() == instanceID(id) })
	return nil
}

// checkDelete judges a server that has just been read, which is nil if it is gone.
func checkDelete(pool *pool, group cloudprovider.NodeGroup, server *hcloud.Server) error {
	switch {
	case server == nil:
		return nil
	case !pool.owns(server):
		return fmt.Errorf("%w: server %s is not in pool %q", cloudprovider.ErrRefused, server.Name, pool.Name)
	case server.Status == hcloud.ServerStatusDeleting:
		return nil
	case !slices.ContainsFunc(group.Instances, func(i cloudprovider.Instance) bool { return i.ID == instanceID(server.ID) }):
		if _, deleted := pool.deleted[server.ID]; deleted {
			return nil
		}
		return fmt.Errorf("%w: server %s has not been listed yet", cloudprovider.ErrConflict, server.Name)
	case server.Status == hcloud.ServerStatusOff:
		// It does no work, so the minimum does not keep it.
		return nil
	}
	_, err := group.CheckDelete(instanceID(server.ID))
	return err
}
