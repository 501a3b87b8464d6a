package planner

import (
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// plan writes down what the pass decided.
func (ps *pass) plan() *plimsollv1.Plan {
	ps.resizes = make([]*plimsollv1.Resize, len(ps.groups))
	if !slices.Equal(ps.removals, ps.planned) {
		ps.planned = slices.Clip(slices.Clone(ps.removals))
	}
	plan := &plimsollv1.Plan{CreateTime: timestamppb.New(ps.now), Removals: ps.planned, GoneNodes: ps.gone, VerdictsRevision: ps.verdictsRevision()}
	plan.FinishingNodes, plan.ManagedNodes, plan.EvictLocalStoragePods = ps.finishing, wire.Int32(ps.census.managed), ps.policy.EvictLocalStoragePods
	served := ps.servedByGroup()
	for _, g := range ps.groups {
		change, why := ps.basket.counts[g.index], ps.causes[g.index]
		if change > 0 {
			g.timers.SurplusSince = time.Time{}
			if demand := served[g.id]; demand != nil {
				why = reason.PodsNeedNodes.With("group", g.id, "nodes", number(change), "demand", demand.String())
				if padding := ps.padding[g.index]; padding > 0 {
					why = reason.ZonesLevelled.With("group", g.id, "nodes", number(change), "demand", demand.String(), "count", number(padding))
				}
			}
		} else {
			change, why = ps.cancellation(g)
		}
		if g.lowering = change < 0; change != 0 {
			ps.resizes[g.index] = &plimsollv1.Resize{
				GroupId: g.id, FromSize: g.wire.GetTargetSize(), TargetSize: wire.Int32(g.target() + change), ExpectedRevision: g.wire.GetRevision(), Reason: why,
			}
			plan.Resizes = append(plan.Resizes, ps.resizes[g.index])
		}
	}
	return plan
}

// cancellation returns by how much to lower a group's target. It covers only capacity that has no instance.
func (ps *pass) cancellation(g *group) (int, *plimsollv1.Reason) {
	t := g.timers
	unused := 0
	for _, node := range ps.arrivals[g.index][min(g.states[starting], len(ps.arrivals[g.index])):] {
		if len(node.Visitors()) == 0 {
			unused++
		}
	}
	room := g.target() - g.minimum() - g.dead
	expired := min(t.Expired, room)
	surplus := min(unused, g.unbuilt-t.Expired, room-g.states[draining]-len(g.doomed))
	if ps.keepsOrder[g.index] {
		surplus = 0
	}
	if surplus <= 0 {
		t.SurplusSince = time.Time{}
	} else if t.SurplusSince.IsZero() {
		t.SurplusSince = ps.now
	}
	switch {
	case max(expired, surplus) <= 0 || g.removalBlocker() != nil || !ps.reached(t.CancelAfter):
		return 0, nil
	case expired > 0:
		return -expired, ps.expiryReason(g)
	case ps.reached(t.SurplusSince.Add(ps.waits.surplus)):
		return -surplus, reason.OrderCancelled.With("group", g.id, "nodes", number(surplus))
	}
	return 0, nil
}

// served sums up the demand that a group's new nodes are for.
type served struct {
	counts    map[plimsollv1.DemandKind]int
	workloads []string
}

func (ps *pass) servedByGroup() map[string]*served {
	if len(ps.bought) == 0 {
		return nil
	}
	bought := make(map[*model.Node]bool, len(ps.bought))
	for _, node := range ps.bought {
		bought[node] = true
	}
	byGroup := map[string]*served{}
	for _, b := range ps.demand {
		for _, l := range b.landings {
			if !bought[l.node] {
				continue
			}
			s := byGroup[l.node.Group]
			if s == nil {
				s = &served{counts: map[plimsollv1.DemandKind]int{}}
				byGroup[l.node.Group] = s
			}
			s.counts[b.kind] += l.count
			if key := b.workloadKey(); key != "" && len(s.workloads) <= namedWorkloads && !slices.Contains(s.workloads, key) {
				s.workloads = append(s.workloads, key)
			}
		}
	}
	return byGroup
}

const namedWorkloads = 3

var demandNouns = [...]string{
	pending: "pending pod(s)", specified: "replica(s) not yet created", forecast: "forecast replica(s)",
	scheduled: "scheduled replica(s)", headroom: "unit(s) of headroom", displaced: "pod(s) of a dead node",
}

func (s *served) String() string {
	var parts []string
	for kind := pending; kind <= displaced; kind++ {
		if count := s.counts[kind]; count > 0 {
			parts = append(parts, reason.Counted(count, demandNouns[kind]))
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

// verdictsRevision is a digest of what GetPlan would say of waiting pods and of nodes that stay.
func (ps *pass) verdictsRevision() uint64 {
	revision := ps.verdictsHash
	for _, b := range slices.Concat(ps.demand, ps.unserved) {
		if b.kind == pending {
			fits, coming := b.prospects()
			revision += digest(b.name, b.blocker.GetCode(), number(b.count), number(fits), number(coming), strconv.FormatBool(b.predecessor != nil), strconv.FormatBool(b.trial != nil))
		}
	}
	for _, g := range ps.groups {
		revision += digest(g.id, ps.growthBlocker(g).GetCode(), strconv.FormatBool(ps.basket.available(g) > 0))
	}
	return revision
}

// prospects returns how many of the batch's pods have room on real nodes, and how many on nodes to come.
func (b *batch) prospects() (fits, coming int) {
	for _, l := range b.landings {
		if l.node.Wire != nil {
			fits += l.count
		}
	}
	return fits, b.placed - fits
}

func digest(parts ...string) uint64 {
	hash := fnv.New64a()
	for _, part := range parts {
		_, _ = hash.Write([]byte(part))
		_, _ = hash.Write([]byte{0})
	}
	return hash.Sum64()
}

func number(n int) string { return strconv.Itoa(n) }

func money(amount float64) string {
	return strconv.FormatFloat(math.Round(amount*1e4)/1e4, 'f', -1, 64)
}
