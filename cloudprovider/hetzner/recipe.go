package hetzner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// recipe is a pool's settings with each name looked up. It never changes.
type recipe struct {
	// create lacks only the name.
	create   hcloud.ServerCreateOpts
	network  *hcloud.Network
	template *cloudprovider.NodeTemplate
	price    *float64
}

// resolver looks names up, each once however many pools use it. It serves one round.
type resolver struct {
	api    *hcloud.Client
	config Config
	// answers holds what each request gave, errors too.
	answers map[string]answer
}

type answer struct {
	value any
	err   error
}

func newResolver(api *hcloud.Client, config Config) *resolver {
	return &resolver{api: api, config: config, answers: map[string]answer{}}
}

// find returns nil for no name, and an error for a name that the project lacks.
func find[T any](ctx context.Context, r *resolver, kind, name string, get func(context.Context, string) (*T, *hcloud.Response, error)) (*T, error) {
	if name == "" {
		return nil, nil
	}
	what := fmt.Sprintf("%s %q", kind, name)
	if _, asked := r.answers[what]; !asked {
		found, _, err := get(ctx, name)
		if err = classify("look up "+what, err); err == nil && found == nil {
			err = misconfigured("the project has no %s", what)
		}
		r.answers[what] = answer{found, err}
	}
	return r.answers[what].value.(*T), r.answers[what].err
}

func (r *resolver) recipe(ctx context.Context, pool Pool) (*recipe, error) {
	serverType, err := find(ctx, r, "server type", pool.ServerType, r.api.ServerType.Get)
	if err != nil {
		return nil, err
	}
	price, err := hourlyPrice(serverType, pool.Location)
	if err != nil {
		return nil, err
	}
	made := &recipe{template: template(pool, serverType), price: price, create: hcloud.ServerCreateOpts{
		ServerType: serverType, Location: &hcloud.Location{Name: pool.Location}, UserData: pool.CloudInit,
		Labels:    map[string]string{},
		PublicNet: &hcloud.ServerCreatePublicNet{EnableIPv4: !r.config.NoPublicIPv4, EnableIPv6: !r.config.NoPublicIPv6},
		// A server gets an address in a chosen subnet only by being attached later, which must precede its boot.
		StartAfterCreate: new(!pool.Subnet.IsValid()),
	}}
	maps.Copy(made.create.Labels, pool.ServerLabels)
	made.create.Labels[poolLabel] = pool.Name
	if made.create.Image, err = r.image(ctx, pool, serverType.Architecture); err != nil {
		return nil, err
	}
	if made.create.PlacementGroup, err = find(ctx, r, "placement group", pool.PlacementGroup, r.api.PlacementGroup.Get); err != nil {
		return nil, err
	}
	if err := r.addAccess(ctx, pool, &made.create); err != nil {
		return nil, err
	}
	if made.network, err = r.network(ctx, pool); err != nil {
		return nil, err
	}
	if made.network != nil && !pool.Subnet.IsValid() {
		made.create.Networks = []*hcloud.Network{made.network}
	}
	return made, nil
}

func (r *resolver) addAccess(ctx context.Context, pool Pool, create *hcloud.ServerCreateOpts) error {
	for _, name := range pool.Firewalls {
		firewall, err := find(ctx, r, "firewall", name, r.api.Firewall.Get)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(create.Firewalls, func(f *hcloud.ServerCreateFirewall) bool { return f.Firewall.ID == firewall.ID }) {
			create.Firewalls = append(create.Firewalls, &hcloud.ServerCreateFirewall{Firewall: *firewall})
		}
	}
	key, err := find(ctx, r, "SSH key", r.config.SSHKey, r.api.SSHKey.Get)
	if key != nil {
		create.SSHKeys = []*hcloud.SSHKey{key}
	}
	return err
}

func (r *resolver) network(ctx context.Context, pool Pool) (*hcloud.Network, error) {
	network, err := find(ctx, r, "network", r.config.Network, r.api.Network.Get)
	if err != nil || !pool.Subnet.IsValid() {
		return network, err
	}
	var ranges []string
	for _, subnet := range network.Subnets {
		ranges = append(ranges, subnet.IPRange.String())
	}
	if !slices.Contains(ranges, pool.Subnet.Masked().String()) {
		return nil, misconfigured("network %q has no subnet %s, only %q", network.Name, pool.Subnet, ranges)
	}
	return network, nil
}

// image goes by ID or name, and else takes the newest snapshot that the text selects by label.
func (r *resolver) image(ctx context.Context, pool Pool, architecture hcloud.Architecture) (*hcloud.Image, error) {
	name, arch := pool.AMD64Image, goArch(architecture)
	if architecture == hcloud.ArchitectureARM {
		name = pool.ARM64Image
	}
	if name == "" {
		return nil, misconfigured("imagesForArch names no image for %s, which server type %q needs", arch, pool.ServerType)
	}
	image, err := find(ctx, r, arch+" image", name, func(ctx context.Context, name string) (*hcloud.Image, *hcloud.Response, error) {
		image, response, err := r.api.Image.GetForArchitecture(ctx, name, architecture)
		if image != nil || err != nil {
			return image, response, err
		}
		snapshots, response, err := r.api.Image.List(ctx, hcloud.ImageListOpts{
			ListOpts: hcloud.ListOpts{LabelSelector: name}, Sort: []string{"created:desc"}, Architecture: []hcloud.Architecture{architecture},
			Type: []hcloud.ImageType{hcloud.ImageTypeSnapshot}, Status: []hcloud.ImageStatus{hcloud.ImageStatusAvailable},
		})
		if len(snapshots) == 0 {
			return nil, response, err
		}
		return snapshots[0], response, nil
	})
	if err == nil && image.Architecture != architecture {
		return nil, misconfigured("image %q is not for %s, which server type %q needs", name, arch, pool.ServerType)
	}
	return image, err
}

// hourlyPrice leaves out tax. A type has a price wherever it is sold, whether or not it is in stock.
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
