// Package price reads what instances cost an hour, on demand and as spot.
package price

import (
	"cmp"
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
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/paging"
)

// Product is an instance type, or with none every type, with an operating system.
type Product struct {
	Type    string
	Windows bool
}

// Prices are list prices in the region's currency.
type Prices struct {
	OnDemand, Spot *cache.Cache[Product, *List]
}

// List holds hourly prices. It never changes.
type List struct{ Hourly map[Item]float64 }

// Item has a zone only as spot.
type Item struct{ Type, Zone string }

// Wait is how long a list of groups waits for prices that were never read. A private cluster may have no route to them.
const Wait = 3 * time.Second

func New(config aws.Config, compute *ec2.Client, now func() time.Time, log *slog.Logger) Prices {
	r := reader{region: config.Region, compute: compute, now: now}
	r.list = pricing.NewFromConfig(config, func(o *pricing.Options) { o.Region = listRegion(config.Region) })
	return Prices{OnDemand: cache.New(12*time.Hour, now, logged(log, r.onDemand)), Spot: cache.New(time.Hour, now, logged(log, r.spot))}
}

// logged is the only sign of why a group has no price, since that is no error.
func logged(log *slog.Logger, read func(context.Context, Product) (*List, error)) func(context.Context, Product) (*List, error) {
	return func(ctx context.Context, product Product) (*List, error) {
		value, err := read(ctx, product)
		if err != nil {
			log.Warn("a price cannot be read", "type", cmp.Or(product.Type, "all"), "error", err)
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

func (r reader) onDemand(ctx context.Context, product Product) (*List, error) {
	terms := map[string]string{
		"regionCode": r.region, "operatingSystem": "Linux", "tenancy": "Shared",
		"preInstalledSw": "NA", "licenseModel": "No License required", "capacitystatus": "Used", "marketoption": "OnDemand",
	}
	if product.Type != "" {
		terms["instanceType"] = product.Type
	}
	if product.Windows {
		terms["operatingSystem"] = "Windows"
	}
	request := &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), MaxResults: new(int32(100))}
	for _, field := range slices.Sorted(maps.Keys(terms)) {
		request.Filters = append(request.Filters, types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: new(terms[field])})
	}
	prices := map[Item]float64{}
	for pages := pricing.NewGetProductsPaginator(r.list, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, failure.Of("pricing:GetProducts", err)
		}
		for _, entry := range page.PriceList {
			if kind, price := hourly(entry); price > 0 {
				prices[Item{Type: kind}] = max(prices[Item{Type: kind}], price)
			}
		}
	}
	if len(prices) == 0 {
		return nil, fmt.Errorf("the price list has no %s in %s", cmp.Or(product.Type, "instances"), r.region)
	}
	return &List{prices}, nil
}

// hourly returns the type and the price in one entry of the price list, or zero.
func hourly(entry string) (kind string, price float64) {
	var product struct {
		Product struct{ Attributes struct{ InstanceType string } }
		Terms   struct {
			OnDemand map[string]struct {
				PriceDimensions map[string]struct {
					Unit         string
					PricePerUnit map[string]string
				}
			}
		}
	}
	if json.Unmarshal([]byte(entry), &product) != nil {
		return "", 0
	}
	for _, term := range product.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			// A region has one currency.
			for _, text := range dimension.PricePerUnit {
				if dimension.Unit == "Hrs" {
					price = max(price, amount(text))
				}
			}
		}
	}
	return product.Product.Attributes.InstanceType, price
}

// amount is zero for what is not a price.
func amount(text string) float64 {
	const absurd = 1e6
	if price, err := strconv.ParseFloat(text, 64); err == nil && price > 0 && price < absurd {
		return price
	}
	return 0
}

func (r reader) spot(ctx context.Context, product Product) (*List, error) {
	system := "Linux/UNIX"
	if product.Windows {
		system = "Windows"
	}
	// A start of now gives the price in force in each zone.
	request := &ec2.DescribeSpotPriceHistoryInput{ProductDescriptions: []string{system, system + " (Amazon VPC)"}, StartTime: new(r.now())}
	if product.Type != "" {
		request.InstanceTypes = []ec2types.InstanceType{ec2types.InstanceType(product.Type)}
	}
	history, err := paging.All(ctx, "ec2:DescribeSpotPriceHistory", ec2.NewDescribeSpotPriceHistoryPaginator(r.compute, request),
		func(page *ec2.DescribeSpotPriceHistoryOutput) []ec2types.SpotPrice { return page.SpotPriceHistory })
	if err != nil {
		return nil, err
	}
	prices, changed := map[Item]float64{}, map[Item]time.Time{}
	for _, change := range history {
		item := Item{Type: string(change.InstanceType), Zone: aws.ToString(change.AvailabilityZone)}
		if at, price := aws.ToTime(change.Timestamp), amount(aws.ToString(change.SpotPrice)); price > 0 && !at.Before(changed[item]) {
			prices[item], changed[item] = price, at
		}
	}
	return &List{prices}, nil
}
