package disruption

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/retry"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// inspector says what keeps a pod or a node where it is. It changes nothing.
type inspector struct {
	model     *model.Model
	inventory *inventory.Inventory
	retries   *retry.Ledger
	alarm     *timing.Alarm

	policy          drainrule.Policy
	overrides       []config.DeadlineOverride
	schedulers      []string
	expendableBelow int32
}

func (in *inspector) configure(settings *config.Planning) {
	in.policy = drainrule.Policy{
		EvictCustomControllerPods: settings.Removal.EvictCustomControllerPods, EvictLocalStoragePods: settings.Removal.EvictLocalStoragePods,
		SurgeBeforeEvict: settings.Removal.SurgeBeforeEvict,
	}
	in.overrides = settings.Removal.DeadlineOverrides
	in.schedulers = settings.SchedulerNames
	in.expendableBelow = settings.ExpendableBelow
}

func (in *inspector) facts(pod *model.Pod) drainrule.Pod {
	facts := drainrule.Pod{
		Key: pod.Key, Marks: pod.Class.Marks, Ownership: pod.Ownership, Created: time.Unix(pod.Created, 0),
		Budgeted: len(pod.Class.Budgets()) > 0, OfJob: pod.Workload.IsJob(), Health: pod.Health,
		NodeDown: pod.Node != nil && pod.Node.Wire != nil && in.inventory.Node(pod.Node).Dead,
	}
	facts.Overridden = facts.Marks.ForbidsEviction() && in.overridesOf(pod.Node).safeToEvict
	if pod.Terminating {
		facts.GraceEnds = pod.Wire.GetDeleteTime().AsTime()
	}
	if facts.Marks.HasLocalVolumes() {
		facts.InjectedVolumes = pod.Wire.GetInjectedVolumes()
	}
	return facts
}

// judge also returns when time alone may change the verdict.
func (in *inspector) judge(pod *model.Pod) (drainrule.Verdict, *plimsollv1.Reason, time.Time) {
	facts := in.facts(pod)
	switch verdict, blocker := in.policy.Judge(&facts, in.alarm.Now); {
	case verdict == drainrule.Await:
		return verdict, nil, facts.GraceEnds.Add(drainrule.TerminationSlack + time.Second)
	case reason.YoungSystemPod.Is(blocker):
		return verdict, blocker, facts.Created.Add(drainrule.SystemPodAge)
	case verdict != drainrule.Evict:
		return verdict, blocker, time.Time{}
	}
	if len(pod.Budgets()) > 1 {
		return drainrule.Block, reason.SeveralDisruptionBudgets.With("pod", pod.Key), time.Time{}
	}
	// A pod on a dead node loses nothing if it finds no other.
	if blocker := in.moveBlocker(pod); blocker != nil && !facts.NodeDown {
		return drainrule.Block, blocker, time.Time{}
	}
	return drainrule.Evict, nil, time.Time{}
}

func (in *inspector) keeps(pod *model.Pod) bool {
	verdict, _, _ := in.judge(pod)
	return verdict == drainrule.Block
}

// moveBlocker returns why evicting a pod would not move it, or might leave it with no node.
func (in *inspector) moveBlocker(pod *model.Pod) *plimsollv1.Reason {
	c, key := pod.Class, pod.Key
	switch {
	case c.Unmodelled != "":
		return reason.PodNotModelled.With("pod", key, "rule", c.Unmodelled)
	case !slices.Contains(in.schedulers, c.Scheduler):
		return reason.PodNotModelled.With("pod", key, "rule", "scheduler "+c.Scheduler)
	case in.retries.Bars(stored.Place, c.ID, in.alarm.Now):
		return reason.PodNotModelled.With("pod", key, "rule", "a rule by which the scheduler refuses its like")
	case in.model.Pinned(pod) != "":
		return reason.PodPinned.With("pod", key)
	case c.ToleratesDrain():
		return reason.PodToleratesDrain.With("pod", key)
	}
	return in.podGroupBlocker(pod)
}

// blocker returns what keeps a node, wherever its pods might fit and whatever the budgets, or nil.
// A pod that will end by itself is named only if nothing else does.
func (in *inspector) blocker(n *inventory.Node, pods *drainability) *plimsollv1.Reason {
	g := n.Group()
	switch {
	case g == nil:
		return reason.NodeUnmanaged.With("provider_id", n.Wire.GetProviderId())
	case n.Contested:
		return reason.ProviderIDShared.With("provider_id", n.Wire.GetProviderId())
	case in.inventory.Unhealthy():
		return in.inventory.UnhealthyReason()
	case n.Pinned:
		return drainrule.NodeBlocker(n.Wire.GetAnnotations())
	case n.MayBeOutsideTarget():
		return reason.InstanceOutsideTarget.With("group", g.ID, "instance", n.Instance.ID)
	}
	if n.Ending {
		// A pod that must stay cannot keep this node, so it is no reason to leave the others on it.
		pods = &drainability{evictions: pods.evictions}
	}
	if blocker := cmp.Or(g.RemovalBlocker(), pods.blocker, in.volumeBlocker(n.Node)); blocker != nil {
		return blocker
	}
	if pods.evictions > 0 && g.Settings.Mode != config.ModeFull {
		return g.ModeReason()
	}
	return pods.unfinished
}

// volumeBlocker returns a reason if deleting the node would delete a volume's data, whether or not a pod uses it now.
func (in *inspector) volumeBlocker(node *model.Node) *plimsollv1.Reason {
	if volume, claim := in.model.HeldVolume(node); volume != "" {
		return reason.NodeHoldsVolume.With("volume", volume, "claim", claim)
	}
	return nil
}

// barred returns why past attempts keep a node of a group, or nil. While none has failed, it does not look at the node.
func (in *inspector) barred(g *inventory.Group, n *inventory.Node) *plimsollv1.Reason {
	switch {
	case g == nil || in.retries.Empty():
		return nil
	case !n.Dead && in.retries.Bars(shrinking(n), g.ID, in.alarm.Now):
		return reason.RemovalsUndone.With("group", g.ID)
	}
	return in.failedLately(n)
}

// failedLately returns a reason if the node's last removal failed a short while ago. It is the only
// pause that holds for a cause that seeks no saving.
func (in *inspector) failedLately(n *inventory.Node) *plimsollv1.Reason {
	if in.retries.Bars(stored.Remove, n.Name, in.alarm.Now) {
		failure := in.retries.Get(stored.Remove, n.Name)
		return reason.RecentlyFailed.With("message", failure.Message, "until", reason.Time(failure.Until))
	}
	return nil
}

func shrinking(n *inventory.Node) stored.Action {
	if n.Reschedulable == 0 {
		return stored.ShrinkEmpty
	}
	return stored.ShrinkGroup
}

// barredUntil returns when a node or an instance may next be tried.
func (in *inspector) barredUntil(scope string) time.Time {
	return in.retries.Get(stored.Remove, scope).Until
}
