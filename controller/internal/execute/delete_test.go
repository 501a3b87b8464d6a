package execute

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestOnlyWhatWasDrainedIsDeleted(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.remove(time.Minute, removal(stageDelete, "n2"))
		r.wantHistory("vetoed n2 DELETION_WITHOUT_DRAIN")
		r.drained()
		swapped := removal(stageDelete, "n1")
		swapped.InstanceId = "i-n2"
		r.remove(time.Minute, swapped)
		r.wantHistory("vetoed n1 DELETION_WITHOUT_DRAIN")
		r.wantPhase("n1", "")
	})
}

func TestPodsAreCheckedAgainBeforeTheDeletion(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.drained()
		r.bind("db", "n1", annotated(drainrule.SafeToEvict, "false"))
		r.remove(time.Minute, removal(stageDelete, "n1"))
		r.wantHistory("vetoed n1 POD_NOT_EVICTABLE")
		r.wantPhase("n1", "")
	})
	simulate(t, 1, func(r *rig) {
		r.drained()
		r.bind("late", "n1")
		r.remove(time.Minute, removal(stageDelete, "n1"))
		r.wantHistory("evict late", "done n1", "delete i-n1 token", "done n1")
	})
}

func TestOnlyADefiniteRefusalGivesTheNodeBack(t *testing.T) {
	for name, c := range map[string]struct {
		answer error
		want   drainrecord.Phase
	}{
		"refused":      {wire.Errorf(wire.BelowMinimum, "no"), ""},
		"throttled":    {wire.Errorf(wire.Throttled, "later"), drainrecord.Drained},
		"unknown":      {wire.Errorf(wire.OutcomeUnknown, "maybe"), drainrecord.Deleting},
		"timed out":    {status.Error(codes.DeadlineExceeded, "maybe"), drainrecord.Deleting},
		"server fault": {status.Error(codes.Internal, "maybe"), drainrecord.Deleting},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(r *rig) {
				r.drained()
				r.answer("delete", c.answer)
				r.remove(0, removal(stageDelete, "n1"))
				r.wantPhase("n1", c.want)
				r.takeHistory()
				if r.pass(time.Minute); c.want != "" {
					r.wantHistory("delete i-n1 token", "done n1")
				}
			})
		})
	}
}

func TestARefusalRightAfterALostAnswerIsNotTrusted(t *testing.T) {
	for _, restart := range []bool{false, true} {
		simulate(t, 1, func(r *rig) {
			r.drained()
			r.answer("delete", append([]error{wire.Errorf(wire.OutcomeUnknown, "maybe")}, slices.Repeat([]error{wire.Errorf(wire.BelowMinimum, "no")}, 99)...)...)
			r.remove(0, removal(stageDelete, "n1"))
			if restart {
				r.restart()
			}
			r.remove(50*time.Second, removal(stageDelete, "n1"))
			r.wantPhase("n1", drainrecord.Deleting)
			r.pass(2 * time.Minute)
			r.wantPhase("n1", "")
		})
	}
}

func TestANodeThatMayBeGoingGetsItsTaintBack(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.drained()
		r.answer("delete", wire.Errorf(wire.OutcomeUnknown, "maybe"))
		r.remove(0, removal(stageDelete, "n1"))
		r.editNode("n1", func(n *corev1.Node) { n.Spec.Taints = nil })
		r.pass(time.Minute)
		r.wantHistory("delete i-n1 token", "failed n1 DELETION_UNCONFIRMED", "delete i-n1 token", "done n1")
		r.wantPhase("n1", drainrecord.Deleting)
	})
}

func TestAPodThatLandsAfterALostAnswerStrandsNoNode(t *testing.T) {
	lost := func(r *rig) {
		r.drained()
		r.answer("delete", wire.Errorf(wire.OutcomeUnknown, "maybe"))
		r.remove(0, removal(stageDelete, "n1"))
		r.takeHistory()
	}
	simulate(t, 1, func(r *rig) {
		lost(r)
		r.bind("late", "n1")
		r.pass(time.Minute)
		r.wantHistory("evict late", "done n1", "delete i-n1 token", "done n1")
	})
	simulate(t, 1, func(r *rig) {
		lost(r)
		r.answer("probe", slices.Repeat([]error{wire.Errorf(wire.NotDrained, "no")}, 99)...)
		r.bind("db", "n1", annotated(drainrule.SafeToEvict, "false"))
		r.pass(50 * time.Second)
		r.wantPhase("n1", drainrecord.Deleting)
		r.pass(2 * time.Minute)
		r.wantPhase("n1", "")
		if slices.Contains(r.takeHistory(), "delete i-n1 token") {
			t.Error("the instance was deleted under its pod")
		}
	})
}

func TestANodeMarkedToStayAfterALostAnswerIsGivenBack(t *testing.T) {
	afterALostAnswer := func(test func(*rig)) {
		simulate(t, 2, func(r *rig) {
			r.drained()
			r.answer("delete", wire.Errorf(wire.OutcomeUnknown, "maybe"))
			r.answer("probe", slices.Repeat([]error{wire.Errorf(wire.NotDrained, "no")}, 99)...)
			r.remove(0, removal(stageDelete, "n1"))
			r.takeHistory()
			r.editNode("n1", func(n *corev1.Node) { n.Annotations[drainrule.ScaleDownDisabled] = "true" })
			test(r)
		})
	}
	afterALostAnswer(func(r *rig) {
		r.pass(50 * time.Second)
		r.wantPhase("n1", drainrecord.Deleting)
		r.pass(2 * time.Minute)
		r.wantPhase("n1", "")
		if slices.Contains(r.takeHistory(), "delete i-n1 token") {
			t.Error("the instance was deleted against its node's mark")
		}
	})
	// A refusal for another instance says nothing about this node's.
	afterALostAnswer(func(r *rig) {
		swapped := removal(stageDelete, "n1")
		swapped.InstanceId = "i-n2"
		r.remove(3*time.Minute, swapped)
		r.wantHistory("vetoed n1 DELETION_WITHOUT_DRAIN")
		r.wantPhase("n1", drainrecord.Deleting)
	})
}

func TestADeletionCanBeDelayedForTwoMinutes(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.drained()
		r.editNode("n1", func(n *corev1.Node) { n.Annotations[drainrule.DelayDeletionPrefix+"balancer"] = "busy" })
		r.remove(119*time.Second, removal(stageDelete, "n1"))
		r.wantHistory()
		r.pass(2 * time.Second)
		r.wantHistory("delete i-n1 token", "done n1")
	})
}

func TestAnInstanceThatHasANodeIsNotDeletedAsUnregistered(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		for _, id := range []string{"cloud://zone/i-n1", "CLOUD://Zone/i-n1", "i-n1", "n1"} {
			r.remove(time.Second, &plimsollv1.Removal{GroupId: "g", InstanceId: id, Stage: stageDelete})
			r.wantHistory("vetoed g INSTANCE_HAS_NODE")
		}
		r.remove(time.Minute, &plimsollv1.Removal{GroupId: "g", InstanceId: "i-n2", Stage: stageDelete})
		r.wantHistory("delete i-n2 token", "done g")
	})
}

func TestAnInstancesNumberIsANodesOnlyWithinItsOwnSet(t *testing.T) {
	const sets = "azure:///subscriptions/s/resourceGroups/r/providers/Microsoft.Compute/virtualMachineScaleSets/"
	for _, c := range []struct {
		node, instance, providerID string
		same                       bool
	}{
		{sets + "other/virtualMachines/0", "0", "", false},
		{sets + "other/virtualMachines/0", "0", sets + "g/virtualMachines/0", false},
		{sets + "other/virtualMachines/0", sets + "g/virtualMachines/0", "", false},
		{sets + "g/virtualMachines/10", "0", "", false},
		{sets + "G/virtualMachines/0", "0", "", true},
		{sets + "named-otherwise/virtualMachines/0", "0", sets + "Named-Otherwise/virtualMachines/0", true},
		{"hcloud://4711", "4711", "", true},
		{"hcloud://4711", "4711", "hetzner://4711", true},
		{"cloud://project/region/zone/81234567", "81234567", "", true},
		{"proxmox://region/100", "100", "", true},
		{"cloud://a/1", "1", "cloud://g/1", false},
		{"aws:///zone-a/i-1", "i-1", "aws:///zone-b/i-1", true},
		{"", "0", "", false},
	} {
		simulate(t, 1, func(r *rig) {
			r.editNode("n1", func(n *corev1.Node) { n.Spec.ProviderID = c.node })
			r.remove(time.Second, &plimsollv1.Removal{GroupId: "g", InstanceId: c.instance, ProviderId: c.providerID, Stage: stageDelete})
			if got := r.takeHistory(); slices.Contains(got, "vetoed g INSTANCE_HAS_NODE") != c.same || slices.Contains(got, "done g") == c.same {
				t.Errorf("%+v: got %q", c, got)
			}
		})
	}
}

func TestANodeThatStillWorksIsNotDeletedAsGone(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("web", "n1")
		r.remove(time.Second, removal(stageDrain, "n1"))
		r.offer(time.Minute, &plimsollv1.Plan{GoneNodes: []string{"n1"}})
		r.wantPhase("n1", drainrecord.Evicting)
		r.editNode("n1", func(n *corev1.Node) { n.Status.Conditions = nil })
		if r.pass(2 * time.Minute); len(r.allNodes()) != 0 {
			t.Error("the Node of a dead instance stays")
		}
	})
}

func TestReleaseLeavesOnlyWhatIsBeingDeleted(t *testing.T) {
	simulate(t, 4, func(r *rig) {
		r.drained()
		r.remove(time.Second, removal(stageDelete, "n1"), removal(stageDrain, "n2"), removal(stageWait, "n3"))
		r.stop()
		for _, dryRun := range []bool{true, false} {
			r.wantPhase("n3", drainrecord.Waiting)
			released, deleting, err := Release(r.t.Context(), r.cluster, dryRun)
			if err != nil || !slices.Equal(released, []string{"n2", "n3"}) || !slices.Equal(deleting, []string{"n1"}) {
				t.Fatalf("released %v, left %v: %v", released, deleting, err)
			}
		}
		r.wantPhase("n2", "")
		r.wantPhase("n3", "")
	})
}
