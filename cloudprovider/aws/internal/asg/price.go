package asg

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/price"
)

var errUnpriced = fmt.Errorf("%w: a group that chooses types by attributes, or uses capacity blocks, has no list price", errors.ErrUnsupported)

// price is what one more instance is expected to cost, blending on demand and spot as the group does above its base.
func (g *Groups) price(ctx context.Context, d design) (*float64, error) {
	var products []price.Product
	for _, m := range d.machines {
		if m.Type.Name == "" || m.Launch.Market != "" && m.Launch.Market != machine.Spot {
			return nil, errUnpriced
		}
		products = append(products, price.Product{Type: m.Type.Name, Windows: d.template.Labels[osLabel] == "windows"})
	}
	distribution := machine.OrZero(machine.OrZero(d.mix).InstancesDistribution)
	for _, segment := range distribution.DistributionSegments {
		if slices.Contains(segment.TargetCapacityTypes, types.TargetCapacityTypeCapacityBlock) {
			return nil, errUnpriced
		}
	}
	share := 1.0
	switch {
	case d.machines[0].Launch.Market == machine.Spot:
		share = 0
	case distribution.OnDemandPercentageAboveBaseCapacity != nil:
		share = float64(*distribution.OnDemandPercentageAboveBaseCapacity) / 100
	}
	var (
		onDemand, spot float64
		err            error
	)
	if share < 1 {
		spot, err = g.meanSpotPrice(ctx, products, d.zones)
	}
	if aws.ToString(distribution.OnDemandAllocationStrategy) != "lowest-price" {
		// The other strategy takes the first type that is in stock.
		products = products[:1]
	}
	if share > 0 && err == nil {
		onDemand, err = g.lowestOnDemandPrice(ctx, products)
	}
	if err != nil {
		return nil, err
	}
	return new(share*onDemand + (1-share)*spot), nil
}

func (g *Groups) lowestOnDemandPrice(ctx context.Context, products []price.Product) (float64, error) {
	var prices []float64
	for _, product := range products {
		list, err := g.Prices.OnDemand.Get(ctx, product)
		if err != nil {
			return 0, err
		}
		prices = append(prices, list.Hourly[price.Item{Type: product.Type}])
	}
	return slices.Min(prices), nil
}

// meanSpotPrice weighs each type and zone alike, since AWS's choice among them goes by capacity that it does not show.
func (g *Groups) meanSpotPrice(ctx context.Context, products []price.Product, zones []string) (float64, error) {
	var sum, count float64
	for _, product := range products {
		list, err := g.Prices.Spot.Get(ctx, product)
		if err != nil {
			return 0, err
		}
		for _, zone := range zones {
			if hourly, sold := list.Hourly[price.Item{Type: product.Type, Zone: zone}]; sold {
				sum, count = sum+hourly, count+1
			}
		}
	}
	if count == 0 {
		return 0, errors.New("none of its types is sold as spot in its zones")
	}
	return sum / count, nil
}
