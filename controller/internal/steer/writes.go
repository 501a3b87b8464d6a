package steer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;patch

// operation is a step of a JSON patch. Several controllers write to a new node at once, so a condition on its
// resource version would mostly fail. A test of just the field concerned does not. A test for nil is one for absence.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func encode(operations ...operation) []byte {
	data, _ := json.Marshal(operations) // Strings and taints always encode.
	return data
}

func heldAt(node *corev1.Node) int {
	return slices.IndexFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == drainrule.HeldTaint })
}

func addTaint(node *corev1.Node) []byte {
	taint := corev1.Taint{Key: drainrule.HeldTaint, Effect: corev1.TaintEffectNoSchedule}
	switch {
	case heldAt(node) >= 0:
		return nil
	case len(node.Spec.Taints) == 0:
		return encode(operation{"test", "/spec/taints", nil}, operation{"add", "/spec/taints", []corev1.Taint{taint}})
	}
	return encode(operation{"add", "/spec/taints/-", taint})
}

func removeTaint(node *corev1.Node) []byte {
	at := heldAt(node)
	if at < 0 {
		return nil
	}
	path := "/spec/taints/" + strconv.Itoa(at)
	return encode(operation{"test", path + "/key", drainrule.HeldTaint}, operation{"remove", path, nil})
}

// unread stands for a node that has to be read before it is written.
func unread(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// editTaints patches a node as it was last seen, and reads it again only if that fails.
// It returns the node as written, or nil if it is gone.
func editTaints(ctx context.Context, cluster typedcorev1.NodesGetter, node *corev1.Node, edit func(*corev1.Node) []byte) (*corev1.Node, error) {
	const attempts = 3
	name := node.Name
	var err error
	for attempt := range attempts {
		if attempt > 0 || node.ResourceVersion == "" {
			if node, err = cluster.Nodes().Get(ctx, name, metav1.GetOptions{}); err != nil {
				break
			}
		}
		patch := edit(node)
		if patch == nil {
			return node, nil
		}
		if node, err = cluster.Nodes().Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{}); err == nil {
			return node, nil
		}
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return nil, err
}

// Release removes the taint from every held node, and returns their names.
func Release(ctx context.Context, cluster typedcorev1.NodesGetter, dryRun bool) (released []string, err error) {
	var failures []error
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return cluster.Nodes().List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		node := object.(*corev1.Node)
		if heldAt(node) < 0 {
			return nil
		}
		if !dryRun {
			if _, err := editTaints(ctx, cluster, node, removeTaint); err != nil {
				failures = append(failures, fmt.Errorf("node %s: %w", node.Name, err))
				return nil
			}
		}
		released = append(released, node.Name)
		return nil
	})
	if err != nil {
		failures = append(failures, fmt.Errorf("listing nodes: %w", err))
	}
	return released, errors.Join(failures...)
}
