package externalgrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
)

const (
	// consistencyAttempts is how often the instances are listed while the target keeps moving.
	consistencyAttempts = 4
	outOfResources      = 1
	// stallPause is how long a group whose reads keep timing out is not asked, since each attempt delays the others.
	stallPause = time.Minute
)

var states = map[protocol.InstanceState]cloudprovider.InstanceState{
	protocol.InstanceState_INSTANCE_STATE_RUNNING:  cloudprovider.InstanceRunning,
	protocol.InstanceState_INSTANCE_STATE_CREATING: cloudprovider.InstanceCreating,
	protocol.InstanceState_INSTANCE_STATE_DELETING: cloudprovider.InstanceDeleting,
}

type group struct {
	provider *Provider
	id       string

	// writing is held from the read before a write until its outcome is known.
	writing sync.Mutex

	mu          sync.Mutex
	lastTarget  *int
	description description
	ledger      ledger
	// stall is the error of the last read if it timed out. It stands in for reads until resume.
	stall  error
	resume time.Time
}

// poll is read for a listing of all groups.
func (g *group) poll(ctx context.Context) cloudprovider.NodeGroup {
	start := time.Now()
	g.mu.Lock()
	stall, resume := g.stall, g.resume
	g.mu.Unlock()
	if start.Before(resume) {
		return cloudprovider.NodeGroup{Err: stall}
	}
	read, err := g.read(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stall = nil; err != nil && time.Since(start) >= g.provider.config.Timeout {
		if g.stall = err; stall != nil {
			g.resume = time.Now().Add(stallPause)
		}
	}
	read.Err = err
	return read
}

// read returns everything about the group but its ID and bounds.
func (g *group) read(ctx context.Context) (cloudprovider.NodeGroup, error) {
	described := g.describe(ctx)
	s, err := g.readSize(ctx)
	if err != nil {
		return cloudprovider.NodeGroup{}, err
	}
	return cloudprovider.NodeGroup{
		TargetSize: s.target, Instances: s.instances, Template: described.template, HourlyPrice: described.price, Hold: cmp.Or(described.hold, s.hold),
	}, nil
}

// reread has the server ask its cloud again, and returns the size then.
func (g *group) reread(ctx context.Context) (size, error) {
	if _, err := g.provider.list(ctx, 0); err != nil {
		return size{}, err
	}
	return g.readSize(ctx)
}

// readSize lists the instances between two equal readings of the target. The previous read supplies the first.
func (g *group) readSize(ctx context.Context) (size, error) {
	g.mu.Lock()
	before := g.lastTarget
	g.mu.Unlock()
	for range consistencyAttempts {
		var nodes protocol.NodesResponse
		if before != nil {
			if err := g.provider.read(ctx, "NodeGroupNodes", &protocol.GroupRequest{Id: g.id}, &nodes); err != nil {
				return size{}, err
			}
		}
		after, err := g.readTarget(ctx)
		if err != nil {
			return size{}, err
		}
		if before != nil && *before == after {
			return g.sizeOf(after, nodes.GetInstances()), nil
		}
		before = &after
	}
	return size{}, errors.New("the target kept changing while the instances were listed")
}

func (g *group) readTarget(ctx context.Context) (int, error) {
	var reply protocol.TargetSizeResponse
	if err := g.provider.read(ctx, "NodeGroupTargetSize", &protocol.GroupRequest{Id: g.id}, &reply); err != nil {
		return 0, err
	}
	target := int(reply.GetTargetSize())
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastTarget = &target
	return target, nil
}

func (g *group) sizeOf(target int, listed []*protocol.Instance) size {
	s := size{target: target, instances: make([]cloudprovider.Instance, len(listed))}
	for i, instance := range listed {
		s.instances[i] = cloudprovider.Instance{ID: instance.GetId(), State: states[instance.GetStatus().GetState()], Failure: failure(instance.GetStatus())}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.correct(s, time.Now())
}

// failure follows Cluster Autoscaler, which heeds an error only on an instance that is being created.
func failure(status *protocol.InstanceStatus) error {
	info := status.GetError()
	if status.GetState() != protocol.InstanceState_INSTANCE_STATE_CREATING || info.GetCode() == "" {
		return nil
	}
	words := strings.TrimSuffix(info.GetCode()+": "+info.GetMessage(), ": ")
	switch {
	case info.GetClass() != outOfResources:
		return errors.New(words)
	case strings.Contains(strings.ToLower(info.GetCode()), "quota"):
		return fmt.Errorf("%w: %s", cloudprovider.ErrQuota, words)
	}
	return fmt.Errorf("%w: %s", cloudprovider.ErrOutOfCapacity, words)
}
