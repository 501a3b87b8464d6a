package plannertest

import "slices"

// scheduleOldestFirst binds what it can in the order of kube-scheduler's queue, which for pods of one priority is that of their arrival.
func (w *World) scheduleOldestFirst() {
	queue := slices.Collect(w.waitingPods())
	slices.SortStableFunc(queue, func(a, b *replica) int {
		return w.cluster.pods.live[a.key].GetCreateTime().AsTime().Compare(w.cluster.pods.live[b.key].GetCreateTime().AsTime())
	})
	refused := map[*deployment]bool{}
	for _, r := range queue {
		if !refused[r.app] || r.nominated != nil {
			refused[r.app] = !w.try(r)
		}
	}
}
