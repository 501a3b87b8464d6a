package hetzner

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// clusterConfig is Cluster Autoscaler's HCLOUD_CLUSTER_CONFIG. Keys match in any case, as they do there.
type clusterConfig struct {
	ImagesForArch        images
	DefaultSubnetIPRange string
	NodeConfigs          map[string]nodeConfig
}

type images struct{ AMD64, ARM64 string }

type nodeConfig struct {
	CloudInit, PlacementGroup, SubnetIPRange string
	Labels, ServerLabels                     map[string]string
	Taints                                   []cloudprovider.Taint
	Firewalls                                []string
	ImagesForArch                            images
}

// ConfigFromEnvironment reads Cluster Autoscaler's settings: the values of its --nodes flags, each
// min:max:type:location:name, and its variables that start with HCLOUD_.
func ConfigFromEnvironment(nodes []string, getenv func(string) string) (Config, error) {
	// A Secret made from a file ends in a line break.
	get := func(name string) string { return strings.TrimSpace(getenv("HCLOUD_" + name)) }
	config := Config{Token: get("TOKEN"), Endpoint: get("ENDPOINT"), Network: get("NETWORK"), SSHKey: get("SSH_KEY")}
	for name, off := range map[string]*bool{"PUBLIC_IPV4": &config.NoPublicIPv4, "PUBLIC_IPV6": &config.NoPublicIPv6} {
		on, err := strconv.ParseBool(cmp.Or(get(name), "true"))
		if err != nil {
			return Config{}, fmt.Errorf("HCLOUD_%s: %q is not true or false", name, get(name))
		}
		*off = !on
	}
	for _, text := range nodes {
		pool, err := parsePool(text)
		if err != nil {
			return Config{}, fmt.Errorf("--nodes: %w", err)
		}
		if firewall := get("FIREWALL"); firewall != "" {
			pool.Firewalls = []string{firewall}
		}
		config.Pools = append(config.Pools, pool)
	}
	cluster, err := readClusterConfig(get, config.Pools)
	if err != nil {
		return Config{}, err
	}
	for i := range config.Pools {
		if err := cluster.complete(&config.Pools[i]); err != nil {
			return Config{}, fmt.Errorf("pool %q: %w", config.Pools[i].Name, err)
		}
	}
	return config, nil
}

func parsePool(text string) (Pool, error) {
	parts := strings.Split(strings.TrimSpace(text), ":")
	if len(parts) == 5 {
		least, leastErr := strconv.ParseInt(parts[0], 10, 16)
		most, mostErr := strconv.ParseInt(parts[1], 10, 16)
		if leastErr == nil && mostErr == nil {
			return Pool{MinSize: int(least), MaxSize: int(most), ServerType: strings.ToLower(parts[2]), Location: strings.ToLower(parts[3]), Name: parts[4]}, nil
		}
	}
	return Pool{}, fmt.Errorf("%q is not min:max:type:location:name, such as 0:10:cpx32:fsn1:workers", text)
}

// readClusterConfig takes the first of the three sources that is set.
func readClusterConfig(get func(string) string, pools []Pool) (clusterConfig, error) {
	var (
		source string
		data   []byte
		err    error
	)
	switch {
	case get("CLUSTER_CONFIG") != "":
		source = "HCLOUD_CLUSTER_CONFIG, which holds JSON in base64"
		data, err = base64.StdEncoding.DecodeString(get("CLUSTER_CONFIG"))
	case get("CLUSTER_CONFIG_FILE") != "":
		source = "HCLOUD_CLUSTER_CONFIG_FILE"
		// The name stays out of the message, since it may be the file's content, pasted by mistake.
		if data, err = os.ReadFile(get("CLUSTER_CONFIG_FILE")); err != nil {
			err = errors.Unwrap(err)
		}
	case get("CLOUD_INIT") != "":
		return legacyClusterConfig(get("CLOUD_INIT"), get("IMAGE"), pools)
	default:
		return clusterConfig{}, errors.New("set HCLOUD_CLUSTER_CONFIG, HCLOUD_CLUSTER_CONFIG_FILE or HCLOUD_CLOUD_INIT, to say how a server joins the cluster")
	}
	var cluster clusterConfig
	if err == nil {
		cluster, err = parseClusterConfig(data)
	}
	if err != nil {
		return clusterConfig{}, fmt.Errorf("%s: %w", source, err)
	}
	return cluster, nil
}

// parseClusterConfig refuses unknown keys: a misspelt "firewalls" would leave servers open.
func parseClusterConfig(data []byte) (cluster clusterConfig, err error) {
	decoder := json.NewDecoder(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&cluster); err != nil {
		return cluster, fmt.Errorf("not a cluster config: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return cluster, errors.New("something follows the first JSON value")
	}
	return cluster, nil
}

func legacyClusterConfig(encoded, image string, pools []Pool) (clusterConfig, error) {
	cloudInit, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case err != nil:
		return clusterConfig{}, fmt.Errorf("HCLOUD_CLOUD_INIT, which holds user data in base64: %w", err)
	case image == "":
		return clusterConfig{}, errors.New("HCLOUD_CLOUD_INIT needs HCLOUD_IMAGE, such as ubuntu-24.04")
	}
	cluster := clusterConfig{ImagesForArch: images{image, image}, NodeConfigs: map[string]nodeConfig{}}
	for _, pool := range pools {
		cluster.NodeConfigs[pool.Name] = nodeConfig{CloudInit: string(cloudInit)}
	}
	return cluster, nil
}

func (c clusterConfig) complete(pool *Pool) (err error) {
	node, found := c.NodeConfigs[pool.Name]
	if !found {
		return fmt.Errorf("the cluster config's nodeConfigs lacks it, and has %q", slices.Sorted(maps.Keys(c.NodeConfigs)))
	}
	chosen := cmp.Or(node.ImagesForArch, c.ImagesForArch)
	pool.AMD64Image, pool.ARM64Image = chosen.AMD64, chosen.ARM64
	pool.CloudInit, pool.PlacementGroup = node.CloudInit, node.PlacementGroup
	pool.Labels, pool.Taints, pool.ServerLabels = node.Labels, node.Taints, node.ServerLabels
	pool.Firewalls = append(pool.Firewalls, node.Firewalls...)
	if subnet := cmp.Or(node.SubnetIPRange, c.DefaultSubnetIPRange); subnet != "" {
		if pool.Subnet, err = netip.ParsePrefix(subnet); err != nil {
			return fmt.Errorf("subnet %q is not a range such as 10.0.1.0/24", subnet)
		}
	}
	return nil
}
