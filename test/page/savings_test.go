//go:build browser

package page

import (
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

func TestSavingsAreRankedByMoneyAndNameEveryBlocker(t *testing.T) {
	t.Parallel()
	unpriced := fixedGroup("unpriced", 1, 4)
	unpriced.HourlyPrice = nil
	cloud := sim.New(sim.Config{Groups: []sim.Group{fixedGroup("large", 2, 16), fixedGroup("small", 1, 4), unpriced}})
	cluster := clusterOf(cloud)
	// A bare pod is on each node. Those on the large nodes are a workload's, whose name must stay text.
	const workload = "Cron/default/<i>report"
	for _, pod := range cluster.GetPods() {
		switch pod.GetNodeName() {
		case "large-1", "large-2":
			pod.Workload, pod.Ownership = workload, plimsollv1.Ownership_OWNERSHIP_CUSTOM
		}
	}
	for _, node := range cluster.GetNodes() {
		if node.GetName() == "large-2" {
			node.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
		}
	}
	api, web := serve(t, cloud, server.WithInsecure())
	play(t, api, cluster)
	p := open(t, "http://"+web+"/")

	p.awaitText("#savings li:nth-child(1)", "Without 1 unpriced node.")
	for _, words := range []string{
		"2 nodes kept by " + workload + ", annotations on nodes1.60 an hour",
		"on 2 nodes · if only this is cleared, 1 node can go, saving 0.80 an hour",
		"belongs to a custom controller", "The node is annotated karpenter.sh/do-not-disrupt=true.",
	} {
		p.awaitText("#savings li:nth-child(2)", words)
	}
	p.awaitText("#savings li:nth-child(3)", "2 nodes kept by pods of no workload in default0.20 an hour")
	p.checkLayout("savings")
}
