package trim

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

// trimSpec keeps what the scheduler, quotas and the drain rules read.
func trimSpec(from *corev1.PodSpec) corev1.PodSpec {
	spec := corev1.PodSpec{
		InitContainers:            trimContainers(from.InitContainers, from.HostNetwork),
		Containers:                trimContainers(from.Containers, from.HostNetwork),
		Volumes:                   trimVolumes(from.Volumes),
		Resources:                 from.Resources,
		Overhead:                  from.Overhead,
		ResourceClaims:            from.ResourceClaims,
		NodeName:                  from.NodeName,
		NodeSelector:              from.NodeSelector,
		Affinity:                  from.Affinity,
		Tolerations:               from.Tolerations,
		TopologySpreadConstraints: from.TopologySpreadConstraints,
		SchedulerName:             from.SchedulerName,
		SchedulingGates:           from.SchedulingGates,
		SchedulingGroup:           from.SchedulingGroup,
		Priority:                  from.Priority,
		PriorityClassName:         from.PriorityClassName,
		PreemptionPolicy:          from.PreemptionPolicy,
		RuntimeClassName:          from.RuntimeClassName,
		ActiveDeadlineSeconds:     from.ActiveDeadlineSeconds,
		HostNetwork:               from.HostNetwork,
	}
	if drainrule.Finishes(from) {
		spec.RestartPolicy = from.RestartPolicy
	}
	if from.HostNetwork {
		spec.HostUsers = from.HostUsers
	}
	return spec
}

func trimContainers(containers []corev1.Container, hostNetwork bool) []corev1.Container {
	if len(containers) == 0 {
		return nil
	}
	trimmed := make([]corev1.Container, len(containers))
	for i := range containers {
		from := &containers[i]
		trimmed[i] = corev1.Container{
			Name:          from.Name,
			Resources:     corev1.ResourceRequirements{Requests: from.Resources.Requests, Limits: from.Resources.Limits},
			RestartPolicy: from.RestartPolicy,
			Ports:         hostPorts(from.Ports, hostNetwork),
		}
		keepFeatureNeeds(&trimmed[i], from)
	}
	return trimmed
}

func hostPorts(ports []corev1.ContainerPort, hostNetwork bool) []corev1.ContainerPort {
	var kept []corev1.ContainerPort
	for _, port := range ports {
		if hostNetwork {
			port.HostPort = cmp.Or(port.HostPort, port.ContainerPort)
		}
		if port.HostPort != 0 {
			kept = append(kept, corev1.ContainerPort{HostPort: port.HostPort, HostIP: port.HostIP, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)})
		}
	}
	return kept
}

// keepFeatureNeeds keeps just enough to infer which declared features a node must have.
func keepFeatureNeeds(trimmed, from *corev1.Container) {
	for _, rule := range from.RestartPolicyRules {
		if rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers {
			trimmed.RestartPolicyRules = []corev1.ContainerRestartRule{{Action: rule.Action}}
		}
	}
	for i := range from.VolumeMounts {
		if options := from.VolumeMounts[i].BindMountOptions; len(options) > 0 {
			trimmed.VolumeMounts = []corev1.VolumeMount{{BindMountOptions: options}}
		}
	}
}
