package execute

import (
	"errors"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func growth(revision string, groups ...string) *plimsollv1.Plan {
	plan := &plimsollv1.Plan{}
	for _, group := range groups {
		plan.Resizes = append(plan.Resizes, &plimsollv1.Resize{GroupId: group, FromSize: 1, TargetSize: 3, ExpectedRevision: revision})
	}
	return plan
}

func TestAResizeIsOrderedAtOnceAndOnlyOnce(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.offer(0, growth("r1", "g"))
		r.wantHistory("scale g 3 r1 token", "done g")
		r.offer(time.Minute, growth("r1", "g"))
		r.wantHistory()
		r.offer(0, growth("r2", "g"))
		r.wantHistory("scale g 3 r2 token", "done g")
	})
}

func TestASlowGroupHoldsUpNoOther(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.offer(0, growth("r1", "slow", "g"))
		if got := r.takeHistory(); !slices.Contains(got, "done g") || slices.Contains(got, "done slow") {
			t.Errorf("got %q", got)
		}
	})
}

func TestAFailedResizeWaitsForAnotherPlan(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.answer("scale", wire.Errorf(wire.OutcomeUnknown, "lost"), wire.Errorf(wire.RevisionMismatch, "stale"))
		r.offer(time.Minute, growth("r1", "g"))
		r.wantHistory("scale g 3 r1 token", "failed g RESIZE_FAILED")
		r.offer(0, growth("r1", "g"))
		r.wantHistory("scale g 3 r1 token")
	})
}

func TestTheNoteIsStoredBeforeAnyAction(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.answer("note", errors.New("forbidden"), errors.New("forbidden"))
		first := growth("r1", "g")
		first.Note = &plimsollv1.Note{Json: "learned"}
		r.offer(0, first)
		r.offer(time.Minute, growth("r2", "g"))
		r.wantHistory("note learned", "note learned", "note learned", "scale g 3 r2 token", "done g")
	})
}

func TestAnExpiredPlanStartsNothing(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		plan := growth("r1", "g")
		plan.Removals, plan.ValidFor = []*plimsollv1.Removal{removal(stageDrain, "n1")}, durationpb.New(time.Second/2)
		plan.Note = &plimsollv1.Note{}
		r.answer("note", errors.New("slow"))
		r.offer(time.Minute, plan)
		r.wantHistory("note", "note")
		r.wantPhase("n1", "")
	})
}

func TestLaunchesArePassedOnAndNamedInTheOutcome(t *testing.T) {
	var said string
	simulate(t, 0, func(r *rig) {
		plan := growth("r1", "g")
		resize := plan.GetResizes()[0]
		resize.RequestId, resize.Reason = "id", &plimsollv1.Reason{Message: "2 pods wait"}
		resize.Launches = []*plimsollv1.Launch{{Count: 1, OfferingIds: []string{"x", "y", "z"}}, {Count: 1, OfferingIds: []string{"y"}}}
		r.offer(0, plan)
		r.wantHistory("scale g 3 r1 token id 1 [x y z] 1 [y]")
	}, func(o *Options) {
		o.Report = func(outcome *plimsollv1.Outcome) { said = outcome.GetReason().GetMessage() }
	})
	if want := "2 pods wait; the order was for 1 of x (or 2 alternatives), 1 of y"; said != want {
		t.Errorf("got %q, want %q", said, want)
	}
}
