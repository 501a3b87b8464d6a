// Package price reads what instances cost an hour, on demand and as spot.
package price

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/cache"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

// Product is an instance type with an operating system.
type Product struct {
	Type    string
	Windows bool
}

// Prices are list prices in the region's currency.
type Prices struct {
	OnDemand *cache.Cache[Product, float64]
	// Spot holds prices by zone.
	Spot *cache.Cache[Product, map[string]float64]
}

func New(config aws.Config, compute *ec2.Client, now func() time.Time, log *slog.Logger) Prices {
	r := reader{region: config.Region, compute: compute, now: now}
	r.list = pricing.NewFromConfig(config, func(o *pricing.Options) { o.Region = listRegion(config.Region) })
	return Prices{OnDemand: cache.New(12*time.Hour, now, logged(log, r.onDemand)), Spot: cache.New(time.Hour, now, logged(log, r.spot))}
}

// logged is the only sign of why a group has no price, since that is no error.
func logged[V any](log *slog.Logger, read func(context.Context, Product) (V, error)) func(context.Context, Product) (V, error) {
	return func(ctx context.Context, product Product) (V, error) {
		value, err := read(ctx, product)
		if err != nil {
			log.Warn("a price cannot be read", "type", product.Type, "error", err)
		}
		return value, err
	}
}

// listRegion returns the nearest of the few regions that serve the price list. Where there is none, as in GovCloud,
// the call goes to the region itself and fails, which keeps credentials within their partition.
func listRegion(region string) string {
	area, rest, _ := strings.Cut(region, "-")
	switch {
	case strings.HasPrefix(rest, "gov-"), strings.HasPrefix(rest, "iso"), area == "eusc":
		return region
	case area == "cn":
		return "cn-northwest-1"
	case area == "ap":
		return "ap-south-1"
	case area == "eu":
		return "eu-central-1"
	}
	return "us-east-1"
}

type reader struct {
	region  string
	list    *pricing.Client
	compute *ec2.Client
	now     func() time.Time
}

func (r reader) onDemand(ctx context.Context, product Product) (float64, error) {
	terms := map[string]string{
		"regionCode": r.region, "instanceType": product.Type, "operatingSystem": "Linux", "tenancy": "Shared",
		"preInstalledSw": "NA", "licenseModel": "No License required", "capacitystatus": "Used", "marketoption": "OnDemand",
	}
	if product.Windows {
		terms["operatingSystem"] = "Windows"
	}
	request := &pricing.GetProductsInput{ServiceCode: new("AmazonEC2")}
	for _, field := range slices.Sorted(maps.Keys(terms)) {
		request.Filters = append(request.Filters, types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: new(terms[field])})
	}
	for pages := pricing.NewGetProductsPaginator(r.list, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return 0, failure.Of("pricing:GetProducts", err)
		}
		for _, entry := range page.PriceList {
			if price := hourly(entry); price > 0 {
				return price, nil
			}
		}
	}
	return 0, fmt.Errorf("the price list has no %s in %s", product.Type, r.region)
}

// hourly returns the price in one entry of the price list, or zero.
func hourly(entry string) float64 {
	var product struct {
		Terms struct {
			OnDemand map[string]struct {
				PriceDimensions map[string]struct {
					Unit         string
					PricePerUnit struct{ USD, CNY string }
				}
			}
		}
	}
	if json.Unmarshal([]byte(entry), &product) != nil {
		return 0
	}
	highest := 0.0
	for _, term := range product.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			if dimension.Unit == "Hrs" {
				highest = max(highest, amount(dimension.PricePerUnit.USD), amount(dimension.PricePerUnit.CNY))
			}
		}
	}
	return highest
}

// amount is zero for what is not a price.
func amount(text string) float64 {
	const absurd = 1e6
	if price, err := strconv.ParseFloat(text, 64); err == nil && price > 0 && price < absurd {
		return price
	}
	return 0
}

func (r reader) spot(ctx context.Context, product Product) (map[string]float64, error) {
	system := "Linux/UNIX"
	if product.Windows {
		system = "Windows"
	}
	// A start of now gives the price in force in each zone.
	request := &ec2.DescribeSpotPriceHistoryInput{
		InstanceTypes: []ec2types.InstanceType{ec2types.InstanceType(product.Type)}, ProductDescriptions: []string{system, system + " (Amazon VPC)"}, StartTime: new(r.now()),
	}
	prices, changed := map[string]float64{}, map[string]time.Time{}
	for pages := ec2.NewDescribeSpotPriceHistoryPaginator(r.compute, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, failure.Of("ec2:DescribeSpotPriceHistory", err)
		}
		for _, change := range page.SpotPriceHistory {
			zone, at, price := aws.ToString(change.AvailabilityZone), aws.ToTime(change.Timestamp), amount(aws.ToString(change.SpotPrice))
			if price > 0 && !at.Before(changed[zone]) {
				prices[zone], changed[zone] = price, at
			}
		}
	}
	return prices, nil
}
