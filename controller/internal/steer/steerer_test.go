package steer_test

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/steer"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// rig is a running steerer that holds the node "n", which has a taint of its own too.
type rig struct {
	*steer.Steerer
	t       *testing.T
	cluster *fake.Clientset
	stop    func()
}

// podReader is a cache that never lags.
type podReader struct {
	client.Reader
	cluster *fake.Clientset
}

func (r podReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	pod, err := r.cluster.CoreV1().Pods(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err == nil {
		pod.DeepCopyInto(object.(*corev1.Pod))
	}
	return err
}

func plan(steering *plimsollv1.Steering) *plimsollv1.Plan {
	return &plimsollv1.Plan{ValidFor: durationpb.New(time.Hour), Steering: steering}
}

func holding() *plimsollv1.Plan {
	return plan(&plimsollv1.Steering{HeldProviderIds: []string{"id"}, LongestHold: durationpb.New(time.Hour)})
}

func newRig(t *testing.T, pods ...runtime.Object) *rig {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n", ResourceVersion: "1"},
		Spec:       corev1.NodeSpec{ProviderID: "id", Taints: []corev1.Taint{{Key: "own", Effect: corev1.TaintEffectNoSchedule}}},
	}
	r := &rig{t: t, cluster: fake.NewClientset(append(pods, node)...)}
	r.Steerer = steer.New(r.cluster.CoreV1(), podReader{cluster: r.cluster}, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(t.Context())
	r.stop = stop
	go r.Run(ctx)
	r.Offer(holding())
	r.Observe(node, true)
	r.wantTaints("own")
	r.observeReady()
	r.wantTaints("own", drainrule.HeldTaint)
	return r
}

func (r *rig) node() *corev1.Node {
	node, err := r.cluster.CoreV1().Nodes().Get(r.t.Context(), "n", metav1.GetOptions{})
	if err != nil {
		r.t.Fatal(err)
	}
	return node
}

func (r *rig) observeReady() {
	node := r.node()
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	r.Observe(node, true)
}

func (r *rig) wantTaints(want ...string) {
	r.t.Helper()
	synctest.Wait()
	var keys []string
	for _, taint := range r.node().Spec.Taints {
		keys = append(keys, taint.Key)
	}
	if !slices.Equal(keys, want) {
		r.t.Fatalf("the taints are %q, want %q", keys, want)
	}
}

func TestEveryHoldEndsAndIsTheNodesLast(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"the plan drops it":    func(r *rig) { r.Offer(plan(nil)) },
		"the stream ends":      func(r *rig) { r.Offer(nil) },
		"the plan keeps it":    func(*rig) { time.Sleep(drainrule.LongestHold) },
		"the controller stops": func(r *rig) { r.stop() },
		"it is released by hand": func(r *rig) {
			if names, err := steer.Release(r.t.Context(), r.cluster.CoreV1(), false); err != nil || len(names) != 1 {
				r.t.Errorf("Release returns %q, %v", names, err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				end(r)
				r.wantTaints("own")
				r.Offer(holding())
				r.observeReady()
				r.wantTaints("own")
			})
		})
	}
}

func pod(name, version, node, nominated string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name, UID: "u", ResourceVersion: version},
		Spec:       corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{NominatedNodeName: nominated},
	}
}

// release ends the hold with one nomination.
func (r *rig) release(nodes []string, pods ...string) {
	n := &plimsollv1.Nomination{NodeNames: nodes}
	for _, name := range pods {
		n.Pods = append(n.Pods, &plimsollv1.Nominee{Key: "a/" + name, Uid: "u"})
	}
	r.Offer(plan(&plimsollv1.Steering{Nominations: []*plimsollv1.Nomination{n}}))
	r.wantTaints("own")
}

func (r *rig) wantNominations(want map[string]string) {
	r.t.Helper()
	for name, node := range want {
		if got, err := r.cluster.CoreV1().Pods("a").Get(r.t.Context(), name, metav1.GetOptions{}); err != nil || got.Status.NominatedNodeName != node {
			r.t.Errorf("pod %s is %v, %v, want it nominated for %q", name, got.Status, err, node)
		}
	}
}

func TestOnlyAPodThatStillWaitsIsNominated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		namesake := pod("namesake", "1", "", "")
		namesake.UID = "new"
		r := newRig(t, pod("waits", "1", "", ""), pod("bound", "1", "other", ""), pod("preempts", "1", "", "other"), namesake)
		r.release(slices.Repeat([]string{"n"}, 5), "waits", "bound", "preempts", "namesake", "gone")
		r.wantNominations(map[string]string{"waits": "n", "bound": "", "preempts": "other", "namesake": ""})
	})
}

func TestNodesGoToThePodsInTheOrderInWhichTheyWereLastRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pod("third", "100", "", ""), pod("second", "30", "", ""), pod("first", "9", "", ""), pod("bound", "2", "other", ""))
		r.release([]string{"not-held", "n"}, "bound", "third", "second", "first")
		r.wantNominations(map[string]string{"first": "", "second": "n", "third": ""})
	})
}

func TestANominationThatIsClearedAtOnceIsWrittenAgainBeforeTheRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pod("refused", "1", "", ""))
		writes := 0
		r.cluster.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			if writes++; writes > 1 {
				return false, nil, nil
			}
			return true, pod("refused", "2", "", "n"), r.cluster.Tracker().Update(corev1.SchemeGroupVersion.WithResource("pods"), pod("refused", "3", "", ""), "a")
		})
		r.release([]string{"n"}, "refused")
		r.wantNominations(map[string]string{"refused": "n"})
	})
}

func TestANominationThatIsClearedAroundTheReleaseIsRestoredOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pod("early", "1", "", ""), pod("late", "2", "", ""))
		r.release([]string{"n", "n"}, "early", "late")
		refuse := func(name, version string) {
			if _, err := r.cluster.CoreV1().Pods("a").UpdateStatus(t.Context(), pod(name, version, "", ""), metav1.UpdateOptions{}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second / 2)
		}
		refuse("early", "3")
		r.wantNominations(map[string]string{"early": "n"})
		refuse("early", "4")
		time.Sleep(time.Minute)
		refuse("late", "5")
		r.wantNominations(map[string]string{"early": "", "late": ""})
	})
}
