package execute

import (
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func expecting(stage plimsollv1.RemovalStage, pods ...string) *plimsollv1.Removal {
	r := removal(stage, "n1")
	r.ExpectedPods = &plimsollv1.ExpectedPods{Uids: pods}
	return r
}

func TestAPodThatThePlanDidNotReckonWithVetoesTheDrain(t *testing.T) {
	for _, known := range [][]string{nil, {"web"}, {"web", "gone"}} {
		simulate(t, 1, func(r *rig) {
			r.bind("web", "n1")
			r.bind("unseen", "n1")
			r.remove(time.Minute, expecting(stageDrain, known...))
			r.wantHistory("vetoed n1 POD_NOT_PLANNED")
			r.wantNoWrites()
		})
	}
}

func TestAPodThatLandsLaterIsEvictedOnlyOnceAPlanKnowsIt(t *testing.T) {
	landed := func(r *rig) {
		r.remove(time.Second, expecting(stageDrain))
		r.bind("late", "n1")
		r.pass(3 * time.Second)
		r.wantHistory()
	}
	simulate(t, 1, func(r *rig) {
		landed(r)
		r.pass(time.Minute)
		r.wantHistory("vetoed n1 POD_NOT_PLANNED")
		r.wantPhase("n1", "")
	})
	simulate(t, 1, func(r *rig) {
		landed(r)
		r.remove(time.Minute, expecting(stageDrain, "late"))
		r.wantHistory("evict late", "done n1")
	})
}

func TestAnUnknownPodOnADrainedNodeStopsItsDeletion(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.drained()
		r.bind("unseen", "n1")
		r.remove(time.Minute, expecting(stageDelete))
		r.wantHistory("vetoed n1 POD_NOT_PLANNED")
		r.wantPhase("n1", "")
	})
}

func TestThePlanNeedNotKnowPodsThatNeedNoRoom(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("agent", "n1", owned("DAEMON_SET"))
		r.bind("static", "n1", owned("MIRROR"))
		r.bind("leaving", "n1", deleted(10*time.Second))
		r.remove(time.Minute, expecting(stageDrain))
		r.wantHistory("done n1")
		r.wantPhase("n1", drainrecord.Drained)
	})
}
