package trim

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

var drainPhases = map[drainrecord.Phase]plimsollv1.DrainPhase{
	drainrecord.Evicting: plimsollv1.DrainPhase_DRAIN_PHASE_EVICTING,
	drainrecord.Drained:  plimsollv1.DrainPhase_DRAIN_PHASE_DRAINED,
	drainrecord.Deleting: plimsollv1.DrainPhase_DRAIN_PHASE_DELETING,
}

// kubeletTroubles are the conditions that every healthy node has as False.
var kubeletTroubles = []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable}

func trimNode(from *corev1.Node) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: identity(from),
		Spec:       corev1.NodeSpec{ProviderID: from.Spec.ProviderID, Unschedulable: from.Spec.Unschedulable, Taints: from.Spec.Taints},
		Status:     corev1.NodeStatus{Allocatable: from.Status.Allocatable, DeclaredFeatures: from.Status.DeclaredFeatures},
	}
	node.Labels, node.CreationTimestamp, node.Annotations = from.Labels, from.CreationTimestamp, nodeAnnotations(from)
	if record, found := from.Annotations[drainrecord.Annotation]; found {
		node.Annotations = with(node.Annotations, drainrecord.Annotation, record)
	}
	if node.Status.Allocatable == nil { // The API server's default.
		node.Status.Allocatable = from.Status.Capacity
	}
	for _, c := range from.Status.Conditions {
		if c.Status != corev1.ConditionFalse || !slices.Contains(kubeletTroubles, c.Type) {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime})
		}
	}
	return node
}

func nodeAnnotations(node *corev1.Node) map[string]string {
	kept := pick(node.Annotations, drainrule.ScaleDownDisabled, drainrule.DoNotDisrupt, drainrule.Replace)
	for key := range node.Annotations {
		if strings.HasPrefix(key, drainrule.DelayDeletionPrefix) {
			kept = with(kept, key, "") // The value is free text.
		}
	}
	return kept
}

// nodeMessage takes a trimmed node.
func nodeMessage(node *corev1.Node) *plimsollv1.Node {
	message := &plimsollv1.Node{
		Name: node.Name, Uid: string(node.UID), ProviderId: node.Spec.ProviderID,
		Labels: node.Labels, Annotations: nodeAnnotations(node), Allocatable: Quantities(node.Status.Allocatable),
		DeclaredFeatures: node.Status.DeclaredFeatures, Unschedulable: node.Spec.Unschedulable,
		CreateTime: timestamp(&node.CreationTimestamp), DeleteTime: timestamp(node.DeletionTimestamp),
	}
	for _, taint := range node.Spec.Taints {
		message.Taints = append(message.Taints, &plimsollv1.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
	}
	for _, c := range node.Status.Conditions {
		if changed := timestamp(&c.LastTransitionTime); c.Type == corev1.NodeReady {
			message.Ready, message.ReadyChangeTime = c.Status == corev1.ConditionTrue, changed
		} else {
			message.Conditions = append(message.Conditions, &plimsollv1.NodeCondition{Type: string(c.Type), Status: string(c.Status), ChangeTime: changed})
		}
	}
	if record := drainrecord.Read(node); record.Draining() {
		message.Drain = &plimsollv1.Drain{
			GroupId: record.Group, InstanceId: record.Instance,
			Phase: drainPhases[record.Phase], StartTime: timestamppb.New(record.Started),
		}
	}
	return message
}

func timestamp(t *metav1.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t.Time)
}
