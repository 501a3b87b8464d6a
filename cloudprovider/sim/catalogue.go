package sim

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// spotShare is the price of spot, as a share of the price on demand.
const spotShare = 0.35

// InstanceType is a size of machine.
type InstanceType struct {
	Name string
	// CPU and Memory are the allocatable quantities, such as "3900m" and "15Gi".
	CPU, Memory string
	// HourlyPrice is the price on demand. Spot costs 35% of it.
	HourlyPrice float64
	// Labels are added to those of the type, the zone and the capacity type.
	Labels map[string]string
}

// Offerings returns each type in each zone with each capacity type, under IDs such as large/zone-a/spot.
func Offerings(types []InstanceType, zones, capacityTypes []string) []cloudprovider.Offering {
	var offerings []cloudprovider.Offering
	for _, t := range types {
		for _, zone := range zones {
			for _, capacityType := range capacityTypes {
				offerings = append(offerings, t.offering(zone, capacityType))
			}
		}
	}
	return offerings
}

func (t InstanceType) offering(zone, capacityType string) cloudprovider.Offering {
	price := t.HourlyPrice
	if capacityType == cloudprovider.Spot {
		price = math.Round(price*spotShare*1e6) / 1e6
	}
	labels := map[string]string{
		"node.kubernetes.io/instance-type": t.Name, "topology.kubernetes.io/zone": zone, cloudprovider.CapacityTypeLabel: capacityType,
	}
	maps.Copy(labels, t.Labels)
	return cloudprovider.Offering{
		ID: t.Name + "/" + zone + "/" + capacityType, HourlyPrice: &price,
		Template: &cloudprovider.NodeTemplate{Labels: labels, Allocatable: map[string]string{"cpu": t.CPU, "memory": t.Memory}},
	}
}

// CatalogueGroup returns an empty group with 24 offerings: small, medium, large and huge, with 2, 4, 8 and 16 CPUs,
// in zone-a, zone-b and zone-c, on demand and as spot. The larger the type, the less a CPU costs.
func CatalogueGroup(id string) Group {
	types := []InstanceType{
		{Name: "small", CPU: "2", Memory: "8Gi", HourlyPrice: 0.11},
		{Name: "medium", CPU: "4", Memory: "16Gi", HourlyPrice: 0.20},
		{Name: "large", CPU: "8", Memory: "32Gi", HourlyPrice: 0.38},
		{Name: "huge", CPU: "16", Memory: "64Gi", HourlyPrice: 0.70},
	}
	offerings := Offerings(types, []string{"zone-a", "zone-b", "zone-c"}, []string{cloudprovider.OnDemand, cloudprovider.Spot})
	return Group{
		ID: id, MaxSize: 50, Template: template(id, "2", "8Gi"), Catalogue: cloudprovider.NewCatalogue(offerings), BootDelay: 3 * time.Second,
	}
}

// SetCatalogue replaces a group's catalogue. Instances keep their offerings.
func (p *Provider) SetCatalogue(groupID string, catalogue *cloudprovider.Catalogue) error {
	return p.editGroup(groupID, func(g *group) { g.Catalogue = catalogue })
}

// SetStock says how many more machines of an offering can be had, or with a negative count lifts the limit.
// As in a real cloud, a stock-out shows as a shortage only once a launch has met it.
func (p *Provider) SetStock(groupID, offering string, count int) error {
	return p.editGroup(groupID, func(g *group) {
		delete(g.soldOut, offering)
		if g.stock[offering] = count; count < 0 {
			delete(g.stock, offering)
		}
	})
}

// Launch implements cloudprovider.Launcher.
func (p *Provider) Launch(ctx context.Context, request cloudprovider.LaunchRequest) error {
	return p.write(ctx, request.Group, func(g *group, now time.Time) error { return g.launch(request, now) })
}

func (g *group) launch(request cloudprovider.LaunchRequest, now time.Time) error {
	if g.requests[request.ID] {
		return nil
	}
	if needed, err := g.actual(now).CheckLaunch(request); !needed {
		return err
	}
	if g.Faults.Quota {
		return g.quotaError()
	}
	for _, launch := range request.Launches {
		for range launch.Count {
			if offering, found := g.takeFromStock(launch.Offerings, now); found {
				g.order(offering, now)
			}
		}
	}
	if g.target == request.From {
		return errSoldOut
	}
	g.requests[request.ID] = request.ID != ""
	if g.target < request.To {
		return fmt.Errorf("%w: %w", cloudprovider.ErrPartial, errSoldOut)
	}
	return nil
}

// takeFromStock returns the first of the offerings that can be had.
func (g *group) takeFromStock(offerings []string, now time.Time) (offering string, found bool) {
	for _, id := range offerings {
		at := slices.IndexFunc(g.Catalogue.Offerings, func(o cloudprovider.Offering) bool { return o.ID == id })
		if at < 0 {
			continue
		}
		left, limited := g.stock[id]
		if reserved := g.Catalogue.Offerings[at].Reserved; limited && left == 0 || reserved != nil && g.count(id) >= *reserved {
			g.soldOut[id] = now
			continue
		}
		if delete(g.soldOut, id); limited {
			g.stock[id]--
		}
		return id, true
	}
	return "", false
}

func (g *group) count(offering string) (count int) {
	for _, i := range g.instances {
		if i.offering == offering && !i.deleting {
			count++
		}
	}
	return count
}

var errSoldOut = fmt.Errorf("%w: simulated stock-out", cloudprovider.ErrOutOfCapacity)

func (g *group) shortages() (shortages []cloudprovider.Shortage) {
	for _, id := range slices.Sorted(maps.Keys(g.soldOut)) {
		shortages = append(shortages, cloudprovider.Shortage{Err: errSoldOut, Offerings: []string{id}, Time: g.soldOut[id]})
	}
	return shortages
}
