// Package history remembers what came of the controller's actions. The controller stores it, and the backend answers from it.
package history

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	keepFor     = 7 * 24 * time.Hour
	mostEntries = 20_000
	// repeatWithin is the longest pause between failures that count as one run. It spans the longest back-off.
	repeatWithin = time.Hour
	longestText  = 1024
	mostFacts    = 16
)

// History is a bounded list of outcomes. The zero value is empty, and it is safe for concurrent use.
// An outcome that arrives twice, by itself and in a stored history, is kept once.
type History struct {
	mu sync.Mutex
	// start is since when nothing is missing, or zero.
	start time.Time
	// entries are never changed, so readers share them. The first tidied of them are in order and distinct.
	entries []*plimsollv1.Outcome
	tidied  int
}

// Begin notes that every outcome is added from now on.
func (h *History) Begin(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.start.IsZero() {
		h.start = now
	}
}

// Add remembers an outcome. One without a valid time happened now.
func (h *History) Add(outcome *plimsollv1.Outcome, now time.Time) {
	entry := bounded(outcome)
	entry.Repeats, entry.FirstTime = 0, nil
	if !entry.GetTime().IsValid() {
		entry.Time = timestamppb.New(now)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.entries = append(h.entries, entry)
	if len(h.entries) >= 2*mostEntries {
		h.tidy(now)
	}
}

// Query picks outcomes. Its zero value picks all.
type Query struct {
	// Node is a node's name, or the ID of an instance that never became a node.
	Node  string
	Group string
	Since time.Time
	Limit int
}

func (q Query) picks(o *plimsollv1.Outcome) bool {
	return (q.Node == "" || q.Node == o.GetNodeName() || q.Node == o.GetInstanceId()) &&
		(q.Group == "" || q.Group == o.GetGroupId()) && !o.GetTime().AsTime().Before(q.Since)
}

// Find returns the outcomes that a query picks, the latest first, and since when none is missing. They must not be changed.
func (h *History) Find(query Query, now time.Time) (found []*plimsollv1.Outcome, start time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tidy(now)
	for _, entry := range slices.Backward(h.entries) {
		if query.Limit > 0 && len(found) == query.Limit {
			break
		}
		if query.picks(entry) {
			found = append(found, entry)
		}
	}
	return found, h.start
}

// tidy puts the entries in order, joins those that are one, and forgets the oldest.
func (h *History) tidy(now time.Time) {
	if h.tidied < len(h.entries) {
		h.entries = joinRuns(h.entries)
	}
	if oldest := now.Add(-keepFor); !h.start.IsZero() && h.start.Before(oldest) {
		h.start = oldest
	}
	for len(h.entries) > 0 && now.Sub(h.entries[0].GetTime().AsTime()) > keepFor {
		h.entries = h.entries[1:]
	}
	h.forget(len(h.entries) - mostEntries)
}

// forget drops that many of the oldest entries, which must be in order.
func (h *History) forget(count int) {
	if count > 0 {
		h.start = h.entries[count-1].GetTime().AsTime()
		h.entries = h.entries[count:]
	}
	h.tidied = len(h.entries)
}

// subject is what an outcome is about.
type subject struct {
	action                plimsollv1.Action
	group, instance, node string
}

// joinRuns makes one entry of copies, and of the same failure over and over, so that a retry loop cannot push a day out.
func joinRuns(entries []*plimsollv1.Outcome) (joined []*plimsollv1.Outcome) {
	slices.SortStableFunc(entries, func(a, b *plimsollv1.Outcome) int { return firstTime(a).Compare(firstTime(b)) })
	latest := map[subject]int{}
	for _, entry := range entries {
		about := subject{entry.GetAction(), entry.GetGroupId(), entry.GetInstanceId(), entry.GetNodeName()}
		if at, seen := latest[about]; seen {
			if run := extend(joined[at], entry); run != nil {
				joined[at] = run
				continue
			}
		}
		latest[about] = len(joined)
		joined = append(joined, entry)
	}
	slices.SortStableFunc(joined, func(a, b *plimsollv1.Outcome) int { return a.GetTime().AsTime().Compare(b.GetTime().AsTime()) })
	return joined
}

// extend returns a run with the next entry on its subject, or nil if that stands by itself.
func extend(run, next *plimsollv1.Outcome) *plimsollv1.Outcome {
	if run.GetResult() != next.GetResult() || run.GetReason().GetCode() != next.GetReason().GetCode() {
		return nil
	}
	end := run.GetTime().AsTime()
	var repeats int32
	switch pause := firstTime(next).Sub(end); {
	case !next.GetTime().AsTime().After(end):
		return run
	case pause <= 0:
		repeats = max(run.GetRepeats(), next.GetRepeats())
	case pause <= repeatWithin && run.GetResult() != plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE:
		repeats = run.GetRepeats() + next.GetRepeats() + 1
	default:
		return nil
	}
	longer := proto.CloneOf(next)
	longer.Repeats, longer.FirstTime = repeats, timestamppb.New(firstTime(run))
	return longer
}

func firstTime(o *plimsollv1.Outcome) time.Time {
	return cmp.Or(o.GetFirstTime(), o.GetTime()).AsTime()
}

// bounded returns a copy of an outcome whose size has a limit.
func bounded(o *plimsollv1.Outcome) *plimsollv1.Outcome {
	clip := func(text string) string { return excerpt.Of(text, longestText) }
	why := o.GetReason()
	entry := &plimsollv1.Outcome{
		PlanId: o.GetPlanId(), Action: o.GetAction(), Result: o.GetResult(), Time: o.GetTime(), Repeats: o.GetRepeats(), FirstTime: o.GetFirstTime(),
		GroupId: clip(o.GetGroupId()), InstanceId: clip(o.GetInstanceId()), NodeName: clip(o.GetNodeName()),
		Reason: &plimsollv1.Reason{Code: clip(why.GetCode()), Message: clip(why.GetMessage()), Remedy: clip(why.GetRemedy())},
	}
	if facts := why.GetFacts(); len(facts) > 0 && len(facts) <= mostFacts {
		entry.Reason.Facts = make(map[string]string, len(facts))
		for name, value := range facts {
			entry.Reason.Facts[clip(name)] = clip(value)
		}
	}
	return entry
}
