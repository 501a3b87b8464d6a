package plannertest

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// Pace is how long the control plane takes over things. With it, pods land while nodes arrive and the planner looks on.
type Pace struct {
	// Bind and Refusal are the scheduler's time for a pod that it places, and for one that it does not.
	Bind, Refusal time.Duration
	// Lag is how long the controller takes to act on a node, and Write what each further write adds.
	Lag, Write time.Duration
}

// BusyControlPlane is about the pace of Kubernetes 1.34 on two cores during a burst of 600 pods.
var BusyControlPlane = Pace{Bind: 4 * time.Millisecond, Refusal: 12 * time.Millisecond, Lag: 200 * time.Millisecond, Write: 6 * time.Millisecond}

// turn is the grain of a paced world's time.
const turn = 200 * time.Millisecond

// queue is kube-scheduler's. Pods are tried in order, and one that is refused goes to the back and waits for a change.
type queue struct {
	pods []*replica
	// nodeChanges counts what may help any pod.
	nodeChanges int
	busy        bool
}

func (w *World) waitingPods() iter.Seq[*replica] {
	return func(yield func(*replica) bool) {
		for _, d := range w.apps {
			for _, r := range d.pods {
				if r.waiting() && len(d.spec.Spec.SchedulingGates) == 0 && !yield(r) {
					return
				}
			}
		}
	}
}

// chances rises with each change that has the scheduler try the pod again.
func (w *World) chances(r *replica) int {
	if r.app.Spread == "" {
		return 1 + w.queue.nodeChanges
	}
	return 1 + w.queue.nodeChanges + count(r.app.pods, (*replica).running)
}

// enqueue adds the new pods. Several workloads are served at once, and a large one takes longer, so neighbours mingle.
func (w *World) enqueue() {
	places := map[*replica]float64{}
	var fresh []*replica
	for r := range w.waitingPods() {
		if !r.queued {
			r.queued, fresh = true, append(fresh, r)
			places[r] = float64(slices.Index(w.apps, r.app)) + w.Random.Float64()*float64(5+r.app.Replicas/5)
		}
	}
	slices.SortFunc(fresh, func(a, b *replica) int { return cmp.Compare(places[a], places[b]) })
	w.queue.pods = append(w.queue.pods, fresh...)
	if !w.queue.busy && w.nextInQueue() >= 0 {
		w.queue.busy = true
		w.after(turn, w.takeTurn)
	}
}

func (w *World) nextInQueue() int {
	return slices.IndexFunc(w.queue.pods, func(r *replica) bool { return !r.gone && r.tried != w.chances(r) })
}

func (w *World) takeTurn() {
	for spent, at := time.Duration(0), w.nextInQueue(); spent < turn && at >= 0; at = w.nextInQueue() {
		r := w.queue.pods[at]
		w.queue.pods = slices.Delete(w.queue.pods, at, at+1)
		if w.try(r) {
			spent += w.Pace.Bind
			continue
		}
		spent += w.Pace.Refusal
		r.tried, w.queue.pods = w.chances(r), append(w.queue.pods, r)
	}
	w.queue.busy = false
	w.enqueue()
}
