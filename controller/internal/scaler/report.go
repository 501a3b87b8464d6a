package scaler

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
)

// rewordAfter spaces out writes that change only a message. An error's text can differ with every poll.
const rewordAfter = 30 * time.Second

// report writes the status if it has changed, and then tells of the changes in events.
func (p *pass) report(ctx context.Context) {
	before := &p.scaler.Status
	if p.DryRun || equality.Semantic.DeepEqual(before, p.status) ||
		(p.now.Sub(p.reportedAt) < rewordAfter && equality.Semantic.DeepEqual(unworded(before), unworded(p.status))) {
		return
	}
	updated := p.scaler.DeepCopy()
	p.status.DeepCopyInto(&updated.Status)
	switch err := p.client.Status().Update(ctx, updated); {
	case err == nil:
		p.reportedAt = p.now
		p.announceCount(before)
		p.announceConditions(before)
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		p.stale = true
	case ctx.Err() == nil:
		log.FromContext(ctx).Error(err, "cannot write the scaler's status")
	}
}

func unworded(status *v1alpha1.WorkloadScalerStatus) *v1alpha1.WorkloadScalerStatus {
	status = status.DeepCopy()
	for i := range status.Conditions {
		status.Conditions[i].Message = ""
	}
	return status
}

func (p *pass) announceCount(before *v1alpha1.WorkloadScalerStatus) {
	desired := p.status.DesiredReplicas
	moved := desired != p.status.CurrentReplicas || p.scaledAt.Equal(p.now)
	switch {
	case p.scale == nil || desired == before.DesiredReplicas && before.ObservedGeneration > 0:
	case p.move.GetSummary() != "" && p.move.GetDesiredReplicas() == desired:
		p.event(corev1.EventTypeNormal, "Rescale", p.move.GetSummary())
		p.move = nil
	case moved || before.ObservedGeneration > 0:
		p.event(corev1.EventTypeNormal, "Rescale", fmt.Sprintf("New size: %d", desired))
	}
}

func (p *pass) announceConditions(before *v1alpha1.WorkloadScalerStatus) {
	for _, now := range p.status.Conditions {
		was := meta.FindStatusCondition(before.Conditions, now.Type)
		if was != nil && was.Status == now.Status && was.Reason == now.Reason {
			continue
		}
		bad := now.Status == metav1.ConditionFalse
		switch {
		case now.Type == v1alpha1.ConditionReady && (now.Reason == reasonPaused || !bad && was != nil):
			p.event(corev1.EventTypeNormal, now.Reason, now.Message)
		// Ready repeats the other conditions' faults.
		case now.Type == v1alpha1.ConditionReady && bad,
			now.Type == v1alpha1.ConditionPodsSelected && (bad || now.Reason == reasonForeignPodsLeftOut):
			p.event(corev1.EventTypeWarning, now.Reason, now.Message)
		}
	}
}

func (p *pass) event(kind, reason, note string) {
	p.events.Eventf(p.scaler, nil, kind, reason, "Scale", "%s", clip(note))
}
