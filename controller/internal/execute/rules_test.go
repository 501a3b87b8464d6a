package execute

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func runsOnce(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }

func scratch(pod *corev1.Pod) {
	pod.Spec.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

func TestLivePodsAreJudgedAsTheBackendJudgesThem(t *testing.T) {
	type edits = []func(*corev1.Pod)
	injected := func(pod *corev1.Pod) { pod.Labels["injected"] = "cache" }
	tolerant := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	evicted := []string{"evict app", "done n1"}
	for name, c := range map[string]struct {
		pod           edits
		down, setting bool
		want          []string
	}{
		"a job":                       {pod: edits{runsOnce}, want: []string{"vetoed n1 POD_RUNS_TO_COMPLETION"}},
		"a job that may be evicted":   {pod: edits{runsOnce, annotated(drainrule.SafeToEvict, "true")}, want: evicted},
		"a job on a dead node":        {pod: edits{runsOnce}, down: true, want: evicted},
		"a tolerant pod, dead node":   {pod: edits{tolerant}, down: true, want: []string{"done n1"}},
		"scratch of its own":          {pod: edits{scratch}, want: []string{"vetoed n1 POD_HAS_LOCAL_STORAGE"}},
		"scratch of a sidecar":        {pod: edits{scratch, injected}, want: evicted},
		"scratch that may be dropped": {pod: edits{scratch}, setting: true, want: evicted},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(r *rig) {
				r.bind("app", "n1", c.pod...)
				if c.down {
					r.editNode("n1", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
				}
				r.offer(3*time.Minute, &plimsollv1.Plan{Removals: []*plimsollv1.Removal{removal(stageDrain, "n1")}, EvictLocalStoragePods: c.setting})
				r.wantHistory(c.want...)
			})
		})
	}
}

func TestAFinishingNodeIsMarkedForAsLongAsItIsListed(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("train", "n1", runsOnce)
		r.offer(time.Minute, &plimsollv1.Plan{FinishingNodes: []*plimsollv1.Removal{removal(stageWait, "n1")}})
		r.wantPhase("n1", drainrecord.Waiting)
		r.remove(time.Minute)
		r.wantPhase("n1", "")
		r.wantHistory()
	})
}

func TestTheDrainLimitIsAShareOfTheManagedNodes(t *testing.T) {
	for managed, want := range map[int32]int{10: 1, 0: 2, 1000: 2} {
		simulate(t, 20, func(r *rig) {
			plan := &plimsollv1.Plan{ManagedNodes: managed}
			for _, node := range []string{"n1", "n2", "n3"} {
				r.bind("web-"+node, node, grace(600))
				plan.Removals = append(plan.Removals, removal(stageDrain, node))
			}
			r.offer(time.Minute, plan)
			draining := 0
			for _, node := range r.allNodes() {
				if drainrecord.Read(&node).Draining() {
					draining++
				}
			}
			if draining != want {
				t.Errorf("of %d managed nodes %d are drained at once, want %d", managed, draining, want)
			}
		})
	}
}
