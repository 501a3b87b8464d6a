package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire/history"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// recentOutcomes is how much of the history comes with a plan.
	recentOutcomes = 100
	// firstReadWait is how long a report waits for a provider that has never answered.
	firstReadWait = time.Second
)

// report adds what outlives a stream to the hub's answer: the history, and the state of the files and the providers.
func (s *service) report(ctx context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	switch {
	case request.GetView() == plimsollv1.PlanView_PLAN_VIEW_HISTORY:
		return s.reportHistory(request)
	case request.GetSnapshot() != nil:
		return s.hub.GetPlan(ctx, request)
	}
	response, err := s.hub.GetPlan(ctx, request)
	cause := wire.ReasonOf(err)
	if request.GetAllowPartial() && request.GetSubject() == nil && (cause == wire.NoSnapshot || cause == wire.ProviderUnavailable) {
		response = s.reportGroups(ctx)
		if cause == wire.NoSnapshot {
			response.Report.Warnings = []*plimsollv1.Reason{reason.NoController.With()}
		}
	} else if err != nil {
		return nil, err
	}
	report := response.GetReport()
	report.Warnings = append(report.Warnings, s.files.faults()...)
	if request.GetAllowPartial() {
		report.Warnings = append(s.outages(), report.Warnings...)
	}
	// The history has only what was really done, and nothing about pods and workloads.
	if !slices.ContainsFunc(report.GetWarnings(), reason.ControllerInDryRun.Is) && request.GetPod() == "" && request.GetWorkload() == "" {
		report.Outcomes, _ = s.hub.History.Find(history.Query{Node: request.GetNode(), Group: request.GetGroup(), Limit: recentOutcomes}, time.Now())
	}
	return response, nil
}

func (s *service) reportHistory(request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	switch {
	case request.GetSnapshot() != nil:
		return nil, wire.Errorf(wire.InvalidArgument, "snapshot: it has no history")
	case request.GetPod() != "" || request.GetWorkload() != "":
		return nil, wire.Errorf(wire.InvalidArgument, "subject: the history is of nodes and groups")
	}
	query := history.Query{Node: request.GetNode(), Group: request.GetGroup(), Since: request.GetSinceTime().AsTime()}
	outcomes, start := s.hub.History.Find(query, time.Now())
	report := &plimsollv1.Report{Outcomes: outcomes}
	if !start.IsZero() {
		report.HistoryStartTime = timestamppb.New(start)
	}
	return &plimsollv1.GetPlanResponse{Report: report}, nil
}

// reportGroups tells what the provider and the settings do, for when there is no plan.
func (s *service) reportGroups(ctx context.Context) *plimsollv1.GetPlanResponse {
	if !s.writer.View().Known {
		ctx, cancel := context.WithTimeout(ctx, firstReadWait)
		defer cancel()
		_ = s.writer.Refresh(ctx) // A provider that does not answer is among the outages.
	}
	planning, report := s.hub.Planning(), &plimsollv1.Report{Totals: &plimsollv1.Totals{}}
	for _, group := range s.writer.View().Groups {
		settings := planning.ForGroup(group.GetId())
		entry := &plimsollv1.GroupReport{
			Id: group.GetId(), Mode: string(settings.Mode), HourlyPrice: cmp.Or(settings.HourlyPrice, group.HourlyPrice),
			MinSize: group.GetMinSize(), MaxSize: group.GetMaxSize(), TargetSize: group.GetTargetSize(), PlannedSize: group.GetTargetSize(),
		}
		if wire.HasCatalogue(group) {
			// Its nodes are priced by the planner, one by one.
			entry.HourlyPrice = nil
		}
		if entry.HourlyPrice != nil {
			report.Totals.HourlyCost = new(report.Totals.GetHourlyCost() + entry.GetHourlyPrice()*float64(group.GetTargetSize()))
		}
		if failure := group.GetError(); failure != nil {
			entry.Reasons = []*plimsollv1.Reason{reason.GroupUnreadable.With("group", group.GetId(), "message", failure.GetMessage())}
		}
		report.Groups = append(report.Groups, entry)
	}
	return &plimsollv1.GetPlanResponse{Report: report}
}

// outages names each provider of which no group can be read.
func (s *service) outages() (warnings []*plimsollv1.Reason) {
	if err := s.writer.Unavailable(); err != nil {
		cause := strings.TrimPrefix(status.Convert(err).Message(), "the provider cannot be read: ")
		return []*plimsollv1.Reason{reason.ProviderDown.With("provider", strings.Join(s.providerNames, " or "), "error", cause)}
	}
	for _, name := range s.providerNames {
		own := slices.DeleteFunc(slices.Clone(s.writer.View().Groups), func(g *plimsollv1.NodeGroup) bool {
			return len(s.providerNames) > 1 && !strings.HasPrefix(g.GetId(), name+"/")
		})
		if len(own) > 0 && !slices.ContainsFunc(own, func(g *plimsollv1.NodeGroup) bool { return g.GetError() == nil }) {
			warnings = append(warnings, reason.ProviderDown.With("provider", name, "error", own[0].GetError().GetMessage()))
		}
	}
	return warnings
}
