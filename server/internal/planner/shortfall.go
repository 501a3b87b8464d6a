package planner

import (
	"maps"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// firstPodWait is how long a new template's first pod is waited for. Admission may change its scheduler,
// its selectors or its size, and a controller that is not held up creates it within a second.
const firstPodWait = 5 * time.Second

// shortfall is a workload that has fewer pods than its spec asks for.
type shortfall struct {
	// Replicas and Template are the spec's. A change to either starts the record over.
	Replicas int    `json:"replicas"`
	Template string `json:"template,omitempty"`
	// Progress is the most that the workload has had of pods created plus pods bound, which it reached at Since.
	Progress int       `json:"progress,omitempty"`
	Since    time.Time `json:"since"`
	// Lapsed is set once no pod has come for too long. From then on only the next replica is expected.
	Lapsed bool `json:"lapsed,omitempty"`
}

// reviewShortfalls times the workloads whose replicas are missing.
func (p *Planner) reviewShortfalls(workloads []*model.Workload) {
	records := make(map[string]shortfall, len(p.timers.Shortfalls))
	for _, w := range workloads {
		replicas, progress := int(w.Wire.GetSpecifiedReplicas()), 2*w.Existing-w.Pending
		if replicas <= w.Existing {
			continue
		}
		s, known := p.timers.Shortfalls[w.Key]
		if !known {
			s, known = p.lessons.Lapsed[w.Key]
		}
		switch {
		case !known || s.Replicas != replicas || s.Template != w.Wire.GetTemplateClassId():
			s = shortfall{Replicas: replicas, Template: w.Wire.GetTemplateClassId(), Progress: progress, Since: p.now}
			if p.hypothetical {
				s.Since = p.now.Add(-firstPodWait)
			}
		case progress > s.Progress:
			s.Progress, s.Since = progress, p.now
		}
		if p.stalled(w, s) {
			s.Lapsed = true
		}
		records[w.Key] = s
	}
	p.timers.Shortfalls = records
	lapsed := maps.Clone(records)
	maps.DeleteFunc(lapsed, func(_ string, s shortfall) bool { return !s.Lapsed })
	if !maps.Equal(lapsed, p.lessons.Lapsed) {
		p.lessons.Lapsed, p.learned = lapsed, ""
	}
}

// stalledSince returns since when no pod of the workload has come.
func stalledSince(w *model.Workload, s shortfall) time.Time {
	if stall := w.Wire.GetStallTime(); stall != nil {
		return earlier(stall.AsTime(), s.Since)
	}
	return s.Since
}

func (p *Planner) stalled(w *model.Workload, s shortfall) bool {
	return p.reached(stalledSince(w, s).Add(p.waits.replica))
}

// credible returns how many of a workload's missing replicas are expected, and why not the others.
func (p *Planner) credible(w *model.Workload, kind plimsollv1.DemandKind, count int) (int, *plimsollv1.Reason) {
	s, short := p.timers.Shortfalls[w.Key]
	switch {
	case !short || kind == headroom:
		return count, nil
	case s.Lapsed:
		next := 0
		if kind == specified && w.Pending == 0 && !p.stalled(w, s) {
			next = 1
		}
		return next, reason.ReplicasNotComing.With("count", number(count-next), "wait", p.waits.replica.String())
	case w.Wire.GetClassPredicted() && !p.reached(s.Since.Add(firstPodWait)):
		return 0, reason.AwaitsFirstPod.With("count", number(count), "wait", firstPodWait.String())
	}
	return count, nil
}
