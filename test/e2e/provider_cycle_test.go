package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

func providerFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// providerConfig writes a config file with these providers, given in YAML's flow style.
func providerConfig(t *testing.T, providers string) string {
	t.Helper()
	return providerFile(t, "providers: ["+providers+"]\n")
}

// providerScalesUpAndDown takes a group of 4-CPU nodes with the label, as "key: value", from zero to three and back.
// The caller's registrar fails the test if a node goes under a pod.
func providerScalesUpAndDown(t *testing.T, c *cluster.Cluster, providers, label string) {
	t.Helper()
	backend := plimsoll.Serve(t, "--config="+providerConfig(t, providers), "--unneeded-after=2s")
	plimsoll.Control(t, c, backend.Address)
	pod := `nodeSelector: {` + label + `}, containers: [{name: web, image: web, resources: {requests: {cpu: "3"}}}]`
	for _, replicas := range []int{3, 1, 0} {
		c.MustApply(t, webDeployment(replicas, pod))
		await.Equal(t, "the number of nodes and of running pods", [2]int{replicas, replicas}, func() [2]int {
			nodes, nodesErr := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: strings.Replace(label, ": ", "=", 1)})
			pods, podsErr := c.Client.CoreV1().Pods(corev1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
			if nodesErr != nil || podsErr != nil {
				t.Fatal(nodesErr, podsErr)
			}
			return [2]int{len(nodes.Items), len(pods.Items)}
		})
	}
}
