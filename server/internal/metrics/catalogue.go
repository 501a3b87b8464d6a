package metrics

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// mostKinds bounds a group's series of instances, whatever the size of its catalogue.
const mostKinds = 32

var (
	offerings = describe("plimsoll_group_offerings", "The size of a group's catalogue, or 0.", "group")
	shortages = describe("plimsoll_group_shortages", "The shortages that a group lists, by kind of failure.", "group", "kind")
	instances = describe("plimsoll_group_instances", "A group's instances that are not being deleted, by what they are.", "group", "instance_type", "capacity_type")
)

// instanceKind is the labels of one series. Either is empty if the provider does not say.
type instanceKind struct{ instanceType, capacityType string }

func (out gauges) catalogue(g *plimsollv1.NodeGroup) {
	out.set(offerings, float64(len(g.GetOfferings())), g.GetId())
	byKind := map[string]float64{failureLabel(plimsollv1.FailureKind_FAILURE_KIND_OUT_OF_CAPACITY): 0}
	for _, shortage := range g.GetShortages() {
		byKind[failureLabel(shortage.GetFailure().GetKind())]++
	}
	for kind, count := range byKind {
		out.set(shortages, count, g.GetId(), kind)
	}
	for kind, count := range bounded(countInstances(g)) {
		out.set(instances, count, g.GetId(), kind.instanceType, kind.capacityType)
	}
}

func countInstances(g *plimsollv1.NodeGroup) map[instanceKind]float64 {
	byOffering := map[string]float64{}
	for _, instance := range g.GetInstances() {
		if instance.GetState() != plimsollv1.InstanceState_INSTANCE_STATE_DELETING {
			byOffering[instance.GetOfferingId()]++
		}
	}
	counts := map[instanceKind]float64{}
	for _, offering := range g.GetOfferings() {
		if count, used := byOffering[offering.GetId()]; used {
			counts[kindOf(g, offering)] += count
			delete(byOffering, offering.GetId())
		}
	}
	// The rest are of no offering, or of one that the catalogue has dropped.
	for _, count := range byOffering {
		counts[kindOf(g, nil)] += count
	}
	return counts
}

func kindOf(g *plimsollv1.NodeGroup, offering *plimsollv1.Offering) instanceKind {
	value := func(key string) string {
		return cmp.Or(offering.GetTemplate().GetLabels()[key], g.GetTemplate().GetLabels()[key])
	}
	kind := instanceKind{instanceType: value(corev1.LabelInstanceTypeStable), capacityType: value(cloudprovider.CapacityTypeLabel)}
	if !slices.Contains([]string{cloudprovider.OnDemand, cloudprovider.Spot, cloudprovider.Reserved}, kind.capacityType) {
		kind.capacityType = ""
	}
	return kind
}

// bounded keeps the commonest kinds, and counts the rest under the instance type "other".
func bounded(counts map[instanceKind]float64) map[instanceKind]float64 {
	commonest := slices.SortedFunc(maps.Keys(counts), func(a, b instanceKind) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a.instanceType, b.instanceType), cmp.Compare(a.capacityType, b.capacityType))
	})
	kept := map[instanceKind]float64{}
	for i, kind := range commonest {
		count := counts[kind]
		if i >= mostKinds {
			kind.instanceType = "other"
		}
		kept[kind] += count
	}
	return kept
}
