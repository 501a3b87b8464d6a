package model

import (
	"slices"
	"unique"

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

// Successor returns the pod that would be created if this one were evicted. It has new claims from its templates,
// and the requests of its spec or of its workload's next pod, whichever are greater. It keeps to the platforms that it is known to run on.
func (m *Model) Successor(pod *Pod) *Pod {
	return m.successor(pod, m.onProvenPlatforms(pod, m.movedNeed(pod)))
}

func (m *Model) successor(pod *Pod, need *Need) *Pod {
	if need == pod.Need && !pod.Class.HasClaims() && len(pod.Class.ports) == 0 {
		return pod
	}
	return &Pod{Class: pod.Class, Need: need, Workload: pod.Workload, claims: &podClaims{predecessor: pod.Wire}}
}

// noNeed stands for the next pod of a workload that is not known.
var noNeed = &Need{}

func (m *Model) movedNeed(pod *Pod) *Need {
	c := pod.Class
	next := noNeed
	if template := m.templateOf(pod.Workload); template != nil {
		if next = template.Need; pod.Workload.admitted != nil {
			next = pod.Workload.admitted
		}
	}
	if !c.hasStatus && (next == noNeed || next == c.Need) {
		return c.Need
	}
	if need := c.moved[next.Key]; need != nil {
		return need
	}
	var amounts Amounts
	amounts.Add(m.requestsOf(resourcehelpers.PodRequests(c.Object, resourcehelpers.PodResourcesOptions{})), 1)
	for _, request := range next.Requests {
		if short := request.Amount - amounts.Of(request.Resource); short > 0 {
			amounts.Add([]Request{{request.Resource, short}}, 1)
		}
	}
	need := c.Need
	if requests := m.Requests(amounts); !slices.Equal(requests, c.Need.Requests) {
		need = m.newNeed(c.Need.placement, requests, "")
	}
	// A webhook may give each new pod other requests.
	const mostCached = 16
	if c.moved == nil || len(c.moved) >= mostCached {
		c.moved = map[unique.Handle[string]]*Need{}
	}
	c.moved[next.Key] = need
	return need
}

// Pinned returns the node that the pod's template names, if it names one. Such a pod comes back there.
func (m *Model) Pinned(pod *Pod) string {
	if template := m.templateOf(pod.Workload); template != nil {
		return template.Need.placement.nodeName
	}
	return ""
}
