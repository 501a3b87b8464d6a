package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
)

const mustStay = `annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}`

// TestControllerUnderAScript runs on an API server that has no DRA and cannot stream lists, as older ones do.
func TestControllerUnderAScript(t *testing.T) {
	t.Parallel()
	flags := []string{"--feature-gates=WatchList=false"}
	if cluster.AtLeast(34) {
		flags = append(flags, "--runtime-config=resource.k8s.io/v1=false")
	}
	s := &controllerStage{backend: newScriptedBackend(t), Cluster: cluster.New(t, cluster.Options{
		NoControllerManager: true, NoScheduler: true, APIServerFlags: flags,
	})}
	s.MustApply(t, `
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web, annotations: {note: hush}}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: hush}]}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-autoscaler-status
  namespace: kube-system
  annotations: {cluster-autoscaler.kubernetes.io/last-updated: "`+time.Now().UTC().String()+`"}`)
	set, err := s.Client.AppsV1().ReplicaSets("default").Get(t.Context(), "web", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	s.owner = string(set.UID)
	s.addNodes(t, "busy")
	s.bind(t, "first", "busy", "annotations: {note: hush}")

	t.Run("a dry run writes nothing", s.dryRun)
	s.controller = plimsoll.Control(t, s.Cluster, s.backend.address, "--max-drains=1")
	s.hello = s.backend.awaitSnapshot(t, s.hello)
	t.Run("a node is drained and deleted", s.wholeRemoval)
	t.Run("a pod that lands after the choice keeps its node", s.lateLanding)
	t.Run("no plan overrides marks and budgets", s.hostilePlan)
	t.Run("a pod that the plan lacks keeps its node", s.unplannedPod)
	t.Run("daemons outlast volumes", s.volumesBeforeDaemons)
	t.Run("load balancers get time", s.loadBalancers)
	t.Run("reasons become events", s.reasonsAsEvents)
	t.Run("the stream warns, and holds no secret", s.streamContent)
	t.Run("a restart strands no node", s.restart)
	s.controller.Stop()
	t.Run("a standby takes over", s.failover)
	t.Run("a backend may lack Sync", s.partialBackend)
}

func (s *controllerStage) dryRun(t *testing.T) {
	controller := plimsoll.NewController(t, s.Cluster, s.backend.address, "--dry-run", "--leader-elect")
	before := s.node(t, "busy").ResourceVersion
	controller.Start()
	if s.hello = s.backend.awaitSnapshot(t, nil); s.hello.GetExecution() != plimsollv1.Execution_EXECUTION_DRY_RUN {
		t.Errorf("hello: %v", s.hello)
	}
	s.backend.send(t, &plimsollv1.Plan{
		Resizes:  []*plimsollv1.Resize{{GroupId: "g", TargetSize: 3}},
		Removals: []*plimsollv1.Removal{s.removal(t, stageDrain, "busy")},
		Note:     &plimsollv1.Note{Version: 1, Json: "{}"},
	})
	s.backend.awaitOutcome(t, "", "DRY_RUN", "")
	s.backend.awaitOutcome(t, "busy", "DRY_RUN", "")
	controller.Stop()

	s.wantMutations(t, "[]")
	leases, _ := s.Client.CoordinationV1().Leases(plimsoll.Namespace).List(t.Context(), metav1.ListOptions{})
	notes, _ := s.Client.CoreV1().ConfigMaps(plimsoll.Namespace).List(t.Context(), metav1.ListOptions{})
	events, _ := s.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "source=plimsoll"})
	if len(leases.Items)+len(notes.Items)+len(events.Items)+len(s.Kubelets.Evicted()) > 0 || s.node(t, "busy").ResourceVersion != before {
		t.Errorf("it wrote: %v %v %v %v", leases.Items, notes.Items, events.Items, s.Kubelets.Evicted())
	}
	// The transport would have stopped a write, but none may even be tried.
	if log := controller.Log(); !strings.Contains(log, "would drain") || !strings.Contains(log, "would resize") || strings.Contains(log, "writes nothing") {
		t.Errorf("the log: %s", log)
	}
}

func (s *controllerStage) wholeRemoval(t *testing.T) {
	s.remove(t, stageWait, "busy")
	s.awaitPhase(t, "busy", drainrecord.Waiting)
	s.remove(t, stageDrain, "busy")
	s.backend.await(t, "the drained node", func(m *plimsollv1.SyncRequest) bool {
		return slices.ContainsFunc(m.GetChanges().GetNodes(), func(node *plimsollv1.Node) bool {
			return node.GetDrain().GetPhase() == plimsollv1.DrainPhase_DRAIN_PHASE_DRAINED
		})
	})
	s.remove(t, stageDelete, "busy")
	await.Equal(t, "the calls", "[delete cloud://busy]", s.backend.takeMutations)
	s.awaitPhase(t, "busy", drainrecord.Deleting)
	s.backend.send(t, &plimsollv1.Plan{GoneNodes: []string{"busy"}})
	await.Equal(t, "the Node's absence", true, func() bool {
		_, err := s.Client.CoreV1().Nodes().Get(t.Context(), "busy", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	await.Equal(t, "the evictions", "[default/first]", func() string { return fmt.Sprint(s.Kubelets.Evicted()) })
	await.Equal(t, "the pod's events", 1, func() int { return len(s.events(t, "first", "ScaleDown")) })
	awaitControllerPage(t, s.controller, "/metrics", http.StatusOK, "plimsoll_controller_evictions_total 1\n")
}

func (s *controllerStage) lateLanding(t *testing.T) {
	s.addNodes(t, "before-taint", "after-drain")
	s.bind(t, "early", "before-taint", mustStay)
	s.remove(t, stageDrain, "before-taint", "after-drain")
	s.backend.awaitOutcome(t, "before-taint", "VETOED", "POD_NOT_EVICTABLE")
	s.awaitPhase(t, "after-drain", drainrecord.Drained)
	s.bind(t, "late", "after-drain", mustStay)
	s.remove(t, stageDelete, "before-taint", "after-drain")
	s.backend.awaitOutcome(t, "before-taint", "VETOED", "DELETION_WITHOUT_DRAIN")
	s.awaitPhase(t, "before-taint", "")
	s.awaitPhase(t, "after-drain", "")
	s.wantMutations(t, "[]")
}

func (s *controllerStage) hostilePlan(t *testing.T) {
	s.addNodes(t, "protected", "budgeted", "slow-1", "slow-2")
	s.MustApply(t, `
apiVersion: v1
kind: Node
metadata: {name: protected, annotations: {karpenter.sh/do-not-disrupt: "true"}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: guarded}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: guarded}}}`)
	s.bind(t, "guarded", "budgeted", "labels: {app: guarded}")
	for _, name := range []string{"slow-1", "slow-2"} {
		s.bind(t, name, name, "annotations: {"+cluster.StopDelayAnnotation+": 1h}")
	}
	plan := &plimsollv1.Plan{GoneNodes: []string{"after-drain"}}
	plan.Removals = append(plan.Removals, &plimsollv1.Removal{GroupId: "g", InstanceId: "cloud://protected", Stage: stageDelete})
	for _, name := range []string{"protected", "budgeted", "slow-1", "slow-2"} {
		plan.Removals = append(plan.Removals, s.removal(t, stageDrain, name))
	}
	s.backend.send(t, plan)
	s.backend.awaitOutcome(t, "", "VETOED", "INSTANCE_HAS_NODE")
	s.backend.awaitOutcome(t, "protected", "VETOED", "NODE_REMOVAL_DISABLED")
	s.backend.awaitOutcome(t, "budgeted", "VETOED", "DISRUPTION_BUDGET")
	s.backend.await(t, "a veto by the limit", func(m *plimsollv1.SyncRequest) bool {
		return m.GetOutcome().GetReason().GetCode() == "DRAIN_LIMIT_REACHED"
	})
	await.Equal(t, "the number of evictions so far", 2, func() int { return len(s.Kubelets.Evicted()) })

	s.backend.send(t, &plimsollv1.Plan{})
	for _, name := range []string{"protected", "budgeted", "slow-1", "slow-2", "after-drain"} {
		s.awaitPhase(t, name, "")
	}
	s.wantMutations(t, "[]")
}

func (s *controllerStage) reasonsAsEvents(t *testing.T) {
	s.bind(t, "huge", "", "")
	s.backend.await(t, "the pending pod", func(m *plimsollv1.SyncRequest) bool {
		return slices.ContainsFunc(m.GetChanges().GetPods(), func(pod *plimsollv1.Pod) bool { return pod.GetKey() == "default/huge" })
	})
	for revision, code := range []string{"FIRST", "SECOND"} {
		s.backend.locked(func() {
			s.backend.report = &plimsollv1.Report{
				Waiting: []*plimsollv1.WaitingPods{{
					Pods: []string{"default/huge"}, Prospect: plimsollv1.Prospect_PROSPECT_BLOCKED,
					Reason: &plimsollv1.Reason{Code: "NO_GROUP", Message: "no group helps", Remedy: "Ask for less."},
					Groups: []*plimsollv1.GroupVerdict{{GroupId: "g", Reason: &plimsollv1.Reason{Message: "100% too small"}}},
				}},
				Nodes: []*plimsollv1.NodeReport{{Name: "protected", State: plimsollv1.NodeState_NODE_STATE_READY, Reason: &plimsollv1.Reason{Code: code}}},
			}
		})
		s.backend.send(t, &plimsollv1.Plan{VerdictsRevision: uint64(revision) + 1})
		await.Equal(t, "the node's events", revision+1, func() int { return len(s.events(t, "protected", "NotScaledDown")) })
	}
	if got := s.events(t, "huge", "NotTriggerScaleUp"); !slices.Equal(got, []string{"no group helps (g: 100% too small). Ask for less."}) {
		t.Errorf("the pod's events: %q", got)
	}
}

func (s *controllerStage) streamContent(t *testing.T) {
	s.backend.await(t, "the warning", func(m *plimsollv1.SyncRequest) bool {
		return slices.ContainsFunc(m.GetHeartbeat().GetWarnings(), func(r *plimsollv1.Reason) bool { return r.GetCode() == "CLUSTER_AUTOSCALER_ACTIVE" })
	})
	var all strings.Builder
	for _, message := range s.backend.messages() {
		all.WriteString(prototext.Format(message))
	}
	if sent := all.String(); strings.Contains(sent+s.controller.Log(), "hush") || !strings.Contains(sent, "ReplicaSet/default/web") {
		t.Errorf("sent: %s", sent)
	}
}

func (s *controllerStage) restart(t *testing.T) {
	s.addNodes(t, "resumed", "undone", "cordoned")
	s.MustApply(t, "{apiVersion: v1, kind: Node, metadata: {name: cordoned}, spec: {unschedulable: true, taints: [{key: ToBeDeletedByClusterAutoscaler, effect: NoSchedule}]}}")
	before, note := s.node(t, "cordoned").ResourceVersion, &plimsollv1.Note{Version: 3, Json: `{"learned":true}`}
	s.backend.send(t, &plimsollv1.Plan{Note: note, Removals: []*plimsollv1.Removal{s.removal(t, stageDrain, "resumed"), s.removal(t, stageDrain, "undone")}})
	await.Equal(t, "the taints", 2, func() int { return len(s.node(t, "resumed").Spec.Taints) + len(s.node(t, "undone").Spec.Taints) })

	s.controller.Start()
	if s.hello = s.backend.awaitSnapshot(t, s.hello); s.hello.GetNote().GetJson() != note.GetJson() || s.hello.GetNote().GetVersion() != 3 {
		t.Errorf("hello: %v", s.hello)
	}
	s.remove(t, stageDelete, "resumed")
	s.awaitPhase(t, "undone", "")
	await.Equal(t, "the calls", "[delete cloud://resumed]", s.backend.takeMutations)
	if s.node(t, "cordoned").ResourceVersion != before {
		t.Error("the controller touched a node that someone else had cordoned")
	}
}

func (s *controllerStage) failover(t *testing.T) {
	leader := plimsoll.Control(t, s.Cluster, s.backend.address, "--leader-elect")
	s.hello = s.backend.awaitSnapshot(t, s.hello)
	standby := plimsoll.Control(t, s.Cluster, s.backend.address, "--leader-elect")
	awaitControllerPage(t, standby, "/readyz", http.StatusOK, "ok")
	awaitControllerPage(t, standby, "/metrics", http.StatusOK, "plimsoll_controller_leader 0\n")
	leader.Stop()
	s.backend.awaitSnapshot(t, s.hello)
	awaitControllerPage(t, standby, "/metrics", http.StatusOK, "plimsoll_controller_leader 1\n")
}

func (s *controllerStage) partialBackend(t *testing.T) {
	partial := plimsoll.Control(t, s.Cluster, serveScript(t, plimsollv1.UnimplementedAutoscalerServiceServer{}), "--log-format=json")
	absent := plimsoll.Control(t, s.Cluster, process.FreeAddress())
	await.Equal(t, "the warning", true, func() bool { return strings.Contains(partial.Log(), `"msg":"the backend does not serve Sync`) })
	awaitControllerPage(t, partial, "/readyz", http.StatusOK, "ok")
	awaitControllerPage(t, absent, "/readyz", http.StatusServiceUnavailable, "no stream to the backend")
	awaitControllerPage(t, absent, "/healthz", http.StatusOK, "ok")
	awaitControllerPage(t, absent, "/debug/pprof/", http.StatusNotFound, "")
}

func TestControllerNamesBadInputInOneLine(t *testing.T) {
	t.Parallel()
	kubeconfig := func(text string) string {
		path := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return "--kubeconfig=" + path
	}
	unreachable := kubeconfig(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": "http://` + process.FreeAddress() + `"}}]}`)
	for want, args := range map[string][]string{
		"kubeconfig: none found":               nil,
		"no such file":                         {"--kubeconfig=" + filepath.Join(t.TempDir(), "absent")},
		"error loading config file":            {kubeconfig("not: [yaml")},
		"names no cluster":                     {kubeconfig("")},
		"cannot use the Kubernetes API server": {unreachable},
		`--max-drains: "many"`:                 {"--max-drains=many"},
		"is not a valid name":                  {unreachable, "--namespace=Not/One"},
		"less than a second":                   {unreachable, "--lease-duration=1ms"},
	} {
		result := plimsoll.Run(t, append([]string{"controller", "--insecure", "--http-listen="}, args...)...)
		if result.ExitCode == 0 || strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%v: exit code %d, want %q in one line: %s", args, result.ExitCode, want, result.Stderr)
		}
	}
}
