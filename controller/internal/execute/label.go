package execute

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// label gives a node the labels of its offering. It runs again for as long as plans ask, since labels can be taken off.
func (e *Executor) label(ctx context.Context, j *job) ending {
	name := j.labels.GetNodeName()
	if e.DryRun {
		e.Log.Info("would label", "node", name, "labels", j.labels.GetLabels())
		return final
	}
	nodes := e.Cluster.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil || string(node.UID) != j.uid {
			return err
		}
		labelled := node.DeepCopy()
		labelled.Labels = labels.Merge(j.labels.GetLabels(), node.Labels) // The node's own win.
		if len(labelled.Labels) == len(node.Labels) {
			return nil
		}
		patch, err := patchBetween(node, labelled)
		if err != nil {
			return err
		}
		_, err = nodes.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if err != nil {
		e.warnOf(ctx, j, "cannot label node "+name, err)
		return again
	}
	return onNewPlan
}
