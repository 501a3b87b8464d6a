package planner

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

func (ps *pass) groupReport(g *group) *plimsollv1.GroupReport {
	report := &plimsollv1.GroupReport{
		Id: g.id, Mode: string(g.settings.Mode), Priority: g.priority(),
		MinSize: g.wire.GetMinSize(), MaxSize: g.wire.GetMaxSize(), TargetSize: g.wire.GetTargetSize(), PlannedSize: g.wire.GetTargetSize(),
		ReadyNodes: wire.Int32(g.states[ready]), UpcomingNodes: wire.Int32(g.upcoming + g.states[starting]),
		UnreadyNodes: wire.Int32(g.states[unready]), DrainingNodes: wire.Int32(g.states[draining] + g.states[leaving]),
	}
	if price, known := g.price(); known {
		report.HourlyPrice = &price
	}
	if until := g.lessons.Backoff.Until; until.After(ps.now) {
		report.BackoffEndTime = timestamppb.New(until)
	}
	if g.template != nil {
		report.NewNodeRoom = ps.model.Quantities(g.template.Room)
	}
	if resize := ps.resizes[g.index]; resize != nil {
		report.PlannedSize, report.Reasons = resize.GetTargetSize(), append(report.Reasons, resize.GetReason())
	}
	if count := report.GetUpcomingNodes(); count > 0 {
		report.Reasons = append(report.Reasons, reason.NodesOnTheirWay.With("group", g.id, "nodes", number(int(count)), "timeout", ps.waits.provision.String()))
	}
	growth := ps.cannotGrow(g)
	if growth != nil {
		report.Reasons = append(report.Reasons, growth)
	}
	for _, kind := range g.offerings {
		if blocker := ps.zoneBlocker(kind); blocker != nil {
			report.Reasons = append(report.Reasons, blocker)
		}
	}
	if removal := g.removalBlocker(); removal != nil && removal.GetCode() != growth.GetCode() {
		report.Reasons = append(report.Reasons, removal)
	} else if g.settings.Mode == config.ModeRemoveEmpty {
		report.Reasons = append(report.Reasons, g.modeReason())
	}
	if report.Reasons = append(report.Reasons, ps.disputes(g)...); len(report.Reasons) == 0 {
		report.Reasons = []*plimsollv1.Reason{reason.SizeFitsDemand.With("group", g.id)}
	}
	return report
}

// lessonReasons says what the group's nodes have taught about the next one.
func lessonReasons(g *group) (reasons []*plimsollv1.Reason) {
	for _, lesson := range g.templates.Lessons() {
		source := "an earlier node"
		if lesson.Node != "" {
			source = "node " + lesson.Node + " at " + clock(lesson.Time)
		}
		reasons = append(reasons, reason.TemplateLearned.With("source", source, "detail", strings.Join(lesson.Facts, ", ")))
	}
	if g.spansZones() {
		zones := make([]string, len(g.offerings))
		for i, kind := range g.offerings {
			zones[i] = kind.Name
		}
		reasons = append(reasons, reason.GroupSpansZones.With("group", g.id, "zones", strings.Join(zones, ", ")))
	}
	return reasons
}

// cannotGrow returns why no further node of the group can be had, for any pod, or nil.
func (ps *pass) cannotGrow(g *group) *plimsollv1.Reason {
	if blocker := ps.growthBlocker(g); blocker != nil {
		return blocker
	}
	if g.template == nil {
		return reason.NoTemplate.With("group", g.id, "detail", g.templates.Problem)
	}
	return ps.exhaustion(&ps.basket, g)
}

// fate is the plan's entry for a node, and what the node waits for although it is due. Either may be nil.
type fate struct {
	removal *plimsollv1.Removal
	holdup  *plimsollv1.Reason
}

func (ps *pass) fateOf(m *member) fate {
	if ps.fates == nil {
		ps.fates = make(map[string]fate, len(ps.removals))
		for _, removal := range ps.removals {
			ps.fates[removal.GetNodeName()] = fate{removal: removal}
		}
		for _, held := range ps.holdups {
			ps.fates[held.node.Name] = fate{ps.fates[held.node.Name].removal, held.why}
		}
	}
	return ps.fates[m.node.Name]
}

func (ps *pass) nodeReport(m *member) *plimsollv1.NodeReport {
	planned := ps.fateOf(m)
	report := &plimsollv1.NodeReport{
		Name: m.node.Name, GroupId: m.node.Group, Pods: wire.Int32(len(m.node.Pods)), Cordoned: m.node.Wire.GetUnschedulable(),
		Reason: cmp.Or(planned.holdup, planned.removal.GetReason()), DueTime: planned.removal.GetDueTime(),
	}
	var fallback *plimsollv1.Reason
	switch created := m.node.Wire.GetCreateTime().AsTime(); {
	case m.state == draining || planned.removal.GetStage() == stageDrain:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_DRAINING, reason.NodeDrained.With()
	case m.state == leaving:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_DRAINING, reason.DeletedByOthers.With()
	case m.state == starting:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_STARTING, reason.NodeStarting.With("detail", m.lacks, "until", clock(created.Add(ps.waits.provision)))
	case m.state == unready:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_UNREADY, reason.NodeUnready.With("until", clock(unreadySince(m.node.Wire).Add(ps.waits.unready)))
	case planned.removal != nil:
		report.State = plimsollv1.NodeState_NODE_STATE_UNNEEDED
	default:
		report.State, fallback = plimsollv1.NodeState_NODE_STATE_READY, ps.whyItStays(m)
	}
	if m.group() == nil && m.state != draining {
		fallback = ps.keeper(m, nil)
	}
	report.Reason = cmp.Or(report.Reason, fallback)
	return report
}

// whyItStays judges a ready node afresh. Only whether its pods fit elsewhere is left to the last search.
func (ps *pass) whyItStays(m *member) *plimsollv1.Reason {
	t := ps.tenancy(m.node)
	if keeper := cmp.Or(ps.keeper(m, &t), ps.restraint(m.group(), m), t.exhaustedBudget(false)); keeper != nil {
		return keeper
	}
	if found := ps.verdicts[m.node.Name]; found != nil {
		return found
	}
	if ps.marks[m.id].needed {
		return reason.NodeNeeded.With()
	}
	return reason.NotExamined.With("wait", ps.waits.search.String())
}

// measureNodes fills in the nodes' loads.
func (ps *pass) measureNodes(report *plimsollv1.Report) {
	for _, entry := range report.GetNodes() {
		node := ps.model.Node(entry.GetName())
		share := func(r model.Resource) float64 {
			allocatable := node.Allocatable.Of(r)
			return min(float64(allocatable-node.Free.Of(r))/float64(max(allocatable, 1)), 1)
		}
		entry.CpuShare, entry.MemoryShare = share(model.CPU), share(model.Memory)
		if used, total := node.Devices.Use(); total > 0 {
			entry.DeviceShare = proto.Float64(float64(used) / float64(total))
		}
		for _, request := range ps.model.Requests(node.Allocatable) {
			if isAccelerator(ps.model.ResourceName(request.Resource)) {
				entry.DeviceShare = proto.Float64(max(entry.GetDeviceShare(), share(request.Resource)))
			}
		}
	}
}
