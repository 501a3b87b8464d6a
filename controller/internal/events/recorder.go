// Package events puts reasons where kubectl describe shows them.
package events

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

const longestMessage = 1024

// NewRecorder returns a recorder that writes in the background until the context ends.
func NewRecorder(ctx context.Context, events corev1client.EventsGetter) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: events.Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "plimsoll"})
}

// Node refers to a node.
func Node(name string, uid types.UID) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: uid}
}

// Pod refers to a pod.
func Pod(pod *corev1.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// Sentence words a reason, the details that back it, and what would change it.
func Sentence(why *plimsollv1.Reason, details ...string) string {
	text, remedy := cmp.Or(why.GetMessage(), why.GetCode()), why.GetRemedy()
	if len(details) > 0 {
		text += " (" + strings.Join(details, "; ") + ")"
	}
	// That nothing needs doing is an answer only to someone who has asked.
	if reason.Idle(remedy) {
		remedy = ""
	}
	if remedy != "" {
		remedy = ". " + excerpt.Of(remedy, longestMessage/2)
	}
	return excerpt.Of(text, longestMessage-len(remedy)) + remedy
}
