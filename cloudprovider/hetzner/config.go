package hetzner

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const (
	largestUserData = 32 << 10
	// placementGroupSize is the most servers that a placement group holds.
	placementGroupSize = 10
)

// Config says which pools there are, and what their servers are made of.
type Config struct {
	// Token may read and write the project.
	Token string
	// Endpoint replaces the API's URL.
	Endpoint string
	Pools    []Pool
	// Network and SSHKey are names or IDs, and optional.
	Network, SSHKey string
	// NoPublicIPv4 and NoPublicIPv6 leave those addresses out.
	NoPublicIPv4, NoPublicIPv6 bool
	// Transport defaults to http.DefaultTransport, and Log to slog's default.
	Transport http.RoundTripper
	Log       *slog.Logger
}

// Pool is the servers whose label hcloud/node-group holds its name.
type Pool struct {
	Name             string
	MinSize, MaxSize int
	// ServerType and Location each name one, or else make the pool a catalogue: as a list with commas, with * for
	// any part of a name, or with a network zone for its locations.
	ServerType, Location string
	// AMD64Image and ARM64Image are each a name, an ID, or a label selector for the newest snapshot.
	// Only that of the server type's architecture is used.
	AMD64Image, ARM64Image string
	// CloudInit is the user data that makes a server join the cluster.
	CloudInit string
	// Labels and Taints are those that CloudInit gives the Node.
	Labels map[string]string
	Taints []cloudprovider.Taint
	// ServerLabels are set on each server.
	ServerLabels map[string]string
	// Firewalls and PlacementGroup are names or IDs.
	Firewalls      []string
	PlacementGroup string
	// Subnet, if valid, is the part of the network in which servers get their address.
	Subnet netip.Prefix
}

// A pool's name is a label's value and, with a serial after it, a host's name.
var poolName = regexp.MustCompile(`^[a-zA-Z0-9]([-.a-zA-Z0-9]{0,50}[a-zA-Z0-9])?$`)

var terms = regexp.MustCompile(`^[-a-z0-9*]+(,[-a-z0-9*]+)*$`)

// hasCatalogue knows a network zone, such as eu-central, by its hyphen.
func (p Pool) hasCatalogue() bool {
	return strings.ContainsAny(p.ServerType, ",*") || strings.ContainsAny(p.Location, ",*-")
}

func (c Config) validate() error {
	endpoint, err := url.Parse(cmp.Or(c.Endpoint, hcloud.Endpoint))
	switch {
	case c.Token == "" || strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("HCLOUD_TOKEN must hold one API token, of printable ASCII without spaces")
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http":
		return errors.New("HCLOUD_ENDPOINT is not a URL such as " + hcloud.Endpoint)
	case len(c.Pools) == 0:
		return errors.New("there is no pool: give one as --nodes=min:max:type:location:name")
	case c.NoPublicIPv4 && c.NoPublicIPv6 && c.Network == "":
		return errors.New("servers without a public address need HCLOUD_NETWORK")
	}
	placed := map[string]int{}
	for i, pool := range c.Pools {
		err := pool.validate()
		placed[pool.PlacementGroup] += pool.MaxSize
		switch {
		case err != nil:
		case slices.ContainsFunc(c.Pools[:i], func(p Pool) bool { return strings.EqualFold(p.Name, pool.Name) }):
			err = errors.New("the name is used twice")
		case pool.Subnet.IsValid() && c.Network == "":
			err = errors.New("a subnet needs HCLOUD_NETWORK")
		case pool.PlacementGroup != "" && placed[pool.PlacementGroup] > placementGroupSize:
			err = fmt.Errorf("placement group %q holds %d servers, and its pools' maximums come to %d", pool.PlacementGroup, placementGroupSize, placed[pool.PlacementGroup])
		}
		if err != nil {
			return fmt.Errorf("pool %q: %w", pool.Name, err)
		}
	}
	return nil
}

func (p Pool) validate() error {
	switch {
	case !poolName.MatchString(p.Name):
		return errors.New("the name must be up to 52 letters, digits and inner hyphens or dots, since it starts the servers' host names")
	case p.MinSize < 0 || p.MaxSize < p.MinSize:
		return fmt.Errorf("%d to %d is not a range of sizes", p.MinSize, p.MaxSize)
	case !terms.MatchString(p.ServerType):
		return fmt.Errorf("%q is not a server type such as cpx32, or a list such as cpx32,ccx*", p.ServerType)
	case !terms.MatchString(p.Location):
		return fmt.Errorf("%q is not a location such as fsn1, a list such as fsn1,nbg1, or a network zone such as eu-central", p.Location)
	case strings.TrimSpace(p.CloudInit) == "":
		return errors.New("it has no cloudInit, so its servers would never join the cluster")
	case len(p.CloudInit) > largestUserData:
		return fmt.Errorf("its cloudInit has %d bytes, and Hetzner takes %d", len(p.CloudInit), largestUserData)
	case slices.Contains(p.Firewalls, ""):
		return errors.New("one of its firewalls has an empty name")
	}
	for _, taint := range p.Taints {
		if taint.Key == "" || !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, taint.Effect) {
			return fmt.Errorf("taint %q needs a key, and the effect NoSchedule, PreferNoSchedule or NoExecute", taint.Key)
		}
	}
	for key, value := range p.ServerLabels {
		if _, err := hcloud.ValidateResourceLabels(map[string]any{key: value}); err != nil {
			return fmt.Errorf("serverLabels: %w", err)
		}
	}
	return nil
}
