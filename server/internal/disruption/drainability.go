package disruption

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// drainability is what a drain would have to do with a node's pods.
type drainability struct {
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
	// pod is the one with the worst prospect of a surge, and of several the first by key.
	pod      string
	surge    surge
	obstacle string
	// overridden is set if the node's deadline comes before the budget.
	overridden bool
}

func (in *inspector) inspect(node *model.Node) (pods drainability) {
	pods.changes = in.overridesOf(node).changes
	// evictable is the last pod that was found evictable for reasons that hold for its whole class.
	var evictable *model.Pod
	for _, pod := range node.AppendReschedulable(make([]*model.Pod, 0, placement.UsualPods)) {
		if evictable != nil && pod.Class == evictable.Class && pod.Workload == evictable.Workload && pod.Ownership == evictable.Ownership &&
			pod.Health == evictable.Health && !pod.Terminating && pod.Created <= evictable.Created {
			pods.evictions++
			continue
		}
		verdict, blocker, changes := in.judge(pod)
		pods.changes = timing.Earlier(pods.changes, changes)
		switch key := pod.Key; verdict {
		case drainrule.Ignore:
		case drainrule.Await:
			pods.terminating++
		case drainrule.Block:
			facts := in.facts(pod)
			pods.block(key, blocker, facts.Finishes() && !facts.NodeDown)
		case drainrule.Evict:
			pods.evictions++
			for _, budget := range pod.Budgets() {
				pods.debit(in.debitOf(pod, budget))
			}
			if len(pod.Class.Budgets()) == 0 && !pod.Class.Marks.HasLocalVolumes() {
				evictable = pod
			}
		}
	}
	slices.SortFunc(pods.debits, func(a, b debit) int { return cmp.Compare(a.pod, b.pod) })
	return pods
}

func (pods *drainability) block(pod string, why *plimsollv1.Reason, finishes bool) {
	switch {
	case finishes && (pods.unfinished == nil || pod < pods.unfinishedKey):
		pods.unfinished, pods.unfinishedKey = why, pod
	case !finishes && (pods.blocker == nil || pod < pods.blockerKey):
		pods.blocker, pods.blockerKey = why, pod
	}
}

func (pods *drainability) debit(next debit) {
	for i := range pods.debits {
		if d := &pods.debits[i]; d.budget == next.budget {
			count := d.count + next.count
			if cmp.Or(cmp.Compare(next.surge, d.surge), cmp.Compare(next.pod, d.pod)) < 0 {
				*d = next
			}
			d.count = count
			return
		}
	}
	pods.debits = append(pods.debits, next)
}

// exhaustedBudget returns the reason if one of the budgets allows no eviction. With patience, one that is recovering does not count.
// It suggests a surge only if that would do for them all.
func (pods *drainability) exhaustedBudget(patience bool) *plimsollv1.Reason {
	var worst *debit
	for i := range pods.debits {
		if d := &pods.debits[i]; d.exhausted() && (!patience || !d.budget.Recovering) && (worst == nil || d.surge < worst.surge) {
			worst = d
		}
	}
	if worst == nil {
		return nil
	}
	return worst.reason()
}

// kept reports whether some pod may not be evicted.
func (pods *drainability) kept() bool { return pods.blocker != nil || pods.unfinished != nil }

// drainsAtOnce reports whether no pod of the node would be slow to end or to be evicted.
func (in *inspector) drainsAtOnce(node *model.Node) bool {
	pods := in.inspect(node)
	return pods.terminating == 0 && !slices.ContainsFunc(pods.debits, func(d debit) bool { return d.count > d.budget.Allowed })
}
