package scaler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/forecast"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/target"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// forecastAnnotation on an HPA turns its forecast off, unless it is "true".
	forecastAnnotation = "plimsoll.dev/forecast"
	// syncPeriod is the stock controller's. A status that stays the same must still be repeated to the backend, for its windows.
	syncPeriod = 15 * time.Second
	// observers only ever wait for the backend, or for the scale of a custom kind.
	observers = 4
)

// observer forecasts from the HPAs that no scaler owns. It writes nothing, and reads no metrics API.
type observer struct {
	// scalers share their clients, their index of pods and what they know of the backend.
	scalers *reconciler
	tracks  keeper[track]
}

// track is what one look at an HPA leaves to the next. Losing it can only delay a forecast.
type track struct {
	history *plimsollv1.ReplicaHistory
	// scaledAt is the time of the HPA's last change that is in the history.
	scaledAt time.Time
}

// recall adds the HPA's latest change to a history. It is the HPA's changes that use up a rate policy, not the backend's advice.
func (t *track) recall(history *plimsollv1.ReplicaHistory, h *hpa.HPA, replicas int32, now time.Time) *plimsollv1.ReplicaHistory {
	if history == nil {
		history = &plimsollv1.ReplicaHistory{Recommendations: []*plimsollv1.Recommendation{{Replicas: replicas, Time: timestamppb.New(now)}}}
		t.scaledAt = time.Time{}
	}
	history.Intent = nil
	change, at := h.Status.DesiredReplicas-h.Status.CurrentReplicas, h.Status.LastScaleTime
	if change != 0 && at != nil && at.After(t.scaledAt) {
		history.ScaleEvents = append(history.ScaleEvents, &plimsollv1.ScaleEvent{Change: change, Time: timestamppb.New(at.Time)})
		t.scaledAt = at.Time
	}
	return history
}

// start waits for the HPAs first. A controller whose cache does not fill in time would stop the manager, and all scaling with it.
func (o *observer) start(ctx context.Context, mgr manager.Manager) error {
	if _, err := mgr.GetCache().GetInformer(ctx, &hpa.HPA{}); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		Named("foreign-hpa").
		For(&hpa.HPA{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: observers, UsePriorityQueue: new(false), SkipNameValidation: new(true)}).
		Complete(o)
}

// Reconcile posts what an HPA's status foretells.
func (o *observer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	h := &hpa.HPA{}
	switch err := o.scalers.client.Get(ctx, request.NamespacedName, h); {
	case apierrors.IsNotFound(err) || hpa.BelongsToAScaler(h):
		o.tracks.forget(request.NamespacedName, o.withdraw)
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	workload := target.OfHPA(h)
	o.scalers.Board.SetForeign(workload, h.Name, o.look(ctx, h, o.tracks.of(h, workload, o.withdraw)))
	return reconcile.Result{RequeueAfter: syncPeriod}, nil
}

// look returns the zero entry if the target cannot be read, which the HPA's own conditions report.
func (o *observer) look(ctx context.Context, h *hpa.HPA, t *track) forecast.Entry {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	earlier := t.history
	t.history = nil // After a gap the windows start over.
	scale, err := target.Read(ctx, o.scalers.client, target.OfHPA(h))
	if err != nil {
		return forecast.Entry{}
	}
	scaler := &plimsollv1.Scaler{
		Name: h.Name, ForeignHpa: true, Decider: "HPA", Obstacle: obstacleOf(h),
		MinReplicas: ptr.Deref(h.Spec.MinReplicas, 1), MaxReplicas: h.Spec.MaxReplicas,
	}
	entry := forecast.Entry{Selector: scale.Selector, Workload: &plimsollv1.Workload{SpecifiedReplicas: scale.Specified, Scaler: scaler}}
	if scaler.GetObstacle() != "" {
		return entry
	}
	reply, err := o.calculate(ctx, h, scale, t.recall(earlier, h, scale.Specified, o.scalers.Clock.Now()))
	if err != nil {
		scaler.Obstacle = clip("no count can be calculated: " + status.Convert(err).Message())
		return entry
	}
	deferToHPA(reply, h, max(scale.Specified, earlier.GetForecastReplicas()))
	t.history, reply.History = reply.GetHistory(), nil
	scaler.Decision = reply
	if reply.GetForecastReplicas() > scale.Specified {
		entry.Workload.ForecastReplicas = new(min(reply.GetForecastReplicas(), h.Spec.MaxReplicas))
	}
	return entry
}

func (o *observer) calculate(ctx context.Context, h *hpa.HPA, scale target.Scale, history *plimsollv1.ReplicaHistory) (*plimsollv1.GetDesiredReplicasResponse, error) {
	now := o.scalers.Clock.Now()
	if err := o.scalers.outage.at(now); err != nil {
		return nil, err
	}
	selector, err := labels.Parse(scale.Selector)
	if err != nil {
		return nil, fmt.Errorf("the selector of the target's scale: %w", err)
	}
	pods, err := o.scalers.roundAt(now).pods.matching(ctx, o.scalers.client, h.Namespace, selector)
	if err != nil {
		return nil, err
	}
	request := requestFromStatus(h, scale, pods, now)
	request.History = history
	return o.scalers.ask(ctx, request)
}

// obstacleOf tells why an HPA gives no forecast, if it gives none.
func obstacleOf(h *hpa.HPA) string {
	if value, set := h.Annotations[forecastAnnotation]; set && value != "true" {
		return clip(fmt.Sprintf("it is annotated %s=%s", forecastAnnotation, value))
	}
	for _, kind := range []autoscalingv2.HorizontalPodAutoscalerConditionType{autoscalingv2.AbleToScale, autoscalingv2.ScalingActive} {
		if condition := hpa.Condition(h, kind); condition == nil {
			return "the HPA controller has yet to read its metrics"
		} else if condition.Status != corev1.ConditionTrue {
			return clip(cmp.Or(condition.Message, string(kind)+" is not true"))
		}
	}
	return ""
}

// deferToHPA lets a forecast rise only while the HPA says that a rate policy holds it back. At any other time it has
// asked for all that it wants, by the true samples, windows and tolerance, of which its status shows only a part.
func deferToHPA(reply *plimsollv1.GetDesiredReplicasResponse, h *hpa.HPA, expected int32) {
	limited := hpa.Condition(h, autoscalingv2.ScalingLimited)
	if reply.GetForecastReplicas() <= expected || (limited != nil && limited.Status == corev1.ConditionTrue && limited.Reason == reasonScaleUpLimit) {
		return
	}
	reply.ForecastReplicas = &expected
	reply.Steps = append(reply.Steps, fmt.Sprintf("the HPA says that no rate policy holds it back, so the forecast stays at %d", expected))
	if reply.GetHistory() != nil {
		reply.History.ForecastReplicas = expected
	}
}

func (o *observer) withdraw(workload forecast.Target, name string) {
	o.scalers.Board.SetForeign(workload, name, forecast.Entry{})
}
