package groups

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestRefusalsNameTheFieldAndChangeNothing(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		before := f.group("a")
		wantError(t, f.scale("c", 1), wire.GroupNotFound, "group_id")
		wantError(t, f.scale("a", 11), wire.SizeOutOfBounds, "target_size")
		wantError(t, f.scale("a", 1), wire.SizeOutOfBounds, "target_size")
		wantError(t, f.scale("a", 3), wire.WouldRemoveInstances, "target_size")
		_, err := f.scaleWith(&plimsollv1.ScaleNodeGroupRequest{GroupId: "a", TargetSize: new(int32(5)), ExpectedRevision: new("")})
		wantError(t, err, wire.RevisionMismatch, "expected_revision")
		_, err = f.remove("c", "a-1")
		wantError(t, err, wire.GroupNotFound, "group_id")
		_, err = f.remove("a", "sim://b-1")
		wantError(t, err, wire.WrongGroup, `instance_id: "sim://b-1" belongs to group "b"`)
		f.wantWrites(0)
		if f.group("a") != before {
			t.Errorf("the group changed to %v", f.group("a"))
		}
	})
}

func TestADryRunMakesEveryCheckAndNoWrite(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		const dry = plimsollv1.Execution_EXECUTION_DRY_RUN
		scaled, err := f.scaleWith(&plimsollv1.ScaleNodeGroupRequest{GroupId: "a", TargetSize: new(int32(6)), Execution: dry})
		if err != nil || scaled.GetPreviousSize() != 4 || scaled.GetTargetSize() != 6 || scaled.GetRevision() != f.group("a").GetRevision() {
			t.Errorf("got %v, %v", scaled, err)
		}
		_, err = f.scaleWith(&plimsollv1.ScaleNodeGroupRequest{GroupId: "a", TargetSize: new(int32(60)), Execution: dry})
		wantError(t, err, wire.SizeOutOfBounds, "")
		removed, err := f.removeWith(&plimsollv1.DeleteNodeRequest{GroupId: "a", InstanceId: "a-1", Execution: dry}, Clearance{})
		if err != nil || removed.GetResult() != deleted || removed.GetTargetSize() != 3 {
			t.Errorf("got %v, %v", removed, err)
		}
		f.wantWrites(0)
		f.wantTargets(4, 4)
	})
}

func TestARevisionOutlivesReadsButNotATargetThatComesBack(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		grow := &plimsollv1.ScaleNodeGroupRequest{GroupId: "a", TargetSize: new(int32(5)), ExpectedRevision: new(f.group("a").GetRevision())}
		scaled, err := f.scaleWith(grow)
		wantOK(t, err)
		pass(time.Minute)
		if got := f.group("a"); got.GetRevision() != scaled.GetRevision() || len(got.GetInstances()) != 5 {
			t.Errorf("after the boot: %v, want revision %s", got, scaled.GetRevision())
		}
		f.wantRemoved("a-5", deleted)
		_, err = f.scaleWith(grow)
		wantError(t, err, wire.RevisionMismatch, "")

		_, err = start(t, f.cloud).scaleWith(grow)
		wantError(t, err, wire.RevisionMismatch, "")
		f.wantTargets(4, 4)
	})
}

func TestLoweringCancelsOnlyWhatHasNoInstance(t *testing.T) {
	withWriter(t, sim.Faults{NeverDelivers: true}, func(t *testing.T, f *fixture) {
		wantOK(t, f.scale("a", 8))
		wantError(t, f.scale("a", 3), wire.WouldRemoveInstances, "")
		wantError(t, f.scale("a", 4), wire.WouldRemoveInstances, "does not list yet")
		pass(cloudprovider.DefaultReadLag + time.Second)
		wantError(t, start(t, f.cloud).scale("a", 4), wire.WouldRemoveInstances, "does not list yet")
		wantOK(t, f.scale("a", 4))
		f.wantTargets(4, 4)
	})
}

func TestParallelDeletionsStopAtTheMinimum(t *testing.T) {
	withWriter(t, sim.Faults{ReadLag: 30 * time.Second, DeletionDelay: time.Minute}, func(t *testing.T, f *fixture) {
		var done, refused atomic.Int32
		var callers sync.WaitGroup
		for i := range 4 {
			callers.Go(func() {
				switch result, err := f.remove("a", fmt.Sprintf("a-%d", i+1)); {
				case result == deleted:
					done.Add(1)
				case wire.ReasonOf(err) == wire.BelowMinimum:
					refused.Add(1)
				}
			})
		}
		callers.Wait()
		if done.Load() != 2 || refused.Load() != 2 {
			t.Errorf("%d deleted and %d refused, want 2 and 2", done.Load(), refused.Load())
		}
		for range 20 {
			f.wantTargets(2, 2)
			pass(5 * time.Second)
		}
		f.wantWrites(2)
	})
}

func TestTheMinimumDoesNotProtectADeadInstance(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithA(func(g *cloudprovider.NodeGroup) { g.MinSize, g.Instances[0].Failure = 4, errors.New("broken") })
		pass(idlePause)
		_, err := f.remove("a", "a-3")
		wantError(t, err, wire.BelowMinimum, "minimum of 4")
		f.wantRemoved("a-1", deleted)
		_, err = f.removeWith(&plimsollv1.DeleteNodeRequest{GroupId: "a", InstanceId: "a-3"}, Clearance{Dead: true})
		wantOK(t, err)
		f.wantTargets(2, 2)
	})
}

func TestARepeatedDeletionLowersTheTargetOnce(t *testing.T) {
	for name, faults := range map[string]sim.Faults{
		"gone at once":  {},
		"terminating":   {DeletionDelay: time.Minute},
		"lagging reads": {DeletionDelay: time.Minute, ReadLag: 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withWriter(t, faults, func(t *testing.T, f *fixture) {
				f.wantRemoved("a-3", deleted)
				f.wantRemoved("sim://a-3", alreadyGone)
				restarted := start(t, f.cloud)
				restarted.Inherit(f.Handover(nil))
				restarted.wantRemoved("a-3", alreadyGone)
				restarted.wantTargets(3, 3)
				f.wantWrites(1)
			})
		})
	}
}

func TestAnInstanceNewerThanTheLastReadIsNotTakenForGone(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		wantOK(t, f.Provider.Resize(t.Context(), "a", 4, 5))
		f.wantRemoved("a-5", deleted)
		f.wantTargets(4, 4)
	})
}

func TestTheProviderLearnsTheNodeOfADeletedInstance(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		var got cloudprovider.Node
		f.tamperWithWrites(func(ctx context.Context, _ string) error { got, _ = cloudprovider.NodeFrom(ctx); return nil })
		_, err := f.removeWith(&plimsollv1.DeleteNodeRequest{GroupId: "a", InstanceId: "a-1"}, Clearance{Node: &plimsollv1.Node{Name: "n1"}})
		if err != nil || got.Name != "n1" {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestAHoldStopsWhatItCovers(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithA(func(g *cloudprovider.NodeGroup) { g.Hold = &cloudprovider.Hold{Message: "rollout", AllowsGrowth: true} })
		pass(idlePause)
		_, err := f.remove("a", "a-1")
		wantError(t, err, wire.GroupOnHold, "rollout")
		wantOK(t, f.scale("a", 5))
		f.tamperWithA(func(g *cloudprovider.NodeGroup) { g.Hold = &cloudprovider.Hold{Message: "paused"} })
		pass(idlePause)
		wantError(t, f.scale("a", 6), wire.GroupOnHold, "paused")
	})
}

func TestARefusedGrowthIsRecordedButAConflictIsNot(t *testing.T) {
	withWriter(t, sim.Faults{Quota: true}, func(t *testing.T, f *fixture) {
		wantOK(t, f.Provider.Resize(t.Context(), "b", 1, 2))
		wantError(t, f.scale("b", 3), wire.Conflict, "")
		pass(afterWritePause)
		if b := f.group("b"); b.GetLastGrowthFailure() != nil || b.GetTargetSize() != 2 {
			t.Errorf("after a conflict: %v", b)
		}
		wantError(t, f.scale("a", 5), wire.Quota, "used up")
		if got := f.group("a").GetLastGrowthFailure(); got.GetKind() != plimsollv1.FailureKind_FAILURE_KIND_QUOTA || !got.GetTime().AsTime().Equal(time.Now()) {
			t.Errorf("got %v", got)
		}
		f.wantTargets(4, 4)
	})
}

func TestThrottledWritesAreNotForwardedForAWhile(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithWrites(func(context.Context, string) error { return cloudprovider.ErrThrottled })
		for range 100 {
			wantError(t, f.scale("a", 5), wire.Throttled, "")
			pass(100 * time.Millisecond)
		}
		f.wantWrites(4) // After 0, 1, 3 and 7 seconds.
	})
}

func TestAGroupThatHangsHoldsUpOnlyItself(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		release := make(chan struct{})
		f.tamperWithWrites(func(_ context.Context, group string) error {
			if group == "a" {
				<-release
			}
			return nil
		})
		hanging := make(chan error)
		go func() { hanging <- f.scale("a", 5) }()
		pass(time.Second)
		began := time.Now()
		wantOK(t, f.scale("b", 2))
		if waited := time.Since(began); waited > 0 {
			t.Errorf("b waited %s", waited)
		}
		wantError(t, <-hanging, wire.OutcomeUnknown, "did not answer")
		pass(time.Hour)
		wantError(t, f.scale("a", 6), wire.GroupUnreadable, "never returned")
		close(release)
		pass(idlePause)
		wantOK(t, f.scale("a", 6))
		f.wantTargets(6, 6)
	})
}

func TestAWriteThatPanicsHasAnUnknownOutcome(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithWrites(func(context.Context, string) error { panic("oops") })
		wantError(t, f.scale("a", 5), wire.OutcomeUnknown, "panicked: oops")
	})
}

func TestAWriteOutlivesItsCallerAndShutdownWaitsForIt(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithWrites(func(ctx context.Context, _ string) error { time.Sleep(5 * time.Second); return ctx.Err() })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() {
			_, _ = f.Scale(ctx, &plimsollv1.ScaleNodeGroupRequest{GroupId: "a", TargetSize: new(int32(5))}, func() error { return nil })
		}()
		pass(2 * time.Second)
		f.Close()
		f.wantTargets(5, 5)
		wantError(t, f.scale("a", 6), wire.ShuttingDown, "")
	})
}
