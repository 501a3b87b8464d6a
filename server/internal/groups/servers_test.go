package groups

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/externalgrpc"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/testserver"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// slow is three times the default timeout.
const slow = 30 * time.Second

// served is a writer on its default settings that reaches its cloud through an externalgrpc server.
type served struct {
	*fixture
	server  *testserver.Server
	timeout time.Duration
}

func withServer(t *testing.T, mode testserver.Mode, faults sim.Faults, test func(*testing.T, *served)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := newCloud(faults)
		s := &served{fixture: &fixture{cloud: c, t: t}, server: testserver.New(testserver.Config{Cloud: c, Actual: c.Actual, Slow: slow})}
		s.server.SetMode(mode)
		s.restart()
		test(t, s)
		pass(10 * time.Minute)
		if harm := s.server.Harm(); len(harm) > 0 {
			t.Errorf("harm was done: %v", harm)
		}
		s.stop()
		pass(slow)
	})
}

// restart replaces the backend with one that has only the note.
func (s *served) restart() {
	var note Handover
	if s.Writer != nil {
		note = s.Handover(nil)
		s.stop()
		pass(slow / 30)
	}
	s.fixture = startWith(s.t, s.cloud, externalgrpc.New(s.server, externalgrpc.Config{Timeout: s.timeout, Log: slog.New(slog.DiscardHandler)}))
	wantOK(s.t, s.Refresh(s.t.Context()))
	s.Inherit(note)
}

// wantShown checks each second that group a shows a target.
func (s *served) wantShown(target int32, lasting time.Duration) {
	s.t.Helper()
	for end := time.Now().Add(lasting); time.Now().Before(end); pass(time.Second) {
		if a := s.group("a"); a.GetTargetSize() != target || a.GetLastGrowthFailure() != nil {
			s.t.Fatalf("%s before the end, got %v; want a target of %d and no failure", time.Until(end), a, target)
		}
	}
}

func TestATargetIsNotLoweredOnAStaleList(t *testing.T) {
	withServer(t, testserver.StaleList, sim.Faults{}, func(t *testing.T, s *served) {
		wantOK(t, s.scale("a", 7))
		for second := range 180 {
			if second == 20 {
				s.restart()
			}
			wantError(t, s.scale("a", 4), wire.WouldRemoveInstances, "")
			pass(time.Second)
		}
		s.wantTargets(7, 7)
	})
}

func TestAMachineThatAStaleListLacksIsNotCalledGone(t *testing.T) {
	withServer(t, testserver.StaleList, sim.Faults{}, func(t *testing.T, s *served) {
		s.wantRemoved("sim://a-1", deleted)
		wantOK(t, s.scale("a", 7))
		pass(10 * time.Second)
		_, err := s.remove("a", "sim://a-6")
		wantError(t, err, wire.Conflict, "may lack machines")
		s.wantRemoved("sim://a-1", alreadyGone)
		pass(2 * slow)
		s.wantRemoved("sim://a-6", deleted)
		s.wantTargets(6, 6)
	})
}

func TestAnOrderThatOutlastsItsCallStaysOnItsWay(t *testing.T) {
	for _, mode := range []testserver.Mode{testserver.BuildsInCall, testserver.AnswersLate, testserver.AwaitsStart} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(mode, ", restart ", restarts), func(t *testing.T) {
				withServer(t, mode, sim.Faults{}, func(t *testing.T, s *served) {
					var caller sync.WaitGroup
					first := s.fixture
					caller.Go(func() { wantError(t, first.scale("a", 10), wire.OutcomeUnknown, "") })
					pass(100 * time.Millisecond)
					if restarts {
						s.restart()
					}
					s.wantShown(10, 12*time.Second)
					caller.Wait()
					if err := s.scale("a", 10); err != nil {
						wantError(t, err, wire.OutcomeUnknown, "nothing more was written")
					}
					s.wantShown(10, 5*time.Minute)
					s.wantTargets(10, 10)
					if calls := s.server.Calls("NodeGroupIncreaseSize"); calls != 1 {
						t.Errorf("%d orders were sent", calls)
					}
				})
			})
		}
	}
}

func TestALongTimeoutIsHonoured(t *testing.T) {
	withServer(t, testserver.BuildsInCall, sim.Faults{}, func(t *testing.T, s *served) {
		s.timeout = 5 * time.Minute
		s.restart()
		began := time.Now()
		wantOK(t, s.scale("a", 10))
		if took := time.Since(began); took != 3*slow {
			t.Errorf("the call took %s", took)
		}
		s.wantShown(10, time.Minute)
	})
}

func TestADeletionThatOutlastsItsCallLowersTheTargetOnce(t *testing.T) {
	withServer(t, testserver.AnswersLate, sim.Faults{}, func(t *testing.T, s *served) {
		for range 60 {
			if result, _ := s.remove("a", "sim://a-1"); result != 0 && len(s.Actual()[0].Instances) == 4 {
				t.Fatalf("got %v while the machine runs", result)
			}
			pass(time.Second)
		}
		s.wantRemoved("sim://a-1", alreadyGone)
		s.wantTargets(3, 3)
	})
}

func TestAnOrderThatIsBuiltInPartDoesNotPromiseNoChange(t *testing.T) {
	withServer(t, testserver.BuildsOne, sim.Faults{}, func(t *testing.T, s *served) {
		wantError(t, s.scale("a", 7), wire.Partial, "1 of 3: the quota is used up")
		s.wantTargets(5, 5)
		if s.group("a").GetLastGrowthFailure() == nil {
			t.Error("the rest of the demand is not sent elsewhere")
		}
	})
}

func TestAnInstanceOutsideTheTargetHoldsRemovalsOpenlyAndForAWhile(t *testing.T) {
	withServer(t, testserver.Standby, sim.Faults{}, func(t *testing.T, s *served) {
		if hold := s.group("a").GetHold(); hold.GetScope() != plimsollv1.HoldScope_HOLD_SCOPE_REMOVALS {
			t.Fatalf("got %v", hold)
		}
		_, err := s.remove("a", "sim://a-1")
		wantError(t, err, wire.GroupOnHold, "5 instances for a target of 4")
		wantOK(t, s.scale("a", 5))
		pass(3*cloudprovider.DefaultReadLag + idlePause)
		s.wantRemoved("sim://a-1", deleted)
		s.wantRemoved("sim://a-2", deleted)
		s.wantTargets(3, 3)
	})
}

func TestADeletedServerThatIsStillCountedIsNoNodeOnItsWay(t *testing.T) {
	withServer(t, testserver.CountsDeleted, sim.Faults{}, func(t *testing.T, s *served) {
		s.wantRemoved("sim://a-1", deleted)
		s.wantShown(3, slow/2)
		s.wantRemoved("sim://a-2", deleted)
		_, err := s.remove("a", "sim://a-3")
		wantError(t, err, wire.BelowMinimum, "")
		wantOK(t, s.scale("a", 3))
		s.wantShown(3, 2*slow)
		s.wantTargets(3, 3)
	})
}

func TestADecreaseIsReadBack(t *testing.T) {
	for mode, want := range map[testserver.Mode]wire.Reason{testserver.Plain: "", testserver.IgnoresDecrease: wire.Refused} {
		withServer(t, mode, sim.Faults{NeverDelivers: true}, func(t *testing.T, s *served) {
			wantOK(t, s.scale("a", 7))
			pass(cloudprovider.DefaultReadLag + time.Second)
			wantError(t, s.scale("a", 4), want, "reads 7")
			actual := s.Actual()[0].TargetSize
			s.wantTargets(int32(actual), actual)
		})
	}
}

func TestListsArePacedWhileAGroupGrows(t *testing.T) {
	withServer(t, testserver.RationsLists, sim.Faults{NeverRegisters: true}, func(t *testing.T, s *served) {
		before := s.server.Calls("NodeGroupNodes")
		wantOK(t, s.scale("a", 7))
		s.wantShown(7, 75*time.Second)
		lists := s.server.Calls("NodeGroupNodes") - before
		if t.Log(lists, "lists for two groups in 75 s"); lists > 36 {
			t.Errorf("%d lists for two groups in 75 s", lists)
		}
	})
}

// Two callers each keep one group at a size that wanders, by what the writer shows, as a planner would.
func TestNoModeLosesAMachineOrBuysOneTwice(t *testing.T) {
	for _, mode := range testserver.Modes {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(mode, " ", seed), func(t *testing.T) {
				withServer(t, mode, sim.Faults{}, func(_ *testing.T, s *served) {
					random := rand.New(rand.NewPCG(seed, 0))
					for range 6 {
						var callers sync.WaitGroup
						for i := range 2 {
							want, pause := 2+random.IntN(7), time.Duration(100+random.IntN(2000))*time.Millisecond
							callers.Go(func() { s.steer(i, want, pause) })
						}
						callers.Wait()
						if random.IntN(3) == 0 {
							s.restart()
						}
					}
				})
			})
		}
	}
}

// steer brings a group to a size, and checks after each step that the cloud has neither gone past it nor kept what was called deleted.
func (s *served) steer(index, want int, pause time.Duration) {
	start := s.Actual()[index]
	for end := time.Now().Add(20 * time.Minute); time.Now().Before(end); time.Sleep(pause) {
		shown, actual := s.group(start.ID), s.Actual()[index]
		switch target := int(shown.GetTargetSize()); {
		case actual.TargetSize > max(start.TargetSize, want) || actual.TargetSize < min(start.TargetSize, want):
			s.t.Errorf("on its way from %d to %d, group %s reached %d", start.TargetSize, want, start.ID, actual.TargetSize)
			return
		case target < want:
			_ = s.scale(start.ID, int32(want))
		case target > want && start.TargetSize > want:
			// The same machine is asked for until the cloud has let it go.
			victim := start.Instances[max(start.TargetSize-target, 0)].ProviderID
			_, err := s.remove(start.ID, victim)
			if err == nil && slices.ContainsFunc(s.Actual()[index].Instances, func(i cloudprovider.Instance) bool { return i.ProviderID == victim }) {
				s.t.Errorf("%s was called deleted, and runs", victim)
			}
		case actual.TargetSize == want && target == want:
			return
		}
	}
	s.t.Errorf("group %s never reached %d: %v", start.ID, want, s.group(start.ID))
}
