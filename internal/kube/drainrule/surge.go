package drainrule

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// SurgeBeforeEvict is the annotation by which a pod allows a second copy to run while it moves. Any value but "true" forbids one.
const SurgeBeforeEvict = "plimsoll.dev/surge-before-evict"

// Obstacles to a surge that each half finds in its own way.
const (
	NoDeployment = "no Deployment owns it"
	InRollout    = "its Deployment is in a rollout"
)

// AllowsSurge reports whether the pod, or failing that the settings, allow a second copy.
func (policy Policy) AllowsSurge(marks *Marks) bool {
	return marks.surge || (policy.SurgeBeforeEvict && !marks.noSurge)
}

// ForbidsSurge reports whether the pod itself has refused a second copy.
func (m Marks) ForbidsSurge() bool { return m.noSurge }

// NeedsSurge reports whether a budget allows no eviction although all its pods are healthy, and would with one more.
// That holds for maxUnavailable and percentages too, since a surge leaves the replica count that they refer to alone.
func NeedsSurge(budget *policyv1.PodDisruptionBudget) bool {
	status := &budget.Status
	return status.ObservedGeneration >= budget.Generation && status.DisruptionsAllowed <= 0 && status.ExpectedPods > 0 &&
		status.CurrentHealthy >= max(status.ExpectedPods, status.DesiredHealthy) && !selectsRevision(budget.Spec.Selector)
}

// selectsRevision reports whether a selector reads the label that a surge changes.
func selectsRevision(selector *metav1.LabelSelector) bool {
	const key = appsv1.DefaultDeploymentUniqueLabelKey
	return selector != nil && (selector.MatchLabels[key] != "" ||
		slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == key }))
}

// SurgeObstacle returns what in a whole or trimmed Deployment's spec speaks against a second copy of a pod, or "".
func SurgeObstacle(deployment *appsv1.Deployment) string {
	strategy := &deployment.Spec.Strategy
	switch {
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "its Deployment's strategy is Recreate"
	case strategy.RollingUpdate != nil && isZero(strategy.RollingUpdate.MaxSurge):
		return "its Deployment's maxSurge is 0"
	case deployment.Spec.Paused:
		return "its Deployment is paused"
	}
	return ""
}

func isZero(amount *intstr.IntOrString) bool {
	scaled, err := intstr.GetScaledValueFromIntOrPercent(amount, 100, true)
	return err == nil && scaled == 0
}

// CopyObstacle returns what a pod could not share with a copy on another node, or "". Volume claims are left to ClaimObstacle.
func CopyObstacle(spec *corev1.PodSpec) string {
	for i := range spec.Volumes {
		if volume := &spec.Volumes[i]; isDisk(volume) {
			return "volume " + volume.Name + " is a disk for one node"
		}
	}
	for _, claim := range spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			return "it would share the devices of claim " + *claim.ResourceClaimName
		}
	}
	if spec.Affinity == nil || spec.Affinity.PodAntiAffinity == nil {
		return ""
	}
	// A move is planned as if the first copy were gone, which makes no difference only on its own node.
	for _, term := range spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		if term.TopologyKey != corev1.LabelHostname {
			return "it has required anti-affinity by " + term.TopologyKey
		}
	}
	return ""
}

func isDisk(v *corev1.Volume) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil ||
		v.VsphereVolume != nil || v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil || v.FC != nil
}

// ClaimObstacle returns why pods on two nodes cannot both mount a claim, or "". The claim is nil if it is not known.
func ClaimObstacle(name string, claim *corev1.PersistentVolumeClaim) string {
	if claim != nil {
		modes := claim.Spec.AccessModes
		if slices.Contains(modes, corev1.ReadWriteMany) || slices.Equal(modes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}) {
			return ""
		}
	}
	return "claim " + name + " is for a single writer"
}
