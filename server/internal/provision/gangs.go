package provision

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/demand"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// WhyBlocked says why no group adds a node for a pod, in the what-if as it stands and with so much ordered.
type WhyBlocked func(*model.Pod, *inventory.Growth) *plimsollv1.Reason

// placeWhole places the demand so that each gang has room for enough pods, or for none. It also returns the batches
// of those that it refuses. Packed together, two gangs could each get half. So they are first admitted in turn,
// and only then packed with the rest of the demand, which is cheaper.
func (p *Provisioner) placeWhole(s *Supply, d *demand.Demand, removals Removals) (o *Order, refused []*placement.Batch) {
	if !slices.ContainsFunc(d.Batches, func(b *placement.Batch) bool { return b.Gang != nil }) {
		return p.bestAttempt(s, d, removals), nil
	}
	start, unserved := p.model.Mark(), len(d.Unserved)
	p.admitInTurn(s, d, removals)
	p.model.Rollback(start)
	o = p.bestAttempt(s, d, removals)
	if slices.ContainsFunc(d.Batches, func(b *placement.Batch) bool { return b.Gang != nil && b.Gang.Short() }) {
		// The packing gave a gang's room to others, or first fit lost it, so the turns stand as they were taken.
		p.model.Rollback(start)
		o = p.admitInTurn(s, d, removals).finish(removals.Moving)
	}
	return o, d.Unserved[unserved:]
}

// turns places demand one part after the other, and orders for each before it goes on.
type turns struct {
	*Provisioner

	supply *Supply
	demand *demand.Demand
	order  *Order
	// seats holds, by layout key, where the last pass had pods that no part has placed yet.
	seats map[uint64][]*model.Node
	// reclaimers has one for each part, as a refused gang's must go with it.
	reclaimers []*placement.Reclaimer
	// misfits holds the refusals by what was asked for. Room only shrinks, so a queue of like gangs costs one try.
	misfits map[string]misfit
}

// misfit is for how many pods a gang found room, and why not for the next.
type misfit struct {
	placed int
	why    *plimsollv1.Reason
}

// admitInTurn places the demand that is not speculative, and refuses the gangs that it cannot place. Among equally urgent
// pods the single ones go first, as the scheduler gives them each node that comes, and then the gangs, the oldest first.
func (p *Provisioner) admitInTurn(s *Supply, d *demand.Demand, removals Removals) *turns {
	t := &turns{Provisioner: p, supply: s, demand: d, misfits: map[string]misfit{}}
	t.order = p.attempt(s, &demand.Demand{}, Removals{Avoided: removals.Avoided}, approach{})
	placement.Reset(d.Batches)
	t.seats = p.seatsOf(s, d.Batches)
	actual, _ := placement.SplitSpeculative(d.Batches)
	seen := map[*placement.Gang]bool{}
	for tier := range placement.Tiers(actual) {
		var single []*placement.Batch
		var gangs []*placement.Gang
		for _, b := range tier {
			if b.Gang == nil {
				single = append(single, b)
			} else if !seen[b.Gang] {
				seen[b.Gang] = true
				gangs = append(gangs, b.Gang)
			}
		}
		t.place(single)
		slices.SortFunc(gangs, func(a, b *placement.Gang) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name)) })
		for _, gang := range gangs {
			t.admit(gang)
		}
	}
	d.SetAsideBlocked()
	return t
}

// seatsOf lists a node for each pod of the layouts. The nodes on their way may hold the gangs only as they were packed.
func (p *Provisioner) seatsOf(s *Supply, batches []*placement.Batch) map[uint64][]*model.Node {
	seats, byKey := map[uint64][]*model.Node{}, map[uint64][]*placement.Batch{}
	if !p.hasLayouts(s) {
		return seats
	}
	pods := map[uint64]int{}
	for _, b := range batches {
		key := layoutKey(b)
		byKey[key] = append(byKey[key], b)
		pods[key] += b.Count
	}
	for _, g := range p.inventory.Groups {
		for node, layout := range p.layoutsOf(s, g, byKey) {
			for _, entry := range layout {
				for range min(entry.Count, pods[entry.Need]-len(seats[entry.Need])) {
					seats[entry.Need] = append(seats[entry.Need], node)
				}
			}
		}
	}
	return seats
}

// finish places the pods of the drains under way, and then the speculative demand.
func (t *turns) finish(moving [][]*placement.Batch) *Order {
	for _, batches := range moving {
		placement.Reset(batches)
		placement.FillAll(t.model, batches, t.supply.Staying, t.supply.Usable)
	}
	_, speculative := placement.SplitSpeculative(t.demand.Batches)
	for tier := range placement.Tiers(speculative) {
		t.place(tier)
	}
	t.order.dropUnused()
	for _, reclaimer := range t.reclaimers {
		reclaimer.Close()
	}
	return t.order
}

func (t *turns) place(batches []*placement.Batch) {
	if len(batches) == 0 {
		return
	}
	for _, b := range batches {
		t.supply.placeNominated(t.model, b)
		for key := layoutKey(b); b.Left() > 0 && len(t.seats[key]) > 0; t.seats[key] = t.seats[key][1:] {
			placement.PlaceOn(t.model, b, t.seats[key][0], 1)
		}
	}
	placement.FillAll(t.model, batches, append(t.supply.lineupsFor(batches[0]), t.order.ordered())...)
	reclaimer := t.newReclaimer(t.supply, t.demand)
	t.reclaimers = append(t.reclaimers, reclaimer)
	reclaimer.Reclaim(batches)
	t.order.Provide(batches)
}

func (t *turns) admit(gang *placement.Gang) {
	slices.SortStableFunc(gang.Batches, placement.Compare)
	asked := askedBy(gang)
	m, known := t.misfits[asked]
	if !known {
		checkpoint, ordered := placement.NewCheckpoint(t.model, gang.Batches), len(t.order.Nodes)
		seats := map[uint64][]*model.Node{}
		for _, b := range gang.Batches {
			seats[layoutKey(b)] = t.seats[layoutKey(b)]
		}
		t.place(gang.Batches)
		if !gang.Short() {
			return
		}
		stuck := gang.Batches[slices.IndexFunc(gang.Batches, func(b *placement.Batch) bool { return b.Left() > 0 })]
		m = misfit{placed: gang.Placed(), why: t.WhyBlocked(stuck.Rest()[0], t.supply.Growth)}
		delivered, obtainable := t.partialDelivery(gang, stuck), t.inventory.AnyAdmits(stuck.Rest()[0])
		checkpoint.Restore()
		maps.Copy(t.seats, seats)
		t.order.truncate(ordered)
		t.reclaimers = t.reclaimers[:len(t.reclaimers)-1]
		if obtainable && t.repack(gang) {
			return
		}
		t.misfits[asked] = m
		t.supply.PartlyDelivered = append(t.supply.PartlyDelivered, delivered...)
	}
	facts := []string{"gang", gang.Name, "needed", strconv.Itoa(gang.Needed), "count", strconv.Itoa(m.placed)}
	if gang.AtHand() {
		gang.Refuse(reason.NoRoomAtHand.With(facts...))
		return
	}
	facts = append(facts, "detail", cmp.Or(m.why.GetFacts()["detail"], m.why.GetMessage()), "remedy", m.why.GetRemedy())
	gang.Refuse(reason.GangDoesNotFit.With(facts...))
}

// repack packs a gang onto the nodes that need no order, and reports whether it fits. If not, it changes nothing.
// Nodes that were bought for a tight packing are too few for first fit, and their layouts do not outlast a restart or a surprise about zones.
func (t *turns) repack(gang *placement.Gang) bool {
	if gang.AtHand() || !mixed(gang.Batches) {
		return false
	}
	var offerings []*inventory.Offering
	for _, g := range t.inventory.Groups {
		if len(t.supply.emptyNodes(g)) > 0 {
			offerings = append(offerings, g.Offerings...)
		}
	}
	if len(offerings) == 0 {
		return false
	}
	checkpoint, lineups := placement.NewCheckpoint(t.model, gang.Batches), append(t.supply.lineupsFor(gang.Batches[0]), t.order.ordered())
	// Nothing is ordered. The offerings only name the domains among which a spread is shared out.
	packer := NewOrder(t.model, t.inventory, t.supply.Growth, lineups...)
	packer.From(offerings, TrialEffort, t.alarm.Now)
	// The pods of a gang are passed as single ones, or refit would leave them to first fit.
	for _, b := range gang.Batches {
		t.supply.placeNominated(t.model, b)
		b.Gang = nil
	}
	packer.refit(gang.Batches, lineups)
	for _, b := range gang.Batches {
		b.Gang = gang
	}
	placement.FillAll(t.model, gang.Batches, lineups...)
	if gang.Short() {
		checkpoint.Restore()
		return false
	}
	return true
}

// askedBy is equal for gangs that fit alike.
func askedBy(gang *placement.Gang) string {
	asked := strconv.AppendInt(nil, int64(gang.Needed), 10)
	for _, b := range gang.Batches {
		if w := b.Pods[0].Workload; !b.Class().FreeOfInterPodRules() || b.Class().HasClaims() || b.Nominated != nil || (w != nil && w.Terminating() > 0) {
			return gang.Name
		}
		spec := &b.Class().Object.Spec
		asked = fmt.Appendf(asked, " %d %t %q", b.Count, spec.PreemptionPolicy != nil && *spec.PreemptionPolicy == corev1.PreemptNever, b.Need().Key.Value())
	}
	return string(asked)
}

// partialDelivery returns the nodes that came for a gang whose other nodes the cloud has failed to deliver.
func (t *turns) partialDelivery(gang *placement.Gang, stuck *placement.Batch) (nodes []*model.Node) {
	failing := func(g *inventory.Group) bool {
		backedOff := t.inventory.Backoff(g).Until.After(t.alarm.Now)
		return slices.ContainsFunc(g.Offerings, func(o *inventory.Offering) bool {
			return (backedOff || (o.Blocker != nil && !o.FailedAt.Before(gang.Since))) && t.model.Admits(o.Template, stuck.Rest()[0])
		})
	}
	if !slices.ContainsFunc(t.inventory.Groups, failing) {
		return nil
	}
	for _, b := range gang.Batches {
		for _, l := range b.Landings {
			if node := l.Node; node.Wire != nil && node.Reschedulable == 0 && !node.Wire.GetCreateTime().AsTime().Before(gang.Since) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}
