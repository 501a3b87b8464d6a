package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/cache"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/paging"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/price"
)

// design is what AWS says of all that a pool could launch.
type design struct {
	template *cloudprovider.NodeTemplate
	launch   machine.Launch
	image    *types.Image
	region   *region
	subnets  subnets
	// onDemand, spot and reservations are nil where the pool has no use for them, or they cannot be read.
	onDemand, spot *price.List
	reservations   []types.CapacityReservation
	// unread holds why, by subject. awaitsPrices is set while some may still come.
	unread       map[string]error
	awaitsPrices bool
}

// region is its instance types, and the zones that have each.
type region struct {
	types []types.InstanceTypeInfo
	sold  map[price.Item]bool
}

func (ps *Pools) design(ctx context.Context, p *pool) (d design, err error) {
	if d.launch, err = ps.Machines.Templates.Get(ctx, p.Template); err != nil {
		return d, err
	}
	switch name := cmp.Or(p.Template.Name, p.Template.ID); {
	case d.launch.Unresolved != nil:
		return d, d.launch.Unresolved
	case d.launch.Image == "":
		return d, failure.Misconfigured("launch template %s names no image", name)
	case d.launch.Unfit != "":
		return d, failure.Misconfigured("launch template %s sets %s, which a pool's must not", name, d.launch.Unfit)
	}
	if d.image, err = ps.images.Get(ctx, d.launch.Image); err != nil {
		return d, err
	}
	if d.subnets, err = ps.subnets.Get(ctx, p.Name); err != nil {
		return d, err
	}
	if d.region, err = ps.region.Get(ctx, struct{}{}); err != nil {
		return d, err
	}
	d.template = &cloudprovider.NodeTemplate{Taints: p.Node.Taints, Labels: map[string]string{
		"kubernetes.io/os": "linux", "topology.kubernetes.io/region": ps.API.Options().Region, "karpenter.sh/nodepool": p.Name,
	}}
	if isWindows(d.image) {
		d.template.Labels["kubernetes.io/os"] = "windows"
	}
	maps.Copy(d.template.Labels, p.Node.Labels)
	ps.addPrices(ctx, p, &d)
	return d, nil
}

func (ps *Pools) addPrices(ctx context.Context, p *pool, d *design) {
	ctx, cancel := context.WithTimeout(ctx, price.Wait)
	defer cancel()
	everyType := price.Product{Windows: isWindows(d.image)}
	d.unread = map[string]error{}
	if slices.Contains(p.CapacityTypes, cloudprovider.Reserved) {
		d.reservations, d.unread["capacity reservations"] = ps.reservations.Get(ctx, struct{}{})
	}
	if slices.Contains(p.CapacityTypes, cloudprovider.Spot) {
		d.spot, d.unread["spot prices"] = ps.Prices.Spot.Get(ctx, everyType)
	}
	if slices.Contains(p.CapacityTypes, cloudprovider.OnDemand) {
		d.onDemand, d.unread["on-demand prices"] = ps.Prices.OnDemand.Get(ctx, everyType)
	}
	for _, err := range d.unread {
		d.awaitsPrices = d.awaitsPrices || errors.Is(err, cache.ErrPending)
	}
}

func isWindows(image *types.Image) bool { return strings.EqualFold(string(image.Platform), "windows") }

func (ps *Pools) readImage(ctx context.Context, id string) (*types.Image, error) {
	reply, err := ps.API.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
	if err != nil {
		return nil, failure.Of("ec2:DescribeImages", err)
	}
	if len(reply.Images) != 1 {
		return nil, failure.Misconfigured("the launch template's image %s is not available to this account in this region", id)
	}
	return &reply.Images[0], nil
}

func (ps *Pools) readRegion(ctx context.Context, _ struct{}) (*region, error) {
	infos, err := paging.All(ctx, "ec2:DescribeInstanceTypes",
		ec2.NewDescribeInstanceTypesPaginator(ps.API, &ec2.DescribeInstanceTypesInput{MaxResults: new(int32(100))}),
		func(page *ec2.DescribeInstanceTypesOutput) []types.InstanceTypeInfo { return page.InstanceTypes })
	if err != nil {
		return nil, err
	}
	places, err := paging.All(ctx, "ec2:DescribeInstanceTypeOfferings",
		ec2.NewDescribeInstanceTypeOfferingsPaginator(ps.API, &ec2.DescribeInstanceTypeOfferingsInput{LocationType: types.LocationTypeAvailabilityZone}),
		func(page *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
			return page.InstanceTypeOfferings
		})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(infos, func(a, b types.InstanceTypeInfo) int { return cmp.Compare(a.InstanceType, b.InstanceType) })
	r := &region{types: infos, sold: map[price.Item]bool{}}
	for _, place := range places {
		r.sold[price.Item{Type: string(place.InstanceType), Zone: aws.ToString(place.Location)}] = true
	}
	return r, nil
}

// readReservations returns those that any instance of their type may use, and that cannot be taken back.
func (ps *Pools) readReservations(ctx context.Context, _ struct{}) ([]types.CapacityReservation, error) {
	request := &ec2.DescribeCapacityReservationsInput{Filters: []types.Filter{
		paging.Filter("state", "active"), paging.Filter("instance-match-criteria", "open"), paging.Filter("tenancy", "default"),
	}}
	all, err := paging.All(ctx, "ec2:DescribeCapacityReservations", ec2.NewDescribeCapacityReservationsPaginator(ps.API, request),
		func(page *ec2.DescribeCapacityReservationsOutput) []types.CapacityReservation {
			return page.CapacityReservations
		})
	return slices.DeleteFunc(all, func(r types.CapacityReservation) bool {
		return r.ReservationType == types.CapacityReservationTypeCapacityBlock || aws.ToBool(r.Interruptible) ||
			aws.ToString(r.PlacementGroupArn) != "" || aws.ToString(r.OutpostArn) != ""
	}), err
}
