package drainrule_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

func TestADeploymentThatNeverRunsAnExtraPodRefusesASurge(t *testing.T) {
	maxSurge := func(amount string) appsv1.DeploymentStrategy {
		return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(amount))}}
	}
	for name, c := range map[string]struct {
		spec    appsv1.DeploymentSpec
		refused bool
	}{
		"no strategy": {},
		"no maxSurge": {spec: appsv1.DeploymentSpec{Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{}}}},
		"1%":          {spec: appsv1.DeploymentSpec{Strategy: maxSurge("1%")}},
		"0%":          {appsv1.DeploymentSpec{Strategy: maxSurge("0%")}, true},
		"0":           {appsv1.DeploymentSpec{Strategy: maxSurge("0")}, true},
		"Recreate":    {appsv1.DeploymentSpec{Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}}, true},
		"paused":      {appsv1.DeploymentSpec{Paused: true}, true},
	} {
		if obstacle := drainrule.SurgeObstacle(&appsv1.Deployment{Spec: c.spec}); (obstacle != "") != c.refused {
			t.Errorf("%s: the obstacle is %q", name, obstacle)
		}
	}
}

func TestOnlyAClaimForManyNodesAllowsASurge(t *testing.T) {
	for mode, refused := range map[corev1.PersistentVolumeAccessMode]bool{
		corev1.ReadWriteOnce: true, corev1.ReadWriteOncePod: true, corev1.ReadWriteMany: false, corev1.ReadOnlyMany: false,
	} {
		claim := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{mode}}}
		if obstacle := drainrule.ClaimObstacle("data", claim); (obstacle != "") != refused {
			t.Errorf("%s: the obstacle is %q", mode, obstacle)
		}
	}
}
