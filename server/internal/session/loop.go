package session

import (
	"context"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

const (
	// A burst of changes is planned together: after a gap of burstGap, or at the latest after longestBurst.
	burstGap     = 30 * time.Millisecond
	longestBurst = 200 * time.Millisecond
	// searchShare is how long the search for savings goes on after a plan even if changes are queued.
	// A cluster that is never quiet would otherwise never shrink.
	searchShare = 10 * time.Millisecond
	// leastWake keeps a planner that is always due from taking a whole core.
	leastWake = 10 * time.Millisecond
	// After staleAfter without a message nothing is deleted or sent, and after silenceLimit the stream ends.
	staleAfter   = 30 * time.Second
	silenceLimit = time.Minute
)

// schedule is what the loop has left to do.
type schedule struct {
	// dirty is set while the planner has changes that no plan has taken into account.
	dirty     bool
	burst     burst
	searching bool
	// wake is when the planner's own timers call for a plan, or zero.
	wake time.Time
}

// burst is a run of changes. The zero value is one that has long ended.
type burst struct{ first, last time.Time }

func (b burst) end() time.Time {
	return timing.Earlier(b.last.Add(burstGap), b.first.Add(longestBurst))
}

func (s *schedule) noteBurst(now time.Time) {
	if s.burst.last = now; s.burst.first.IsZero() {
		s.burst.first = now
	}
}

// run is the only goroutine that uses the planner while the stream is open.
// It returns nil once the client has closed its side and the last plan is in the outbox.
func (s *session) run(ctx context.Context) (err error) {
	explicable := false
	defer func() {
		s.faulty = !explicable
		s.hub.leave(s, explicable)
		close(s.ended)
	}()
	s.start()
	s.setGroups()
	timer := time.NewTimer(silenceLimit)
	defer timer.Stop()
	for err == nil && s.inbox != nil {
		s.catchUp()
		err = s.await(ctx, timer)
	}
	if !s.faulty && s.plannable() {
		s.planIfDirty()
		s.publish(time.Now())
		s.hub.handOver(s)
		explicable = true
	}
	s.log.Info("a controller's stream has ended", "cause", err)
	return err
}

func (s *session) plannable() bool { return s.complete && s.groups.Known }

func (s *session) fresh(now time.Time) bool { return now.Sub(s.heard) < staleAfter }

// catchUp does whatever is due.
func (s *session) catchUp() {
	now := time.Now()
	if now.Before(s.uptake.end()) {
		return
	}
	if !s.wake.IsZero() && !now.Before(s.wake) {
		s.dirty, s.wake = true, time.Time{}
	}
	if s.dirty && s.plannable() && !now.Before(s.burst.end()) {
		s.plan()
		s.publish(time.Now())
		for end := time.Now().Add(searchShare); s.searching && !s.dirty && time.Now().Before(end); {
			s.search()
		}
	}
	s.publish(time.Now())
}

// await handles one event, or searches for a slice if there is none.
func (s *session) await(ctx context.Context, timer *time.Timer) error {
	questions := s.questions
	if s.dirty && s.plannable() {
		questions = nil
	}
	timer.Reset(time.Until(s.nextDue()))
	select {
	case request, open := <-s.inbox:
		if open {
			return s.drain(ctx, request)
		}
		s.inbox = nil
	case <-s.groups.Changed:
		s.setGroups()
	case <-s.reconfigured:
		s.dirty = true
		s.planner.Configure(s.planning())
	case question := <-questions:
		question()
	case question := <-s.urgentQuestions:
		return s.answerUrgently(ctx, question)
	case <-timer.C:
		if time.Since(s.heard) >= silenceLimit && len(s.inbox) == 0 {
			return wire.Errorf(wire.SilentStream, "the controller has sent nothing for %s", silenceLimit)
		}
		s.search()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

func (s *session) nextDue() time.Time {
	due := s.heard.Add(silenceLimit)
	switch {
	case !s.plannable():
		return due
	case s.searching && !s.dirty:
		return time.Now()
	case time.Now().Before(s.uptake.end()):
		return s.uptake.end()
	case s.dirty:
		return s.burst.end()
	case s.fresh(s.renewal) && s.fresh(time.Now()):
		due = timing.Earlier(due, s.renewal)
	}
	return timing.Earlier(due, s.wake)
}

// drain handles a message and those queued behind it.
func (s *session) drain(ctx context.Context, request *plimsollv1.SyncRequest) error {
	if err := s.handle(ctx, request); err != nil {
		return err
	}
	return s.drainQueued(ctx)
}

func (s *session) drainQueued(ctx context.Context) error {
	for range len(s.inbox) {
		if err := s.handle(ctx, <-s.inbox); err != nil {
			return err
		}
	}
	return nil
}

// answerUrgently first takes in all that has arrived, so that no deletion rests on an overtaken picture.
func (s *session) answerUrgently(ctx context.Context, question func()) error {
	if err := s.drainQueued(ctx); err != nil {
		return err
	}
	if s.plannable() {
		s.setGroups()
		s.planIfDirty()
	}
	question()
	return nil
}

func (s *session) setGroups() {
	if view := s.hub.writer.View(); view.Changed != s.groups.Changed {
		s.groups, s.dirty = view, true
		s.uptake.review(view.Groups)
		if view.Known {
			s.planner.SetGroups(s.capabilities.restrictGroups(view.Groups))
		}
	}
}

func (s *session) planIfDirty() {
	if s.dirty {
		s.plan()
	}
}

func (s *session) plan() {
	s.setGroups()
	began := time.Now()
	plan := s.planner.Plan(began)
	s.hub.metrics.PlanDuration.Observe(time.Since(began).Seconds())
	s.schedule = schedule{searching: true}
	s.setWake()
	s.capabilities.restrictPlan(plan)
	s.nameRequests(plan)
	s.adopt(plan, began)
}

func (s *session) search() {
	if !s.searching || s.dirty {
		return
	}
	more, found := s.planner.Search(time.Now())
	s.searching, s.dirty = more, found
	s.setWake()
}

func (s *session) setWake() {
	if s.wake = s.planner.Wake(); !s.wake.IsZero() {
		if soonest := time.Now().Add(leastWake); s.wake.Before(soonest) {
			s.wake = soonest
		}
	}
}
