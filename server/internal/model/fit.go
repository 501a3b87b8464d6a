package model

import (
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/volumes"
)

// Fits reports whether the scheduler's filters would let the pod onto the node.
func (m *Model) Fits(pod *Pod, node *Node) bool {
	return m.hasRoom(pod, node) && !m.Blocked(pod) && m.getsAlong(pod, node)
}

// hasRoom applies the filters that placing more pods can never turn from no to yes.
func (m *Model) hasRoom(pod *Pod, node *Node) bool {
	m.meter.Spend(1)
	need := pod.Need
	if node.Fenced || !node.Free.holds(need.Requests) || m.outOfReach(pod, node.Devices) {
		return false
	}
	if m.verdict(need.placement, node.look) != judged {
		return false
	}
	if need.Group != "" {
		return need.Group == node.GroupID && !node.object.Spec.Unschedulable
	}
	return !pod.Class.hasDevices || m.devices.CanAllocate(m.resolve(pod).devices, node.Devices, node.object)
}

// outOfReach reports whether the pod claims devices that the node cannot have. It spares a call of the allocator.
func (m *Model) outOfReach(pod *Pod, host *devices.Host) bool {
	return pod.Class.hasDevices && m.devices.OutOfReach(m.resolve(pod).devices, host)
}

// getsAlong applies the other filters.
func (m *Model) getsAlong(pod *Pod, node *Node) bool {
	m.meter.Spend(2)
	return pod.Class.repelledBy(node) == nil && m.accepts(pod, node)
}

// accepts applies those of them that are the pod's own rules.
func (m *Model) accepts(pod *Pod, node *Node) bool {
	c := pod.Class
	if c.skewedBy(node) != nil || occupied(c.avoids, node) != nil || c.unattracted(node) != nil || c.portInUse(node) != nil {
		return false
	}
	return m.volumesFit(pod, node) && (!c.hasDevices || m.resolve(pod).devices.Reaches(node.Devices, node.object))
}

// TopologyDependent reports whether the class's pods depend on pods that are on other nodes, or are drawn to other pods.
// How many fit a new node then depends on what else is ordered.
func (c *Class) TopologyDependent() bool {
	return len(c.spreads) > 0 || len(c.attracts) > 0 || slices.ContainsFunc(c.avoids, beyondHost)
}

func beyondHost(term *counter) bool { return !term.key.hostname }

// SeeksHost reports whether the class's pods must share a host with some other pod.
func (c *Class) SeeksHost() bool {
	return slices.ContainsFunc(c.attracts, func(term *counter) bool { return term.key.hostname })
}

// DrawnTo reports whether a pod of another class, or of the same, meets the class's affinity.
func (c *Class) DrawnTo(other *Class) bool {
	return len(c.attracts) > 0 && slices.Contains(other.sets, c.attracts[0].set)
}

// Domains returns how many domains the class's pods are spread over, hosts aside. It is at least one.
// For pods that keep away from their like across domains it is as high as can be.
func (c *Class) Domains() int {
	domains := 1
	for _, rule := range c.spreads {
		if !rule.key.hostname && rule.self > 0 {
			domains = max(domains, len(rule.spread.nodes), int(rule.minDomains))
		}
	}
	if slices.ContainsFunc(c.avoids, func(term *counter) bool { return !term.key.hostname && slices.Contains(c.sets, term.set) }) {
		return math.MaxInt32
	}
	return domains
}

// Capacity estimates how many of the pods the node can take, if the first fits and other nodes keep up
// with their share. Where the class has no claims, the first pod stands for any number.
func (m *Model) Capacity(pods []*Pod, node *Node) int {
	pod := pods[0]
	c := pod.Class
	copies := node.Free.Copies(pod.Need.Requests)
	if c.excludesItself() {
		return 1
	}
	for i := range c.spreads {
		if rule := &c.spreads[i]; rule.key.hostname && rule.self > 0 && len(rule.spread.nodes) > 1 {
			copies = min(copies, int(rule.maxSkew-rule.skew(node))+1)
		}
	}
	if !c.HasClaims() {
		return copies
	}
	defer m.Rollback(m.Mark())
	copies = min(copies, len(pods))
	for placed, pod := range pods[:copies] {
		if !m.hasRoom(pod, node) || !m.volumesFit(pod, node) {
			return max(placed, 1)
		}
		m.Place(pod, node, 1)
	}
	return copies
}

func (c *Class) excludesItself() bool {
	return len(c.ports) > 0 || slices.ContainsFunc(c.avoids, func(term *counter) bool { return slices.Contains(c.sets, term.set) })
}

func (m *Model) volumesFit(pod *Pod, node *Node) bool {
	if !pod.Class.hasVolumes {
		return true
	}
	refusal, _ := m.volumes.Check(m.resolve(pod).volumes, m.site(node))
	return refusal == volumes.Fits
}
