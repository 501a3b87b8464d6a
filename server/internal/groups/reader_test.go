package groups

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/source"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

// startBeside runs a writer on a healthy provider and one whose reads the function tampers with. The fixture's cloud is the latter.
func startBeside(t *testing.T, tamper func([]nodeGroup) ([]nodeGroup, error)) *fixture {
	moody := &cloud{Provider: sim.New(sim.Config{Groups: []sim.Group{{ID: "y", MaxSize: 5, InitialSize: 1}}}), onRead: tamper}
	healthy := sim.New(sim.Config{Groups: []sim.Group{{ID: "x", MaxSize: 5, InitialSize: 1, Faults: sim.Faults{NeverRegisters: true}}}})
	return startWith(t, moody, source.Set{{Name: "good", Provider: healthy}, {Name: "moody", Provider: moody}})
}

func (f *fixture) wantList(want string, within time.Duration) {
	f.t.Helper()
	began := time.Now()
	groups, err := f.List(f.t.Context())
	var got []string
	for _, g := range groups {
		if g.GetError() != nil {
			got = append(got, g.GetId()+"=error")
		} else {
			got = append(got, fmt.Sprint(g.GetId(), "=", g.GetTargetSize()))
		}
	}
	if waited := time.Since(began); err != nil || strings.Join(got, " ") != want || waited > within {
		f.t.Errorf("got %q and %v after %s, want %q within %s", got, err, waited, want, within)
	}
}

func TestAProviderThatIsDownIsReportedOnItsOwnGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := func([]nodeGroup) ([]nodeGroup, error) { return nil, errors.New("connection refused") }
		f := startBeside(t, down)
		f.wantList("good/x=1 moody/*=error", 0)
		wantError(t, f.scale("moody/y", 2), wire.GroupUnreadable, "connection refused")
		wantError(t, f.scale("y", 2), wire.GroupNotFound, "provider's name")
		f.tamperWithReads(nil)
		pass(time.Second)
		f.wantList("good/x=1 moody/y=1", 0)
		f.tamperWithReads(down)
		pass(idlePause)
		f.wantList("good/x=1 moody/y=error", 0)
	})
}

func TestAProviderThatHangsDelaysTheStartBrieflyAndNoOthersWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		hang := func(groups []nodeGroup) ([]nodeGroup, error) { <-release; return groups, nil }
		f := startBeside(t, hang)
		if f.View().Known {
			t.Error("plans are made before each provider has had its time")
		}
		f.wantList("good/x=1 moody/*=error", firstPatience)
		began := time.Now()
		wantOK(t, f.scale("good/x", 3))
		f.wantList("good/x=3 moody/*=error", 0)
		if waited := time.Since(began); waited > 0 {
			t.Errorf("the write waited %s", waited)
		}
		close(release)
		pass(time.Second)
		f.wantList("good/x=3 moody/y=1", 0)
	})
}

func TestASlowProviderIsUsedButNeverSeenAsItWasBeforeALostReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startBeside(t, func(groups []nodeGroup) ([]nodeGroup, error) { time.Sleep(3 * time.Second); return groups, nil })
		f.wantList("good/x=1 moody/y=1", 3*time.Second)
		pass(time.Second)
		wantOK(t, f.SetFaults("y", sim.Faults{LostReplies: 1}))
		wantError(t, f.scale("moody/y", 2), wire.OutcomeUnknown, "")
		for range 20 {
			f.wantList("good/x=1 moody/y=2", patience)
			pass(time.Second)
		}
		f.tamperWithReads(nil)
		pass(idlePause)
	})
}

func TestAProviderIsNotReadAtItsNeighboursPace(t *testing.T) {
	for _, failure := range []error{nil, cloudprovider.ErrThrottled} {
		synctest.Test(t, func(t *testing.T) {
			f := startBeside(t, func(groups []nodeGroup) ([]nodeGroup, error) { return groups, failure })
			wantOK(t, f.scale("good/x", 3))
			if reads := f.readsDuring(time.Minute); reads > 6 {
				t.Errorf("with %v, it was read %d times in a minute", failure, reads)
			}
		})
	}
}

func TestAnInstanceThatTwoProvidersListStopsBothGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startBeside(t, func(groups []nodeGroup) ([]nodeGroup, error) {
			groups[0].Instances[0].ProviderID = "sim://x-1"
			return groups, nil
		})
		for range 3 {
			f.wantList("good/x=error moody/y=error", 0)
			pass(idlePause)
		}
		f.tamperWithReads(nil)
		pass(2 * idlePause)
		f.wantList("good/x=1 moody/y=1", 0)
	})
}

func TestOneReadCannotMakeARunningMachineGone(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithReads(func(groups []nodeGroup) ([]nodeGroup, error) {
			f.tamperWithReads(nil)
			groups[1].TargetSize, groups[1].Instances = 0, nil
			return groups, nil
		})
		before := f.View()
		pass(time.Minute)
		if after := f.View(); after.Changed != before.Changed {
			t.Errorf("the groups changed meanwhile, to %v", after.Groups)
		}
		wantOK(t, f.Provider.Delete(t.Context(), "b", "b-1"))
		pass(idlePause + 2*confirmWait)
		if b := f.group("b"); len(b.GetInstances()) != 0 {
			t.Errorf("a lasting absence is not believed: %v", b)
		}
	})
}
