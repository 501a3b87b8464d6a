package groups

import (
	"cmp"
	"context"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Scale sets a group's target. It asks permit during the group's turn, so that a caller
// which was fenced while it waited writes nothing.
func (w *Writer) Scale(ctx context.Context, request *plimsollv1.ScaleNodeGroupRequest, permit func() error) (*plimsollv1.ScaleNodeGroupResponse, error) {
	g, err := w.takeTurn(ctx, request.GetGroupId())
	if err != nil {
		return nil, err
	}
	defer g.endTurn()
	if err := w.readBeforeLowering(ctx, g, request.GetTargetSize()); err != nil {
		return nil, err
	}
	if err := permit(); err != nil {
		return nil, err
	}
	shown, err := w.readable(g)
	if err != nil {
		return nil, err
	}
	from, to := shown.GetTargetSize(), request.GetTargetSize()
	offered, repeated := w.launchState(g, request)
	if repeated {
		return &plimsollv1.ScaleNodeGroupResponse{PreviousSize: from, TargetSize: from, Revision: shown.GetRevision()}, nil
	}
	if err := checkScale(shown, request); err != nil {
		return nil, err
	}
	if err := checkLaunches(shown, offered, request); err != nil && from != to {
		return nil, err
	}
	if to < from && w.mayLackInstances(g) {
		return nil, wire.Errorf(wire.WouldRemoveInstances,
			"target_size: group %q may have machines that its provider does not list yet; try again when it has not grown for %s", g.id, g.lag)
	}
	response := &plimsollv1.ScaleNodeGroupResponse{PreviousSize: from, TargetSize: to, Revision: shown.GetRevision()}
	if from == to || request.GetExecution() == plimsollv1.Execution_EXECUTION_DRY_RUN {
		return response, nil
	}
	s := step{from: from, to: to}
	if len(request.GetLaunches()) > 0 {
		s.request = cmp.Or(request.GetRequestId(), wire.NewRequestID())
	}
	if response.Revision, err = w.write(ctx, g, s, request.GetLaunches()...); err != nil {
		return nil, err
	}
	return response, nil
}

// launchState returns the group's catalogue, if any, and whether the request's launches have been carried out already.
func (w *Writer) launchState(g *group, request *plimsollv1.ScaleNodeGroupRequest) (offered *catalogue, repeated bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return g.catalogue, len(request.GetLaunches()) > 0 && g.orders.find(request.GetRequestId()) != nil
}

// readBeforeLowering gets the newest list there is. Instances that it lacked would pass for capacity that was never built.
func (w *Writer) readBeforeLowering(ctx context.Context, g *group, to int32) error {
	if shown, err := w.readable(g); err != nil || to >= shown.GetTargetSize() {
		return err
	}
	return w.readAnew(ctx, g.reader)
}

func (w *Writer) mayLackInstances(g *group) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return g.mayLackInstances()
}

func checkScale(g *plimsollv1.NodeGroup, request *plimsollv1.ScaleNodeGroupRequest) error {
	from, to := g.GetTargetSize(), request.GetTargetSize()
	switch {
	case request.ExpectedRevision != nil && request.GetExpectedRevision() != g.GetRevision():
		return wire.Errorf(wire.RevisionMismatch, "expected_revision: group %q is at revision %q with a target of %d, not at %q",
			g.GetId(), g.GetRevision(), from, request.GetExpectedRevision())
	case to == from:
		return nil
	// Part of an order can be cancelled above the maximum, which may have been lowered since.
	case to < g.GetMinSize() || to > max(g.GetMaxSize(), from):
		return wire.Errorf(wire.SizeOutOfBounds, "target_size: %d is outside the bounds of group %q, %d to %d", to, g.GetId(), g.GetMinSize(), g.GetMaxSize())
	case to < from && to < liveInstances(g):
		return wire.Errorf(wire.WouldRemoveInstances, "target_size: group %q has %d instances, so %d would let the cloud choose which to remove; use DeleteNode",
			g.GetId(), liveInstances(g), to)
	case g.GetHold() != nil && (to < from || g.GetHold().GetScope() != plimsollv1.HoldScope_HOLD_SCOPE_REMOVALS):
		return holdError(g)
	}
	return nil
}

func holdError(g *plimsollv1.NodeGroup) error {
	return wire.Errorf(wire.GroupOnHold, "group_id: %q is on hold: %s", g.GetId(), g.GetHold().GetMessage())
}
