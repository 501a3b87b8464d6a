package model

import (
	corev1 "k8s.io/api/core/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
)

// Replica returns a pod of the class that does not exist yet.
func Replica(c *Class, workload *Workload) *Pod {
	return &Pod{Class: c, Need: c.Need, Workload: workload}
}

// Spare returns a pod that only keeps room free on the nodes of one group.
func (m *Model) Spare(group string, requests []Request) *Pod {
	return Replica(&Class{ID: "spare/" + group, Object: &corev1.Pod{}, Need: m.newNeed(m.anywhere, requests, group)}, nil)
}

// Successor returns the pod that would be created if this one were evicted.
// It has new claims from its templates, and the requests of its spec or its template, whichever are greater.
func (m *Model) Successor(pod *Pod) *Pod {
	need := m.movedNeed(pod.Class, m.templateOf(pod.Workload))
	if need == pod.Need && !pod.Class.HasClaims() && len(pod.Class.ports) == 0 {
		return pod
	}
	return &Pod{Class: pod.Class, Need: need, Workload: pod.Workload, claims: &podClaims{predecessor: pod.Wire}}
}

func (m *Model) movedNeed(c, template *Class) *Need {
	if !c.hasStatus && (template == nil || template == c) {
		return c.Need
	}
	var templateID string
	if template != nil {
		templateID = template.ID
	}
	if need := c.moved[templateID]; need != nil {
		return need
	}
	requests := resourcehelpers.PodRequests(c.Object, resourcehelpers.PodResourcesOptions{})
	if template != nil {
		for name, q := range resourcehelpers.PodRequests(template.Object, resourcehelpers.PodResourcesOptions{}) {
			if q.Cmp(requests[name]) > 0 {
				requests[name] = q
			}
		}
	}
	need := m.newNeed(c.Need.placement, m.requestsOf(requests), "")
	if need.Key == c.Need.Key {
		need = c.Need
	}
	if c.moved == nil {
		c.moved = map[string]*Need{}
	}
	c.moved[templateID] = need
	return need
}

// Pinned returns the node that the pod's template names, if it names one. Such a pod comes back there.
func (m *Model) Pinned(pod *Pod) string {
	if template := m.templateOf(pod.Workload); template != nil {
		return template.Need.placement.nodeName
	}
	return ""
}
