package execute

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
)

// nodeState is the latest that the watch, or a job's own read or write, has shown of a node.
type nodeState struct {
	uid     types.UID
	version string
	record  drainrecord.Record
	// doubted is when a call of DeleteNode last ended without an answer, or may have.
	doubted time.Time
}

// Observe tells the executor of a whole or trimmed node.
func (e *Executor) Observe(node *corev1.Node, present bool) {
	if present {
		e.see(node, true)
	} else {
		e.forget(node.Name)
	}
}

// see keeps the later of two sightings. Only the watch may add a node, since only it will tell of its removal.
func (e *Executor) see(node *corev1.Node, add bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	old, known := e.nodes[node.Name]
	if order, err := resourceversion.CompareResourceVersion(node.ResourceVersion, old.version); (!known && !add) || (err == nil && order <= 0) {
		return
	}
	state := nodeState{uid: node.UID, version: node.ResourceVersion, record: drainrecord.Read(node), doubted: old.doubted}
	if state.record.Phase == drainrecord.Deleting && old.record.Phase != drainrecord.Deleting {
		state.doubted = time.Now()
	}
	e.nodes[node.Name] = state
	_, wasMarked := e.marked[node.Name]
	marked := isMarked(node)
	delete(e.marked, node.Name)
	if marked {
		e.marked[node.Name] = state.record.Phase
	}
	if state.record != old.record || state.uid != old.uid || marked != wasMarked {
		e.wake.Ring()
	}
}

func (e *Executor) forget(name string) {
	e.update(func() {
		delete(e.nodes, name)
		delete(e.marked, name)
	})
}

// mark is the package's mark, for a job. The executor learns what it saw.
func (e *Executor) mark(ctx context.Context, name string, next func(*corev1.Node) (drainrecord.Record, error)) (*corev1.Node, error) {
	node, err := mark(ctx, e.Cluster, name, e.DryRun, next)
	if apierrors.IsNotFound(err) {
		e.forget(name)
	} else if node != nil {
		e.see(node, false)
	}
	return node, err
}
