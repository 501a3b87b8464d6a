package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/paging"
)

// fewestAddresses is what a subnet must have free. With fewer, a node would start and have next to none for its pods.
const fewestAddresses = 16

type subnet struct {
	id, zone, zoneID string
	free             int
}

type subnets struct {
	all  []subnet
	read time.Time
}

func (ps *Pools) readSubnets(ctx context.Context, name string) (subnets, error) {
	p := ps.pools[name]
	request := &ec2.DescribeSubnetsInput{SubnetIds: p.Subnets}
	for _, key := range slices.Sorted(maps.Keys(p.SubnetTags)) {
		filter := paging.Filter("tag:"+key, p.SubnetTags[key])
		if p.SubnetTags[key] == "" {
			filter = paging.Filter("tag-key", key)
		}
		request.Filters = append(request.Filters, filter)
	}
	s := subnets{read: ps.Now()}
	found, err := paging.All(ctx, "ec2:DescribeSubnets", ec2.NewDescribeSubnetsPaginator(ps.API, request),
		func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
	switch {
	case err != nil:
		return s, err
	case len(found) == 0:
		return s, failure.Misconfigured("no subnet in %s has the tags %v", ps.API.Options().Region, p.SubnetTags)
	}
	for _, one := range found {
		if first, other := aws.ToString(found[0].VpcId), aws.ToString(one.VpcId); first != other {
			return s, failure.Misconfigured("its subnets are in more than one VPC: %s and %s", first, other)
		}
		free := machine.Int(one.AvailableIpAddressCount)
		if aws.ToBool(one.Ipv6Native) {
			free = math.MaxInt32
		}
		s.all = append(s.all, subnet{id: aws.ToString(one.SubnetId), zone: aws.ToString(one.AvailabilityZone), zoneID: aws.ToString(one.AvailabilityZoneId), free: free})
	}
	slices.SortFunc(s.all, func(a, b subnet) int { return cmp.Compare(a.id, b.id) })
	return s, nil
}

// roomy returns the subnets of each zone that have at least half as many free addresses as its emptiest, which comes first.
// full says when a launch last found each without an address.
func (s subnets) roomy(full map[string]time.Time, now time.Time) map[string][]subnet {
	byZone := map[string][]subnet{}
	for _, one := range s.all {
		if now.Sub(full[one.id]) < shortageLife {
			one.free = 0
		}
		byZone[one.zone] = append(byZone[one.zone], one)
	}
	for zone, all := range byZone {
		slices.SortStableFunc(all, func(a, b subnet) int { return cmp.Compare(b.free, a.free) })
		enough := min(max(all[0].free/2, fewestAddresses), all[0].free)
		byZone[zone] = slices.DeleteFunc(all, func(one subnet) bool { return one.free < enough })
	}
	return byZone
}

// pick goes by the token, since a repeated fleet must name the same subnet, which by then is seldom the emptiest.
func pick(roomy []subnet, token string) string {
	weight := func(s subnet) []byte {
		sum := sha256.Sum256([]byte(token + s.id))
		return sum[:]
	}
	return slices.MaxFunc(roomy, func(a, b subnet) int { return bytes.Compare(weight(a), weight(b)) }).id
}

// zones returns their IDs by their names.
func (s subnets) zones() map[string]string {
	zones := map[string]string{}
	for _, one := range s.all {
		zones[one.zone] = one.zoneID
	}
	return zones
}
