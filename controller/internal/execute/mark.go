package execute

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;patch;delete

// markPatch leaves alone the fields of a newer Kubernetes, which an update would drop.
type markPatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
		Labels          map[string]*string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Taints []corev1.Taint `json:"taints"`
	} `json:"spec"`
}

// mark reads a node live, and writes the record that next returns together with its taint and label,
// on condition that the node has not changed meanwhile. It returns the node as it last saw it, if it did.
func mark(ctx context.Context, cluster kubernetes.Interface, name string, next func(*corev1.Node) (drainrecord.Record, error)) (*corev1.Node, error) {
	nodes := cluster.CoreV1().Nodes()
	var seen *corev1.Node
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		seen = node
		record, err := next(node)
		if err != nil {
			return err
		}
		marked := node.DeepCopy()
		drainrecord.Write(marked, record)
		if inPlace(node, marked) {
			return nil
		}
		if node, err = nodes.Patch(ctx, name, types.MergePatchType, patchFor(marked), metav1.PatchOptions{}); err == nil {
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

func patchFor(node *corev1.Node) []byte {
	var patch markPatch
	patch.Metadata.ResourceVersion, patch.Spec.Taints = node.ResourceVersion, node.Spec.Taints
	patch.Metadata.Annotations = entryPatch(node.Annotations, drainrecord.Annotation)
	patch.Metadata.Labels = entryPatch(node.Labels, corev1.LabelNodeExcludeBalancers)
	data, _ := json.Marshal(patch) // Strings and taints always encode.
	return data
}

// entryPatch sets one key to its value in the map, or removes it if it has none.
func entryPatch(entries map[string]string, key string) map[string]*string {
	if value, found := entries[key]; found {
		return map[string]*string{key: &value}
	}
	return map[string]*string{key: nil}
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
