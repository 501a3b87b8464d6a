// Package remote is the provider for a server, in any language, that answers ListNodeGroups,
// ScaleNodeGroup and DeleteNode, over gRPC or as JSON over HTTP.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Provider passes calls on, and leaves bounds, membership and repeats to the server.
// That keeps the server's mistakes in sight of the conformance suite.
type Provider struct {
	api     plimsollv1.AutoscalerServiceClient
	timeout time.Duration
	// catalogues holds those of the last listing that have a version, by group ID. The map is replaced and never changed.
	catalogues atomic.Pointer[map[string]*cloudprovider.Catalogue]
}

// NewGRPC returns the provider for a gRPC server. The timeout limits each call, and zero stands for cloudprovider.DefaultTimeout.
func NewGRPC(conn grpc.ClientConnInterface, timeout time.Duration) *Provider {
	p := &Provider{api: plimsollv1.NewAutoscalerServiceClient(conn), timeout: cmp.Or(timeout, cloudprovider.DefaultTimeout)}
	p.catalogues.Store(&map[string]*cloudprovider.Catalogue{})
	return p
}

// Timeout implements cloudprovider.Timed.
func (p *Provider) Timeout() time.Duration { return p.timeout }

// NodeGroups implements cloudprovider.Provider.
func (p *Provider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	known := *p.catalogues.Load()
	listed, err := p.list(ctx, known)
	if err != nil {
		return nil, err
	}
	groups := make([]cloudprovider.NodeGroup, len(listed))
	catalogues := map[string]*cloudprovider.Catalogue{}
	for i, encoded := range listed {
		group, version := wire.DecodeGroup(encoded), encoded.GetCatalogueVersion()
		if had := known[group.ID]; had != nil && had.Version == version && len(encoded.GetOfferings()) == 0 {
			group.Catalogue = had
		}
		if version != "" && group.Err == nil {
			catalogues[group.ID] = group.Catalogue
		}
		groups[i] = group
	}
	p.catalogues.Store(&catalogues)
	return groups, nil
}

// Launch implements cloudprovider.Launcher. It needs no read: the counts tell the server which target the request starts from.
func (p *Provider) Launch(ctx context.Context, request cloudprovider.LaunchRequest) error {
	launches := wire.EncodeLaunches(request.Launches)
	if count := wire.CountLaunched(launches); count == 0 || count != request.To-request.From {
		return fmt.Errorf("%w: the launches add up to %d, and the target is to go from %d to %d", cloudprovider.ErrRefused, count, request.From, request.To)
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	_, err := p.api.ScaleNodeGroup(ctx, &plimsollv1.ScaleNodeGroupRequest{
		GroupId: request.Group, TargetSize: new(wire.Int32(request.To)), Launches: launches, RequestId: request.ID,
	})
	return wire.DecodeError(err)
}

// Resize implements cloudprovider.Provider. It reads the group first, and makes the write
// conditional on that read if the server gives revisions.
func (p *Provider) Resize(ctx context.Context, groupID string, from, to int) error {
	group, err := p.group(ctx, groupID)
	if err != nil {
		return cloudprovider.Unwritten(err)
	}
	if target := int(group.GetTargetSize()); group != nil && target != from && target != to {
		return fmt.Errorf("%w: the target of group %q is %d, not %d", cloudprovider.ErrConflict, groupID, target, from)
	}
	request := &plimsollv1.ScaleNodeGroupRequest{GroupId: groupID, TargetSize: new(wire.Int32(to))}
	if group.GetRevision() != "" {
		request.ExpectedRevision = &group.Revision
	}
	callCtx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	_, err = p.api.ScaleNodeGroup(callCtx, request)
	if err = wire.DecodeError(err); errors.Is(err, cloudprovider.ErrConflict) {
		if group, _ := p.group(ctx, groupID); group != nil && int(group.GetTargetSize()) == to {
			return nil
		}
	}
	return err
}

// Delete implements cloudprovider.Provider.
func (p *Provider) Delete(ctx context.Context, groupID, instance string) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	// The backend in front has made the drain check. The server behind it sees no cluster.
	_, err := p.api.DeleteNode(ctx, &plimsollv1.DeleteNodeRequest{
		GroupId: groupID, InstanceId: instance, DrainCheck: plimsollv1.DrainCheck_DRAIN_CHECK_FORCE,
	})
	return wire.DecodeError(err)
}

func (p *Provider) list(ctx context.Context, known map[string]*cloudprovider.Catalogue) ([]*plimsollv1.NodeGroup, error) {
	request := &plimsollv1.ListNodeGroupsRequest{KnownCatalogues: map[string]string{}}
	for id, catalogue := range known {
		request.KnownCatalogues[id] = catalogue.Version
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	reply, err := p.api.ListNodeGroups(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("ListNodeGroups: %w", wire.DecodeReadError(err))
	}
	return reply.GetGroups(), nil
}

// group returns nil for a group that is not listed.
func (p *Provider) group(ctx context.Context, id string) (*plimsollv1.NodeGroup, error) {
	groups, err := p.list(ctx, *p.catalogues.Load())
	for _, group := range groups {
		if group.GetId() != id {
			continue
		}
		if group.GetError() != nil {
			return nil, wire.DecodeFailure(group.GetError())
		}
		return group, nil
	}
	return nil, err
}
