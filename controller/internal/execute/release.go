package execute

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
)

// Release gives back every node on which a removal is recorded, and returns their names.
// It leaves, and returns as deleting, those whose instances the cloud may already be deleting.
func Release(ctx context.Context, cluster kubernetes.Interface, dryRun bool) (released, deleting []string, err error) {
	var failures []error
	err = eachNode(ctx, cluster, func(node *corev1.Node) {
		name := node.Name
		if !isMarked(node) {
			return
		}
		node, err := mark(ctx, cluster, name, dryRun, undone)
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			failures = append(failures, fmt.Errorf("node %s: %w", name, err))
		case drainrecord.Read(node).Phase == drainrecord.Deleting:
			deleting = append(deleting, name)
		default:
			released = append(released, name)
		}
	})
	return released, deleting, errors.Join(append(failures, err)...)
}
