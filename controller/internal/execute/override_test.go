package execute

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func allowOverrides(allowed bool) func(*Options) {
	return func(o *Options) { o.AllowOverrides = allowed }
}

func overriding(overrides *plimsollv1.Overrides) *plimsollv1.Removal {
	entry := removal(stageDrain, "n1")
	entry.Overrides = overrides
	return entry
}

func TestAnAnnotationYieldsOnlyIfBothHalvesAllowIt(t *testing.T) {
	for _, c := range []struct {
		allowed, asked bool
		want           []string
	}{
		{true, true, []string{"evict kept", "done n1"}},
		{true, false, []string{"vetoed n1 POD_NOT_EVICTABLE"}},
		{false, true, []string{"vetoed n1 POD_NOT_EVICTABLE"}},
	} {
		simulate(t, 1, func(r *rig) {
			r.bind("kept", "n1", annotated(drainrule.SafeToEvict, "false"))
			r.remove(time.Minute, overriding(&plimsollv1.Overrides{SafeToEvict: c.asked, DisruptionBudgetsAfter: durationpb.New(0)}))
			r.wantHistory(c.want...)
		}, allowOverrides(c.allowed))
	}
}

// holdByBudget runs a pod on n1 that only a deletion ends.
func (r *rig) holdByBudget() {
	r.bind("held", "n1")
	r.must(r.cluster.Tracker().Add(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "all"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
	}))
	r.cluster.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewTooManyRequests("the budget allows none", 0)
	})
	r.cluster.PrependReactor("delete", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if options := action.(clienttesting.DeleteAction).GetDeleteOptions(); options.GracePeriodSeconds != nil || *options.Preconditions.UID != "held" {
			r.t.Errorf("the pod is deleted with %v", options)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.pods, r.history = nil, append(r.history, "delete held")
		return true, nil, nil
	})
}

func TestABudgetYieldsOnlyIfBothHalvesAllowItAndItHasHadItsTime(t *testing.T) {
	deleted, refused := []string{"delete held", "done n1"}, []string{"vetoed n1 DISRUPTION_BUDGET"}
	for name, c := range map[string]struct {
		allowed bool
		after   *durationpb.Duration
		quiet   time.Duration
		want    []string
	}{
		"at once":              {allowed: true, after: durationpb.New(0), want: deleted},
		"after a wait":         {allowed: true, after: durationpb.New(time.Minute), quiet: 59 * time.Second, want: deleted},
		"at the drain timeout": {allowed: true, after: durationpb.New(time.Hour), quiet: 299 * time.Second, want: deleted},
		"not asked":            {allowed: true, want: refused},
		"not allowed":          {after: durationpb.New(0), want: refused},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(r *rig) {
				r.holdByBudget()
				r.remove(c.quiet, overriding(&plimsollv1.Overrides{SafeToEvict: true, DisruptionBudgetsAfter: c.after}))
				if c.quiet > 0 {
					r.wantHistory()
					r.restart()
					r.remove(0, overriding(&plimsollv1.Overrides{DisruptionBudgetsAfter: c.after}))
				}
				r.pass(30 * time.Second)
				r.wantHistory(c.want...)
			}, allowOverrides(c.allowed))
		})
	}
}

func TestOverridesFreeNoOtherPod(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.bind("job", "n1", runsOnce, annotated(drainrule.SafeToEvict, "false"))
		r.remove(time.Minute, overriding(&plimsollv1.Overrides{SafeToEvict: true, DisruptionBudgetsAfter: durationpb.New(0)}))
		r.wantHistory("vetoed n1 POD_RUNS_TO_COMPLETION")
	}, allowOverrides(true))
}
