package server_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

func TestNothingIsPlannedBeforeTheSnapshotEnds(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		c := b.greet(hello(1))
		c.change(fullCluster(2))
		c.idle(20 * time.Second)
		wantError(t, errorOf(b.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{})), wire.NoSnapshot, "")
		if plans := c.received(); len(plans) > 0 {
			t.Fatalf("got %v", plans)
		}
		c.endSnapshot()
		c.wantOrder(4)
		if plan := c.received()[0]; plan.GetId() != 1 || plan.GetSeenSequence() != c.sequence || plan.GetValidFor() == nil {
			t.Errorf("got %v", plan)
		}
		must(t, b.scale(4, c.plan().GetSessionToken()))
		c.wantOrder(0)
	})
}

func TestABurstIsPlannedOnceButAnEndlessOneIsNotAwaited(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		c := b.join(hello(1), 0)
		before := len(c.received())
		for i := range 5 {
			c.change(pendingPod(i))
			pass(10 * time.Millisecond)
		}
		pass(30 * time.Millisecond)
		if c.wantOrder(7); len(c.received()) != before+1 {
			t.Errorf("got %v", c.received()[before:])
		}
		must(t, b.scale(7, c.plan().GetSessionToken()))
		for range 21 {
			c.change(pendingPod(5))
			pass(10 * time.Millisecond)
		}
		c.wantOrder(8)
	})
}

// A plan that saw only some of the last one's orders could buy the rest again from other groups.
func TestNoPlanFollowsWhileAnOrderOfTheLastIsOutstanding(t *testing.T) {
	for name, end := range map[string]func(*backend, *controller){
		"it is made": func(b *backend, c *controller) { must(b.t, b.scale(3, c.plan().GetSessionToken())) },
		"it fails": func(_ *backend, c *controller) {
			failure := &plimsollv1.Outcome{Action: plimsollv1.Action_ACTION_RESIZE, Result: plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED, GroupId: "general"}
			c.send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Outcome{Outcome: failure}})
		},
		"it is ignored": func(*backend, *controller) { pass(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				general, other := sim.DefaultGroups()[0], sim.DefaultGroups()[0]
				general.MaxSize, other.ID, other.MinSize, other.InitialSize, other.MaxSize = 3, "other", 0, 0, 1
				b := serveInsecure(t, sim.New(sim.Config{Groups: []sim.Group{general, other}}))
				c := b.join(hello(1), 2)
				c.wantOrder(3 + 1)
				before := len(c.received())
				must(t, errorOf(b.ScaleNodeGroup(t.Context(), &plimsollv1.ScaleNodeGroupRequest{GroupId: "other", TargetSize: new(int32(1))})))
				c.change(pendingPod(2))
				pass(2 * time.Second)
				_ = b.remove("general-1", plimsollv1.DrainCheck_DRAIN_CHECK_UNSPECIFIED) // Its check makes a plan, which must not be sent.
				if early := c.received()[before:]; len(early) > 0 {
					t.Errorf("got %v", early)
				}
				if end(b, c); len(c.received()) == before {
					t.Error("no plan has followed")
				}
			})
		})
	}
}

func TestAClusterThatIsNeverQuietStillShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serveInsecure(t, newCloud(sim.Faults{}), server.WithUnneededAfter(time.Second))
		c := b.join(hello(1), 0)
		c.change(&plimsollv1.ClusterChanges{RemovedPods: []string{"default/two"}})
		for range 300 {
			c.change(&plimsollv1.ClusterChanges{Pods: []*plimsollv1.Pod{pod("one", "general-1")}})
			pass(10 * time.Millisecond)
		}
		if removals := c.plan().GetRemovals(); len(removals) != 1 || removals[0].GetStage() != plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN {
			t.Errorf("got %v", c.plan())
		}
	})
}

func TestAnUnchangedPlanIsOnlyRenewedAndOnlyWhileTheControllerSpeaks(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		c := b.join(hello(1), 0)
		c.idle(5 * time.Second)
		settled := len(c.received())
		c.idle(time.Minute)
		renewals := c.received()[settled:]
		if len(renewals) != 6 || renewals[0].GetNote() != nil || c.received()[0].GetNote() == nil {
			t.Errorf("got %v", c.received())
		}
		pass(31 * time.Second)
		stale := len(c.received())
		b.wantWarnings("CONTROLLER_AWAY")
		pass(30 * time.Second)
		wantError(t, c.failure(), wire.SilentStream, "")
		if age := b.report().GetAge().AsDuration(); len(c.received()) != stale || age != 61*time.Second {
			t.Errorf("%d plans after going stale; age %s", len(c.received())-stale, age)
		}
	})
}

func TestAFailedActionGetsANewPlanSoonButNotInALoop(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		c := b.join(hello(1), 0)
		before := len(c.received())
		c.send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Outcome{Outcome: &plimsollv1.Outcome{Result: plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED}}})
		atOnce := len(c.received()) - before
		pass(time.Second)
		if soon := len(c.received()) - before; atOnce != 0 || soon != 1 {
			t.Errorf("%d plans at once and %d after a second", atOnce, soon)
		}
	})
}

func TestASlowReaderGetsTheLatestPlanAndHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The group's long name makes each plan large enough to fill the stream's window.
		group := sim.DefaultGroups()[0]
		group.ID, group.MaxSize, group.InitialSize = strings.Repeat("g", 1000), 1000, 0
		b := serveInsecure(t, sim.New(sim.Config{Groups: []sim.Group{group}}))
		c := dial(t, b.Client)
		c.greet(hello(1))
		c.change(&plimsollv1.ClusterChanges{PodClasses: fullCluster(0).GetPodClasses()})
		c.endSnapshot()
		const pods = 200
		for i := range pods {
			c.change(pendingPod(i))
			pass(50 * time.Millisecond)
		}
		if resizes := b.report().GetPlan().GetResizes(); len(resizes) != 1 || resizes[0].GetTargetSize() != pods {
			t.Errorf("planning fell behind: %v", resizes)
		}
		go c.listen()
		if c.wantOrder(pods); len(c.received()) >= pods || !strings.Contains(c.plan().GetNote().GetJson(), fmt.Sprintf(`"to":%d`, pods)) {
			t.Errorf("%d plans were kept, and the last has note %v", len(c.received()), c.plan().GetNote())
		}
	})
}

func TestANewStreamFencesTheOldOneUnlessThatHasAHigherEpoch(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		first := b.join(hello(5), 0)
		wantError(t, b.greet(hello(4)).failure(), wire.Fenced, "epoch 5")
		must(t, first.failure())

		second := b.join(hello(5), 0)
		wantError(t, first.failure(), wire.Fenced, "")
		wantError(t, b.scale(3, first.plan().GetSessionToken()), wire.Fenced, "session_token")
		_, err := b.DeleteNode(t.Context(), &plimsollv1.DeleteNodeRequest{
			GroupId: "general", InstanceId: "general-1", DrainCheck: plimsollv1.DrainCheck_DRAIN_CHECK_FORCE, SessionToken: first.plan().GetSessionToken(),
		})
		wantError(t, err, wire.Fenced, "session_token")
		must(t, b.scale(3, second.plan().GetSessionToken()))

		second.cut()
		synctest.Wait()
		wantError(t, b.scale(4, second.plan().GetSessionToken()), wire.Fenced, "")
		must(t, b.join(hello(1), 0).failure())
	})
}

func TestADryRunNeitherDisplacesNorMutates(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		early := b.join(dryHello("theirs"), 1)
		b.wantWarnings("CONTROLLER_IN_DRY_RUN")
		live := b.join(hello(1), 0)
		wantError(t, early.failure(), wire.WrongCluster, "")

		dry := b.join(dryHello("ours"), 3)
		dry.wantOrder(5)
		must(t, live.failure())
		wantError(t, b.scale(5, dry.plan().GetSessionToken()), wire.Fenced, "dry run")
		if plan := b.report().GetPlan(); len(plan.GetResizes()) > 0 || plan.GetSessionToken() != "" || plan.GetNote() != nil || dry.plan().GetNote() != nil {
			t.Errorf("want the live plan without its token and note, got %v", plan)
		}
		for range 3 {
			must(t, b.greet(dryHello("ours")).failure())
		}
		wantError(t, b.greet(dryHello("ours")).failure(), wire.LimitExceeded, "4 dry runs")
	})
}

func TestABackendKeepsToItsFirstCluster(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		b.greet(hello(1)).cut()
		wantError(t, b.greet(&plimsollv1.Hello{ClusterUid: "theirs", Epoch: 9}).failure(), wire.WrongCluster, `"ours", not "theirs"`)
	})
}

func TestBadStreamsEndWithTheFieldNamed(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		for words, misbehave := range map[string]func(*controller){
			"hello: a stream must start": func(c *controller) { c.heartbeat() },
			"hello.cluster_uid":          func(c *controller) { c.greet(&plimsollv1.Hello{}) },
			"hello.max_drains":           func(c *controller) { c.greet(&plimsollv1.Hello{ClusterUid: "ours", MaxDrains: "many"}) },
			"hello: a stream has only":   func(c *controller) { c.greet(hello(1)); c.greet(hello(1)) },
			"message":                    func(c *controller) { c.greet(hello(1)); c.send(&plimsollv1.SyncRequest{}) },
			"snapshot_end":               func(c *controller) { c.greet(hello(1)); c.endSnapshot(); c.endSnapshot() },
			"changes.pods":               func(c *controller) { c.greet(hello(1)); c.change(pendingPod(1)) },
		} {
			c := dial(t, b.Client)
			go c.listen()
			misbehave(c)
			wantError(t, c.failure(), wire.InvalidArgument, words)
		}
		mute := dial(t, b.Client)
		go mute.listen()
		pass(10 * time.Second)
		wantError(t, mute.failure(), wire.SilentStream, "hello")
	})
}

func TestAClientThatClosesItsSideStillGetsItsPlan(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		c := b.join(hello(1), 0)
		c.change(pendingPod(1))
		must(t, c.stream.CloseSend())
		if c.wantOrder(3); !errors.Is(c.failure(), io.EOF) {
			t.Errorf("got %v", c.failure())
		}
	})
}

func TestDeletionNeedsAWholeFreshLiveSnapshotThatShowsTheNodeDrained(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, cloud *sim.Provider) {
		drained := fullCluster(0)
		drained.Pods = drained.Pods[:1]
		drained.Nodes[1].Unschedulable = true
		drained.Nodes[1].Drain = &plimsollv1.Drain{GroupId: "general", InstanceId: "general-2", Phase: plimsollv1.DrainPhase_DRAIN_PHASE_DRAINED}
		remove := func() error { return b.remove("general-2", plimsollv1.DrainCheck_DRAIN_CHECK_UNSPECIFIED) }

		dry := b.greet(dryHello("ours"))
		dry.change(drained)
		dry.endSnapshot()
		wantError(t, remove(), wire.NotDrained, "no controller is connected")

		c := b.greet(hello(1))
		c.change(drained)
		wantError(t, remove(), wire.NotDrained, "not sent the whole cluster")
		c.endSnapshot()
		pass(30 * time.Second)
		wantError(t, remove(), wire.NotDrained, "silent for 30s")

		c.change(&plimsollv1.ClusterChanges{Pods: []*plimsollv1.Pod{pod("late", "general-2")}})
		wantError(t, remove(), wire.NotDrained, "late")
		c.change(&plimsollv1.ClusterChanges{RemovedPods: []string{"default/late"}})
		must(t, remove())

		c.cut()
		synctest.Wait()
		must(t, remove())
		wantError(t, b.remove("general-1", plimsollv1.DrainCheck_DRAIN_CHECK_FORCE), wire.BelowMinimum, "")
		if target := cloud.Actual()[0].TargetSize; target != 1 {
			t.Errorf("the target is %d", target)
		}
	})
}

func TestARestartedBackendDoesNotBuyAgainWhileReadsLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := newCloud(sim.Faults{ReadLag: 5 * time.Second})
		first := serveInsecure(t, cloud)
		stored := first.join(hello(1), 2).received()[0].GetNote()
		must(t, first.scale(4, ""))
		first.stop()

		c := serveInsecure(t, cloud).join(&plimsollv1.Hello{ClusterUid: "ours", Note: stored}, 2)
		for range 20 {
			c.wantOrder(0)
			c.idle(time.Second)
		}
	})
}

func TestWhatIsAmissWithTheControllerIsAWarning(t *testing.T) {
	withBackend(t, func(_ *testing.T, b *backend, _ *sim.Provider) {
		for _, note := range []*plimsollv1.Note{{Version: 2, Json: "{}"}, {Version: 1, Json: "{"}, {Version: 1, Json: `{"learned": 7}`}} {
			c := b.join(&plimsollv1.Hello{ClusterUid: "ours", Note: note}, 1)
			c.wantOrder(3)
			b.wantWarnings("NOTE_IGNORED")
		}
		c := b.join(&plimsollv1.Hello{ClusterUid: "ours", ControllerVersion: "v99.0.0"}, 0)
		c.heartbeat(&plimsollv1.Reason{Code: "ITS_OWN"})
		b.wantWarnings("ITS_OWN", "VERSION_SKEW")
		c.heartbeat()
		b.wantWarnings("VERSION_SKEW")
	})
}

func TestASavedSnapshotGivesTheLivePlanWithoutServing(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		b.join(hello(1), 3)
		wantError(t, errorOf(b.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Node{Node: "absent"}})), wire.SubjectNotFound, "absent")
		live, err := b.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_SNAPSHOT})
		must(t, err)
		offline, err := server.New(newCloud(sim.Faults{}), server.WithInsecure())
		must(t, err)

		again, err := offline.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{Snapshot: live.GetSnapshot()})
		if resizes := again.GetPlan().GetResizes(); len(resizes) != 1 || !proto.Equal(resizes[0], live.GetPlan().GetResizes()[0]) {
			t.Errorf("got %v, %v; want %v", again.GetPlan(), err, live.GetPlan())
		}
		ownGroups, err := offline.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{Snapshot: &plimsollv1.Snapshot{Cluster: fullCluster(1)}})
		if resizes := ownGroups.GetPlan().GetResizes(); len(resizes) != 1 || resizes[0].GetTargetSize() != 3 {
			t.Errorf("got %v, %v", ownGroups.GetPlan(), err)
		}
	})
}

func TestWhatWasLearnedSurvivesARestart(t *testing.T) {
	withBackend(t, func(t *testing.T, first *backend, cloud *sim.Provider) {
		roomy := fullCluster(0)
		for _, n := range roomy.Nodes {
			n.Allocatable["cpu"] = "8"
		}
		c := first.greet(hello(1))
		c.change(roomy)
		c.endSnapshot()

		restarted := serveInsecure(t, cloud)
		restarted.greet(&plimsollv1.Hello{ClusterUid: "ours", Note: c.received()[0].GetNote()}).endSnapshot()
		if room := restarted.report().GetReport().GetGroups()[0].GetNewNodeRoom(); room["cpu"] != "8" {
			t.Errorf("a new node has %v", room)
		}
	})
}
