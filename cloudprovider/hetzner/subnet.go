package hetzner

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// startServers takes each new server of a pool with a subnet one step on: it is attached, and then powered on.
// The step follows from the list alone, so a restart strands none.
func (p *Provider) startServers(ctx context.Context) (failedRequests int) {
	for _, pool := range p.pools {
		p.mu.Lock()
		waiting, recipe := pool.unstarted(time.Now()), pool.recipe
		p.mu.Unlock()
		for _, server := range waiting {
			action, err := p.advance(ctx, pool.Pool, recipe.network, server)
			p.mu.Lock()
			l := pool.launchOf(server)
			switch {
			case err == nil:
				l.actions = append(l.actions, action.ID)
			case final(err):
				p.fail(pool, l, err)
			default:
				failedRequests++
				p.log.Info("a new server cannot be started yet", "server", server.Name, "error", err)
			}
			p.mu.Unlock()
		}
	}
	return failedRequests
}

func (p *Provider) advance(ctx context.Context, pool Pool, network *hcloud.Network, server *hcloud.Server) (*hcloud.Action, error) {
	if server.PrivateNetFor(network) != nil {
		action, _, err := p.api.Server.Poweron(ctx, server)
		return action, classify("power on", err)
	}
	subnet := &net.IPNet{IP: pool.Subnet.Masked().Addr().AsSlice(), Mask: net.CIDRMask(pool.Subnet.Bits(), pool.Subnet.Addr().BitLen())}
	action, _, err := p.api.Server.AttachToNetwork(ctx, server, hcloud.ServerAttachToNetworkOpts{Network: network, IPRange: subnet})
	return action, classify("attach to subnet "+pool.Subnet.String(), err)
}

// unstarted returns the new servers of our making that are off, with no action under way.
func (p *pool) unstarted(now time.Time) (waiting []*hcloud.Server) {
	if !p.Subnet.IsValid() || p.broken != nil {
		return nil
	}
	for _, server := range p.servers {
		occupied := slices.ContainsFunc(p.launches, func(l *launch) bool { return l.name == server.Name && (len(l.actions) > 0 || l.failure != nil) })
		if p.named(server.Name) && !occupied && !server.Locked && server.Status == hcloud.ServerStatusOff && p.state(server, now) == cloudprovider.InstanceCreating {
			waiting = append(waiting, server)
		}
	}
	return waiting
}

// launchOf returns a listed server's launch, and takes it up again if it had ended.
func (p *pool) launchOf(server *hcloud.Server) *launch {
	if at := slices.IndexFunc(p.launches, func(l *launch) bool { return l.server != nil && l.server.ID == server.ID }); at >= 0 {
		return p.launches[at]
	}
	l := &launch{name: server.Name, sent: true, server: server, accepted: server.Created}
	if _, deleted := p.deleted[server.ID]; !deleted {
		p.launches = append(p.launches, l)
	}
	return l
}
