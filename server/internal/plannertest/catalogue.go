package plannertest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// The labels of an offering. No kubelet sets CapacityType.
const (
	InstanceType = corev1.LabelInstanceTypeStable
	CapacityType = cloudprovider.CapacityTypeLabel
)

// Offering describes an entry of a group's catalogue. Its nodes are the group's, but for what it says.
type Offering struct {
	Type, Zone  string
	CPU, Memory string
	Resources   map[string]string
	Spot        bool
	// Reserved is the size of a reservation.
	Reserved int32
	Price    float64
	// TrueMemory is what its nodes have, if the provider overstates that.
	TrueMemory string
	// Fault is Refuses for one that is sold out and says so at once.
	Fault Fault
	// Dropped keeps it out of the provider's list.
	Dropped bool
}

// Sizes returns a family's offerings for some numbers of cores, in some zones, with 4Gi a core.
func (o Offering) Sizes(zones []string, cores ...int) (offerings []Offering) {
	for _, size := range cores {
		for _, zone := range zones {
			each := o
			each.Type, each.Zone, each.Price = o.Type+strconv.Itoa(size), zone, o.Price*float64(size)
			each.CPU, each.Memory = strconv.Itoa(size), strconv.Itoa(4*size)+"Gi"
			offerings = append(offerings, each)
		}
	}
	return offerings
}

func (o *Offering) capacityType() string {
	switch {
	case o.Reserved > 0:
		return cloudprovider.Reserved
	case o.Spot:
		return cloudprovider.Spot
	}
	return cloudprovider.OnDemand
}

// ID is as in m4/a/spot.
func (o *Offering) ID() string { return o.Type + "/" + o.Zone + "/" + o.capacityType() }

func (o *Offering) listing() *plimsollv1.Offering {
	listing := &plimsollv1.Offering{Id: o.ID(), Template: &plimsollv1.NodeTemplate{
		Labels:      map[string]string{InstanceType: o.Type, Zone: o.Zone, CapacityType: o.capacityType()},
		Allocatable: map[string]string{"cpu": o.CPU, "memory": o.Memory},
	}}
	maps.Copy(listing.Template.Allocatable, o.Resources)
	if o.Price > 0 {
		listing.HourlyPrice = new(o.Price)
	}
	if o.Reserved > 0 {
		listing.Reserved = new(o.Reserved)
	}
	return listing
}

// as returns the group as it is for a node of one of its offerings.
func (g *Group) as(o *Offering) *Group {
	local := g.in(o.Zone)
	local.CPU, local.Memory, local.Price, local.Fault = o.CPU, cmp.Or(o.TrueMemory, o.Memory), o.Price, cmp.Or(o.Fault, g.Fault)
	local.Labels, local.Resources = map[string]string{InstanceType: o.Type}, map[string]string{}
	maps.Copy(local.Labels, g.Labels)
	maps.Copy(local.Resources, g.Resources)
	maps.Copy(local.Resources, o.Resources)
	return local
}

func (g *Group) offering(id string) *Offering {
	if at := slices.IndexFunc(g.Offerings, func(o Offering) bool { return o.ID() == id }); at >= 0 {
		return &g.Offerings[at]
	}
	return nil
}

func (g *Group) catalogue() (offerings []*plimsollv1.Offering) {
	for _, o := range g.Offerings {
		if !o.Dropped {
			offerings = append(offerings, o.listing())
		}
	}
	return offerings
}

// EditOfferings changes each of a group's offerings from now on.
func (w *World) EditOfferings(id string, change func(*Offering)) {
	w.EditGroup(id, func(g *Group) {
		g.Offerings = slices.Clone(g.Offerings)
		for i := range g.Offerings {
			change(&g.Offerings[i])
		}
	})
}

// Machines counts a group's instances that are not being deleted, by offering.
func (w *World) Machines(id string) map[string]int {
	counts := map[string]int{}
	for _, m := range w.pool(id).machines {
		if !m.deleting() {
			counts[m.instance.GetOfferingId()]++
		}
	}
	return counts
}

// launchAll carries out the launches of a resize.
// As a backend does, it lists a shortage for each launch that could not be had in full.
func (w *World) launchAll(p *pool, launches []*plimsollv1.Launch) {
	for _, launch := range launches {
		stocked := slices.DeleteFunc(slices.Clone(launch.GetOfferingIds()), func(id string) bool { return p.as(p.offering(id)).Fault == Refuses })
		if len(stocked) == 0 {
			p.refused = append(p.refused, &plimsollv1.Shortage{Failure: w.outOfCapacity(), OfferingIds: launch.GetOfferingIds()})
			continue
		}
		for range launch.GetCount() {
			o := p.offering(stocked[0])
			if p.Astray > 0 && w.Random.Float64() < p.Astray {
				o = p.offering(stocked[w.Random.IntN(len(stocked))])
			}
			p.target++
			if local := p.as(o); local.Fault == NeverDelivers {
				p.pending = append(p.pending, &plimsollv1.Launch{Count: 1, OfferingIds: launch.GetOfferingIds()})
			} else {
				m := p.newMachine(o.Zone, plimsollv1.InstanceState_INSTANCE_STATE_CREATING, w.Now)
				m.instance.OfferingId, m.price = o.ID(), o.Price
				w.launch(local, m)
			}
		}
	}
	p.revision++
	w.stale = true
}

// launchFault checks a resize's launches against the catalogue.
func (p *pool) launchFault(resize *plimsollv1.Resize) string {
	rise, taken := resize.GetTargetSize()-resize.GetFromSize(), map[string]int32{}
	if len(p.Offerings) == 0 {
		rise = 0
	}
	for _, m := range p.machines {
		taken[m.instance.GetOfferingId()]++
	}
	var sum int32
	for _, launch := range resize.GetLaunches() {
		sum += launch.GetCount()
		for i, id := range launch.GetOfferingIds() {
			o := p.offering(id)
			if o == nil || o.Dropped || slices.Index(launch.GetOfferingIds(), id) != i {
				return "it names an offering that is not listed, or one twice"
			}
			if taken[id] += launch.GetCount(); o.Reserved > 0 && taken[id] > o.Reserved {
				return "it passes a reservation"
			}
		}
	}
	if sum != max(rise, 0) {
		return "its launches do not add up to its rise"
	}
	return ""
}

// label adds the labels that the plan asks for.
func (w *World) label() {
	for _, entry := range w.Plan.GetNodeLabels() {
		if w.Unlabelling {
			return
		}
		w.EditNode(entry.GetNodeName(), func(node *plimsollv1.Node) {
			for key, value := range entry.GetLabels() {
				node.Labels[key] = cmp.Or(node.Labels[key], value)
			}
		})
	}
}

// nextNodes returns the truth about each kind of node that the group could get now.
func (p *pool) nextNodes() (kinds []*Group) {
	for i := 0; len(p.Offerings) == 0 && i < len(p.zones()); i++ {
		kinds = append(kinds, p.in(p.zones()[i]))
	}
	for _, o := range p.Offerings {
		if local := p.as(&o); local.Fault == Healthy && !o.Dropped && o.Reserved == 0 {
			local.Labels[CapacityType] = o.capacityType()
			kinds = append(kinds, local)
		}
	}
	return kinds
}
