package groups

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

type nodeGroup = cloudprovider.NodeGroup

func (f *fixture) readsDuring(d time.Duration) int {
	before, _ := f.calls()
	pass(d)
	after, _ := f.calls()
	return after - before
}

func TestReadsFollowTheNeed(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		idle := f.View()
		if reads := f.readsDuring(time.Minute); reads != 6 || f.View().Changed != idle.Changed {
			t.Errorf("idle: %d reads a minute, and views %v then %v", reads, idle, f.View())
		}
		wantOK(t, f.scale("a", 5))
		if reads := f.readsDuring(5 * time.Second); reads < 7 || reads > 9 {
			t.Errorf("%d reads during a boot of 5 s", reads)
		}
		pass(3 * time.Second)
		if reads := f.readsDuring(time.Minute); reads != 6 {
			t.Errorf("idle again: %d reads a minute", reads)
		}
	})
}

func TestAStockOutIsSeenAtOnceAndKeepsItsTime(t *testing.T) {
	withWriter(t, sim.Faults{StockOut: true, ReadLag: 200 * time.Millisecond}, func(t *testing.T, f *fixture) {
		ordered := time.Now()
		wantOK(t, f.scale("a", 5))
		pass(time.Minute)
		failure := findInstance(f.group("a"), "a-5").GetFailure()
		if after := failure.GetTime().AsTime().Sub(ordered); failure.GetKind() != plimsollv1.FailureKind_FAILURE_KIND_OUT_OF_CAPACITY || after > 500*time.Millisecond {
			t.Errorf("got %v, after %s", failure, after)
		}
	})
}

func TestCallersCannotOutpaceAProviderThatThrottles(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithReads(func([]nodeGroup) ([]nodeGroup, error) { return nil, cloudprovider.ErrThrottled })
		for range 600 {
			_, err := f.List(t.Context())
			wantOK(t, err)
			pass(100 * time.Millisecond)
		}
		if reads, _ := f.calls(); reads > 8 || f.group("a").GetError().GetKind() != plimsollv1.FailureKind_FAILURE_KIND_THROTTLED {
			t.Errorf("%d reads in a minute; %v", reads, f.group("a"))
		}
	})
}

func TestAProviderMayStartAfterTheBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCloud(sim.Faults{})
		c.tamperWithReads(func([]nodeGroup) ([]nodeGroup, error) { return nil, errors.New("connection refused") })
		f := start(t, c)
		_, err := f.List(t.Context())
		wantError(t, err, wire.ProviderUnavailable, "connection refused")
		wantError(t, f.scale("a", 5), wire.GroupUnreadable, "connection refused")
		c.tamperWithReads(nil)
		pass(time.Second)
		if view := f.View(); !view.Known || len(view.Groups) != 2 {
			t.Errorf("got %v", view)
		}
	})
}

func TestNonsenseIsReportedOnItsGroupAndStopsOnlyThatGroup(t *testing.T) {
	template := func(template cloudprovider.NodeTemplate) func(*nodeGroup) {
		return func(g *nodeGroup) { g.Template = &template }
	}
	for words, tamper := range map[string]func(*nodeGroup){
		"denied":                func(g *nodeGroup) { *g = nodeGroup{ID: "a", Err: errors.New("denied")} },
		"xxx...":                func(g *nodeGroup) { g.Err = errors.New(strings.Repeat("x", 1<<20)) },
		`"a-1" is listed twice`: func(g *nodeGroup) { g.Instances = append(g.Instances, g.Instances[0]) },
		`"a-2" is listed twice`: func(g *nodeGroup) { g.Instances[0].ProviderID = "a-2" },
		"instances[1]: an ID":   func(g *nodeGroup) { g.Instances[1].ID = "" },
		"instances[2]: an ID":   func(g *nodeGroup) { g.Instances[2].ProviderID = "\xff" },
		"instances[3]: an ID":   func(g *nodeGroup) { g.Instances[3].ID = strings.Repeat("x", 1025) },
		"lists no instances":    func(g *nodeGroup) { g.Instances = nil },
		"where 4 were running":  func(g *nodeGroup) { *g = nodeGroup{ID: "a"} },
		"200001 instances":      func(g *nodeGroup) { g.Instances = make([]cloudprovider.Instance, groupcheck.MostInstances+1) },
		"target_size: -1":       func(g *nodeGroup) { g.TargetSize = -1 },
		"target_size: 2147":     func(g *nodeGroup) { g.TargetSize = math.MaxInt },
		"-1 to 10":              func(g *nodeGroup) { g.MinSize = -1 },
		"2 to 1":                func(g *nodeGroup) { g.MaxSize = 1 },
		"NaN is not a price":    func(g *nodeGroup) { g.HourlyPrice = new(math.NaN()) },
		"-1 is not a price":     func(g *nodeGroup) { g.HourlyPrice = new(-1.0) },
		`allocatable["cpu"]`:    template(cloudprovider.NodeTemplate{Allocatable: map[string]string{"cpu": "four"}}),
		"exponent":              template(cloudprovider.NodeTemplate{Allocatable: map[string]string{"cpu": "1e-999999999"}}),
		"-1Gi is negative":      template(cloudprovider.NodeTemplate{Devices: []cloudprovider.DeviceSet{{Capacity: map[string]string{"memory": "-1Gi"}}}}),
		"devices[0].count":      template(cloudprovider.NodeTemplate{Devices: []cloudprovider.DeviceSet{{Count: 4097}}}),
		"taints[0].effect":      template(cloudprovider.NodeTemplate{Taints: []cloudprovider.Taint{{Key: "k", Effect: "Never"}}}),
		"attach_limits":         template(cloudprovider.NodeTemplate{AttachLimits: map[string]int{"ebs": -1}}),
		"UTF-8":                 template(cloudprovider.NodeTemplate{Labels: map[string]string{"k": "\xff"}}),
		"limit of 262144":       template(cloudprovider.NodeTemplate{DeclaredFeatures: []string{strings.Repeat("x", 256<<10)}}),
	} {
		t.Run(words, func(t *testing.T) {
			withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
				f.tamperWithA(tamper)
				pass(idlePause)
				if a := f.group("a"); !strings.Contains(a.GetError().GetMessage(), words) || a.GetTargetSize() != 4 || len(a.GetInstances()) != 4 {
					t.Fatalf("want the error and the last good read, got %v", a)
				}
				_, err := f.remove("a", "a-1")
				wantError(t, err, wire.GroupUnreadable, words)
				wantError(t, f.scale("a", 2), wire.GroupUnreadable, words)
				f.wantWrites(0)
				wantOK(t, f.scale("b", 2))

				f.tamperWithReads(nil)
				pass(idlePause)
				f.wantRemoved("a-1", deleted)
			})
		})
	}
}

func TestNonsenseInTheListIsReportedOnTheGroupsConcerned(t *testing.T) {
	for words, tamper := range map[string]func([]nodeGroup) []nodeGroup{
		"no longer lists": func([]nodeGroup) []nodeGroup { return nil },
		"listed twice":    func(groups []nodeGroup) []nodeGroup { return append(groups, groups[0]) },
		"listed in both":  func(groups []nodeGroup) []nodeGroup { groups[1].Instances = groups[0].Instances[:1]; return groups },
		"10001 groups":    func([]nodeGroup) []nodeGroup { return make([]nodeGroup, mostGroups+1) },
		"panicked: oops":  func([]nodeGroup) []nodeGroup { panic("oops") },
	} {
		t.Run(words, func(t *testing.T) {
			withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
				f.tamperWithReads(func(groups []nodeGroup) ([]nodeGroup, error) { return tamper(groups), nil })
				pass(idlePause)
				_, err := f.remove("a", "a-1")
				wantError(t, err, wire.GroupUnreadable, words)
				f.wantTargets(4, 4)
			})
		})
	}
}

func TestAGroupIsForgottenOnlyAfterAWhileUnlessItWasNeverRead(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.tamperWithA(func(g *nodeGroup) { g.ID = "" })
		pass(idlePause)
		if groups := f.View().Groups; len(groups) != 3 || groups[0].GetError() == nil {
			t.Fatalf("got %v", groups)
		}
		f.tamperWithReads(func(groups []nodeGroup) ([]nodeGroup, error) { return groups[1:], nil })
		for _, want := range []int{2, 1} {
			pass(unlistedWait * 2 / 3)
			if groups := f.View().Groups; len(groups) != want {
				t.Errorf("got %v, want %d groups", groups, want)
			}
		}
	})
}

func TestAListThatIsCutShortCannotTurnIntoACancellation(t *testing.T) {
	withWriter(t, sim.Faults{NeverDelivers: true}, func(t *testing.T, f *fixture) {
		f.tamperWithA(func(g *nodeGroup) { g.Instances = g.Instances[:2] })
		pass(idlePause)
		wantError(t, f.scale("a", 2), wire.WouldRemoveInstances, "")
		_, err := f.remove("a", "a-4")
		wantError(t, err, wire.GroupOnHold, "stopped listing 2 running instances")
		wantOK(t, f.scale("a", 5))
		pass(someVanishedWait + idlePause)
		if a := f.group("a"); a.GetHold() != nil || len(a.GetInstances()) != 2 {
			t.Errorf("a lasting loss is not believed: %v", a)
		}
	})
}

func TestReadsThatHangAreReportedAndBounded(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		release := make(chan struct{})
		f.tamperWithReads(func(groups []nodeGroup) ([]nodeGroup, error) { <-release; return groups, nil })
		pass(idlePause)
		wantOK(t, f.scale("b", 2))
		if reads := f.readsDuring(time.Hour); reads != mostHungReads-1 || !strings.Contains(f.group("a").GetError().GetMessage(), "never returned") {
			t.Errorf("%d further reads; %v", reads, f.group("a"))
		}
		close(release)
		pass(2 * idlePause)
		if failure := f.group("a").GetError(); failure != nil {
			t.Errorf("got %v", failure)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	var config sim.Config
	for i := range 50 {
		config.Groups = append(config.Groups, sim.Group{ID: fmt.Sprint(i), MaxSize: 100, InitialSize: 100, Template: sim.DefaultGroups()[0].Template})
	}
	w := newWriter(sim.New(config))
	for b.Loop() {
		if err := w.readAnew(b.Context(), w.readers[0]); err != nil || len(w.View().Groups) != 50 {
			b.Fatal(err)
		}
	}
}
