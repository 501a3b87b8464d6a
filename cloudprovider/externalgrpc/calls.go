package externalgrpc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

const (
	// allTurns is what a Refresh takes. Some servers empty their cache and fill it again, so no call may run beside one.
	allTurns = math.MaxInt32
	// writeTurn is how long a write holds a Refresh off. By then it has looked its group up, and may build for minutes.
	writeTurn = 2 * time.Second
)

var errNotRefreshed = errors.New("the last Refresh failed, so the server's cache may be incomplete")

// listing is the groups' bounds, from a Refresh that began at that time. It is zero after one that failed.
type listing struct {
	groups []*protocol.NodeGroup
	at     time.Time
}

// list returns the groups' bounds. It refreshes the server unless that was done within maxAge and since the last write.
func (p *Provider) list(ctx context.Context, maxAge time.Duration) ([]*protocol.NodeGroup, error) {
	oldest := time.Now().Add(-maxAge)
	if groups, fresh := p.listedSince(oldest); fresh {
		return groups, nil
	}
	if err := p.turns.Acquire(ctx, allTurns); err != nil {
		return nil, err
	}
	defer p.turns.Release(allTurns)
	if groups, fresh := p.listedSince(oldest); fresh {
		return groups, nil
	}
	listed, err := p.refresh(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listed = listed
	return listed.groups, err
}

func (p *Provider) listedSince(oldest time.Time) ([]*protocol.NodeGroup, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listed.groups, p.listed.at.After(oldest) && p.listed.at.After(p.lastWrite)
}

func (p *Provider) refresh(ctx context.Context) (listing, error) {
	start := time.Now()
	if err := p.call(ctx, "Refresh", &protocol.Empty{}, &protocol.Empty{}); failed(err) {
		return listing{}, readError("Refresh", err)
	}
	var reply protocol.NodeGroupsResponse
	if err := p.call(ctx, "NodeGroups", &protocol.Empty{}, &reply); err != nil {
		return listing{}, readError("NodeGroups", err)
	}
	return listing{groups: reply.GetGroups(), at: start}, nil
}

// takeTurn waits until no Refresh is under way. Ending the turn again does nothing.
func (p *Provider) takeTurn(ctx context.Context) (end func(), err error) {
	if err := p.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listed.at.IsZero() {
		p.turns.Release(1)
		return nil, errNotRefreshed
	}
	return sync.OnceFunc(func() { p.turns.Release(1) }), nil
}

// ask makes a call that changes nothing, and returns its gRPC error.
func (p *Provider) ask(ctx context.Context, method string, request, reply proto.Message) error {
	endTurn, err := p.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer endTurn()
	return p.call(ctx, method, request, reply)
}

func (p *Provider) read(ctx context.Context, method string, request, reply proto.Message) error {
	return readError(method, p.ask(ctx, method, request, reply))
}

// write sends a change, and has judge say what came of it. Failure is the call's gRPC error.
func (p *Provider) write(ctx context.Context, method string, request proto.Message, judge func(failure error) error) error {
	endTurn, err := p.takeTurn(ctx)
	if err != nil {
		return cloudprovider.Unwritten(err)
	}
	timer := time.AfterFunc(writeTurn, endTurn)
	failure := p.call(ctx, method, request, &protocol.Empty{})
	timer.Stop()
	endTurn()
	p.mu.Lock()
	p.lastWrite = time.Now()
	p.mu.Unlock()
	return judge(failure)
}

func (p *Provider) call(ctx context.Context, method string, request, reply proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout)
	defer cancel()
	return p.conn.Invoke(ctx, protocol.Service+method, request, reply)
}

func readError(method string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", method, wire.DecodeReadError(err))
}
