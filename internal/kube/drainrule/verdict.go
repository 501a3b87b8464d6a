package drainrule

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// TerminationSlack is how long past its grace period a pod is waited for. After that its kubelet is taken to be gone.
	TerminationSlack = 30 * time.Second
	// SystemPodAge is how long a kube-system pod with no disruption budget keeps its node.
	SystemPodAge = time.Hour
)

// Verdict is what a drain does with a pod.
type Verdict uint8

// The verdicts.
const (
	// Ignore: the pod goes with its node.
	Ignore Verdict = iota
	// Await: the pod is terminating, and the node must outlive it.
	Await
	// Evict: the pod must be evicted and needs room elsewhere.
	Evict
	// Block: the node stays.
	Block
)

// Pod is what the rules need to know of a pod that has not finished.
type Pod struct {
	Key       string
	Marks     Marks
	Ownership plimsollv1.Ownership
	Created   time.Time
	// GraceEnds is the pod's deletion timestamp, or zero.
	GraceEnds time.Time
	// Budgeted tells whether a disruption budget selects the pod. The caller debits budgets itself.
	Budgeted bool
	// OfJob is set if a Job is known to own the pod. Snapshots of the first release have no restart policy to tell it by.
	OfJob  bool
	Health plimsollv1.PodHealth
	// InjectedVolumes came with a sidecar, and come again with the next pod.
	InjectedVolumes []string
	// NodeDown is set if the node goes because it does not work, and not for a saving.
	NodeDown bool
	// Overridden is set if the node's deadline comes before the annotations that forbid eviction. Every other rule holds.
	Overridden bool
}

// Finishes reports whether the pod ends by itself.
func (pod *Pod) Finishes() bool { return pod.Marks.finishes || pod.OfJob }

// Policy holds the choices that settings make.
type Policy struct {
	EvictCustomControllerPods bool
	EvictLocalStoragePods     bool
	SurgeBeforeEvict          bool
}

// Judge returns the pod's verdict, and for Block the reason.
// Unlike in Cluster Autoscaler, an annotation that forbids eviction wins over every rule that allows it.
func (policy Policy) Judge(pod *Pod, now time.Time) (Verdict, *plimsollv1.Reason) {
	marks := &pod.Marks
	switch {
	case pod.Ownership == plimsollv1.Ownership_OWNERSHIP_MIRROR,
		pod.Ownership == plimsollv1.Ownership_OWNERSHIP_DAEMON_SET, marks.daemon:
		return Ignore, nil
	case !pod.GraceEnds.IsZero() && now.After(pod.GraceEnds.Add(TerminationSlack)):
		return Ignore, nil
	case !pod.GraceEnds.IsZero():
		return Await, nil
	case marks.forbidding != "" && !pod.Overridden:
		return Block, reason.PodNotEvictable.With("pod", pod.Key, "annotation", marks.forbidding)
	case pod.NodeDown && (marks.tolerant || pod.Health == plimsollv1.PodHealth_POD_HEALTH_NOT_STARTED):
		// Its successor could be sent to the same node, and no kubelet is there to start it. Only deleting the node moves it.
		return Ignore, nil
	case marks.safe:
		return Evict, nil
	case pod.Finishes() && !pod.NodeDown:
		return Block, reason.PodRunsToCompletion.With("pod", pod.Key)
	}
	if blocker := policy.ownerBlocker(pod); blocker != nil {
		return Block, blocker
	}
	for _, volume := range marks.localVolumes {
		if !policy.EvictLocalStoragePods && !slices.Contains(pod.InjectedVolumes, volume) {
			return Block, reason.PodHasLocalStorage.With("pod", pod.Key, "volume", volume)
		}
	}
	if marks.system && !pod.Budgeted {
		if until := pod.Created.Add(SystemPodAge); now.Before(until) {
			return Block, reason.YoungSystemPod.With("pod", pod.Key, "until", until.UTC().Format(time.RFC3339))
		}
	}
	return Evict, nil
}

func (policy Policy) ownerBlocker(pod *Pod) *plimsollv1.Reason {
	switch pod.Ownership {
	case plimsollv1.Ownership_OWNERSHIP_REPLICATED:
		return nil
	case plimsollv1.Ownership_OWNERSHIP_MISSING:
		return reason.PodControllerMissing.With("pod", pod.Key)
	case plimsollv1.Ownership_OWNERSHIP_CUSTOM:
		if policy.EvictCustomControllerPods {
			return nil
		}
		return reason.PodHasCustomController.With("pod", pod.Key)
	default:
		return reason.PodHasNoController.With("pod", pod.Key)
	}
}

// NodeBlocker returns the reason if a node's annotations forbid its removal, and otherwise nil.
func NodeBlocker(annotations map[string]string) *plimsollv1.Reason {
	for _, key := range [...]string{ScaleDownDisabled, DoNotDisrupt} {
		if annotations[key] == "true" {
			return reason.NodeRemovalDisabled.With("annotation", key+"=true")
		}
	}
	return nil
}
