package scaler

import (
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
)

// orders are what the HPA is to hold, and the count that the target is to have.
type orders struct {
	spec     hpa.Spec
	replicas int32
	// direct is set if the controller writes the count itself, because the HPA would do it late or never.
	direct bool
}

func (p *pass) decide() orders {
	if p.status.Decider == v1alpha1.DeciderBackend && p.backendIsLost() && p.scaler.Spec.SelectionStrategy != v1alpha1.SelectByOwner {
		p.status.Decider = v1alpha1.DeciderHPA
	}
	current := p.status.CurrentReplicas
	switch {
	case p.scaler.Spec.Paused:
		return orders{hpa.Frozen(p.stock), ptr.Deref(p.scaler.Spec.PausedReplicas, current), p.rival == nil}
	case p.status.Decider == v1alpha1.DeciderHPA || p.rival != nil:
		return p.delegate()
	case p.scale == nil || (current == 0 && !p.mayWake()):
		return orders{spec: hpa.Frozen(p.stock), replicas: current}
	case p.decision != nil && !p.growsTwiceOnOneValue():
		return p.pin(p.decision.GetDesiredReplicas())
	case p.backendIsLost():
		return p.pin(max(current, 1))
	default:
		return p.pin(current)
	}
}

// growsTwiceOnOneValue tells whether the backend may have multiplied a value by pods that came after it was read.
func (p *pass) growsTwiceOnOneValue() bool {
	return hpa.HasValueTarget(p.stock) && p.now.Sub(p.scaledAt) < p.MetricsInterval &&
		p.status.CurrentReplicas > 0 && p.decision.GetDesiredReplicas() > p.status.CurrentReplicas
}

// pin has the HPA hold one count.
func (p *pass) pin(replicas int32) orders {
	replicas = min(max(replicas, p.status.MinReplicas), p.scaler.Spec.MaxReplicas)
	if replicas == 0 {
		return orders{hpa.Frozen(p.stock), 0, true}
	}
	return orders{hpa.Bounded(p.stock, replicas, replicas), replicas, replicas > p.status.CurrentReplicas}
}

// delegate leaves the count to the stock HPA from 1 up. It adds what that cannot do: zero, and a fallback's floor.
func (p *pass) delegate() orders {
	current, fallback := p.status.CurrentReplicas, p.fallback()
	floor := max(p.status.MinReplicas, fallback, 1)
	spec := hpa.Bounded(p.stock, floor, p.scaler.Spec.MaxReplicas)
	switch {
	case p.callsForZero():
		return orders{spec, 0, true}
	case p.mayWake(): // An HPA ignores a target at zero.
		return orders{spec, max(floor, p.wakeCount()), true}
	case current > 0 && current < fallback:
		return orders{spec, floor, true}
	case current > 0 && p.own != nil && p.own.Status.DesiredReplicas > 0:
		return orders{spec: spec, replicas: p.own.Status.DesiredReplicas}
	default:
		return orders{spec: spec, replicas: current}
	}
}

// callsForZero tells whether the target is to go to zero, or stay there.
func (p *pass) callsForZero() bool {
	switch {
	case p.status.MinReplicas > 0 || p.scale == nil || p.rival != nil:
		return false
	case p.decision == nil:
		return p.scale.Specified == 0 && !p.backendIsLost()
	default:
		return p.decision.GetDesiredReplicas() == 0
	}
}

// wakeCount saves the wait for the HPA's next sync, unless that would undo it: a Value target asks for
// no pods while none is ready.
func (p *pass) wakeCount() int32 {
	if p.rival != nil || hpa.HasValueTarget(p.stock) {
		return 0
	}
	return min(p.decision.GetDesiredReplicas(), p.scaler.Spec.MaxReplicas)
}

// fallback is the floor that failing metrics set, as far as the windows and rate policies let the count rise.
func (p *pass) fallback() (floor int32) {
	if p.rival != nil {
		return 0
	}
	for _, metric := range p.decision.GetMetrics() {
		if metric.GetFailure() != "" {
			floor = max(floor, metric.GetProposedReplicas())
		}
	}
	return min(floor, p.decision.GetDesiredReplicas(), p.scaler.Spec.MaxReplicas)
}
