//go:build newest

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// gangStage is a cluster whose scheduler has gangs.
type gangStage struct {
	*cluster.Cluster

	t       *testing.T
	backend *plimsoll.Backend
}

func (s *gangStage) group(name string, minCount int) {
	s.MustApply(s.t, fmt.Sprintf("{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: %s}, spec: {schedulingPolicy: {gang: {minCount: %d}}}}", name, minCount))
}

// pods makes sure that a group has so many.
func (s *gangStage) pods(group string, count int, spec string) {
	for i := range count {
		s.MustApply(s.t, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %[1]s-%[2]d, labels: {gang: %[1]s}}, spec: {schedulingGroup: {podGroupName: %[1]s}, %[3]s}}", group, i, spec))
	}
}

func (s *gangStage) bound(group string) (count int) {
	var pods corev1.PodList
	if err := s.Objects.List(s.t.Context(), &pods, client.MatchingLabels{"gang": group}); err != nil {
		s.t.Fatal(err)
	}
	for _, pod := range pods.Items {
		if pod.Spec.NodeName != "" {
			count++
		}
	}
	return count
}

func (s *gangStage) awaitBound(group string, want int) {
	s.t.Helper()
	await.Equal(s.t, "the number of bound pods of "+group, want, func() int { return s.bound(group) })
}

func (s *gangStage) awaitReason(pod string, why *reason.Kind, words string) {
	s.t.Helper()
	await.Until(s.t, pod+" waits with "+why.Code, func() error {
		reply, err := s.backend.Client.GetPlan(s.t.Context(), &plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Pod{Pod: "default/" + pod}})
		if waiting := reply.GetReport().GetWaiting(); len(waiting) != 1 || !why.Is(waiting[0].GetReason()) || !strings.Contains(waiting[0].GetReason().GetMessage(), words) {
			return fmt.Errorf("the report has %v, with the error %w", waiting, err)
		}
		return nil
	})
}

// awaitRefusal waits until the scheduler has tried a gang, and has bound none of it.
func (s *gangStage) awaitRefusal(name string) {
	s.t.Helper()
	await.Until(s.t, "the scheduler refuses "+name, func() error {
		group, err := s.Client.SchedulingV1beta1().PodGroups("default").Get(s.t.Context(), name, metav1.GetOptions{})
		if err == nil && !meta.IsStatusConditionFalse(group.Status.Conditions, schedulingv1beta1.PodGroupInitiallyScheduled) {
			err = fmt.Errorf("its conditions are %v", group.Status.Conditions)
		}
		return err
	})
	if bound := s.bound(name); bound > 0 {
		s.t.Fatalf("the scheduler has bound %d pods of %s", bound, name)
	}
}

// Wherever Plimsoll orders nothing the scheduler binds nothing, and it binds the gang on just the nodes that Plimsoll orders.
func TestGangsAgreeWithTheScheduler(t *testing.T) {
	t.Parallel()
	const gate = "--feature-gates=GenericWorkload=true"
	c := cluster.New(t, cluster.Options{NoScheduler: true, NoControllerManager: true, APIServerFlags: []string{gate, "--runtime-config=scheduling.k8s.io/v1beta1=true"}})
	if err := c.StartScheduler(t.Context(), "", gate); err != nil {
		t.Fatal(err)
	}
	s := &gangStage{Cluster: c, t: t, backend: plimsoll.Serve(t)}
	c.Register(t, s.backend.Machines())
	plimsoll.Control(t, c, s.backend.Address)

	s.pods("first", 1, gpuPod)
	s.awaitReason("first-0", reason.PodGroupMissing, "default/first")
	s.group("first", 2)
	s.awaitReason("first-0", reason.GangIncomplete, "has 1")
	wantGPUTarget(t, s.backend, 0)
	s.pods("first", 2, gpuPod)
	s.awaitBound("first", 2)
	wantGPUTarget(t, s.backend, 2)

	// Two nodes are left to buy. Bought by hand, they show that the scheduler has no use for them either.
	s.group("second", 3)
	s.pods("second", 3, gpuPod)
	s.awaitReason("second-0", reason.GangDoesNotFit, "maximum of 4")
	wantGPUTarget(t, s.backend, 2)
	if _, err := s.backend.Client.ScaleNodeGroup(t.Context(), &plimsollv1.ScaleNodeGroupRequest{GroupId: "gpu", TargetSize: new(int32(4))}); err != nil {
		t.Fatal(err)
	}
	await.Equal(t, "the number of GPU nodes", 4, func() int { return gpuNodes(t, c) })
	s.awaitRefusal("second")

	// Bound pods count: one more of the first gang is no gang of its own.
	s.pods("first", 3, gpuPod)
	s.awaitBound("first", 3)
	s.awaitRefusal("second")

	// The minimum can be lowered, and the pods beyond it then wait as any do.
	s.group("second", 1)
	s.awaitBound("second", 1)
	s.awaitReason("second-2", reason.NoGroupFits, "maximum of 4")

	// The two general nodes hold two of these, and the scheduler waits for all five.
	s.group("wide", 5)
	s.pods("wide", 5, `containers: [{name: app, image: app, resources: {requests: {cpu: "3"}}}]`)
	s.awaitBound("wide", 5)
	await.Equal(t, "the number of nodes", 4+5, func() int { nodes, _ := countMarked(t, c, map[string]bool{}); return nodes })
}
