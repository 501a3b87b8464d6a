package provision

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/demand"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// Resizes ends a pass. It returns the targets to set: for what was ordered, and for what is no longer wanted.
func (p *Provisioner) Resizes(s *Supply, d *demand.Demand) (resizes []*plimsollv1.Resize) {
	served := servedByGroup(s.Ordered, d.Batches)
	clear(p.lowering)
	for _, g := range p.inventory.Groups {
		change, why := s.Growth.Counts[g.Index], s.groups[g.Index].why
		switch pods, padding := served[g.ID], s.groups[g.Index].padding; {
		case change == 0:
			change, why = p.cancellation(s, g)
		case pods != nil && padding > 0:
			why = reason.ZonesLevelled.With("group", g.ID, "nodes", strconv.Itoa(change), "demand", pods.String(), "count", strconv.Itoa(padding))
		case pods != nil:
			why = reason.PodsNeedNodes.With("group", g.ID, "nodes", strconv.Itoa(change), "demand", pods.String())
		}
		switch {
		case change == 0:
			continue
		case change < 0:
			p.lowering[g.ID] = true
		default:
			p.timeSurplus(g, false)
		}
		resizes = append(resizes, &plimsollv1.Resize{
			Launches: p.launches(s, g, d.Batches),
			GroupId:  g.ID, FromSize: g.Wire.GetTargetSize(), TargetSize: wire.Int32(g.Target() + change), ExpectedRevision: g.Wire.GetRevision(), Reason: why,
		})
	}
	return resizes
}

// cancellation returns by how much to lower a group's target. It covers only capacity that has no instance.
func (p *Provisioner) cancellation(s *Supply, g *inventory.Group) (int, *plimsollv1.Reason) {
	supply, unused := &s.groups[g.Index], 0
	for _, node := range supply.arrivals[min(g.States[inventory.Starting], len(supply.arrivals)):] {
		if len(node.Scheduled()) == 0 && !supply.wanted {
			unused++
		}
	}
	expired, fresh := g.Cancellable()
	room := g.Target() - g.Minimum() - g.Dead
	surplus := min(unused, g.Unfulfilled-expired, room-g.States[inventory.Draining]-len(g.Failed))
	since := p.timeSurplus(g, surplus > 0)
	expired = min(expired, room)
	switch {
	case max(expired, surplus) <= 0 || g.RemovalBlocker() != nil:
	case !p.alarm.DueOrWake(fresh) || !p.alarm.DueOrWake(p.retries.Get(stored.Cancel, g.ID).Until):
	case expired > 0:
		return -expired, g.ExpiryReason()
	case p.alarm.DueOrWake(since.Add(g.Waits.Surplus)):
		return -surplus, reason.OrderCancelled.With("group", g.ID, "nodes", strconv.Itoa(surplus))
	}
	return 0, nil
}

// timeSurplus starts or stops a group's timer, and returns since when it has run.
func (p *Provisioner) timeSurplus(g *inventory.Group, surplus bool) time.Time {
	order := p.orders[g.ID]
	if surplus == order.SurplusSince.IsZero() {
		order.SurplusSince = time.Time{}
		if surplus {
			order.SurplusSince = p.alarm.Now
		}
		p.keep(g.ID, order)
	}
	return order.SurplusSince
}

// RecordRefusal notes that a resize failed. A refusal to grow arrives with the group instead.
func (p *Provisioner) RecordRefusal(groupID, message string) {
	if g := p.inventory.Group(groupID); g != nil && p.lowering[groupID] {
		p.retries.Fail(stored.Retry{Action: stored.Cancel, Scope: groupID, Time: p.alarm.Now, Message: message}, retry.Policy{Pause: g.Waits.Backoff})
	}
}

// served sums up the demand that a group's new nodes are for.
type served struct {
	counts    map[plimsollv1.DemandKind]int
	workloads []string
}

func servedByGroup(nodes []*model.Node, batches []*placement.Batch) map[string]*served {
	if len(nodes) == 0 {
		return nil
	}
	ordered := make(map[*model.Node]bool, len(nodes))
	for _, node := range nodes {
		ordered[node] = true
	}
	byGroup := map[string]*served{}
	for _, b := range batches {
		for _, l := range b.Landings {
			if !ordered[l.Node] {
				continue
			}
			s := byGroup[l.Node.GroupID]
			if s == nil {
				s = &served{counts: map[plimsollv1.DemandKind]int{}}
				byGroup[l.Node.GroupID] = s
			}
			s.counts[b.Kind] += l.Count
			if key := b.WorkloadKey(); key != "" && len(s.workloads) <= namedWorkloads && !slices.Contains(s.workloads, key) {
				s.workloads = append(s.workloads, key)
			}
		}
	}
	return byGroup
}

const namedWorkloads = 3

var demandNouns = [...]string{
	placement.Pending: "pending pod(s)", placement.Specified: "replica(s) not yet created", placement.Forecast: "forecast replica(s)",
	placement.Scheduled: "scheduled replica(s)", placement.Headroom: "unit(s) of headroom", placement.Displaced: "displaced pod(s)",
	placement.Predicted: "predicted replica(s)",
	placement.Requested: "requested pod(s)", placement.Booked: "booked pod(s)",
}

func (s *served) String() string {
	var parts []string
	for kind, noun := range demandNouns {
		if count := s.counts[plimsollv1.DemandKind(kind)]; count > 0 {
			parts = append(parts, reason.Counted(count, noun))
		}
	}
	text := strings.Join(parts, " and ")
	if len(s.workloads) > 0 {
		text += " of " + strings.Join(s.workloads[:min(len(s.workloads), namedWorkloads)], ", ")
	}
	if len(s.workloads) > namedWorkloads {
		text += " and others"
	}
	return text
}
