package plannertest

import "slices"

// scheduleOldestFirst binds what it can in the order of kube-scheduler's queue, which for pods of one priority is that of their arrival.
func (w *World) scheduleOldestFirst() {
	var queue []*replica
	for _, d := range w.apps {
		for _, r := range d.pods {
			if r.waiting() && len(d.spec.Spec.SchedulingGates) == 0 {
				queue = append(queue, r)
			}
		}
	}
	slices.SortStableFunc(queue, func(a, b *replica) int {
		return w.cluster.pods.live[a.key].GetCreateTime().AsTime().Compare(w.cluster.pods.live[b.key].GetCreateTime().AsTime())
	})
	refused := map[*deployment]bool{}
	for _, r := range queue {
		if refused[r.app] {
			continue
		}
		if h := w.bestHost(r.app); h != nil {
			w.bind(r, h)
		} else {
			refused[r.app] = true
		}
	}
}
