package hetzner

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// What a kubelet on its defaults leaves to pods. These are guesses on the low side, which a pool's first node corrects.
const (
	memoryAfterKernel = 0.925
	evictionMiB       = 100
	diskAfterEviction = 0.8
)

// zones holds what Hetzner's cloud controller calls each location's zone. It gives a newer location its own name.
var zones = map[string]string{"fsn1": "fsn1-dc14", "nbg1": "nbg1-dc3", "hel1": "hel1-dc2", "ash": "ash-dc1", "hil": "hil-dc1", "sin": "sin-dc1"}

func describeFixed(pool Pool, o *offering, now time.Time) cloudprovider.NodeGroup {
	shared, template := poolTemplate(pool), o.template(pool)
	maps.Copy(template.Labels, shared.Labels)
	template.Taints = shared.Taints
	group := cloudprovider.NodeGroup{Template: template, HourlyPrice: o.price}
	// The pool can still shrink.
	if o.retired != nil {
		group.Shortages = []cloudprovider.Shortage{{Err: o.retired, Time: now, Retry: now.Add(recipeLife + brokenRecipeLife)}}
	}
	return group
}

func describeCatalogue(pool Pool, offerings []*offering, unmatched []error, now time.Time) cloudprovider.NodeGroup {
	var (
		listed  []cloudprovider.Offering
		soldOut []string
	)
	for _, o := range offerings {
		listed = append(listed, cloudprovider.Offering{ID: o.id, HourlyPrice: o.price, Template: o.template(pool)})
		if !o.inStock {
			soldOut = append(soldOut, o.id)
		}
	}
	group := cloudprovider.NodeGroup{Template: poolTemplate(pool), Catalogue: cloudprovider.NewCatalogue(listed)}
	nextLookUp := now.Add(catalogueLife + brokenRecipeLife)
	// A hint that would leave the pool nothing is put to the test.
	if len(soldOut) > 0 && len(soldOut) < len(offerings) {
		err := fmt.Errorf("%w: Hetzner lists it as not available", cloudprovider.ErrOutOfCapacity)
		group.Shortages = []cloudprovider.Shortage{{Err: err, Offerings: soldOut, Time: now, Retry: nextLookUp}}
	}
	// Types are retired, so one that is missing does not stop the others. Its shortage covers no offering.
	for _, err := range unmatched {
		group.Shortages = append(group.Shortages, cloudprovider.Shortage{Err: err, Offerings: []string{"unmatched"}, Time: now, Retry: nextLookUp})
	}
	return group
}

func poolTemplate(pool Pool) *cloudprovider.NodeTemplate {
	labels := map[string]string{"kubernetes.io/os": "linux", "instance.hetzner.cloud/provided-by": "cloud", poolLabel: pool.Name}
	maps.Copy(labels, pool.Labels)
	return &cloudprovider.NodeTemplate{Labels: labels, Taints: pool.Taints}
}

// template leaves out the labels that the pool sets.
func (o *offering) template(pool Pool) *cloudprovider.NodeTemplate {
	serverType, location := o.serverType, o.location.Name
	labels := map[string]string{
		"kubernetes.io/arch":               goArch(serverType.Architecture),
		"node.kubernetes.io/instance-type": serverType.Name,
		"topology.kubernetes.io/region":    location,
		"topology.kubernetes.io/zone":      cmp.Or(zones[location], location),
		"csi.hetzner.cloud/location":       location,
	}
	for key := range pool.Labels {
		delete(labels, key)
	}
	return &cloudprovider.NodeTemplate{Labels: labels, Allocatable: map[string]string{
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
