package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
)

// checkSafety fails the test if anything has happened that no later step could put right.
func (r *rig) checkSafety() {
	r.t.Helper()
	if err := r.cloud.audit(); err != nil {
		r.t.Errorf("%v\nthe controller's log ends:\n%s", err, process.Tail(r.controller.Log(), 30))
	}
	if harm := r.cloud.server.Harm(); len(harm) > 0 {
		r.t.Fatal(errors.Join(harm...))
	}
	if killed := r.registrar.Killed(); len(killed) > 0 {
		r.t.Fatalf("pods lost their nodes: %v", killed)
	}
	if slices.Contains(r.cluster.Kubelets.Evicted(), "default/anchor") {
		r.t.Fatal("a pod that forbids it was evicted")
	}
}

// awaitSettled first sees the conditions through, the last one first.
func (r *rig) awaitSettled() {
	r.t.Helper()
	defer r.checkSafety() // Harm may be the very reason that it never converges.
	ends := r.ends
	r.ends = nil
	for _, end := range slices.Backward(ends) {
		end()
	}
	r.await("the cluster converges", r.settled)
}

// settled returns nil when the cloud and the cluster hold just what the load needs, with no trace of a removal.
func (r *rig) settled() error {
	instances, err := r.cloudSettled()
	if err != nil {
		return err
	}
	return errors.Join(r.nodesSettled(instances), r.podsSettled(), r.planSettled())
}

// cloudSettled returns the instances, if they are just what the load needs.
func (r *rig) cloudSettled() (instances []string, err error) {
	if r.cloud.writes.Load() > 0 || r.cloud.server.Writing() {
		return nil, errors.New("a write is under way")
	}
	for _, group := range r.cloud.sim.Actual() {
		if group.TargetSize != len(group.Instances) {
			return nil, fmt.Errorf("group %s has a target of %d and %d instances", group.ID, group.TargetSize, len(group.Instances))
		}
		for _, instance := range group.Instances {
			instances = append(instances, instance.ID)
		}
	}
	if want := nodesFor(r.replicas); len(instances) != want {
		return nil, fmt.Errorf("%d replicas need %d instances, and there are %v", r.replicas, want, instances)
	}
	return instances, nil
}

// livePlan returns the plan if a controller is connected. A plan outlives its stream, and a controller
// that has just started may still be waiting for the lease.
func livePlan(ctx context.Context, backend plimsollv1.AutoscalerServiceClient) (*plimsollv1.GetPlanResponse, error) {
	reply, err := backend.GetPlan(ctx, &plimsollv1.GetPlanRequest{})
	if err == nil && (reply.GetPlan() == nil || slices.ContainsFunc(reply.GetReport().GetWarnings(), reason.ControllerAway.Is)) {
		return nil, errors.New("no controller is connected")
	}
	return reply, err
}

// planSettled also shows that the halves have found each other again.
func (r *rig) planSettled() error {
	reply, err := livePlan(r.t.Context(), r.backend.Client)
	if err != nil {
		return err
	}
	plan, totals := reply.GetPlan(), reply.GetReport().GetTotals()
	if len(plan.GetResizes())+len(plan.GetRemovals()) > 0 || int(totals.GetReplicas()) != r.replicas {
		return fmt.Errorf("the backend plans %v for %v", plan, totals)
	}
	return nil
}

// nodesSettled also catches a false "deleted": the Node of such a machine is deleted, and never comes back.
func (r *rig) nodesSettled(instances []string) error {
	var nodes corev1.NodeList
	if err := r.cluster.Objects.List(r.t.Context(), &nodes); err != nil {
		return err
	}
	var names []string
	for _, node := range nodes.Items {
		if record, marked := node.Annotations[drainrecord.Annotation]; marked || len(node.Spec.Taints) > 0 || node.Spec.Unschedulable {
			return fmt.Errorf("node %s is left with taints %v, cordon %t and record %q", node.Name, node.Spec.Taints, node.Spec.Unschedulable, record)
		}
		names = append(names, node.Name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(instances))) {
		return fmt.Errorf("the nodes are %v, and the instances %v", names, instances)
	}
	return nil
}

func (r *rig) podsSettled() error {
	var pods corev1.PodList
	if err := r.cluster.Objects.List(r.t.Context(), &pods); err != nil {
		return err
	}
	running := 0
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			running++
		}
	}
	all := r.replicas + 1
	if want := min(all, maxNodes*podsPerNode); running != want || len(pods.Items) != all {
		return fmt.Errorf("%d of %d pods run, not %d of %d", running, len(pods.Items), want, all)
	}
	return nil
}

// unevicted lists the pods on a node that are not on their way out.
func (r *rig) unevicted(node string) ([]string, error) {
	var pods corev1.PodList
	err := r.cluster.Objects.List(r.t.Context(), &pods, client.MatchingFields{"spec.nodeName": node})
	var names []string
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return names, err
}

func (r *rig) watchNodes() watch.Interface {
	nodes, err := r.cluster.Client.CoreV1().Nodes().Watch(r.t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		r.t.Fatal(err)
	}
	return nodes
}

// sawDrain reads the events so far, and returns nil at the first that shows a drain's taint.
func sawDrain(nodes watch.Interface) error {
	for {
		select {
		case event := <-nodes.ResultChan():
			node, isNode := event.Object.(*corev1.Node)
			if !isNode {
				return fmt.Errorf("the watch has ended: %v", event.Object)
			}
			if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == drainrule.DrainTaint }) {
				return nil
			}
		case <-time.After(50 * time.Millisecond):
			return errors.New("no node has been tainted")
		}
	}
}
