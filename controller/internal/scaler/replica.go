package scaler

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metricsapi"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

var (
	phases = map[corev1.PodPhase]plimsollv1.ReplicaPhase{
		corev1.PodRunning:   plimsollv1.ReplicaPhase_REPLICA_PHASE_RUNNING,
		corev1.PodPending:   plimsollv1.ReplicaPhase_REPLICA_PHASE_PENDING,
		corev1.PodSucceeded: plimsollv1.ReplicaPhase_REPLICA_PHASE_SUCCEEDED,
		corev1.PodFailed:    plimsollv1.ReplicaPhase_REPLICA_PHASE_FAILED,
	}
	readinesses = map[corev1.ConditionStatus]plimsollv1.Readiness{
		corev1.ConditionTrue:  plimsollv1.Readiness_READINESS_READY,
		corev1.ConditionFalse: plimsollv1.Readiness_READINESS_UNREADY,
	}
)

func encodePod(pod *corev1.Pod) *plimsollv1.Replica {
	replica := &plimsollv1.Replica{
		Name:      pod.Name,
		Phase:     cmp.Or(phases[pod.Status.Phase], plimsollv1.ReplicaPhase_REPLICA_PHASE_UNKNOWN),
		Readiness: plimsollv1.Readiness_READINESS_UNREPORTED,
	}
	if pod.DeletionTimestamp != nil {
		replica.DeleteTime = timestamppb.New(pod.DeletionTimestamp.Time)
	}
	if ready := drainrule.ReadyCondition(pod); ready.Status != "" && pod.Status.StartTime != nil {
		replica.Readiness = cmp.Or(readinesses[ready.Status], plimsollv1.Readiness_READINESS_UNKNOWN)
		replica.StartTime, replica.ReadyChangeTime = timestamppb.New(pod.Status.StartTime.Time), timestamppb.New(ready.LastTransitionTime.Time)
	}
	if pod.Spec.Resources != nil {
		replica.Requests = trim.Quantities(pod.Spec.Resources.Requests)
	}
	add := func(container *corev1.Container, role plimsollv1.ContainerRole) {
		replica.Containers = append(replica.Containers,
			&plimsollv1.ReplicaContainer{Name: container.Name, Role: role, Requests: trim.Quantities(container.Resources.Requests)})
	}
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(container, plimsollv1.ContainerRole_CONTAINER_ROLE_SIDECAR)
		} else {
			add(container, plimsollv1.ContainerRole_CONTAINER_ROLE_INIT)
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i], plimsollv1.ContainerRole_CONTAINER_ROLE_REGULAR)
	}
	return replica
}

func encodeUsage(sample *metricsapi.PodUsage, replica *plimsollv1.Replica) {
	replica.SampleTime, replica.SampleWindow = timestamppb.New(sample.Timestamp.Time), durationpb.New(sample.Window.Duration)
	for _, sampled := range sample.Containers {
		at := slices.IndexFunc(replica.Containers, func(c *plimsollv1.ReplicaContainer) bool { return c.GetName() == sampled.Name })
		if at < 0 {
			at = len(replica.Containers)
			replica.Containers = append(replica.Containers, &plimsollv1.ReplicaContainer{Name: sampled.Name, Role: plimsollv1.ContainerRole_CONTAINER_ROLE_EPHEMERAL})
		}
		replica.Containers[at].Usage = make(map[string]string, len(sampled.Usage))
		for name, usage := range sampled.Usage {
			replica.Containers[at].Usage[name] = string(usage)
		}
	}
}
