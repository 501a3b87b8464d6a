package groups

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestTheShownTargetIsTheTrueOneWhateverTheLag(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			faults := sim.Faults{ReadLag: time.Duration(random.IntN(8000)) * time.Millisecond, DeletionDelay: time.Duration(random.IntN(2)) * time.Minute}
			withWriter(t, faults, func(t *testing.T, f *fixture) {
				for range 60 {
					a := f.group("a")
					switch random.IntN(3) {
					case 0:
						wantOK(t, f.scale("a", min(a.GetTargetSize()+1+random.Int32N(2), 10)))
					case 1:
						if _, err := f.remove("a", a.GetInstances()[random.IntN(len(a.GetInstances()))].GetId()); err != nil {
							wantError(t, err, wire.BelowMinimum, "")
						}
					}
					pass(time.Duration(random.IntN(3000)) * time.Millisecond)
					actual := f.Actual()[0].TargetSize
					f.wantTargets(int32(actual), actual)
				}
				pass(cloudprovider.DefaultReadLag + idlePause)
				if left := f.Handover(nil).Writes; len(left) > 0 || f.group("a").GetLastGrowthFailure() != nil {
					t.Errorf("at rest: %v, %v", left, f.group("a").GetLastGrowthFailure())
				}
			})
		})
	}
}

func TestSomeoneElsesTargetReplacesTheOverlay(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		wantOK(t, f.scale("a", 5))
		wantOK(t, f.Provider.Resize(t.Context(), "a", 5, 9))
		pass(time.Second)
		f.wantTargets(9, 9)
	})
}

func TestALostReplyThatAReadShowsAppliedIsASuccess(t *testing.T) {
	withWriter(t, sim.Faults{LostReplies: 2}, func(t *testing.T, f *fixture) {
		wantOK(t, f.scale("a", 7))
		f.wantRemoved("a-1", deleted)
		pass(time.Minute)
		f.wantTargets(6, 6)
		f.wantWrites(2)
		if failure := f.group("a").GetLastGrowthFailure(); failure != nil {
			t.Errorf("got %v", failure)
		}
	})
}

func TestNothingIsWrittenAgainUntilLaggingReadsSettleALostReply(t *testing.T) {
	withWriter(t, sim.Faults{LostReplies: 2, ReadLag: 5 * time.Second}, func(t *testing.T, f *fixture) {
		wantError(t, f.scale("a", 7), wire.OutcomeUnknown, "")
		f.wantTargets(7, 7)
		wantOK(t, f.scale("a", 7))
		_, err := f.remove("a", "a-1")
		wantError(t, err, wire.OutcomeUnknown, "")
		f.wantRemoved("a-1", alreadyGone)
		f.wantTargets(6, 6)
		f.wantWrites(2)
		if failure := f.group("a").GetLastGrowthFailure(); failure != nil {
			t.Errorf("got %v", failure)
		}
	})
}

func TestAnOrderThatNeverShowsBecomesAFailure(t *testing.T) {
	withWriter(t, sim.Faults{TimesOut: true}, func(t *testing.T, f *fixture) {
		wantError(t, f.scale("a", 7), wire.OutcomeUnknown, "")
		pass(cloudprovider.DefaultReadLag - time.Second)
		f.wantTargets(7, 4)
		pass(idlePause + time.Second)
		f.wantTargets(4, 4)
		if got := f.group("a").GetLastGrowthFailure(); got.GetKind() != plimsollv1.FailureKind_FAILURE_KIND_OUTCOME_UNKNOWN || got.GetTime() == nil {
			t.Errorf("got %v", got)
		}
	})
}

func TestAnOrderIsHeldUntilItsTargetStopsMoving(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithWrites(func(context.Context, string) error { return cloudprovider.ErrOutcomeUnknown })
		wantError(t, f.scale("a", 9), wire.OutcomeUnknown, "")
		for size := 4; size < 7; size++ {
			pass(cloudprovider.DefaultReadLag * 3 / 4)
			f.wantTargets(9, size)
			wantOK(t, f.Provider.Resize(t.Context(), "a", size, size+1))
		}
		pass(cloudprovider.DefaultReadLag + 2*idlePause)
		f.wantTargets(7, 7)
		if failure := f.group("a").GetLastGrowthFailure(); failure != nil {
			t.Errorf("a group that delivered is blamed: %v", failure)
		}
	})
}

func TestARefusalAfterWhichTheGroupHasGrownPromisesNothing(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithWrites(func(ctx context.Context, group string) error {
			wantOK(t, f.Provider.Resize(ctx, group, 4, 5))
			return cloudprovider.ErrQuota
		})
		wantError(t, f.scale("a", 7), wire.Partial, "only part")
		f.wantTargets(5, 5)
	})
}

func TestADeletionThatNeverShowsCanBeRepeated(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithWrites(func(context.Context, string) error { return cloudprovider.ErrOutcomeUnknown })
		_, err := f.remove("a", "a-1")
		wantError(t, err, wire.OutcomeUnknown, "")
		f.tamperWithWrites(nil)
		f.wantRemoved("a-1", deleted)
		f.wantTargets(3, 3)
	})
}

func TestARestartDoesNotRepeatAnIntendedOrderThatReadsStillHide(t *testing.T) {
	withWriter(t, sim.Faults{ReadLag: 5 * time.Second}, func(t *testing.T, f *fixture) {
		stored := f.Handover([]Write{{Group: "a", From: 4, To: 7, Certainty: Intended}})
		wantOK(t, f.scale("a", 7))
		restarted := start(t, f.cloud)
		restarted.Inherit(stored)
		for range 30 {
			restarted.wantTargets(7, 7)
			pass(time.Second)
		}
	})
}

func TestAnIntendedOrderThatWasNeverSentLapsesWithoutBlame(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		stored := f.Handover([]Write{{Group: "a", From: 4, To: 7, Certainty: Intended}})
		f.Inherit(stored)
		f.wantTargets(4, 4)

		restarted := start(t, f.cloud)
		restarted.Inherit(stored)
		pass(cloudprovider.DefaultReadLag + idlePause)
		restarted.Inherit(stored)
		restarted.wantTargets(4, 4)
		if failure := restarted.group("a").GetLastGrowthFailure(); failure != nil {
			t.Errorf("got %v", failure)
		}
	})
}

func TestInheritedWritesWaitForTheirGroupsFirstRead(t *testing.T) {
	withWriter(t, sim.Faults{ReadLag: time.Minute}, func(t *testing.T, f *fixture) {
		wantOK(t, f.scale("a", 7))
		f.tamperWithA(func(g *cloudprovider.NodeGroup) { g.Err = cloudprovider.ErrMisconfigured })
		restarted := start(t, f.cloud)
		restarted.Inherit(f.Handover(nil))
		f.tamperWithReads(nil)
		pass(idlePause)
		restarted.wantTargets(7, 7)
	})
}

func TestAnOldNoteSaysNothingOfTheGroupsNow(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.Inherit(Handover{Backend: "earlier", Writes: []Write{{Group: "a", From: 4, To: 7, Certainty: Accepted, Time: time.Now().Add(-time.Hour)}}})
		f.wantTargets(4, 4)
		pass(idlePause)
		if failure := f.group("a").GetLastGrowthFailure(); failure != nil {
			t.Errorf("got %v", failure)
		}
	})
}
