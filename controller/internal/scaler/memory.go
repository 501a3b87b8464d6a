package scaler

import (
	"fmt"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/schedule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// memory is what one pass over a scaler leaves to the next. Losing it can only delay a shrink.
type memory struct {
	// move is the last decision that changed the count. It explains the change even if a later pass announces it.
	move *plimsollv1.GetDesiredReplicasResponse

	// The spec of one generation, parsed.
	generation int64
	stock      hpa.Spec
	schedules  []*schedule.Schedule
	// brokenFloor is the most that the schedules which do not parse might be asking for.
	brokenFloor int32
	scheduleErr error

	history *plimsollv1.ReplicaHistory
	// demand is nil unless the spec asks for prediction.
	demand *demandRecord
	// The last HPA written, and what the API server made of it. It drops fields that are behind a feature gate.
	sent, stored *hpa.HPA
	// When the target's scale and the scaler's status were last written.
	scaledAt, reportedAt time.Time
	// What a dry run last said that it would do to the HPA and to the target.
	wouldKeep, wouldScale string
}

func (m *memory) parse(scaler *v1alpha1.WorkloadScaler) (err error) {
	if m.generation == scaler.Generation && m.stock.MinReplicas != nil {
		return nil
	}
	if m.stock, err = hpa.Stock(scaler); err != nil {
		return err
	}
	m.generation, m.schedules, m.brokenFloor, m.scheduleErr = scaler.Generation, nil, 0, nil
	for i, spec := range scaler.Spec.Schedules {
		if parsed, err := schedule.Parse(spec); err != nil {
			m.brokenFloor, m.scheduleErr = max(m.brokenFloor, spec.Replicas), fmt.Errorf("schedules[%d].%w", i, err)
		} else {
			m.schedules = append(m.schedules, parsed)
		}
	}
	return nil
}

// deciderOf fills in the default. A pinned HPA stands still without the controller, so it is pinned only
// where it would count the wrong pods.
func deciderOf(spec v1alpha1.WorkloadScalerSpec) v1alpha1.Decider {
	switch {
	case spec.Decider != "":
		return spec.Decider
	case spec.SelectionStrategy == v1alpha1.SelectByOwner:
		return v1alpha1.DeciderBackend
	default:
		return v1alpha1.DeciderHPA
	}
}
