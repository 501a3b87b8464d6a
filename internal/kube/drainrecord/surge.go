package drainrecord

import (
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	// SurgeAnnotation is the key of a surge's record, which is on the pod so that one write both records and starts it.
	SurgeAnnotation = "plimsoll.dev/surge"
	// SetAside is the pod-template-hash of a pod that has such a record. No ReplicaSet selects it.
	SetAside = "plimsoll-surge"
)

// Surge is the record on a pod that was taken out of its ReplicaSet, so that the ReplicaSet starts a second copy.
type Surge struct {
	ReplicaSet string `json:"replicaSet"`
	// Hash is the pod's own pod-template-hash.
	Hash string `json:"hash"`
	// Until is when the wait for the second copy ends.
	Until time.Time `json:"until"`
}

// ReadSurge returns the record of a whole pod that is set aside.
func ReadSurge(pod *corev1.Pod) (surge Surge, found bool) {
	if pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != SetAside || json.Unmarshal([]byte(pod.Annotations[SurgeAnnotation]), &surge) != nil {
		return Surge{}, false
	}
	return surge, surge.ReplicaSet != "" && surge.Hash != "" && plausible(surge.Until)
}
