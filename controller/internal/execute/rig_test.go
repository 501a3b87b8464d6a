package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metrics"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	stageWait   = plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT
	stageDrain  = plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN
	stageDelete = plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE
)

var nodeResource = corev1.SchemeGroupVersion.WithResource("nodes")

// rig runs an executor on simulated time, between a fake API server and a fake backend.
type rig struct {
	plimsollv1.AutoscalerServiceClient
	*Executor
	t       *testing.T
	cluster *fake.Clientset
	options Options
	stop    func()

	mu      sync.Mutex
	version int
	pods    []*corev1.Pod
	// attached holds each volume's node. A claim is bound to the volume of its name.
	attached map[string]string
	// history holds the writes to the cloud, the notes, the evictions and the outcomes, in order.
	history []string
	// answers are what the backend and the note's store say next, by kind of call. Then they succeed.
	answers map[string][]error
}

// simulate runs a test on nodes n1, n2 and so on.
func simulate(t *testing.T, nodes int, test func(*rig), adjust ...func(*Options)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, cluster: fake.NewSimpleClientset(), answers: map[string][]error{}, attached: map[string]string{}}
		r.cluster.PrependReactor("list", "pods", r.listPods)
		r.cluster.PrependReactor("create", "pods", r.evict)
		r.cluster.PrependReactor("patch", "nodes", r.patchNode)
		r.options = Options{
			Cluster: r.cluster, Backend: r, Volumes: r, MaxDrains: drainrule.DefaultMaxDrains, DrainTimeout: 5 * time.Minute,
			Events: &record.FakeRecorder{}, Metrics: metrics.New(nil), Log: slog.New(slog.DiscardHandler),
			Ownership: func(pod *corev1.Pod) plimsollv1.Ownership {
				return plimsollv1.Ownership(plimsollv1.Ownership_value["OWNERSHIP_"+pod.Labels["ownership"]])
			},
			InjectedVolumes: func(pod *corev1.Pod) []string { return strings.Fields(pod.Labels["injected"]) },
			SaveNote:        func(_ context.Context, note *plimsollv1.Note) error { return r.call("note", note.GetJson()) },
			Report: func(o *plimsollv1.Outcome) {
				_ = r.call(strings.ToLower(o.GetResult().String()[len("OUTCOME_RESULT_"):]), cmp.Or(o.GetNodeName(), o.GetGroupId()), o.GetReason().GetCode())
			},
		}
		for _, f := range adjust {
			f(&r.options)
		}
		for i := range nodes {
			node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
			node.Name, node.ResourceVersion = "n"+strconv.Itoa(i+1), r.nextVersion()
			node.UID, node.Spec.ProviderID = types.UID(node.Name), "cloud://zone/i-"+node.Name
			r.must(r.cluster.Tracker().Add(node))
		}
		r.restart()
		defer func() { r.stop() }()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) restart() {
	if r.stop != nil {
		r.stop()
	}
	r.Executor = New(r.options)
	for _, node := range r.allNodes() {
		r.Observe(&node, true)
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() { cancel(); running.Wait() }
	synctest.Wait()
}

func (r *rig) allNodes() []corev1.Node {
	list, err := r.cluster.Tracker().List(nodeResource, corev1.SchemeGroupVersion.WithKind("Node"), "")
	r.must(err)
	return list.(*corev1.NodeList).Items
}

func (r *rig) nextVersion() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.version++
	return strconv.Itoa(r.version)
}

func (r *rig) call(kind string, details ...string) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, strings.TrimSpace(kind+" "+strings.Join(details, " ")))
	if next := r.answers[kind]; len(next) > 0 {
		err, r.answers[kind] = next[0], next[1:]
	}
	return err
}

func (r *rig) answer(kind string, errs ...error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[kind] = errs
}

func (r *rig) ScaleNodeGroup(_ context.Context, in *plimsollv1.ScaleNodeGroupRequest, _ ...grpc.CallOption) (*plimsollv1.ScaleNodeGroupResponse, error) {
	details := []string{in.GetGroupId(), fmt.Sprint(in.GetTargetSize()), in.GetExpectedRevision(), in.GetSessionToken(), in.GetRequestId()}
	for _, launch := range in.GetLaunches() {
		details = append(details, fmt.Sprint(launch.GetCount(), launch.GetOfferingIds()))
	}
	err := r.call("scale", details...)
	if in.GetGroupId() == "slow" {
		time.Sleep(time.Second)
	}
	return nil, err
}

func (r *rig) DeleteNode(_ context.Context, in *plimsollv1.DeleteNodeRequest, _ ...grpc.CallOption) (*plimsollv1.DeleteNodeResponse, error) {
	if in.GetExecution() == plimsollv1.Execution_EXECUTION_DRY_RUN {
		return nil, r.call("probe", in.GetInstanceId())
	}
	return nil, r.call("delete", in.GetInstanceId(), in.GetSessionToken())
}

func (r *rig) patchNode(action clienttesting.Action) (bool, runtime.Object, error) {
	patch := action.(clienttesting.PatchAction)
	if old := r.node(patch.GetName()); !strings.Contains(string(patch.GetPatch()), `"resourceVersion":"`+old.ResourceVersion+`"`) {
		return true, nil, apierrors.NewConflict(nodeResource.GroupResource(), old.Name, errors.New("changed"))
	}
	_, patched, err := clienttesting.ObjectReaction(r.cluster.Tracker())(action)
	if err != nil {
		return true, nil, err
	}
	patched.(*corev1.Node).ResourceVersion = r.nextVersion()
	return true, patched, r.cluster.Tracker().Update(nodeResource, patched, "")
}

// listPods shows an evicted pod until its grace period ends, and then as finished while it has a finalizer.
func (r *rig) listPods(action clienttesting.Action) (bool, runtime.Object, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	node, _ := action.(clienttesting.ListAction).GetListRestrictions().Fields.RequiresExactMatch("spec.nodeName")
	list := &corev1.PodList{}
	for _, pod := range r.pods {
		ended := pod.DeletionTimestamp != nil && !time.Now().Before(pod.DeletionTimestamp.Time)
		if ended {
			pod.Status.Phase = corev1.PodSucceeded
		}
		if pod.Spec.NodeName == node && (!ended || len(pod.Finalizers) > 0) {
			list.Items = append(list.Items, *pod.DeepCopy())
		}
	}
	return true, list, nil
}

func (r *rig) evict(action clienttesting.Action) (bool, runtime.Object, error) {
	eviction := action.(clienttesting.CreateAction).GetObject().(*policyv1.Eviction)
	if err := r.call("evict", eviction.Name); err != nil {
		return true, nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pod := range r.pods {
		if pod.UID == *eviction.DeleteOptions.Preconditions.UID && eviction.DeleteOptions.GracePeriodSeconds == nil {
			pod.DeletionTimestamp = &metav1.Time{Time: time.Now().Add(time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second)}
		}
	}
	return true, nil, nil
}

// bind runs a ready replica, with a grace period of one second, on a node.
func (r *rig) bind(name, node string, adjust ...func(*corev1.Pod)) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: node, TerminationGracePeriodSeconds: new(int64(1))}}
	pod.Namespace, pod.Name, pod.UID, pod.Labels = "ns", name, types.UID(name), map[string]string{"ownership": "REPLICATED"}
	pod.OwnerReferences = []metav1.OwnerReference{{UID: "owner", Controller: new(true)}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	for _, f := range adjust {
		f(pod)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pods = append(r.pods, pod)
}

func annotated(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Annotations = map[string]string{key: value} }
}

func owned(ownership string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Labels["ownership"] = ownership }
}

func (r *rig) node(name string) *corev1.Node {
	node, err := r.cluster.Tracker().Get(nodeResource, "", name)
	r.must(err)
	return node.(*corev1.Node)
}

func (r *rig) editNode(name string, edit func(*corev1.Node)) {
	node := r.node(name)
	edit(node)
	node.ResourceVersion = r.nextVersion()
	r.must(r.cluster.Tracker().Update(nodeResource, node, ""))
	r.Observe(node, true)
}

func removal(stage plimsollv1.RemovalStage, node string) *plimsollv1.Removal {
	return &plimsollv1.Removal{GroupId: "g", InstanceId: "i-" + node, NodeName: node, NodeUid: node, Stage: stage, LoadBalancerWait: durationpb.New(0)}
}

// offer sends a plan, valid for an hour unless it says otherwise, and lets some time pass.
func (r *rig) offer(pass time.Duration, plan *plimsollv1.Plan) {
	plan.SessionToken, plan.ValidFor = "token", cmp.Or(plan.GetValidFor(), durationpb.New(time.Hour))
	r.Offer(plan)
	r.pass(pass)
}

func (r *rig) remove(pass time.Duration, removals ...*plimsollv1.Removal) {
	r.offer(pass, &plimsollv1.Plan{Removals: removals})
}

func (*rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// drained brings n1 to the phase Drained.
func (r *rig) drained() {
	r.t.Helper()
	r.remove(10*time.Second, removal(stageDrain, "n1"))
	r.wantHistory("done n1")
}

func (r *rig) takeHistory() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	history := r.history
	r.history = nil
	return history
}

// wantHistory checks what has happened since the last check.
func (r *rig) wantHistory(want ...string) {
	r.t.Helper()
	if got := r.takeHistory(); !slices.Equal(got, want) {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}

// wantPhase also checks that the node has the phase's taint and no other, and the load balancers' label only while it is drained.
func (r *rig) wantPhase(name string, want drainrecord.Phase) {
	r.t.Helper()
	node := r.node(name)
	record, taints := drainrecord.Read(node), node.Spec.Taints
	if record.Phase != want || len(taints) != min(len(want), 1) || (want != "" && !record.Owns(taints[0])) {
		r.t.Fatalf("%s has record %+v and taints %v, want phase %q", name, record, taints, want)
	}
	if drainrecord.OwnsLabel(node) != !record.Excluded.IsZero() || (!record.Draining() && drainrecord.OwnsLabel(node)) {
		r.t.Fatalf("%s has record %+v and labels %v", name, record, node.Labels)
	}
}

func (r *rig) count(phase drainrecord.Phase) int {
	return len(slices.DeleteFunc(r.allNodes(), func(node corev1.Node) bool { return drainrecord.Read(&node).Phase != phase }))
}
