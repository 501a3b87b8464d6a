package execute

import (
	"context"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func (r *rig) AttachedTo(_ context.Context, node string) (volumes []string, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for volume, on := range r.attached {
		if on == node {
			volumes = append(volumes, volume)
		}
	}
	return volumes, nil
}

func (*rig) BoundTo(_ context.Context, claim types.NamespacedName) (string, error) {
	return claim.Name, nil
}

// attach moves a volume to a node, or to none.
func (r *rig) attach(volume, node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attached[volume] = node
}

// unmountAll lets the objects of finished pods go.
func (r *rig) unmountAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pod := range r.pods {
		pod.Finalizers = nil
	}
}

func slowToUnmount(pod *corev1.Pod) { pod.Finalizers = []string{"unmount"} }

func deleted(graceEndsIn time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: time.Now().Add(graceEndsIn)} }
}

func claiming(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	}
}

func balanced(node string, wait time.Duration) *plimsollv1.Removal {
	r := removal(stageDrain, node)
	r.LoadBalancerWait = durationpb.New(wait)
	return r
}

func TestDaemonsGoOnlyAfterPodObjectsAndVolumes(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.bind("db", "n1", claiming("data"), slowToUnmount)
		r.bind("csi", "n1", owned("DAEMON_SET"))
		r.attach("elsewhere", "n2")
		r.remove(2*time.Minute, removal(stageDrain, "n1"))
		r.wantHistory("evict db")
		r.attach("data", "n1")
		r.unmountAll()
		r.pass(2 * time.Minute)
		r.wantHistory()
		r.attach("data", "")
		r.pass(15 * time.Second)
		r.wantHistory("evict csi", "done n1")
	})
}

func TestStorageIsWaitedForUntilTheDrainTimeout(t *testing.T) {
	for name, hold := range map[string]func(*rig){
		"pod object": func(r *rig) { r.bind("db", "n1", deleted(0), slowToUnmount) },
		"attachment": func(r *rig) { r.attach("data", "n1") },
		"volume in use": func(r *rig) {
			r.editNode("n1", func(n *corev1.Node) { n.Status.VolumesInUse = []corev1.UniqueVolumeName{"iscsi"} })
		},
		"volume attached": func(r *rig) {
			r.editNode("n1", func(n *corev1.Node) { n.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "iscsi"}} })
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(r *rig) {
				hold(r)
				r.remove(5*time.Minute, removal(stageDrain, "n1"))
				r.wantPhase("n1", drainrecord.Evicting)
				r.pass(10 * time.Second)
				r.wantHistory("done n1")
			})
		})
	}
}

func TestPodsThatEndedLongAgoHoldNothingUp(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("held", "n1", deleted(-time.Hour), slowToUnmount)
		r.bind("completed", "n1", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
		r.drained()
	})
}

func TestADaemonsOwnVolumeIsReleasedBeforeTheDriverGoes(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.bind("csi", "n1", owned("DAEMON_SET"))
		r.bind("cache", "n1", owned("DAEMON_SET"), claiming("own"))
		r.bind("web", "n1")
		r.attach("own", "n1")
		r.remove(time.Minute, removal(stageDrain, "n1"))
		r.wantHistory("evict web", "evict cache")
		r.attach("own", "")
		r.pass(15 * time.Second)
		r.wantHistory("evict csi", "done n1")
	})
}

func TestTheVolumeOfADaemonThatStaysGoesWithTheNode(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("cache", "n1", owned("DAEMON_SET"), claiming("own"))
		r.attach("own", "n1")
		r.editNode("n1", func(n *corev1.Node) { n.Status.VolumesInUse = []corev1.UniqueVolumeName{"own"} })
		r.drained()
	})
}

func TestADeadNodeWaitsForNeitherVolumesNorLoadBalancers(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.attach("data", "n1")
		r.editNode("n1", func(n *corev1.Node) { n.Status.Conditions = nil })
		r.remove(3*time.Second, balanced("n1", time.Minute))
		r.wantHistory("done n1")
	})
}

func TestANodeThatWaitsForItsVolumesLetsTheNextDrainStart(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.bind("db", "n1")
		r.bind("web", "n2")
		r.attach("data", "n1")
		r.remove(10*time.Second, removal(stageDrain, "n1"))
		r.remove(10*time.Second, removal(stageDrain, "n1"), removal(stageDrain, "n2"))
		r.wantHistory("evict db", "evict web", "done n2")
	}, func(o *Options) { o.MaxDrains = amount.Amount{Value: 1} })
}

func TestLoadBalancersGetTheirTimeBeforeDaemonsAndTheMachineGo(t *testing.T) {
	unstated := removal(stageDrain, "n1")
	unstated.LoadBalancerWait = nil
	for wait, drain := range map[time.Duration]*plimsollv1.Removal{30 * time.Second: unstated, 10 * time.Minute: balanced("n1", 10*time.Minute)} {
		simulate(t, 1, func(r *rig) {
			r.bind("web", "n1")
			r.bind("proxy", "n1", owned("DAEMON_SET"))
			r.remove(0, drain)
			if !drainrecord.OwnsLabel(r.node("n1")) {
				t.Error("the label did not come with the taint")
			}
			r.pass(wait - time.Millisecond)
			r.wantHistory("evict web")
			r.pass(11 * time.Second)
			r.wantHistory("evict proxy", "done n1")
		})
	}
}

func TestARestartNeitherSkipsNorRepeatsTheLoadBalancersWait(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.remove(40*time.Second, balanced("n1", time.Minute))
		r.restart()
		r.remove(19*time.Second, balanced("n1", time.Minute))
		r.wantHistory()
		r.pass(7 * time.Second)
		r.wantHistory("done n1")
	})
}

func TestADrainRecordedWithoutTheLabelGetsItAndTheWholeWait(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.stop()
		r.editNode("n1", func(n *corev1.Node) {
			drainrecord.Write(n, drainrecord.Record{Phase: drainrecord.Evicting, Group: "g", Instance: "i-n1", Started: time.Now().Add(-time.Hour)})
		})
		r.restart()
		r.remove(59*time.Second, balanced("n1", time.Minute))
		if r.wantHistory(); !drainrecord.OwnsLabel(r.node("n1")) {
			t.Error("the node is not excluded")
		}
		r.pass(7 * time.Second)
		r.wantHistory("done n1")
	})
}

func TestOnlyTheControllersOwnLabelGoesWhenARemovalIsCalledOff(t *testing.T) {
	const key = corev1.LabelNodeExcludeBalancers
	byUser := func(n *corev1.Node) { metav1.SetMetaDataLabel(&n.ObjectMeta, key, "true") }
	simulate(t, 3, func(r *rig) {
		r.editNode("n2", byUser)
		r.remove(10*time.Second, balanced("n1", time.Minute), balanced("n2", time.Minute), balanced("n3", time.Minute))
		r.editNode("n3", byUser)
		r.remove(10 * time.Second)
		for name, want := range map[string]string{"n1": "", "n2": "true", "n3": "true"} {
			r.wantPhase(name, "")
			if got, set := r.node(name).Labels[key]; got != want || set != (want != "") {
				t.Errorf("%s has the labels %v", name, r.node(name).Labels)
			}
		}
	})
}

func TestALabelThatHasLostItsRecordIsRemoved(t *testing.T) {
	orphan := func(n *corev1.Node) { n.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: "plimsoll"} }
	simulate(t, 1, func(r *rig) {
		r.remove(time.Second)
		r.editNode("n1", orphan)
		r.pass(time.Second)
		r.wantPhase("n1", "")

		r.stop()
		r.editNode("n1", orphan)
		_, _, err := Release(r.t.Context(), r.cluster, false)
		r.must(err)
		r.wantPhase("n1", "")
	})
}
