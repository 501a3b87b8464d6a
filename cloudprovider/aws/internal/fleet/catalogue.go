package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/price"
)

const zoneLabel = "topology.kubernetes.io/zone"

// CapacityTypes is what a pool may buy.
var CapacityTypes = []string{cloudprovider.Reserved, cloudprovider.Spot, cloudprovider.OnDemand}

// offering is an instance type in a zone, bought in one way.
type offering struct{ kind, zone, capacity string }

func (o offering) id() string { return o.kind + "/" + o.zone + "/" + o.capacity }

// catalogue never changes.
type catalogue struct {
	*cloudprovider.Catalogue
	from sources
	byID map[string]offering
	// cpus is by type.
	cpus map[string]int
}

// sources is equal for two designs that give the same catalogue, which has thousands of offerings and is asked for every few seconds.
type sources struct {
	region         *region
	image          *types.Image
	onDemand, spot *price.List
	rest           string
}

// reservation is the capacity that is reserved for one offering.
type reservation struct {
	ids         []string
	free, total int
}

func (d design) reserved() map[offering]reservation {
	platform := types.CapacityReservationInstancePlatform(cmp.Or(aws.ToString(d.image.PlatformDetails), "Linux/UNIX"))
	all := map[offering]reservation{}
	for _, r := range d.reservations {
		if r.InstancePlatform == platform {
			o := offering{aws.ToString(r.InstanceType), aws.ToString(r.AvailabilityZone), cloudprovider.Reserved}
			all[o] = reservation{
				ids:  append(all[o].ids, aws.ToString(r.CapacityReservationId)),
				free: all[o].free + machine.Int(r.AvailableInstanceCount), total: all[o].total + machine.Int(r.TotalInstanceCount),
			}
		}
	}
	return all
}

// offer needs the pool's lock.
func (p *pool) offer(d design, members []instance) (*catalogue, error) {
	used, reserved := map[offering]int{}, map[offering]int{}
	for _, member := range members {
		if member.live() {
			used[member.offering]++
		}
	}
	for o, r := range d.reserved() {
		// What is free may have been read before the pool's latest launch.
		reserved[o] = min(r.free+used[o], r.total)
	}
	zones := d.subnets.zones()
	from := sources{d.region, d.image, d.onDemand, d.spot, fmt.Sprint(d.launch.TemplateID, d.launch.Version, zones, reserved)}
	if p.catalogue == nil || p.catalogue.from != from {
		p.catalogue = p.build(d, zones, reserved)
		p.catalogue.from = from
	}
	// A pool of reserved capacity alone has nothing to offer once that has ended, and must still be able to shrink.
	if len(p.catalogue.byID) == 0 && !slices.Equal(p.CapacityTypes, []string{cloudprovider.Reserved}) {
		return nil, failure.Misconfigured("no instance type in its zones fits both its %s image and its selector %q; include may be needed", d.image.Architecture, p.Selector)
	}
	return p.catalogue, nil
}

func (p *pool) build(d design, zones map[string]string, reserved map[offering]int) *catalogue {
	c := &catalogue{byID: map[string]offering{}, cpus: map[string]int{}}
	var offerings []cloudprovider.Offering
	for _, info := range d.region.types {
		node := p.node(d, info)
		if node == nil {
			continue
		}
		c.cpus[string(info.InstanceType)] = machine.Int(info.VCpuInfo.DefaultVCpus)
		for _, o := range p.candidates(d.region, info, zones) {
			offered, sold := d.priced(o, reserved[o])
			offered.Template = &cloudprovider.NodeTemplate{Allocatable: node.Allocatable, Labels: labels.Merge(node.Labels, labels.Set{
				zoneLabel: o.zone, "topology.k8s.aws/zone-id": zones[o.zone], cloudprovider.CapacityTypeLabel: o.capacity,
			})}
			if sold && p.Selector.Matches(labels.Merge(d.template.Labels, offered.Template.Labels)) {
				offerings = append(offerings, offered)
				c.byID[offered.ID] = o
			}
		}
	}
	c.Catalogue = cloudprovider.NewCatalogue(offerings)
	return c
}

func (p *pool) candidates(r *region, info types.InstanceTypeInfo, zones map[string]string) (all []offering) {
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		for _, capacity := range CapacityTypes {
			class := types.UsageClassTypeOnDemand
			if capacity == cloudprovider.Spot {
				class = types.UsageClassTypeSpot
			}
			kind := string(info.InstanceType)
			if r.sold[price.Item{Type: kind, Zone: zone}] && slices.Contains(p.CapacityTypes, capacity) && slices.Contains(info.SupportedUsageClasses, class) {
				all = append(all, offering{kind, zone, capacity})
			}
		}
	}
	return all
}

// priced takes what a price list lacks for not sold. With no list at all, everything is sold at an unknown price.
func (d design) priced(o offering, reserved int) (_ cloudprovider.Offering, sold bool) {
	list, item := d.onDemand, price.Item{Type: o.kind}
	switch o.capacity {
	case cloudprovider.Reserved:
		return cloudprovider.Offering{ID: o.id(), HourlyPrice: new(0.0), Reserved: &reserved}, reserved > 0
	case cloudprovider.Spot:
		list, item.Zone = d.spot, o.zone
	}
	if list == nil {
		return cloudprovider.Offering{ID: o.id()}, true
	}
	hourly, sold := list.Hourly[item]
	return cloudprovider.Offering{ID: o.id(), HourlyPrice: &hourly}, sold
}

// node describes a type's Node in any zone. It is nil if the pool cannot use the type.
func (p *pool) node(d design, info types.InstanceTypeInfo) *cloudprovider.NodeTemplate {
	if !boots(d.image, info) || !included(info, p.Include) {
		return nil
	}
	m := machine.Machine{Type: machine.TypeOf(info), Launch: d.launch, Windows: isWindows(d.image)}
	m.Launch.Disks = map[string]int{}
	for _, device := range d.image.BlockDeviceMappings {
		m.Launch.Disks[aws.ToString(device.DeviceName)] = machine.Int(machine.OrZero(device.Ebs).VolumeSize)
	}
	for device, size := range d.launch.Disks {
		m.Launch.Disks[device] = cmp.Or(size, m.Launch.Disks[device])
	}
	node := machine.Template([]machine.Machine{m})
	if node.Allocatable["memory"] == "" {
		return nil
	}
	maps.Copy(node.Labels, typeLabels(info))
	for _, device := range machine.OrZero(info.NeuronInfo).NeuronDevices {
		node.Allocatable["aws.amazon.com/neuron"] = cmp.Or(number(device.Count), "0")
	}
	maps.Copy(node.Allocatable, p.Node.Allocatable)
	maps.DeleteFunc(node.Allocatable, func(_, amount string) bool { return strings.Trim(amount, "0") == "" })
	return node
}
