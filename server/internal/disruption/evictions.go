package disruption

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// evictions holds the classes and workloads whose pods drains have evicted lately.
type evictions map[string]stored.Span

func (e evictions) note(node *model.Node, now time.Time) {
	var last *model.Class
	for _, pod := range node.Pods {
		if pod.Daemon() || pod.Class == last {
			continue
		}
		last = pod.Class
		for _, key := range [...]string{pod.Class.ID, pod.Wire.GetWorkload()} {
			if key != "" {
				e[key] = stored.Span{From: timing.Earlier(e[key].From, now), To: now}
			}
		}
	}
}

// stranded returns a reason if a pod that replaces an evicted one is refused, and another if it has been so for a wait.
func (e evictions) stranded(unbound []*model.Pod, expendableBelow int32, wait time.Duration, alarm *timing.Alarm) (caution, halt *plimsollv1.Reason) {
	if len(e) == 0 {
		return nil, nil
	}
	var fresh, stuck []*model.Pod
	stillWaiting := map[string]bool{}
	for _, pod := range unbound {
		refused := pod.Wire.GetUnschedulableTime()
		if refused == nil || pod.Terminating || pod.Class.Priority < expendableBelow {
			continue
		}
		for _, key := range [...]string{pod.Class.ID, pod.Wire.GetWorkload()} {
			// Creation times are cut to whole seconds.
			evicted, known := e[key]
			created := pod.Wire.GetCreateTime().AsTime()
			if !known || created.Before(evicted.From.Add(-time.Second)) || created.After(evicted.To.Add(wait)) {
				continue
			}
			stillWaiting[key] = true
			if alarm.DueOrWake(refused.AsTime().Add(wait)) {
				stuck = append(stuck, pod)
			} else {
				fresh = append(fresh, pod)
			}
		}
	}
	maps.DeleteFunc(e, func(key string, evicted stored.Span) bool {
		return !stillWaiting[key] && alarm.Now.After(evicted.To.Add(2*wait))
	})
	return haltReason(fresh), haltReason(stuck)
}

func haltReason(pods []*model.Pod) *plimsollv1.Reason {
	if len(pods) == 0 {
		return nil
	}
	return reason.DrainsHalted.With("pod", slices.MinFunc(pods, model.ByKey).Key)
}
