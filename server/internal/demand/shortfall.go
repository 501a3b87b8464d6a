package demand

import (
	"maps"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// firstPodWait is how long a new template's first pod is waited for. Admission may change its scheduler,
// its selectors or its size, and a controller that is not held up creates it within a second.
const firstPodWait = 5 * time.Second

// reviewShortfalls times the workloads whose replicas are missing.
func (l *Lister) reviewShortfalls(workloads []*model.Workload) {
	records := make(map[string]stored.Shortfall, len(l.shortfalls))
	for _, w := range workloads {
		replicas, progress := int(w.Wire.GetSpecifiedReplicas()), 2*w.Existing-w.Pending
		if replicas <= w.Existing {
			continue
		}
		s, known := l.shortfalls[w.Key]
		if !known {
			s, known = l.lapsed[w.Key]
		}
		switch {
		case !known || s.Replicas != replicas || s.Template != w.Wire.GetTemplateClassId():
			s = stored.Shortfall{Replicas: replicas, Template: w.Wire.GetTemplateClassId(), Progress: progress, Since: l.alarm.Now}
			if l.WhatIf {
				s.Since = l.alarm.Now.Add(-firstPodWait)
			}
		case progress > s.Progress:
			s.Progress, s.Since = progress, l.alarm.Now
		}
		if l.alarm.DueOrWake(stalledSince(w, s).Add(l.waits.Replica)) {
			s.Lapsed = true
		}
		records[w.Key] = s
	}
	l.shortfalls = records
	lapsed := maps.Clone(records)
	maps.DeleteFunc(lapsed, func(_ string, s stored.Shortfall) bool { return !s.Lapsed })
	if !maps.Equal(lapsed, l.lapsed) {
		l.lapsed = lapsed
		l.Revision++
	}
}

// stalledSince returns since when no pod of the workload has come.
func stalledSince(w *model.Workload, s stored.Shortfall) time.Time {
	if stall := w.Wire.GetStallTime(); stall != nil {
		return timing.Earlier(stall.AsTime(), s.Since)
	}
	return s.Since
}

// credible returns how many of a workload's missing replicas are expected, and why not the others.
func (l *Lister) credible(w *model.Workload, kind plimsollv1.DemandKind, count int) (int, *plimsollv1.Reason) {
	s, short := l.shortfalls[w.Key]
	switch {
	case !short || kind == placement.Headroom:
		return count, nil
	case s.Lapsed:
		// Where pods come so slowly, a node ordered for the next would be removed before it. Each gets one once it exists.
		return 0, reason.ReplicasNotComing.With("count", strconv.Itoa(count), "wait", l.waits.Replica.String())
	case w.Wire.GetClassPredicted() && !l.alarm.DueOrWake(s.Since.Add(firstPodWait)):
		return 0, reason.AwaitsFirstPod.With("count", strconv.Itoa(count), "wait", firstPodWait.String())
	}
	return count, nil
}
