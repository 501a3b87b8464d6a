package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

const unmovable = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: held}
spec:
  selector: {matchLabels: {app: held}}
  template:
    metadata: {labels: {app: held}, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: held}
spec: {minAvailable: 1, selector: {matchLabels: {app: held}}}`

// The chart's controller.allowOverrides grants the same.
const rightToDelete = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: overrides}
rules: [{apiGroups: [""], resources: [pods], verbs: [delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: overrides}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: overrides}
subjects: [{kind: ServiceAccount, name: plimsoll-controller, namespace: ` + plimsoll.Namespace + `}]`

func TestANoticeOverridesWhatHoldsAPodOnlyOnceTheControllerAllowsIt(t *testing.T) {
	t.Parallel()
	settings := filepath.Join(t.TempDir(), "config.yaml")
	s := &shrinking{Cluster: cluster.New(t, cluster.Options{}), t: t}
	s.must(os.WriteFile(settings, []byte(`planning:
  removal: {loadBalancerWait: 0s, deadlineOverrides: [{cause: interruption, override: [disruptionBudget, safeToEvict]}]}`), 0o600))
	backend := plimsoll.Serve(t, "--config="+settings)
	s.Register(t, backend.Machines())
	await.Equal(t, "the number of nodes", 2, func() int { return len(s.nodes()) })
	s.place("general-1", unmovable)
	s.cordon("general-2", false)
	first := s.pods()[0].Name

	controller := plimsoll.Control(t, s.Cluster, backend.Address)
	s.patchNode("general-1", `{"taints": [{"key": "cloud.google.com/impending-node-termination", "effect": "NoSchedule"}]}`)
	await.Equal(t, "the warning", true, func() bool {
		reply, _ := backend.Client.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{})
		return slices.ContainsFunc(reply.GetReport().GetWarnings(), reason.OverridesNotAllowed.Is)
	})
	await.Throughout(t, 17*time.Second, "the pod runs on past half of the notice", s.allRunning)
	if pod := s.pods()[0]; pod.Name != first {
		t.Fatalf("pod %s has given way to %s", first, pod.Name)
	}

	s.MustApply(t, rightToDelete)
	controller.Args = append(controller.Args, "--allow-overrides")
	controller.Start()
	await.Equal(t, "the old node's presence", false, func() bool { return slices.Contains(s.nodes(), "general-1") })
	await.Until(t, "the pod runs elsewhere", s.allRunning)
}
