package hetzner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const (
	// mostLaunchers is how many servers are asked for at a time.
	mostLaunchers = 5
	// The pause between attempts doubles, so that they span about two minutes.
	mostAttempts = 7
	firstRetry   = 2 * time.Second
)

// startLaunchers is called under the lock, with the number of new launches.
func (p *Provider) startLaunchers(wanted int) {
	for range min(wanted, mostLaunchers-p.launchers) {
		p.launchers++
		p.running.Go(func() {
			for pool, l := p.nextLaunch(); l != nil; pool, l = p.nextLaunch() {
				p.launch(p.background, pool, l)
			}
		})
	}
}

// nextLaunch takes from the pool with the shortest queue, so that a large order does not hold up a small one.
// It returns nil, and counts the launcher out, when there is nothing left to do.
func (p *Provider) nextLaunch() (chosen *pool, next *launch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var shortest []*launch
	for _, pool := range p.pools {
		if queue := p.ready(pool); len(queue) > 0 && (chosen == nil || len(queue) < len(shortest)) {
			chosen, shortest = pool, queue
		}
	}
	if chosen == nil || p.background.Err() != nil {
		p.launchers--
		return nil, nil
	}
	shortest[0].sent = true
	return chosen, shortest[0]
}

// launch asks for a server until Hetzner has made or refused it. The name makes a repeat harmless.
func (p *Provider) launch(ctx context.Context, pool *pool, l *launch) {
	result, err := p.create(ctx, pool, l, false)
	for attempt := 1; err != nil && !final(err) && !errors.Is(err, errListed) && attempt < mostAttempts; attempt++ {
		select {
		case <-time.After(firstRetry << (attempt - 1)):
		case <-ctx.Done():
			return
		}
		result, err = p.create(ctx, pool, l, true)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Other launches may have waited for this one's answer.
	defer p.startLaunchers(mostLaunchers)
	defer p.answered.Broadcast()
	switch {
	case errors.Is(err, errListed), err != nil && l.server != nil:
	case final(err) && pool.hasCatalogue():
		p.log.Info("a server was refused", "pool", pool.Name, "server", l.name, "error", err)
		// It queues again, for the next of its choices.
		p.refusals.add(pool, l.offering, err, time.Now())
		l.sent, l.spent = false, append(l.spent, l.offering.id)
	case err != nil:
		p.log.Warn("a server could not be created", "pool", pool.Name, "server", l.name, "error", err)
		// Those in the queue would only spend requests on the same answer.
		for _, failed := range append(pool.unsent(), l) {
			failed.fail(err)
		}
	default:
		p.log.Info("a server was created", "pool", pool.Name, "server", l.name, "id", result.Server.ID)
		l.server, l.accepted = result.Server, time.Now()
		for _, action := range append(result.NextActions, result.Action) {
			if action != nil {
				l.actions = append(l.actions, action.ID)
			}
		}
	}
}

// fail ends a launch that Hetzner had accepted. It is called under the lock.
func (p *Provider) fail(pool *pool, l *launch, err error) {
	l.fail(err)
	if final(err) && pool.hasCatalogue() && l.offering != nil {
		p.refusals.add(pool, l.offering, err, time.Now())
	}
}

// errListed ends a launch whose server a list has shown meanwhile. Were it sent again after a deletion, the server would come back.
var errListed = errors.New("the server has been listed")

func (p *Provider) create(ctx context.Context, pool *pool, l *launch, repeat bool) (hcloud.ServerCreateResult, error) {
	p.mu.Lock()
	options, wanted := pool.recipe.create, l.server == nil && slices.Contains(pool.launches, l)
	o := l.offering
	options.Name, options.ServerType, options.Image, options.Location = l.name, o.serverType, o.image, &hcloud.Location{Name: o.location.Name}
	p.mu.Unlock()
	if !wanted {
		return hcloud.ServerCreateResult{}, errListed
	}
	doing := fmt.Sprintf("create a %s in %s", o.serverType.Name, o.location.Name)
	result, _, err := p.api.Server.Create(ctx, options)
	if err == nil && result.Server.ID == 0 {
		err = errors.New("the reply names no server")
	}
	taken, answer := hcloud.IsError(err, hcloud.ErrorCodeUniquenessError), classify(doing, err)
	// An attempt whose reply was lost may itself have used up the stock or the limit.
	if !taken && (!repeat || !final(answer)) {
		return result, answer
	}
	holder, _, err := p.api.Server.GetByName(ctx, options.Name)
	if err != nil {
		return result, classify(doing, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case holder != nil && pool.owns(holder):
		return hcloud.ServerCreateResult{Server: holder}, nil
	case !taken:
		return result, answer
	case holder != nil:
		l.name = pool.nextName(time.Now())
	}
	return result, fmt.Errorf("%w: %s: the name %s is taken", cloudprovider.ErrConflict, doing, options.Name)
}
