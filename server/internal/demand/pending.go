package demand

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// pendingKey is what the pending pods of a batch share.
type pendingKey struct {
	class     *model.Class
	workload  *model.Workload
	shape     model.ClaimShape
	nominated *model.Node
	daemon    bool
	delayed   bool
}

// surelyHolds is a quick test for the usual case: a run of pods with nothing of their own.
func (k *pendingKey) surelyHolds(pod *model.Pod) bool {
	c := pod.Class
	return c == k.class && pod.Workload == k.workload && !pod.Terminating && !pod.Nominated && k.nominated == nil &&
		pod.Daemon() == k.daemon && !c.HasClaims() && c.Delay <= 0
}

// pendingPods batches the pods that have no node.
func (l *Lister) pendingPods() (batches []*placement.Batch) {
	found := map[pendingKey]*placement.Batch{}
	for rest := l.model.Unbound(); len(rest) > 0; {
		pod, run := rest[0], 1
		if pod.Terminating {
			rest = rest[1:]
			continue
		}
		key := pendingKey{class: pod.Class, workload: pod.Workload, shape: l.model.ClaimShape(pod), daemon: pod.Daemon()}
		if pod.Nominated {
			key.nominated = l.model.Node(pod.Wire.GetNominatedNodeName())
		}
		if delay := pod.Class.Delay; delay > 0 {
			key.delayed = !l.alarm.DueOrWake(pod.Wire.GetCreateTime().AsTime().Add(delay))
		}
		b := found[key]
		if b == nil {
			b = &placement.Batch{Kind: placement.Pending, Shape: key.shape, Nominated: key.nominated, Blocker: l.pendingBlocker(pod, &key)}
			b.Hinted = l.hinted(pod, &key)
			found[key] = b
			batches = append(batches, b)
		}
		for run < len(rest) && key.surelyHolds(rest[run]) {
			run++
		}
		b.Pods = append(b.Pods, rest[:run]...)
		rest = rest[run:]
	}
	for _, b := range batches {
		summarize(b)
	}
	return batches
}

// summarize describes a batch of real pods in a way that their order of arrival has no part in.
func summarize(b *placement.Batch) {
	named, oldest := b.Pods[0], b.Pods[0].Created
	for _, pod := range b.Pods {
		named, oldest = placement.Representative(named, pod), min(oldest, pod.Created)
	}
	b.Count, b.Name, b.Since = len(b.Pods), named.Key, time.Unix(oldest, 0)
	if b.Class().HasClaims() {
		slices.SortFunc(b.Pods, model.ByKey)
	}
}

// hinted reports whether a pod that could have a node ordered is nominated for one on which it has no pod to wait for or to preempt.
func (l *Lister) hinted(pod *model.Pod, key *pendingKey) bool {
	if key.nominated == nil || key.daemon || key.delayed || pod.Class.HasClaims() || l.classBlocker(pod.Class) != nil {
		return false
	}
	return !slices.ContainsFunc(key.nominated.Pods, func(other *model.Pod) bool { return other.Terminating || other.Class.Priority < pod.Class.Priority })
}

func (l *Lister) pendingBlocker(pod *model.Pod, key *pendingKey) *plimsollv1.Reason {
	switch blocker := l.classBlocker(pod.Class); {
	case key.nominated != nil && !pod.Class.Gated():
		return nil
	case key.daemon:
		return reason.DaemonPod.With()
	case blocker != nil:
		return blocker
	case key.delayed:
		return reason.GrowthDelayed.With("delay", pod.Class.Delay.String())
	}
	return nil
}
