package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/groups"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
)

var (
	errEnded      = errors.New("the stream has ended")
	errNoSnapshot = wire.Errorf(wire.NoSnapshot, "no controller has sent a whole snapshot of the cluster")
)

// ask has the loop run a question, and returns errEnded if the loop ends first.
func (s *session) ask(ctx context.Context, queue chan<- func(), question func()) error {
	answered := make(chan struct{})
	select {
	case queue <- func() { question(); close(answered) }:
	case <-s.ended:
		return errEnded
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
	select {
	case <-answered:
		return nil
	case <-s.ended:
		return errEnded
	}
}

// GetPlan reports on the live plan, or on that for the request's snapshot.
func (h *Hub) GetPlan(ctx context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	switch savings := request.GetView() == plimsollv1.PlanView_PLAN_VIEW_SAVINGS; {
	case savings && request.GetSubject() != nil:
		return nil, wire.Errorf(wire.InvalidArgument, "subject: savings are of the whole cluster")
	case request.GetSnapshot() != nil:
		return h.whatIf(ctx, request)
	case savings:
		return h.liveSavings(ctx)
	}
	h.mu.Lock()
	s, connected := h.shown, len(h.open) > 0
	h.mu.Unlock()
	if s == nil {
		if err := h.writer.Unavailable(); connected && err != nil {
			return nil, err
		}
		return nil, errNoSnapshot
	}
	var response *plimsollv1.GetPlanResponse
	var failure error
	err := s.ask(ctx, s.questions, func() { response, failure = s.report(request, true) })
	if errors.Is(err, errEnded) {
		s.afterwards.Lock()
		defer s.afterwards.Unlock()
		return s.report(request, false)
	}
	return response, cmp.Or(err, failure)
}

func (s *session) report(request *plimsollv1.GetPlanRequest, open bool) (*plimsollv1.GetPlanResponse, error) {
	if s.faulty {
		return nil, errNoSnapshot
	}
	response, err := explain(s.planner, s.current(), request)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	response.Age = durationpb.New(now.Sub(s.heard))
	var state []*plimsollv1.Reason
	if !open || !s.fresh(now) {
		state = append(state, reason.ControllerAway.With("since", reason.Time(s.heard)))
	}
	if s.dryRun() {
		state = append(state, reason.ControllerInDryRun.With())
	}
	if s.notes.trimmed != nil {
		state = append(state, s.notes.trimmed)
	}
	response.Report.Warnings = slices.Concat(state, response.Report.Warnings, s.controllerWarnings, s.warnings, s.settingWarnings)
	return response, nil
}

func explain(p *planner.Planner, plan *plimsollv1.Plan, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	report, err := p.Report(request)
	if errors.Is(err, planner.ErrUnknownSubject) {
		return nil, wire.Errorf(wire.SubjectNotFound, "%v", err)
	}
	if err != nil {
		return nil, wire.Errorf(wire.InvalidArgument, "%v", err)
	}
	response := &plimsollv1.GetPlanResponse{Plan: plan, Report: report}
	if request.GetView() == plimsollv1.PlanView_PLAN_VIEW_SNAPSHOT {
		response.Snapshot = p.Snapshot()
	}
	return response, nil
}

// Clear decides whether a DeleteNode may go ahead with the instance that it names.
func (h *Hub) Clear(ctx context.Context, request *plimsollv1.DeleteNodeRequest, instance *plimsollv1.Instance) (groups.Clearance, error) {
	h.mu.Lock()
	s := h.live()
	h.mu.Unlock()
	var clearance groups.Clearance
	obstacle := "no controller is connected"
	if s != nil {
		err := s.ask(ctx, s.urgentQuestions, func() { clearance, obstacle = s.judge(request.GetGroupId(), instance) })
		if err != nil && !errors.Is(err, errEnded) {
			return clearance, err
		}
	}
	// The stream can have been fenced while the question waited.
	if err := h.Permit(request.GetSessionToken(), request.GetExecution()); err != nil {
		return clearance, err
	}
	if obstacle != "" && request.GetDrainCheck() != plimsollv1.DrainCheck_DRAIN_CHECK_FORCE {
		return clearance, wire.Errorf(wire.NotDrained, "instance_id: %q is not known to be drained: %s; drain it, or set drain_check to DRAIN_CHECK_FORCE",
			request.GetInstanceId(), obstacle)
	}
	return clearance, nil
}

func (s *session) judge(group string, instance *plimsollv1.Instance) (clearance groups.Clearance, obstacle string) {
	now := time.Now()
	switch {
	case !s.plannable():
		return clearance, "the controller has not sent the whole cluster yet"
	case !s.fresh(now):
		return clearance, "the controller has been silent for " + now.Sub(s.heard).Round(time.Second).String()
	}
	blocker, dead := s.planner.DeletionBlocker(group, instance.GetId(), now)
	clearance = groups.Clearance{Dead: dead, Node: s.planner.NodeOf(group, instance.GetId(), now)}
	if blocker != nil {
		obstacle = cmp.Or(blocker.GetMessage(), "the planner keeps it")
	}
	return clearance, obstacle
}
