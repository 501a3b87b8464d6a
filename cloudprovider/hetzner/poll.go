package hetzner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const (
	// actionsPerRequest is as many as the SDK itself asks for.
	actionsPerRequest = 25
	// Recipes are made again to pick up a new snapshot or price, and sooner while one is broken.
	recipeLife, brokenRecipeLife = 15 * time.Minute, time.Minute
	// catalogueLife is shorter, since a catalogue says what is in stock.
	catalogueLife = 5 * time.Minute
)

// poll keeps the pools up to date until the context ends.
func (p *Provider) poll(ctx context.Context) {
	recipesDue := p.makeRecipes(ctx)
	requests, polled := p.look(ctx), time.Now()
	close(p.read)
	for {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
		// A recipe's network decides which servers are the pool's, so a look follows it.
		remake := time.Now().After(recipesDue)
		if remake {
			recipesDue = p.makeRecipes(ctx)
		}
		if remake || time.Since(polled) >= p.meter.pause(requests, p.busy()) {
			requests, polled = p.look(ctx), time.Now()
		}
	}
}

func (p *Provider) busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A list that failed by mishap keeps every pool unreadable until the next.
	mishap := p.unlisted != nil && !final(p.unlisted) && !errors.Is(p.unlisted, cloudprovider.ErrThrottled)
	return mishap || slices.ContainsFunc(p.pools, func(pool *pool) bool { return pool.busy(time.Now()) })
}

// makeRecipes returns when it is due again. An outage leaves a good recipe in use.
func (p *Provider) makeRecipes(ctx context.Context) time.Time {
	names, life := newResolver(p.api, p.config), recipeLife
	for _, pool := range p.pools {
		recipe, err := names.recipe(ctx, pool.Pool)
		if pool.hasCatalogue() {
			life = min(life, catalogueLife)
		}
		p.mu.Lock()
		switch {
		case err == nil:
			pool.recipe, pool.broken = recipe, nil
		case pool.recipe == nil || errors.Is(err, cloudprovider.ErrMisconfigured):
			pool.broken = err
		}
		if pool.broken != nil {
			life = brokenRecipeLife
		}
		p.mu.Unlock()
	}
	return time.Now().Add(max(life, time.Duration(len(names.answers))*idlePause))
}

// look reads the launches' actions and then the servers, and returns how many requests that took.
func (p *Provider) look(ctx context.Context) int {
	requests := p.followActions(ctx)
	began := time.Now()
	servers, lists, err := p.listServers(ctx, p.knownServers())
	p.mu.Lock()
	if p.unlisted = err; err == nil {
		p.listed = began
		for _, pool := range p.pools {
			pool.absorb(servers, began)
		}
	}
	p.mu.Unlock()
	if err == nil {
		requests += p.startServers(ctx)
	}
	return requests + lists
}

func (p *Provider) knownServers() (ids []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pool := range p.pools {
		for id, server := range pool.servers {
			if pool.state(server, time.Now()) != cloudprovider.InstanceDeleting {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// followActions finds the servers that Hetzner accepted and then failed to make.
// It watches the oldest only, which bounds its cost, and the others get their turn as those end.
func (p *Provider) followActions(ctx context.Context) (requests int) {
	var ids []int64
	owners, pools := map[int64]*launch{}, map[*launch]*pool{}
	p.mu.Lock()
	for _, pool := range p.pools {
		for _, l := range pool.launches {
			pools[l] = pool
			for _, id := range l.actions {
				ids, owners[id] = append(ids, id), l
			}
		}
	}
	p.mu.Unlock()
	slices.Sort(ids)
	for chunk := range slices.Chunk(ids[:min(len(ids), 4*actionsPerRequest)], actionsPerRequest) {
		requests++
		actions, _, err := p.api.Action.List(ctx, hcloud.ActionListOpts{ID: chunk})
		if err != nil {
			p.log.Warn("the progress of new servers cannot be read", "error", classify("list actions", err))
			break
		}
		p.mu.Lock()
		for _, action := range actions {
			switch l := owners[action.ID]; {
			case l == nil || l.failure != nil:
			case action.Error() != nil:
				p.fail(pools[l], l, classify(action.Command, action.Error()))
			case action.Status == hcloud.ActionStatusSuccess:
				l.actions = slices.DeleteFunc(l.actions, func(id int64) bool { return id == action.ID })
			}
		}
		p.mu.Unlock()
	}
	return requests
}

// listServers reads every server that is in a pool, or fails.
func (p *Provider) listServers(ctx context.Context, known []int64) (servers []*hcloud.Server, requests int, err error) {
	servers, requests, err = readPages(func(page hcloud.ListOpts) ([]*hcloud.Server, *hcloud.Response, error) {
		page.LabelSelector = poolLabel
		return p.api.Server.List(ctx, hcloud.ServerListOpts{ListOpts: page, Sort: []string{"id:asc"}})
	})
	if err != nil || requests == 1 {
		return servers, requests, classify("list servers", err)
	}
	listed := map[int64]bool{}
	for _, server := range servers {
		listed[server.ID] = true
	}
	// A deletion between two pages moves a server from the later to the earlier, so each known one that they lack is asked for.
	for _, id := range known {
		if listed[id] {
			continue
		}
		requests++
		server, _, err := p.api.Server.GetByID(ctx, id)
		if err != nil {
			return nil, requests, classify("list servers", err)
		}
		if server != nil {
			servers = append(servers, server)
		}
	}
	return servers, requests, nil
}
