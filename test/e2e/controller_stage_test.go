package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

const (
	stageWait   = plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT
	stageDrain  = plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN
	stageDelete = plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE
)

// controllerStage is an API server with kubelets, on which a test places every pod itself.
type controllerStage struct {
	*cluster.Cluster
	backend    *scriptedBackend
	controller *plimsoll.Daemon
	hello      *plimsollv1.Hello
	// owner is the UID of the ReplicaSet "web".
	owner string
}

func (s *controllerStage) addNodes(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := s.AddNode(t.Context(), name, "cloud://"+name, cloudprovider.NodeTemplate{}); err != nil {
			t.Fatal(err)
		}
	}
}

// bind runs a replica on a node. The metadata is further entries in YAML's flow style.
func (s *controllerStage) bind(t *testing.T, name, node, metadata string) {
	t.Helper()
	s.MustApply(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: %s, controller: true}], %s}
spec: {nodeName: %q, containers: [{name: app, image: hush, command: [hush], env: [{name: PASSWORD, value: hush}]}]}`,
		name, s.owner, metadata, node))
	if node != "" {
		await.Equal(t, "the phase of "+name, corev1.PodRunning, func() corev1.PodPhase {
			pod, _ := s.Client.CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
			return pod.Status.Phase
		})
	}
}

func (s *controllerStage) node(t *testing.T, name string) *corev1.Node {
	t.Helper()
	node, err := s.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func (s *controllerStage) removal(t *testing.T, stage plimsollv1.RemovalStage, name string) *plimsollv1.Removal {
	t.Helper()
	return &plimsollv1.Removal{
		GroupId: "g", InstanceId: "cloud://" + name, NodeName: name, NodeUid: string(s.node(t, name).UID),
		Stage: stage, LoadBalancerWait: durationpb.New(0),
	}
}

func (s *controllerStage) remove(t *testing.T, stage plimsollv1.RemovalStage, names ...string) {
	t.Helper()
	plan := &plimsollv1.Plan{}
	for _, name := range names {
		plan.Removals = append(plan.Removals, s.removal(t, stage, name))
	}
	s.backend.send(t, plan)
}

// awaitPhase waits until the node has that phase recorded, with its taint and no other.
func (s *controllerStage) awaitPhase(t *testing.T, name string, phase drainrecord.Phase) {
	t.Helper()
	await.Until(t, fmt.Sprintf("%s is in phase %q", name, phase), func() error {
		node := s.node(t, name)
		if record := drainrecord.Read(node); record.Phase != phase || len(node.Spec.Taints) != min(len(phase), 1) {
			return fmt.Errorf("it has record %+v and taints %v", record, node.Spec.Taints)
		}
		return nil
	})
}

func (s *controllerStage) wantMutations(t *testing.T, want string) {
	t.Helper()
	if got := s.backend.takeMutations(); got != want {
		t.Fatalf("the controller called %s, want %s", got, want)
	}
}

func (s *controllerStage) events(t *testing.T, object, reason string) (messages []string) {
	t.Helper()
	events, err := s.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + object + ",reason=" + reason})
	if err != nil {
		t.Fatal(err)
	}
	for _, event := range events.Items {
		for range event.Count {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

// awaitControllerPage waits until one of a controller's HTTP routes answers with that status and text.
func awaitControllerPage(t *testing.T, controller *plimsoll.Daemon, path string, status int, text string) {
	t.Helper()
	await.Until(t, path+" says "+text, func() error {
		response, err := http.Get("http://" + controller.HTTPAddress + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(body), text) {
			return fmt.Errorf("it says %s: %.300s", response.Status, body)
		}
		return nil
	})
}
