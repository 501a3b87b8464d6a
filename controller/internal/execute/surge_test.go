package execute

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const syncOptions = "argocd.argoproj.io/sync-options"

var podResource = corev1.SchemeGroupVersion.WithResource("pods")

// loneReplica is a Deployment's one pod on n1, which its budget lets go only once it is set aside.
type loneReplica struct {
	deployment *appsv1.Deployment
	set        *appsv1.ReplicaSet
	pod        *corev1.Pod
	// surged is set once the pod has been seen set aside.
	surged atomic.Bool
}

func newLoneReplica() *loneReplica {
	meta := func(name, ownerKind, owner string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: "shop", Name: name, ResourceVersion: "1", Labels: map[string]string{"app": "web", hashLabel: "v1", "ownership": "REPLICATED"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: owner, Controller: new(true)}},
		}
	}
	l := &loneReplica{
		deployment: &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}},
		set:        &appsv1.ReplicaSet{ObjectMeta: meta("web-v1", "Deployment", "web")},
		pod:        &corev1.Pod{ObjectMeta: meta("first", "ReplicaSet", "web-v1"), Spec: corev1.PodSpec{NodeName: "n1"}},
	}
	l.set.Spec = appsv1.ReplicaSetSpec{MinReadySeconds: 60, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{hashLabel: "v1"}}}
	l.pod.Annotations = map[string]string{drainrule.SurgeBeforeEvict: "true", syncOptions: "Replace=true"}
	l.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return l
}

// drain adds the objects, and lets a drain of their node run for half a minute.
func (l *loneReplica) drain(r *rig) {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: l.deployment.ObjectMeta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: 1, CurrentHealthy: 1, DesiredHealthy: 1},
	}
	tracker := r.cluster.Tracker()
	for _, object := range []runtime.Object{l.deployment, l.set, l.pod, budget} {
		r.must(tracker.Add(object))
	}
	r.cluster.PrependReactor("list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		_, object, err := clienttesting.ObjectReaction(tracker)(action)
		list := object.(*corev1.PodList)
		node, byNode := action.(clienttesting.ListAction).GetListRestrictions().Fields.RequiresExactMatch("spec.nodeName")
		list.Items = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return byNode && pod.Spec.NodeName != node })
		return true, list, err
	})
	r.cluster.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		if l.state(r) != drainrecord.SetAside {
			return true, nil, apierrors.NewTooManyRequests("the budget allows none", 0)
		}
		return true, nil, tracker.Delete(podResource, "shop", "first")
	})
	r.offer(30*time.Second, &plimsollv1.Plan{Removals: []*plimsollv1.Removal{removal(stageDrain, "n1")}})
}

// state is the pod's hash, or "gone".
func (l *loneReplica) state(r *rig) string {
	object, err := r.cluster.Tracker().Get(podResource, "shop", "first")
	if err != nil {
		return "gone"
	}
	pod := object.(*corev1.Pod)
	want := maps.Clone(l.pod.Annotations)
	if pod.Labels[hashLabel] != "v1" {
		l.surged.Store(true)
		want[drainrecord.SurgeAnnotation] = pod.Annotations[drainrecord.SurgeAnnotation]
	}
	if l.surged.Load() {
		want[syncOptions], want["argocd.argoproj.io/compare-options"] = "Replace=true,Prune=false", "IgnoreExtraneous"
	}
	if !maps.Equal(pod.Annotations, want) {
		r.t.Errorf("the pod has %v, want %v", pod.Annotations, want)
	}
	return pod.Labels[hashLabel]
}

func (l *loneReplica) want(r *rig, state, outcome string) {
	r.t.Helper()
	got := l.state(r)
	r.mu.Lock()
	defer r.mu.Unlock()
	if history := strings.Join(r.history, "; "); got != state || !strings.HasPrefix(history, outcome) {
		r.t.Errorf("the pod is %s after %q, want %s after %q", got, history, state, outcome)
	}
}

func TestASurgeWaitsUntilTheCopyIsAvailable(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		l := newLoneReplica()
		l.drain(r)
		second := l.pod.DeepCopy()
		second.Name, second.Spec.NodeName, second.Status.Conditions[0].LastTransitionTime = "second", "n2", metav1.Now()
		r.must(r.cluster.Tracker().Add(second))
		time.Sleep(55 * time.Second)
		l.want(r, drainrecord.SetAside, "")
		time.Sleep(time.Minute)
		l.want(r, "gone", "done n1")
	})
}

func TestASurgeThatCannotFinishIsUndone(t *testing.T) {
	for name, c := range map[string]struct {
		happen         func(*rig, *loneReplica) error
		state, outcome string
	}{
		"no copy comes": {func(*rig, *loneReplica) error { time.Sleep(5 * time.Minute); return nil }, "v1", "failed n1 DRAIN_TIMED_OUT"},
		"a rollout begins": {func(r *rig, l *loneReplica) error {
			l.deployment.Annotations = map[string]string{revisionAnnotation: "2"}
			return r.cluster.Tracker().Update(appsv1.SchemeGroupVersion.WithResource("deployments"), l.deployment, "shop")
		}, "v1", "vetoed n1 SURGE_REFUSED"},
		"its ReplicaSet is deleted": {func(r *rig, _ *loneReplica) error {
			return r.cluster.Tracker().Delete(appsv1.SchemeGroupVersion.WithResource("replicasets"), "shop", "web-v1")
		}, "gone", "vetoed n1 SURGE_REFUSED"},
		"no backend answers after a restart": {func(r *rig, _ *loneReplica) error {
			r.restart()
			time.Sleep(abandonAfter)
			return nil
		}, "v1", "failed n1 BACKEND_SILENT"},
		"it is released": {func(r *rig, _ *loneReplica) error {
			r.stop()
			_, err := ReleasePods(r.t.Context(), r.cluster, false)
			return err
		}, "v1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, func(r *rig) {
				l := newLoneReplica()
				l.drain(r)
				l.want(r, drainrecord.SetAside, "")
				r.must(c.happen(r, l))
				time.Sleep(10 * time.Second)
				l.want(r, c.state, c.outcome)
			})
		})
	}
}

func TestTheControllerRefusesAnUnsafeSurgeItself(t *testing.T) {
	claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	for name, c := range map[string]struct {
		change func(*loneReplica)
		code   string
	}{
		"not allowed":   {func(l *loneReplica) { l.pod.Annotations = nil }, "DISRUPTION_BUDGET"},
		"a StatefulSet": {func(l *loneReplica) { l.pod.OwnerReferences[0].Kind = "StatefulSet" }, "SURGE_REFUSED"},
		"Recreate":      {func(l *loneReplica) { l.deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }, "SURGE_REFUSED"},
		"a rollout":     {func(l *loneReplica) { l.deployment.Status = appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 1} }, "SURGE_REFUSED"},
		"a claim":       {func(l *loneReplica) { l.pod.Spec.Volumes = []corev1.Volume{{VolumeSource: claim}} }, "SURGE_REFUSED"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, func(r *rig) {
				l := newLoneReplica()
				c.change(l)
				l.drain(r)
				l.want(r, "v1", "vetoed n1 "+c.code)
			})
		})
	}
}
