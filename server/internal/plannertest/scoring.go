package plannertest

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The weights of kube-scheduler's default plugins. Each scores a node from 0 to 1.
const (
	allocationWeight = 1
	balanceWeight    = 1
	spreadWeight     = 2
	softTaintWeight  = 3
)

func (w *World) bestHost(r *replica) *host {
	d := r.app
	if d.Unschedulable {
		return nil
	}
	var hosts []*host
	for _, name := range w.names {
		if h := w.hosts[name]; w.fitsBeside(r, h) {
			hosts = append(hosts, h)
		}
	}
	spread := make([]float64, len(hosts))
	if w.Lifelike {
		// Of nodes that score the same, the scheduler takes any.
		w.Random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
		spread = d.defaultSpread(hosts)
	}
	var best *host
	bestScore := math.Inf(-1)
	for i, h := range hosts {
		score := allocationWeight*d.freeShare(h) + spreadWeight*spread[i]
		if w.Pace != nil {
			score += balanceWeight * d.balance(h)
		}
		if !d.tolerates(h, corev1.TaintEffectPreferNoSchedule) {
			score -= softTaintWeight
		}
		if score > bestScore {
			best, bestScore = h, score
		}
	}
	return best
}

// freeShare is the mean of the shares of CPU and memory that are free once the pod is there.
func (d *deployment) freeShare(h *host) (share float64) {
	for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		share += float64(h.free(resource)-d.requests[resource]) / float64(h.room[resource])
	}
	return share / 2
}

// balance is highest where the shares of CPU and memory in use are equal once the pod is there.
func (d *deployment) balance(h *host) float64 {
	share := func(resource corev1.ResourceName) float64 {
		return float64(h.free(resource)-d.requests[resource]) / float64(h.room[resource])
	}
	return 1 - math.Abs(share(corev1.ResourceCPU)-share(corev1.ResourceMemory))/2
}

// defaultSpread scores the nodes by the soft spread that the scheduler gives the replicas of a workload which states none:
// a skew of 3 by host and of 5 by zone. A replica counts for more where there are more domains.
func (d *deployment) defaultSpread(hosts []*host) []float64 {
	const hostSkew, zoneSkew = 3, 5
	scores := make([]float64, len(hosts))
	if len(hosts) == 0 || d.Spread != "" || d.Runs > 0 || d.Key() == "" {
		return scores
	}
	zones := map[string]bool{}
	for _, h := range hosts {
		zones[h.node.Labels[Zone]] = true
	}
	weigh := func(replicas, domains int) float64 { return float64(replicas) * math.Log(float64(domains+2)) }
	for i, h := range hosts {
		scores[i] = weigh(h.holds(d), len(hosts)) + hostSkew - 1
		if zone := h.node.Labels[Zone]; zone != "" {
			scores[i] += weigh(count(d.pods, func(r *replica) bool { return r.running() && r.host.node.Labels[Zone] == zone }), len(zones)) + zoneSkew - 1
		}
	}
	least, most := slices.Min(scores), slices.Max(scores)
	for i, crowding := range scores {
		scores[i] = 1 - (crowding-least)/most
	}
	return scores
}
