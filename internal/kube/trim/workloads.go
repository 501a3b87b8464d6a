package trim

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Ownership tells whether a whole or trimmed pod comes back once it is evicted.
func (c *Cluster) Ownership(pod *corev1.Pod) plimsollv1.Ownership {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return plimsollv1.Ownership_OWNERSHIP_MIRROR
	}
	controller := controllerOf(pod)
	o := c.owners[controller]
	switch {
	case controller.kind == "":
		return plimsollv1.Ownership_OWNERSHIP_NONE
	case !controller.watched():
		return plimsollv1.Ownership_OWNERSHIP_CUSTOM
	case !c.unlisted[controller.kind] && (o == nil || (o.meta.UID != "" && o.meta.UID != metav1.GetControllerOfNoCopy(pod).UID)):
		return plimsollv1.Ownership_OWNERSHIP_MISSING
	case controller.kind == kindDaemonSet:
		return plimsollv1.Ownership_OWNERSHIP_DAEMON_SET
	}
	return plimsollv1.Ownership_OWNERSHIP_REPLICATED
}

// workloadOf returns a pod's topmost owner, which may not have been seen yet. Without one, the result has no kind.
func (c *Cluster) workloadOf(pod *PackedPod) ref {
	top := pod.controller
	if top.kind == kindReplicaSet {
		top = c.aboveReplicaSet(top, pod.shape.Labels)
	}
	if target, found := c.customTarget(top, pod.shape.Labels); found {
		return target
	}
	if !top.watched() {
		return ref{}
	}
	return top
}

func (c *Cluster) aboveReplicaSet(set ref, podLabels map[string]string) ref {
	if o := c.owners[set]; o != nil {
		if o.parent.kind == kindDeployment {
			return o.parent
		}
		return set
	}
	// Pods can arrive before their ReplicaSet. They must count against the Deployment at once, or they would count twice.
	if name, hashed := strings.CutSuffix(set.name, "-"+podLabels[appsv1.DefaultDeploymentUniqueLabelKey]); hashed {
		return ref{kindDeployment, set.namespace, name}
	}
	return set
}

// workload returns a workload's message without its classes, and the shapes of those. All three may be nil.
func (c *Cluster) workload(r ref) (message *plimsollv1.Workload, replica, template *corev1.Pod) {
	message = &plimsollv1.Workload{Key: r.key()}
	s := c.scalers[r.namespace][r]
	if s != nil {
		message.SpecifiedReplicas, message.ForecastReplicas = s.view.GetSpecifiedReplicas(), s.view.ForecastReplicas
		message.Headroom, message.NextRise, message.Scaler = s.view.GetHeadroom(), s.view.GetNextRise(), s.view.GetScaler()
		message.PredictedRises = s.view.GetPredictedRises()
	}
	o := c.owners[r]
	switch {
	case o != nil && c.isTopmost(o):
		message.SpecifiedReplicas = o.replicas
		replica, template, message.CreationFailure = c.replicaOf(o)
		message.ClassPredicted = replica == template && o.kind != kindDaemonSet
		message.StallTime = c.stallTime(o)
		message.SurgeObstacle = c.surgeObstacle(o)
		message.AdmittedRequests = c.admittedRequests(o, template)
	case s == nil:
		return nil, nil, nil
	case s.selector != nil:
		if pod := c.newestPodOfTarget(r); pod != nil {
			replica = freshShape(pod)
		}
	}
	// A class does not name claims, so it cannot tell where a replica that mounts one may run.
	if replica != nil && r.kind != kindDaemonSet && slices.ContainsFunc(replica.Spec.Volumes, namesClaim) {
		replica = nil
	}
	return message, replica, template
}

func (c *Cluster) isTopmost(o *owner) bool {
	_, scaledFromAbove := c.customTarget(o.ref, o.template.Labels)
	return !o.finished && !scaledFromAbove && (o.kind != kindReplicaSet || o.parent.kind != kindDeployment)
}

// replicaOf returns what the owner's next pod will look like, if it will make one, and its template.
func (c *Cluster) replicaOf(o *owner) (replica, template *corev1.Pod, failure string) {
	maker := c.makerOf(o)
	template = c.templateShape(maker)
	if o.meta.DeletionTimestamp != nil || o.ownClaims || maker.paused {
		return nil, template, maker.failure
	}
	pod := c.newestPod(maker.ref)
	// Whoever lifts a pod's gates may rewrite it, and may never let the next one through.
	if pod == nil || !maker.isCurrent(pod) || len(template.Spec.SchedulingGates) > 0 {
		return template, template, maker.failure
	}
	replica = freshShape(pod)
	replica.Spec.NodeName = template.Spec.NodeName
	if o.kind == kindDaemonSet {
		replica.Spec.Affinity = template.Spec.Affinity
	}
	return replica, template, maker.failure
}

// stallTime returns since when a pod that is not Ready has kept an owner from creating its next, or nil.
// A pod that has no node yet does not count: it is waiting for the autoscaler.
func (c *Cluster) stallTime(o *owner) (since *timestamppb.Timestamp) {
	f := c.families[o.ref]
	if !o.ordered || f == nil || len(f.pods) >= int(o.replicas) {
		return nil
	}
	for packed := range f.pods {
		pod := packed.Unpack(&corev1.Pod{})
		ready := drainrule.ReadyCondition(pod)
		changed := cmp.Or(ready.LastTransitionTime, pod.CreationTimestamp).Time
		if ready.Status != corev1.ConditionTrue && pod.Spec.NodeName != "" && !changed.IsZero() && (since == nil || changed.Before(since.AsTime())) {
			since = timestamppb.New(changed)
		}
	}
	return since
}

func (c *Cluster) surgeObstacle(o *owner) string {
	if o.kind != kindDeployment || o.surgeObstacle != "" {
		return o.surgeObstacle
	}
	active := c.activeReplicaSet(o)
	for _, set := range c.replicaSets[o.ref] {
		if set != active && set.replicas > 0 {
			return drainrule.InRollout
		}
	}
	return ""
}

// makerOf returns the owner whose template a workload's next pod is made from.
func (c *Cluster) makerOf(o *owner) *owner {
	if o.kind == kindDeployment {
		return cmp.Or(c.activeReplicaSet(o), o)
	}
	return o
}

// activeReplicaSet returns the ReplicaSet that a Deployment grows, or nil if that is yet to be created.
// While a rollout is paused, that is the newest one, whatever the Deployment's template says.
func (c *Cluster) activeReplicaSet(deployment *owner) *owner {
	var active *owner
	for _, set := range c.replicaSets[deployment.ref] {
		if !deployment.paused && set.templateID != deployment.templateID {
			continue
		}
		if active == nil || cmp.Or(cmp.Compare(set.rollout(), active.rollout()), cmp.Compare(set.name, active.name)) > 0 {
			active = set
		}
	}
	return active
}

func (c *Cluster) templateShape(o *owner) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: o.template.ObjectMeta, Spec: *o.template.Spec.DeepCopy()}
	pod.Namespace = o.namespace
	if o.kind == kindDaemonSet {
		addDaemonTolerations(&pod.Spec)
	}
	c.admission.admit(pod)
	shape := shapeOf(pod)
	shape.Labels, shape.Spec.NodeName = pod.Labels, pod.Spec.NodeName
	return shape
}

// freshShape is the shape of a pod like this one that has not started.
func freshShape(pod *PackedPod) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: pod.shape.ObjectMeta, Spec: pod.shape.Spec}
}
