package session

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	validFor   = 30 * time.Second
	renewEvery = 10 * time.Second
	// retryAfter is how soon a plan is sent again after a failed action, which waits for a new plan.
	retryAfter = time.Second
)

// published is the session's latest plan.
type published struct {
	// content is the planner's part of the plan, less the removals and the finishing nodes, or nil before the first.
	content *plimsollv1.Plan
	// removals may be thousands. The planner keeps the messages of those that stay the same, so they are never copied.
	removals, finishing []*plimsollv1.Removal
	note                *plimsollv1.Note
	id                  uint64
	created             time.Time
	seen                uint64
	// renewal is when the plan is next to be sent.
	renewal time.Time
	uptake  uptake
}

// nameRequests gives each resize with launches its request ID. It copies what it changes, which the planner shares.
func (s *session) nameRequests(plan *plimsollv1.Plan) {
	plan.Resizes = slices.Clone(plan.GetResizes())
	for i, resize := range plan.GetResizes() {
		if len(resize.GetLaunches()) > 0 {
			plan.Resizes[i] = proto.CloneOf(resize)
			plan.Resizes[i].RequestId = s.hub.writer.RequestID(resize)
		}
	}
}

// adopt makes a plan due at once if it says anything new.
func (s *session) adopt(plan *plimsollv1.Plan, now time.Time) {
	if s.content == nil {
		s.hub.planned(s)
	}
	note, removals, finishing := s.writeNote(plan), plan.GetRemovals(), plan.GetFinishingNodes()
	plan.CreateTime, plan.Removals, plan.FinishingNodes = nil, nil, nil
	sameNodes := slices.EqualFunc(removals, s.removals, sameRemoval) && slices.EqualFunc(finishing, s.finishing, sameRemoval)
	if !proto.Equal(plan, s.content) || !sameNodes || note.GetJson() != s.note.GetJson() {
		s.renewal = now
	}
	s.content, s.removals, s.finishing, s.note, s.created, s.seen = plan, removals, finishing, note, now, s.sequence
}

func sameRemoval(a, b *plimsollv1.Removal) bool { return a == b || proto.Equal(a, b) }

// publish sends the plan if that is due, and if it still rests on a cluster that the controller vouches for.
func (s *session) publish(now time.Time) {
	if s.content == nil || s.dirty || now.Before(s.renewal) || !s.fresh(now) {
		return
	}
	s.id++
	s.seen, s.renewal = s.sequence, now.Add(renewEvery)
	plan := s.current()
	plan.SessionToken, plan.Note = s.token, s.note
	if s.isLive() {
		s.uptake = s.uptake.after(plan, now)
	}
	s.offer(plan)
}

// current returns the plan without its token and note. The caller may set its fields, but not change a removal.
func (p *published) current() *plimsollv1.Plan {
	plan := proto.CloneOf(p.content)
	plan.Removals, plan.FinishingNodes = slices.Clip(p.removals), slices.Clip(p.finishing)
	plan.Id, plan.SeenSequence, plan.CreateTime, plan.ValidFor = p.id, p.seen, timestamppb.New(p.created), durationpb.New(validFor)
	return plan
}
