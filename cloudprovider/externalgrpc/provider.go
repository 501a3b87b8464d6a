// Package externalgrpc is the provider for any server written for Cluster Autoscaler's external gRPC
// provider, from 1.30 on. That protocol resizes by deltas and promises nothing about repeats, so this
// package reads before every write, and after all but an order that succeeds.
package externalgrpc

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
)

// Config adjusts a Provider. The zero value is ready to use.
type Config struct {
	// Timeout limits each call. The default is cloudprovider.DefaultTimeout.
	Timeout time.Duration
	// RefreshInterval is how often the server is asked to refresh from its cloud, besides around writes.
	// The default is Cluster Autoscaler's 10 seconds, which servers count on for their clouds' rate limits.
	RefreshInterval time.Duration
	// ReadLag is how long the server may take to show a change. The default is cloudprovider.DefaultReadLag.
	ReadLag time.Duration
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Provider speaks to one server.
type Provider struct {
	conn   grpc.ClientConnInterface
	config Config
	// turns keeps each Refresh apart from all other calls.
	turns *semaphore.Weighted

	mu        sync.Mutex
	listed    listing
	lastWrite time.Time
	groups    map[string]*group
}

// New returns the provider for the server at the other end of conn.
func New(conn grpc.ClientConnInterface, config Config) *Provider {
	config.Timeout = cmp.Or(config.Timeout, cloudprovider.DefaultTimeout)
	config.ReadLag = cmp.Or(config.ReadLag, cloudprovider.DefaultReadLag)
	config.RefreshInterval = cmp.Or(config.RefreshInterval, 10*time.Second)
	config.Log = cmp.Or(config.Log, slog.Default())
	return &Provider{conn: conn, config: config, turns: semaphore.NewWeighted(allTurns), groups: map[string]*group{}}
}

// Timeout implements cloudprovider.Timed.
func (p *Provider) Timeout() time.Duration { return p.config.Timeout }

// NodeGroups implements cloudprovider.Provider. It usually costs two calls for each group.
func (p *Provider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	listed, err := p.list(ctx, p.config.RefreshInterval)
	if err != nil {
		return nil, err
	}
	groups := make([]cloudprovider.NodeGroup, len(listed))
	var reads sync.WaitGroup
	for i, bounds := range listed {
		reads.Go(func() { groups[i] = withBounds(p.group(bounds.GetId()).poll(ctx), bounds) })
	}
	reads.Wait()
	return groups, nil
}

// group returns what is remembered of a group. It is kept even if a listing omits the group, which may be a glitch.
func (p *Provider) group(id string) *group {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.groups[id] == nil {
		p.groups[id] = &group{provider: p, id: id, ledger: ledger{lag: p.config.ReadLag, deleted: map[string]bool{}}}
	}
	return p.groups[id]
}

func withBounds(group cloudprovider.NodeGroup, bounds *protocol.NodeGroup) cloudprovider.NodeGroup {
	group.ID, group.MinSize, group.MaxSize = bounds.GetId(), int(bounds.GetMinSize()), int(bounds.GetMaxSize())
	return group
}
