package fakehetzner

import (
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// What the project holds besides servers. The figures are made up.
var (
	serverTypes = []schema.ServerType{
		{ID: 1, Name: "cpx32", Cores: 4, Memory: 8, Disk: 160, Architecture: "x86", Prices: []schema.PricingServerTypePrice{price("fsn1", "0.0168000000"), price("ash", "0.0300000000")}},
		{ID: 2, Name: "ccx23", Cores: 4, Memory: 16, Disk: 160, Architecture: "x86", Prices: []schema.PricingServerTypePrice{price("fsn1", "0.0392000000")}},
		{ID: 3, Name: "cax21", Cores: 4, Memory: 8, Disk: 80, Architecture: "arm", Prices: []schema.PricingServerTypePrice{price("fsn1", "0.0104000000")}},
	}
	// images are listed oldest first.
	images = []schema.Image{
		{ID: 11, Name: new("ubuntu-24.04"), Type: "system", Architecture: "x86"},
		{ID: 12, Name: new("ubuntu-24.04"), Type: "system", Architecture: "arm"},
		{ID: 13, Name: new(""), Type: "snapshot", Architecture: "x86", Labels: map[string]string{"os": "talos"}},
		{ID: 14, Name: new(""), Type: "snapshot", Architecture: "x86", Labels: map[string]string{"os": "talos"}},
	}
	networks = []schema.Network{
		{ID: 21, Name: "cluster", IPRange: "10.0.0.0/16", Subnets: []schema.NetworkSubnet{{IPRange: "10.0.0.0/24"}, {IPRange: "10.0.1.0/24"}}},
		{ID: 22, Name: "other", IPRange: "10.1.0.0/16"},
	}
	firewalls       = []schema.Firewall{{ID: 31, Name: "nodes"}, {ID: 32, Name: "ingress"}}
	sshKeys         = []schema.SSHKey{{ID: 41, Name: "admin"}}
	placementGroups = []schema.PlacementGroup{{ID: 51, Name: "spread", Type: "spread"}}
)

func price(location, net string) schema.PricingServerTypePrice {
	return schema.PricingServerTypePrice{Location: location, PriceHourly: schema.Price{Net: net, Gross: "9.99"}}
}

func (c *Cloud) routeCatalogue() {
	byName(c, "server_types", serverTypes, func(t schema.ServerType) string { return t.Name },
		func(all []schema.ServerType) any { return schema.ServerTypeListResponse{ServerTypes: all} })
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
