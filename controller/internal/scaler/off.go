package scaler

import (
	"fmt"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const noScheduleIsActive = "no schedule is active, and minReplicas is 0"

// isOffBySchedule tells whether the workload is between schedules, with no metric that could wake it. Its pods' own
// metrics then have no say, since even an idle pod uses some CPU and memory, and so would call for one replica.
func (p *pass) isOffBySchedule() bool {
	return p.scale != nil && !p.scaler.Spec.Paused && p.status.MinReplicas == 0 && len(p.scaler.Spec.Schedules) > 0 && !hpa.HasWakingMetric(p.stock)
}

// offBySchedule stands in for the backend's answer, so that nights off depend on no backend.
func (p *pass) offBySchedule() *plimsollv1.GetDesiredReplicasResponse {
	verdict := "Stay at 0"
	if p.scale.Specified > 0 {
		verdict = fmt.Sprintf("Shrink from %d to 0", p.scale.Specified)
	}
	return &plimsollv1.GetDesiredReplicasResponse{
		DesiredReplicas: new(int32(0)),
		Basis:           plimsollv1.ReplicaBasis_REPLICA_BASIS_BOUNDS,
		Summary:         verdict + ": " + noScheduleIsActive + ".",
		Remedy:          "Wait for a schedule to start, raise minReplicas, or pause the scaler and scale by hand.",
	}
}
