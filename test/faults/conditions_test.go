package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/testserver"
)

// A condition is a way in which a real cluster or a real provider is rude. It holds while a fault strikes and heals.
type condition struct {
	name string
	// needs is the change of load that makes it matter.
	needs change
	// unsettles is set if the change of load may then lead to no write and no drain, so that a fault cannot wait for one.
	unsettles bool
	// begin's result waits for what must come about under the condition, and then ends it.
	begin func(*rig) (end func())
}

// A change is the direction in which the load moves.
type change int

const (
	anyChange change = iota
	// growth is by two nodes or more, so that an order can be built in part.
	growth
	shrinkage
)

var rudeness = []condition{
	{name: "a label and a resource come late", needs: growth, begin: startingUp(startUp{tuning: 1500 * time.Millisecond})},
	{name: "boots are uneven", needs: growth, begin: startingUp(startUp{longestBoot: 3 * time.Second})},
	{name: "an upgrade taints every node", needs: growth, unsettles: true, begin: taintAll},
	{name: "a node is cordoned", unsettles: true, begin: cordonOne},
	{name: "a spot node is lost", unsettles: true, begin: loseSpotNode},
	{name: "a pod needs one zone", needs: shrinkage, unsettles: true, begin: needZone},
	{name: "a StatefulSet is stuck", unsettles: true, begin: stickStatefulSet},
	{name: "admission refuses a workload's pods", begin: refusePods},
	{name: "admission shrinks a workload's pods", needs: shrinkage, begin: shrinkPods},
	{name: "a Job runs", needs: shrinkage, unsettles: true, begin: runJob},
	{name: "a proxy keeps cutting the stream", needs: shrinkage, begin: keepCutting},
}

// serverModes returns a condition for each habit of other people's externalgrpc servers.
func serverModes() (conditions []condition) {
	needs := map[testserver.Mode]change{testserver.Standby: shrinkage, testserver.CountsDeleted: shrinkage, testserver.RefillsCache: shrinkage}
	for _, mode := range testserver.Modes {
		if mode == testserver.Plain {
			continue
		}
		c := condition{name: "the server " + string(mode), needs: growth, begin: func(r *rig) func() {
			r.cloud.server.SetMode(mode)
			return func() {
				r.awaitSettled()
				r.cloud.server.SetMode(testserver.Plain)
			}
		}}
		if other, differs := needs[mode]; differs {
			c.needs = other
		}
		conditions = append(conditions, c)
	}
	return conditions
}

func startingUp(s startUp) func(*rig) func() {
	return func(r *rig) func() {
		r.machines.setStartUp(s)
		return func() {
			r.awaitSettled()
			r.machines.setStartUp(startUp{})
		}
	}
}

// taintAll hides the free room of the nodes that exist, which is two nodes' at most. New nodes have no taint.
func taintAll(r *rig) func() {
	r.cloud.allow(2)
	taint := corev1.Taint{Key: "eks.amazonaws.com/nodegroup", Value: "unschedulable", Effect: corev1.TaintEffectNoSchedule}
	names := r.nodeNames()
	for _, name := range names {
		r.editNode(name, func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, taint) })
	}
	return func() {
		r.await("the load runs or the groups are full", func() error {
			if len(r.nodeNames()) == maxNodes {
				return nil
			}
			return r.podsSettled()
		})
		for _, name := range names {
			r.editNode(name, func(node *corev1.Node) {
				node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key })
			})
		}
	}
}

func cordonOne(r *rig) func() {
	r.cloud.allow(1)
	names := r.nodeNames()
	name := names[r.random.IntN(len(names))]
	r.editNode(name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	return func() { r.editNode(name, func(node *corev1.Node) { node.Spec.Unschedulable = false }) }
}

// loseSpotNode takes a machine away after a notice, on which its pods are deleted. It spares the anchor, which would not come back.
func loseSpotNode(r *rig) func() {
	r.cloud.allow(1)
	ctx, pods := r.t.Context(), r.cluster.Client.CoreV1().Pods(corev1.NamespaceDefault)
	anchor, err := pods.Get(ctx, "anchor", metav1.GetOptions{})
	r.must(err)
	names := slices.DeleteFunc(r.nodeNames(), func(name string) bool { return name == anchor.Spec.NodeName })
	name := names[r.random.IntN(len(names))]
	r.editNode(name, func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "aws-node-termination-handler/spot-itn", Effect: corev1.TaintEffectNoSchedule})
	})
	r.await("the spot node's pods have gone", func() error {
		onNode := metav1.ListOptions{FieldSelector: "spec.nodeName=" + name}
		left, err := pods.List(ctx, onNode)
		if err != nil || len(left.Items) == 0 {
			return err
		}
		return errors.Join(errors.New("some are left"), pods.DeleteCollection(ctx, metav1.DeleteOptions{}, onNode))
	})
	r.must(r.cloud.reclaim(name))
	r.must(client.IgnoreNotFound(r.cluster.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})))
	return func() {}
}

// keepCutting lets each stream live for a moment only.
func keepCutting(r *rig) func() {
	ctx, stop := context.WithCancel(r.t.Context())
	backend := r.backend.Client
	var cutter sync.WaitGroup
	cutter.Go(func() {
		for ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
			if _, err := livePlan(ctx, backend); err == nil {
				time.Sleep(time.Second)
				r.service.cutAll()
			}
		}
	})
	return func() {
		defer cutter.Wait()
		defer stop()
		r.awaitSize()
	}
}

// awaitSize waits until the cloud holds just what the load needs.
func (r *rig) awaitSize() {
	r.t.Helper()
	r.await(fmt.Sprintf("the cloud has just the machines for %d replicas", r.replicas), func() error {
		_, err := r.cloudSettled()
		return err
	})
}

func (r *rig) nodeNames() (names []string) {
	var nodes corev1.NodeList
	r.must(r.cluster.Objects.List(r.t.Context(), &nodes))
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	return names
}

// editNode does nothing to a node that has gone.
func (r *rig) editNode(name string, edit func(*corev1.Node)) {
	r.t.Helper()
	r.must(client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var node corev1.Node
		if err := r.cluster.Objects.Get(r.t.Context(), client.ObjectKey{Name: name}, &node); err != nil {
			return err
		}
		edit(&node)
		return r.cluster.Objects.Update(r.t.Context(), &node)
	})))
}
