package model

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// CapacityRequests returns the workloads that are ProvisioningRequests or CapacityBuffers, ordered by key.
func (m *Model) CapacityRequests() []*Workload {
	requests := slices.Collect(maps.Keys(m.requests))
	SortWorkloads(requests)
	return requests
}

func (m *Model) checkRequest(request *plimsollv1.CapacityRequest) error {
	return each("capacity_request.pod_sets", request.GetPodSets(), func(set *plimsollv1.PodSet) error {
		switch {
		case m.classes[set.GetClassId()] == nil:
			return fmt.Errorf("class_id: no class %q has been sent", set.GetClassId())
		case set.GetCount() < 0:
			return fmt.Errorf("count: %d is negative", set.GetCount())
		}
		return nil
	})
}

func (m *Model) fileRequest(w *Workload) {
	if w.Wire.GetCapacityRequest() == nil {
		delete(m.requests, w)
	} else {
		m.requests = withEntry(m.requests, w, true)
	}
}

// Requested returns a pod that a request asks room for. Claims names its PersistentVolumeClaims, by volume.
func Requested(c *Class, request *Workload, claims map[string]string) *Pod {
	pod := Replica(c, request)
	if len(claims) > 0 {
		pod.claims = &podClaims{predecessor: &plimsollv1.Pod{Key: request.Key, VolumeClaims: claims}}
	}
	return pod
}

// AtHand returns a stand-in for a future pod that fits only on nodes that exist, so that none is ordered for it.
func (m *Model) AtHand(pod *Pod) *Pod {
	need := m.narrowNeed(pod.Need, "at hand", func(node labels.Set) bool { return node[corev1.LabelHostname] != newNodeName })
	need.placement.byName = true
	return pod.withNeed(need)
}
