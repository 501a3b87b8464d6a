package explain

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/template"
)

func (p *Pass) groupReports() (reports []*plimsollv1.GroupReport) {
	for _, g := range p.Inventory.Groups {
		reports = append(reports, p.groupReport(g))
	}
	return reports
}

func (p *Pass) groupReport(g *inventory.Group) *plimsollv1.GroupReport {
	report := &plimsollv1.GroupReport{
		Id: g.ID, Mode: string(g.Settings.Mode), Priority: g.Priority(),
		MinSize: g.Wire.GetMinSize(), MaxSize: g.Wire.GetMaxSize(), TargetSize: g.Wire.GetTargetSize(), PlannedSize: g.Wire.GetTargetSize(),
		ReadyNodes: wire.Int32(g.States[inventory.Ready]), UpcomingNodes: wire.Int32(g.Upcoming + g.States[inventory.Starting]),
		UnreadyNodes: wire.Int32(g.States[inventory.Unready]), DrainingNodes: wire.Int32(g.States[inventory.Interrupted] + g.States[inventory.Draining] + g.States[inventory.Leaving]),
	}
	report.HourlyPrice, report.Catalogue = listPrice(g.Usual()), p.catalogueReport(g)
	if cost, known := g.HourlyCost(); known {
		report.HourlyCost = &cost
	}
	if until := p.Inventory.Backoff(g).Until; until.After(p.Now) {
		report.BackoffEndTime = timestamppb.New(until)
	}
	if g.Template != nil && !g.HasCatalogue() {
		report.NewNodeRoom = p.Model.Quantities(g.Template.Room)
	}
	if resize := p.resizeOf(g); resize != nil {
		report.PlannedSize = resize.GetTargetSize()
		report.Reasons = append(report.Reasons, resize.GetReason())
	}
	if count := report.GetUpcomingNodes(); count > 0 {
		report.Reasons = append(report.Reasons, reason.NodesOnTheirWay.With("group", g.ID, "nodes", strconv.Itoa(int(count)), "timeout", g.Waits.Provision.String()))
	}
	growth := p.Inventory.CannotGrow(g, p.Growth)
	if growth != nil {
		report.Reasons = append(report.Reasons, growth)
	}
	report.Reasons = append(report.Reasons, unavailableReasons(g, growth)...)
	if removal := g.RemovalBlocker(); removal != nil && removal.GetCode() != growth.GetCode() {
		report.Reasons = append(report.Reasons, removal)
	} else if g.Settings.Mode == config.ModeRemoveEmpty {
		report.Reasons = append(report.Reasons, g.ModeReason())
	}
	rotations, progress := p.Disruption.Rotations(g)
	report.Rotations = rotations
	report.Reasons = slices.Concat(report.Reasons, progress, p.Inventory.Doubts(g))
	if len(g.Nodes) > 0 {
		report.OldestNodeTime = slices.MinFunc(g.Nodes, func(a, b *inventory.Node) int { return a.Created.Compare(b.Created) }).Wire.GetCreateTime()
	}
	if len(report.Reasons) == 0 {
		report.Reasons = []*plimsollv1.Reason{reason.SizeFitsDemand.With("group", g.ID)}
	}
	return report
}

// resizeOf returns the group's resize, or nil.
func (p *Pass) resizeOf(g *inventory.Group) *plimsollv1.Resize {
	if i, found := slices.BinarySearchFunc(p.Resizes, g.ID, func(r *plimsollv1.Resize, id string) int { return strings.Compare(r.GetGroupId(), id) }); found {
		return p.Resizes[i]
	}
	return nil
}

// A group's report names so many of its shortages, and the lessons of so many instance types.
const listedShortages, listedTypes = 5, 10

// unavailableReasons says which of the group's offerings cannot be had, apart from a reason that has been given.
func unavailableReasons(g *inventory.Group, given *plimsollv1.Reason) []*plimsollv1.Reason {
	reasons := slices.Clone(g.Unavailable[:min(len(g.Unavailable), listedShortages)])
	for i := 0; g.SpansZones() && i < len(g.Offerings); i++ {
		if blocker := g.Offerings[i].Blocker; blocker != nil && !slices.Contains(reasons, blocker) {
			reasons = append(reasons, blocker)
		}
	}
	return slices.DeleteFunc(reasons, func(r *plimsollv1.Reason) bool { return r == given })
}

// lessonReasons says what the group's nodes have taught about the next one.
func lessonReasons(g *inventory.Group) (reasons []*plimsollv1.Reason) {
	add := func(lessons []template.Lesson, of string) {
		for _, lesson := range lessons {
			source := "an earlier node"
			if lesson.Node != "" {
				source = "node " + lesson.Node + " at " + reason.Time(lesson.Time)
			}
			reasons = append(reasons, reason.TemplateLearned.With("source", source+of, "detail", strings.Join(lesson.Facts, ", ")))
		}
	}
	if g.HasCatalogue() {
		taught := g.Taught()
		for _, t := range taught[:min(len(taught), listedTypes)] {
			add(t.Lessons(), ", for the type "+t.Name)
		}
	} else {
		add(g.Templates.Lessons(), "")
	}
	if g.SpansZones() {
		zones := make([]string, len(g.Offerings))
		for i, offering := range g.Offerings {
			zones[i] = offering.Name
		}
		reasons = append(reasons, reason.GroupSpansZones.With("group", g.ID, "zones", strings.Join(zones, ", ")))
	}
	return reasons
}
