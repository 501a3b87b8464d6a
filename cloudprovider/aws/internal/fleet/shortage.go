package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

const (
	// shortageLife is how long what a launch could not get is left alone.
	shortageLife = 3 * time.Minute
	// throttledWait is short, since throttling says nothing of the offerings.
	throttledWait = 15 * time.Second
	// subnetWait outlasts the next reading of the subnets.
	subnetWait = time.Minute
)

// refusal is why a fleet did not launch some of its offerings.
type refusal struct {
	token, code string
	err         error
	offerings   []offering
	// total is set if the fleet launched nothing, and this was the cause for all its offerings.
	total bool
}

// note turns a refusal into a shortage, whose scope is all that would fail for the same cause.
func (p *pool) note(v *view, r refusal, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range r.offerings {
		scope, shortage := o.id(), cloudprovider.Shortage{Err: r.err, Time: now, Retry: now.Add(shortageLife)}
		switch {
		case r.code == "InsufficientFreeAddressesInSubnet":
			// The zone may have another.
			p.full[pick(v.roomy[o.zone], r.token)] = now
			continue
		case r.code == "VcpuLimitExceeded", r.code == "MaxSpotInstanceCountExceeded":
			scope = quotaOf(o)
			shortage.Offerings = v.catalogue.overQuota(o)
			if earlier := p.shortages[scope]; now.Sub(earlier.Time) < shortageLife && len(earlier.Offerings) > len(shortage.Offerings) {
				continue
			}
		// A missing permission or role would fail thousands of other offerings, one fleet after another.
		case r.code == "MaxFleetCountExceeded", r.total && errors.Is(r.err, cloudprovider.ErrMisconfigured):
			scope = o.capacity
			shortage.Labels = map[string]string{cloudprovider.CapacityTypeLabel: o.capacity}
		case r.code == "VolumeLimitExceeded":
			scope = ""
		default:
			shortage.Offerings = []string{o.id()}
		}
		if errors.Is(r.err, cloudprovider.ErrThrottled) {
			shortage.Retry = now.Add(throttledWait)
		}
		p.shortages[scope] = shortage
	}
}

// quotaOf names the quota of vCPUs that an offering counts against. EC2 has one for each capacity type and set of categories.
func quotaOf(o offering) string {
	category, _ := categoryOf(o.kind)
	switch category {
	case "a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z":
		category = "standard"
	case "gr", "vt":
		category = "g"
	}
	return o.capacity + " " + category
}

// overQuota returns the offerings of the same quota that are no smaller than one which exceeded it.
func (c *catalogue) overQuota(failed offering) (ids []string) {
	quota, shares := quotaOf(failed), map[string]bool{}
	for kind, cpus := range c.cpus {
		shares[kind] = cpus >= c.cpus[failed.kind] && quotaOf(offering{kind: kind, capacity: failed.capacity}) == quota
	}
	for _, offered := range c.Offerings {
		if o := c.byID[offered.ID]; shares[o.kind] && o.capacity == failed.capacity {
			ids = append(ids, offered.ID)
		}
	}
	return ids
}

// currentShortages needs the pool's lock.
func (p *pool) currentShortages(v *view, now time.Time) (all []cloudprovider.Shortage) {
	for _, member := range v.members {
		err := failedAtLaunch(member)
		if err == nil {
			continue
		}
		// A volume that cannot be made, as for want of its key, fails on every type.
		scope, shortage := "", cloudprovider.Shortage{Err: err, Time: member.created, Retry: member.created.Add(shortageLife)}
		if errors.Is(err, cloudprovider.ErrOutOfCapacity) {
			scope, shortage.Offerings = member.offering.id(), []string{member.offering.id()}
		}
		// EC2 lists the instance for an hour, so a later failure may have the scope by now.
		if !member.created.Before(p.shortages[scope].Time) {
			p.shortages[scope] = shortage
		}
	}
	maps.DeleteFunc(p.shortages, func(_ string, s cloudprovider.Shortage) bool { return now.Sub(s.Time) > shortageLife })
	for _, scope := range slices.Sorted(maps.Keys(p.shortages)) {
		shortage := p.shortages[scope]
		shortage.Offerings = slices.DeleteFunc(slices.Clone(shortage.Offerings), func(id string) bool { return v.catalogue.byID[id] == offering{} })
		if (len(shortage.Offerings) == 0) == (len(p.shortages[scope].Offerings) == 0) {
			all = append(all, shortage)
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(v.roomy)) {
		if best := v.roomy[zone][0]; best.free < fewestAddresses {
			at := slices.MaxFunc([]time.Time{v.subnets.read, p.full[best.id]}, time.Time.Compare)
			all = append(all, cloudprovider.Shortage{
				Err:    fmt.Errorf("%w: no subnet of the pool in %s has %d free addresses", cloudprovider.ErrOutOfCapacity, zone, fewestAddresses),
				Labels: map[string]string{zoneLabel: zone}, Time: at, Retry: at.Add(subnetWait),
			})
		}
	}
	return all
}

// failedAtLaunch says why EC2 terminated an instance that its fleet had reported as launched. Unless that is
// a shortage, the instance is just missing, and is bought again and again.
func failedAtLaunch(i instance) error {
	code := aws.ToString(i.reason.Code)
	message := cmp.Or(strings.TrimPrefix(aws.ToString(i.reason.Message), code+": "), "an instance was terminated at its launch")
	side, name, _ := strings.Cut(code, ".")
	switch {
	case i.live():
	case code == "Client.InternalError":
		return failure.Misconfigured("%s: %s; check that the key of the launch template's volumes may be used", code, message)
	case side == "Server" && (name == "InternalError" || name == "InsufficientInstanceCapacity"), name == "VolumeLimitExceeded", strings.HasPrefix(name, "Invalid"):
		return failure.OfFleet(name, message)
	}
	return nil
}
