package e2e

import (
	"slices"
	"strings"
	"testing"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// Each node has 4 CPUs. The small pod is listed first, and would go to the only node that has room for the large one.
func TestALargePodMovesBeforeTheSmallOneThatWouldTakeItsRoom(t *testing.T) {
	t.Parallel()
	s := &shrinking{Cluster: cluster.New(t, cluster.Options{}), t: t}
	backend := plimsoll.Serve(t, "--unneeded-after=2s")
	s.Register(t, backend.Machines())
	_, err := backend.Client.ScaleNodeGroup(t.Context(), &plimsollv1.ScaleNodeGroupRequest{GroupId: "general", TargetSize: new(int32(3))})
	s.must(err)
	await.Equal(t, "the number of nodes", 3, func() int { return len(s.nodes()) })
	s.place("general-1", deploymentOf("a-small", 1, "900m", ""), deploymentOf("large", 1, "2900m", ""))
	s.place("general-2", jobOf("light", "900m"))
	s.place("general-3", jobOf("heavy", "2900m"))
	for _, node := range s.nodes() {
		s.cordon(node, false)
	}

	controller := plimsoll.Control(t, s.Cluster, backend.Address)
	await.Equal(t, "the first node's presence", false, func() bool { return slices.Contains(s.nodes(), "general-1") })
	await.Until(t, "all pods run", s.allRunning)
	if nodes, log := s.nodes(), controller.Log(); len(nodes) != 2 || strings.Index(log, "pod=default/large") > strings.Index(log, "pod=default/a-small") {
		t.Errorf("the nodes are %q, and the controller's log is:\n%s", nodes, log)
	}
}
