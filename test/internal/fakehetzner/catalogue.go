package fakehetzner

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// What the project holds besides servers. The figures are made up.
var (
	locations = []schema.Location{
		{ID: 1, Name: "fsn1", NetworkZone: "eu-central"}, {ID: 2, Name: "nbg1", NetworkZone: "eu-central"},
		{ID: 3, Name: "hel1", NetworkZone: "eu-central"}, {ID: 4, Name: "ash", NetworkZone: "us-east"},
	}
	// images are listed oldest first.
	images = []schema.Image{
		{ID: 11, Name: new("ubuntu-24.04"), Type: "system", Architecture: "x86"},
		{ID: 12, Name: new("ubuntu-24.04"), Type: "system", Architecture: "arm"},
		{ID: 13, Name: new(""), Type: "snapshot", Architecture: "x86", Labels: map[string]string{"os": "talos"}},
		{ID: 14, Name: new(""), Type: "snapshot", Architecture: "x86", Labels: map[string]string{"os": "talos"}},
		{ID: 15, Name: new(""), Type: "snapshot", Architecture: "x86", Labels: map[string]string{"os": "large"}, DiskSize: 160},
	}
	networks = []schema.Network{
		{ID: 21, Name: "cluster", IPRange: "10.0.0.0/16", Subnets: []schema.NetworkSubnet{
			{IPRange: "10.0.0.0/24", Type: "cloud", NetworkZone: "eu-central"}, {IPRange: "10.0.1.0/24", Type: "cloud", NetworkZone: "eu-central"},
		}},
		{ID: 22, Name: "other", IPRange: "10.1.0.0/16"},
	}
	firewalls       = []schema.Firewall{{ID: 31, Name: "nodes"}, {ID: 32, Name: "ingress"}}
	sshKeys         = []schema.SSHKey{{ID: 41, Name: "admin"}}
	placementGroups = []schema.PlacementGroup{{ID: 51, Name: "spread", Type: "spread"}}
)

func (c *Cloud) addStockTypes() {
	c.Sell(schema.ServerType{Name: "cpx32", Cores: 4, Memory: 8, Disk: 160}, map[string]string{"fsn1": "0.0168000000", "nbg1": "0.0170000000", "ash": "0.0300000000"})
	c.Sell(schema.ServerType{Name: "ccx23", Cores: 4, Memory: 16, Disk: 160, CPUType: "dedicated"}, map[string]string{"fsn1": "0.0392000000"})
	c.Sell(schema.ServerType{Name: "cax21", Cores: 4, Memory: 8, Disk: 80, Architecture: "arm"}, map[string]string{"fsn1": "0.0104000000"})
	c.Sell(schema.ServerType{Name: "cpx22", Cores: 2, Memory: 4, Disk: 80}, map[string]string{"fsn1": "0.0096000000"})
}

// Sell adds a type, with its hourly price by location. It has shared x86 cores unless it says otherwise.
func (c *Cloud) Sell(kind schema.ServerType, prices map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind.ID, kind.CPUType, kind.Architecture = int64(len(c.types)+1), cmp.Or(kind.CPUType, "shared"), cmp.Or(kind.Architecture, "x86")
	for _, location := range locations {
		if net, sold := prices[location.Name]; sold {
			kind.Prices = append(kind.Prices, schema.PricingServerTypePrice{Location: location.Name, PriceHourly: schema.Price{Net: net, Gross: "9.99"}})
			kind.Locations = append(kind.Locations, schema.ServerTypeLocation{ID: location.ID, Name: location.Name})
		}
	}
	c.types = append(c.types, kind)
}

// Deprecate has a type go out of sale everywhere at that time. It keeps its prices.
func (c *Cloud) Deprecate(serverType string, end time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind := &c.types[slices.IndexFunc(c.types, func(t schema.ServerType) bool { return t.Name == serverType })]
	kind.Locations = slices.Clone(kind.Locations)
	for i := range kind.Locations {
		kind.Locations[i].Deprecation = &schema.DeprecationInfo{Announced: end.AddDate(0, -3, 0), UnavailableAfter: end}
	}
}

func sold(kind schema.ServerType, location string) bool {
	return slices.ContainsFunc(kind.Locations, func(l schema.ServerTypeLocation) bool {
		return l.Name == location && (l.Deprecation == nil || time.Now().Before(l.Deprecation.UnavailableAfter))
	})
}

func (c *Cloud) routeCatalogue() {
	c.routes.HandleFunc("GET /server_types", func(w http.ResponseWriter, r *http.Request) {
		found, meta := page(r, slices.Clone(c.types))
		for i, kind := range found {
			found[i].Locations = slices.Clone(kind.Locations)
			for j, location := range kind.Locations {
				found[i].Locations[j].Available = sold(kind, location.Name) && c.stockOf(kind.Name, location.Name) != SoldOut
			}
		}
		answer(w, http.StatusOK, schema.ServerTypeListResponse{ServerTypes: found}, meta)
	})
	byName(c, "locations", locations, func(l schema.Location) string { return l.Name },
		func(all []schema.Location) any { return schema.LocationListResponse{Locations: all} })
	byName(c, "networks", networks, func(n schema.Network) string { return n.Name },
		func(all []schema.Network) any { return schema.NetworkListResponse{Networks: all} })
	byName(c, "firewalls", firewalls, func(f schema.Firewall) string { return f.Name },
		func(all []schema.Firewall) any { return schema.FirewallListResponse{Firewalls: all} })
	byName(c, "ssh_keys", sshKeys, func(k schema.SSHKey) string { return k.Name },
		func(all []schema.SSHKey) any { return schema.SSHKeyListResponse{SSHKeys: all} })
	byName(c, "placement_groups", placementGroups, func(g schema.PlacementGroup) string { return g.Name },
		func(all []schema.PlacementGroup) any { return schema.PlacementGroupListResponse{PlacementGroups: all} })
	c.routes.HandleFunc("GET /images", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		found := slices.DeleteFunc(slices.Clone(images), func(i schema.Image) bool {
			return !selected(r, *i.Name, i.Labels) || query.Get("architecture") != i.Architecture || query.Has("type") && query.Get("type") != i.Type
		})
		if query.Get("sort") == "created:desc" {
			slices.Reverse(found)
		}
		found, meta := page(r, found)
		answer(w, http.StatusOK, schema.ImageListResponse{Images: found}, meta)
	})
	c.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "not_found", "not found") })
}

func byName[T any](c *Cloud, path string, all []T, name func(T) string, reply func([]T) any) {
	c.routes.HandleFunc("GET /"+path, func(w http.ResponseWriter, r *http.Request) {
		found, meta := page(r, slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !selected(r, name(item), nil) }))
		answer(w, http.StatusOK, reply(found), meta)
	})
}
