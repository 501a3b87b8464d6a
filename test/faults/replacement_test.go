package faults

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
)

// A cause makes one node due for replacement. The node is named after its instance.
type cause struct {
	name string
	// prepare returns the node, and what to undo once it has gone. By default it is any but the anchor's.
	prepare func(r *rig) (group, node string, undo func())
	apply   func(r *rig, group, node string) error
	// further is how many more nodes may be started on before the undoing takes effect.
	further int
}

var request = patchNode(`{"metadata":{"annotations":{"plimsoll.dev/replace":"true"}}}`)

var clusterCauses = []cause{
	{name: "a request", apply: request},
	{name: "a termination taint", apply: patchNode(`{"spec":{"taints":[{"key":"aws-node-termination-handler/spot-itn","effect":"NoSchedule"}]}}`)},
	{name: "a request, with pods that only a surge can move", prepare: (*rig).forbidEvictions, apply: request},
	{name: "a bad condition", apply: patchNode(`{"status":{"conditions":[{"type":"KernelDeadlock","status":"True"}]}}`, "status")},
	{name: "its age", prepare: (*rig).awaitOldNode, further: groupMax - 1, apply: func(r *rig, group, _ string) error {
		r.configureGroup(fmt.Sprintf("{match: %s, maxAge: %s}", group, leastMaxAge))
		return nil
	}},
}

// providerCauses rest on what the externalgrpc protocol cannot tell.
var providerCauses = []cause{
	{name: "drift", apply: func(r *rig, group, node string) error {
		return r.cloud.sim.SetDrift(group, node, "its image is out of date")
	}},
	{name: "the provider's notice", apply: func(r *rig, group, node string) error {
		return r.cloud.sim.GiveNotice(group, node, cloudprovider.Notice{})
	}},
	{name: "maintenance", apply: func(r *rig, group, node string) error {
		return r.cloud.sim.GiveNotice(group, node, cloudprovider.Notice{Deadline: time.Now().Add(time.Hour)})
	}},
	{name: "a preferred group's return", prepare: (*rig).fallBack, apply: func(r *rig, _, _ string) error {
		return r.cloud.sim.SetFaults("west", sim.Faults{})
	}},
}

func patchNode(patch string, subresources ...string) func(r *rig, group, node string) error {
	return func(r *rig, _, node string) error {
		_, err := r.cluster.Client.CoreV1().Nodes().Patch(r.t.Context(), node, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
		return err
	}
}

// surviveReplacement strikes while a node is being replaced, for which the cloud sells exactly one.
func (r *rig) surviveReplacement(c cause, f fault) {
	if nodesFor(r.replicas) == maxNodes {
		r.scale(maxNodes)
		r.awaitSettled()
	}
	prepare := c.prepare
	if prepare == nil {
		prepare = (*rig).drawVictim
	}
	group, node, undo := prepare(r)
	when := r.drawMoment(f, true)
	r.t.Logf("%s %s is replaced for %s, and when %s: %s", time.Now().Format("15:04:05.000"), node, c.name, when, f.name)

	r.cloud.cancelAllowance()
	r.cloud.allow(1 + c.further)
	resume := r.changeUntil(func() { r.must(c.apply(r, group, node)) }, when)
	heal := f.inject(r)
	resume()
	time.Sleep(time.Duration(r.random.Int64N(int64(time.Second))))
	heal()
	r.await("the instance is deleted", func() error {
		if slices.ContainsFunc(r.cloud.group(group).Instances, func(i cloudprovider.Instance) bool { return i.ID == node }) {
			return errors.New("it is listed")
		}
		return nil
	})
	undo()
	r.awaitSettled()
}

// drawVictim returns any node but the anchor's.
func (r *rig) drawVictim() (group, node string, undo func()) {
	anchor, err := r.cluster.Client.CoreV1().Pods(corev1.NamespaceDefault).Get(r.t.Context(), "anchor", metav1.GetOptions{})
	r.must(err)
	for groups := r.cloud.sim.Actual(); ; {
		g := groups[r.random.IntN(len(groups))]
		if id := g.Instances[r.random.IntN(len(g.Instances))].ID; id != anchor.Spec.NodeName {
			return g.ID, id, func() {}
		}
	}
}
