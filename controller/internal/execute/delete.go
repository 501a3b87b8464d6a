package execute

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	longestDelay = 2 * time.Minute
	// doubtLasts is how long a cloud may take to show a deletion whose answer was lost.
	// Until then, a refusal of the repeated call may be due to that very deletion.
	doubtLasts = time.Minute
)

var errOccupied = errors.New("a pod has landed since the drain")

// deleteNode deletes a drained node's instance. Calling the job off stops it only until the deletion is recorded.
func (e *Executor) deleteNode(ctx, wanted context.Context, j *job) ending {
	if e.deletions.Acquire(wanted, 1) != nil {
		return again
	}
	defer e.deletions.Release(1)
	token, repeat, err := e.prepareDeletion(wanted, j)
	switch {
	case errors.Is(err, errOccupied):
		drain := job{order: j.order, node: j.node, plan: j.plan}
		drain.step = stepDrain
		return e.conclude(wanted, &drain, e.drain(wanted, &drain))
	case repeat && errors.As(err, new(haltError)) && !e.DryRun:
		// It is too late for a veto alone. A dry run can fetch the refusal that gives the node back.
		probe := &plimsollv1.DeleteNodeRequest{GroupId: j.group, InstanceId: j.instance, SessionToken: token, Execution: plimsollv1.Execution_EXECUTION_DRY_RUN}
		if _, refusal := e.Backend.DeleteNode(ctx, probe); refused(refusal) {
			return e.afterFailedDeletion(ctx, j, refusal, repeat)
		}
		return e.conclude(wanted, j, err)
	case err != nil || e.DryRun:
		return e.conclude(wanted, j, err)
	}
	if _, err := e.advance(ctx, j, drainrecord.Drained, drainrecord.Deleting); err != nil {
		return e.conclude(ctx, j, err)
	}
	if err = e.callDelete(ctx, j, token); err == nil {
		return final
	}
	return e.afterFailedDeletion(ctx, j, err, repeat)
}

// prepareDeletion makes the last checks, live. Even if they fail, it reports whether DeleteNode may have been
// called for this instance before.
func (e *Executor) prepareDeletion(ctx context.Context, j *job) (token string, repeat bool, err error) {
	check := func(node *corev1.Node) (drainrecord.Record, error) {
		record := drainrecord.Read(node)
		sameInstance := record.Group == j.group && record.Instance == j.instance
		repeat = sameInstance && record.Phase == drainrecord.Deleting
		if !repeat && (!sameInstance || record.Phase != drainrecord.Drained) {
			return record, veto(reason.DeletionWithoutDrain.With())
		}
		return j.checkDraining(node)
	}
	var node *corev1.Node
	for start := time.Now(); ; sleep.For(ctx, time.Second) {
		if token, err = e.awaitPlan(ctx); err != nil {
			return "", false, err
		}
		if node, err = e.mark(ctx, j.node, check); err != nil {
			return token, repeat, err
		}
		if repeat || !delaysDeletion(node) || time.Since(start) >= longestDelay {
			break
		}
	}
	found, err := e.inspector(j.node).inspect(ctx, node)
	if err == nil && !found.none() {
		err = errOccupied
	}
	return token, repeat, err
}

func delaysDeletion(node *corev1.Node) bool {
	for key := range node.Annotations {
		if strings.HasPrefix(key, drainrule.DelayDeletionPrefix) {
			return true
		}
	}
	return false
}

func (e *Executor) callDelete(ctx context.Context, j *job, token string) error {
	_, err := e.Backend.DeleteNode(ctx, &plimsollv1.DeleteNodeRequest{GroupId: j.group, InstanceId: j.instance, SessionToken: token})
	if err == nil {
		e.report(j, done, j.why)
	}
	return err
}

// afterFailedDeletion gives the node back after a definite refusal, and otherwise keeps it drained.
func (e *Executor) afterFailedDeletion(ctx context.Context, j *job, failure error, repeat bool) ending {
	e.mu.Lock()
	state, known := e.nodes[j.node]
	doubt := repeat && time.Since(state.doubted) < doubtLasts
	if known && !refused(failure) && !postponed(failure) {
		state.doubted, doubt = time.Now(), true
		e.nodes[j.node] = state
	}
	e.mu.Unlock()

	why, end := reason.DeletionUnconfirmed.With("error", words(failure)), again
	var err error
	switch {
	case known && !doubt && refused(failure):
		why, end = reason.DeletionRefused.With("error", words(failure)), onNewPlan
		_, err = e.mark(ctx, j.node, func(*corev1.Node) (drainrecord.Record, error) { return drainrecord.Record{}, nil })
	case !repeat && postponed(failure):
		_, err = e.advance(ctx, j, drainrecord.Deleting, drainrecord.Drained)
	}
	e.warnOf(ctx, j, "cannot record that the instance was not deleted", err)
	if ctx.Err() == nil {
		e.report(j, failed, why)
	}
	return end
}

// refused reports whether the call deleted nothing, and a repeat would fare no better.
func refused(err error) bool {
	switch status.Code(err) {
	case codes.FailedPrecondition, codes.NotFound, codes.InvalidArgument, codes.OutOfRange,
		codes.PermissionDenied, codes.Unauthenticated, codes.Unimplemented:
		return true
	default:
		return false
	}
}

// postponed reports whether the call deleted nothing, and a repeat may work.
func postponed(err error) bool {
	return status.Code(err) == codes.Aborted || status.Code(err) == codes.ResourceExhausted
}

// deleteObject removes the Node of an instance that is gone. That would kill its pods, so a
// node that is not drained yet must at least have stopped being ready.
func (e *Executor) deleteObject(ctx context.Context, j *job) ending {
	node, err := e.mark(ctx, j.node, func(node *corev1.Node) (drainrecord.Record, error) { return drainrecord.Read(node), nil })
	if err != nil {
		e.warnOf(ctx, j, "cannot read the Node", err)
		return again
	}
	record := drainrecord.Read(node)
	if string(node.UID) != j.uid || !record.Draining() || (record.Phase == drainrecord.Evicting && drainrule.NodeReady(node)) {
		return again
	}
	if e.DryRun {
		e.Log.Info("would delete the Node, whose instance is gone", j.logFields()...)
		return final
	}
	err = e.Cluster.CoreV1().Nodes().Delete(ctx, j.node, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(j.uid)})
	if err != nil && !apierrors.IsNotFound(err) {
		e.warnOf(ctx, j, "cannot delete the Node", err)
		return again
	}
	e.Log.Info("deleted the Node, whose instance is gone", j.logFields()...)
	return final
}
