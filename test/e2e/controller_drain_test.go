package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

// longerThanARound is enough for a drain that is not held up to take its next step.
const longerThanARound = 6 * time.Second

func (s *controllerStage) unplannedPod(t *testing.T) {
	s.addNodes(t, "thought-empty")
	s.bind(t, "unseen", "thought-empty", "")
	drain := s.removal(t, stageDrain, "thought-empty")
	drain.ExpectedPods = &plimsollv1.ExpectedPods{}
	s.backend.send(t, &plimsollv1.Plan{Removals: []*plimsollv1.Removal{drain}})
	s.backend.awaitOutcome(t, "thought-empty", "VETOED", "POD_NOT_PLANNED")
	if s.wasEvicted("unseen") || len(s.node(t, "thought-empty").Spec.Taints) > 0 {
		t.Error("the drain began")
	}
}

func (s *controllerStage) wasEvicted(pod string) bool {
	return slices.Contains(s.Kubelets.Evicted(), "default/"+pod)
}

// The test ends the pod itself, in a kubelet's order: the final phase, the object, and then the volume detaches.
func (s *controllerStage) volumesBeforeDaemons(t *testing.T) {
	s.addNodes(t, "stateful")
	s.MustApply(t, `
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: data}
spec: {attacher: disks.example.com, nodeName: stateful, source: {persistentVolumeName: data}}`)
	s.bind(t, "db", "stateful", "annotations: {"+cluster.StopDelayAnnotation+": 1h}")
	s.bind(t, "driver", "stateful", `annotations: {cluster-autoscaler.kubernetes.io/daemonset-pod: "true"}`)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	driverStays := func() error {
		if phase := drainrecord.Read(s.node(t, "stateful")).Phase; s.wasEvicted("driver") || phase != drainrecord.Evicting {
			return fmt.Errorf("the node is in phase %q, and has lost %q", phase, s.Kubelets.Evicted())
		}
		return nil
	}

	s.remove(t, stageDrain, "stateful")
	await.Equal(t, "the eviction", true, func() bool { return s.wasEvicted("db") })
	db := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}}
	must(s.Objects.Status().Patch(t.Context(), db, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`))))
	must(s.Objects.Delete(t.Context(), db, client.GracePeriodSeconds(0)))
	await.Throughout(t, longerThanARound, "the driver outlasts the attachment", driverStays)

	must(s.Objects.Delete(t.Context(), &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "data"}}))
	s.awaitPhase(t, "stateful", drainrecord.Drained)
	await.Equal(t, "the driver's eviction", true, func() bool { return s.wasEvicted("driver") })
}

func (s *controllerStage) loadBalancers(t *testing.T) {
	const key = corev1.LabelNodeExcludeBalancers
	s.addNodes(t, "balanced", "excluded")
	s.MustApply(t, "apiVersion: v1\nkind: Node\nmetadata: {name: excluded, labels: {"+key+`: ""}}`)
	plan := &plimsollv1.Plan{Removals: []*plimsollv1.Removal{s.removal(t, stageDrain, "balanced"), s.removal(t, stageDrain, "excluded")}}
	for _, removal := range plan.GetRemovals() {
		removal.LoadBalancerWait = durationpb.New(time.Hour)
	}
	labelled := func(name string) bool { return metav1.HasLabel(s.node(t, name).ObjectMeta, key) }

	s.backend.send(t, plan)
	s.awaitPhase(t, "balanced", drainrecord.Evicting)
	s.awaitPhase(t, "excluded", drainrecord.Evicting)
	await.Throughout(t, longerThanARound, "the empty node waits with the label", func() error {
		if node := s.node(t, "balanced"); !labelled("balanced") || drainrecord.Read(node).Phase != drainrecord.Evicting {
			return fmt.Errorf("it has %v and %v", node.Labels, node.Annotations)
		}
		return nil
	})

	s.backend.send(t, &plimsollv1.Plan{})
	s.awaitPhase(t, "balanced", "")
	s.awaitPhase(t, "excluded", "")
	if labelled("balanced") || !labelled("excluded") {
		t.Errorf("the labels are %v and %v", s.node(t, "balanced").Labels, s.node(t, "excluded").Labels)
	}
}
