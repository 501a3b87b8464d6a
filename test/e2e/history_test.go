package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

func TestHistoryOutlivesBothHalves(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	backend := plimsoll.Serve(t, "--unneeded-after=2s")
	awaitAnswer := func(question string, want ...string) (answer string) {
		t.Helper()
		await.Until(t, "plimsoll "+question+" says "+strings.Join(want, ", "), func() error {
			result := plimsoll.Run(t, append(strings.Fields(question), "--insecure", "--backend", backend.Address)...)
			answer = result.Stdout
			for _, words := range want {
				if result.ExitCode != 0 || !strings.Contains(answer, words) {
					return fmt.Errorf("it ends with %+v", result)
				}
			}
			return nil
		})
		return answer
	}
	awaitAnswer("status", "Missing: no controller", "general", "0.40 an hour")
	awaitAnswer("history", "unknown until a controller connects")

	// The simulated cloud starts afresh with the backend, so the node that goes must be one that it does not start with.
	c.Register(t, backend.Machines())
	controller := plimsoll.Control(t, c, backend.Address)
	c.MustApply(t, strings.Replace(askingGiant, `"60"`, `"12"`, 1))
	awaitAnswer("explain pod giant", "has node large-1")
	if err := c.Client.CoreV1().Pods("default").Delete(t.Context(), "giant", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	awaitAnswer("explain node large-1", "Node large-1 was removed from group large")
	before := awaitAnswer("history group large", "resize large", "drain large-1", "delete large-1")
	t.Log(before)

	controller.Stop()
	awaitAnswer("status", "No word from the controller for", "delete large-1")
	backend.Start()
	for range 2 {
		controller.Start()
		awaitAnswer("status", "Pods ")
		if after := awaitAnswer("history group large", "delete large-1"); after != before {
			t.Errorf("before the restart:\n%s\nafter it:\n%s", before, after)
		}
		awaitAnswer("explain node large-1", "Node large-1 was removed from group large")
	}
	awaitAnswer("history --since 1ms group large", "No action since")
}
