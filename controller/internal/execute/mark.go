package execute

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;patch;delete

// patchBetween returns the merge patch from one object to the other, which fails if the object has changed meanwhile.
// Unlike an update, it leaves alone the fields of a newer Kubernetes.
func patchBetween(read, wanted client.Object) ([]byte, error) {
	return client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{}).Data(wanted)
}

// mark reads a node live, and writes the record that next returns together with its taint and label,
// on condition that the node has not changed meanwhile. It returns the node as it last saw it, if it did.
// A dry run reads and checks, and stops short of the write.
func mark(ctx context.Context, cluster kubernetes.Interface, name string, dryRun bool, next func(*corev1.Node) (drainrecord.Record, error)) (*corev1.Node, error) {
	nodes := cluster.CoreV1().Nodes()
	var seen *corev1.Node
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		seen = node
		record, err := next(node)
		if err != nil || dryRun {
			return err
		}
		marked := node.DeepCopy()
		drainrecord.Write(marked, record)
		if inPlace(node, marked) {
			return nil
		}
		patch, err := patchBetween(node, marked)
		if err != nil {
			return err
		}
		if node, err = nodes.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err == nil {
			seen = node
		}
		return err
	})
	return seen, err
}

// inPlace reports whether a node is marked already. A taint that was removed comes back only once a deletion has begun.
func inPlace(node, marked *corev1.Node) bool {
	const label = corev1.LabelNodeExcludeBalancers
	record := drainrecord.Read(marked)
	return record == drainrecord.Read(node) && node.Labels[label] == marked.Labels[label] &&
		(record.Phase != drainrecord.Deleting || slices.ContainsFunc(node.Spec.Taints, record.Owns))
}

// isMarked reports whether there is anything to undo. The label outlasts a record that someone else removes.
func isMarked(node *corev1.Node) bool {
	return drainrecord.Read(node).Phase != "" || drainrecord.OwnsLabel(node)
}

// undone is the record of a node that is given back. An instance whose deletion may have begun keeps its taint.
func undone(node *corev1.Node) (drainrecord.Record, error) {
	if record := drainrecord.Read(node); record.Phase == drainrecord.Deleting {
		return record, nil
	}
	return drainrecord.Record{}, nil
}

// eachNode visits every node, read live and page by page.
func eachNode(ctx context.Context, cluster kubernetes.Interface, visit func(*corev1.Node)) error {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return cluster.CoreV1().Nodes().List(ctx, options)
	}
	pages := pager.New(list)
	pages.PageBufferSize = 1
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(*corev1.Node))
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	return nil
}
