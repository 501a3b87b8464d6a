package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

const askingPod = `containers: [{name: app, image: app, env: [{name: PASSWORD, value: hunter2}], resources: {requests: {cpu: "1"}}}]`

const askingGiant = `
apiVersion: v1
kind: Pod
metadata: {name: giant}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: "60"}}}]
`

// Explain and snapshots follow one cluster up and down, since a control plane is dear.
func TestAskingWhyDuringAScaleUp(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	backend := plimsoll.Serve(t, "--unneeded-after=3m")

	// In a dry run the orders stay in the plan.
	c.MustApply(t, webDeployment(28, askingPod))
	c.MustApply(t, askingGiant)
	dryRun := plimsoll.Control(t, c, backend.Address, "--dry-run")
	awaitReplayedPlan(t, backend, func(live *plimsollv1.GetPlanResponse) bool {
		return len(live.GetPlan().GetResizes()) > 0 && live.GetReport().GetTotals().GetPendingPods() == 29
	})
	dryRun.Stop()

	plimsoll.Control(t, c, backend.Address)
	c.Register(t, backend.Machines())
	await.Until(t, "only the giant waits", func() error {
		reply, err := backend.Client.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{})
		if totals := reply.GetReport().GetTotals(); totals.GetPendingPods() != 1 || totals.GetNodes() != 4 {
			return errors.Join(err, fmt.Errorf("the totals are %v", totals))
		}
		return nil
	})

	for question, want := range map[string][]string{
		"status":               {"1.30 an hour", "default/giant"},
		"explain pod giant":    {"no node is coming", "general", "large", "60", "What would change it"},
		"explain node large-1": {"stays", "100% of CPU", "What would change it"},
		"explain group large":  {"size of 1", "resize large", "What would change it"},
		"explain workload web": {"28 replicas", "What would change it"},
	} {
		answer := askBackend(t, backend, strings.Fields(question)...)
		for _, words := range want {
			if !strings.Contains(answer, words) {
				t.Errorf("plimsoll %s does not say %q:\n%s", question, words, answer)
			}
		}
	}

	c.MustApply(t, webDeployment(2, askingPod))
	if err := c.Client.CoreV1().Pods("default").Delete(t.Context(), "giant", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	awaitReplayedPlan(t, backend, func(live *plimsollv1.GetPlanResponse) bool {
		return len(live.GetPlan().GetRemovals()) == 3 && live.GetReport().GetTotals().GetPods() == 2
	})
}

func askBackend(t *testing.T, backend *plimsoll.Backend, args ...string) string {
	t.Helper()
	return plimsoll.Output(t, append(args, "--insecure", "--backend", backend.Address)...)
}

// awaitReplayedPlan saves a snapshot while the live plan is as wanted and stands still, and checks that plan makes the same from it.
func awaitReplayedPlan(t *testing.T, backend *plimsoll.Backend, wanted func(*plimsollv1.GetPlanResponse) bool) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cluster.json")
	actions := func(reply *plimsollv1.GetPlanResponse) *plimsollv1.Plan {
		return &plimsollv1.Plan{Resizes: reply.GetPlan().GetResizes(), Removals: reply.GetPlan().GetRemovals()}
	}
	var live *plimsollv1.GetPlanResponse
	await.Until(t, "the plan stands still", func() (err error) {
		if live, err = backend.Client.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{}); err != nil || !wanted(live) {
			return errors.Join(err, fmt.Errorf("the reply is %v", live))
		}
		askBackend(t, backend, "snapshot", path)
		after, err := backend.Client.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{})
		if err == nil && !proto.Equal(actions(after), actions(live)) {
			err = errors.New("it changed")
		}
		return err
	})
	result, replayed := plimsoll.Run(t, "plan", path, "-o", "json"), &plimsollv1.GetPlanResponse{}
	if err := protojson.Unmarshal([]byte(result.Stdout), replayed); err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	if !proto.Equal(actions(replayed), actions(live)) {
		t.Errorf("from the snapshot: %v\nlive: %v", actions(replayed), actions(live))
	}
	if saved, err := os.ReadFile(path); err != nil || strings.Contains(string(saved), "hunter2") {
		t.Errorf("the snapshot is unreadable (%v), or holds an environment value", err)
	}
}
