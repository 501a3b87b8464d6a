package hetzner

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// What a kubelet on its defaults leaves to pods. These are guesses on the low side, which a pool's first node corrects.
const (
	memoryAfterKernel = 0.925
	evictionMiB       = 100
	diskAfterEviction = 0.8
)

func template(pool Pool, serverType *hcloud.ServerType) *cloudprovider.NodeTemplate {
	labels := map[string]string{
		"kubernetes.io/os":                   "linux",
		"kubernetes.io/arch":                 goArch(serverType.Architecture),
		"node.kubernetes.io/instance-type":   serverType.Name,
		"topology.kubernetes.io/region":      pool.Location,
		"csi.hetzner.cloud/location":         pool.Location,
		"instance.hetzner.cloud/provided-by": "cloud",
		poolLabel:                            pool.Name,
	}
	maps.Copy(labels, pool.Labels)
	return &cloudprovider.NodeTemplate{Labels: labels, Taints: pool.Taints, Allocatable: map[string]string{
		"cpu":               strconv.Itoa(serverType.Cores),
		"memory":            fmt.Sprintf("%dMi", int(float64(serverType.Memory)*1024*memoryAfterKernel)-evictionMiB),
		"ephemeral-storage": fmt.Sprintf("%dG", int(float64(serverType.Disk)*diskAfterEviction)),
	}}
}

func goArch(architecture hcloud.Architecture) string {
	if architecture == hcloud.ArchitectureARM {
		return "arm64"
	}
	return "amd64"
}
