// Package drainrule decides what a drain may do with a pod or a node.
// The backend plans by these rules, and the controller applies them again to live objects.
package drainrule

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const caPrefix = "cluster-autoscaler.kubernetes.io/"

// Annotations that users set for Cluster Autoscaler and Karpenter, and that Plimsoll honours.
const (
	SafeToEvict             = caPrefix + "safe-to-evict"
	SafeToEvictLocalVolumes = caPrefix + "safe-to-evict-local-volumes"
	DaemonSetPod            = caPrefix + "daemonset-pod"
	EnableDaemonSetEviction = caPrefix + "enable-ds-eviction"
	PodScaleUpDelay         = caPrefix + "pod-scale-up-delay"
	ScaleDownDisabled       = caPrefix + "scale-down-disabled"
	DoNotDisrupt            = "karpenter.sh/do-not-disrupt"
	DelayDeletionPrefix     = "delay-deletion." + caPrefix
)

// Replace is the annotation by which a user asks for a node to be replaced.
const Replace = "plimsoll.dev/replace"

// AnnouncesTermination reports whether a taint is one by which a cloud's own agent says that the machine is about to be lost.
func AnnouncesTermination(key string) bool {
	switch key {
	case "aws-node-termination-handler/spot-itn", "aws-node-termination-handler/asg-lifecycle-termination",
		"aws-node-termination-handler/scheduled-maintenance", "cloud.google.com/impending-node-termination":
		return true
	}
	return false
}

// The taints of a removal. They keep Cluster Autoscaler's keys, which other components watch.
const (
	DrainTaint     = "ToBeDeletedByClusterAutoscaler"
	CandidateTaint = "DeletionCandidateOfClusterAutoscaler"
)

// HeldTaint keeps pods off a new node for a few seconds, while the other nodes of its burst arrive. LongestHold bounds that.
const (
	HeldTaint   = "plimsoll.dev/held"
	LongestHold = time.Minute
)

// Prefixes of taints that come and go during a node's life, and so are no part of its template.
const (
	StartupTaintPrefix = "startup-taint." + caPrefix
	IgnoreTaintPrefix  = "ignore-taint." + caPrefix
	StatusTaintPrefix  = "status-taint." + caPrefix
)

// Marks is what a pod's own spec and annotations say about evicting it. Pods of one class share it.
type Marks struct {
	// forbidding is the annotation that forbids eviction, as "key=value".
	forbidding string
	// localVolumes keep data on the node, and are not listed as expendable.
	localVolumes []string
	safe         bool
	daemon       bool
	system       bool
	finishes     bool
	// tolerant is set if a drain's taint does not keep the pod off a node.
	tolerant bool
	// surge and noSurge are set if the pod allows a second copy, or forbids one.
	surge, noSurge bool
}

// ReadMarks reads a whole or a trimmed pod.
func ReadMarks(pod *corev1.Pod) Marks {
	marks := Marks{daemon: pod.Annotations[DaemonSetPod] == "true", system: pod.Namespace == "kube-system"}
	marks.finishes = Finishes(&pod.Spec)
	marks.tolerant = slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == DrainTaint) && t.Operator == corev1.TolerationOpExists && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
	if value, set := pod.Annotations[SurgeBeforeEvict]; set {
		marks.surge, marks.noSurge = value == "true", value != "true"
	}
	switch value := pod.Annotations[SafeToEvict]; value {
	case "true":
		marks.safe = true
	case "false", "on-completion":
		marks.forbidding = SafeToEvict + "=" + value
	}
	// Karpenter also takes a duration here. Any value but "false" is read as a wish to stay.
	if value, set := pod.Annotations[DoNotDisrupt]; set && value != "false" {
		marks.forbidding = DoNotDisrupt + "=" + value
	}
	expendable := strings.Split(strings.ReplaceAll(pod.Annotations[SafeToEvictLocalVolumes], " ", ""), ",")
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		onDisk := volume.HostPath != nil || (volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumMemory)
		if onDisk && !slices.Contains(expendable, volume.Name) {
			marks.localVolumes = append(marks.localVolumes, volume.Name)
		}
	}
	return marks
}

// Daemon reports whether the pod is annotated as one that comes and goes with its node.
func (m Marks) Daemon() bool { return m.daemon }

// ForbidsEviction reports whether an annotation says that the pod must stay.
func (m Marks) ForbidsEviction() bool { return m.forbidding != "" }

// HasLocalVolumes reports whether the pod has volumes that may keep its node.
func (m Marks) HasLocalVolumes() bool { return len(m.localVolumes) > 0 }

// Finishes reports whether a pod runs to completion, whoever owns it. Controllers of services allow only Always.
func Finishes(spec *corev1.PodSpec) bool {
	return spec.RestartPolicy == corev1.RestartPolicyNever || spec.RestartPolicy == corev1.RestartPolicyOnFailure
}
