package execute

import (
	"context"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const forever = time.Duration(math.MaxInt64)

var jobBackoff = wait.Backoff{Duration: time.Second, Factor: 2, Cap: time.Minute, Steps: math.MaxInt}

// subject is what a job works on: a node, a group, a group's instance that has no node, or a node's labels.
type subject struct{ node, group, instance, labelsOf string }

type step uint8

const (
	stepResize step = iota
	stepWait
	stepDrain
	stepDelete
	stepDeleteInstance
	stepDeleteObject
	stepGiveBack
	stepAbandon
	stepLabel
)

// task is what is wanted of a subject. Equal tasks are the same piece of work, whichever plan lists them.
type task struct {
	step                 step
	uid, group, instance string
	providerID, revision string
	from, to             int32
	request              string
}

// order is a task with the plan's words for it.
type order struct {
	task
	why      *plimsollv1.Reason
	launches []*plimsollv1.Launch
	labels   *plimsollv1.NodeLabels
}

// job is a task that runs, or the memory of one that has, kept for as long as the task is wanted.
type job struct {
	order
	node string
	plan *plimsollv1.Plan
	// cancel is nil unless the job runs.
	cancel context.CancelFunc
	// done is set if the task must not run again.
	done      bool
	notBefore time.Time
	backoff   wait.Backoff
}

// ending is how a job's run ended.
type ending uint8

const (
	// final: the task never runs again.
	final ending = iota
	// again: the task runs again after a back-off, if it is still wanted.
	again
	// onNewPlan: the same, but only once a later plan wants it.
	onNewPlan
)

// reconcile starts and stops jobs, and returns how long it can wait if nothing changes.
func (e *Executor) reconcile(ctx context.Context) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.countRemovals()
	e.reconciled = e.plan
	orders, idle := e.orders()
	for s, j := range e.jobs {
		if o, wanted := orders[s]; wanted && o.task == j.task {
			continue
		}
		if j.cancel == nil {
			delete(e.jobs, s)
		} else if supersedes(orders[s], j) {
			j.cancel()
		}
	}
	for s, o := range orders {
		idle = min(idle, e.startIfDue(ctx, s, o))
	}
	return idle
}

// supersedes reports whether a running job whose task is no longer wanted has to stop, rather than finish.
func supersedes(next order, j *job) bool {
	if j.step == stepDrain && next.step == stepDelete {
		return false
	}
	return j.step == stepWait || j.step == stepDrain || j.step == stepDelete || j.step == stepDeleteInstance
}

// orders returns all that is wanted now, and how long that holds without news.
func (e *Executor) orders() (map[subject]order, time.Duration) {
	orders := map[subject]order{}
	untilAbandoned := time.Until(e.expires) + e.patience()
	undo := stepAbandon
	switch {
	case untilAbandoned <= 0 && e.fenced:
		return orders, forever
	case untilAbandoned <= 0:
		untilAbandoned = forever
	case e.plan == nil:
		return orders, untilAbandoned
	default:
		undo = stepGiveBack
		e.addPlanned(orders)
	}
	for name, phase := range e.marked {
		if phase == drainrecord.Deleting || e.DryRun {
			continue
		}
		state := e.nodes[name]
		o, listed := orders[subject{node: name}]
		if !listed || (o.step == stepWait && state.record.Draining()) {
			orders[subject{node: name}] = order{task: task{step: undo, uid: string(state.uid), group: state.record.Group, instance: state.record.Instance}}
		}
	}
	return orders, untilAbandoned
}

func (e *Executor) patience() time.Duration { return min(abandonAfter, e.DrainTimeout) }

func (e *Executor) addPlanned(orders map[subject]order) {
	for _, r := range e.plan.GetResizes() {
		t := task{step: stepResize, group: r.GetGroupId(), revision: r.GetExpectedRevision(), from: r.GetFromSize(), to: r.GetTargetSize(), request: r.GetRequestId()}
		orders[subject{group: t.group}] = order{task: t, why: r.GetReason(), launches: r.GetLaunches()}
	}
	for _, labels := range e.plan.GetNodeLabels() {
		orders[subject{labelsOf: labels.GetNodeName()}] = order{task: task{step: stepLabel, uid: labels.GetNodeUid()}, labels: labels}
	}
	for _, r := range slices.Concat(e.plan.GetFinishingNodes(), e.plan.GetRemovals()) {
		t := task{uid: r.GetNodeUid(), group: r.GetGroupId(), instance: r.GetInstanceId(), providerID: r.GetProviderId()}
		state, known := e.nodes[r.GetNodeName()]
		s := subject{node: r.GetNodeName()}
		switch stage := r.GetStage(); {
		case s.node == "" && stage == plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE:
			t.step, s = stepDeleteInstance, subject{group: t.group, instance: t.instance}
		case !known:
			continue
		case stage == plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT:
			t.step = stepWait
		case stage == plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN,
			stage == plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE && state.record.Phase == drainrecord.Evicting:
			t.step = stepDrain
		case stage == plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE:
			t.step = stepDelete
		default:
			continue
		}
		orders[s] = order{task: t, why: r.GetReason()}
	}
	for _, name := range e.plan.GetGoneNodes() {
		if state := e.nodes[name]; state.record.Draining() {
			orders[subject{node: name}] = order{task: task{step: stepDeleteObject, uid: string(state.uid)}}
		}
	}
}

// startIfDue returns how long the order has to wait, if only time holds it back.
func (e *Executor) startIfDue(ctx context.Context, s subject, o order) time.Duration {
	last := e.jobs[s]
	switch {
	case last != nil && (last.cancel != nil || last.done || (last.plan != nil && last.plan == e.plan)):
		return forever
	case o.step == stepWait && e.nodes[s.node].record.Phase != "":
		return forever
	case o.step == stepGiveBack && !time.Now().Before(e.expires):
		return forever
	case o.step != stepGiveBack && o.step != stepAbandon && e.inForce() == nil:
		return forever
	case last != nil && time.Now().Before(last.notBefore):
		return time.Until(last.notBefore)
	}
	j := &job{order: o, node: s.node, plan: e.plan, backoff: jobBackoff}
	if last != nil {
		j.backoff = last.backoff
	}
	var running context.Context
	running, j.cancel = context.WithCancel(ctx)
	e.jobs[s] = j
	e.running.Go(func() {
		end := e.run(ctx, running, j)
		e.update(func() {
			j.cancel()
			e.admitted.Delete(j.node)
			e.evicting.Delete(j.node)
			j.cancel, j.done, j.notBefore = nil, end == final, time.Now().Add(j.backoff.Step())
			if end == again {
				j.plan = nil
			}
		})
	})
	return forever
}

// run does a job. The first context ends with the executor, and the second also when the job is called off.
func (e *Executor) run(ctx, wanted context.Context, j *job) ending {
	switch j.step {
	case stepResize:
		return e.resize(ctx, j)
	case stepLabel:
		return e.label(ctx, j)
	case stepWait:
		return e.softTaint(wanted, j)
	case stepDrain:
		return e.conclude(wanted, j, e.drain(wanted, j))
	case stepDelete:
		return e.deleteNode(ctx, wanted, j)
	case stepDeleteInstance:
		return e.deleteInstance(ctx, wanted, j)
	case stepDeleteObject:
		return e.deleteObject(ctx, j)
	default:
		return e.giveBack(ctx, j)
	}
}
