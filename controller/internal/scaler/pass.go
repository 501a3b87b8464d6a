package scaler

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/forecast"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/schedule"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/target"
	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const reasonPaused = "Paused"

// distrustCacheFor is how long after writing a count it is read from the API server instead of the cache.
const distrustCacheFor = 5 * time.Second

// pass is one look at one scaler.
type pass struct {
	*reconciler
	*memory

	round    *round
	now      time.Time
	scaler   *v1alpha1.WorkloadScaler
	workload forecast.Target
	status   *v1alpha1.WorkloadScalerStatus

	// own is the scaler's HPA, and rival one that keeps it from having any. Either may be nil.
	own, rival *hpa.HPA
	// scale is nil if the target cannot be read, and decision if neither the backend nor the schedules gave a count.
	scale    *target.Scale
	decision *plimsollv1.GetDesiredReplicasResponse
	// rises are the counts that are predicted, and predictionErr what is wrong with the spec's or the status's part in that.
	rises         []prediction.Rise
	predictionErr error
	// explained is the prediction in words.
	explained *plimsollv1.Prediction
	// obstacle is the first thing found that keeps the scaler from working.
	obstacle *metav1.Condition
	// scaleErr is the controller's own failure to read or write the target's scale.
	scaleErr error
	// stale is set if a write is to be tried again soon, once the cache has caught up.
	stale bool
}

func (p *pass) run(ctx context.Context) {
	if err := p.parse(p.scaler); err != nil {
		p.obstruct("InvalidSpec", err.Error())
	} else if err := p.survey(ctx); err != nil {
		p.obstruct("FailedGetHPA", err.Error())
	} else {
		p.observe(ctx)
		p.predict()
		if !p.consult(ctx) {
			return // Nothing is wrong yet, and the next poll will know more.
		}
		if p.isOffBySchedule() {
			p.decision = p.offBySchedule()
		}
		p.carryOut(ctx, p.decide())
		p.mirror()
	}
	p.summarize()
	p.publish()
	p.report(ctx)
}

// observe reads the target, and works out the minimum in force.
func (p *pass) observe(ctx context.Context) {
	if p.scaler.Spec.Paused {
		p.obstruct(reasonPaused, "spec.paused is set")
	}
	read := target.Read
	if p.now.Sub(p.scaledAt) < distrustCacheFor {
		read = target.ReadLive
	}
	if scale, err := read(ctx, p.client, p.workload); err != nil {
		p.unableToScale("FailedGetScale", err)
	} else {
		p.scale, p.status.CurrentReplicas = &scale, scale.Specified
	}
	// A schedule that does not parse may be what holds the count up, so it is no reason to shrink.
	floor := max(ptr.Deref(p.scaler.Spec.MinReplicas, 1), schedule.Floor(p.schedules, p.now), min(p.brokenFloor, p.status.CurrentReplicas))
	p.status.MinReplicas, p.status.Decider = min(floor, p.scaler.Spec.MaxReplicas), deciderOf(p.scaler.Spec)
}

// mayWake tells whether the target is at zero for a reason of the scaler's, not switched off by hand.
func (p *pass) mayWake() bool {
	// Beside a rival such as KEDA's HPA, a zero that was not marked before is the rival's.
	return p.scale != nil && p.scale.Specified == 0 && target.MayWake(p.scaler) && (p.rival == nil || p.zeroIsMarked())
}

// zeroIsMarked reads the status as it is stored.
func (p *pass) zeroIsMarked() bool {
	return meta.IsStatusConditionTrue(p.scaler.Status.Conditions, v1alpha1.ConditionScaledToZero)
}

func (p *pass) carryOut(ctx context.Context, o orders) {
	p.status.DesiredReplicas = o.replicas
	ours := o.direct || p.status.Decider == v1alpha1.DeciderBackend
	if ours && p.decision != nil && p.decision.GetDesiredReplicas() == o.replicas && o.replicas != p.status.CurrentReplicas {
		p.move = p.decision
	}
	// The HPA comes first, or it would undo the count.
	kept := p.keepHPA(ctx, o.spec)
	if p.scale == nil {
		return
	}
	if p.mayWake() || (o.direct && o.replicas == 0) {
		p.set(v1alpha1.ConditionScaledToZero, true, "ScaledToZero", "the scaler may wake the workload from zero")
	} else {
		p.unset(v1alpha1.ConditionScaledToZero)
	}
	if !kept || !o.direct || o.replicas == p.scale.Specified {
		p.wouldScale = ""
		return
	}
	// Were the controller to die between the two writes, the zero must already be known as the scaler's.
	if o.replicas > 0 || p.DryRun || p.zeroIsMarked() {
		p.writeScale(ctx, o.replicas)
	} else {
		p.stale = true
	}
}

func (p *pass) writeScale(ctx context.Context, replicas int32) {
	if p.pretend(ctx, &p.wouldScale, fmt.Sprintf("scale %s %s from %d to %d", p.workload.Kind, p.workload.Name, p.scale.Specified, replicas)) {
		return
	}
	p.scaledAt = p.now
	switch err := target.Write(ctx, p.client, p.workload, p.scale.Specified, replicas); {
	case err == nil:
		p.scale.Specified, p.status.CurrentReplicas = replicas, replicas
		p.status.LastScaleTime = new(metav1.NewTime(p.now).Rfc3339Copy())
	case errors.Is(err, target.ErrChanged) || apierrors.IsConflict(err):
		p.stale = true
	default:
		p.unableToScale("FailedUpdateScale", err)
	}
}

// pretend tells whether this is a dry run, and then logs the action unless it is the one last logged.
func (p *pass) pretend(ctx context.Context, last *string, action string) bool {
	if p.DryRun && *last != action {
		*last = action
		log.FromContext(ctx).Info("dry run: would " + action)
	}
	return p.DryRun
}

func (p *pass) unableToScale(reason string, err error) {
	p.scaleErr = err
	p.set(v1alpha1.ConditionAbleToScale, false, reason, err.Error())
	p.obstruct(reason, err.Error())
}
