package template

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// mostZoneLabels keeps odd labels from swelling the note. A cluster has one for each CSI driver.
const mostZoneLabels = 16

// Cluster is what all groups' templates share.
type Cluster struct {
	// Revision rises whenever something is learned.
	Revision uint64

	model *model.Model
	// zoneLabels are the keys, such as a CSI driver's, that some node has set to its zone. They are sorted, and only added to.
	zoneLabels []string
	daemons    []*model.Class
	// daemonsListed is the version at which daemons was made.
	daemonsListed uint64
}

// NewCluster takes the zone labels that were learned before.
func NewCluster(m *model.Model, zoneLabels []string) *Cluster {
	return &Cluster{model: m, zoneLabels: slices.Sorted(slices.Values(zoneLabels))}
}

// Version rises when every template needs building again. It is never zero.
func (c *Cluster) Version() uint64 { return 1 + c.model.DaemonsVersion + uint64(len(c.zoneLabels)) }

// ZoneLabels returns the other names of the zone label.
func (c *Cluster) ZoneLabels() []string { return c.zoneLabels }

// LearnZoneLabels looks at the labels of any node, in a group or not.
func (c *Cluster) LearnZoneLabels(labels map[string]string) {
	zone := labels[corev1.LabelTopologyZone]
	if zone == "" {
		return
	}
	for key, value := range labels {
		if value != zone || key == corev1.LabelTopologyZone || !namesZone(key) {
			continue
		}
		if at, known := slices.BinarySearch(c.zoneLabels, key); !known && len(c.zoneLabels) < mostZoneLabels {
			c.zoneLabels = slices.Insert(c.zoneLabels, at, key)
			c.Revision++
		}
	}
}

func namesZone(key string) bool { return strings.HasSuffix(key, "/zone") }

// withZoneLabels adds the names for their zone that the labels lack.
func (c *Cluster) withZoneLabels(labels map[string]string) map[string]string {
	zone := labels[corev1.LabelTopologyZone]
	if zone == "" {
		return labels
	}
	labels = overlay(labels)
	for _, key := range c.zoneLabels {
		labels[key] = cmp.Or(labels[key], zone)
	}
	return labels
}

func (c *Cluster) daemonClasses() []*model.Class {
	if c.daemonsListed != c.Version() {
		c.daemons = c.model.Daemons()
		c.daemonsListed = c.Version()
	}
	return c.daemons
}
