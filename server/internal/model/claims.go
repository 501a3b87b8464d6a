package model

import (
	"cmp"
	"unique"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/volumes"
)

// podClaims is a pod's volumes and devices, resolved when they are first needed.
type podClaims struct {
	// predecessor is the evicted pod whose named claims a future pod takes over.
	predecessor *plimsollv1.Pod
	version     uint64
	volumes     *volumes.Request
	devices     *devices.Request
}

// identity returns the wire pod that names the pod's claims.
func (p *Pod) identity() *plimsollv1.Pod {
	if p.Wire == nil && p.claims != nil {
		return p.claims.predecessor
	}
	return p.Wire
}

func (m *Model) resolve(pod *Pod) *podClaims {
	if pod.claims == nil {
		pod.claims = &podClaims{}
	}
	c := pod.claims
	if c.version == m.claimsVersion+1 {
		return c
	}
	c.version = m.claimsVersion + 1
	var uid string
	if pod.Wire != nil {
		uid = cmp.Or(pod.Wire.GetUid(), pod.Key)
	}
	if pod.Class.hasVolumes {
		c.volumes = m.volumes.Resolve(pod.Class.Object, uid, pod.bound || pod.Nominated, pod.identity().GetVolumeClaims())
	}
	if pod.Class.hasDevices {
		c.devices = m.devices.Resolve(pod.Class.Object, uid, pod.identity().GetResourceClaims())
	}
	return c
}

func (m *Model) site(node *Node) *volumes.Site {
	return &volumes.Site{Node: node.object, Host: node.Drivers, Neighbours: func(yield func(*volumes.Request) bool) {
		for _, holder := range node.holders {
			if holder.Class.hasVolumes && !yield(m.resolve(holder).volumes) {
				return
			}
		}
	}}
}

// HeldVolume returns a bound volume whose data would go with the node, and its claim. Both are empty if there is none.
func (m *Model) HeldVolume(node *Node) (volume, claim string) {
	held := m.volumes.HeldBy(node.object)
	if held == nil {
		return "", ""
	}
	return held.Name, held.Spec.ClaimRef.Namespace + "/" + held.Spec.ClaimRef.Name
}

// ClaimObstacle returns why a copy of the pod on another node could not mount its claims, or "".
func (m *Model) ClaimObstacle(pod *Pod) string {
	object := pod.Class.Object
	for i := range object.Spec.Volumes {
		if v := &object.Spec.Volumes[i]; v.PersistentVolumeClaim != nil {
			name := cmp.Or(pod.identity().GetVolumeClaims()[v.Name], v.PersistentVolumeClaim.ClaimName)
			if obstacle := drainrule.ClaimObstacle(name, m.volumes.Claim(object.Namespace, name)); obstacle != "" {
				return obstacle
			}
		}
	}
	return ""
}

// ClaimShape is equal for pods of one class whose volumes and devices ask the same of a node.
type ClaimShape struct {
	Volumes string
	Devices unique.Handle[string]
	// Only is the pod's key if it is like no other.
	Only string
}

// ClaimShape returns what sets the pod apart within its class.
func (m *Model) ClaimShape(pod *Pod) (shape ClaimShape) {
	if !pod.Class.HasClaims() {
		return shape
	}
	c := m.resolve(pod)
	fresh := true
	if c.devices != nil {
		shape.Devices, fresh = c.devices.Shape()
	}
	if c.volumes != nil {
		shape.Volumes = c.volumes.Shape()
	}
	if !fresh || (c.volumes != nil && c.volumes.Exclusive()) {
		shape.Only = pod.identity().GetKey()
	}
	return shape
}

// Claimed returns how many devices the pod asks for and how many volumes it attaches.
func (m *Model) Claimed(pod *Pod) (deviceCount, attachments int) {
	if !pod.Class.HasClaims() {
		return 0, 0
	}
	c := m.resolve(pod)
	if c.devices != nil {
		deviceCount = c.devices.Devices()
	}
	if c.volumes != nil {
		attachments = c.volumes.Attachments()
	}
	return deviceCount, attachments
}

// blocker says which of the pod's claims keeps it off every node, if one does.
func (m *Model) blocker(pod *Pod) (volume, device string) {
	c := m.resolve(pod)
	if c.volumes != nil {
		volume = m.volumes.Blocker(c.volumes)
	}
	if c.devices != nil {
		device = m.devices.Blocker(c.devices)
	}
	return volume, device
}

// Blocked reports whether one of the pod's claims keeps it off every node.
func (m *Model) Blocked(pod *Pod) bool {
	if !pod.Class.HasClaims() {
		return false
	}
	volume, device := m.blocker(pod)
	return volume != "" || device != ""
}

// awaitsClaims reports whether a claim of the pod is yet to be made from its template.
func (m *Model) awaitsClaims(pod *Pod) bool {
	c := m.resolve(pod)
	return (c.volumes != nil && c.volumes.Awaited) || (c.devices != nil && c.devices.Awaited)
}
