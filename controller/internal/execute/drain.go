package execute

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/events"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
)

const (
	// settleFor lets bindings that the scheduler decided before it saw the taint reach the API server.
	settleFor = 2 * time.Second
	// softTaintPatience is how long evictions wait for the plan's other nodes to be marked.
	softTaintPatience = 10 * time.Second
)

// drain taints a node and empties it. It picks up a drain that is recorded already.
func (e *Executor) drain(ctx context.Context, j *job) error {
	in := e.inspector(j.node)
	node, err := e.mark(ctx, j.node, func(node *corev1.Node) (drainrecord.Record, error) {
		return drainrecord.Read(node), j.checkNode(node)
	})
	if err != nil {
		return err
	}
	before := drainrecord.Read(node)
	found, err := in.inspect(ctx, node)
	switch {
	case err != nil:
		return err
	case !before.Draining() && found.exhausted != nil:
		return veto(found.exhausted)
	case found.none() && (before.Phase == drainrecord.Drained || before.Phase == drainrecord.Deleting):
		return nil
	}
	if !before.Draining() {
		if err := in.checkSurges(ctx, found.surging); err != nil {
			return err
		}
	}
	if err := e.awaitExpected(ctx, j.node, found.evict); err != nil {
		return err
	}
	if err := in.awaitTurn(ctx, len(found.evict) > 0); err != nil || e.DryRun {
		return err
	}
	if node, err = e.taint(ctx, j); err != nil {
		return err
	}
	if !before.Draining() {
		e.Log.Info("draining", append(j.logFields(), "pods", len(found.evict), "reason", j.why.GetMessage())...)
		e.nodeEvent(j, corev1.EventTypeNormal, "ScaleDown", "draining: "+events.Sentence(j.why))
	}
	sleep.For(ctx, settleFor)
	started := drainrecord.Read(node).Started
	if err := newEviction(in, j, started).run(ctx); err != nil {
		return err
	}
	if _, err := e.advance(ctx, j, drainrecord.Evicting, drainrecord.Drained); err != nil {
		return err
	}
	e.Metrics.DrainSeconds.Observe(time.Since(started).Seconds())
	e.report(j, done, j.why)
	return nil
}

// advance moves a drain that is in one phase to another, and leaves one in any other phase as it is.
func (e *Executor) advance(ctx context.Context, j *job, from, to drainrecord.Phase) (*corev1.Node, error) {
	return e.mark(ctx, j.node, func(node *corev1.Node) (drainrecord.Record, error) {
		record, err := j.checkDraining(node)
		if record.Phase == from {
			record.Phase = to
		}
		return record, err
	})
}
