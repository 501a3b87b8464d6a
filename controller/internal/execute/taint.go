package execute

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
)

// softTaint steers new pods away from a node that waits its turn.
func (e *Executor) softTaint(ctx context.Context, j *job) ending {
	if e.DryRun {
		e.Log.Info("would mark as unneeded", append(j.logFields(), "reason", j.why.GetMessage())...)
		return final
	}
	if e.softTaints.Wait(ctx) != nil {
		return again
	}
	_, err := e.mark(ctx, j.node, func(node *corev1.Node) (drainrecord.Record, error) {
		record := drainrecord.Read(node)
		if record.Phase == "" && j.checkNode(node) == nil && !hasForeignTaint(node, drainrule.CandidateTaint) {
			record = drainrecord.Record{Phase: drainrecord.Waiting, Started: time.Now()}
		}
		return record, nil
	})
	e.warnOf(ctx, j, "cannot mark the node as unneeded", err)
	return again
}

// taint records the drain, taints the node and excludes it from load balancers, in one write.
func (e *Executor) taint(ctx context.Context, j *job) (*corev1.Node, error) {
	if _, err := e.awaitPlan(ctx); err != nil {
		return nil, err
	}
	return e.mark(ctx, j.node, func(node *corev1.Node) (drainrecord.Record, error) {
		record := drainrecord.Read(node)
		switch record.Phase {
		case drainrecord.Deleting, drainrecord.Evicting:
		case drainrecord.Drained:
			record.Phase = drainrecord.Evicting
		default:
			record = drainrecord.Record{Phase: drainrecord.Evicting, Group: j.group, Instance: j.instance, Started: time.Now()}
		}
		if record.Excluded.IsZero() {
			record.Excluded = time.Now()
		}
		return record, j.checkNode(node)
	})
}

// giveBack undoes a removal that no plan wants.
func (e *Executor) giveBack(ctx context.Context, j *job) ending {
	if j.instance == "" && e.softTaints.Wait(ctx) != nil {
		return again
	}
	var was drainrecord.Record
	_, err := e.mark(ctx, j.node, func(node *corev1.Node) (drainrecord.Record, error) {
		was = drainrecord.Read(node)
		return undone(node)
	})
	e.warnOf(ctx, j, "cannot give the node back", err)
	if err == nil && was.Draining() && was.Phase != drainrecord.Deleting {
		why := reason.DrainCalledOff.With()
		if j.step == stepAbandon {
			why = reason.BackendSilent.With("duration", e.patience().String())
		}
		e.report(j, failed, why)
	}
	return again
}

// softTaintsPending reports whether a node is still to be marked as unneeded. The caller holds the lock.
func (e *Executor) softTaintsPending() bool {
	for _, j := range e.jobs {
		if j.step == stepWait && j.cancel != nil {
			return true
		}
	}
	return false
}
