// Package livenodes gives the conformance suite a cluster's Nodes. It stands apart so that
// integrators' tests do not compile a Kubernetes client.
package livenodes

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/kubeconfig"
)

// Cluster holds the Nodes.
type Cluster struct{ nodes typedcorev1.NodeInterface }

// Open fails unless the kubeconfig can list Nodes, so that no machine is created in vain.
func Open(ctx context.Context, kubeconfigPath string) (*Cluster, error) {
	config, _, err := kubeconfig.Load(kubeconfigPath)
	if err != nil {
		return nil, err
	}
	config.Timeout = 30 * time.Second
	client, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{client.Nodes()}
	_, err = c.ByProviderID(ctx)
	return c, err
}

// ByProviderID lists the Nodes.
func (c *Cluster) ByProviderID(ctx context.Context) (map[string]cloudprovider.Node, error) {
	list, err := c.nodes.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list Nodes: %w", err)
	}
	nodes := map[string]cloudprovider.Node{}
	for _, node := range list.Items {
		nodes[node.Spec.ProviderID] = cloudprovider.Node{Name: node.Name, Labels: node.Labels}
	}
	return nodes, nil
}

// Taint marks a Node as the controller does before a deletion.
func (c *Cluster) Taint(ctx context.Context, doomed cloudprovider.Node) error {
	taint := corev1.Taint{Key: drainrule.DrainTaint, Value: strconv.FormatInt(time.Now().Unix(), 10), Effect: corev1.TaintEffectNoSchedule}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := c.nodes.Get(ctx, doomed.Name, metav1.GetOptions{})
		if err != nil || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			return err
		}
		node.Spec.Taints = append(node.Spec.Taints, taint)
		_, err = c.nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot taint Node %s: %w", doomed.Name, err)
	}
	return nil
}
