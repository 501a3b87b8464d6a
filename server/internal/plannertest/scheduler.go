package plannertest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// schedule stands in for kube-scheduler, for the rules that App's fields express. Like it, it takes
// pods one at a time and prefers the least allocated node without a soft taint, so it does not pack.
func (w *World) schedule() {
	if w.Pace != nil {
		w.enqueue()
		return
	}
	if w.OldestFirst {
		w.scheduleOldestFirst()
	}
	var current *deployment
	refused := false
	for r := range w.waitingPods() {
		if r.app != current {
			current, refused = r.app, r.app.Gang > 0 && !w.gangFits(r.app)
		}
		if refused && r.nominated == nil {
			w.refuse(r)
		} else {
			refused = !w.try(r)
		}
	}
}

// try is one scheduling cycle. A pod's nominated node comes first, and a failure clears the nomination.
func (w *World) try(r *replica) (bound bool) {
	h := r.nominated
	if h == nil || w.hosts[h.name] != h || r.app.Unschedulable || !w.fitsBeside(r, h) {
		h = w.bestHost(r)
	}
	w.nominate(r, nil)
	if h == nil {
		w.refuse(r)
		return false
	}
	w.bind(r, h)
	return true
}

func (w *World) refuse(r *replica) {
	if w.cluster.pods.live[r.key].GetUnschedulableTime() == nil {
		w.cluster.pods.edit(r.key, func(pod *plimsollv1.Pod) { Refuse(pod, w.Now) })
	}
}

// Fitting returns the nodes on which the world's scheduler would let a further pod of an app run.
func (w *World) Fitting(app string) []string {
	d := w.app(app)
	return slices.DeleteFunc(w.Nodes(), func(name string) bool { return !w.fits(d, w.hosts[name]) })
}

func (w *World) bind(r *replica, h *host) {
	w.cluster.pods.edit(r.key, func(pod *plimsollv1.Pod) {
		pod.NodeName, pod.UnschedulableTime, pod.SchedulerMessage = h.name, nil, ""
	})
	if r.app.Device {
		r.device = h.freeDevice()
		w.Put(Object(Claim(w.cluster.pods.live[r.key], r.device)))
	}
	r.host, h.pods = h, append(h.pods, r)
	if !r.app.isDaemon() {
		w.used[h.name] = true
	}
	w.startPod(r)
}

func (w *World) fits(d *deployment, h *host) bool {
	for resource, request := range d.requests {
		if request > 0 && request > h.free(resource) {
			return false
		}
	}
	return !h.node.Spec.Unschedulable && d.toleratesHardTaints(h) && d.selects(h) &&
		(!d.Device || h.equipped && h.freeDevice() < int(h.group.Devices)) &&
		(d.Volume == nil || h.attaches(d.Volume)) &&
		(d.Apart == "" || !d.runsBeside(h, d.Apart)) &&
		(d.Near == "" || slices.ContainsFunc(w.apps, func(other *deployment) bool { return other.Name == d.Near && other.runsBeside(h, Zone) })) &&
		(d.Spread == "" || w.keepsSpread(d, h))
}

func (h *host) free(resource corev1.ResourceName) int64 {
	free := h.room[resource]
	for _, r := range h.pods {
		free -= r.app.requests[resource]
	}
	return free
}

func (h *host) freeDevice() int {
	device := 0
	for slices.ContainsFunc(h.pods, func(r *replica) bool { return r.app.Device && r.device == device }) {
		device++
	}
	return device
}

func (h *host) attaches(volume *corev1.PersistentVolumeSpec) bool {
	if limit := int(h.group.AttachLimit); limit > 0 && count(h.pods, func(r *replica) bool { return r.app.Volume != nil }) >= limit {
		return false
	}
	if volume.NodeAffinity == nil {
		return true
	}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(volume.NodeAffinity.Required).Match(h.node)
	return matches
}

// holds returns the number of an app's pods on the node that are not ending.
func (h *host) holds(d *deployment) int {
	return count(h.pods, func(r *replica) bool { return r.app == d && !r.ending })
}

func (d *deployment) selects(h *host) bool {
	matches, _ := d.affinity.Match(h.node)
	return matches
}

func (d *deployment) toleratesHardTaints(h *host) bool {
	return d.tolerates(h, corev1.TaintEffectNoSchedule) && d.tolerates(h, corev1.TaintEffectNoExecute)
}

func (d *deployment) tolerates(h *host, effect corev1.TaintEffect) bool {
	return d.isDaemon() || !slices.ContainsFunc(h.node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == effect && taint.Key != d.Tolerates
	})
}

// runsBeside tells whether the app has a pod in the node's domain.
func (d *deployment) runsBeside(h *host, key string) bool {
	domain, labelled := h.node.Labels[key]
	return labelled && slices.ContainsFunc(d.pods, func(r *replica) bool { return r.host != nil && r.host.node.Labels[key] == domain })
}

func (w *World) keepsSpread(d *deployment, h *host) bool {
	policy := d.spec.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy
	honoursTaints := policy != nil && *policy == corev1.NodeInclusionPolicyHonor
	counts := map[string]int{}
	for _, other := range w.hosts {
		domain, labelled := other.node.Labels[d.Spread]
		if labelled && d.selects(other) && (!honoursTaints || d.toleratesHardTaints(other)) {
			counts[domain] += other.holds(d)
		}
	}
	domain, labelled := h.node.Labels[d.Spread]
	if least := d.spec.Spec.TopologySpreadConstraints[0].MinDomains; least != nil && len(counts) < int(*least) {
		return labelled && counts[domain] == 0
	}
	for _, n := range counts {
		if n < counts[domain] {
			return false
		}
	}
	return labelled
}
