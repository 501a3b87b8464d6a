package demand

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// listBuffer makes headroom of a CapacityBuffer, as far as the quotas would let pods use it.
func (l *Lister) listBuffer(r *request, quotas model.QuotaLedger) {
	set, count, err := l.bufferPods(r)
	if err != nil {
		r.answer(invalid, reason.RequestInvalid.With("detail", err.Error()))
		return
	}
	count, r.status.LimitingQuota = l.model.Admit(quotas, l.model.Class(set.GetClassId()), count)
	r.status.Replicas = wire.Int32(count)
	if count > 0 {
		l.addBatch(r, placement.Headroom, set, count)
	}
}

// bufferPods returns what a buffer's pods look like, and how many they are.
func (l *Lister) bufferPods(r *request) (set *plimsollv1.PodSet, count int, err error) {
	size := cmp.Or(r.GetBuffer(), &plimsollv1.BufferSize{})
	w := l.model.Workload(size.GetWorkload())
	switch problem := l.problem(r); {
	case problem != "":
		return nil, 0, errors.New(problem)
	case len(r.GetPodSets()) > 0:
		set = r.GetPodSets()[0]
	case w == nil:
		return nil, 0, fmt.Errorf("%s does not exist, or is of a custom kind that no scaler targets", size.GetWorkload())
	case l.model.Class(w.Wire.GetClassId()) == nil:
		return nil, 0, fmt.Errorf("it is not known where a new replica of %s could run; name a PodTemplate instead", w.Key)
	default:
		set = &plimsollv1.PodSet{ClassId: w.Wire.GetClassId()}
	}
	most, err := l.withinLimits(l.model.Class(set.GetClassId()), size.GetLimits())
	if err != nil {
		return nil, 0, err
	}
	switch count = int(size.GetReplicas()); {
	case size.Percent != nil && w != nil:
		count = max(count, amount.Amount{Value: int(size.GetPercent()), Percent: true}.Of(int(w.Wire.GetSpecifiedReplicas())))
	case size.Replicas != nil:
	case most == math.MaxInt:
		return nil, 0, errors.New("it has no replicas, no percentage of a workload, and no limit on anything that its pods request")
	default:
		count = most
	}
	return set, max(min(count, most), 0), nil
}

// withinLimits returns how many pods of a class the limits hold, or math.MaxInt if they do not bear on it.
func (l *Lister) withinLimits(c *model.Class, limits map[string]string) (int, error) {
	amounts, err := l.model.ParseAmounts(limits)
	if err != nil {
		return 0, fmt.Errorf("limits: %w", err)
	}
	most := math.MaxInt
	for _, request := range c.Need.Requests {
		if _, limited := limits[l.model.ResourceName(request.Resource)]; limited {
			most = min(most, int(amounts.Of(request.Resource)/request.Amount))
		}
	}
	return most, nil
}
