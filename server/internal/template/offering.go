package template

import (
	"cmp"
	"maps"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// poolLabel is how pods written for Karpenter name a group.
const poolLabel = "karpenter.sh/nodepool"

// spotLabels mark a spot node at the large clouds.
var spotLabels = map[string]string{
	"cloud.google.com/gke-spot": "true", "cloud.google.com/gke-preemptible": "true", "cloud.google.com/gke-provisioning": "spot",
	"eks.amazonaws.com/capacityType": "SPOT", cloudprovider.CapacityTypeLabel: cloudprovider.Spot, "node.kubernetes.io/lifecycle": "spot",
	"kubernetes.azure.com/scalesetpriority": "spot",
}

// IsSpot reports whether a node's labels say that its cloud may take it back.
func IsSpot(labels map[string]string) bool {
	for key, value := range spotLabels {
		if labels[key] == value {
			return true
		}
	}
	return false
}

// Offering is the template of one entry of a catalogue.
type Offering struct {
	// Zone has no name. Its template is nil if the offering is excluded, or if its type has a Problem.
	Zone
	Wire *plimsollv1.Offering
	Type *Type
	// Excluded is set if it does not meet the group's requirements.
	Excluded bool

	group *Group
}

// Labels returns, in a new map, the labels that are stated of a node of the offering.
func (o *Offering) Labels() map[string]string {
	labels := overlay(o.group.stated.Labels, o.Wire.GetTemplate().GetLabels())
	if stated := o.group.settings.Stated; stated != nil {
		for key, value := range stated.Labels {
			if !followsPurchase(key) {
				labels[key] = value
			}
		}
	}
	delete(labels, corev1.LabelHostname)
	if zones := o.Wire.GetTemplate().GetZones(); len(zones) == 1 {
		labels[corev1.LabelTopologyZone] = zones[0]
	}
	switch {
	case labels[cloudprovider.CapacityTypeLabel] != "":
	case o.Wire.Reserved != nil:
		labels[cloudprovider.CapacityTypeLabel] = cloudprovider.Reserved
	case IsSpot(labels):
		labels[cloudprovider.CapacityTypeLabel] = cloudprovider.Spot
	default:
		labels[cloudprovider.CapacityTypeLabel] = cloudprovider.OnDemand
	}
	if name := path.Base(o.group.id); labels[poolLabel] == "" && len(validation.IsValidLabelValue(name)) == 0 {
		labels[poolLabel] = name
	}
	return labels
}

// Lacking returns the stated labels that a node of the offering does not have, or nil. A node that is not young gets none
// of the group's: it may have been made from an earlier template, and is then drifted.
func (o *Offering) Lacking(node *model.Node, young bool) map[string]string {
	labels := o.Labels()
	maps.DeleteFunc(labels, func(key, _ string) bool {
		_, has := node.Labels()[key]
		_, groups := o.group.stated.Labels[key]
		return has || (groups && !young)
	})
	if len(labels) == 0 {
		return nil
	}
	return labels
}

// Contradiction names a label by which pods select, and in which a node is not what the offering promises. It is empty if there is none.
// Only the labels that its type cannot learn count.
func (o *Offering) Contradiction(node *model.Node) (key string) {
	for name, value := range o.Labels() {
		if o.Type.varies(name) && node.Labels()[name] != value && o.group.cluster.model.SelectsBy(name) {
			key = min(cmp.Or(key, name), name)
		}
	}
	return key
}

// build lays the offering's labels over its type's spec. A stated label that old nodes lack is still promised, as new ones are given it.
func (o *Offering) build(from *stored.NodeSpec, stated map[string]string) *model.Template {
	if from == nil {
		return nil
	}
	spec := *from
	spec.Labels = overlay(stated)
	for key, value := range from.Labels {
		if value != anyZone {
			spec.Labels[key] = value
		} else if zone := cmp.Or(stated[key], stated[corev1.LabelTopologyZone]); zone != "" {
			spec.Labels[key] = zone
		}
	}
	// The type's own template has been built from the same amounts.
	t, err := o.group.newTemplate(&spec)
	if err != nil {
		return nil
	}
	t.SetOffering(o.Wire.GetId())
	return t
}

// followsPurchase reports whether a label tells where or on what terms a machine was bought.
func followsPurchase(key string) bool {
	_, terms := spotLabels[key]
	return terms || goesWithZone(key)
}
