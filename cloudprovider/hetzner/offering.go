package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// offering is a server type in a location, with the image that a pool gives it.
type offering struct {
	id         string
	serverType *hcloud.ServerType
	location   *hcloud.Location
	image      *hcloud.Image
	// price leaves out tax.
	price *float64
	// inStock is Hetzner's own hint. An order may be refused all the same.
	inStock bool
	// retired says that the type can no longer be ordered there. It may keep its price.
	retired error
}

func offeringID(serverType, location string) string { return serverType + "/" + location }

// offerings returns what a pool's types and locations come to, and for each of their terms that gives nothing, why.
func (r *resolver) offerings(ctx context.Context, pool Pool, network *hcloud.Network) (found []*offering, unmatched []error, _ error) {
	types, locations, err := r.products(ctx)
	if err != nil {
		return nil, nil, err
	}
	typeTerms, locationTerms := strings.Split(pool.ServerType, ","), strings.Split(pool.Location, ",")
	// A term maps to nil once it has given an offering.
	why := map[string]error{}
	for _, pair := range matches(typeTerms, types, locationTerms, locations) {
		o, err := r.offering(ctx, pool, network, pair.serverType, pair.location)
		if err != nil && !errors.Is(err, cloudprovider.ErrMisconfigured) {
			return nil, nil, err
		}
		if err == nil && pool.hasCatalogue() {
			err = o.retired
		}
		if err == nil && !slices.ContainsFunc(found, func(other *offering) bool { return other.id == o.id }) {
			found = append(found, o)
		}
		for _, term := range pair.terms {
			if _, tried := why[term]; !tried || err == nil {
				why[term] = err
			}
		}
	}
	unmatched = unknownTerms(typeTerms, types, locationTerms, locations)
	for _, term := range slices.Concat(typeTerms, locationTerms) {
		if err := why[term]; err != nil && !slices.Contains(unmatched, err) {
			unmatched = append(unmatched, err)
		}
	}
	slices.SortFunc(found, func(a, b *offering) int { return cmp.Compare(a.id, b.id) })
	return found, unmatched, nil
}

func (r *resolver) products(ctx context.Context) ([]*hcloud.ServerType, []*hcloud.Location, error) {
	types, err := findAll(r, "server types", func(page hcloud.ListOpts) ([]*hcloud.ServerType, *hcloud.Response, error) {
		return r.api.ServerType.List(ctx, hcloud.ServerTypeListOpts{ListOpts: page})
	})
	if err != nil {
		return nil, nil, err
	}
	locations, err := findAll(r, "locations", func(page hcloud.ListOpts) ([]*hcloud.Location, *hcloud.Response, error) {
		return r.api.Location.List(ctx, hcloud.LocationListOpts{ListOpts: page})
	})
	return types, locations, err
}

// offering returns an ErrMisconfigured if the pool cannot have that type in that location.
func (r *resolver) offering(ctx context.Context, pool Pool, network *hcloud.Network, serverType *hcloud.ServerType, location *hcloud.Location) (_ *offering, err error) {
	if network != nil && !slices.ContainsFunc(network.Subnets, func(subnet hcloud.NetworkSubnet) bool {
		usable := subnet.Type != hcloud.NetworkSubnetTypeVSwitch && (!pool.Subnet.IsValid() || subnet.IPRange.String() == pool.Subnet.Masked().String())
		return usable && subnet.NetworkZone == location.NetworkZone
	}) {
		return nil, misconfigured("network %q has no subnet for the pool in %s, the network zone of %s", network.Name, location.NetworkZone, location.Name)
	}
	o := &offering{id: offeringID(serverType.Name, location.Name), serverType: serverType, location: location}
	if o.price, err = hourlyPrice(serverType, location.Name); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(serverType.Locations, func(l hcloud.ServerTypeLocation) bool { return l.Location.Name == location.Name })
	if at < 0 || serverType.Locations[at].IsDeprecated() && time.Now().After(serverType.Locations[at].UnavailableAfter()) {
		o.retired = misconfigured("server type %q can no longer be ordered in %s", serverType.Name, location.Name)
	} else {
		o.inStock = serverType.Locations[at].Available
	}
	if o.image, err = r.image(ctx, pool, serverType); err != nil {
		return nil, err
	}
	if o.image.DiskSize > float32(serverType.Disk) {
		return nil, misconfigured("image %d needs a disk of %g GB, and server type %q has %d", o.image.ID, o.image.DiskSize, serverType.Name, serverType.Disk)
	}
	return o, nil
}

// hourlyPrice returns nil for a price that makes no sense.
func hourlyPrice(serverType *hcloud.ServerType, location string) (*float64, error) {
	var locations []string
	for _, pricing := range serverType.Pricings {
		if pricing.Location.Name != location {
			locations = append(locations, pricing.Location.Name)
			continue
		}
		if price, err := strconv.ParseFloat(pricing.Hourly.Net, 64); err == nil {
			return &price, nil
		}
		return nil, nil
	}
	return nil, misconfigured("server type %q is not sold in %q, only in %s", serverType.Name, location, strings.Join(locations, ", "))
}

// match is a type and a location, with the terms that chose them.
type match struct {
	serverType *hcloud.ServerType
	location   *hcloud.Location
	terms      [2]string
}

func matches(typeTerms []string, types []*hcloud.ServerType, locationTerms []string, locations []*hcloud.Location) (all []match) {
	for _, typeTerm := range typeTerms {
		for _, serverType := range typesMatching(typeTerm, types) {
			for _, locationTerm := range locationTerms {
				for _, location := range locationsMatching(locationTerm, locations) {
					all = append(all, match{serverType, location, [2]string{typeTerm, locationTerm}})
				}
			}
		}
	}
	return all
}

func unknownTerms(typeTerms []string, types []*hcloud.ServerType, locationTerms []string, locations []*hcloud.Location) (unknown []error) {
	for _, term := range typeTerms {
		if len(typesMatching(term, types)) == 0 {
			unknown = append(unknown, misconfigured("there is no server type %q", term))
		}
	}
	var names []string
	for _, location := range locations {
		names = append(names, location.Name)
	}
	for _, term := range locationTerms {
		if len(locationsMatching(term, locations)) == 0 {
			unknown = append(unknown, misconfigured("there is no location %q, only %s", term, strings.Join(names, ", ")))
		}
	}
	return unknown
}

func locationsMatching(term string, locations []*hcloud.Location) []*hcloud.Location {
	return slices.DeleteFunc(slices.Clone(locations), func(l *hcloud.Location) bool { return !fits(term, l.Name, string(l.NetworkZone)) })
}

// typesMatching gives Arm types only to a term that matches no other. They are the cheapest, and the
// scheduler would put pods on them whose images are for amd64 alone.
func typesMatching(term string, types []*hcloud.ServerType) []*hcloud.ServerType {
	matching := slices.DeleteFunc(slices.Clone(types), func(t *hcloud.ServerType) bool { return !fits(term, t.Name, fmt.Sprint(t.ID)) })
	x86 := slices.DeleteFunc(slices.Clone(matching), func(t *hcloud.ServerType) bool { return t.Architecture == hcloud.ArchitectureARM })
	if len(x86) > 0 {
		return x86
	}
	return matching
}

// fits lets * stand for any part of the name, but not of its alias.
func fits(term, name, alias string) bool {
	matched, _ := path.Match(term, name)
	return matched || term == alias
}
