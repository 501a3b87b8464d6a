package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/groups"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/replicas"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/session"
)

// longestGetPlan ends a what-if whose caller has set a later deadline, or none.
const longestGetPlan = time.Minute

// service holds the six handlers.
type service struct {
	plimsollv1.UnimplementedAutoscalerServiceServer
	writer *groups.Writer
	hub    *session.Hub
	files  *files
	policy ReplicaPolicy
	// providerNames has one name at least.
	providerNames []string
}

// StockReplicaPolicy is the HPA's calculation. A custom policy can call it and adjust the reply.
func StockReplicaPolicy(_ context.Context, request *plimsollv1.GetDesiredReplicasRequest) (*plimsollv1.GetDesiredReplicasResponse, error) {
	return replicas.Calculate(request, time.Now())
}

func (s *service) GetDesiredReplicas(ctx context.Context, request *plimsollv1.GetDesiredReplicasRequest) (*plimsollv1.GetDesiredReplicasResponse, error) {
	response, err := s.policy(ctx, request)
	if _, isStatus := status.FromError(err); !isStatus && !errors.Is(err, ctx.Err()) {
		return nil, invalid(err)
	}
	if err == nil && response == nil {
		return nil, status.Error(codes.Internal, "the replica policy returned neither a reply nor an error")
	}
	return response, err
}

func (s *service) ListNodeGroups(ctx context.Context, request *plimsollv1.ListNodeGroupsRequest) (*plimsollv1.ListNodeGroupsResponse, error) {
	listed, err := s.writer.List(ctx)
	if err != nil {
		return nil, err
	}
	listed = slices.Clone(listed)
	for i, group := range listed {
		if known := request.GetKnownCatalogues()[group.GetId()]; known != "" && known == group.GetCatalogueVersion() {
			listed[i] = wire.WithoutOfferings(group)
		}
	}
	return &plimsollv1.ListNodeGroupsResponse{Groups: listed}, nil
}

func (s *service) ScaleNodeGroup(ctx context.Context, request *plimsollv1.ScaleNodeGroupRequest) (*plimsollv1.ScaleNodeGroupResponse, error) {
	return s.writer.Scale(ctx, request, func() error { return s.hub.Permit(request.GetSessionToken(), request.GetExecution()) })
}

func (s *service) DeleteNode(ctx context.Context, request *plimsollv1.DeleteNodeRequest) (*plimsollv1.DeleteNodeResponse, error) {
	return s.writer.Delete(ctx, request, func(instance *plimsollv1.Instance) (groups.Clearance, error) {
		return s.hub.Clear(ctx, request, instance)
	})
}

func (s *service) Sync(stream plimsollv1.AutoscalerService_SyncServer) error {
	return s.hub.Sync(stream)
}

func (s *service) GetPlan(ctx context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, longestGetPlan)
	defer cancel()
	return s.report(ctx, request)
}

func invalid(err error) error { return wire.Errorf(wire.InvalidArgument, "%v", err) }
