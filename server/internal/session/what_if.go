package session

import (
	"cmp"
	"context"
	"encoding/json"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/work"
)

// whatIf plans for a given snapshot, with a planner of its own.
func (h *Hub) whatIf(ctx context.Context, request *plimsollv1.GetPlanRequest) (response *plimsollv1.GetPlanResponse, err error) {
	snapshot, err := h.completeSnapshot(ctx, request.GetSnapshot())
	if err != nil {
		return nil, err
	}
	granted, err := h.whatIfs.begin(ctx, proto.Size(snapshot))
	if err != nil {
		return nil, err
	}
	defer h.whatIfs.end(granted)
	check := func(steps int64) error { return h.whatIfs.check(ctx, granted, steps) }
	err = work.Run(check, func(meter *work.Meter) (err error) {
		response, err = h.planSnapshot(snapshot, request, meter)
		return err
	})
	return response, err
}

func (h *Hub) planSnapshot(snapshot *plimsollv1.Snapshot, request *plimsollv1.GetPlanRequest, meter *work.Meter) (*plimsollv1.GetPlanResponse, error) {
	p, err := planner.FromSnapshot(snapshot, h.Planning(), meter)
	if err != nil {
		return nil, wire.Errorf(wire.InvalidArgument, "snapshot.%v", err)
	}
	plan := p.Settle(snapshot.GetTime().AsTime())
	plan.CreateTime = snapshot.GetTime()
	response, err := explain(p, plan, request)
	if err != nil {
		return nil, err
	}
	if request.GetView() == plimsollv1.PlanView_PLAN_VIEW_SAVINGS {
		response.Report.Savings = p.Savings()
	}
	response.Age = durationpb.New(0)
	return response, nil
}

// completeSnapshot checks a snapshot, and returns it with this backend's time and groups where it has none.
func (h *Hub) completeSnapshot(ctx context.Context, given *plimsollv1.Snapshot) (_ *plimsollv1.Snapshot, err error) {
	if err := checkSnapshot(given); err != nil {
		return nil, err
	}
	snapshot := &plimsollv1.Snapshot{
		Version: wire.SnapshotVersion, Time: cmp.Or(given.GetTime(), timestamppb.Now()), Cluster: given.GetCluster(), Groups: given.GetGroups(),
		SettingsJson: given.GetSettingsJson(), MemoryJson: given.GetMemoryJson(),
	}
	if len(snapshot.Groups) == 0 {
		snapshot.Groups, err = h.writer.List(ctx)
	}
	return snapshot, err
}

func checkSnapshot(snapshot *plimsollv1.Snapshot) error {
	if err := wire.CheckSnapshotVersion(snapshot.GetVersion()); err != nil {
		return wire.Errorf(wire.InvalidArgument, "snapshot.version: %v", err)
	}
	if snapshot.GetTime() != nil && !snapshot.GetTime().IsValid() {
		return wire.Errorf(wire.InvalidArgument, "snapshot.time: it is not a valid time")
	}
	seen := map[string]bool{}
	for i, group := range snapshot.GetGroups() {
		if err := groupcheck.Whole(group); err != nil {
			return wire.Errorf(wire.InvalidArgument, "snapshot.groups[%d].%v", i, err)
		}
		if seen[group.GetId()] {
			return wire.Errorf(wire.InvalidArgument, "snapshot.groups[%d].id: %q is listed twice", i, group.GetId())
		}
		seen[group.GetId()] = true
	}
	settings, text := config.DefaultPlanning(), []byte(snapshot.GetSettingsJson())
	// Decode also takes YAML, whose aliases would let a small request fill the memory.
	if len(text) > 0 && !json.Valid(text) {
		return wire.Errorf(wire.InvalidArgument, "snapshot.settings_json: not valid JSON")
	}
	err := document.Decode(text, &settings)
	if err == nil {
		err = settings.Validate()
	}
	if err != nil {
		return wire.Errorf(wire.InvalidArgument, "snapshot.settings_json: %v", err)
	}
	return checkChanges(snapshot.GetCluster(), "snapshot.cluster")
}
