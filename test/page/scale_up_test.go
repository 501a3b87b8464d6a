//go:build browser

package page

import (
	"fmt"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app, resources: {requests: {cpu: "1"}}}]}}}}`

const giant = `{apiVersion: v1, kind: Pod, metadata: {name: giant}, spec: {containers: [{name: app, image: app, resources: {requests: {cpu: "60"}}}]}}`

func TestItFollowsARealClusterUpAndDown(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	backend := plimsoll.Serve(t, "--unneeded-after=3m")
	p := open(t, "http://"+backend.HTTPAddress+"/")
	p.awaitText("#notices", "No controller has sent the cluster yet")
	p.awaitText("#groups", "general")
	p.checkLayout("no-controller")

	// Until machines register, the scale-up stands still for the page to show.
	c.MustApply(t, "---\n"+fmt.Sprintf(web, 28)+"\n---\n"+giant)
	plimsoll.Control(t, c, backend.Address)
	p.awaitText("#history .chip", "done")
	p.awaitText("#waiting", "node coming")
	p.awaitText("#waiting", "blocked")
	p.awaitText("#trend-pending .value", "29")
	p.awaitCount("#groups .node.starting", 4)
	p.checkLayout("growing")

	c.Register(t, backend.Machines())
	p.awaitCount("#groups .node.ready[data-full='100%']", 4)
	p.awaitText("#trend-cost .value", "1.30")
	p.awaitText("#trend-pending .axis", "peak 29")
	p.Eval(`document.querySelector('button.node').click()`)
	p.awaitText("#detail", "general-1")

	c.MustApply(t, "---\n"+fmt.Sprintf(web, 2))
	p.awaitCount("#groups .node.unneeded", 3)
}
