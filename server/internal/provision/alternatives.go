package provision

import (
	"math"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

const (
	// mostChoices bounds the offerings of one launch.
	mostChoices = 10
	// SpotPremium is how much more than the planned offering an alternative on the spot market may cost.
	SpotPremium = 0.25
)

// chooser finds the offerings that the cloud may give in place of the planned ones.
type chooser struct {
	model  *model.Model
	group  *inventory.Group
	growth *inventory.Growth
	// domainsMatter is set if a node in another zone could upset the rules of any pod that the pass has placed.
	domainsMatter bool
	// peers holds, by planned offering, those that are as good whatever the pods, the cheapest first.
	peers map[*inventory.Offering][]*inventory.Offering
}

func (p *Provisioner) newChooser(s *Supply, g *inventory.Group, batches []*placement.Batch) *chooser {
	return &chooser{
		model: p.model, group: g, growth: s.Growth, peers: map[*inventory.Offering][]*inventory.Offering{},
		domainsMatter: slices.ContainsFunc(batches, func(b *placement.Batch) bool { return b.Class().TopologyDependent() }),
	}
}

// choices returns the planned offering, and then the others that would hold the node's pods. Only spot may cost more, and
// by no more than the leeway.
func (c *chooser) choices(planned *inventory.Offering, node *model.Node, leeway float64) []*inventory.Offering {
	if _, known := c.peers[planned]; !known {
		c.peers[planned] = c.peersOf(planned)
	}
	choices := []*inventory.Offering{planned}
	contents := contentsOf(c.model, node.Scheduled())
	for _, o := range c.peers[planned] {
		if len(choices) == mostChoices || o.Cost > planned.Cost+leeway {
			break
		}
		if contents.fitsInstead(c.model, planned.Template, o.Template) {
			choices = append(choices, o)
		}
	}
	return choices
}

func (c *chooser) peersOf(planned *inventory.Offering) (peers []*inventory.Offering) {
	if planned.Reserved() {
		return nil
	}
	all, dearest := c.group.Offerings, planned.Cost*(1+Likeness)
	if planned.Spot {
		dearest = planned.Cost * (1 + SpotPremium)
	}
	for _, o := range all[:sort.Search(len(all), func(i int) bool { return all[i].Cost > dearest })] {
		if o != planned && o.Blocker == nil && !o.Missed && !o.Reserved() && o.Spot == planned.Spot && c.withinLimits(planned, o) &&
			sameLabels(planned.Template, o.Template, corev1.LabelOSStable, corev1.LabelArchStable, cloudprovider.CapacityTypeLabel) &&
			(!c.domainsMatter || c.model.SameDomains(planned.Template, o.Template)) {
			peers = append(peers, o)
		}
	}
	return peers
}

// withinLimits reports whether the limits would hold if every node of the pass grew by as much as the alternative is larger.
func (c *chooser) withinLimits(planned, o *inventory.Offering) bool {
	for l, each := range o.Uses {
		if more := each - planned.Uses[l]; more > 0 && more > c.growth.Left[l]/int64(c.growth.Total()) {
			return false
		}
	}
	return true
}

func sameLabels(a, b *model.Template, keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return a.Labels()[key] != b.Labels()[key] })
}

// contents is the pods that are meant for one node.
type contents struct {
	pods     []model.SimulatedPod
	requests []model.Request
	// ruled is set if it matters to any of them where other pods are, and claims if any has volumes or devices.
	ruled, claims bool
}

func contentsOf(m *model.Model, pods []model.SimulatedPod) contents {
	c := contents{pods: pods}
	var sum model.Amounts
	for _, each := range pods {
		sum.Add(each.Pod.Need.Requests, int64(each.Count))
		c.ruled = c.ruled || !each.Pod.Class.FreeOfInterPodRules()
		c.claims = c.claims || each.Pod.Class.HasClaims()
	}
	c.requests = m.Requests(sum)
	return c
}

// fitsInstead reports whether the pods, which fit a node of one template, would fit a node of another in its place.
// It asks the model for no placement, so it demands that the two are alike in all that the pods' rules and claims could read.
func (c *contents) fitsInstead(m *model.Model, planned, other *model.Template) bool {
	if len(c.requests) > 0 && other.Room.Copies(c.requests) == 0 {
		return false
	}
	if slices.ContainsFunc(c.pods, func(each model.SimulatedPod) bool { return !m.Suits(other, each.Pod) }) {
		return false
	}
	if (c.ruled || c.claims) && (!m.SameDomains(planned, other) || !planned.SameDaemons(other)) {
		return false
	}
	return !c.claims || claimsAlike(planned, other)
}

// claimsAlike reports whether volumes and devices that one node could serve, another could too. A volume may be tied to any
// label of its node's place, and a claim may select by any attribute of a device.
func claimsAlike(planned, other *model.Template) bool {
	for driver, limit := range other.AttachLimits() {
		if had, limited := planned.AttachLimits()[driver]; limit < had || (!limited && limit < math.MaxInt32) {
			return false
		}
	}
	if _, devices := planned.Devices.Use(); devices > 0 && !sameLabels(planned, other, corev1.LabelInstanceTypeStable) {
		return false
	}
	return sameLabels(planned, other, corev1.LabelTopologyZone, corev1.LabelTopologyRegion)
}
