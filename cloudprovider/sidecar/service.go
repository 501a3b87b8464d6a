package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/source"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// service passes the three calls on. Caching, turns and lagging reads are left to the backend in front.
//
// A group's revision is its target. A request names no size to resize from, and its expected revision brings that back.
type service struct {
	plimsollv1.UnimplementedAutoscalerServiceServer
	provider source.Source
	log      *slog.Logger
	// failing is set while the groups cannot be listed, so that an outage is logged once.
	failing atomic.Bool
}

func (s *service) ListNodeGroups(ctx context.Context, request *plimsollv1.ListNodeGroupsRequest) (*plimsollv1.ListNodeGroupsResponse, error) {
	groups, err := s.provider.NodeGroups(ctx)
	s.logOutage(err)
	if err != nil {
		return nil, wire.EncodeError(err)
	}
	response := &plimsollv1.ListNodeGroupsResponse{}
	for _, group := range groups {
		if c := group.Catalogue; c != nil && c.Version != "" && c.Version == request.GetKnownCatalogues()[group.ID] {
			group.Catalogue = &cloudprovider.Catalogue{Version: c.Version}
		}
		encoded := wire.EncodeGroup(group)
		encoded.Revision = strconv.Itoa(group.TargetSize)
		response.Groups = append(response.Groups, encoded)
	}
	slices.SortFunc(response.Groups, func(a, b *plimsollv1.NodeGroup) int { return cmp.Compare(a.GetId(), b.GetId()) })
	return response, nil
}

func (s *service) logOutage(err error) {
	switch wasFailing := s.failing.Swap(err != nil); {
	case err != nil && !wasFailing:
		s.log.Warn("the groups cannot be listed", "error", err)
	case err == nil && wasFailing:
		s.log.Info("the groups can be listed again")
	}
}

func (s *service) ScaleNodeGroup(ctx context.Context, request *plimsollv1.ScaleNodeGroupRequest) (*plimsollv1.ScaleNodeGroupResponse, error) {
	if err := checkExecution(request.GetExecution()); err != nil {
		return nil, err
	}
	if request.TargetSize == nil {
		return nil, wire.Errorf(wire.InvalidArgument, "target_size: a value is required")
	}
	scale := s.resize
	if len(request.GetLaunches()) > 0 {
		scale = s.launch
	}
	to := int(request.GetTargetSize())
	from, err := scale(ctx, request, to)
	if err != nil {
		return nil, wire.EncodeError(err)
	}
	return &plimsollv1.ScaleNodeGroupResponse{PreviousSize: wire.Int32(from), TargetSize: request.GetTargetSize(), Revision: strconv.Itoa(to)}, nil
}

func (s *service) resize(ctx context.Context, request *plimsollv1.ScaleNodeGroupRequest, to int) (from int, err error) {
	if from, err = s.sizeBefore(ctx, request); err != nil {
		return 0, err
	}
	err = s.provider.Resize(ctx, request.GetGroupId(), from, to)
	s.logWrite("resize", err, "group", request.GetGroupId(), "from", from, "to", to)
	return from, err
}

// requestID is what a provider is promised. It may go into a cloud's names and labels.
var requestID = regexp.MustCompile(`^[a-z0-9-]{1,36}$`)

func (s *service) launch(ctx context.Context, request *plimsollv1.ScaleNodeGroupRequest, to int) (from int, err error) {
	id := cmp.Or(request.GetRequestId(), wire.NewRequestID())
	from = to - wire.CountLaunched(request.GetLaunches())
	switch {
	case !requestID.MatchString(id):
		return 0, fmt.Errorf("%w: request_id: %.80q is not at most 36 lower-case letters, digits and hyphens", cloudprovider.ErrRefused, id)
	case request.ExpectedRevision != nil && request.GetExpectedRevision() != strconv.Itoa(from):
		return 0, fmt.Errorf("%w: the launches start from a target of %d, and not from revision %q", cloudprovider.ErrConflict, from, request.GetExpectedRevision())
	}
	err = s.provider.Launch(ctx, cloudprovider.LaunchRequest{
		Group: request.GetGroupId(), ID: id, From: from, To: to, Launches: wire.DecodeLaunches(request.GetLaunches()),
	})
	s.logWrite("launch", err, "group", request.GetGroupId(), "from", from, "to", to, "request", id)
	return from, err
}

func (s *service) sizeBefore(ctx context.Context, request *plimsollv1.ScaleNodeGroupRequest) (int, error) {
	if request.ExpectedRevision != nil {
		size, err := strconv.Atoi(request.GetExpectedRevision())
		if err != nil {
			return 0, fmt.Errorf("%w: %q is not a revision that this provider gave", cloudprovider.ErrConflict, request.GetExpectedRevision())
		}
		return size, nil
	}
	groups, err := s.provider.NodeGroups(ctx)
	at := slices.IndexFunc(groups, func(g cloudprovider.NodeGroup) bool { return g.ID == request.GetGroupId() })
	switch {
	case err != nil:
		return 0, cloudprovider.Unwritten(err)
	case at < 0:
		return 0, fmt.Errorf("%w: there is no group %q", cloudprovider.ErrNotFound, request.GetGroupId())
	case groups[at].Err != nil:
		return 0, cloudprovider.Unwritten(groups[at].Err)
	}
	return groups[at].TargetSize, nil
}

func (s *service) DeleteNode(ctx context.Context, request *plimsollv1.DeleteNodeRequest) (*plimsollv1.DeleteNodeResponse, error) {
	if err := checkExecution(request.GetExecution()); err != nil {
		return nil, err
	}
	if request.GetDrainCheck() != plimsollv1.DrainCheck_DRAIN_CHECK_FORCE {
		return nil, wire.Errorf(wire.Refused, "drain_check: a provider sees no cluster, so ask the backend, or pass DRAIN_CHECK_FORCE")
	}
	err := s.provider.Delete(ctx, request.GetGroupId(), request.GetInstanceId())
	s.logWrite("delete", err, "group", request.GetGroupId(), "instance", request.GetInstanceId())
	if err != nil {
		return nil, wire.EncodeError(err)
	}
	return &plimsollv1.DeleteNodeResponse{}, nil
}

// checkExecution keeps a dry run that was sent here by mistake from being carried out.
func checkExecution(execution plimsollv1.Execution) error {
	if execution != plimsollv1.Execution_EXECUTION_UNSPECIFIED && execution != plimsollv1.Execution_EXECUTION_APPLY {
		return wire.Errorf(wire.Refused, "execution: a provider makes no dry runs, so ask the backend")
	}
	return nil
}

func (s *service) logWrite(action string, err error, facts ...any) {
	switch {
	case err == nil:
		s.log.Info(action+" accepted", facts...)
	case errors.Is(err, cloudprovider.ErrConflict):
		s.log.Info(action+" put off", append(facts, "error", err)...)
	default:
		s.log.Warn(action+" failed", append(facts, "error", err)...)
	}
}
