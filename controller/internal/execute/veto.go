package execute

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// haltError ends a removal and gives the node back.
type haltError struct {
	result plimsollv1.OutcomeResult
	why    *plimsollv1.Reason
}

func (h haltError) Error() string { return h.why.GetMessage() }

func veto(why *plimsollv1.Reason) error { return haltError{vetoed, why} }

// checkNode vetoes the removal of another node than the plan meant, or of one that is marked to stay.
func (j *job) checkNode(node *corev1.Node) error {
	if string(node.UID) != j.uid {
		return veto(reason.NodeReplaced.With())
	}
	if blocker := drainrule.NodeBlocker(node.Annotations); blocker != nil {
		return veto(blocker)
	}
	if hasForeignTaint(node, drainrule.DrainTaint) {
		return veto(reason.ForeignDrain.With("taint", drainrule.DrainTaint))
	}
	return nil
}

// checkDraining also vetoes if the drain's record or taint has gone, since pods may land again.
// For a node that is being deleted it is too late, and mark puts the taint back.
func (j *job) checkDraining(node *corev1.Node) (drainrecord.Record, error) {
	record := drainrecord.Read(node)
	if err := j.checkNode(node); err != nil {
		return record, err
	}
	if !record.Draining() || (record.Phase != drainrecord.Deleting && !slices.ContainsFunc(node.Spec.Taints, record.Owns)) {
		return record, veto(reason.DrainTaintRemoved.With())
	}
	return record, nil
}

func hasForeignTaint(node *corev1.Node, key string) bool {
	record := drainrecord.Read(node)
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key && !record.Owns(taint) })
}

// conclude reports why a drain or a deletion stopped, and gives the node back if it cannot go on.
// After any other error the record stays, and the next plan resumes or undoes it.
func (e *Executor) conclude(ctx context.Context, j *job, err error) ending {
	switch halt, halted := errors.AsType[haltError](err); {
	case halted:
		_, err = e.mark(ctx, j.node, undone)
		e.warnOf(ctx, j, "cannot give the node back", err)
		e.report(j, halt.result, halt.why)
		return onNewPlan
	case err == nil && e.DryRun:
		e.report(j, dryRun, j.why)
		return final
	case err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err):
		e.report(j, failed, reason.DrainFailed.With("error", words(err)))
	}
	return again
}
