package scaler

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metricsapi"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	callTimeout = 5 * time.Second
	// holdFor is how long a count is held for a backend that does not answer. It covers a restart or an upgrade.
	holdFor = time.Minute
	// askAgainAfter is the pause after a backend has said that it calculates no replicas.
	askAgainAfter = 30 * time.Second

	reasonUnimplemented = "Unimplemented"
)

// outage lets all scalers learn from one failed call, so that they do not each wait for a timeout.
type outage struct {
	mu    sync.Mutex
	err   error
	until time.Time
}

func (o *outage) at(now time.Time) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now.Before(o.until) {
		return o.err
	}
	return nil
}

// note takes a call's outcome, and tells whether it is news that the backend lacks the RPC.
func (o *outage) note(now time.Time, err error) (turnedOff bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch code := status.Code(err); code {
	case codes.Unimplemented:
		turnedOff = status.Code(o.err) != code
		o.err, o.until = err, now.Add(askAgainAfter)
	case codes.Unavailable, codes.DeadlineExceeded:
		o.err, o.until = err, now.Add(pollInterval/2)
	default:
		o.err, o.until = nil, time.Time{}
	}
	return turnedOff
}

// consult asks the backend for a count. With decider HPA the answer serves to forecast, to explain, and for zero
// and fallbacks. It returns false if a metric has yet to be read for the first time.
func (p *pass) consult(ctx context.Context) (informed bool) {
	if p.scale == nil || p.scaler.Spec.Paused || p.isOffBySchedule() {
		p.history = nil
		p.unset(v1alpha1.ConditionBackendAvailable, v1alpha1.ConditionMetricsAvailable, v1alpha1.ConditionPodsSelected)
		return true
	}
	reply, err := p.call(ctx)
	if errors.Is(err, metricsapi.ErrPending) {
		return false
	} else if err != nil {
		p.noteFailure(err)
		return true
	}
	p.set(v1alpha1.ConditionBackendAvailable, true, "Answering", "the backend calculates replica counts")
	p.history, reply.History = reply.GetHistory(), nil
	p.decision = reply
	p.noteMetrics()
	if p.status.Decider == v1alpha1.DeciderBackend {
		p.recordShrinks()
	}
	return true
}

func (p *pass) call(ctx context.Context) (*plimsollv1.GetDesiredReplicasResponse, error) {
	if err := p.outage.at(p.now); err != nil {
		return nil, err
	}
	request, err := p.request(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := p.ask(ctx, request)
	if err == nil && p.demand != nil {
		p.demand.observe(p.now, request.GetPods(), reply.Demand)
	}
	return reply, err
}

func (r *reconciler) ask(ctx context.Context, request *plimsollv1.GetDesiredReplicasRequest) (*plimsollv1.GetDesiredReplicasResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := r.Backend.GetDesiredReplicas(ctx, request)
	if r.outage.note(r.Clock.Now(), err) {
		log.FromContext(ctx).Info("the backend does not offer GetDesiredReplicas: stock HPAs decide replica counts, and no nodes are ordered on forecasts")
	}
	if err == nil && reply.DesiredReplicas == nil {
		err = errors.New("its reply has no desired_replicas")
	}
	return reply, err
}

func (p *pass) noteFailure(err error) {
	reason, message := "BackendFailed", "the backend gives no replica count: "+status.Convert(err).Message()
	if status.Code(err) == codes.Unimplemented {
		reason, message = reasonUnimplemented, "the backend does not offer GetDesiredReplicas, so forecasts, zero, fallbacks and decider Backend are off"
	}
	p.set(v1alpha1.ConditionBackendAvailable, false, reason, message)
	p.unset(v1alpha1.ConditionMetricsAvailable)
	if p.status.Decider == v1alpha1.DeciderBackend || p.status.MinReplicas == 0 || hpa.HasFallback(p.scaler.Spec) {
		p.obstruct(reason, message)
	}
	if p.backendIsLost() {
		p.history = nil // Its windows have a gap, so start them over.
	}
}

// backendIsLost tells whether holding the count any longer is pointless. The condition is the timer,
// so that a restart of the controller does not start the wait again.
func (p *pass) backendIsLost() bool {
	down := p.failing(v1alpha1.ConditionBackendAvailable)
	return down != nil && (down.Reason == reasonUnimplemented || p.now.Sub(down.LastTransitionTime.Time) >= holdFor)
}

// recall returns the history. After a restart it assumes whatever speaks against shrinking: that the
// present count was recommended just now, and that a shrink last asked for has only just happened.
func (p *pass) recall() *plimsollv1.ReplicaHistory {
	if p.history != nil {
		return p.history
	}
	now, last := timestamppb.New(p.now), p.scaler.Status
	history := &plimsollv1.ReplicaHistory{Recommendations: []*plimsollv1.Recommendation{{Replicas: p.scale.Specified, Time: now}}}
	if last.DesiredReplicas < last.CurrentReplicas {
		history.Intent = &plimsollv1.ScaleIntent{FromReplicas: last.CurrentReplicas, ToReplicas: last.DesiredReplicas, Time: now}
	}
	for _, shrink := range last.RecentShrinks {
		history.ScaleEvents = append(history.ScaleEvents, &plimsollv1.ScaleEvent{Change: -shrink.Replicas, Time: timestamppb.New(shrink.Time.Time)})
	}
	return history
}

// recordShrinks changes the status only for a new shrink: one that has aged out is not worth a write.
func (p *pass) recordShrinks() {
	var shrinks []v1alpha1.Shrink
	for _, event := range p.history.GetScaleEvents() {
		if event.GetChange() < 0 {
			roundedUp := event.GetTime().AsTime().Add(time.Second - 1).Truncate(time.Second)
			shrinks = append(shrinks, v1alpha1.Shrink{Replicas: -event.GetChange(), Time: metav1.NewTime(roundedUp)})
		}
	}
	known := p.status.RecentShrinks
	if len(shrinks) > 0 && (len(known) == 0 || known[len(known)-1].Time.Before(&shrinks[len(shrinks)-1].Time)) {
		p.status.RecentShrinks = shrinks
	}
}
