package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// usualPods is the kubelet's default limit. A list of that many stays on the stack.
const usualPods = 110

// tenancy is what a drain would have to do with a node's pods.
type tenancy struct {
	// evictions counts the pods to evict, and terminating those to wait for.
	evictions, terminating int
	// debits counts the evictions under each disruption budget.
	debits []debit
	// blocker is set if a pod keeps the node. Of several, it is that of the first by key.
	blocker    *plimsollv1.Reason
	blockerKey string
	// unfinished is set instead if that pod runs to completion, so that the node can empty by itself.
	unfinished    *plimsollv1.Reason
	unfinishedKey string
	// changes is when time alone may change any of this.
	changes time.Time
}

type debit struct {
	budget *model.Budget
	count  int
	// pod is the first of them by key.
	pod string
}

func (p *Planner) podFacts(pod *model.Pod) drainrule.Pod {
	facts := drainrule.Pod{
		Key: pod.Key, Marks: pod.Class.Marks, Ownership: pod.Ownership, Created: time.Unix(pod.Created, 0),
		Budgeted: len(pod.Class.Budgets()) > 0, OfJob: pod.Workload.IsJob(), Health: pod.Health,
		NodeDown: pod.Node != nil && pod.Node.Wire != nil && p.census.member(pod.Node).dead,
	}
	if pod.Terminating {
		facts.GraceEnds = pod.Wire.GetDeleteTime().AsTime()
	}
	if facts.Marks.HasLocalVolumes() {
		facts.InjectedVolumes = pod.Wire.GetInjectedVolumes()
	}
	return facts
}

func (p *Planner) judgePod(pod *model.Pod) (drainrule.Verdict, *plimsollv1.Reason, time.Time) {
	facts := p.podFacts(pod)
	switch verdict, blocker := p.policy.Judge(&facts, p.now); {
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
	if blocker := p.moveBlocker(pod); blocker != nil && !facts.NodeDown {
		return drainrule.Block, blocker, time.Time{}
	}
	return drainrule.Evict, nil, time.Time{}
}

// moveBlocker returns why evicting a pod would not move it, or might leave it with no node.
func (p *Planner) moveBlocker(pod *model.Pod) *plimsollv1.Reason {
	c, key := pod.Class, pod.Key
	switch {
	case c.Unmodelled != "":
		return reason.PodNotModelled.With("pod", key, "rule", c.Unmodelled)
	case !p.knowsScheduler(c):
		return reason.PodNotModelled.With("pod", key, "rule", "scheduler "+c.Scheduler)
	case len(p.lessons.Distrusted) > 0 && p.distrustReason(c) != nil:
		return reason.PodNotModelled.With("pod", key, "rule", "a rule by which the scheduler refuses its like")
	case p.model.Pinned(pod) != "":
		return reason.PodPinned.With("pod", key)
	case c.ToleratesDrain():
		return reason.PodToleratesDrain.With("pod", key)
	}
	return nil
}

func (p *Planner) tenancy(node *model.Node) (t tenancy) {
	// evictable is the last pod that was so for reasons which all its like share.
	var evictable *model.Pod
	for _, pod := range node.AppendTenants(make([]*model.Pod, 0, usualPods)) {
		if evictable != nil && pod.Class == evictable.Class && pod.Workload == evictable.Workload && pod.Ownership == evictable.Ownership &&
			pod.Health == evictable.Health && !pod.Terminating && pod.Created <= evictable.Created {
			t.evictions++
			continue
		}
		verdict, blocker, changes := p.judgePod(pod)
		t.changes = earlier(t.changes, changes)
		switch key := pod.Key; verdict {
		case drainrule.Ignore:
		case drainrule.Await:
			t.terminating++
		case drainrule.Block:
			facts := p.podFacts(pod)
			t.block(key, blocker, facts.Finishes() && !facts.NodeDown)
		case drainrule.Evict:
			t.evictions++
			for _, budget := range pod.Budgets() {
				t.debit(budget, key)
			}
			if len(pod.Class.Budgets()) == 0 && !pod.Class.Marks.HasLocalVolumes() {
				evictable = pod
			}
		}
	}
	slices.SortFunc(t.debits, func(a, b debit) int { return cmp.Compare(a.pod, b.pod) })
	return t
}

func (t *tenancy) block(pod string, why *plimsollv1.Reason, finishes bool) {
	switch {
	case finishes && (t.unfinished == nil || pod < t.unfinishedKey):
		t.unfinished, t.unfinishedKey = why, pod
	case !finishes && (t.blocker == nil || pod < t.blockerKey):
		t.blocker, t.blockerKey = why, pod
	}
}

func (t *tenancy) debit(budget *model.Budget, pod string) {
	for i := range t.debits {
		if d := &t.debits[i]; d.budget == budget {
			d.count, d.pod = d.count+1, min(d.pod, pod)
			return
		}
	}
	t.debits = append(t.debits, debit{budget, 1, pod})
}

func (d debit) reason() *plimsollv1.Reason {
	return reason.DisruptionBudget.With("budget", d.budget.Key, "pod", d.pod)
}

// exhaustedBudget returns the reason if one of the budgets allows no eviction. With patience, one that is recovering does not count.
func (t *tenancy) exhaustedBudget(patience bool) *plimsollv1.Reason {
	for _, d := range t.debits {
		if d.budget.Allowed < 1 && (!patience || !d.budget.Recovering) {
			return d.reason()
		}
	}
	return nil
}

// keeper returns what keeps a node, wherever its pods might fit and whatever the budgets, or nil.
func (p *Planner) keeper(m *member, t *tenancy) *plimsollv1.Reason {
	if keeper := p.lastingKeeper(m, t); keeper != nil {
		return keeper
	}
	return t.unfinished
}

// lastingKeeper is keeper, less the pods that will end by themselves.
func (p *Planner) lastingKeeper(m *member, t *tenancy) *plimsollv1.Reason {
	g := m.group()
	switch {
	case g == nil:
		return reason.NodeUnmanaged.With("provider_id", m.node.Wire.GetProviderId())
	case m.contested:
		return reason.ProviderIDShared.With("provider_id", m.node.Wire.GetProviderId())
	case p.census.unhealthy():
		return p.unhealthyReason()
	case m.pinned:
		return drainrule.NodeBlocker(m.node.Wire.GetAnnotations())
	}
	if blocker := cmp.Or(g.removalBlocker(), t.blocker, p.volumeKeeper(m.node)); blocker != nil {
		return blocker
	}
	if t.evictions > 0 && g.settings.Mode != config.ModeFull {
		return g.modeReason()
	}
	return nil
}

// volumeKeeper returns a reason if deleting the node would delete a volume's data, whether or not a pod uses it now.
func (p *Planner) volumeKeeper(node *model.Node) *plimsollv1.Reason {
	if volume, claim := p.model.HeldVolume(node); volume != "" {
		return reason.NodeHoldsVolume.With("volume", volume, "claim", claim)
	}
	return nil
}

func (p *Planner) unhealthyReason() *plimsollv1.Reason {
	return reason.ClusterUnhealthy.With("unready", number(p.census.unready), "nodes", number(p.census.managed))
}
