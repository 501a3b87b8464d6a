package hetzner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// recipe is a pool's settings with each name looked up. It never changes.
type recipe struct {
	// create lacks the name, and what an offering says.
	create  hcloud.ServerCreateOpts
	network *hcloud.Network
	// offerings has one entry, unless the pool has a catalogue.
	offerings []*offering
	// group holds the template, the price or the catalogue, and the shortages that the look-up showed.
	group cloudprovider.NodeGroup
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

// findAll reads a list that is never empty.
func findAll[T any](r *resolver, what string, list func(hcloud.ListOpts) ([]*T, *hcloud.Response, error)) ([]*T, error) {
	if _, asked := r.answers[what]; !asked {
		all, _, err := readPages(list)
		if err == nil && len(all) == 0 {
			err = errors.New("there are none")
		}
		r.answers[what] = answer{all, classify("list "+what, err)}
	}
	return r.answers[what].value.([]*T), r.answers[what].err
}

func (r *resolver) recipe(ctx context.Context, pool Pool) (_ *recipe, err error) {
	made := &recipe{create: hcloud.ServerCreateOpts{
		UserData: pool.CloudInit, Labels: map[string]string{},
		PublicNet: &hcloud.ServerCreatePublicNet{EnableIPv4: !r.config.NoPublicIPv4, EnableIPv6: !r.config.NoPublicIPv6},
		// A server gets an address in a chosen subnet only by being attached later, which must precede its boot.
		StartAfterCreate: new(!pool.Subnet.IsValid()),
	}}
	maps.Copy(made.create.Labels, pool.ServerLabels)
	made.create.Labels[poolLabel] = pool.Name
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
	var unmatched []error
	switch made.offerings, unmatched, err = r.offerings(ctx, pool, made.network); {
	case err != nil:
		return nil, err
	case len(made.offerings) == 0:
		return nil, unmatched[0]
	case pool.hasCatalogue():
		made.group = describeCatalogue(pool, made.offerings, unmatched, time.Now())
	default:
		made.group = describeFixed(pool, made.offerings[0], time.Now())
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
func (r *resolver) image(ctx context.Context, pool Pool, serverType *hcloud.ServerType) (*hcloud.Image, error) {
	architecture := serverType.Architecture
	name, arch := pool.AMD64Image, goArch(architecture)
	if architecture == hcloud.ArchitectureARM {
		name = pool.ARM64Image
	}
	if name == "" {
		return nil, misconfigured("imagesForArch names no image for %s, which server type %q needs", arch, serverType.Name)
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
		return nil, misconfigured("image %q is not for %s, which server type %q needs", name, arch, serverType.Name)
	}
	return image, err
}
