package plannertest

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// holdIfListed does what the controller does when it sees a node turn Ready. It needs no new plan for that.
func (w *World) holdIfListed(name string) {
	h, steering := w.hosts[name], w.Plan.GetSteering()
	if h == nil || w.cut || h.held || !slices.Contains(steering.GetHeldProviderIds(), w.Node(name).GetProviderId()) {
		return
	}
	h.held = true
	w.afterWrite(func() {
		w.logf("hold %s", name)
		w.EditNode(name, func(node *plimsollv1.Node) { setTaint(node, drainrule.HeldTaint, corev1.TaintEffectNoSchedule) })
		w.after(steering.GetLongestHold().AsDuration(), func() { w.release(name) })
	})
}

// steer releases the held nodes that the plan does not list, after nominating their pods.
func (w *World) steer() {
	var due []string
	for _, name := range w.names {
		node, h := w.Node(name), w.hosts[name]
		if hasTaint(node, drainrule.HeldTaint) && !h.releasing && !slices.Contains(w.Plan.GetSteering().GetHeldProviderIds(), node.GetProviderId()) {
			due, h.releasing = append(due, name), true
		}
	}
	if len(due) == 0 {
		return
	}
	wanted, written := w.pairNominees(due), map[*replica]bool{}
	for i := range len(wanted) {
		w.afterWrites(i+1, func() {
			if queue := w.inQueueOrder(func(r *replica) bool { return wanted[r] != nil && !written[r] }); len(queue) > 0 {
				last := queue[len(queue)-1]
				written[last] = true
				w.nominateIfFree(last, wanted[last])
			}
		})
	}
	restore := func() {
		for _, r := range w.inQueueOrder(func(r *replica) bool { return written[r] }) {
			w.nominateIfFree(r, wanted[r])
		}
	}
	w.afterWrites(len(wanted), restore)
	w.afterWrites(len(wanted)+len(due), func() {
		for _, name := range due {
			w.release(name)
		}
		w.afterWrite(restore)
	})
}

func (w *World) pairNominees(nodes []string) map[*replica]*host {
	paired := map[*replica]*host{}
	for _, n := range w.Plan.GetSteering().GetNominations() {
		named := func(r *replica) bool {
			return slices.ContainsFunc(n.GetPods(), func(pod *plimsollv1.Nominee) bool { return pod.GetKey() == r.key })
		}
		for i, r := range w.inQueueOrder(named) {
			if i < len(n.GetNodeNames()) && slices.Contains(nodes, n.GetNodeNames()[i]) {
				paired[r] = w.hosts[n.GetNodeNames()[i]]
			}
		}
	}
	return paired
}

func (w *World) nominateIfFree(r *replica, h *host) {
	if r.nominated == nil {
		w.Nominated++
		w.nominate(r, h)
	}
}

// inQueueOrder returns those of the pods that still wait, as the scheduler will try them.
func (w *World) inQueueOrder(wanted func(*replica) bool) []*replica {
	queue := slices.Clone(w.queue.pods)
	if w.Pace == nil {
		queue = slices.Collect(w.waitingPods())
	}
	return slices.DeleteFunc(queue, func(r *replica) bool { return !r.waiting() || !wanted(r) })
}

func (w *World) release(name string) {
	if hasTaint(w.Node(name), drainrule.HeldTaint) {
		w.logf("release %s", name)
		w.EditNode(name, func(node *plimsollv1.Node) { clearTaint(node, drainrule.HeldTaint) })
	}
}

func (w *World) afterWrite(do func()) { w.afterWrites(0, do) }

// afterWrites does something once the controller has got through some writes, which as a rule takes no time.
func (w *World) afterWrites(count int, do func()) {
	if w.Pace == nil {
		do()
		return
	}
	w.after((w.Pace.Lag + time.Duration(count)*w.Pace.Write).Round(turn), do)
}

// nominate sets a pod's nominated node, or with nil clears it.
func (w *World) nominate(r *replica, h *host) {
	if r.nominated == h {
		return
	}
	name := ""
	if old := r.nominated; old != nil {
		old.nominees = slices.DeleteFunc(old.nominees, func(other *replica) bool { return other == r })
	}
	if r.nominated = h; h != nil {
		name, h.nominees = h.name, append(h.nominees, r)
	}
	w.cluster.pods.edit(r.key, func(pod *plimsollv1.Pod) { pod.NominatedNodeName = name })
}

// fitsBeside is fits with the node's other nominated pods on it, and again without, as in kube-scheduler.
func (w *World) fitsBeside(r *replica, h *host) bool {
	if fits := w.fits(r.app, h); !fits || len(h.nominees) == 0 {
		return fits
	}
	bound := len(h.pods)
	for _, other := range h.nominees {
		if other != r && !other.gone {
			other.host, h.pods = h, append(h.pods, other)
		}
	}
	fits := w.fits(r.app, h)
	for _, other := range h.pods[bound:] {
		other.host = nil
	}
	h.pods = h.pods[:bound]
	return fits
}
