// Package paging reads EC2's lists whole, or not at all.
package paging

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

// Paginator is any of EC2's.
type Paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*ec2.Options)) (Page, error)
}

// All returns the items on every page.
func All[Page, Item any](ctx context.Context, action string, pages Paginator[Page], items func(Page) []Item) (all []Item, _ error) {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, failure.Of(action, err)
		}
		// The SDK takes an empty reply, or a proxy's own page, for one that lacks the list.
		if items(page) == nil {
			return nil, errors.New(action + ": the reply has no list")
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// Filter matches any of the values.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// Instances returns those that pass all the filters.
func Instances(ctx context.Context, api *ec2.Client, filters ...types.Filter) (instances []types.Instance, _ error) {
	pages := ec2.NewDescribeInstancesPaginator(api, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(1000))})
	reservations, err := All(ctx, "ec2:DescribeInstances", pages, func(page *ec2.DescribeInstancesOutput) []types.Reservation { return page.Reservations })
	for _, reservation := range reservations {
		instances = append(instances, reservation.Instances...)
	}
	return instances, err
}
