package groups

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func (c *cloud) Launch(ctx context.Context, request cloudprovider.LaunchRequest) error {
	if err := c.beforeWrite(ctx, request.Group); err != nil {
		return err
	}
	return c.Provider.Launch(ctx, request)
}

func catalogueOf(ids ...string) *cloudprovider.Catalogue {
	var offerings []cloudprovider.Offering
	for _, id := range ids {
		offerings = append(offerings, cloudprovider.Offering{ID: id})
	}
	return cloudprovider.NewCatalogue(offerings)
}

// withCatalogue gives group a the offerings x, y and z, and one instance of x. Group b has none.
func withCatalogue(t *testing.T, faults sim.Faults, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(t, start(t, &cloud{Provider: sim.New(sim.Config{Groups: []sim.Group{
			{ID: "a", MaxSize: 20, InitialSize: 1, BootDelay: 5 * time.Second, Catalogue: catalogueOf("x", "y", "z"), Faults: faults},
			{ID: "b", MaxSize: 10},
		}})}))
	})
}

// launchesOf reads launches such as "2 x y", which is two machines of x or else y.
func launchesOf(texts ...string) (launches []*plimsollv1.Launch) {
	for _, text := range texts {
		launches = append(launches, &plimsollv1.Launch{Count: int32(text[0] - '0'), OfferingIds: strings.Fields(text)[1:]})
	}
	return launches
}

func (f *fixture) launch(id string, target int32, launches ...string) error {
	_, err := f.scaleWith(&plimsollv1.ScaleNodeGroupRequest{GroupId: "a", TargetSize: &target, RequestId: id, Launches: launchesOf(launches...)})
	return err
}

func (f *fixture) wantPending(want ...string) {
	f.t.Helper()
	var got []string
	for _, launch := range f.group("a").GetPendingLaunches() {
		got = append(got, fmt.Sprint(launch.GetCount(), " ", strings.Join(launch.GetOfferingIds(), " ")))
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the pending launches are %q, want %q", got, want)
	}
}

func (f *fixture) wantShort(want ...string) {
	f.t.Helper()
	var got []string
	for _, shortage := range f.group("a").GetShortages() {
		if got = append(got, shortage.GetOfferingIds()...); shortage.GetFailure().GetTime() == nil {
			f.t.Errorf("%v has no time", shortage)
		}
	}
	if failure := f.group("a").GetLastGrowthFailure(); !slices.Equal(got, want) || failure != nil {
		f.t.Fatalf("%q are short and the group's failure is %v; want %q and none", got, failure, want)
	}
}

// hide keeps the instances with those offerings out of reads, but for the first.
func (f *fixture) hide(offerings ...string) {
	f.tamperWithA(func(g *cloudprovider.NodeGroup) {
		g.Instances = slices.DeleteFunc(g.Instances, func(i cloudprovider.Instance) bool { return i.ID != "a-1" && slices.Contains(offerings, i.Offering) })
	})
}

func (f *fixture) restart(intended ...Write) *fixture {
	text, err := json.Marshal(f.Handover(intended))
	var stored Handover
	if err := errors.Join(err, json.Unmarshal(text, &stored)); err != nil {
		f.t.Fatal(err)
	}
	f.stop()
	next := start(f.t, f.cloud)
	next.Inherit(stored)
	return next
}

func TestLaunchesAreChecked(t *testing.T) {
	withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		wantError(t, f.launch("", 3), wire.InvalidArgument, "which of its offerings the 2 new nodes should be")
		wantError(t, f.launch("", 3, "1 x"), wire.Conflict, "add up to 1")
		wantError(t, f.launch("", 0, "1 x"), wire.WouldRemoveInstances, "")
		wantError(t, f.launch("", 3, "1 x", "1 y nope"), wire.InvalidArgument, `launches[1].offering_ids[1]: group "a" has no offering "nope"`)
		_, err := f.scaleWith(&plimsollv1.ScaleNodeGroupRequest{GroupId: "b", TargetSize: new(int32(1)), Launches: launchesOf("1 x")})
		wantError(t, err, wire.InvalidArgument, "has no catalogue")
		f.wantWrites(0)

		wantOK(t, f.launch("", 3, "2 y"))
		wantOK(t, f.launch("", 3, "2 y"))
		wantOK(t, f.launch("", 4, "1 y"))
		f.wantTargets(4, 4)
		f.wantWrites(2)
	})
}

func TestALateRepeatOfARequestLaunchesNothing(t *testing.T) {
	withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		wantOK(t, f.launch("r1", 2, "1 y"))
		f.wantRemoved("a-1", deleted)
		wantOK(t, f.launch("r1", 2, "1 y"))
		f.wantTargets(1, 1)
		f.wantWrites(2)
	})
}

func TestLaunchesArePendingUntilTheirInstancesShow(t *testing.T) {
	withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.hide("x", "y", "z")
		wantOK(t, f.launch("r1", 4, "2 x y", "1 y x"))
		wantOK(t, f.launch("r2", 5, "1 z"))
		f.wantPending("2 x y", "1 y x", "1 z")
		f.hide("x", "z")
		pass(time.Second)
		f.wantPending("2 x y", "1 z")

		f = f.restart()
		f.wantPending("2 x y", "1 z")
		wantOK(t, f.launch("r2", 5, "1 z"))
		f.hide()
		pass(idlePause)
		f.wantPending()
		if writes := f.Handover(nil).Writes; len(writes) > 0 {
			t.Errorf("still handed over: %v", writes)
		}
		f.wantTargets(5, 5)
		f.wantWrites(2)
	})
}

func TestAnInheritedPlanIsMatchedWithWhatCameMeanwhile(t *testing.T) {
	withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		intended := Write{Group: "a", From: 1, To: 4, Certainty: Intended, Request: "r1", Launches: LaunchesOf(launchesOf("1 x", "1 y", "1 z"))}
		stored := f.Handover([]Write{intended})
		f.hide("x", "z")
		wantOK(t, f.launch("r1", 4, "1 x", "1 y", "1 z"))
		f.stop()
		f = start(t, f.cloud)
		f.Inherit(stored)
		f.wantPending("1 x", "1 z")
	})
}

func TestAnInheritedPlanThatWasNeverSentCanBeSentAfterAll(t *testing.T) {
	withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f = f.restart(Write{Group: "a", From: 1, To: 3, Certainty: Intended, Request: "r1", Launches: LaunchesOf(launchesOf("2 y"))})
		f.wantPending("2 y")
		pass(cloudprovider.DefaultReadLag + idlePause)
		f.wantPending()
		wantOK(t, f.launch("r1", 3, "2 y"))
		f.wantTargets(3, 3)
	})
}

func TestALaunchWhoseReplyIsLostIsBoughtOnce(t *testing.T) {
	withCatalogue(t, sim.Faults{LostReplies: 2, ReadLag: time.Minute}, func(t *testing.T, f *fixture) {
		wantError(t, f.launch("r1", 3, "2 y"), wire.OutcomeUnknown, "")
		f.wantPending("2 y")
		f = f.restart(Write{Group: "a", From: 1, To: 3, Certainty: Intended, Request: "r1", Launches: LaunchesOf(launchesOf("2 y"))})
		f.wantPending("2 y")
		wantError(t, f.launch("r1", 3, "2 y"), wire.OutcomeUnknown, "nothing more was written")
		pass(time.Minute)
		wantOK(t, f.launch("r1", 3, "2 y"))
		f.wantPending()
		f.wantTargets(3, 3)
		f.wantWrites(2)
	})
}

func TestAnUnansweredLaunchIsRepeatedOnce(t *testing.T) {
	lost := errors.New("connection reset")
	for name, c := range map[string]struct {
		faults  sim.Faults
		answers []error
		want    wire.Reason
		actual  int
	}{
		"it never arrived":      {answers: []error{lost, nil}, actual: 3},
		"its reply was lost":    {faults: sim.Faults{LostReplies: 1, ReadLag: time.Minute}, answers: []error{nil, nil}, actual: 3},
		"the repeat is refused": {answers: []error{lost, cloudprovider.ErrOutOfCapacity}, want: wire.OutcomeUnknown, actual: 1},
	} {
		t.Run(name, func(t *testing.T) {
			withCatalogue(t, c.faults, func(t *testing.T, f *fixture) {
				f.tamperWithWrites(func(context.Context, string) error {
					_, writes := f.calls()
					return c.answers[writes-1]
				})
				wantError(t, f.launch("r1", 3, "2 y"), c.want, "")
				f.wantTargets(3, c.actual)
				f.wantWrites(2)
			})
		})
	}
}

func TestACancellationGivesUpTheOldestLaunches(t *testing.T) {
	withCatalogue(t, sim.Faults{NeverDelivers: true}, func(t *testing.T, f *fixture) {
		wantOK(t, f.launch("r1", 3, "2 y"))
		wantOK(t, f.launch("r2", 4, "1 z"))
		pass(cloudprovider.DefaultReadLag + idlePause)
		wantOK(t, f.scale("a", 2))
		f.wantPending("1 z")
	})
}

func TestAStockOutHidesOfferingsAndNotTheGroup(t *testing.T) {
	for name, silent := range map[string]bool{"the provider names them": false, "the provider does not": true} {
		t.Run(name, func(t *testing.T) {
			withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
				if silent {
					f.tamperWithA(func(g *cloudprovider.NodeGroup) { g.Shortages = nil })
				}
				wantOK(t, errors.Join(f.SetStock("a", "y", 1), f.SetStock("a", "z", 0)))
				wantError(t, f.launch("r1", 5, "3 y", "1 x"), wire.Partial, "stock-out")
				f.wantTargets(3, 3)
				f.wantPending()
				f.wantShort("y")
				wantError(t, f.launch("r2", 5, "2 z"), wire.OutOfCapacity, "")
				f.wantShort("y", "z")
				wantOK(t, f.launch("r3", 5, "2 x"))
				f.wantTargets(5, 5)
			})
		})
	}
}

func TestAQuotaWithNoScopeCountsAgainstTheGroup(t *testing.T) {
	withCatalogue(t, sim.Faults{Quota: true}, func(t *testing.T, f *fixture) {
		wantError(t, f.launch("r1", 2, "1 y"), wire.Quota, "")
		if got := f.group("a"); got.GetLastGrowthFailure().GetKind() != plimsollv1.FailureKind_FAILURE_KIND_QUOTA || len(got.GetShortages()) > 0 {
			t.Errorf("got %v", got)
		}
	})
}

func TestOfferingsKeepTheirIdentityWhileTheyAreTheSame(t *testing.T) {
	for _, versioned := range []bool{true, false} {
		withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
			if !versioned {
				f.tamperWithA(func(g *cloudprovider.NodeGroup) {
					g.Catalogue = &cloudprovider.Catalogue{Offerings: slices.Clone(g.Catalogue.Offerings)}
				})
			}
			first := f.group("a")
			pass(time.Minute)
			if f.group("a") != first {
				t.Error("reads that brought no news made a new message")
			}
			wantOK(t, f.launch("", 2, "1 y"))
			pass(time.Minute)
			if &f.group("a").GetOfferings()[0] != &first.GetOfferings()[0] {
				t.Error("the offerings were encoded again")
			}
			wantOK(t, f.SetCatalogue("a", catalogueOf("x", "w")))
			pass(time.Minute)
			if got := f.group("a"); len(got.GetOfferings()) != 2 || got.GetCatalogueVersion() == first.GetCatalogueVersion() {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestABadOfferingIsLeftOutAndReported(t *testing.T) {
	type template = cloudprovider.NodeTemplate
	for words, bad := range map[string]cloudprovider.Offering{
		`[1] "y": id: 2 offerings have it`:       {ID: "y"},
		`[3] "": id: an ID must be`:              {},
		`"w": hourly_price: NaN`:                 {ID: "w", HourlyPrice: new(math.NaN())},
		`"w": reserved: -1`:                      {ID: "w", Reserved: new(-1)},
		`"w": template.allocatable["memory"]`:    {ID: "w", Template: &template{Allocatable: map[string]string{"memory": "4 GB"}}},
		`"w": template.labels["zone"]: a valid `: {ID: "w", Template: &template{Labels: map[string]string{"zone": "two words"}}},
	} {
		withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
			wantOK(t, f.SetCatalogue("a", cloudprovider.NewCatalogue(append(catalogueOf("x", "y", "z").Offerings, bad))))
			pass(idlePause)
			f.wantShort(leftOutID)
			if got := f.group("a").GetShortages()[0].GetFailure().GetMessage(); !strings.Contains(got, words) {
				t.Errorf("got %q, want %q", got, words)
			}
			wantError(t, f.launch("", 2, "1 "+bad.ID+" w"), wire.InvalidArgument, "has no offering")
			wantOK(t, f.launch("", 2, "1 z"))
		})
	}
}

func TestAWrapperThatHidesLaunchIsReported(t *testing.T) {
	withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f = startWith(t, f.cloud, struct{ cloudprovider.Provider }{f.cloud})
		wantError(t, f.launch("", 2, "1 x"), wire.GroupUnreadable, "has no Launch method")
		wantOK(t, f.scale("b", 1))
	})
}

// freeze has reads answer from a cache that was filled now.
func (f *fixture) freeze(change func(*cloudprovider.NodeGroup)) {
	cached, at := f.Actual()[0], time.Now()
	change(&cached)
	f.tamperWithA(func(g *cloudprovider.NodeGroup) { *g = cached; g.Read = at })
}

func TestAListOlderThanAWriteRulesNothingOut(t *testing.T) {
	withCatalogue(t, sim.Faults{LostReplies: 2}, func(t *testing.T, f *fixture) {
		f.freeze(func(*cloudprovider.NodeGroup) {})
		pass(time.Second)
		wantError(t, f.launch("r1", 3, "2 y"), wire.OutcomeUnknown, "")
		pass(3 * cloudprovider.DefaultReadLag)
		f.wantTargets(3, 3)
		f.wantPending("2 y")
		pass(oldestRead)
		wantError(t, f.scale("a", 1), wire.GroupUnreadable, "last asked its cloud")
	})
}

func TestATargetIsNotLoweredOnAnOldList(t *testing.T) {
	withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		wantOK(t, f.launch("r1", 3, "2 y"))
		f.freeze(func(g *cloudprovider.NodeGroup) { g.Instances = g.Instances[:1] })
		pass(3 * cloudprovider.DefaultReadLag)
		wantError(t, f.scale("a", 1), wire.WouldRemoveInstances, "does not list yet")
	})
}

func TestOneCachedListConfirmsNoAbsence(t *testing.T) {
	withWriter(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.freeze(func(g *cloudprovider.NodeGroup) { g.Instances = g.Instances[:3] })
		pass(3 * someVanishedWait)
		if got := f.group("a"); len(got.GetInstances()) != 4 || got.GetHold() == nil {
			t.Errorf("got %v", got)
		}
	})
}

func TestPartOfALaunchIsWaitedForUntilTheCacheShowsIt(t *testing.T) {
	withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		f.freeze(func(*cloudprovider.NodeGroup) {})
		pass(time.Second)
		time.AfterFunc(20*time.Second, func() { f.hide() })
		wantOK(t, f.SetStock("a", "y", 1))
		wantError(t, f.launch("r1", 4, "3 y"), wire.Partial, "")
		f.wantTargets(2, 2)
		f.wantPending()
	})
}

func TestARequestIDIsKeptUntilTheCloudHasAnswered(t *testing.T) {
	withCatalogue(t, sim.Faults{}, func(t *testing.T, f *fixture) {
		idFor := func(launch string) string {
			return f.RequestID(&plimsollv1.Resize{GroupId: "a", FromSize: 1, ExpectedRevision: f.group("a").GetRevision(), Launches: launchesOf(launch)})
		}
		first := idFor("2 y")
		if idFor("2 y") != first || idFor("2 z") == first {
			t.Fatal("the ID does not follow the launches")
		}
		f.tamperWithWrites(func(context.Context, string) error { return errors.New("connection reset") })
		wantError(t, f.launch(first, 3, "2 y"), wire.OutcomeUnknown, "")
		f = f.restart()
		pass(cloudprovider.DefaultReadLag + idlePause)
		if idFor("2 y") != first || idFor("2 z") == first {
			t.Fatal("the ID did not outlast a restart and the wait")
		}
		f.tamperWithWrites(func(context.Context, string) error { return cloudprovider.ErrOutOfCapacity })
		wantError(t, f.launch(first, 3, "2 y"), wire.OutOfCapacity, "")
		second := idFor("2 y")
		wantError(t, f.launch(second, 3, "2 y"), wire.OutOfCapacity, "")
		if second == first || idFor("2 y") == second {
			t.Error("an ID that was refused is used again")
		}
	})
}
