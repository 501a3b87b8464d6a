package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// occupants is what a live list shows on a node.
type occupants struct {
	evict []*corev1.Pod
	// leaving counts the terminating pods that the node must outlive.
	leaving int
	// stopped holds the terminating pods that have finished, or are past their time. A kubelet
	// sets a pod's final phase first, and removes the object once it has unmounted the volumes.
	stopped []*corev1.Pod
	daemons []*corev1.Pod
	// kept holds the pods that a partial drain leaves where they are. The node must outlive them too.
	kept []*corev1.Pod
	// exhausted is set if a disruption budget would refuse one of the evictions now.
	exhausted *plimsollv1.Reason
	// surging holds the pods to evict whose budgets would refuse too, but that allow a second copy.
	surging []*corev1.Pod
}

func (o *occupants) none() bool { return len(o.evict) == 0 && o.leaving == 0 && len(o.kept) == 0 }

// inspector judges one node's pods. It reads each namespace's disruption budgets once.
type inspector struct {
	*Executor
	node    string
	budgets map[string][]policyv1.PodDisruptionBudget
	// down is set if the node was not ready at the last inspection.
	down bool
	// entry is the plan's for the node at that time, or nil.
	entry *plimsollv1.Removal
	// interrupted is set if that, or a well-known taint, said that the node is about to be lost.
	interrupted bool
}

func (e *Executor) inspector(node string) *inspector {
	return &inspector{Executor: e, node: node, budgets: map[string][]policyv1.PodDisruptionBudget{}}
}

// policy trusts the backend on custom controllers: the setting is its own, and it plans no such drain without it.
func (e *Executor) policy() drainrule.Policy {
	e.mu.Lock()
	defer e.mu.Unlock()
	return drainrule.Policy{
		EvictCustomControllerPods: true, EvictLocalStoragePods: e.plan.GetEvictLocalStoragePods(), SurgeBeforeEvict: e.plan.GetSurgeBeforeEvict(),
	}
}

// inspect lists the node's pods live, and vetoes if one of them must stay.
func (in *inspector) inspect(ctx context.Context, node *corev1.Node) (*occupants, error) {
	in.down, in.entry = !drainrule.NodeReady(node), in.entryOf(in.node)
	in.interrupted = in.entry.GetInterrupted() ||
		slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return drainrule.AnnouncesTermination(taint.Key) })
	onNode := fields.OneTermEqualSelector("spec.nodeName", in.node).String()
	pods, err := in.Cluster.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: onNode})
	if err != nil {
		return nil, fmt.Errorf("listing the node's pods: %w", err)
	}
	found := &occupants{}
	for i := range pods.Items {
		if pod := &pods.Items[i]; !trim.Finished(pod) || pod.DeletionTimestamp != nil {
			if err := in.judge(ctx, pod, found); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (in *inspector) judge(ctx context.Context, pod *corev1.Pod, found *occupants) error {
	facts := drainrule.Pod{
		Key: keyOf(pod), Marks: drainrule.ReadMarks(pod), Ownership: in.Ownership(pod), Created: pod.CreationTimestamp.Time,
		Health: drainrule.Health(pod), InjectedVolumes: in.InjectedVolumes(pod), NodeDown: in.down, Overridden: in.overrides().GetSafeToEvict(),
	}
	if _, aside := drainrecord.ReadSurge(pod); aside {
		facts.Ownership = plimsollv1.Ownership_OWNERSHIP_REPLICATED
	}
	daemon := facts.Ownership == plimsollv1.Ownership_OWNERSHIP_DAEMON_SET || facts.Marks.Daemon()
	switch {
	case daemon:
		found.daemons = append(found.daemons, pod)
		return nil
	case trim.Finished(pod):
		found.stopped = append(found.stopped, pod)
		return nil
	}
	budgets, err := in.budgetsOf(ctx, pod)
	if err != nil {
		return err
	}
	facts.Budgeted = len(budgets) > 0
	if pod.DeletionTimestamp != nil {
		facts.GraceEnds = pod.DeletionTimestamp.Time
	}
	verdict, blocker := in.policy().Judge(&facts, time.Now())
	if in.entry.GetPartial() && (verdict == drainrule.Block || verdict == drainrule.Evict) {
		if verdict == drainrule.Evict && firstUnexpected(in.entry, []*corev1.Pod{pod}) == nil {
			found.evict = append(found.evict, pod)
		} else {
			found.kept = append(found.kept, pod)
		}
		return nil
	}
	switch verdict {
	case drainrule.Block:
		return veto(blocker)
	case drainrule.Await:
		found.leaving++
	case drainrule.Ignore:
		if pod.DeletionTimestamp != nil {
			found.stopped = append(found.stopped, pod)
		}
	case drainrule.Evict:
		found.evict = append(found.evict, pod)
		return in.checkBudgets(pod, budgets, found)
	}
	return nil
}

func (in *inspector) checkBudgets(pod *corev1.Pod, budgets []*policyv1.PodDisruptionBudget, found *occupants) error {
	switch {
	// The Eviction API consults no budget for a pod that has not started.
	case len(budgets) > 1 && pod.Status.Phase != corev1.PodPending:
		return veto(reason.SeveralDisruptionBudgets.With("pod", keyOf(pod)))
	case len(budgets) != 1 || !refuses(budgets[0], pod) || in.overrides().GetDisruptionBudgetsAfter() != nil:
	case drainrule.NeedsSurge(budgets[0]) && in.allowsSurge(pod):
		found.surging = append(found.surging, pod)
	default:
		found.exhausted = reason.DisruptionBudget.With("budget", keyOf(budgets[0]), "pod", keyOf(pod))
	}
	return nil
}

func (in *inspector) budgetsOf(ctx context.Context, pod *corev1.Pod) ([]*policyv1.PodDisruptionBudget, error) {
	all, read := in.budgets[pod.Namespace]
	if !read {
		list, err := in.Cluster.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("listing disruption budgets: %w", err)
		}
		all, in.budgets[pod.Namespace] = list.Items, list.Items
	}
	var matching []*policyv1.PodDisruptionBudget
	for i := range all {
		if selector, err := metav1.LabelSelectorAsSelector(all[i].Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			matching = append(matching, &all[i])
		}
	}
	return matching, nil
}

// refuses reports whether the Eviction API is sure to refuse. It has rules of its own for pods that are not ready.
func refuses(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	return drainrule.ReadyCondition(pod).Status == corev1.ConditionTrue && budget.Status.DisruptionsAllowed <= 0
}

func keyOf(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }
