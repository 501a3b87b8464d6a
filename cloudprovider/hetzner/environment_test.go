package hetzner

import (
	"encoding/base64"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const sample = `{
  "imagesForArch": {"amd64": "ubuntu-24.04", "arm64": "debian-13"},
  "defaultSubnetIPRange": "10.0.0.0/24",
  "nodeConfigs": {
    "web": {
      "cloudInit": "join dummy-secret", "labels": {"tier": "web"}, "serverLabels": {"team": "shop"}, "firewalls": ["ingress"],
      "taints": [{"key": "web", "value": "only", "effect": "NoSchedule"}], "placementGroup": "spread"
    },
    "Arm": {"cloudInit": "join", "subnetIPRange": "10.0.1.0/24", "imagesForArch": {"arm64": "os=talos"}}
  }
}`

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// load reads the settings and checks them. Making a provider calls nothing.
func load(nodes string, variables map[string]string) (Config, error) {
	all := map[string]string{"TOKEN": "dummy-secret\n", "ENDPOINT": "http://127.0.0.1:1", "NETWORK": "cluster", "CLUSTER_CONFIG": encode(sample)}
	maps.Copy(all, variables)
	config, err := ConfigFromEnvironment(strings.Fields(nodes), func(name string) string { return all[strings.TrimPrefix(name, "HCLOUD_")] })
	if err != nil {
		return config, err
	}
	return config, config.validate()
}

func TestClusterAutoscalersSettingsAreReadHoweverTheyWereSaved(t *testing.T) {
	want := Config{Token: "dummy-secret", Endpoint: "http://127.0.0.1:1", Network: "cluster", NoPublicIPv4: true, Pools: []Pool{
		{
			Name: "web", MinSize: 1, MaxSize: 10, ServerType: "cpx32", Location: "fsn1", AMD64Image: "ubuntu-24.04", ARM64Image: "debian-13",
			CloudInit: "join dummy-secret", Labels: map[string]string{"tier": "web"}, ServerLabels: map[string]string{"team": "shop"},
			Taints:    []cloudprovider.Taint{{Key: "web", Value: "only", Effect: "NoSchedule"}},
			Firewalls: []string{"nodes", "ingress"}, PlacementGroup: "spread", Subnet: netip.MustParsePrefix("10.0.0.0/24"),
		},
		{
			Name: "Arm", MaxSize: 5, ServerType: "cax21", Location: "hel1", ARM64Image: "os=talos", CloudInit: "join",
			Firewalls: []string{"nodes"}, Subnet: netip.MustParsePrefix("10.0.1.0/24"),
		},
	}}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{"clean": sample, "Windows": "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n") + "\r\n", "UTF-16": wide} {
		file := filepath.Join(t.TempDir(), "config.json")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		wrapped := encode(text)[:76] + "\n" + encode(text)[76:] + "\n"
		for _, source := range []map[string]string{{"CLUSTER_CONFIG": wrapped}, {"CLUSTER_CONFIG": "", "CLUSTER_CONFIG_FILE": file}} {
			source["FIREWALL"], source["PUBLIC_IPV4"] = "nodes", "false"
			if got, err := load("1:10:CPX32:FSN1:web 0:5:cax21:hel1:Arm", source); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %+v, %v", name, got, err)
			}
		}
	}
}

func TestOneCloudInitServesAllPools(t *testing.T) {
	got, err := load("0:1:cpx32:fsn1:any", map[string]string{"CLUSTER_CONFIG": "", "CLOUD_INIT": encode("join"), "IMAGE": "debian-13"})
	if err != nil || got.Pools[0].CloudInit != "join" || got.Pools[0].ARM64Image != "debian-13" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakesAreNamedWithoutASecret(t *testing.T) {
	const web = "0:10:cpx32:fsn1:web"
	edited := func(old, replacement string) map[string]string {
		return map[string]string{"CLUSTER_CONFIG": encode(strings.Replace(sample, old, replacement, 1))}
	}
	for _, test := range []struct {
		nodes     string
		variables map[string]string
		want      string
	}{
		{"", nil, "there is no pool"},
		{"0:10:cpx32:web", nil, "is not min:max:type:location:name"},
		{"0:1:cpx32,:fsn1:web", nil, `"cpx32," is not a server type`},
		{"0:1:cpx[23]2:fsn1:web", nil, "is not a server type"},
		{"0:1:cpx32::web", nil, `"" is not a location`},
		{"5:1:cpx32:fsn1:web", nil, "5 to 1 is not a range"},
		{"0:1:cpx32:fsn1:web 0:1:cpx32:hel1:web", nil, "used twice"},
		{"0:1:cpx32:fsn1:wbe", nil, `lacks it, and has ["Arm" "web"]`},
		{"0:11:cpx32:fsn1:web", nil, "holds 10 servers"},
		{"0:1:cpx32:fsn1:a_b", edited(`"web": {`, `"a_b": {`), "host names"},
		{web, map[string]string{"TOKEN": ""}, "HCLOUD_TOKEN"},
		{web, map[string]string{"TOKEN": "Bearer dummy-secret"}, "HCLOUD_TOKEN"},
		{web, map[string]string{"ENDPOINT": "127.0.0.1"}, "HCLOUD_ENDPOINT"},
		{web, map[string]string{"NETWORK": ""}, "a subnet needs HCLOUD_NETWORK"},
		{web, map[string]string{"PUBLIC_IPV6": "nein"}, "HCLOUD_PUBLIC_IPV6"},
		{web, map[string]string{"CLUSTER_CONFIG": ""}, "to say how a server joins"},
		{web, map[string]string{"CLUSTER_CONFIG": sample}, "JSON in base64"},
		{web, map[string]string{"CLUSTER_CONFIG": "", "CLUSTER_CONFIG_FILE": sample}, "HCLOUD_CLUSTER_CONFIG_FILE"},
		{web, map[string]string{"CLUSTER_CONFIG": "", "CLOUD_INIT": encode("join")}, "needs HCLOUD_IMAGE"},
		{web, map[string]string{"CLUSTER_CONFIG": encode(sample + sample)}, "follows the first"},
		{web, edited("firewalls", "firewall"), `unknown field "firewall"`},
		{web, edited(`"firewalls": [`, `"firewalls": ["", `), "firewalls has an empty name"},
		{web, edited("join dummy-secret", ""), "no cloudInit"},
		{web, edited("join", strings.Repeat("x", 32<<10)), "Hetzner takes 32768"},
		{web, edited("NoSchedule", "noschedule"), `taint "web"`},
		{web, edited("shop", "the shop"), "serverLabels"},
		{web, edited("10.0.0.0/24", "10.0.0.0"), "not a range"},
	} {
		if _, err := load(test.nodes, test.variables); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "dummy-secret") {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("0:10:cpx32:fsn1:web", sample)
	f.Add("0:10:cpx*,ccx23:eu-central:web", sample)
	f.Fuzz(func(t *testing.T, nodes, cluster string) {
		config, err := load(nodes, map[string]string{"CLUSTER_CONFIG": encode(cluster)})
		for _, settings := range config.Pools {
			if name := (&pool{Pool: settings}).nameFor("request", 0); err == nil && (len(name) > 63 || settings.MaxSize < settings.MinSize) {
				t.Errorf("accepted %+v", settings)
			}
		}
	})
}
