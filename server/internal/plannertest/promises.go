package plannertest

import (
	"slices"
	"time"
)

// timeWaits adds a stretch of time to the wait of each pod that some group could run, and ends the test if one outlasts Patience.
func (w *World) timeWaits(stretch time.Duration) {
	w.t.Helper()
	for _, d := range w.apps {
		if !slices.ContainsFunc(d.pods, (*replica).waiting) {
			continue
		}
		group := w.groupFor(d)
		for _, r := range d.pods {
			if !r.waiting() || group == "" {
				r.waited = 0
				continue
			}
			r.waited += stretch
			w.LongestWait = max(w.LongestWait, r.waited)
			if r.waited > w.Patience {
				w.t.Fatalf("at %s, %s waits for longer than %s, although group %s could run it\n%s", w.Now.Sub(Epoch), r.key, w.Patience, group, w.describe())
			}
		}
	}
}

// groupFor returns a group that may grow and whose next node, in one of its zones, would take a pod of the app.
// It goes by the truth about the group, whatever the planner has been told.
func (w *World) groupFor(d *deployment) string {
	if d.Unschedulable || d.Replicas < d.Gang || len(d.spec.Spec.SchedulingGates) > 0 {
		return ""
	}
	for _, p := range w.pools {
		if p.Fault != Healthy || p.target >= p.maximum() {
			continue
		}
		if slices.ContainsFunc(p.nextNodes(), func(next *Group) bool { return w.fitsNewNode(d, next) }) {
			return p.ID
		}
	}
	return ""
}

func (w *World) fitsNewNode(d *deployment, group *Group) bool {
	h := &host{name: "next", group: *group, equipped: true}
	h.see(group.Node(h.name, w.Now))
	for _, other := range w.apps {
		if other.isDaemon() && other.selects(h) {
			h.pods = append(h.pods, &replica{app: other, host: h})
		}
	}
	w.hosts[h.name] = h
	defer delete(w.hosts, h.name)
	return w.fits(d, h)
}

// Idle returns the machines that run no pod but DaemonSets', and that no group's minimum calls for.
func (w *World) Idle() (names []string) {
	for _, p := range w.pools {
		for _, m := range p.machines {
			if h := w.hosts[m.name]; p.target > p.Min && (h == nil || len(h.tenants()) == 0) {
				names = append(names, m.name)
			}
		}
	}
	return names
}

// NeverUsed returns the machines that were ordered and have run no pod but DaemonSets'.
func (w *World) NeverUsed() (names []string) {
	for _, order := range w.Orders {
		for _, name := range order.Machines {
			if !w.used[name] {
				names = append(names, name)
			}
		}
	}
	return names
}

// Working tells whether a Job has a pod that is running, or that some group could run.
func (w *World) Working() bool {
	return slices.ContainsFunc(w.apps, func(d *deployment) bool {
		return d.Runs > 0 && d.Replicas > 0 && (slices.ContainsFunc(d.pods, (*replica).running) || w.groupFor(d) != "")
	})
}
