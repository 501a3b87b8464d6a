package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/events"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
)

// A surge sets a pod aside: with another pod-template-hash, its ReplicaSet lets go of it and starts a second copy,
// while its Services and its disruption budget still select it. The replica count never changes,
// so nothing that owns the count has anything to undo, and the eviction starts no third copy.

const revisionAnnotation = "deployment.kubernetes.io/revision"

var errCopyUnavailable = errors.New("its second copy is not available")

// move evicts a pod, by way of a surge if it needs and allows one. It returns nil once the pod is evicted.
func (v *eviction) move(ctx context.Context, pod *corev1.Pod) error {
	if _, aside := drainrecord.ReadSurge(pod); aside {
		return v.finishSurge(ctx, pod)
	}
	refusal := v.evict(ctx, pod)
	if !apierrors.IsTooManyRequests(refusal) || !v.allowsSurge(pod) || time.Now().After(v.deadline) {
		return refusal
	}
	if err := v.startSurge(ctx, pod); err != nil {
		v.warnOf(ctx, v.job, "cannot start a second copy of "+keyOf(pod), err)
	}
	return refusal
}

func (in *inspector) allowsSurge(pod *corev1.Pod) bool {
	marks := drainrule.ReadMarks(pod)
	return in.policy().AllowsSurge(&marks)
}

// startSurge does nothing while the budget may yet recover, or another replica of the same set is on its way.
func (v *eviction) startSurge(ctx context.Context, pod *corev1.Pod) error {
	delete(v.budgets, pod.Namespace)
	budgets, err := v.budgetsOf(ctx, pod)
	if err != nil || len(budgets) != 1 || !drainrule.NeedsSurge(budgets[0]) {
		return err
	}
	set, obstacle, err := v.surgeObstacle(ctx, pod)
	if err != nil || obstacle != "" {
		return err
	}
	if whole, err := v.isAvailable(ctx, set); err != nil || !whole {
		return err
	}
	surge := drainrecord.Surge{ReplicaSet: set.Name, Hash: pod.Labels[hashLabel], Until: v.deadline.UTC().Truncate(time.Second)}
	if err := v.setAside(ctx, pod, surge); err != nil {
		return err
	}
	v.Log.Info("starting a second copy", "pod", keyOf(pod), "node", v.node)
	v.Events.Event(events.Pod(pod), corev1.EventTypeNormal, "ScaleDown", "a second copy starts before this pod is evicted from node "+v.node)
	return nil
}

func (v *eviction) finishSurge(ctx context.Context, pod *corev1.Pod) error {
	set, obstacle, err := v.surgeObstacle(ctx, pod)
	switch {
	case err != nil:
		return err
	case obstacle != "" && !v.entry.GetPartial():
		return surgeVeto(pod, obstacle)
	case set == nil:
		return v.evict(ctx, pod)
	}
	whole, err := v.isAvailable(ctx, set)
	if err != nil {
		return err
	}
	if !whole {
		return errCopyUnavailable
	}
	return v.evict(ctx, pod)
}

// checkSurges vetoes a drain that would need a second copy of a pod that can have none.
func (in *inspector) checkSurges(ctx context.Context, pods []*corev1.Pod) error {
	for _, pod := range pods {
		_, obstacle, err := in.surgeObstacle(ctx, pod)
		if err != nil {
			return err
		}
		if obstacle != "" {
			return surgeVeto(pod, obstacle)
		}
	}
	return nil
}

func surgeVeto(pod *corev1.Pod, obstacle string) error {
	return veto(reason.SurgeRefused.With("pod", keyOf(pod), "obstacle", obstacle))
}

// surgeObstacle reads live why a pod can have no second copy, or "". It also returns the pod's ReplicaSet, if it has one.
func (in *inspector) surgeObstacle(ctx context.Context, pod *corev1.Pod) (*appsv1.ReplicaSet, string, error) {
	set, deployment, err := in.ownersOf(ctx, pod)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return nil, "", fmt.Errorf("reading the owners of pod %s: %w", keyOf(pod), err)
	case deployment == nil || deployment.DeletionTimestamp != nil || set.Spec.Selector.MatchLabels[hashLabel] == "":
		return set, drainrule.NoDeployment, nil
	case set.Annotations[revisionAnnotation] != deployment.Annotations[revisionAnnotation] || deployment.Status.UpdatedReplicas < deployment.Status.Replicas:
		return set, drainrule.InRollout, nil
	case ptr.Deref(set.Spec.Replicas, 1) == 0:
		return set, "its Deployment is scaled to zero", nil
	}
	if obstacle := cmp.Or(drainrule.SurgeObstacle(deployment), drainrule.CopyObstacle(&pod.Spec)); obstacle != "" {
		return set, obstacle, nil
	}
	obstacle, err := in.claimObstacle(ctx, pod)
	return set, obstacle, err
}

// ownersOf returns nil for each owner that the pod lacks.
func (in *inspector) ownersOf(ctx context.Context, pod *corev1.Pod) (*appsv1.ReplicaSet, *appsv1.Deployment, error) {
	name := controllerName(pod, "ReplicaSet")
	if surge, aside := drainrecord.ReadSurge(pod); aside {
		name = surge.ReplicaSet
	}
	if name == "" {
		return nil, nil, nil
	}
	set, err := in.Cluster.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	if name = controllerName(set, "Deployment"); name == "" {
		return set, nil, nil
	}
	deployment, err := in.Cluster.AppsV1().Deployments(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return set, nil, err
	}
	return set, deployment, nil
}

func controllerName(object metav1.Object, kind string) string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind == kind && owner.APIVersion == appsv1.SchemeGroupVersion.String() {
		return owner.Name
	}
	return ""
}

func (in *inspector) claimObstacle(ctx context.Context, pod *corev1.Pod) (string, error) {
	for i := range pod.Spec.Volumes {
		source := pod.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		// The controller may list claims, and has no right to get one.
		named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", source.ClaimName).String()}
		list, err := in.Cluster.CoreV1().PersistentVolumeClaims(pod.Namespace).List(ctx, named)
		if err != nil {
			return "", fmt.Errorf("reading claim %s: %w", source.ClaimName, err)
		}
		var claim *corev1.PersistentVolumeClaim
		if len(list.Items) > 0 {
			claim = &list.Items[0]
		}
		if obstacle := drainrule.ClaimObstacle(source.ClaimName, claim); obstacle != "" {
			return obstacle, nil
		}
	}
	return "", nil
}

// isAvailable reports whether all of a set's replicas are. It counts the pods, since the status may still include one that was set aside.
func (in *inspector) isAvailable(ctx context.Context, set *appsv1.ReplicaSet) (bool, error) {
	pods, err := in.Cluster.CoreV1().Pods(set.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(set.Spec.Selector)})
	if err != nil {
		return false, fmt.Errorf("listing the pods of ReplicaSet %s: %w", keyOf(set), err)
	}
	readyBy := time.Now().Add(-time.Duration(set.Spec.MinReadySeconds) * time.Second)
	missing := ptr.Deref(set.Spec.Replicas, 1)
	for i := range pods.Items {
		pod := &pods.Items[i]
		ready := drainrule.ReadyCondition(pod)
		if ready.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil && (set.Spec.MinReadySeconds == 0 || ready.LastTransitionTime.Time.Before(readyBy)) {
			missing--
		}
	}
	return missing <= 0, nil
}
