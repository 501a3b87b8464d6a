package scaler

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/forecast"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/schedule"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/target"
	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// publish posts the scaler's view of its target, from which nodes are ordered.
func (p *pass) publish() {
	if p.rival != nil && hpa.BelongsToAScaler(p.rival) && target.OfHPA(p.rival) == p.workload {
		p.withdraw(p.workload, p.scaler.Name) // The other scaler speaks for the target.
		return
	}
	workload := &plimsollv1.Workload{Scaler: &plimsollv1.Scaler{
		Name: p.scaler.Name, Decider: string(p.status.Decider), Decision: p.decision, Prediction: p.explained,
		MinReplicas: p.status.MinReplicas, MaxReplicas: p.scaler.Spec.MaxReplicas,
	}}
	if ready := p.failing(v1alpha1.ConditionReady); ready != nil {
		workload.Scaler.Obstacle = ready.Message
	}
	entry := forecast.Entry{Workload: workload}
	if p.scale != nil {
		entry.Selector, workload.SpecifiedReplicas = p.scale.Selector, p.scale.Specified
	}
	if p.isInCharge() {
		workload.ForecastReplicas, workload.Headroom = p.forecast(), headroomOf(p.scaler.Spec)
		if at, replicas := schedule.NextRise(p.schedules, p.now, max(p.scale.Specified, p.status.MinReplicas)); replicas > 0 {
			workload.NextRise = &plimsollv1.ScheduledRise{Time: timestamppb.New(at), Replicas: replicas}
		}
		for _, rise := range p.rises {
			workload.PredictedRises = append(workload.PredictedRises, &plimsollv1.ScheduledRise{Time: timestamppb.New(rise.Time), Replicas: rise.Replicas})
		}
	}
	p.Board.Set(p.workload, entry)
}

// isInCharge tells whether the replicas that the scaler calls for will be created.
func (p *pass) isInCharge() bool {
	return p.scale != nil && !p.scaler.Spec.Paused && p.rival == nil && (p.scale.Specified > 0 || p.mayWake())
}

func (p *pass) forecast() *int32 {
	// The stock controller does nothing for a selector that is unusable, or that another HPA shares.
	inactive := p.failing(v1alpha1.ConditionScalingActive)
	blocked := inactive != nil && (inactive.Reason == "AmbiguousSelector" || inactive.Reason == "InvalidSelector")
	switch {
	case p.decision != nil && p.decision.ForecastReplicas != nil && !blocked:
		return new(min(max(p.decision.GetForecastReplicas(), p.status.MinReplicas), p.scaler.Spec.MaxReplicas))
	case p.scale.Specified < p.status.MinReplicas:
		// A schedule has begun. Until the HPA notices, only this keeps the nodes that were ordered for it.
		return new(p.status.MinReplicas)
	default:
		return nil
	}
}

func headroomOf(spec v1alpha1.WorkloadScalerSpec) *plimsollv1.Headroom {
	if spec.Headroom == nil {
		return nil
	}
	switch room, err := amount.Parse(spec.Headroom.String()); {
	case err != nil: // The CRD refuses these.
		return nil
	case room.Percent:
		return &plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Percent{Percent: int32(room.Value)}}
	default:
		return &plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Replicas{Replicas: int32(room.Value)}}
	}
}

// withdraw removes a target's entry, unless it is another scaler's.
func (r *reconciler) withdraw(workload forecast.Target, scaler string) {
	if entry, _ := r.Board.Get(workload); entry.Workload.GetScaler().GetName() == scaler {
		r.Board.Set(workload, forecast.Entry{})
	}
}
