package answer

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/events"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	invalid = plimsollv1.CapacityState_CAPACITY_STATE_INVALID
	unmet   = plimsollv1.CapacityState_CAPACITY_STATE_UNMET
	coming  = plimsollv1.CapacityState_CAPACITY_STATE_COMING
	met     = plimsollv1.CapacityState_CAPACITY_STATE_MET
	expired = plimsollv1.CapacityState_CAPACITY_STATE_EXPIRED
	failed  = plimsollv1.CapacityState_CAPACITY_STATE_FAILED
)

// stateReasons are the conditions' reasons. They are Cluster Autoscaler's where it has one.
var stateReasons = map[plimsollv1.CapacityState]string{
	invalid: "InvalidSpec", unmet: "CapacityIsNotFound", coming: "NodesAreComing", met: "CapacityIsProvisioned",
	expired: "CapacityReservationTimeExpired", failed: "CapacityIsNotFound",
}

// conditions is a copy of an object's, being brought up to date.
type conditions struct {
	list       []metav1.Condition
	generation int64
}

func (c *conditions) set(kind string, holds bool, why, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&c.list, metav1.Condition{Type: kind, Status: status, Reason: why, Message: message, ObservedGeneration: c.generation})
}

func (c *conditions) hold(kind string) bool { return meta.IsStatusConditionTrue(c.list, kind) }

// requestConditions only ever takes a request forwards, as the plan may not have seen the last status yet.
func requestConditions(request *capacity.Request, answer *plimsollv1.CapacityStatus) (_ []metav1.Condition, changed bool) {
	c := conditions{list: slices.Clone(request.Status.Conditions), generation: request.Generation}
	state, message := answer.GetState(), events.Sentence(answer.GetReason())
	why, known := stateReasons[state]
	if !known || c.hold(capacity.Failed) || c.hold(capacity.BookingExpired) || c.hold(capacity.Provisioned) != (state == expired) {
		return nil, false
	}
	c.set(capacity.Accepted, true, "Accepted", "Plimsoll serves this class.")
	last := meta.FindStatusCondition(c.list, capacity.Provisioned)
	switch {
	case state == expired:
		c.set(capacity.BookingExpired, true, why, message)
	case state == failed && reason.RequestTimedOut.Is(answer.GetReason()):
		// Kueue shows only this message, and then deletes the request.
		if last != nil {
			message += " " + last.Message
		}
		c.set(capacity.Failed, true, "Expired", message)
	case state == failed:
		if reason.RequestInvalid.Is(answer.GetReason()) {
			why = stateReasons[invalid]
		}
		c.set(capacity.Provisioned, false, why, message)
		c.set(capacity.Failed, true, why, message)
	case state == met && request.Spec.Class == capacity.CheckCapacity:
		c.set(capacity.Provisioned, true, "CapacityIsFound", message)
	default:
		c.set(capacity.Provisioned, state == met, why, message)
	}
	return c.list, !equality.Semantic.DeepEqual(c.list, request.Status.Conditions)
}

// bufferStatus takes the buffer's PodTemplate, if it has one.
func bufferStatus(buffer *capacity.Buffer, template *corev1.PodTemplate, answer *plimsollv1.CapacityStatus) (_ capacity.BufferStatus, changed bool) {
	c := conditions{list: slices.Clone(buffer.Status.Conditions), generation: buffer.Generation}
	state, message := answer.GetState(), events.Sentence(answer.GetReason())
	why, known := stateReasons[state]
	status := capacity.BufferStatus{Strategy: cmp.Or(buffer.Spec.Strategy, capacity.ActiveCapacity)}
	if state == invalid {
		c.set(capacity.ReadyForProvisioning, false, why, message)
	} else {
		c.set(capacity.ReadyForProvisioning, true, "AttributesSetSuccessfully", "Its pods and their number are known.")
		status.Replicas = new(answer.GetReplicas())
	}
	if template != nil {
		status.Template, status.TemplateGeneration = buffer.Spec.Template, &template.Generation
	}
	c.set(capacity.Provisioning, state == coming || state == met, why, message)
	if quota := answer.GetLimitingQuota(); quota != "" {
		c.set(capacity.LimitedByQuotas, true, "ResourceQuotasAllocated", "Quota "+quota+" admits no more of its pods.")
	} else {
		c.set(capacity.LimitedByQuotas, false, "ResourceQuotasAllocated", "No quota limits it.")
	}
	status.Conditions = c.list
	return status, known && !equality.Semantic.DeepEqual(status, buffer.Status)
}
