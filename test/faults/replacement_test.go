package faults

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// A cause makes one node due for replacement. The node is named after its instance.
type cause struct {
	name  string
	apply func(r *rig, group, node string) error
}

var clusterCauses = []cause{
	{"a request", patchNode(`{"metadata":{"annotations":{"plimsoll.dev/replace":"true"}}}`)},
	{"a termination taint", patchNode(`{"spec":{"taints":[{"key":"aws-node-termination-handler/spot-itn","effect":"NoSchedule"}]}}`)},
}

// providerCauses cannot be told in the externalgrpc protocol.
var providerCauses = []cause{
	{"drift", func(r *rig, group, node string) error {
		return r.cloud.sim.SetDrift(group, node, "its image is out of date")
	}},
	{"the provider's notice", func(r *rig, group, node string) error {
		return r.cloud.sim.GiveNotice(group, node, cloudprovider.Notice{})
	}},
}

func patchNode(patch string) func(r *rig, group, node string) error {
	return func(r *rig, _, node string) error {
		_, err := r.cluster.Client.CoreV1().Nodes().Patch(r.t.Context(), node, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}
}

// surviveReplacement strikes while a node is being replaced, for which the cloud sells exactly one.
func (r *rig) surviveReplacement(c cause, f fault) {
	if nodesFor(r.replicas) == maxNodes {
		r.scale(maxNodes)
		r.awaitSettled()
	}
	group, node := r.drawVictim()
	when := r.drawMoment(f, true)
	r.t.Logf("%s %s is replaced for %s, and when %s: %s", time.Now().Format("15:04:05.000"), node, c.name, when, f.name)

	r.cloud.cancelAllowance()
	r.cloud.allow(1)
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
	r.awaitSettled()
}

// drawVictim returns any node but the anchor's.
func (r *rig) drawVictim() (group, node string) {
	anchor, err := r.cluster.Client.CoreV1().Pods(corev1.NamespaceDefault).Get(r.t.Context(), "anchor", metav1.GetOptions{})
	r.must(err)
	for groups := r.cloud.sim.Actual(); ; {
		g := groups[r.random.IntN(len(groups))]
		if id := g.Instances[r.random.IntN(len(g.Instances))].ID; id != anchor.Spec.NodeName {
			return g.ID, id
		}
	}
}
