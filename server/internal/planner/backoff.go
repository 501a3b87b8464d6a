package planner

import (
	"cmp"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// backoff is a group's record of failing to deliver nodes.
type backoff struct {
	// Failures counts the episodes since the group last delivered.
	Failures int       `json:"failures,omitempty"`
	FailedAt time.Time `json:"failedAt,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	Message  string    `json:"message,omitempty"`
	// Refused is the time of the last refused write that has been counted.
	Refused time.Time `json:"refused,omitzero"`
	// Unanswered is set if the last failure is an order that got no answer and did not show. It holds the target then.
	Unanswered *int `json:"unanswered,omitempty"`
}

// longestMessage keeps a provider's words from swelling the note.
const longestMessage = 300

// fail backs a group off. Failures during a back-off belong to the same episode.
func (p *Planner) fail(g *group, message string) {
	b := &g.lessons.Backoff
	if b.Failures > 0 && b.Until.After(p.now) {
		return
	}
	b.Failures = min(max(b.Failures, 0)+1, 16)
	b.FailedAt, b.Until = p.now, p.now.Add(min(p.waits.backoff<<(b.Failures-1), p.waits.longestBackoff))
	b.Message, b.Unanswered, p.learned = excerpt.Of(message, longestMessage), nil, ""
}

// delivered clears the record if the node was ordered after the failure.
func (p *Planner) delivered(g *group, ordered time.Time) {
	if b := &g.lessons.Backoff; b.Failures > 0 && ordered.After(b.FailedAt) {
		*b = backoff{Refused: b.Refused}
	}
	g.lessons.BootTime, p.learned = p.now.Sub(ordered).Round(time.Second), ""
}

func (p *Planner) reviewBackoff(g *group) {
	b := &g.lessons.Backoff
	if failure := g.wire.GetLastGrowthFailure(); failure != nil && failure.GetTime().AsTime().After(b.Refused) {
		b.Refused, p.learned = failure.GetTime().AsTime(), ""
		switch failure.GetKind() {
		case plimsollv1.FailureKind_FAILURE_KIND_CONFLICT:
		case plimsollv1.FailureKind_FAILURE_KIND_THROTTLED:
			if !b.Until.After(p.now) {
				b.Until, b.Message = p.now.Add(throttlePause), describe(failure)
			}
		default:
			p.fail(g, describe(failure))
			if failure.GetKind() == plimsollv1.FailureKind_FAILURE_KIND_OUTCOME_UNKNOWN && b.FailedAt.Equal(p.now) {
				b.Unanswered = new(g.target())
			}
		}
	}
	// Nothing is ordered during a back-off, so a target that rises shows the order carried out after all.
	if b.Unanswered != nil && b.Until.After(p.now) && g.target() > *b.Unanswered {
		*b, p.learned = backoff{Refused: b.Refused}, ""
	}
	g.roll.reached(b.Until)
	if b.Failures > 0 && g.roll.reached(b.Until.Add(p.waits.forgiveness)) {
		*b, p.learned = backoff{Refused: b.Refused}, ""
	}
}

func describe(failure *plimsollv1.Failure) string {
	kind := strings.TrimPrefix(failure.GetKind().String(), "FAILURE_KIND_")
	return cmp.Or(failure.GetMessage(), strings.ReplaceAll(strings.ToLower(kind), "_", " "))
}

// rank orders groups for an order: the lowest is tried first, and equal ones compete on price.
type rank struct {
	// failed is set for a group that has failed since the oldest waiting pod was created. Such a group
	// comes after all that have not, so that no round of back-offs can keep a working group untried.
	failed   time.Time
	priority int32
}

func (g *group) rank(waitingSince time.Time) rank {
	r := rank{priority: g.priority()}
	if b := &g.lessons.Backoff; b.Failures > 0 && !b.FailedAt.Before(waitingSince) {
		r.failed = b.FailedAt
	}
	return r
}

func (r rank) compare(other rank) int {
	return cmp.Or(r.failed.Compare(other.failed), cmp.Compare(other.priority, r.priority))
}
