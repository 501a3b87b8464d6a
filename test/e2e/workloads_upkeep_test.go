package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

func testHPALifeCycle(s *scalerSite) {
	chainsaw := exec.CommandContext(s.Context(), tool.Require(s, "chainsaw"), "test", "--no-color", "--namespace="+s.namespace, "testdata/hpa-life-cycle")
	chainsaw.Env = append(chainsaw.Environ(), "KUBECONFIG="+s.Kubeconfig)
	if output, err := chainsaw.CombinedOutput(); err != nil || !strings.Contains(string(output), "Passed  tests 1") {
		s.Errorf("chainsaw: %v\n%s", err, output)
	}
}

func testApplyThenPrune(s *scalerSite) {
	convertAndRevert(s, func(apply, prune func(), between string) {
		apply()
		s.awaitCondition("Ready", "False HPAConflict: HPA web already scales the target")
		s.awaitHPAs(between)
		prune()
	})
}

func testPruneThenApply(s *scalerSite) {
	convertAndRevert(s, func(apply, prune func(), _ string) {
		prune()
		apply()
	})
}

// convertAndRevert runs more replicas than the metric calls for, so that only a scale-down window holds them.
func convertAndRevert(s *scalerSite, swap func(apply, prune func(), between string)) {
	const spec = `minReplicas: 2, ` + scalerOnQueue
	s.deploy(6, scalerPod)
	s.Metrics.SetExternal(s.namespace, "queue", nil, "10")
	check := s.forbidShrinking()
	s.applyHPA(spec)
	await.Equal(s, "the HPA's count", 6, func() int32 { return s.hpa("web").Status.DesiredReplicas })

	swap(func() { s.applyScaler(spec) }, func() { s.must(s.Objects.Delete(s.Context(), s.hpa("web"))) }, "web 2-10")
	s.awaitHPAs("web-plimsoll 2-10")
	s.awaitCondition("AbleToScale", "True ScaleDownStabilized")
	s.applyScaler(`decider: Backend, ` + spec)
	s.awaitHPAs("web-plimsoll 6-6")

	swap(func() { s.applyHPA(spec) }, func() { s.must(s.Objects.Delete(s.Context(), s.scaler())) }, "web 2-10")
	await.Equal(s, "the HPA's count", 6, func() int32 { return s.hpa("web").Status.DesiredReplicas })
	s.awaitHPAs("web 2-10")
	s.Metrics.SetExternal(s.namespace, "queue", nil, "80")
	s.awaitReplicas(8)
	check()
}

func testAdoption(s *scalerSite) {
	s.deploy(3, scalerPod)
	s.Metrics.SetExternal(s.namespace, "queue", nil, "30")
	s.applyHPA(`minReplicas: 3, ` + scalerOnQueue)
	before := s.hpa("web").UID
	// The tolerance is a field that the API server may drop from the HPA.
	s.applyScaler(`adoptHPA: true, minReplicas: 2, behavior: {scaleUp: {tolerance: 0.05}}, ` + scalerOnQueue)
	s.awaitHPAs("web 2-10")
	if adopted := s.hpa("web"); adopted.UID != before || !metav1.IsControlledBy(adopted, s.scaler()) {
		s.Errorf("the HPA was not adopted: %+v", adopted.ObjectMeta)
	}
	s.awaitCondition("ScalingLimited", "False")
	versions := func() string { return s.scaler().ResourceVersion + " and " + s.hpa("web").ResourceVersion }
	await.Until(s, "nothing is written for two polls", func() error {
		before := versions()
		time.Sleep(6 * time.Second)
		if after := versions(); after != before {
			return fmt.Errorf("the versions went from %s to %s", before, after)
		}
		return nil
	})
}

func testScalerSchema(s *scalerSite) {
	target := func(fields string) string {
		return `metrics: [{type: Resource, resource: {name: cpu, target: {` + fields + `}}}]`
	}
	schedule := func(fields string) string { return `schedules: [{end: "0 9 * * *", ` + fields + `}]` }
	for _, c := range [][2]string{
		{`minReplicas: 11`, "spec.minReplicas: Invalid value"},
		{`minReplicas: 0, ` + scalerOnCPU, "needs an Object or External metric"},
		{`selectionStrategy: OwnerReference, decider: HPA`, "cannot select pods by owner"},
		{`selectionStrategy: Owner`, "supported values"},
		{`headroom: lots`, "a percentage such as 20%"},
		{`headroom: -1`, "a percentage such as 20%"},
		{`metrics: [{type: Pods}]`, "if, and only if, type is Pods"},
		{target(`type: Utilization`), "at least 2 properties"},
		{target(`type: Utilization, averageUtilization: 5, averageValue: 1`), "at most 2"},
		{target(`type: Utilization, averageUtilization: 0`), "averageUtilization"},
		{target(`type: AverageValue, averageValue: 0`), "greater than 0"},
		{target(`type: AverageValue, averageValue: "0.0Gi"`), "should match"},
		{target(`type: AverageValue, averageValue: "1e-999999999"`), "should match"},
		{target(`type: AverageValue, averageValue: true`), "averageValue"},
		{target(`type: AverageValue, averageValue: [1]`), "averageValue"},
		{`behavior: {scaleUp: {tolerance: -0.1}}`, "greater than or equal to 0"},
		{`behavior: {scaleDown: {stabilizationWindowSeconds: 3601}}`, "3600"},
		{`behavior: {scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 0}]}}`, "periodSeconds"},
		{schedule(`start: "@daily", replicas: 1`), "five fields"},
		{schedule(`start: "0 24 * * *", replicas: 1`), "hour (second field)"},
		{schedule(`start: "0 9 * * *", replicas: 1`), "must differ from start"},
		{schedule(`start: "0 8 * * *", replicas: 11`), "above maxReplicas"},
		{schedule(`start: "0 8 * * *", replicas: 1, timeZone: Mars/Olympus`), "IANA time zone"},
	} {
		if err := s.Apply(s.Context(), s.scalerManifest(c[0])); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), c[1]) {
			s.Errorf("%s gave %v, want %q", c[0], err, c[1])
		}
	}
}

// testLeaving restarts the controller, and takes the backend away, then the controller, then the CRD.
func testLeaving(s *scalerSite, backend *plimsoll.Backend, controller *plimsoll.Daemon) {
	asleep, abandoned := newScalerSite(s.T, s.Cluster, "asleep"), newScalerSite(s.T, s.Cluster, "abandoned")
	s.deploy(5, scalerPod)
	asleep.deploy(0, scalerPod)
	abandoned.deploy(0, scalerPod)
	check := s.forbidShrinking()
	for site, spec := range map[*scalerSite]string{s: `minReplicas: 2, decider: Backend`, asleep: `minReplicas: 0`, abandoned: `minReplicas: 0`} {
		site.Metrics.SetExternal(site.namespace, "queue", nil, "0")
		site.applyScaler(spec + `, ` + scalerOnQueue)
	}
	s.awaitHPAs("web-plimsoll 5-5")
	asleep.awaitCondition("ScaledToZero", "True")

	// Only the scale-down window holds the five replicas, and a restart must not cut it short.
	controller.Start()
	s.applyScaler(`minReplicas: 2, decider: Backend, headroom: 1, ` + scalerOnQueue)
	s.awaitCondition("Ready", "True")
	s.awaitHPAs("web-plimsoll 5-5")

	backend.Kill()
	abandoned.awaitCondition("BackendAvailable", "False")
	await.Until(s, "the outage is backdated", func() error {
		scaler := abandoned.scaler()
		meta.FindStatusCondition(scaler.Status.Conditions, v1alpha1.ConditionBackendAvailable).LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
		return s.Objects.Status().Update(s.Context(), scaler)
	})
	abandoned.awaitHPAs("web-plimsoll 1-10")
	abandoned.awaitReplicas(1)

	release := []string{"release", "--kubeconfig=" + s.Kubeconfig}
	if result := plimsoll.Run(s, release...); result.ExitCode == 0 || !strings.Contains(result.Stderr, "is active") || result.Stdout != "" {
		s.Fatalf("with a controller active, release gave %+v", result)
	}
	controller.Stop()
	// Zero needs the controller, but no other count does.
	abandoned.Metrics.SetExternal(abandoned.namespace, "queue", nil, "40")
	abandoned.awaitReplicas(4)
	addDrainingNode(s)
	previewed := plimsoll.Output(s, append(release, "--dry-run")...)
	asleep.awaitReplicas(0)
	printed := plimsoll.Output(s, release...)
	if again := plimsoll.Output(s, release...); printed != previewed || printed != again || strings.Contains(printed, "plimsoll.dev/") {
		s.Errorf("release printed\n%s\nafter a dry run's\n%s\nand then\n%s", printed, previewed, again)
	}
	if strings.Contains(printed, "tolerance") != cluster.AtLeast(35) {
		s.Errorf("a tolerance must be printed only where the cluster stores it:\n%s", printed)
	}
	asleep.awaitReplicas(1)
	if node, err := s.Client.CoreV1().Nodes().Get(s.Context(), "draining", metav1.GetOptions{}); err != nil || len(node.Spec.Taints) != 1 {
		s.Errorf("want only the user's taint left, got %v, %v", node.Spec.Taints, err)
	}
	expectHPAsToOutliveTheCRD(s, printed)
	s.awaitHPAs("web-plimsoll 2-10")
	check()
}

func addDrainingNode(s *scalerSite) {
	s.must(s.AddNode(s.Context(), "draining", "", cloudprovider.NodeTemplate{}))
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "mine", Effect: corev1.TaintEffectNoSchedule}}}}
	drainrecord.Write(node, drainrecord.Record{Phase: drainrecord.Evicting, Group: "general", Instance: "i-1", Started: time.Now()})
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": node.Annotations}, "spec": node.Spec})
	s.must(err)
	_, err = s.Client.CoreV1().Nodes().Patch(s.Context(), "draining", types.MergePatchType, patch, metav1.PatchOptions{})
	s.must(err)
}

func expectHPAsToOutliveTheCRD(s *scalerSite, printed string) {
	hpas := func() (count int) {
		list, err := s.Client.AutoscalingV2().HorizontalPodAutoscalers("").List(s.Context(), metav1.ListOptions{})
		s.must(err)
		for _, hpa := range list.Items {
			if len(hpa.OwnerReferences) == 0 {
				count++
			}
		}
		return count
	}
	all, err := s.Client.AutoscalingV2().HorizontalPodAutoscalers("").List(s.Context(), metav1.ListOptions{})
	s.must(err)
	crd := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}}
	crd.SetName("workloadscalers.plimsoll.dev")
	s.must(s.Objects.Delete(s.Context(), crd))
	await.Equal(s, "the CRD's absence", true, func() bool {
		return apierrors.IsNotFound(s.Objects.Get(s.Context(), client.ObjectKeyFromObject(crd), crd))
	})
	if left := hpas(); left != len(all.Items) {
		s.Errorf("%d of %d HPAs are left without an owner", left, len(all.Items))
	}
	s.MustApply(s, printed)
}
